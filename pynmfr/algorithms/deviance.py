"""The value of an objective for a model, a fit or an algorithm."""

from typing import Any

from pynmfr.algorithms.objectives import DISTANCES, nmfDistance
from pynmfr.algorithms.registry import nmfAlgorithm
from pynmfr.algorithms.solver import Run
from pynmfr.algorithms.strategy import NMFStrategy
from pynmfr.arguments import bound
from pynmfr.errors import NMFTypeError
from pynmfr.models.accessors import fit
from pynmfr.models.fit_accessors import isNMFfit, minfit
from pynmfr.models.target import Target


def deviance(x: Any, y: Any = None, method: Any = None, **arguments: Any) -> float:
    """Return the objective that a fit reached, or its value on the matrix `y`.

    Parameters
    ----------
    x : fit or model
    y : matrix, optional
        Without it, the fit's final value is returned.
    method : {"KL", "euclidean"} or callable, optional
        By default the fit's own objective, with the fit's own arguments.
    **arguments
        Passed to the objective.

    Examples
    --------
    >>> deviance(nmfModel([[1]], [[1]]), [[4]], "euclidean")
    4.5
    """
    if y is None:
        if method is not None or arguments:
            raise NMFTypeError("To evaluate another objective, give the target matrix as y.")
        return minfit(x).residuals
    if method is None:
        if not isNMFfit(x):
            raise NMFTypeError(
                'A model has no objective of its own: give method="KL" or "euclidean".'
            )
        method, arguments = minfit(x).distance, minfit(x).parameters | arguments
    if callable(method) or method in DISTANCES or method not in nmfAlgorithm(all=True):
        return float(bound(nmfDistance(method), 2, arguments)(fit(x), y))
    strategy = nmfAlgorithm(method)
    run = Run(Target(y, "y", signed=strategy.mixed), fit(x), literal=True)
    return float(strategy.begin(run, arguments).objective())


def objective(x: Any, y: Any = None) -> Any:
    """Return the objective of a fit or an algorithm, or with `y` the fit's `deviance` on it.

    Examples
    --------
    >>> objective(nmfAlgorithm("lee"))
    'euclidean'
    """
    if isinstance(x, NMFStrategy):
        return x.objective
    return minfit(x).distance if y is None else deviance(x, y)
