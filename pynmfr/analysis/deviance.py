"""The value of an objective for a model, a fit or an algorithm."""

import math
from collections.abc import Collection
from typing import Any

from pynmfr.analysis.measures import as_target
from pynmfr.common.arguments import (
    also_object,
    keywords,
    match_name,
    refuse_unknown,
    takes_any_keyword,
)
from pynmfr.errors import NMFTypeError, warn
from pynmfr.models.accessors import Regression, fit
from pynmfr.results.accessors import Fit, minfit
from pynmfr.solvers.graphs import graph_by_name, paired_graph
from pynmfr.solvers.losses import Loss
from pynmfr.solvers.methods.ls_nmf import LS_NMF, paired_weight
from pynmfr.solvers.objectives import Objective, score
from pynmfr.solvers.registry import objective_of, objectives
from pynmfr.solvers.solver import WEIGHTS, Solver
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.weights import paired_weights


def _refuse_unknown(arguments: dict[str, Any], scorer: Objective) -> None:
    known: Collection[str]
    if isinstance(scorer, Loss | Solver):
        known = NMFStrategy("own", scorer).parameters if isinstance(scorer, Solver) else ()
    else:
        known = arguments if takes_any_keyword(scorer) else keywords(scorer, 2)
    refuse_unknown(arguments, known, "argument of the objective")


@also_object
def deviance(x: Any, y: Any = None, method: Any = None, **arguments: Any) -> float:
    """Return the objective that a fit reached, or its value on the matrix `y`.

    Parameters
    ----------
    x : fit or model
        Or an algorithm, as in ``deviance(nmfAlgorithm("lee"), model, V)``, for its objective.
    y : matrix, optional
        The target to measure against. Without it, the fit's final value is returned.
    method : {"KL", "euclidean"} or callable, optional
        By default the fit's own objective, with the fit's own arguments. Name one to compare fits
        of different algorithms. "euclidean" is half the sum of squares, and a function is called
        with the model and the target.
    **arguments
        Passed to the objective. ``na_rm=True`` leaves out the missing cells of `y`.

    Returns
    -------
    float
        Lower is closer. A bare model has no objective of its own: without `method` it gives NaN,
        and a warning.

    See Also
    --------
    objective : Which objective a fit has.
    residuals : Its value along the iterations.
    rss, evar : Squared errors, whatever the objective was.

    Examples
    --------
    >>> deviance(nmfModel([[1]], [[1]]), [[4]], "euclidean")
    4.5
    """
    if isinstance(x, NMFStrategy):
        return deviance(y, method, x.objective, **arguments)
    if y is None:
        if method is not None or arguments:
            raise NMFTypeError("To evaluate another objective, give the target matrix as y.")
        return x.deviance if isinstance(x, Regression) else minfit(x).residuals
    if is_own := method is None:
        if not isinstance(x, Fit):
            warn('A model has no objective of its own: give method="KL" or "euclidean".')
            return math.nan
        method = minfit(x).distance
    elif not callable(method):
        method = match_name(method, objectives(), "method")
    scorer = objective_of(method)
    loss = scorer.loss if isinstance(scorer, Solver) else scorer
    signed = loss.signed if isinstance(loss, Loss) else True
    target = as_target(y, "y", x, arguments.pop("na_rm", False), signed)
    labels = target.features, target.samples
    _refuse_unknown(arguments, scorer)
    if is_own:
        # As a whole, so that its weights move too.
        x = minfit(x).following("x", *labels, as_in_r=True)
        arguments = x.parameters | arguments
    model = fit(x).following("x", *labels, as_in_r=True)
    if scorer == LS_NMF and "weight" in arguments:
        arguments["weight"] = paired_weight(
            LS_NMF, arguments["weight"], labels, model.labels, as_in_r=True
        )
    elif (
        isinstance(scorer, Solver)
        and WEIGHTS in scorer.supports
        and arguments.get("weight") is not None
    ):
        arguments["weight"] = paired_weights(arguments["weight"], target.shape, *labels)
    if isinstance(scorer, Solver) and NMFStrategy("own", scorer).graph_in(arguments) is not None:
        graph = graph_by_name(arguments["graph"], y)
        arguments["graph"] = paired_graph(graph, target.shape[1], target.samples)
    return score(scorer, model, target, arguments)


@also_object
def objective(x: Any, y: Any = None) -> Any:
    """Return the objective of a fit or an algorithm, or with `y` the fit's `deviance` on it.

    Parameters
    ----------
    x : fit or NMFStrategy
        The fit, or an algorithm from `nmfAlgorithm`.
    y : matrix, optional
        A target on which to evaluate a fit's objective.

    Returns
    -------
    str, callable or float
        The objective's name or function; for a fit with `y`, its value.

    See Also
    --------
    deviance : The value that the fit reached.

    Examples
    --------
    >>> objective(nmfAlgorithm("lee"))
    'euclidean'
    """
    if isinstance(x, NMFStrategy):
        return x.objective
    return minfit(x).distance if y is None else deviance(x, y)
