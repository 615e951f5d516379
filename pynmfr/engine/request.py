"""A call of `nmf`, read and checked once: the target, and a plan for each method and rank."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.common.arguments import as_fit, match_name, refuse_unknown, starting_with, whole_number
from pynmfr.data.labels import already_paired, in_order, listed
from pynmfr.data.selection import feature_mask, selected
from pynmfr.data.table import RAW, Table, is_anndata
from pynmfr.engine.options import SETTINGS, Options, resolve_options
from pynmfr.engine.plan import SLOTS, Method, Plan, WantedStart, make_plan, stop_rule
from pynmfr.engine.start import Seeding, read_model, read_seed, template, wanted_class
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError, warn
from pynmfr.models.factory import MAX_RANK, is_matrix
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.standard import AXES, NMF, NMFstd
from pynmfr.rbase.names import unique_names
from pynmfr.solvers.graphs import graph_by_name
from pynmfr.solvers.methods.ls_nmf import paired_weight
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.solver import SINGLE, STREAMED
from pynmfr.solvers.strategy import ALGORITHMS, NMFStrategy
from pynmfr.target.target import Target

SURVEY_RUNS, MAX_RUNS = 30, 1_000_000
# In float32, an item's loadings underflow if its mean is below this share of max(max(V), 1),
# which is the scale of the start.
_LEAST_MEAN_IN_FLOAT32 = 1e-17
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
    if (callback := call["callback"]) is not None and not callable(callback):
        raise NMFTypeError(f"callback must be a function, not {callback!r}.")
    data, x, rank, wanted = _read_model(call)
    ranks = _survey_ranks(rank)
    default = SURVEY_RUNS if ranks else 1
    nrun = default if call["nrun"] is None else whole_number(call["nrun"], "nrun", 1, MAX_RUNS)
    options = resolve_options(call["options"], call["pbackend"], nrun)
    _require_streams(wanted.seeding, options, nrun, call["checkpoint"])
    methods = [_with_graph_of(data, method) for method in _read_methods(call, wanted)]
    is_plain = all(strategy.weights_in(given) is None for _, strategy, given in methods)
    target = Target(
        x,
        signed=any(strategy.takes_negative_cells(given) for _, strategy, given in methods),
        na_rm=call["na_rm"],
        absent=call["absent"],
        client=options.client,
        dtype=call["dtype"],
        can_stream=is_plain and all(STREAMED in method.strategy.supports for method in methods),
        can_be_single=is_plain and all(SINGLE in method.strategy.supports for method in methods),
    )
    warn_of_empty_or_tiny_items(target)
    plans, refused = {}, {}
    for method, size in itertools.product(methods, ranks or [0]):
        key = method.label, size
        try:
            plans[key] = make_plan(target, method, size or rank, wanted, options)
        except NMFError as error:
            refused[key] = error
    if not plans:
        raise next(iter(refused.values()))
    return Request(
        target, ranks, plans, refused, nrun, wanted.seeding, options, callback, call["checkpoint"]
    )


def _read_model(call: Mapping[str, Any]) -> tuple[Any, Any, Any, WantedStart]:
    """Return the data, the part of them to fit, the rank and what is asked of the start.

    A formula bears on all of these.
    """
    x, rank, model, data = call["x"], as_fit(call["rank"]), call["model"], call["data"]
    # With a formula, R takes the variables as `model`.
    holds_data = isinstance(model, pd.DataFrame) or (isinstance(model, Mapping) and data is None)
    if is_formula(x) and holds_data:
        data, model = dict({} if data is None else data) | dict(model), None
    cls, slots = read_model(model)
    if slots.pop("rank", None) is not None:
        warn("The rank in model is not used: rank gives it.")
    if is_formula(x):
        rank, x, slots["bterms"], slots["cterms"] = read_formula(x, data, rank)
    elif data is not None:
        raise NMFTypeError('data= goes with a formula, such as "V ~ g".')
    table = selected(x, "x", call["layer"], call["mask_var"])
    if is_formula(call["x"]) and table is not x and len(slots["bterms"]):
        slots["bterms"] = selected_terms(slots["bterms"], x, table, call["mask_var"])
    seed = _default_seed(call["method"]) if call["seed"] is None else as_fit(call["seed"])
    seeding = read_seed(seed, call["rng"])
    of_start = wanted_class(rank, seeding, model)
    if isinstance(model, NMF) and of_start:
        warn("The start is a ready-made model, so model is not used.")
    elif isinstance(model, NMF):
        seeding = replace(seeding, model=template(model, seeding))
        of_start = None if seed is None else cls  # R uses its class only if a seed is given
    has_own_slots = isinstance(model, Mapping | list | tuple)
    return (
        x,
        table,
        rank,
        WantedStart(seeding, of_start or cls, slots, bool(of_start), has_own_slots),
    )


def _with_graph_of(x: Any, method: Method) -> Method:
    if (graph := method.strategy.graph_in(method.arguments)) is None:
        return method
    return method._replace(arguments=method.arguments | {"graph": graph_by_name(graph, x)})


def selected_terms(terms: pd.DataFrame, x: Any, table: Table, mask_var: Any) -> pd.DataFrame:
    """Of the terms for the features of an AnnData, keep those for the features of `table`."""
    layer = table.selection.get("layer")
    if layer == RAW and is_anndata(x):  # it has features of its own
        terms = in_order(terms.set_axis(x.var_names), "a term", "features of .raw", x.raw.var_names)
    if mask_var is not None:
        terms = terms[feature_mask(x, mask_var, layer)]
    return already_paired(terms, table.rows)


def _default_seed(method: Any) -> Any:
    """Return the seed that is among the defaults of a single algorithm, if there is one."""
    is_known = isinstance(method, str | NMFStrategy)
    return as_strategy(method).defaults.get("seed") if is_known else None


def _require_streams(seeding: Seeding, options: Options, nrun: int, checkpoint: Any) -> None:
    if seeding.of_runs and len(seeding.of_runs) != nrun:
        raise NMFValueError(f"{len(seeding.of_runs)} seeds were given for {nrun} runs.")
    if checkpoint is not None and nrun > 1 and (seeding.of_runs or options.one_stream):
        raise NMFValueError(
            "A checkpoint needs runs whose streams follow from one seed. Give one, without -R."
        )


def _is_range(rank: Any) -> bool:
    return np.iterable(rank) and not (isinstance(rank, NMF | str) or is_matrix(rank))


def _survey_ranks(rank: Any) -> list[int]:
    """Return the ranks to survey, or none if `rank` is a single rank or a start."""
    if not _is_range(rank):
        return []
    ranks = sorted({whole_number(size, "rank", 1, MAX_RANK) for size in rank})
    if not ranks:
        raise NMFValueError("rank is an empty range.")
    return ranks


def ranks_to_try(ranks: Any) -> list[int]:
    """Read an argument that can only be one rank or several."""
    return _survey_ranks(ranks if _is_range(ranks) else [whole_number(ranks, "rank", 1, MAX_RANK)])


def is_several(method: Any) -> bool:
    return isinstance(method, list | tuple | Mapping)


def choose_strategy(
    method: Any, cls: type[NMFstd] | None, arguments: dict[str, Any]
) -> NMFStrategy:
    """Resolve `method`; `arguments` describe it if it is a function."""
    if callable(method):
        named: dict[str, Any] = {"name": getattr(method, "__name__", "function")}
        return NMFStrategy(method=method, **named | arguments)
    if method is not None:
        return as_strategy(method)
    default = choose_strategy(SETTINGS["default_algorithm"], cls, arguments)
    if cls is None or default.fits(cls):
        return default
    return next((other for other in ALGORITHMS.values() if other.fits(cls)), default)


def require_paired_weight(method: Any, arguments: Mapping[str, Any], table: Table) -> None:
    """Check `weight` for a call of our own, since `nmf` would pair any labels as R does."""
    solver = choose_strategy(method, None, {}).solver
    paired_weight(solver, arguments.get("weight"), (table.rows, table.columns))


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


def _read_methods(call: Mapping[str, Any], wanted: WantedStart) -> list[Method]:
    """Give each algorithm those of the shared arguments that it takes, and its own `parameters`."""
    shared, own = dict(call["arguments"]), call["parameters"] or {}
    strategies = _strategies(call["method"], wanted.cls if wanted.is_ready_made else None, shared)
    if not isinstance(own, Mapping) or not all(isinstance(v, Mapping) for v in own.values()):
        raise NMFTypeError('parameters must read like {"lee": {"maxIter": 10}}.')
    if idle := [name for name in own if not starting_with(str(name), strategies)]:
        warn(f"These parameters are for no method of the call, and are not used: {idle}.")
    own = {match_name(k, strategies, "method"): v for k, v in own.items() if k not in idle}
    methods, known = [], []
    for label, strategy in strategies.items():
        defaults = dict(strategy.defaults)
        if not is_several(call["method"]) or call["seed"] is not None:
            defaults.pop("seed", None)  # it is read with the start, which the methods share
        given = defaults | shared | own.get(label, {})
        taken = [*strategy.parameters, *stop_rule(strategy, given.get("stop")).argument_names()]
        taken += ["maxIter", "stop", *SLOTS, *(wanted.cls or strategy.model).slots]
        taken += list(given) if strategy.takes_anything else []
        accepted = [*taken, "copy"]  # whether R's steps copy the factors changes no result
        refuse_unknown(defaults | own.get(label, {}), accepted, f"argument for {label}")
        methods.append(Method(label, strategy, {k: v for k, v in given.items() if k in taken}))
        known += accepted
    known += [name for name in call if name != "arguments"]  # to suggest for a misspelt name
    what = f"argument for {' and '.join(strategies)}"
    for name in sorted(shared.keys() - known):
        if takers := [key for key, other in ALGORITHMS.items() if name in other.parameters]:
            raise NMFTypeError(f"Unknown {what}: {name!r}. It goes with {', '.join(takers)}.")
    refuse_unknown(shared, known, what)
    return methods


def warn_of_empty_or_tiny_items(target: Target) -> None:
    if target.lowest < 0:
        return
    if len(empty := np.flatnonzero(target.sums[1] == 0)):
        names = listed(target.samples, empty)
        warn(f"These samples are all zero, so their clusters mean nothing: {names}.")
    if target.dtype is np.float32:
        least = _LEAST_MEAN_IN_FLOAT32 * max(target.largest, 1)
        for what, sums, count in zip(AXES, target.sums, target.shape[::-1], strict=False):
            if len(tiny := np.flatnonzero((sums > 0) & (sums < least * count))):
                warn(
                    f"These {what} are too small for float32, and may spoil the fit: "
                    f"{listed(getattr(target, what), tiny)}. Drop them, or use float64."
                )
