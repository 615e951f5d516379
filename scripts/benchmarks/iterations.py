"""The cost of one iteration on one thread, beside scikit-learn's."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.decomposition import non_negative_factorization
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, per_iteration, require_close
from pynmfr import esGolub, nmf, nmfModel

LOSSES = {"brunet": "kullback-leibler", "lee": "frobenius"}


def against_scikit_learn(name: str, V: Any, rank: int, method: str, count: int) -> Row:
    draw = np.random.default_rng(0).random
    W, H = draw((V.shape[0], rank)) + 0.1, draw((rank, V.shape[1])) + 0.1
    own = {"rescale": False} if method == "lee" else {}
    # scikit-learn updates its W first, so it gets the transposed problem.
    X = np.ascontiguousarray(V.T) if isinstance(V, np.ndarray) else V.T.tocsr()

    def ours(iterations: int) -> Any:
        return nmf(V, nmfModel(W, H), method, stop=iterations, options="-p", **own).H

    def theirs(iterations: int) -> Any:
        return non_negative_factorization(
            X,
            H.T.copy(),
            W.T.copy(),
            rank,
            init="custom",
            solver="mu",
            beta_loss=LOSSES[method],
            tol=0,
            max_iter=iterations,
        )[0].T

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        require_close(ours(9), theirs(9), tolerance=1e-6)  # the two guard against zero differently
        times = per_iteration(ours, count), per_iteration(theirs, count)
    return Row(f"{method} iteration, {name}, rank {rank}", times[0], "scikit-learn", times[1])


def dense() -> Iterator[Row]:
    draw = np.random.default_rng(1).random
    problems = [("esGolub", esGolub().exprs.to_numpy(), rank) for rank in (3, 8)]
    for n, p, rank in (96, 1000, 10), (2000, 500, 10), (10_000, 2000, 20):
        problems.append((f"{n} x {p}", draw((n, p)) + 0.1, rank))
    for method in LOSSES:
        for name, V, rank in problems:
            yield against_scikit_learn(name, V, rank, method, 10 + 10 * (10**7 // V.size))
