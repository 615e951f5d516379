"""A call of `nmf`, read and checked once: the target, and a plan for each method and rank."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pynmfr.common.arguments import match_name, refuse_unknown, whole_number
from pynmfr.data.labels import listed
from pynmfr.engine.options import SETTINGS, Options, resolve_options
from pynmfr.engine.plan import Method, Plan, WantedStart, make_plan, stop_rule
from pynmfr.engine.start import Seeding, read_seed, wanted_class
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError, warn
from pynmfr.models.factory import MAX_RANK, is_matrix
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.standard import AXES, NMF, NMFstd
from pynmfr.results.collections import unique_names
from pynmfr.solvers.registry import getNMFMethod
from pynmfr.solvers.solver import SINGLE, STREAMED
from pynmfr.solvers.strategy import ALGORITHMS, NMFStrategy
from pynmfr.target.target import Target

SURVEY_RUNS, MAX_RUNS = 30, 1_000_000
# In float32, the loadings of an item whose mean is below this share of the start's scale underflow.
_FAINT_IN_SINGLES = 1e-17
# A method's label, and a surveyed rank or, outside a survey, 0.
PlanKey = tuple[str, int]


class Request(NamedTuple):
    """All that the runs of a call need."""

    target: Target
    ranks: list[int]  # empty outside a survey
    plans: dict[PlanKey, Plan]
    refused: dict[PlanKey, NMFError]  # why the other plans could not be made
    nrun: int
    seeding: Seeding
    options: Options
    callback: Callable[..., Any] | None
    checkpoint: Any  # a folder, or None


def read_request(call: Mapping[str, Any]) -> Request:
    """Read the arguments of `nmf`, all of them and each under its parameter's name."""
    options = resolve_options(call["options"], call["pbackend"])
    if (callback := call["callback"]) is not None and not callable(callback):
        raise NMFTypeError(f"callback must be a function, not {callback!r}.")
    x, rank, wanted = _read_model(call)
    ranks = survey_ranks(rank)
    default = SURVEY_RUNS if ranks else 1
    nrun = default if call["nrun"] is None else whole_number(call["nrun"], "nrun", 1, MAX_RUNS)
    methods = _read_methods(call, wanted.cls)
    target = Target(
        x,
        signed=any(method.strategy.mixed for method in methods),
        na_rm=call["na_rm"],
        client=options.client,
        dtype=call["dtype"],
        can_stream=all(STREAMED in method.strategy.supports for method in methods),
        can_be_single=all(SINGLE in method.strategy.supports for method in methods),
    )
    _warn_of_faint_items(target)
    plans, refused = {}, {}
    for method, size in itertools.product(methods, ranks or [0]):
        key = method.label, size
        try:
            plans[key] = make_plan(target, method, size or rank, wanted, options.track_interval)
        except NMFError as error:
            refused[key] = error
    if not plans:
        raise next(iter(refused.values()))
    return Request(
        target, ranks, plans, refused, nrun, wanted.seeding, options, callback, call["checkpoint"]
    )


def _read_model(call: Mapping[str, Any]) -> tuple[Any, Any, WantedStart]:
    """Return the matrix, the rank and what is asked of the start. A formula bears on all three."""
    x, rank, model = call["x"], call["rank"], call["model"]
    slots = {k: v for k, v in model.items() if k != "model"} if isinstance(model, Mapping) else {}
    if is_formula(x):
        rank, x, slots["bterms"], slots["cterms"] = read_formula(x, call["data"], rank)
    elif call["data"] is not None:
        raise NMFTypeError('data= goes with a formula, such as "V ~ g".')
    seeding = read_seed(call["seed"], call["rng"])
    return x, rank, WantedStart(seeding, wanted_class(rank, seeding, model), slots)


def survey_ranks(rank: Any) -> list[int]:
    """Return the ranks to survey, or none if `rank` is a single rank or a start."""
    if isinstance(rank, NMF | str) or is_matrix(rank) or not np.iterable(rank):
        return []
    ranks = sorted({whole_number(size, "rank", 1, MAX_RANK) for size in rank})
    if not ranks:
        raise NMFValueError("rank is an empty range.")
    return ranks


def is_several(method: Any) -> bool:
    return isinstance(method, list | tuple | Mapping)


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
    default = choose_strategy(SETTINGS["default_algorithm"], cls, arguments)
    if cls is None or default.fits(cls):
        return default
    return next((other for other in ALGORITHMS.values() if other.fits(cls)), default)


def _strategies(methods: Any, cls: Any, arguments: dict[str, Any]) -> dict[str, NMFStrategy]:
    """Name the algorithms. What describes a user's function is taken out of `arguments`."""
    methods = methods if is_several(methods) else [methods]
    given = list(methods.values() if isinstance(methods, Mapping) else methods)
    if not given:
        raise NMFValueError("method is an empty list.")
    describing = ("name", "objective", "mixed") if any(map(callable, given)) else ()
    own = {key: arguments.pop(key) for key in describing if key in arguments}
    chosen = [choose_strategy(method, cls, own) for method in given]
    names = methods if isinstance(methods, Mapping) else unique_names([s.name for s in chosen])
    return dict(zip(names, chosen, strict=True))


def _read_methods(call: Mapping[str, Any], cls: type[NMFstd] | None) -> list[Method]:
    """Give each algorithm those of the shared arguments that it takes, and its own `parameters`."""
    shared, own = dict(call["arguments"]), call["parameters"] or {}
    strategies = _strategies(call["method"], cls, shared)
    if not isinstance(own, Mapping) or not all(isinstance(v, Mapping) for v in own.values()):
        raise NMFTypeError('parameters must read like {"lee": {"maxIter": 10}}.')
    own = {match_name(k, strategies, "method in parameters"): v for k, v in own.items()}
    methods, known = [], []
    for label, strategy in strategies.items():
        given = strategy.defaults | shared | own.get(label, {})
        taken = [*strategy.parameters, *stop_rule(strategy, given.get("stop")).argument_names()]
        taken += ["maxIter", "stop", "W", "H", *(cls or strategy.model).slots]
        taken += list(given) if strategy.takes_anything else []
        refuse_unknown(strategy.defaults | own.get(label, {}), taken, f"argument for {label}")
        methods.append(Method(label, strategy, {k: v for k, v in given.items() if k in taken}))
        known += taken
    known += [name for name in call if name != "arguments"]  # to suggest for a misspelt name
    refuse_unknown(shared, known, f"argument for {' and '.join(strategies)}")
    return methods


def _warn_of_faint_items(target: Target) -> None:
    if target.lowest < 0:
        return
    if len(empty := np.flatnonzero(target.sums[1] == 0)):
        names = listed(target.samples, empty)
        warn(f"These samples are all zero, so their clusters mean nothing: {names}.")
    if target.dtype is np.float32 and not target.sparse:
        least = _FAINT_IN_SINGLES * max(target.largest, 1)
        for what, sums, count in zip(AXES, target.sums, target.shape[::-1], strict=False):
            if len(faint := np.flatnonzero((sums > 0) & (sums < least * count))):
                warn(
                    f"These {what} are too small for float32, and may spoil the fit: "
                    f"{listed(getattr(target, what), faint)}. Drop them, or use float64."
                )
