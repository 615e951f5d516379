"""Objectives as functions of a model and a matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pynmfr.common.arguments import bound, is_number, match_name
from pynmfr.data.selection import as_measured
from pynmfr.errors import NMFTypeError
from pynmfr.kernels.threads import ONE_THREAD, Threads
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.results.accessors import fit_parameters
from pynmfr.solvers.losses import LOSSES, Loss
from pynmfr.solvers.solver import WEIGHTS, Solver
from pynmfr.target.target import Target
from pynmfr.target.weights import weighted

Objective = Loss | Solver | Callable[..., float]


def score(
    objective: Objective,
    model: NMFstd,
    target: Target,
    arguments: dict[str, Any],
    threads: Threads = ONE_THREAD,
) -> float:
    """Evaluate a loss, a method's loss with its penalties, or a user's function."""
    if isinstance(objective, Loss):
        return objective.given(arguments).total(target, *model.as_product(), threads)
    if isinstance(objective, Solver):
        if objective.reported:
            return float(bound(objective.reported, 3, arguments)(model, target, threads))
        if WEIGHTS in objective.supports:
            target = weighted(target, arguments.get("weight"), bool(objective.loss.of_zeros))
        on_w, on_h = bound(objective.penalties, 0, arguments)()
        penalty: float = on_w.value(model.w.T) + on_h.value(model.h)
        joint: float = on_h.joint_value(model, target, objective.loss.given(arguments))
        return score(objective.loss, model, target, arguments, threads) + penalty + joint
    value = bound(objective, 2, arguments)(model.unlabelled(), target.matrix)
    if not is_number(value):
        raise NMFTypeError(f"An objective must return a number, not {type(value).__name__}.")
    return float(value)


def _distance(loss: Loss, x: NMF, y: Any) -> float:
    target = Target(as_measured(y, "y", fit_parameters(x)), "y", signed=loss.signed)
    return score(
        loss, fit(x).following("x", target.features, target.samples, as_in_r=True), target, {}
    )


def nmfDistance(method: Any) -> Callable[..., float]:
    """Return a loss as a function, to measure any model against any matrix.

    Parameters
    ----------
    method : {"KL", "euclidean"} or callable
        "KL" is the generalised Kullback-Leibler divergence, and "euclidean" half the sum of squared
        differences. A function is returned as it is.

    Returns
    -------
    callable
        A function ``(model, matrix)`` that returns a float.

    See Also
    --------
    deviance : A fit's own objective, with its penalties.
    rss : The whole sum of squared differences.

    Examples
    --------
    >>> nmfDistance("euclidean")(nmfModel([[1]], [[1]]), [[4]])
    4.5
    """
    if callable(method):
        return method  # type: ignore[no-any-return]
    return partial(_distance, LOSSES[match_name(method, ("KL", "euclidean"), "distance")])
