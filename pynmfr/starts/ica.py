"""A start from the positive parts of independent components.

FastICA with symmetric decorrelation and the log cosh contrast: Hyvärinen and Oja (2000),
Neural Networks 13(4), 411-430.
"""

import numpy as np

from pynmfr.common.arguments import match_name, number, whole_number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import rnorm
from pynmfr.target.target import Target

_EPSILON = np.finfo(float).eps


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)


def ica_start(
    model: NMFstd, target: Target, ica_method: str = "C", maxit: int = 200, tol: float = 1e-4
) -> NMFstd:
    """Features are the observations. R's "C" and "R" methods differ in how they read the draws."""
    if target.sparse or target.missing:
        raise NMFValueError('ica needs a dense target with no missing cells; use "nndsvd".')
    by_column = match_name(ica_method, ("C", "R"), "ica_method") == "R"
    (n, _, rank), tolerance = model.shape, number(tol, "tol")
    centred = target.matrix - target.matrix.mean(axis=0)
    axes, variances, _ = target.derived("ica", lambda: np.linalg.svd(centred.T @ centred / n))
    if (found := np.count_nonzero(variances > 1e3 * _EPSILON * variances[0])) < rank:
        raise NMFValueError(f"ica cannot start rank {rank}: x varies in only {found} directions.")
    axes, spreads = axes[:, :rank], np.sqrt(variances[:rank])
    white = centred @ (axes / spreads)
    rotation = _nearest_rotation(
        rnorm(rank**2).reshape(rank, rank, order="F" if by_column else "C")
    )
    for _ in range(whole_number(maxit, "maxit", 1) - by_column):
        g, previous = np.tanh(white @ rotation.T), rotation
        rotation = _nearest_rotation(g.T @ white / n - (1 - g * g).mean(axis=0)[:, None] * rotation)
        if np.abs(np.abs((rotation * previous).sum(axis=1)) - 1).max() <= tolerance:
            break
    model.W = np.maximum(white @ rotation.T, _EPSILON)
    model.H = np.maximum(rotation @ (axes * spreads).T, _EPSILON)
    return model
