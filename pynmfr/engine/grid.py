"""One call's grid of algorithms by ranks: planned, run on one team, and sorted out."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pynmfr.common.arguments import keywords, whole_number
from pynmfr.data.labels import listed
from pynmfr.data.table import Table, open_table
from pynmfr.engine.batch import run_plans
from pynmfr.engine.options import resolve_options
from pynmfr.engine.plan import Plan, choose_strategy, make_plan, share_arguments
from pynmfr.engine.start import read_seed, wanted_class
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError, warn
from pynmfr.models.factory import MAX_RANK, is_matrix
from pynmfr.models.standard import AXES, NMF
from pynmfr.rbase.random import reserving
from pynmfr.results.accessors import Fit
from pynmfr.results.collections import unique_names
from pynmfr.solvers.solver import SINGLE, STREAMED
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.target import Target, precision

MAX_RUNS = 1_000_000
# With a mean below this share of the start's scale, an item's loadings vanish from the products.
_FAINT_IN_SINGLES = 1e-17
# An algorithm's name and a surveyed rank, or 0 outside a survey.
Cell = tuple[str, int]


class Grid(NamedTuple):
    target: Target
    fits: dict[str, dict[int, Fit]]  # by the two parts of a cell; failures are left out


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


def fit_grid(
    x: Any,
    rank: Any,
    method: Any,
    seed: Any = None,
    *,
    rng: Any = None,
    nrun: int = 1,
    model: Any = None,
    options: Any = None,
    pbackend: Any = None,
    callback: Any = None,
    checkpoint: Any = None,
    na_rm: bool = False,
    dtype: Any = None,
    parameters: Any = None,
    **arguments: Any,
) -> Grid:
    """Fit each algorithm at each rank. The arguments are those of `nmf`."""
    settings, seeding = resolve_options(options, pbackend, checkpoint), read_seed(seed, rng)
    if callback is not None and not callable(callback):
        raise NMFTypeError(f"callback must be a function, not {callback!r}.")
    ranks, cls = survey_ranks(rank), wanted_class(rank, seeding, model)
    runs = whole_number(nrun, "nrun", 1, MAX_RUNS)
    strategies = _strategies(method if is_several(method) else [method], cls, arguments)
    shares = share_arguments(
        strategies, cls, arguments, parameters, [*keywords(fit_grid, 1), "data"]
    )
    table = open_table(x, "x")
    target = _target(table, list(strategies.values()), na_rm, dtype, settings.client)
    _warn_of_faint_items(target)

    plans: dict[Cell, Plan] = {}
    outcomes: dict[Cell, Any] = {}
    for name, size in itertools.product(strategies, ranks or [0]):
        try:
            plans[name, size] = make_plan(
                target,
                size or rank,
                name,
                strategies[name],
                seeding,
                model,
                shares[name],
                settings.track_interval,
            )
        except NMFError as error:
            outcomes[name, size] = error
    if plans:
        tolerant = len(plans) + len(outcomes) > 1
        verify = table.cells.verify if table.is_stored else lambda: None
        with reserving(seeding.stream) as stream:
            results = run_plans(
                target, list(plans.values()), stream, runs, settings, callback, verify, tolerant
            )
        outcomes |= zip(plans, results, strict=True)
    return Grid(target, _successes(outcomes))


def _target(
    table: Table, strategies: list[NMFStrategy], na_rm: bool, dtype: Any, client: Any
) -> Target:
    """Pack V, or leave it on disk or on a cluster if every part of the call can reach it there."""
    out_of_reach = client is not None and table.is_stored and not table.cells.is_portable
    if out_of_reach or any(STREAMED not in strategy.supports for strategy in strategies):
        table = table.loaded()
    signed = any(strategy.mixed for strategy in strategies)
    if precision(dtype) is np.float32 and any(SINGLE not in each.supports for each in strategies):
        dtype = None
    return Target(table, signed=signed, na_rm=na_rm, client=client, dtype=dtype)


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


def _strategies(methods: Any, cls: Any, arguments: dict[str, Any]) -> dict[str, NMFStrategy]:
    """Name the algorithms. What describes a user's function is taken out of `arguments`."""
    given = list(methods.values() if isinstance(methods, Mapping) else methods)
    if not given:
        raise NMFValueError("method is an empty list.")
    own: dict[str, Any] = {}
    if any(callable(method) for method in given):
        own = {
            key: arguments.pop(key) for key in ("name", "objective", "mixed") if key in arguments
        }
    chosen = [choose_strategy(method, cls, own) for method in given]
    names = methods if isinstance(methods, Mapping) else unique_names([s.name for s in chosen])
    return dict(zip(names, chosen, strict=True))


def _successes(outcomes: dict[Cell, Any]) -> dict[str, dict[int, Fit]]:
    """Report each failure by name and keep the rest; if there is no rest, raise."""
    if all(isinstance(outcome, Exception) for outcome in outcomes.values()):
        raise next(iter(outcomes.values()))
    fits: dict[str, dict[int, Fit]] = {}
    for (name, rank), outcome in outcomes.items():
        if isinstance(outcome, Exception):
            where = f"{name} at rank {rank}" if rank else name
            cause = " ".join([str(outcome), *getattr(outcome, "__notes__", ())])
            warn(f"{where} failed, and is left out: {type(outcome).__name__}: {cause}")
        else:
            fits.setdefault(name, {})[rank] = outcome
    return fits
