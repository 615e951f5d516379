"""A start from the positive parts of independent components.

FastICA: Hyvärinen and Oja (2000), Neural Networks 13(4), 411-430. The features are the
observations. R's package fastICA has two implementations, "C" and "R", which differ in small ways.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pynmfr.common.arguments import flag, match_name, number, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.table import as_table
from pynmfr.errors import NMFValueError, warn
from pynmfr.models.rounding import has_ties, warn_of_unsure_start
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import rnorm
from pynmfr.target.target import Target

_EPSILON = np.finfo(float).eps
_MAXIT = 200
# The search is repeated from a start that is perturbed by the first of these. If the two results
# differ by more than the second, the iteration amplifies rounding errors.
_PERTURBATION, _MOST_DIFFERENCE = 1e-14, 1e-8
_REMEDY = 'Try a lower rank, another seed, or seed="nndsvd".'


def _logcosh(alpha: float, u: Floats) -> tuple[Floats, Floats]:
    """Return the first two derivatives of the contrast function."""
    slope = np.tanh(alpha * u)
    return slope, alpha * (1 - slope * slope)


def _exp(u: Floats) -> tuple[Floats, Floats]:
    bell = np.exp(-u * u / 2)
    return u * bell, (1 - u * u) * bell


def _nearest_rotation(rows: Floats) -> Floats:
    left, _, right = np.linalg.svd(rows)
    return np.asarray(left @ right)


def _orthonormal_to(found: Floats, row: Floats) -> Floats:
    """Make a row orthogonal to those already `found`, and of length 1."""
    rest = row - row @ found.T @ found
    return np.asarray(rest / np.linalg.norm(rest))


class _Search(NamedTuple):
    """The fixed-point iteration. Its methods return a rotation and the size of the last change."""

    white: Floats
    contrast: Callable[[Floats], tuple[Floats, Floats]]
    iterations: int
    tol: float

    def _iterate(self, rows: Floats, constrain: Callable[[Floats], Floats]) -> tuple[Floats, float]:
        rows, change = constrain(rows), np.inf
        for _ in range(self.iterations):
            (first, second), previous = self.contrast(self.white @ rows.T), rows
            rows = constrain(
                first.T @ self.white / len(first) - second.mean(axis=0)[:, None] * rows
            )
            if (change := np.abs(np.abs((rows * previous).sum(axis=1)) - 1).max()) <= self.tol:
                break
        return rows, change

    def parallel(self, start: Floats) -> tuple[Floats, float]:
        return self._iterate(start, _nearest_rotation)

    def deflation(self, start: Floats) -> tuple[Floats, float]:
        rotation, changes = np.empty(start.shape), np.empty(len(start))
        for k in range(len(start)):
            constrain = partial(_orthonormal_to, rotation[:k])
            rotation[k : k + 1], changes[k] = self._iterate(start[k : k + 1], constrain)
        return rotation, changes.max()


def _centred(target: Target, standardised_along: int | None) -> Floats:
    centred: Floats = target.matrix - target.matrix.mean(axis=0)
    if standardised_along is None:
        return centred
    centred -= centred.mean(axis=standardised_along, keepdims=True)
    if not centred.any(axis=standardised_along).all():
        what = "feature" if standardised_along else "sample"
        raise NMFValueError(f"row_norm cannot standardise a {what} that does not vary.")
    return np.asarray(centred / centred.std(axis=standardised_along, ddof=1, keepdims=True))


def _first_guess(w_init: Any, rank: int) -> Floats:
    if w_init is None:
        return rnorm(rank**2).reshape(rank, rank, order="F")
    given = as_table(w_init, "w_init").checked(signed=True)
    if given.shape != (rank, rank) or np.linalg.matrix_rank(given) < rank:
        raise NMFValueError(f"w_init must be a {rank} x {rank} matrix of full rank.")
    return given


def ica_start(
    model: NMFstd,
    target: Target,
    ica_method: str = "C",
    alg_typ: str = "parallel",
    fun: str = "logcosh",
    alpha: float = 1.0,
    row_norm: bool = False,
    maxit: int = _MAXIT,
    tol: float = 1e-4,
    verbose: bool = False,
    w_init: Any = None,
) -> NMFstd:
    """The arguments are those of R's ``fastICA``, whose `method` is called `ica_method` here."""
    if target.sparse or target.missing:
        raise NMFValueError('ica needs a dense target with no missing cells; use "nndsvd".')
    as_c = match_name(ica_method, ("C", "R"), "ica_method") == "C"
    in_parallel = match_name(alg_typ, ("parallel", "deflation"), "alg_typ") == "parallel"
    contrasts = {"logcosh": partial(_logcosh, number(alpha, "alpha", 1, 2)), "exp": _exp}
    contrast: Any = contrasts[match_name(fun, contrasts, "fun")]
    iterations, tol = whole_number(maxit, "maxit") - 1, number(tol, "tol")
    if as_c:
        iterations = max(iterations, 1) if in_parallel else iterations + 1

    # "C" standardises the features, and "R" the samples.
    along, (n, _, rank) = int(as_c) if flag(row_norm, "row_norm") else None, model.shape
    centred = _centred(target, along)
    axes, variances, _ = target.derived(
        ("ica", along), lambda: np.linalg.svd(centred.T @ centred / n)
    )
    if (found := np.count_nonzero(variances > 1e3 * _EPSILON * variances[0])) < rank:
        raise NMFValueError(f"ica cannot start rank {rank}: x varies in only {found} directions.")
    axes, spreads = axes[:, :rank], np.sqrt(variances[:rank])
    search = _Search(centred @ (axes / spreads), contrast, iterations, tol)

    guess = _first_guess(w_init, rank)
    guess = _nearest_rotation(guess.T) if as_c else guess
    find = search.parallel if in_parallel else search.deflation
    rotation, change = find(guess)
    model.W = np.maximum(search.white @ rotation.T, _EPSILON)
    model.H = np.maximum(rotation @ (axes * spreads).T, _EPSILON)

    verdict = f"FastICA did not converge within maxit, {maxit}." if change > tol else ""
    if flag(verbose, "verbose"):
        print(verdict or "FastICA converged.", f"Its last change was {change:.3g}.")
    if verdict:
        model.misc["ica_converged"] = False
    perturbed, _ = find(guess + _PERTURBATION * np.random.default_rng(0).normal(size=guess.shape))
    if np.abs(perturbed - rotation).max() > _MOST_DIFFERENCE:
        warn_of_unsure_start(model, verdict or "FastICA wandered before it converged.", _REMEDY)
    elif has_ties(variances[: rank + 1]):
        warn_of_unsure_start(model, "x varies equally in two directions.", "Use a random start.")
    elif verdict and maxit >= _MAXIT:  # whoever lowers the limit expects to reach it
        warn(f"{verdict} {_REMEDY}")
    return model
