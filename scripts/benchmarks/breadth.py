"""The jobs around a fit: measures, draws, files, plots and front ends, each beside its peer."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import NMF as ScikitNMF

import pynmfr as p
from benchmarks.measure import Row, require_close, timed, timed_in_r
from pynmfr.estimator import NMFEstimator

_MEASURES = ["sparseness.basis", "silhouette.coef", "cophenetic", "dispersion"]
_SUMMARY = f"result[c({str(_MEASURES)[1:-1]})]"
_TO_PNG = 'png("plot.png", 1400, 1200, res = 200); {}; dev.off()'


def _counts(n: int, samples: int, rank: int) -> pd.DataFrame:
    """Labelled integers in Fortran order, as a table read from a file has them."""
    draws = np.random.default_rng(0)
    means = 20 * draws.gamma(0.5, 1, (n, rank)) @ draws.gamma(0.3, 1, (rank, samples))
    cells = np.asfortranarray(draws.poisson(means) + 1)
    return pd.DataFrame(cells, [f"g{i}" for i in range(n)], [f"s{j}" for j in range(samples)])


def _runs(V: Any, rank: int, path: Path, options: str = "") -> tuple[Any, str]:
    """Return ten short runs, and the R code that reads them as ``x``."""
    runs = p.nmf(V, rank, "lee", nrun=10, seed=1, maxIter=30, options=options)
    p.saveRDS(runs, path)
    return runs, f'x <- readRDS("{path}")'


def _beside_r(
    job: str,
    ours: Callable[[], Any],
    call: str,
    setup: str = "",
    answer: str | None = "result",
    times: int = 1,
    **matrices: Any,
) -> Row:
    """R's clock counts milliseconds, so a quick call is warmed up and then made many `times`."""
    if times > 1:
        setup += f"\ninvisible({{{call}}})"
    loop = f"{{for (i in seq_len({times})) last <- {{{call}}}; last}}"
    theirs, expected = timed_in_r(loop, answer or "0", setup, **matrices)
    ours()
    seconds, found = timed(lambda: [ours() for _ in range(times)][-1], 1 if times > 1 else 2)
    if answer:
        require_close(np.asarray(found, float), expected)
    return Row(job, seconds / times, "R", theirs / times)


def _of_samples(folder: Path) -> Iterator[Row]:
    x, setup = _runs(_counts(96, 560, 6), 6, folder / "x.rds")
    size = "560 samples"
    yield _beside_r(
        f"summary of 10 runs, {size}",
        lambda: p.summary(x)[_MEASURES],
        "summary(x)",
        setup,
        _SUMMARY,
        times=5,
    )
    yield _beside_r(f"predict, {size}", lambda: p.predict(x), "predict(x)", setup, times=200)
    classes = pd.Categorical(np.arange(560) % 3)
    yield _beside_r(
        f"purity, {size}",
        lambda: p.purity(x, classes),
        "purity(x, classes)",
        f"{setup}; classes <- factor(0:559 %% 3)",
        times=200,
    )
    yield _beside_r(
        f"coefmap to PNG, {size}",
        lambda: p.coefmap(x, filename=folder / "plot.png"),
        _TO_PNG.format("coefmap(x)"),
        setup,
        None,
        times=3,
    )
    yield _beside_r(
        f"plot of a silhouette to PNG, {size}",
        lambda: p.plot(p.silhouette(x), filename=folder / "plot.png"),
        _TO_PNG.format("plot(silhouette(x))"),
        setup,
        None,
        times=3,
    )


def _of_many_samples(folder: Path) -> Iterator[Row]:
    x, setup = _runs(_counts(100, 5000, 8), 8, folder / "x.rds", "k")
    size, C = "5,000 samples", p.consensus(x)
    yield _beside_r(
        f"silhouette, {size}",
        lambda: p.silhouette(x)["sil_width"],
        "silhouette(minfit(x))",
        setup,
        'result[, "sil_width"]',
    )
    yield _beside_r(
        f"connectivity, {size}", lambda: p.connectivity(x), "connectivity(minfit(x))", setup
    )
    yield _beside_r(
        f"consensushc, {size}",
        lambda: p.consensushc(C).height,
        "consensushc(C, dendrogram = FALSE)",
        answer="result$height",
        C=C,
    )
    yield _beside_r(f"dispersion, {size}", lambda: p.dispersion(C), "dispersion(C)", C=C)


def _of_features(folder: Path) -> Iterator[Row]:
    V, path = _counts(20_000, 60, 50), folder / "x.rds"
    x, setup = _runs(V, 50, path)
    size = "20,000 features, rank 50"
    quick: dict[str, tuple[Callable[[], Any], str, str | None]] = {
        "featureScore": (lambda: p.featureScore(x), "featureScore(x)", "result"),
        "extractFeatures, top ten": (
            lambda: p.extractFeatures(x, 10, "combine") + 1,
            'extractFeatures(x, 10L, format = "combine")',
            "result",
        ),
        "basiscor": (lambda: p.basiscor(x), "basiscor(x)", "result"),
        "evar": (lambda: p.evar(x, V), "evar(x, V)", "result"),
        "saveRDS": (lambda: p.saveRDS(x, folder / "copy.rds"), 'saveRDS(x, "copy.rds")', None),
        "readRDS": (lambda: p.basis(p.readRDS(path)), f'readRDS("{path}")', "basis(result)"),
    }
    for name, (ours, call, answer) in quick.items():
        yield _beside_r(f"{name}, {size}", ours, call, setup, answer, times=5, V=V)
    yield _beside_r(
        f"nndsvd start, {size}",
        lambda: p.coef(p.seed(V, 50, "nndsvd")),
        'seed(V, 50, "nndsvd")',
        answer="coef(result)",
        times=3,
        V=V,
    )


def _draws() -> Iterator[Row]:
    V = _counts(5000, 200, 4)

    def seeded(draw: Callable[[], Any]) -> Callable[[], Any]:
        def call() -> Any:
            p.set_seed(1)
            return draw()

        return call

    for job, ours, call in (
        ("randomize, 5,000 x 200", lambda: p.randomize(V), "randomize(V)"),
        ("rmatrix, 5,000 x 200", lambda: p.rmatrix(5000, 200), "rmatrix(5000, 200)"),
        ("rnorm, a million", lambda: p.rnorm(10**6), "rnorm(1e6)"),
    ):
        yield _beside_r(job, seeded(ours), f"set.seed(1); {call}", times=5, V=V)


def _tables(folder: Path) -> Iterator[Row]:
    V, path = _counts(5000, 200, 4), folder / "V.csv"
    V.to_csv(path)
    yield _beside_r(
        "read_matrix, CSV of 5,000 x 200 counts",
        lambda: p.read_matrix(path),
        f'read.csv("{path}", row.names = 1)',
        answer="as.matrix(result)",
        times=3,
    )
    shares = V / 7
    ours, theirs = timed(lambda: p.write_table(shares, path))[0], timed(lambda: shares.to_csv(path))
    yield Row("write_table, 5,000 x 200", ours, "DataFrame.to_csv", theirs[0])


def _estimator() -> Iterator[Row]:
    X = _counts(300, 5000, 10).to_numpy(float).T
    models = NMFEstimator(10, random_state=1), ScikitNMF(10, init="random", random_state=1)
    for method in "fit_transform", "transform":
        ours, theirs = (timed(partial(getattr(model, method), X))[0] for model in models)
        yield Row(f"NMFEstimator.{method}, 5,000 x 300, rank 10", ours, "scikit-learn", theirs)
    # The two stop by different rules, so the time counts only if our fit is as close.
    errors = [model.reconstruction_err_ for model in models]
    require_close(max(errors), errors[1], tolerance=0.01)


def jobs() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for group in _of_samples, _of_many_samples, _of_features, _tables:
            yield from group(Path(folder))
    yield from _draws()
    yield from _estimator()
