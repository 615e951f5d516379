"""A single step on plain arrays, with its checks and copies in one compiled call.

Each function returns the new factor, or an empty array for input that is in any way doubtful.
The caller then takes the long way through `Target`, which names the fault.
"""

from typing import Any

import numpy as np
from numba import types

from pynmfr.kernels.blocks import Cutting
from pynmfr.kernels.compile import MATRIX, inner, kernel_taking, portable
from pynmfr.kernels.crew import ALONE
from pynmfr.kernels.factor import Factor, Floats, blank_factors, gram
from pynmfr.kernels.facts import all_usable
from pynmfr.kernels.multiplicative import divergence_step, euclidean_step
from pynmfr.kernels.simd import WIDEST_STRIP
from pynmfr.kernels.tiling import Unpacked
from pynmfr.models.target import LARGEST_SCALE

_LIMIT = LARGEST_SCALE[np.float64]
_ARGUMENTS = MATRIX, MATRIX, MATRIX, types.boolean, types.intp


@inner
def _fits(v: Floats, w: Floats, h: Floats, fixed: int) -> bool:
    shapes = (len(w), h.shape[1], len(h)) == (len(v), v.shape[1], w.shape[1])
    return shapes and v.size > 0 and 0 <= fixed < len(h)


@portable
def _laid_out(
    v: Floats, w: Floats, h: Floats, of_w: bool, fixed: int
) -> tuple[Any, Factor, Factor]:
    """Return the storage, the factor to update and the other one."""
    wide, board = v.shape[1] > len(v), np.zeros(len(ALONE), np.int64)
    V = Unpacked(v.T if wide else v, np.zeros(2))
    A, B = blank_factors(len(h), max(v.shape), min(v.shape), Cutting(0, board[:0], 1), board)
    W, H = (B, A) if wide else (A, B)
    for k in range(len(h)):
        for i in range(len(w)):
            W.values[k, np.uint64(i)] = w[np.uint64(i), k]
        for j in range(h.shape[1]):
            H.values[k, np.uint64(j)] = h[k, np.uint64(j)]
    if not (all_usable(W.values, False) and all_usable(H.values, False)):
        V.extent[0] = -1
    X, Y = (W, H) if of_w else (H, W)
    for k in range(len(h) - fixed, len(h)):
        X.free[k] = False
    return V, X, Y


@portable
def _result(V: Unpacked, X: Factor, of_w: bool) -> Floats:
    rank, (low, high) = len(X.values), V.extent
    if low < 0 or not (WIDEST_STRIP / _LIMIT <= high <= _LIMIT and all_usable(X.values, False)):
        return np.empty((0, 0))
    result = np.empty((X.length, rank) if of_w else (rank, X.length))
    items = result.T if of_w else result
    for k in range(rank):
        for i in range(X.length):
            items[k, np.uint64(i)] = X.values[k, np.uint64(i)]
    return result


@kernel_taking(_ARGUMENTS)
def divergence(v: Floats, w: Floats, h: Floats, of_w: bool, fixed: int) -> Floats:
    if not _fits(v, w, h, fixed):
        return np.empty((0, 0))
    V, X, Y = _laid_out(v, w, h, of_w, fixed)
    divergence_step(V, X, Y, False)
    return _result(V, X, of_w)


@kernel_taking((*_ARGUMENTS, types.float64))
def euclidean(v: Floats, w: Floats, h: Floats, of_w: bool, fixed: int, eps: float) -> Floats:
    if not (_fits(v, w, h, fixed) and 0 <= eps < np.inf):
        return np.empty((0, 0))
    V, X, Y = _laid_out(v, w, h, of_w, fixed)
    euclidean_step(V, X, Y, gram(Y), eps, False)
    return _result(V, X, of_w)
