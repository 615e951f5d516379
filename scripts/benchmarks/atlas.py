"""Extraction from many simulated cells: its cost beside one fit, and a million from a file."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import PEAK_MEMORY, Row, timed
from pynmfr import load, nmf, nmfCrossValidate

_GENES, _AT_ONCE, _RAREST = 2000, 10_000, 0.005


def counts(cells: int, seed: int, rank: int = 20) -> tuple[Any, np.ndarray]:
    """Return sparse counts and their programs. A cell has one; a third have some of another."""
    draw = np.random.default_rng(seed)
    markers = np.where(draw.random((_GENES, rank)) < 0.06, draw.gamma(4, 1.5, (_GENES, rank)), 0)
    programs = draw.lognormal(0, 1, (_GENES, 1)) * (1 + markers)
    programs /= programs.sum(axis=0)
    shares = np.geomspace(1, 0.1, rank - 1)
    shares = np.append(shares / shares.sum() * (1 - _RAREST), _RAREST)
    parts = []
    for _ in range(cells // _AT_ONCE):
        own, other = (programs[:, draw.choice(rank, _AT_ONCE, p=shares)] for _ in range(2))
        mixed = (draw.random(_AT_ONCE) < 1 / 3) * draw.uniform(0, 0.4, _AT_ONCE)
        means = (own + mixed * (other - own)) * draw.lognormal(5.7, 0.4, _AT_ONCE)
        parts.append(sp.csc_array(draw.poisson(means).astype(np.float32)))
    return sp.hstack(parts, "csc"), programs


def deviations(V: Any) -> np.ndarray:
    return np.sqrt(V.power(2).mean(axis=1) - V.mean(axis=1) ** 2)


def _scaled(cells: int, seed: int) -> tuple[Any, np.ndarray]:
    """Give each gene a variance of 1, as cNMF does."""
    V, programs = counts(cells, seed)
    V.data /= (scales := deviations(V))[V.indices]
    return V, programs / scales[:, None]


def _of_rarest(programs: np.ndarray, found: Any) -> float:
    return float(np.corrcoef(programs[:, -1], np.asarray(found.W).T)[0, 1:].max())


_EXTRACT = """
import sys, time, scipy.sparse as sp
from pynmfr import nmfExtract, save
V = sp.load_npz("V.npz")
nmfExtract(V[:, :3000], 20, nrun=2, maxIter=2)
open("/proc/self/clear_refs", "w").write("5")
before, start = peak(), time.perf_counter()
found = nmfExtract(V, 20, seed=1)
print(time.perf_counter() - start, (peak() - before) / (V.data.nbytes + V.indices.nbytes))
save(found, "found.nmf")
"""


def jobs() -> Iterator[Row]:
    for cells in 100_000, 300_000:
        V, programs = _scaled(cells, seed=11)
        with tempfile.TemporaryDirectory() as folder:
            sp.save_npz(Path(folder, "V.npz"), V, compressed=False)
            command = [sys.executable, "-W", "ignore", "-c", PEAK_MEMORY + _EXTRACT]
            seconds, memory = map(float, subprocess.check_output(command, cwd=folder).split())
            found = load(Path(folder, "found.nmf"))
        nmf(V[:, :3000], 20, "hals", maxIter=2)
        one = np.mean([timed(partial(nmf, V, 20, "hals", seed=s), 1)[0] for s in (1, 2, 3)])
        yield Row(f"nmfExtract, {cells:,} cells, rank 20", seconds, "one fit", one)
        yield Row("The memory that it adds", memory, unit="x the matrix")
        yield Row("Correlation of the rarest program", _of_rarest(programs, found), unit="")
    nmfCrossValidate(V := V[:, :10_000], 20, maxIter=2, repeats=1)
    ten = timed(partial(nmf, V, 20, "hals", nrun=10, seed=1), 2)[0]
    seconds = timed(partial(nmfCrossValidate, V, 20, seed=1), 1)[0]
    yield Row("Cross-validation, 10,000 cells, rank 20", seconds, "ten runs", ten)


_COMMAND = """
from pynmfr.cli.commands import main
assert not main("extract V.h5ad --read backed=True --ranks 15:25 --out out".split())
print(peak())
"""


def million() -> Iterator[Row]:
    from anndata import AnnData

    V, programs = _scaled(1_000_000, seed=12)
    with tempfile.TemporaryDirectory() as folder:
        AnnData(V.T).write_h5ad(Path(folder, "V.h5ad"))
        del V
        start = time.perf_counter()
        said = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY + _COMMAND], cwd=folder)
        yield Row("pynmfr extract, a million cells, ranks 15 to 25", time.perf_counter() - start)
        yield Row("Its peak memory", int(said.split()[-1]) / 1e9, unit="GB")
        found = load(Path(folder, "out/extraction.nmf"))
    yield Row("The best rank, of 20", found.best, unit="")
    yield Row("Correlation of the rarest program", _of_rarest(programs, found), unit="")
