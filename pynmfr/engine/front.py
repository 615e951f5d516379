"""`nmf`, the front door."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.algorithms.strategy import NMFStrategy
from pynmfr.analysis.summaries import summary
from pynmfr.analysis.survey import NMFRank
from pynmfr.arguments import whole_number
from pynmfr.engine.batch import run_plans
from pynmfr.engine.options import resolve_options
from pynmfr.engine.plan import Plan, choose_strategy, make_plan, share_arguments
from pynmfr.engine.start import read_seed, wanted_class
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError, warn
from pynmfr.models.collections import NMFList, unique_names
from pynmfr.models.factory import MAX_RANK, is_matrix
from pynmfr.models.fit_accessors import Fit
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.labels import listed
from pynmfr.models.standard import NMF
from pynmfr.models.target import Target

MAX_RUNS = 1_000_000
SURVEY_RUNS = 30
# An algorithm's name and a surveyed rank, or 0 outside a survey.
Cell = tuple[str, int]


def nmf(
    x: Any,
    rank: Any = None,
    method: Any = None,
    seed: Any = None,
    *,
    rng: Any = None,
    nrun: int | None = None,
    model: Any = None,
    options: Any = None,
    pbackend: Any = None,
    callback: Any = None,
    data: Any = None,
    parameters: Mapping[str, dict[str, Any]] | None = None,
    **arguments: Any,
) -> Any:
    """Factorise a non-negative matrix, ``x ≈ W H``, with R's result for the same seed.

    Parameters
    ----------
    x : array, DataFrame, nested lists, ExpressionSet, AnnData or formula
        Features by samples, except in an AnnData. A formula such as ``"V ~ g"`` adds fixed
        terms: to H for a variable with a value for each sample, and else to W.
    rank : int, sequence of int, model or matrix
        The number of components; several, for a survey; or a start: a model, a fit, or
        one factor (W if it has the rows of `x`, else H).
    method : str, callable, NMFStrategy or a list of these, optional
        A name from `nmfAlgorithm`, or a prefix of one. The default is "brunet", or the
        algorithm that belongs to the start's class of model. A function is taken as by
        `NMFStrategy`, with the arguments `name`, `objective` and `mixed`.
    seed : int, str, callable or model, optional
        A seed for the random start, which leaves the global generator as it was; a name
        from `nmfSeed`, or ``["nndsvd", {"densify": "average"}]`` to give it arguments; a
        function, as for `NMFSeed`; or a model to start from. Without a
        number here or in `rng`, the draws come from the generator that `set_seed` sets.
    rng : int, optional
        The seed of the generator, where `seed` chooses a method.
    nrun : int, optional
        The number of runs, each from its own random stream. The best is returned, with
        the consensus of all. The default is 1, or 30 in a survey.
    model : str or dict, optional
        The class of model, or arguments for `nmfModel`.
    options : str or dict, optional
        Letters as in ``"kp4"``, or names as in ``{"keep_all": True}``: k keeps all runs,
        p4 uses four threads and -p one, t tracks the objective (t10 at every tenth
        iteration), and v is verbose.
    pbackend : {"par", "seq"} or int, optional
        All cores, one, or that many. The number never changes a result.
    callback : callable, optional
        Called with each of several runs, and its number from 1 if it takes two arguments.
        The results, or the errors, are kept in ``.callback``.
    data : dict or DataFrame, optional
        The variables of a formula. The target's own annotations are searched too.
    parameters : dict, optional
        With several methods, the arguments for each by its name.
    **arguments
        `maxIter`; `stop`, as for `NMFStop`; and the arguments of the algorithm, of the
        stopping rule and of the model, such as `eps`, `stopconv` and `theta`.

    Returns
    -------
    NMFfit, NMFfitX1 or NMFfitXn
        For one run, for several, and for several that are all kept.
    NMFRank
        For several ranks.
    NMFList
        For several methods; with several ranks as well, a dict of surveys.

    Examples
    --------
    >>> res = nmf(esGolub(), 3, seed=123456)
    >>> niter(res), round(deviance(res), 4)
    (480, 13806735.8249)
    """
    settings, seeding = resolve_options(options, pbackend), read_seed(seed, rng)
    if callback is not None and not callable(callback):
        raise NMFTypeError(f"callback must be a function, not {callback!r}.")
    if is_formula(x):
        rank, x, bterms, cterms = read_formula(x, data, rank)
        model = dict(
            model if isinstance(model, Mapping) else {"model": model}, bterms=bterms, cterms=cterms
        )
    elif data is not None:
        raise NMFTypeError('data= goes with a formula, such as "V ~ g".')
    ranks, cls = _survey_ranks(rank), wanted_class(rank, seeding, model)
    runs = whole_number(
        (SURVEY_RUNS if ranks else 1) if nrun is None else nrun, "nrun", 1, MAX_RUNS
    )
    several = isinstance(method, list | tuple | Mapping)
    strategies = _strategies(method if several else [method], cls, arguments)
    shares = share_arguments(strategies, cls, arguments, parameters)
    target = Target(x, signed=any(strategy.mixed for strategy in strategies.values()))
    if target.lowest >= 0 and len(empty := np.flatnonzero(target.sums[1] == 0)):
        names = listed(target.samples, empty)
        warn(f"These samples are all zero, so their clusters mean nothing: {names}.")

    plans: dict[Cell, Plan] = {}
    outcomes: dict[Cell, Any] = {}
    for name, size in itertools.product(strategies, ranks or [0]):
        try:
            plans[name, size] = make_plan(
                target, size or rank, strategies[name], seeding, model, shares[name]
            )
        except NMFError as error:
            outcomes[name, size] = error
    if plans:
        tolerant = several or bool(ranks)
        results = run_plans(
            list(plans.values()), seeding.stream, runs, settings, callback, tolerant
        )
        outcomes |= zip(plans, results, strict=True)
    fits = _successes(outcomes)
    by_method: dict[str, Any] = {
        name: _survey(target, ranks, name, fits) if ranks else fits[name, 0]
        for name in dict(fits.keys())
    }
    if not several:
        return next(iter(by_method.values()))
    return by_method if ranks else NMFList(by_method)


def _survey_ranks(rank: Any) -> list[int]:
    """Return the ranks to survey, or none if `rank` is a single rank or a start."""
    if isinstance(rank, NMF | str) or is_matrix(rank) or not np.iterable(rank):
        return []
    ranks = sorted({whole_number(size, "rank", 1, MAX_RANK) for size in rank})
    if not ranks:
        raise NMFValueError("rank is an empty range.")
    return ranks


def _strategies(methods: Any, cls: Any, arguments: dict[str, Any]) -> dict[str, NMFStrategy]:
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


def _successes(outcomes: dict[Cell, Any]) -> dict[Cell, Fit]:
    """Report each failure by name and keep the rest; if there is no rest, raise."""
    errors = {cell: outcome for cell, outcome in outcomes.items() if isinstance(outcome, Exception)}
    if len(errors) == len(outcomes):
        raise next(iter(errors.values()))
    for (name, rank), error in errors.items():
        where = f"{name} at rank {rank}" if rank else name
        warn(f"{where} failed, and is left out: {type(error).__name__}: {error}")
    return {cell: outcome for cell, outcome in outcomes.items() if cell not in errors}


def _survey(target: Target, ranks: list[int], method: str, fits: dict[Cell, Fit]) -> NMFRank:
    own = {rank: fits[method, rank] for rank in ranks if (method, rank) in fits}
    rows = [
        summary(own[rank], target=target).to_dict() if rank in own else {"rank": rank}
        for rank in ranks
    ]
    measures = pd.DataFrame(rows, columns=list(max(rows, key=len)))
    return NMFRank(ranks, measures.astype({"rank": int}), own)


def nmfEstimateRank(
    x: Any,
    range: Any,
    method: Any = None,
    nrun: int = SURVEY_RUNS,
    *,
    verbose: bool = False,
    **arguments: Any,
) -> Any:
    """Fit each rank in `range`, from the same state of the generator, and measure the fits.

    This is `nmf` with several ranks, and takes its arguments. A rank that fails is named
    in a warning and gets a row of NaN; with ``stop=True``, it is an error.

    Returns
    -------
    NMFRank

    Examples
    --------
    >>> survey = nmfEstimateRank(esGolub()[:200, :], [2, 3], nrun=5, seed=1)
    >>> survey.measures[["rank", "nrun"]].to_numpy().tolist()
    [[2.0, 5.0], [3.0, 5.0]]
    """
    strict = arguments.pop("stop") if isinstance(arguments.get("stop"), bool) else False
    if verbose:
        arguments.setdefault("options", "v")
    survey = nmf(x, range if np.iterable(range) else [range], method, nrun=nrun, **arguments)
    if strict and (failed := [rank for rank in survey.ranks if rank not in survey.fit]):
        raise NMFValueError(f"These ranks failed, as the warnings explain: {failed}.")
    return survey
