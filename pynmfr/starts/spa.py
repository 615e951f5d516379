"""A start from the purest samples, by the successive projection algorithm.

Scaled to a sum of 1, mixtures fill a simplex whose corners are the pure samples. The farthest
sample from the span of the corners so far is the next corner. Under noise the farthest is partly
the noisiest, so several are averaged, as by Nadisic, Gillis and Kervazo (2023). Here those are the
samples that their noise leaves as candidates, so exact data get their exact corners.
"""

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import NEGLIGIBLE, TINY, Factor
from pynmfr.kernels.sweep import product_for, times_fitted
from pynmfr.models.standard import NMFstd
from pynmfr.target.target import Target

# Of fitting V at a low rank. With missing cells or weights each goes only part of the way.
_ROUNDS, _PARTIAL_ROUNDS = 10, 300
_FLOOR = 0.01  # of a component's mean, as in nndsvd: multiplicative steps cannot leave a zero


def _bounds_of_weights(target: Target) -> tuple[Floats, Floats]:
    """Return a number for each row and for each column, whose products no weight exceeds."""
    from scipy.sparse import csr_array  # slow to import

    Z = csr_array(np.ones((1, 1)) if target.weight is None else target.weight, copy=True)
    Z.data[~np.isfinite(Z.data)] = 0  # a missing cell may have any weight
    of_rows = Z.max(axis=1).toarray()
    of_rows[of_rows <= 0] = of_rows.max()
    of_columns = (Z * (1 / of_rows[:, None])).max(axis=0).toarray()
    of_columns[of_columns <= 0] = 1
    return of_rows * np.ones(target.shape[0]), of_columns * np.ones(target.shape[1])


def _pull(target: Target, X: Factor, Y: Factor, axis: int) -> Floats:
    """Return the residuals of the known cells, weighted, times Y. X lies along this `axis`."""
    pull = product_for(target.storage, X, Y, None).now().copy()
    if target.known_storage is not None:
        pull -= product_for(target.known_storage, X, Y, times_fitted).now()
    else:
        weights = target.item_weights or (1, 1)
        pull[:, : X.length] -= (Y.items * weights[1 - axis]) @ Y.items.T @ X.items * weights[axis]
    if target.missing_storage is not None:
        pull += product_for(target.missing_storage, X, Y, times_fitted).now()
    return pull[:, : X.length]


def _approximation(target: Target, rank: int) -> tuple[Floats, Floats]:
    """Fit V by factors of any sign, with one more component for the noise if there is room.

    This is subspace iteration, which needs only products with V, so any storage serves. A cell that
    is missing or has little weight is meanwhile drawn to its estimate, which begins from the means
    of its row and its column. The spare component joins late, lest it keep early errors in those.
    """
    (n, p), count = target.shape, min(rank + 1, *target.shape)
    draws = np.random.default_rng(0).standard_normal((count, p))
    W, H = target.factors(np.zeros((n, count)), draws)
    W.items[0], H.items[0] = target.means(0), 1
    if target.lowest >= 0:  # else the mean may be near zero
        H.items[0] = target.means(1) / target.mean
    for axis, X in enumerate((W, H)):  # no step would move an item that has no known cell
        X.items[:] *= target.weighted_sums(axis, np.ones(target.shape[1 - axis])) > 0
    bounds = _bounds_of_weights(target)
    for left in range(_ROUNDS if target.is_uniform else _PARTIAL_ROUNDS, 0, -1):
        for axis, (X, Y) in enumerate([(W, H), (H, W)]):
            own, other = bounds[axis], bounds[1 - axis]
            vectors, triangle = np.linalg.qr((Y.items * np.sqrt(other)).T)
            X.items[:], Y.items[:] = triangle @ X.items, vectors.T / np.sqrt(other)
            X.items[:] += _pull(target, X, Y, axis) / own
            X.items[rank:] *= left <= _ROUNDS
    return W.items.T.copy(), H.items.copy()


def _reduced(target: Target, rank: int) -> tuple[Floats, Floats, Floats]:
    """Return axes, the samples' coordinates along them, and each sample's noise along any of them.

    The next singular value is noise, whose deviation it exceeds ``sqrt(n) + sqrt(p)`` times.
    """
    axes, coordinates = _approximation(target, rank)
    roots = np.sqrt(_bounds_of_weights(target)[1])
    rotation, values, _ = np.linalg.svd(coordinates * roots, full_matrices=False)
    noise = max(values[rank:].sum(), NEGLIGIBLE * values[0]) / np.sqrt(target.shape).sum()
    return axes @ rotation[:, :rank], rotation[:, :rank].T @ coordinates, noise / roots


def _corners(samples: Floats, totals: Floats, noise: Floats, known: Floats, count: int) -> Floats:
    """Return the coordinates of so many corners beyond the `known` ones."""
    # Of so many samples, none is likely to be farther than this from where it would be.
    margins = np.sqrt(2 * np.log(len(totals))) * noise / totals
    corners = known
    for _ in range(count):
        rest = (samples - corners @ (np.linalg.pinv(corners) @ samples)) / totals
        lengths = np.linalg.norm(rest, axis=0)
        first = np.argmax(lengths - margins)
        reach = rest[:, first] @ rest / (lengths[first] + TINY)
        is_candidate = reach >= reach[first] - margins[first]
        precisions = (noise[is_candidate].min() / noise[is_candidate]) ** 2
        corner = np.average(samples[:, is_candidate], axis=1, weights=precisions)
        corners = np.column_stack([corners, corner])
    return corners[:, known.shape[1] :]


def _floored(X: Floats) -> Floats:
    """Raise the entries of each row to a little above zero."""
    means = np.abs(X).mean(axis=1, keepdims=True)
    return np.asarray(np.maximum(X, _FLOOR * np.where(means > 0, means, means.max())))


def spa_start(model: NMFstd, target: Target) -> NMFstd:
    """Take W from the purest samples, and H from least squares."""
    rank, free_in_w, free_in_h = model.shape[2], model.free("W"), model.free("H")
    if rank > min(target.shape):
        raise NMFValueError(
            f"spa cannot start rank {rank}: x has only {min(target.shape)} dimensions. "
            "Use a random start, or a lower rank."
        )
    if not target.largest:
        model.W = model.H = 0
        return model
    axes, samples, noise = target.derived(("spa", rank), lambda: _reduced(target, rank))
    terms = model.h[~free_in_h]  # their effects would pass for corners, so they are taken off
    effects = samples @ np.linalg.pinv(terms - terms.mean(axis=1, keepdims=True))
    samples, is_sought = samples - effects @ terms, free_in_w & free_in_h
    # A sum is below the length only if signed cells cancel in it.
    lengths = np.linalg.norm(np.linalg.qr(axes).R @ samples, axis=0)
    totals = np.maximum(axes.sum(axis=0) @ samples, lengths)
    seen, corners = totals > NEGLIGIBLE * totals.max(), np.zeros((rank, rank))
    corners[:, ~free_in_w] = np.linalg.pinv(axes) @ model.w[:, ~free_in_w]
    corners[:, is_sought] = _corners(
        samples[:, seen], totals[seen], noise[seen], corners[:, ~free_in_w], is_sought.sum()
    )
    H = np.linalg.pinv(corners) @ samples
    corners[:, ~free_in_h] = effects
    model.W, model.H = _floored((axes @ corners).T).T, _floored(H)
    return model
