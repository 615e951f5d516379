"""One `nmf` call as text, numbers and arrays, checked so that it cannot crash R."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pynmfr.api.fitting import request_of
from pynmfr.api.options import nmf_getOption
from pynmfr.common.arguments import is_number, match_name
from pynmfr.common.types import Floats
from pynmfr.data.labels import as_factor
from pynmfr.data.selection import selected
from pynmfr.data.table import Table, as_table
from pynmfr.engine.plan import Plan
from pynmfr.engine.request import choose_strategy, is_several
from pynmfr.engine.start import Seeding, given_model, read_seed, wanted_class
from pynmfr.errors import NMFTypeError, NMFValueError, holding_warnings
from pynmfr.models.factory import is_matrix
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.standard import NMFstd
from pynmfr.models.term_accessors import nterms
from pynmfr.results.accessors import Fit
from pynmfr.results.states import getRNG
from pynmfr.target.target import Target, require_shapes

DEFAULT_SEED = 123456
_R_ALGORITHMS = {
    *("brunet", "KL", "lee", "Frobenius", "offset", "nsNMF", "ls-nmf", "pe-nmf"),
    *("snmf/r", "snmf/l", ".R#brunet", ".R#lee", ".R#offset", ".R#nsNMF"),
    *("siNMF", ".siNMF"),
}
_KEEPING_TERMS = ("brunet", "KL", "lee", "Frobenius", "siNMF", ".siNMF")
_R_SEEDS = {"random", "nndsvd", "ica", "none"}
# R lacks these arguments, or they do not bear on its answer.
_ONLY_HERE = "options", "pbackend", "checkpoint", "na_rm", "absent", "dtype"
# These reach R as part of the target, the terms and the seed.
_NOT_SENT = *_ONLY_HERE, "layer", "mask_var", "data", "rng"
_PARTIAL = "a start that lacks W or H, or part of one, crashes R. Give both factors in full"


@dataclass(frozen=True)
class RequestToR:
    """The call for R. R pairs by position, so all is put in order, without labels."""

    target: Floats
    arguments: dict[str, Any]
    start: dict[str, Any] | None  # the arguments of `nmfModel`, if the fit starts from a model
    terms: dict[str, Any]  # the sample covariates of a formula
    unless_seeded: dict[str, Any]  # the `rng` for our side, if the call has no seed of its own

    def fingerprint(self) -> dict[str, Any]:
        """Return what tells this call from any other, in a form that JSON keeps."""
        described = _describe(self.arguments)
        described |= {"terms": _describe(self.terms)} if self.terms else {}
        return {"V": _describe(self.target), "start": _describe(self.start), **described}


def _describe(value: Any) -> Any:
    if isinstance(value, dict):
        # As `stop`, 1 counts iterations but 1.0 is a threshold.
        return {k: repr(item) if k == "stop" else _describe(item) for k, item in value.items()}
    if isinstance(value, pd.Categorical):
        return _describe(value.codes)
    if isinstance(value, np.ndarray):
        cells = np.ascontiguousarray(value + 0.0, "<f8")  # the sum turns -0.0 into 0.0
        return {"shape": list(value.shape), "sha256": hashlib.sha256(cells.data).hexdigest()}
    return value


def _refuse(reason: str) -> NoReturn:
    raise NMFValueError(f"This call cannot be checked against R: {reason}.")


def _for_r(value: Any, name: str) -> Any:
    """Reduce an argument to None, text, numbers, arrays and dicts of these."""
    if callable(value):
        _refuse(f"{name} is a Python function, which R cannot run")
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _for_r(item, f"{name}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.DataFrame):
        try:
            return np.array(value, np.float64)
        except (TypeError, ValueError) as error:
            raise NMFTypeError(f"{name} must hold numbers only, to be sent to R.") from error
    raise NMFTypeError(f"{name} is a {type(value).__name__}, which cannot be sent to R.")


def _target(V: Any) -> Table:
    table = as_table(V, "V")
    if table.is_sparse:
        _refuse("R's NMF takes no sparse matrix. Convert it with .toarray()")
    if np.isnan(cells := table.numbers()).any():
        i, j = np.argwhere(np.isnan(cells))[0]
        _refuse(f"V has a missing cell at {table.cell(i, j)}, and R's NMF cannot leave it out")
    Target(V, "V")  # names a bad cell while the labels are still there
    return Table("V", cells, table.rows, table.columns)


def _require_in_r(method: Any, cls: type[NMFstd] | None) -> None:
    if method is not None and not isinstance(method, str):
        _refuse("method must be a name, since R cannot run a Python function")
    if (name := choose_strategy(method, cls, {}).name) not in _R_ALGORITHMS:
        _refuse(f"R's NMF has no algorithm {name!r}")


def _paired(arguments: Mapping[str, Any], plans: list[Plan]) -> dict[str, Any]:
    """Put factors, offsets and weights in the order of V, as the plans have them."""
    paired = dict(arguments)
    if isinstance(paired.get("model"), dict):
        paired["model"] = _paired(paired["model"], plans)
    for key in paired.keys() & {"W", "H", "offset"}:
        paired[key] = next(
            getattr(p.start.template, key) for p in plans if hasattr(p.start.template, key)
        )
    if "weight" in paired:
        paired["weight"] = next(p.arguments["weight"] for p in plans if "weight" in p.arguments)
    for key in ("weight", "eps"):  # R's compiled steps refuse integers
        if is_number(paired.get(key)):
            paired[key] = float(paired[key])
    return {key: _for_r(value, key) for key, value in paired.items()}


def _terms(plans: list[Plan]) -> dict[str, Any]:
    """Return the sample covariates of a formula, under names that R's formulas can hold."""
    model = plans[0].start.template
    if len(model.bterms):
        _refuse("it has a term for the features, which R's algorithms overwrite")
    for plan in plans if len(model.cterms) else ():
        if plan.strategy.name not in _KEEPING_TERMS:
            _refuse(f"R's {plan.strategy.name} overwrites fixed terms")
        if plan.start.name != "random":
            _refuse(f"R's seeding method {plan.start.name} overwrites fixed terms")
    terms = {}
    for number, (_, values) in enumerate(model.cterms.variables.items(), 1):
        is_numeric = values.dtype.kind in "iuf"
        terms[f"term{number}"] = values.to_numpy(float) if is_numeric else as_factor(values, "term")
    return terms


def _require_whole(factors: Mapping[str, Any], target: Floats) -> None:
    w, h = factors.get("W", ()), factors.get("H", ())
    if not all(np.ndim(f) == 2 and np.size(f) and not np.isnan(f).any() for f in (w, h)):
        _refuse(_PARTIAL)
    require_shapes("V", (target.shape[0], target.shape[1]), w, h)


def _start(model: NMFstd, rank: Any, target: Floats) -> dict[str, Any]:
    if nterms(model):
        _refuse("the start has fixed terms, which most of R's algorithms overwrite")
    slots = {name: _for_r(getattr(model, name), name) for name in ("W", "H", *model.slots)}
    _require_whole(slots, target)
    if is_number(rank) and rank != model.shape[2]:
        _refuse(f"rank is {rank}, but the start has rank {model.shape[2]}")
    return {"model": type(model).__name__} | {k: v for k, v in slots.items() if v is not None}


def _state(value: Any) -> Any:
    value = getRNG(value) if isinstance(value, Fit) else value
    return int(value) if is_number(value) else np.asarray(value).astype(np.int64)


def _generator(seed: Any, rng: Any, seeding: Seeding, from_model: bool) -> Any:
    """Return the seed or the state that the draws come from, so that no global state decides."""
    if not seeding.is_global:
        listed = isinstance(seed, list | tuple | range | np.ndarray) and is_number(seed[0])
        return _state(seed if is_number(seed) or listed else rng)
    draws = seeding.method.name in ("random", "ica") or seeding.arguments.get("densify") == "random"
    if from_model or not draws:
        return DEFAULT_SEED  # several runs and snmf's restarts draw even from a fixed start
    if seeding.stream.unseeded:
        _refuse("without a seed it has no one answer. Give seed= or rng=, or call set_seed")
    return _state(seeding.stream.state)


def _seeding(seeding: Seeding, state: Any, from_model: bool) -> dict[str, Any]:
    """Spell out the seeding method and the generator as arguments."""
    name, own = seeding.method.name, _for_r(seeding.arguments, "seed")
    if name not in _R_SEEDS:
        _refuse(f"R's NMF has no seeding method {name!r}")
    if from_model:
        return {"rng": state}
    if name == "random" and not own:
        return {"seed": state}
    return {"seed": {"method": name, **own}, "rng": state}


def _require_safe_start(arguments: dict[str, Any], target: Floats, needs_factors: bool) -> None:
    slots = arguments | (arguments["model"] if isinstance(arguments.get("model"), dict) else {})
    if slots.keys() & {"bterms", "cterms"}:
        _refuse("the model has fixed terms. Give sample covariates in a formula")
    if slots.keys() & {"W", "H"}:
        _require_whole(slots, target)
    elif needs_factors:
        _refuse('the seed "none" without factors crashes R. Give model={"W": w, "H": h}')


def _methods(method: Any, plans: list[Plan], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Name the algorithms, and the arguments that each has to itself."""
    by_label = {plan.label: plan for plan in plans}
    names = [plan.strategy.name for plan in by_label.values()]
    if parameters and len(set(names)) < len(names):
        _refuse("R cannot give different parameters to an algorithm that is listed twice")
    own = {}
    for label, arguments in parameters.items():
        plan = by_label[match_name(label, by_label, "method in parameters")]
        own[plan.strategy.name] = _paired(arguments, [plan])
    chosen: dict[str, Any] = {"method": names if is_several(method) else names[0]}
    return chosen | {"parameters": own} if own else chosen


def make_request(V: Any, rank: Any, method: Any, seed: Any, given: Mapping[str, Any]) -> RequestToR:
    """Reduce the arguments of `nmf` to a `RequestToR`, or say why R cannot be asked."""
    target = read_formula(V, given.get("data"), rank).target if is_formula(V) else V
    table = _target(selected(target, "V", given.get("layer"), given.get("mask_var")))
    if is_matrix(rank):
        _refuse(_PARTIAL)
    if any(map(callable, seed if isinstance(seed, list | tuple) else [seed])):
        _refuse("seed is a Python function, which R cannot run")
    rest = {"maxIter": nmf_getOption("maxIter")} | {k: v for k, v in given.items() if v is not None}
    arguments = {k: _for_r(v, k) for k, v in rest.items() if v is not None and k not in _NOT_SENT}
    with holding_warnings():  # the fit itself gives them
        seeding = read_seed(seed, given.get("rng"))
        model = given_model(rank, seeding)
        model = model and model.following("the start", table.rows, table.columns, as_in_r=True)
        listed = method.values() if isinstance(method, Mapping) else method
        for one in listed if is_several(method) else [method]:
            _require_in_r(one, wanted_class(rank, seeding, given.get("model")))
        _require_safe_start(arguments, table.cells, not model and seeding.method.name == "none")
        start = _start(model, rank, table.cells) if model else None
        call = request_of(V, rank, method, seed, **given)
    for error in call.refused.values():
        raise error
    plans, parameters = list(call.plans.values()), arguments.pop("parameters", {})
    arguments = _paired(arguments, plans) | _methods(method, plans, parameters)
    arguments["nrun"] = call.nrun
    if model is None:
        arguments["rank"] = call.ranks or plans[0].rank - nterms(plans[0].start.template)
    state = _generator(seed, given.get("rng"), seeding, model is not None)
    arguments |= _seeding(seeding, state, model is not None)
    unless_seeded = {"rng": state} if seeding.is_global else {}
    return RequestToR(table.cells, arguments, start, _terms(plans), unless_seeded)
