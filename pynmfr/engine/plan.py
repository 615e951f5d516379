"""A plan: everything about a fit that is settled, and checked, before the first run."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, whole_number
from pynmfr.engine.options import SETTINGS, Options
from pynmfr.engine.start import Seeding, Start
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.standard import NMFstd
from pynmfr.models.term_accessors import nterms
from pynmfr.solvers.graphs import paired_graph
from pynmfr.solvers.losses import LOSSES
from pynmfr.solvers.methods.ls_nmf import paired_weight
from pynmfr.solvers.solver import FIXED, MISSING, SPARSE
from pynmfr.solvers.stopping import Iterations, NMFStop, SolversOwn, StopRule
from pynmfr.solvers.strategy import ALGORITHMS, NAMES_IN_R, NMFStrategy
from pynmfr.target.target import Target
from pynmfr.target.weights import paired_weights

_UNLIMITED = 2**61
SLOTS = "W", "H", "ibterms", "icterms", "misc"  # of every model, and so arguments of `nmf`


class Method(NamedTuple):
    """One algorithm of a call, with its share of the call's arguments."""

    label: str  # its name among those of the call
    strategy: NMFStrategy
    arguments: dict[str, Any]


class WantedStart(NamedTuple):
    """What `seed`, `rng` and `model` ask of the start, whatever the algorithm and the rank."""

    seeding: Seeding
    cls: type[NMFstd] | None  # None: the algorithm's own class of model
    slots: dict[str, Any]  # for `nmfModel`
    is_ready_made: bool  # whether the class is that of a model to start from
    has_own_slots: bool  # whether `model` lists them, so that an algorithm may use the same names


class Stopping(NamedTuple):
    """When a run ends: when the rule says so, or at the limit."""

    rule: StopRule
    max_iter: int
    is_users_limit: bool


class Resampling(Protocol):
    """Draws for each run another target of the call's shape, and returns the plan for that."""

    settings: list[Any]  # what decides the draws, for a checkpoint

    def __call__(self, plan: "Plan") -> tuple[Target, "Plan"]: ...


@dataclass(frozen=True)
class Plan:
    """One algorithm at one rank."""

    label: str
    strategy: NMFStrategy
    arguments: dict[str, Any]
    start: Start
    stopping: Stopping
    track_interval: int  # 0: no tracking
    resample: Resampling | None = None

    @property
    def rank(self) -> int:
        return self.start.template.shape[2]

    def weighed(self, target: Target) -> Target:
        """Return the target under the weights of its cells, if there are any."""
        return self.strategy.weighed(target, self.arguments)


def stop_rule(strategy: NMFStrategy, stop: Any) -> StopRule:
    """Return the rule that `stop` names, or else the algorithm's."""
    if strategy.Stop is None:
        return SolversOwn()
    return NMFStop(strategy.Stop if stop is None else stop)


def _stopping(strategy: NMFStrategy, stop: Any, arguments: dict[str, Any]) -> Stopping:
    if stop is not None and strategy.Stop is None:
        raise NMFTypeError(f"{strategy.name} has a stopping rule of its own, and takes no stop=.")
    rule = stop_rule(strategy, stop).configured(arguments, strategy)
    if (limit := arguments.get("maxIter")) is None:
        limit = SETTINGS["maxIter"]
        if isinstance(rule, Iterations) and rule.count is not None:
            return Stopping(rule, rule.count, True)
    if is_number(limit) and limit == math.inf:
        return Stopping(rule, _UNLIMITED, True)
    count = whole_number(strategy.max_iter if limit is None else limit, "maxIter")
    return Stopping(rule, count, limit is not None)


def _require_model(strategy: NMFStrategy, cls: type[NMFstd], is_ready_made: bool) -> None:
    """Refuse a class that the updates do not suit, unless R fits it from `model` all the same."""
    if strategy.fits(cls):
        return
    fault = f"{strategy.name} fits an {strategy.model.__name__}, not an {cls.__name__}"
    suited = next((name for name, other in ALGORITHMS.items() if other.model is cls), None)
    remedy = f"Use method={suited!r}, or change the model." if suited else "Change the model."
    is_as_in_r = strategy.name in NAMES_IN_R and strategy.objective in LOSSES
    if is_ready_made or not (is_as_in_r and issubclass(cls, strategy.model)):
        raise NMFTypeError(f"{fault}. {remedy}")
    unused = " and ".join(cls.slots)
    warn(f"{fault}. As in R, it updates without {unused}, which the fitted values use. {remedy}")


def _require_compatible(target: Target, method: Method) -> None:
    strategy = method.strategy
    if target.lowest < 0 and not strategy.takes_negative_cells(method.arguments):  # as another does
        target.refuse_unusable_cell(signed=False)
    for name, parameter in strategy.parameters.items():
        if parameter.default is parameter.empty and name not in method.arguments:
            raise NMFTypeError(f"{strategy.name} needs the argument {name}.")


def make_plan(
    target: Target, method: Method, rank: Any, wanted: WantedStart, options: Options
) -> Plan:
    """Check that the parts of a call go together, and hand each argument to its part."""
    strategy, cls = method.strategy, wanted.cls or method.strategy.model
    _require_model(strategy, cls, wanted.is_ready_made)
    _require_compatible(target, method)
    # A fit keeps its arguments, so it must not share an array that the user may change.
    arguments = {
        k: v.copy() if isinstance(v, np.ndarray | pd.DataFrame | pd.Series) else v
        for k, v in method.arguments.items()
    }
    algorithms = strategy.parameters if wanted.has_own_slots else {}
    names = [name for name in (*SLOTS, *cls.slots) if name in arguments and name not in algorithms]
    slots = {name: arguments.pop(name) for name in names}
    start = Start(target, rank, wanted.seeding, cls, slots | wanted.slots, strategy.starts_from)
    model = start.template
    if (weight := strategy.weights_in(arguments)) is not None:
        arguments["weight"] = paired_weights(weight, target.shape, target.features, target.samples)
        strategy.weighed(target, arguments)  # which checks them
    elif "weight" in arguments:
        arguments["weight"] = paired_weight(
            strategy.solver, arguments["weight"], model.withheld, as_in_r=True
        )
    if (graph := strategy.graph_in(arguments)) is not None:
        arguments["graph"] = paired_graph(graph, target.shape[1], target.samples)
    needs = {FIXED: nterms(model), SPARSE: target.sparse, MISSING: target.missing}
    for need, present in needs.items():
        if present and need not in strategy.supports:
            able = [name for name, other in ALGORITHMS.items() if need in other.supports]
            raise NMFValueError(
                f"{strategy.name} does not support {need}. These do: {', '.join(able)}."
            )
    if model.shape[2] > target.shape[1]:
        warn(f"The rank, {model.shape[2]}, exceeds the {target.shape[1]} samples.")
    arguments |= target.reading
    if target.dtype is np.float32:
        arguments["dtype"] = "float32"
    stopping = _stopping(strategy, arguments.pop("stop", None), arguments)
    if options.dry_run:
        stopping = Stopping(stopping.rule, 0, True)
    return Plan(method.label, strategy, arguments, start, stopping, options.track_interval)
