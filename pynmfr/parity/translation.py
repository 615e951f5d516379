"""A captured R call as the Python call that means the same."""

import keyword
import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.errors import NMFValueError
from pynmfr.models.factory import nmfModel
from pynmfr.models.standard import NMF
from pynmfr.parity.answers import Answers, read_answers
from pynmfr.rbase.generators import MersenneTwister

# R takes any prefix of these. An unnamed argument after the method is the next of the first four.
NMF_ARGUMENTS = (
    *("seed", "rng", "nrun", "model", ".options", ".pbackend", ".callback", ".parameters"),
    *(".stop", "maxIter", "stopconv", "check.interval", "check.niter", "stationary.th"),
)
_MOST_WRITTEN_OUT = 10  # a longer vector is saved as data
_TWISTER, _LECUYER = 3, 7  # the last two digits of .Random.seed[1] give the kind of generator
_SCRAMBLES = 52  # the steps of R's congruential generator from a seed to the twister's first word


@dataclass(frozen=True)
class Data:
    """A value that is too large to write out in code."""

    value: Any
    name: str  # that of the script's own variable, or else of the argument
    key: str  # equal for equal values


@dataclass
class Call:
    """A Python call. Its arguments are literals and `Data`, also inside lists and dicts."""

    function: str
    positional: list[Any]
    named: dict[str, Any]
    seeding: list[Any] = field(default_factory=list)  # the arguments of `set_seed`, if it needs one


def _python_name(name: str) -> str:
    return name.lstrip(".").replace(".", "_") if re.fullmatch(r"[\w.]+", name) else name


def _scalar(cell: Any, kind: str, name: str) -> Any:
    if kind == "character" or not math.isfinite(cell):
        return cell
    if kind == "logical":
        return bool(cell)
    # R's numbers are doubles unless marked. That matters only to `stop`, where one is a threshold.
    is_whole = cell == int(cell) and abs(cell) < 2**53 and (name, kind) != ("stop", "double")
    return int(cell) if is_whole else float(cell)


def _with_default_samplers(code: int) -> int:
    """Keep the kind of generator from the first number of a state.

    That number also says how R samples and draws normals, which only the start "ica" does.
    """
    return MersenneTwister.code - _TWISTER + code % 100


def _value(found: Any, name: str, folder: Path, variable: str | None = None) -> Any:
    """Read what `described` in capture.R wrote of the argument `name`."""
    if found is None:
        return None
    value: Any
    match found["type"][0]:
        case "list":
            names = [_python_name(key) for key in found["names"] or [""] * len(found["items"])]
            items = [_value(v, k, folder) for k, v in zip(names, found["items"], strict=True)]
            named = {k: v for k, v in zip(names, items, strict=True) if k}
            unnamed = [v for k, v in zip(names, items, strict=True) if not k]
            if name == "method":  # R pays no heed to their names
                return items
            return [*unnamed, *([named] if named else [])] if unnamed else named
        case "model":
            slots = {k: unwrapped(_value(v, k, folder)) for k, v in found["slots"].items()}
            value, name = nmfModel(**slots, order_basis=False), "start"
        case "factor":
            codes = np.nan_to_num(found["cells"]).astype(int) - 1
            value = pd.Categorical.from_codes(codes, pd.Index(found["levels"]))
        case "matrix":
            value = np.fromfile(folder / found["file"][0], "<f8").reshape(found["shape"], order="F")
            if found["rows"] or found["columns"]:
                value = pd.DataFrame(value, found["rows"], found["columns"])
        case kind:
            cells = [_scalar(cell, kind, name) for cell in found["cells"]]
            if name in ("rank", "range") and len(cells) > 1 and set(np.diff(cells)) == {1}:
                return range(int(cells[0]), int(cells[-1]) + 1)
            if name in ("seed", "rng") and len(cells) in (7, 626):
                cells[0] = _with_default_samplers(cells[0])
            is_short = len(cells) <= (1 if name == "term" else _MOST_WRITTEN_OUT)
            if is_short or name in ("rank", "range", "method"):
                return cells[0] if len(cells) == 1 else cells
            value = np.array(cells)
    return Data(value, variable or ("start" if name == "rank" else name), repr(found))


def unwrapped(value: Any) -> Any:
    """Replace each `Data` in an argument by its value."""
    if isinstance(value, dict):
        return {key: unwrapped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unwrapped(item) for item in value]
    return value.value if isinstance(value, Data) else value


def _argument(found: dict[str, Any], name: str, folder: Path) -> Any:
    return _value(found["value"], name, folder, *found["variable"] or ())


def _arguments(listed: list[dict[str, Any]], folder: Path) -> dict[str, Any]:
    """Give each argument its full Python name, and leave out those that say nothing."""
    names = []
    for name in (found["name"][0] for found in listed):
        whole = [known for known in NMF_ARGUMENTS if known.startswith(name)]
        names.append(whole[0] if len(whole) == 1 else name)
    free = (name for name in NMF_ARGUMENTS if name not in names)
    arguments = {}
    for name, found in zip(names, listed, strict=True):
        # A logical `stop` says only whether a failed rank ends a survey, and this one has ended.
        if name == "stopconv" and found["value"] and found["value"]["type"] == ["logical"]:
            continue
        own = _python_name(name or next(free, ""))
        if not own.isidentifier() or not own.isascii() or keyword.iskeyword(own):
            raise NMFValueError(f"pynmfr has no argument {name!r}")
        if (value := _argument(found, own, folder)) is not None and value != {}:
            arguments[own] = value
    return arguments


def _formula(found: dict[str, Any], has_rank: bool, folder: Path) -> tuple[str, dict[str, Any]]:
    """Return a formula and its data. R has evaluated each term, so each is a variable here."""
    data, terms = {}, []
    for term in found["terms"]:
        name = term["name"][0].replace("`", "")
        if isinstance(value := _argument(term, "term", folder), int):
            terms += [] if has_rank else [str(value)]
        else:
            data[name] = value
            terms.append(name if re.fullmatch(r"[A-Za-z][\w.]*", name) else f"`{name}`")
    target = "V"
    while target in data:
        target += "_"
    data = {target: _argument(found["target"], "x", folder)} | data
    return f"{target} ~ {' + '.join(terms) or '0'}", data


def _spell_out_options(arguments: dict[str, Any], options: list[Any], folder: Path) -> None:
    """Add as arguments those of the script's ``nmf.options`` that changed this call."""
    method, seed, limit, backend = (_value(found, "", folder) for found in options)
    has_start = any(isinstance(unwrapped(arguments.get(name)), NMF) for name in ("rank", "seed"))
    if method != "brunet" and not has_start:
        arguments.setdefault("method", method)
    if seed != "random" and not has_start:
        arguments.setdefault("seed", seed)
    if limit is not None and type(arguments.get("stop")) is not int:
        arguments.setdefault("maxIter", limit)
    # The back end changes nothing, except that the option R, RNGstream, needs a sequential one.
    is_sequential = str(arguments.pop("pbackend", backend)) in ("seq", "nan")
    if is_sequential and "R" in str(arguments.get("options")):
        arguments["pbackend"] = "seq"


def _set_seed_arguments(state: list[int]) -> list[Any]:
    """Restore a state of R's generator: by its seed, if it has drawn nothing since ``set.seed``."""
    if state[0] % 100 == _LECUYER:
        return [state[1:]]
    seed, inverse = state[2], pow(69069, -1, 2**32)
    for _ in range(_SCRAMBLES):
        seed = ((seed - 1) * inverse + 2**31) % 2**32 - 2**31
    if MersenneTwister.seeded(seed).state[1:].tolist() == state[1:]:
        return [seed]
    return [Data(np.array([_with_default_samplers(state[0]), *state[1:]]), "state", repr(state))]


def _seeds_generator(value: Any) -> bool:
    """Tell a number or a generator's state from the name of a seeding method, or a start."""
    value = unwrapped(value)
    return isinstance(value[0] if isinstance(value, list) else value, int | np.ndarray)


def _seed_as_r_did(call: Call, found: dict[str, Any], answers: Answers) -> Answers:
    """Set `call.seeding`, and return the answers with the generator's last state if that counts."""
    before, after = found["before"], found.get("after")
    name = next((name for name in ("seed", "rng") if _seeds_generator(call.named.get(name))), None)
    if (name is None and before == after) or (name and not isinstance(call.named[name], int)):
        return answers  # nothing was drawn, or the seed is a whole state
    if (kind := before[0] % 100) not in (_TWISTER, _LECUYER):
        raise NMFValueError("pynmfr lacks the generator that RNGkind() chose")
    if name is None:
        # An argument may have drawn numbers after the call began. A lone run knows its own start.
        lone = answers.fits.get("")
        own_start = lone.rng if lone and "consensus" not in lone.values else None
        call.seeding = _set_seed_arguments(own_start or before)
        return replace(answers, rng_after=after)
    if kind == _LECUYER:  # R seeds the kind in use, but our `seed` always the twister
        call.seeding = [call.named.pop(name), "L'Ecuyer-CMRG"]
    return answers


def translate(found: dict[str, Any], folder: Path) -> tuple[Call, Answers]:
    """Return the Python call and R's answers, or raise the reason why there is no such call."""
    if "obstacle" in found:
        raise NMFValueError(found["obstacle"][0])
    named = _arguments(found["arguments"], folder)
    _spell_out_options(named, found["options"], folder)
    if "formula" in found:
        has_rank = "rank" in named or "range" in named
        named["x"], named["data"] = _formula(found["formula"], has_rank, folder)
    (function,), positional = found["name"], []
    for name in ("x", "rank" if function == "nmf" else "range", "method"):
        if name not in named:
            break
        positional.append(named.pop(name))
    call = Call(function, positional, named)
    return call, _seed_as_r_did(call, found, read_answers(found["answers"]))
