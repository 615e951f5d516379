"""What a checkpoint compares, to tell whether its runs are those of this call and this code."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pynmfr.engine import fingerprint
from pynmfr.engine.loop import Outcome
from pynmfr.engine.plan import Plan
from pynmfr.solvers.methods.beta import BETA
from pynmfr.solvers.methods.negbin import NEGBIN
from pynmfr.solvers.methods.poisson import POISSON
from pynmfr.solvers.methods.snmf import SNMF_L, SNMF_R
from pynmfr.solvers.stopping import Settled, UsersRule
from pynmfr.target.target import Target

# How far another processor's rounding may move a run, as a share of a factor's largest entry:
# after the same number of iterations, and if it also moved the iteration that the run stopped at.
_TOLERANCES = {np.float64: (1e-7, 1e-5), np.float32: (1e-3, 0.1)}
_MOST_DELAY = 0.2  # the share by which rounding may move the end of a run in single precision
# R's stopping rules by the arguments of `nmf` that set them. The words here, and those in
# `settings_of`, are part of the format, whatever the classes and functions are called.
_RULES_OF_R = {
    "Connectivity": ("stopconv", "check_interval"),
    "Stationary": ("stationary_th", "check_interval", "check_niter"),
}


def _model_parts(model: Any) -> list[Any] | None:
    if model is None:
        return None
    *parts, bterms, cterms = model.parts().values()
    return [*parts, [[terms.variables, terms.positions] for terms in (bterms, cterms)]]


def users_functions(plan: Plan) -> list[Any]:
    """List the functions, other than our own, that a run may call."""
    strategy = plan.strategy
    parts = [strategy.function, strategy.Update, strategy.onInit, strategy.onReturn]
    parts += [strategy.objective, plan.start.seeding.method.method, *plan.arguments.values()]
    parts.append(_stop_function(plan))
    return [part for part in parts if callable(part) and fingerprint.is_users(part)]


def _stop_function(plan: Plan) -> Any:
    rule = plan.stopping.rule
    return getattr(rule.function, "func", None) if isinstance(rule, UsersRule) else None


def _stop_settings(plan: Plan) -> list[Any] | None:
    """Describe a user's rule or one of R's. Any other shows in the arguments, or in a run."""
    if function := _stop_function(plan):
        return [["UsersRule", None], function]
    for word, names in _RULES_OF_R.items():
        if set(names) <= set(plan.stopping.rule.argument_names()):
            return [[word, None], {name: getattr(plan.stopping.rule, name) for name in names}]
    return None


def _revision(plan: Plan) -> dict[str, int]:
    """Mark the plans of which some runs, but not all, end otherwise than in an earlier release.

    A sample of the stored runs could miss that.
    """
    is_revised = (
        plan.strategy.solver in (POISSON, NEGBIN, BETA)
        or isinstance(plan.stopping.rule, Settled)
        or plan.arguments.get("robust")  # whose start comes from steps with momentum
        or "na_rm" in plan.arguments
    )
    if is_revised:
        return {"arithmetic": 3}
    is_revised = plan.strategy.solver in (SNMF_L, SNMF_R) or plan.start.name == "ica"
    return {"arithmetic": 2} if is_revised else {}


def settings_of(plan: Plan) -> dict[str, Any]:
    """List by name what decides a run's result, apart from the data, the rank and the stream."""
    strategy, start, seeding = plan.strategy, plan.start, plan.start.seeding
    functions = [strategy.function, strategy.Update, strategy.onInit, strategy.onReturn]
    objective = strategy.objective if callable(strategy.objective) or not strategy.solver else None
    fill: Any = seeding.method.method
    if not fingerprint.is_users(fill):
        fill = [f"{seeding.method.name.replace('none', 'random')}_start", None]
    return (
        _revision(plan)
        | plan.arguments
        | ({"resampling": plan.resample.settings} if plan.resample else {})
        | {
            "method": [strategy.name, None, objective, functions],
            "maxIter": plan.stopping.max_iter,
            "stop": _stop_settings(plan),
            "tracking": plan.track_interval,
            "start": [start.name, fill, seeding.arguments, _model_parts(start.given)],
            "model": [type(start.template), start.slots],
        }
    )


def unknown_in(format: int, plan: Plan) -> Iterator[str]:
    """Name the settings that an earlier format digested otherwise. A stored run checks them."""
    if format < 2 and plan.strategy.solver:  # these two named our classes of that time
        yield f"method of {plan.label}"
    if format < 2 and _stop_settings(plan) is None:
        yield f"stop of {plan.label}"
    if format < 3 and (plan.start.template.bterms or plan.start.template.cterms):
        yield f"model of {plan.label}"  # it took in an index that the terms no longer keep


def is_same_run(one: Outcome, other: Outcome, plan: Plan, target: Target) -> bool:
    """Tell whether two outcomes differ by rounding at most."""
    last, other_last = max(one.track), max(other.track)
    same_end = last == other_last
    # A rule that waits for the objective to stand still, to its last digit, is ended by rounding.
    # In single precision, any rule that watches the numbers is.
    names = [] if _stop_function(plan) else plan.stopping.rule.argument_names()
    is_near = target.dtype is np.float32 and abs(last - other_last) <= _MOST_DELAY * last
    if not (same_end or "stationary_th" in names or (names and is_near)):
        return False
    tolerance = _TOLERANCES[target.dtype][not same_end]
    # The objective of a nearly exact fit is only the rounding of sums of this size.
    noise = 100 * np.finfo(target.dtype).eps * max(target.sum_of_squares, target.sums[0].sum())
    if not np.isclose(
        one.track[last], other.track[other_last], _TOLERANCES[target.dtype][0], noise
    ):
        return False
    return all(
        np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()
        for ours, theirs in zip(one.model.as_product(), other.model.as_product(), strict=True)
    )
