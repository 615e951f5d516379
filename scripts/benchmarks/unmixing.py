"""The least volume, on a spectral image and on tumours. Angles are in degrees."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import NMF

from benchmarks import data
from benchmarks.measure import Row
from pynmfr import nmf, seed

_SEEDS = range(101, 106)
_COHORTS = {
    "flat beside peaked": ["SBS1", "SBS2", "SBS13", "SBS3", "SBS5", "SBS18"],
    "mostly flat": ["SBS3", "SBS5", "SBS40a", "SBS8", "SBS1"],
    "peaked": ["SBS1", "SBS2", "SBS13", "SBS17b", "SBS7a", "SBS22a"],
    "one only beside another": ["SBS5", "SBS4", "SBS2"],
}


def _mean_angle(truth: Any, W: Any) -> float:
    truth, W = (np.asarray(M, float) / np.linalg.norm(M, axis=0) for M in (truth, W))
    angles = np.degrees(np.arccos((truth.T @ W).clip(-1, 1)))
    return float(angles[linear_sum_assignment(angles)].mean())


def _scored(truth: Any, basis: Callable[[], Any]) -> tuple[float, float]:
    """Return the angle, and the processor's seconds."""
    began, W = time.process_time(), basis()
    return _mean_angle(truth, W), time.process_time() - began


def _of_pymcr(V: Any, start: Any) -> Any:
    from pymcr.constraints import ConstraintNonneg, ConstraintNorm
    from pymcr.mcr import McrAR

    logging.disable(logging.INFO)
    shares = [ConstraintNonneg(), ConstraintNorm()]
    peer = McrAR(c_regr="NNLS", st_regr="NNLS", c_constraints=shares)
    peer.fit(V.T, ST=start.T)
    return peer.ST_opt_.T


def _samson() -> Iterator[Row]:
    stored = np.load(data.path("samson.npz"))
    V, truth = stored["V"] / float(stored["scale"]), stored["W"].astype(float)
    fit = partial(nmf, V, 3, "hals", volume=True)
    fit("spa")  # compiles the kernels
    angle, seconds = _scored(truth, lambda: fit("spa").W)
    peers: dict[str, Callable[[], Any]] = {
        "scikit-learn": lambda: NMF(3, max_iter=2000).fit_transform(V),
        "pyMCR with shares, from spa": partial(_of_pymcr, V, seed(V, 3, "spa").W),
    }
    for peer, basis in peers.items():
        theirs = _scored(truth, basis)
        yield Row("Samson, mean angle", angle, peer, theirs[0], unit="°")
        yield Row("Samson, processor time", seconds, peer, theirs[1])
    worst = max(_mean_angle(truth, fit(start).W) for start in _SEEDS)
    yield Row("Samson, worst of five random starts", worst, unit="°")


def _tumours(cohort: str, number: int, size: float | None) -> tuple[Any, Any]:
    """Simulate 200 tumours, each of which has about 60% of the signatures."""
    W, draw = data.cosmic()[_COHORTS[cohort]].to_numpy(), np.random.default_rng(number)
    has = draw.random((W.shape[1], 200)) < 0.6
    if cohort == "one only beside another":
        has[0], has[2] = True, has[1] & has[2]
    mean = W @ (has * draw.gamma(2, 400, has.shape))[:, has.any(axis=0)]
    return draw.poisson(mean * (draw.gamma(size, 1 / size, mean.shape) if size else 1)), W


def _signatures() -> Iterator[Row]:
    for cohort, (method, size) in product(_COHORTS, [("poisson", None), ("negbin", 30)]):
        angles = [
            [
                _mean_angle(W, nmf(V, W.shape[1], method, 1, nrun=3, volume=x).W)
                for x in (True, False)
            ]
            for V, W in (_tumours(cohort, number, size) for number in _SEEDS)
        ]
        ours, plain = np.mean(angles, axis=0)
        yield Row(f"COSMIC, {cohort}, {method}", ours, "no volume", plain, unit="°")


def jobs() -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield from _samson()
        yield from _signatures()
