"""The cost of one iteration: beside the peers, the hardware, and our own other settings."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import non_negative_factorization
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.measure import Row, per_iteration, require_close, timed
from pynmfr import esGolub, nmf, nmfModel

LOSSES = {"brunet": "kullback-leibler", "lee": "frobenius"}
SMALL = (2500, 40), (96, 1050), (317, 317)
MEDIUM = (20_000, 150), (150, 20_000), (1750, 1750)
LARGE = (200_000, 500), (500, 200_000), (10_000, 10_000)
RANKS = 2, 10, 50
Fit = Callable[[int], Any]  # does so many iterations, and returns H


def _uniform(*shape: int) -> Any:
    return np.random.default_rng(shape).random(shape) + 0.1


def _ours(V: Any, rank: int, method: str, **arguments: Any) -> Fit:
    start = nmfModel(_uniform(V.shape[0], rank), _uniform(rank, V.shape[1]))
    arguments |= {"rescale": False} if method == "lee" else {}
    return lambda count: nmf(V, start, method, stop=count, **arguments).H


def _scikit_learn(V: Any, rank: int, method: str) -> Fit:
    """It updates its W first, so it gets the transposed problem."""
    W, H = _uniform(V.shape[0], rank), _uniform(rank, V.shape[1])
    X = np.ascontiguousarray(V.T) if isinstance(V, np.ndarray) else V.T.tocsr()
    settings = {"init": "custom", "solver": "mu", "beta_loss": LOSSES[method], "tol": 0}

    def fit(count: int) -> Any:
        with warnings.catch_warnings(action="ignore"):
            start = H.T.copy(), W.T.copy()
            return non_negative_factorization(X, *start, rank, max_iter=count, **settings)[0].T

    return fit


def _nmf_rs(V: Any, rank: int, method: str) -> Fit:
    import nmf_rs

    start = {"W0": _uniform(V.shape[0], rank), "H0": _uniform(rank, V.shape[1])}
    return lambda count: nmf_rs.nmf(V, rank, method, max_iter=count, rescale=False, **start).H


def _cost(fit: Fit, V: Any, rank: int, work: float = 2e9) -> float:
    """Time as many iterations as make up about so much `work`."""
    count = int(work / (V.size * (rank + 4)))
    time.sleep(0.2)  # until the threads of whatever ran before have stopped spinning
    # The shortest of three tames the noise, except where an iteration is too long to repeat.
    return per_iteration(fit, max(count, 1), repeats=3 if count >= 4 or V.size < 10**7 else 1)


def _beside(peers: dict[str, Any], V: Any, rank: int, method: str, name: str = "") -> Row:
    """Compare with the fastest of the peers, each of which must give our answer."""
    ours, theirs = _ours(V, rank, method), {}
    seconds, answer = _cost(ours, V, rank, max(2e9, 10 * V.size * (rank + 4))), ours(1)
    for peer, make in peers.items():
        fit = make(V, rank, method)
        once, found = timed(partial(fit, 1), 1)
        require_close(answer, found, tolerance=1e-6)  # they guard against zero differently
        # A peer this slow, whatever its set-up, cannot be the fastest, and would take minutes more.
        if once < 2 + 3 * min(theirs.values(), default=once):
            theirs[peer] = _cost(fit, V, rank, max(5e8, 2 * V.size * (rank + 4)))
    best = min(theirs, key=theirs.get)
    size = name or f"{V.shape[0]:,} x {V.shape[1]:,}"
    return Row(f"{method} iteration, {size}, rank {rank}", seconds, best, theirs[best])


def grid(method: str) -> Iterator[Row]:
    for shape in *SMALL, *MEDIUM, *LARGE:
        V = _uniform(*shape)
        for rank in RANKS:
            yield _beside({"scikit-learn": _scikit_learn, "nmf-rs": _nmf_rs}, V, rank, method)


def sparse() -> Iterator[Row]:
    for rank in 10, 30:
        yield _beside({"scikit-learn": _scikit_learn}, data.pbmc(), rank, "brunet", "pbmc3k")


def low_ranks() -> Iterator[Row]:
    """lee at the ranks that most users choose, and at those that fill vectors worst."""
    for shape in SMALL[0], SMALL[2], MEDIUM[1], MEDIUM[2]:
        V = _uniform(*shape)
        for rank in 2, 5, 13, 27, 30:
            yield _beside({"scikit-learn": _scikit_learn}, V, rank, "lee")


def flop_rate() -> Iterator[Row]:
    """Compare the time for 8 n p r flops, on one thread, with that of a large dgemm."""
    square = _uniform(2000, 2000)
    with threadpool_limits(1):
        a_flop = timed(lambda: square @ square, 5)[0] / (2 * 2000**3)
    for shape in (5000, 40), *MEDIUM:
        V = _uniform(*shape)
        for rank in 8, 16, 50:
            seconds = _cost(_ours(V, rank, "brunet", options="-p"), V, rank)
            job = f"brunet iteration on one thread, {shape[0]:,} x {shape[1]:,}, rank {rank}"
            yield Row(
                job, seconds, f"dgemm, {1e-9 / a_flop:.0f} GFLOP/s", 8 * V.size * rank * a_flop
            )


def single_precision() -> Iterator[Row]:
    V = _uniform(20_000, 1000)
    for method in LOSSES:
        for rank in 2, 20:
            single, double = (_ours(V, rank, method, dtype=t) for t in ("float32", "float64"))
            require_close(single(10), double(10), tolerance=1e-4)
            times = [_cost(fit, V, rank, 1e10) for fit in (single, double)]
            yield Row(
                f"{method} iteration in float32, 20,000 x 1,000, rank {rank}",
                times[0],
                "float64",
                times[1],
            )


def threads() -> Iterator[Row]:
    calls = {
        "One fit, 20,000 x 1,000, rank 10": partial(nmf, _uniform(20_000, 1000), 10, stop=200),
        "One fit, pbmc3k, rank 10": partial(nmf, data.pbmc(), 10, stop=200),
        "One fit, esGolub, rank 4": partial(nmf, esGolub(), 4),
        "40 runs, esGolub, rank 4": partial(nmf, esGolub(), 4, nrun=40),
    }
    for job, call in calls.items():
        (two, ours), (one, alone) = (timed(partial(call, seed=1, options=o)) for o in ("p2", "-p"))
        require_close(ours.H, alone.H, tolerance=0)
        yield Row(job, two, "one thread", one)
