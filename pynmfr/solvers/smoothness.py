"""How much to smooth over a graph, found from a fit without it.

With Z the coefficients of that fit, on the scale on which their noise is alike in all directions,
the penalty makes about ``Z S`` of them, where ``S = inverse(I + smoothness * L)``. The squared
error of that has the unbiased estimate ``|Z - Z S|**2 + 2 * noise * trace(S)``, less a constant:
Mallows (1973), Technometrics 15(4), 661-675. The smoothness is the one at which this is least.

Any graph draws noisy samples toward their mean, which that estimate counts as a gain though it
blurs them. So the smoothness is 0 unless neighbours are more alike than chance would make them:
Moran (1950), Biometrika 37, 17-23.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.jit import Value
from pynmfr.kernels.sums import gram
from pynmfr.kernels.sweep import product_for, times_fitted
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import drawing_from
from pynmfr.solvers.imputation import LEAST_FREEDOM
from pynmfr.solvers.neighbours import Laplacian, precisions
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target

_PILOT_ITERATIONS = 100  # W H settles long before its factors do, and only W H is used
_DEVIATIONS = 3  # an unrelated graph passes for a related one about once in a few hundred times
# The smoothness times the mean degree is the weight of a sample's neighbours beside its own data.
# At the least of these it changes nothing, and the iterations grow with the root of the greatest.
_PULLS = np.geomspace(0.01, 100, 41)
_NODES = 128  # a polynomial of this degree gives S to ``exp(-2 * 128 / sqrt(smoothness * top))``
_PROBE_CELLS = 20_000  # so many random signs give a trace to about ``sqrt(2 / 20_000)``, or 1%


def _spectrum(laplacian: Laplacian, X: Floats) -> tuple[Floats, Floats]:
    """Return nodes and weights with which ``trace(X.T f(L) X)`` is ``weights @ f(nodes)``.

    They follow from the Chebyshev polynomials of L, so that one pass serves every f.
    """
    angles = np.pi * (np.arange(_NODES) + 0.5) / _NODES
    scaled, moments = laplacian.matrix * (2 / laplacian.top), np.zeros(_NODES)
    before, now = X, scaled @ X - X
    for k in range(
        0, _NODES, 2
    ):  # T(2k) = 2 T(k)**2 - T(0), and T(2k + 1) = 2 T(k) T(k + 1) - T(1)
        products = np.array([np.vdot(before, before), np.vdot(before, now)])
        moments[k : k + 2] = 2 * products - moments[:2] if k else products
        before, now = now, 2 * (scaled @ now - now) - before
    weights = (2 * np.cos(np.outer(angles, np.arange(_NODES))) @ moments - moments[0]) / _NODES
    return laplacian.top * (1 + np.cos(angles)) / 2, weights


def _are_alike(laplacian: Laplacian, Z: Floats) -> bool:
    """Compare the products of neighbours with their mean and variance if samples were shuffled."""
    A, covariance = laplacian.graph, Z.T @ Z / len(Z)
    excess = np.vdot(Z, A @ Z) + np.trace(covariance) * A.sum() / len(Z)
    return bool(excess > _DEVIATIONS * np.sqrt(2 * np.square(A.data).sum() * (covariance**2).sum()))


def least_risky(laplacian: Laplacian, Z: Floats, noise: float) -> float:
    """Return the smoothness for Z, samples by directions, whose rows have this much noise."""
    Z = Z - Z.mean(axis=0)
    if not _are_alike(laplacian, Z):
        return 0.0
    # Neighbours differ by the noise at least. Without this, a rank that is too low overstates it.
    noise = min(noise, np.trace(laplacian.roughness(Z.T)) / laplacian.degrees.sum())
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(Z), _PROBE_CELLS // len(Z) + 1))
    (nodes, squares), (_, counts) = (_spectrum(laplacian, X) for X in (Z, probes))
    candidates = np.append(0, _PULLS / laplacian.degrees.mean())
    kept = 1 / (1 + np.outer(candidates, nodes))
    risks = (1 - kept) ** 2 @ squares + 2 * noise * kept @ counts / probes.shape[1]
    return float(candidates[risks.argmin()])


def _beyond_fitted(cells: Value, fitted: Value) -> Value:
    """Return the squared residual less the squared fitted value, which is 0 where the cell is."""
    return cells * (cells - fitted * 2)


def _squares_by_feature(run: Run) -> Floats:
    """Return the sum of each feature's weighted squared residuals, without any outliers."""
    target, W, H, threads = run.target, run.W, run.H, run.threads
    # A component that is 0 in W and 1 in H changes no fitted value, and its product is a plain sum.
    w, h = np.pad(W.items.T, [(0, 0), (0, 1)]), np.vstack([H.items, np.ones(H.length)])
    sums = product_for(run.V, *target.factors(w, h), run.loss.operand(_beyond_fitted))
    known, missing = run.over_known(W, H, times_fitted), run.over_missing(W, H, times_fitted)
    products = known.now(threads) if known.steps else gram(H).now(threads) @ W.values
    if missing.steps:
        products = products - missing.now(threads)
    return np.asarray(sums.now(threads)[-1] + (products * W.values).sum(axis=0))[: W.length].clip(0)


def _inflation(Z: Floats, noise: float, features: int) -> float:
    """Return the factor by which Z has more noise than under the true W, as W turns toward noise.

    In units of the noise, a direction with the signal s has the variance ``(1 + s) * (1 + g / s)``,
    of which ``(1 + g / s)**2`` is noise, for g features a sample: Benaych-Georges and Nadakuditi
    (2012), Journal of Multivariate Analysis 111, 120-135. Pure noise acts as if s were sqrt(g).
    """
    g, variances = features / len(Z), np.linalg.eigvalsh(Z.T @ Z / len(Z) / (noise / Z.shape[1]))
    half = np.maximum((variances - 1 - g) / 2, np.sqrt(g))
    signals = half + np.sqrt((half * half - g).clip(0))
    return float(np.square(1 + g / signals).mean())


def _of_pilot(pilot: Run, laplacian: Laplacian) -> float:
    """Each feature's noise reaches Z in proportion to its leverage, and so leaves its residuals.

    That is made up for as by MacKinnon and White (1985), Journal of Econometrics 29(3), 305-325.
    """
    pilot.go_to(_PILOT_ITERATIONS)
    target, loss, free = pilot.target, pilot.loss, pilot.H.free
    W, H = pilot.W.items[free].T, pilot.H.items[free]
    directions, triangle = np.linalg.qr(W * np.sqrt(precisions(target, loss))[:, None])
    leverages = np.square(directions).sum(axis=1)
    expected = target.known_counts(0) * loss.variance(target.means(0))
    noises = _squares_by_feature(pilot) / np.where(expected > 0, expected, np.inf)
    noise = (leverages * noises / np.maximum(1 - leverages, LEAST_FREEDOM) ** 2).sum()
    Z = (triangle @ H).T
    return least_risky(laplacian, Z, noise * _inflation(Z, noise, len(W)) if noise else 0.0)


def found_smoothness(
    graph: Any, target: Target, start: NMFstd, begin: Callable[[NMFstd], Run], method: Any
) -> float:
    """Return the smoothness that all runs of a rank share. It does not depend on their starts.

    `begin` sets up a run without penalties, and `method` is a key for what else it depends on.
    """
    laplacian, start, draw = Laplacian(graph), start.copy(), np.random.default_rng(0).random
    start.misc = {}
    for factor, free in (start.w.T, start.free("W")), (start.h, start.free("H")):
        factor[free] = draw(factor[free].shape) * np.sqrt(target.largest)
    A = laplacian.graph
    parts = start.w, start.h, A.indptr, A.indices, A.data
    key = "smoothness", method, *(hashlib.sha256(part.tobytes()).digest() for part in parts)

    def find() -> float:
        with drawing_from(stream_from(1)):  # the run that comes first must keep its own draws
            return _of_pilot(begin(start), laplacian)

    return target.derived(key, find)
