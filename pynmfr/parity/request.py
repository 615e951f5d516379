"""One `nmf` call as text, numbers and arrays, checked so that it cannot crash R."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pynmfr.api.fitting import request_of
from pynmfr.api.options import nmf_getOption
from pynmfr.common.arguments import is_number, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.table import Table, as_table
from pynmfr.engine.plan import Plan
from pynmfr.engine.request import choose_strategy, is_several, survey_ranks
from pynmfr.engine.start import Seeding, given_model, read_seed, wanted_class
from pynmfr.errors import NMFTypeError, NMFValueError, holding_warnings
from pynmfr.models.accessors import nterms
from pynmfr.models.factory import is_matrix
from pynmfr.models.formula import is_formula
from pynmfr.models.standard import NMFstd
from pynmfr.results.accessors import Fit, getRNG
from pynmfr.target.target import Target, require_shapes

DEFAULT_SEED = 123456
_R_ALGORITHMS = {
    *("brunet", "KL", "lee", "Frobenius", "offset", "nsNMF", "ls-nmf", "pe-nmf"),
    *("snmf/r", "snmf/l", ".R#brunet", ".R#lee", ".R#offset", ".R#nsNMF"),
}
_R_SEEDS = {"random", "nndsvd", "ica", "none"}
_LOCAL: tuple[str, ...] = ("options", "pbackend", "na_rm")
_PARTIAL = "a start that lacks W or H, or part of one, crashes R. Give both factors in full"


@dataclass(frozen=True)
class Request:
    """The call for both sides. R pairs by position, so all is put in order, without labels."""

    target: Floats
    arguments: dict[str, Any]
    start: dict[str, Any] | None  # the arguments of `nmfModel`, if the fit starts from a model
    local: dict[str, Any]  # threads and messages, which change no result and stay out of R

    def fingerprint(self) -> dict[str, Any]:
        """Return what tells this call from any other, in a form that JSON keeps."""
        described = {name: _describe(value) for name, value in self.arguments.items()}
        if "stop" in described:  # 1 counts iterations, but 1.0 is a threshold
            described["stop"] = repr(self.arguments["stop"])
        return {"V": _describe(self.target), "start": _describe(self.start), **described}


def _describe(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _describe(item) for name, item in value.items()}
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
    if is_formula(V):
        _refuse("it has a formula, and most of R's algorithms overwrite fixed terms")
    table = as_table(V, "V")
    if table.is_sparse:
        _refuse("R's NMF takes no sparse matrix. Convert it with .toarray()")
    if np.isnan(cells := table.numbers()).any():
        i, j = np.argwhere(np.isnan(cells))[0]
        _refuse(f"V has a missing cell at {table.cell(i, j)}, and R's NMF cannot leave it out")
    Target(V, "V")  # names a bad cell while the labels are still there
    return Table("V", cells, table.rows, table.columns)


def _method(method: Any, cls: type[NMFstd] | None) -> str:
    if is_several(method):
        _refuse("it has several methods. Check them one at a time")
    if method is not None and not isinstance(method, str):
        _refuse("method must be a name, since R cannot run a Python function")
    name = choose_strategy(method, cls, {}).name
    if name in ("siNMF", ".siNMF"):
        _refuse("siNMF needs a formula, and formulas are not checked")
    if name not in _R_ALGORITHMS:
        _refuse(f"R's NMF has no algorithm {name!r}")
    return name


def _pair(arguments: dict[str, Any], plan: Plan) -> None:
    """Put factors, offsets and weights in the order of V, as the plan has them."""
    for key, value in arguments.items():
        if key == "model" and isinstance(value, dict):
            _pair(value, plan)
        elif key in ("W", "H", "offset", "weight"):
            paired = plan.arguments[key] if key == "weight" else getattr(plan.start.template, key)
            arguments[key] = _for_r(paired, key)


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


def _seeding(seed: Any, rng: Any, seeding: Seeding, from_model: bool) -> dict[str, Any]:
    """Spell out the seeding method and the generator, so that no global state decides."""
    name, own = seeding.method.name, _for_r(seeding.arguments, "seed")
    if name not in _R_SEEDS:
        _refuse(f"R's NMF has no seeding method {name!r}")
    listed = isinstance(seed, list | tuple | range | np.ndarray) and is_number(seed[0])
    if is_number(seed) or listed:
        rng = seed
    if rng is None:
        if not from_model and (name in ("random", "ica") or own.get("densify") == "random"):
            _refuse("without a seed the two sides draw different starts. Give seed= or rng=")
        rng = DEFAULT_SEED  # several runs and snmf's restarts draw even from a fixed start
    if from_model:
        return {"rng": _state(rng)}
    if name == "random" and not own:
        return {"seed": _state(rng)}
    return {"seed": {"method": name, **own}, "rng": _state(rng)}


def make_request(V: Any, rank: Any, method: Any, seed: Any, given: Mapping[str, Any]) -> Request:
    """Reduce the arguments of `nmf` to a `Request`, or say why R cannot be asked."""
    table, rest = _target(V), dict(given)
    target = table.cells
    local = {name: rest.pop(name) for name in _LOCAL if name in rest}
    if is_matrix(rank):
        _refuse(_PARTIAL)
    if survey_ranks(rank):
        _refuse("it is a survey. Check the ranks one at a time")
    for part in seed if isinstance(seed, list | tuple) else [seed]:
        if callable(part):
            _refuse("seed is a Python function, which R cannot run")
    rng, parameters = rest.pop("rng", None), rest.pop("parameters", None)
    if parameters is not None:
        _refuse("parameters= goes with several methods. Pass the arguments themselves")
    seeding = read_seed(seed, rng)
    model = given_model(rank, seeding)
    model = model and model.following("the start", table.rows, table.columns)
    name = _method(method, wanted_class(rank, seeding, rest.get("model")))
    if rest.get("maxIter") is None:
        rest["maxIter"] = nmf_getOption("maxIter")
    arguments = {key: _for_r(value, key) for key, value in rest.items() if value is not None}

    slots = arguments | (arguments["model"] if isinstance(arguments.get("model"), dict) else {})
    if slots.keys() & {"bterms", "cterms"}:
        _refuse("the model has fixed terms, which most of R's algorithms overwrite")
    if slots.keys() & {"W", "H"}:
        _require_whole(slots, target)
    elif model is None and seeding.method.name == "none":
        _refuse('the seed "none" without factors crashes R. Give model={"W": w, "H": h}')
    with holding_warnings():  # the fit itself gives them
        (plan,) = request_of(table, rank, method, seed, **given).plans.values()
    _pair(arguments, plan)
    if model is None:
        arguments["rank"] = plan.rank
    for key in ("weight", "eps"):  # R's compiled steps refuse integers
        if is_number(arguments.get(key)):
            arguments[key] = float(arguments[key])
    arguments |= {"method": name, "nrun": whole_number(arguments.get("nrun", 1), "nrun", 1)}
    arguments |= _seeding(seed, rng, seeding, model is not None)
    return Request(target, arguments, None if model is None else _start(model, rank, target), local)
