"""Shares on Raman spectra of sugars, and a graph on simulated slides. Times are the processor's."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from sklearn.decomposition import NMF

from benchmarks import data
from benchmarks.measure import Row
from pynmfr import nmf, seed

_SEEDS = range(101, 106)


def _seconds(call: Callable[[], Any], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times)


def _error(found: Any, truth: Any) -> float:
    """Return the root mean square difference, with the rows matched."""
    squares = np.square(truth[:, None] - found).mean(axis=2)
    return float(np.sqrt(squares[linear_sum_assignment(squares)].mean()))


def _pymcr(V: Any, start: Any, regression: str) -> Any:
    from pymcr.constraints import ConstraintNonneg, ConstraintNorm
    from pymcr.mcr import McrAR

    logging.disable(logging.WARNING)
    peer = McrAR(regression, regression, c_constraints=[ConstraintNonneg(), ConstraintNorm()])
    peer.fit(V.T, ST=start.T)
    return peer.C_opt_.T


def _sugars() -> Iterator[Row]:
    stored = np.load(data.path("carbs.npz"))
    V, truth = stored["V"] / float(stored["scale"]), stored["H"]
    fit, model = partial(nmf, V, 3, "hals", sum_to_one=True, pbackend=1), seed(V, 3, "spa")
    # pyMCR needs a start on the scale of the data, so it is given the samples nearest to ours.
    start = V[:, (model.W.T @ V / np.linalg.norm(V, axis=0)).argmax(axis=1)]
    calls = {
        "given the start": partial(fit, model),
        "with spa": partial(fit, "spa"),
        "with spa and volume": partial(fit, "spa", volume=True),
    }
    for name, ours in calls.items():
        for regression in "NNLS", "OLS":
            theirs, peer = (
                partial(_pymcr, V, start, regression),
                f"pyMCR, {regression}, given the start",
            )
            errors = _error(ours().H, truth), _error(theirs(), truth)
            yield Row(f"Sugars, {name}: error of the shares", errors[0], peer, errors[1], unit="")
            yield Row(f"Sugars, {name}: time", _seconds(ours), peer, _seconds(theirs))
    mean = np.mean([_error(fit(number).H, truth) for number in _SEEDS])
    yield Row("Sugars, random starts: error of the shares", float(mean), unit="")


def _slide(number: int, features: int, spots: int, rank: int) -> tuple[Any, Any, Any]:
    """Return counts of mean 0.5, their H, and a graph of about ten neighbours a spot."""
    draw = np.random.default_rng(number)
    places, centres = draw.random((spots, 2)), draw.random((rank, 3, 1, 2))
    H = np.exp(-np.square(places - centres).sum(axis=3) / 0.03).sum(axis=1)
    mean = draw.gamma(0.7, 1, (features, rank)) @ H
    nearest = KDTree(places).query(places, 10)[1][:, 1:]
    A = sp.csr_array(
        (np.ones(nearest.size), (np.arange(spots).repeat(9), nearest.ravel())), (spots,) * 2
    )
    return draw.poisson(mean / mean.mean() / 2).astype(float), H, A.maximum(A.T)


def _relative_error(found: Any, truth: Any) -> float:
    found, truth = (X / np.sqrt(np.square(X).mean(axis=1))[:, None] for X in (found, truth))
    return _error(found, truth)


def _errors(number: int, method: str) -> list[float]:
    V, H, A = _slide(number, 100, 2000, 5)
    order = np.random.default_rng(number).permutation(2000)
    found = [nmf(V, 5, method, 1, graph=graph).H for graph in (A, A[order][:, order], None)]
    averaged = (V + V @ A) / (1 + A.sum(axis=0))
    found.append(NMF(5, max_iter=5000, random_state=1).fit_transform(averaged.T).T)
    return [_relative_error(one, H) for one in found]


def _iteration(V: Any, method: str, **arguments: Any) -> float:
    fit = partial(nmf, V, 10, method, 1, pbackend=1, **arguments)
    return (_seconds(partial(fit, stop=110)) - _seconds(partial(fit, stop=10))) / 100


def _slides() -> Iterator[Row]:
    for method in "hals", "poisson":
        smooth, unrelated, plain, peer = np.mean([_errors(x, method) for x in _SEEDS], axis=0)
        job = f"Slide, {method}: error of H"
        yield Row(job, smooth, "no graph", plain, unit="")
        yield Row(job, smooth, "scikit-learn on neighbours' means", peer, unit="")
        yield Row(f"{job}, unrelated graph", unrelated, "no graph", plain, unit="")
        for features in 200, 500, 2000:
            V, _, A = _slide(1, features, 4000, 10)
            ours, theirs = _iteration(V, method, graph=A, smoothness=1), _iteration(V, method)
            yield Row(f"{features} x 4000, {method}: an iteration", ours, "no graph", theirs)


def jobs() -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a few simulated spots have no counts
        yield from _sugars()
        yield from _slides()
