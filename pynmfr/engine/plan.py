"""A plan: everything about a fit that is settled, and checked, before the first run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, match_name, refuse_unknown, whole_number
from pynmfr.engine.options import nmf_getOption
from pynmfr.engine.start import Seeding, Start, wanted_class
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.accessors import nterms
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.methods.ls_nmf import paired_weight
from pynmfr.solvers.registry import getNMFMethod
from pynmfr.solvers.solver import FIXED, MISSING, SPARSE
from pynmfr.solvers.stopping import Iterations, NMFStop, Settled, SolversOwn, StopRule
from pynmfr.solvers.strategy import ALGORITHMS, NMFStrategy
from pynmfr.target.target import Target

_UNLIMITED = 2**61


@dataclass(frozen=True)
class Plan:
    """One algorithm at one rank."""

    label: str  # the algorithm's name among those of the call
    strategy: NMFStrategy
    start: Start
    stop: StopRule
    max_iter: int
    track_interval: int
    arguments: dict[str, Any]
    max_iter_given: bool
    # Runs tie if their objectives differ by this share of the lowest, plus this margin.
    tie_share: float
    tie_margin: float
    total: float  # of V

    @property
    def rank(self) -> int:
        return self.start.template.shape[2]


def choose_strategy(
    method: Any, cls: type[NMFstd] | None, arguments: dict[str, Any]
) -> NMFStrategy:
    """Resolve `method`; `arguments` describe it if it is a function."""
    if isinstance(method, NMFStrategy):
        return method
    if callable(method):
        named: dict[str, Any] = {"name": getattr(method, "__name__", "function")}
        return NMFStrategy(method=method, model=cls, **named | arguments)
    if method is not None:
        return getNMFMethod(method)
    default = choose_strategy(nmf_getOption("default_algorithm"), cls, arguments)
    if cls is None or default.fits(cls):
        return default
    return next((other for other in ALGORITHMS.values() if other.fits(cls)), default)


def _argument_names(strategy: NMFStrategy, stop: Any, cls: type[NMFstd] | None) -> list[str]:
    """List what an algorithm, its stopping rule and its model take from `nmf`."""
    rule = SolversOwn() if strategy.Stop is None else _stop_rule(strategy, stop)
    names = [*strategy.parameters, *rule.argument_names(), "maxIter", "stop"]
    return [*names, "W", "H", *(cls or strategy.model).slots]


def share_arguments(
    strategies: Mapping[str, NMFStrategy],
    cls: type[NMFstd] | None,
    shared: dict[str, Any],
    own: Any,
    others: Iterable[str],
) -> dict[str, dict[str, Any]]:
    """Give each algorithm those of the `shared` arguments that it takes, and its `own`.

    The call's `others` are offered too, if a name is misspelt.
    """
    if not isinstance(own or {}, Mapping) or not all(
        isinstance(v, Mapping) for v in (own or {}).values()
    ):
        raise NMFTypeError('parameters must read like {"lee": {"maxIter": 10}}.')
    own = {
        match_name(name, strategies, "method in parameters"): values
        for name, values in (own or {}).items()
    }
    result = {}
    known: dict[str, None] = {}
    for name, strategy in strategies.items():
        given = strategy.defaults | shared | own.get(name, {})
        taken = _argument_names(strategy, given.get("stop"), cls)
        taken += list(given) if strategy.takes_anything else []
        refuse_unknown(strategy.defaults | own.get(name, {}), taken, f"argument for {name}")
        result[name] = {key: value for key, value in given.items() if key in taken}
        known |= dict.fromkeys(taken)
    refuse_unknown(shared, [*known, *others], f"argument for {' and '.join(strategies)}")
    return result


def _stop_rule(strategy: NMFStrategy, stop: Any) -> StopRule:
    if strategy.Stop is not None:
        return NMFStop(strategy.Stop if stop is None else stop)
    if stop is not None:
        raise NMFTypeError(f"{strategy.name} has a stopping rule of its own, and takes no stop=.")
    return SolversOwn()


def _max_iter(given: Any, strategy: NMFStrategy, stop: StopRule) -> int:
    if given is None and isinstance(stop, Iterations) and stop.count is not None:
        return stop.count
    given = nmf_getOption("maxIter", strategy.max_iter) if given is None else given
    return _UNLIMITED if is_number(given) and given == math.inf else whole_number(given, "maxIter")


def _rounding_of_objective(
    target: Target, strategy: NMFStrategy, stop: StopRule
) -> tuple[float, float]:
    """Return how far rounding can move an objective: a share of it, and a margin beside that.

    No more than this may count as a tie, since R tells apart runs that differ by 1e-13.
    """
    # With momentum, rounding also decides how near to its optimum a run ends.
    share = 1e-7 if target.dtype is np.float32 else 1e-10 if isinstance(stop, Settled) else 1e-14
    # The loss of a sparse target is the difference of two sums of the size of V.
    noise = 2e-14 if target.sparse or target.missing else 2e-15
    return share, noise * strategy.loss.size(target) if strategy.loss else 0.0


def make_plan(
    target: Target,
    rank: Any,
    label: str,
    strategy: NMFStrategy,
    seeding: Seeding,
    model: Any,
    arguments: dict[str, Any],
    track_interval: int,
) -> Plan:
    """Check that the parts of a call go together, and hand each argument to its part."""
    cls = wanted_class(rank, seeding, model) or strategy.model
    if not strategy.fits(cls):
        raise NMFTypeError(
            f"{strategy.name} fits an {strategy.model.__name__}, not an {cls.__name__}. "
            "Leave out method, or change the model."
        )
    target.check(strategy.mixed)
    # A fit keeps its arguments, so it must not share an array that the user may change.
    arguments = {
        k: v.copy() if isinstance(v, np.ndarray | pd.DataFrame | pd.Series) else v
        for k, v in arguments.items()
    }
    for name, parameter in strategy.parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise NMFTypeError(f"{strategy.name} needs the argument {name}.")
    slots = {name: arguments.pop(name) for name in ("W", "H", *cls.slots) if name in arguments}
    if isinstance(model, Mapping):
        slots |= {name: value for name, value in model.items() if name != "model"}
    start = Start(target, rank, seeding, cls, slots)
    if "weight" in arguments:
        arguments["weight"] = paired_weight(
            strategy.solver, arguments["weight"], start.template.withheld
        )
    needs = {FIXED: nterms(start.template), SPARSE: target.sparse, MISSING: target.missing}
    for need, present in needs.items():
        if present and need not in strategy.supports:
            raise NMFValueError(f"{strategy.name} does not support {need}; brunet and lee do.")
    if start.template.shape[2] > target.shape[1]:
        warn(f"The rank, {start.template.shape[2]}, exceeds the {target.shape[1]} samples.")
    if target.missing:
        arguments["na_rm"] = True
    if target.dtype is np.float32:
        arguments["dtype"] = "float32"
    stop = _stop_rule(strategy, arguments.pop("stop", None)).configured(arguments, strategy)
    max_iter = _max_iter(arguments.get("maxIter"), strategy, stop)
    given = arguments.get("maxIter") is not None or nmf_getOption("maxIter") is not None
    share, margin = _rounding_of_objective(target, strategy, stop)
    return Plan(
        label,
        strategy,
        start,
        stop,
        max_iter,
        track_interval,
        arguments,
        given,
        share,
        margin,
        target.typical_total,
    )
