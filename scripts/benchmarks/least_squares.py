"""hals, until it reaches the loss at which a peer stops by default."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import NMF

from benchmarks import data
from benchmarks.measure import Row, timed, timed_in_r
from pynmfr import nmf, nmfModel, residuals, rss

SEEDS = 1, 2, 3
# Fits end in different local minima, so a loss within this share counts as reached.
SLACK = 1e-4


def _rcppml(V: Any, rank: int, seed: int) -> tuple[float, float]:
    setup, parts = "library(Matrix); RcppML::setRcppMLthreads(2)\n", {"A": V}
    if sp.issparse(V):
        setup += (
            f"A <- sparseMatrix(i = c(i), p = c(p), x = c(x), dims = c{V.shape}, index1 = FALSE)"
        )
        parts = {"i": V.indices[:, None], "p": V.indptr[:, None], "x": V.data[:, None]}
    call = f"RcppML::nmf(A, {rank}, seed = {seed}, verbose = FALSE)"
    loss = "sum((as.matrix(A) - result$w %*% (result$d * result$h))^2)"
    seconds, (squares,) = timed_in_r(call, loss, setup, **parts)
    return seconds, squares


def _scikit_learn(V: Any, rank: int, seed: int) -> tuple[float, float]:
    model = NMF(rank, solver="cd", random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        seconds, H = timed(partial(model.fit_transform, V.T), 1)
    return seconds, rss(nmfModel(model.components_.T, H.T), V)


def _row(name: str, V: Any, rank: int, peer: str, fit: Callable[..., Any]) -> Row:
    """Compare the means over the seeds. Each of our fits must reach the peer's mean loss."""
    theirs, goal = np.mean([fit(V, rank, seed) for seed in SEEDS], axis=0)
    ours, counts = [], []
    for seed in SEEDS:
        call = partial(nmf, V, rank, "hals", seed=seed)
        track = 2 * residuals(call(stop=600, options="t1"), track=True)
        reached = track.index[track <= goal * (1 + SLACK)]
        if len(reached):
            counts.append(int(reached[0]))
            ours.append(timed(partial(call, stop=counts[-1]))[0])
    missed = f", {len(SEEDS) - len(ours)} of 3 seeds never" if len(ours) < len(SEEDS) else ""
    job = f"hals, {name}, rank {rank}: {np.mean(counts):.0f} iterations{missed}"
    return Row(job, np.mean(ours), peer, theirs)


def _by_default(name: str, V: Any, rank: int) -> Iterator[Row]:
    """Each side stops by its own rule."""
    theirs = np.mean([_rcppml(V, rank, seed) for seed in SEEDS], axis=0)
    fits = [timed(partial(nmf, V, rank, "hals", seed=seed)) for seed in SEEDS]
    ours = np.mean([(seconds, rss(fit, V)) for seconds, fit in fits], axis=0)
    for what, column, unit in ("time", 0, "s"), ("loss", 1, ""):
        job = f"hals by default, {name}, rank {rank}: {what}"
        yield Row(job, ours[column], "RcppML", theirs[column], unit)


def defaults() -> Iterator[Row]:
    sparse = data.pbmc().log1p()
    yield from _by_default("half of pbmc3k", sparse[:, 1::2], 14)
    yield from _by_default("pbmc3k", sparse, 20)


def hals() -> Iterator[Row]:
    sparse = data.pbmc().log1p()
    dense = sparse[np.argsort(-sparse.sum(axis=1))[:2000]].toarray()
    for name, V in ("pbmc3k", sparse), ("its top 2,000 genes, dense", dense):
        for rank in 10, 30:
            yield _row(name, V, rank, "RcppML", _rcppml)
            yield _row(name, V, rank, "scikit-learn cd", _scikit_learn)
