"""What a script asked of its fits, such as clusters and features: asked here too, and compared."""

import keyword
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.errors import NMFValueError
from pynmfr.parity.capture import captured
from pynmfr.parity.translation import Data
from pynmfr.parity.values import Fitted, Other, counted_from_one, difference, from_r

# Of a map, only the order is compared, and these decide it. R counts positions from 1.
_MAPS = "consensusmap", "basismap", "coefmap"
_OF_ORDER = "Rowv", "Colv", "distfun", "hclustfun", "subsetRow", "scale", "revC"
_OF_POSITIONS = "Rowv", "Colv", "subsetRow", "order"


@dataclass
class Use:
    """One call on a result, with R's value. `keys` lead from the result to the fit."""

    function: str
    keys: list[dict[str, list[int]]]
    positional: list[Any]
    named: dict[str, Any]
    value: Any

    @property
    def subscripts(self) -> str:
        return "".join(
            f".fit[{key['rank'][0]}]" if "rank" in key else f"[{key['position'][0] - 1}]"
            for key in self.keys
        )

    def of(self, result: Any) -> Any:
        for key in self.keys:
            result = result.fit[key["rank"][0]] if "rank" in key else result[key["position"][0] - 1]
        return result


def _argument(name: str, found: dict[str, Any] | None, folder: Path) -> Any:
    value = from_r(found, folder)
    if isinstance(value, Other | Fitted):
        raise NMFValueError(f"{name or 'an argument'} is an R object")
    if name in _OF_POSITIONS and isinstance(value, np.ndarray) and value.dtype.kind in "if":
        value = value.astype(int) - 1
    is_double = found and found["kind"] == ["vector"] and found["cells"]["type"] == ["double"]
    if name == "method" and is_double and value == 1:  # a share, where 1L is a count
        return 1.0
    return value if np.isscalar(value) or value is None else Data(value, name, repr(found))


def _use(found: dict[str, Any], folder: Path) -> Use:
    (function,), names = found["name"], found["names"] or [""] * len(found["arguments"])
    positional, named = [], {}
    for name, argument in zip(names, found["arguments"], strict=True):
        if function in _MAPS and name not in _OF_ORDER:
            continue
        own = name.lstrip(".").replace(".", "_")
        own += "_" * keyword.iskeyword(own)
        if own and not (own.isidentifier() and own.isascii()):
            raise NMFValueError(f"pynmfr has no argument {name!r}")
        if own:
            named[own] = _argument(name, argument, folder)
        else:
            positional.append(_argument(name, argument, folder))
    value = from_r(found["value"], folder)
    if function in _MAPS and isinstance(value, dict):
        value = {key: value[key] for key in ("rowInd", "colInd") if key in value} or None
    if value is None or isinstance(value, Other | Fitted):
        raise NMFValueError("its value cannot be compared")
    return Use(function, found["keys"], positional, named, value)


def uses_of(call: dict[str, Any], folder: Path) -> Iterator[Use | str]:
    """Yield what the script asked of a call's result, or else why that cannot be asked here."""
    if measures := call.get("measures"):
        yield Use("summary", [], [], {}, from_r(measures, folder))
    for found in captured(folder, f"{call['file']}.use-*"):
        try:
            yield _use(found, folder)
        except NMFValueError as error:
            yield f"{found['name'][0]} is not tested: {error}."


def _sorted(features: Any) -> Any:
    if isinstance(features, dict | list):
        return [*map(_sorted, features.values() if isinstance(features, dict) else features)]
    return np.sort(np.ravel(features))


def difference_of(function: str, ours: Any, theirs: Any) -> str | None:
    """Describe how what a function gave here differs from what it gave in R, if it does."""
    if function == "extractFeatures":  # rounding decides the order of features that tie
        return difference(_sorted(counted_from_one(ours)), _sorted(theirs))
    return difference(ours, theirs)
