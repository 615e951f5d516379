"""The same job through the library, the estimator and the command line, small and large."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.measure import Row, require_close, timed
from pynmfr import coef, nmf, nmfAttribute, nmfExtract, project, read_matrix, save
from pynmfr.estimator import NMFEstimator

_SEED, _RANK = 1, 6
_FITS: dict[str, tuple[str, dict[str, Any]]] = {
    "negbin": ("negbin", {}),
    "beta=0.5": ("beta", {"beta": 0.5}),
    "poisson, l1=1": ("poisson", {"l1": 1}),
    "robust poisson": ("poisson", {"robust": True}),
}


def _counts(n: int, p: int) -> pd.DataFrame:
    """Simulate overdispersed counts, of genes whose levels differ widely."""
    draw = np.random.default_rng(n)
    W = draw.gamma(0.4, 1, (n, _RANK)) * draw.lognormal(0, 1, (n, 1))
    mean = 10 * W @ draw.gamma(0.5, 1, (_RANK, p))
    V = draw.negative_binomial(15, 15 / (15 + mean))
    return pd.DataFrame(V, [f"gene{i}" for i in range(n)], [f"sample{j}" for j in range(p)])


def _tumours(count: int) -> pd.DataFrame:
    signatures, draw = data.cosmic().iloc[:, [0, 1, 2, 4, 7, 17, 22]], np.random.default_rng(count)
    amounts = draw.lognormal(6, 1, (7, count)) * (draw.random((7, count)) < 0.5)
    amounts[0] += 100
    V = draw.poisson(signatures.to_numpy() @ amounts)
    return pd.DataFrame(V, signatures.index, [f"tumour{j}" for j in range(count)])


def _command(folder: Path, line: str) -> None:
    """Run a command in `folder`, as a process of its own."""
    words = [Path(sys.executable).with_name("pynmfr"), *line.split(), "--force"]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)


def _rows(
    job: str,
    folder: Path,
    library: Callable[[], Any],
    line: str,
    estimator: Callable[[], Any] | None = None,
) -> Iterator[Row]:
    """Time a job each way. Each has to give the same H, which the command writes to out/H.csv."""
    theirs, H = timed(library, 2)
    if estimator:
        ours, found = timed(estimator, 2)
        require_close(found, H)
        yield Row(f"{job}: estimator", ours, "the library", theirs)
    ours = timed(partial(_command, folder, line), 2)[0]
    require_close(read_matrix(folder / "out" / "H.csv"), H)
    yield Row(f"{job}: command", ours, "the library", theirs)


def _fit_and_project(
    job: str, V: pd.DataFrame, folder: Path, method: str, given: dict[str, Any]
) -> Iterator[Row]:
    model = NMFEstimator(_RANK, method, arguments=given, random_state=_SEED)
    flags = "".join(f" --set {name}={value}" for name, value in given.items())
    yield from _rows(
        job,
        folder,
        lambda: coef(nmf(V, _RANK, method, seed=_SEED, **given)),
        f"fit V.csv --rank {_RANK} --method {method} --seed {_SEED} --out out{flags}",
        lambda: coef(model.fit(V.T).fit_),
    )
    save(model.fit_, folder / "fit.nmf")
    yield from _rows(
        f"project, {job}",
        folder,
        partial(project, model.fit_, V),
        "project fit.nmf V.csv --out out/H.csv",
        lambda: model.transform(V.T).T,
    )


def _analyses(V: pd.DataFrame, folder: Path) -> Iterator[Row]:
    size, catalogue = f"{V.shape[1]:,} tumours", data.cosmic()
    catalogue.to_csv(folder / "catalogue.csv")
    yield from _rows(
        f"nmfExtract, ranks 5 to 9, {size}",
        folder,
        lambda: coef(nmfExtract(V, range(5, 10), seed=_SEED)),
        f"extract V.csv --ranks 5:9 --seed {_SEED} --out out",
    )
    yield from _rows(
        f"nmfAttribute, {size}",
        folder,
        lambda: nmfAttribute(V, catalogue, seed=_SEED).H,
        f"attribute V.csv catalogue.csv --seed {_SEED} --out out",
    )


def jobs() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for n, p in (150, 60), (8000, 500):
            (V := _counts(n, p)).to_csv(folder / "V.csv")
            for job, (method, given) in _FITS.items():
                yield from _fit_and_project(f"{job}, {n:,} x {p}", V, folder, method, given)
        for count in 50, 1000:
            (V := _tumours(count)).to_csv(folder / "V.csv")
            yield from _analyses(V, folder)
