"""R's values in Python: NumPy and pandas objects where there are any, and else a handle."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.parity.bridge import evaluate, r_function, r_name, robjects, to_r


def versions() -> dict[str, str]:
    """Return the versions of R and of its package NMF."""
    return {
        "R": from_r(evaluate("as.character(getRversion())")),
        "NMF": from_r(evaluate('as.character(utils::packageVersion("NMF"))')),
    }


def from_r(value: Any) -> Any:
    """Convert a value of R's. Numbers become doubles, and a vector of one a scalar."""
    r = robjects()

    def ask(question: str) -> Any:
        return r_function(question)(value)

    def names(found: Any) -> list[str] | None:
        return None if found is r.NULL else list(found)

    if value is r.NULL:
        return None
    if ask("is.factor")[0]:
        codes = np.maximum(np.array(ask("as.integer")), 0) - 1
        factor = pd.Categorical.from_codes(codes, pd.Index(list(ask("levels"))))
        return pd.Series(factor, names(ask("names")))
    if ask("is.data.frame")[0]:
        table = {name: np.atleast_1d(from_r(column)) for name, column in value.items()}
        return pd.DataFrame(table, list(ask("rownames")))
    if not ask("is.atomic")[0]:
        return Handle(value)
    flat = np.array(list(value)) if ask("is.character")[0] else np.array(ask("as.double"))
    if ask("is.matrix")[0]:
        matrix = flat.reshape(tuple(ask("dim")), order="F")
        rows, columns = names(ask("rownames")), names(ask("colnames"))
        return pd.DataFrame(matrix, rows, columns) if rows or columns else matrix
    if labels := names(ask("names")):
        return pd.Series(flat, labels)
    return flat.item() if len(flat) == 1 else flat


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Call an R function with Python's values and pynmfr's argument names."""
    if "data" in keywords:  # R finds a formula's variables in its environment
        variables = r_function("list2env")(to_r(keywords.pop("data")))
        arguments = Handle(r_function("as.formula")(arguments[0], variables)), *arguments[1:]
    keywords = {r_name(name): to_r(value) for name, value in keywords.items()}
    return from_r(function(*map(to_r, arguments), **keywords))


class Handle:
    """An R object, with its slots and elements as attributes and Python's subsetting."""

    def __init__(self, r_object: Any) -> None:
        self.object = r_object

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return call(self.object, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("shape", "T", "pData", "exprs"):
            return call(r_function({"shape": "dim", "T": "t"}.get(name, name)), self)
        is_slot = call(r_function("isS4"), self) and call(r_function(".hasSlot"), self, name)
        return call(r_function("slot" if is_slot else "[["), self, name)

    def __len__(self) -> int:
        return int(call(r_function("length"), self))

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return call(r_function("[["), self, key + 1 if isinstance(key, Integral) else key)
        chosen = [
            np.arange(int(size))[part] + 1 for size, part in zip(self.shape, key, strict=False)
        ]
        return call(r_function("["), self, *chosen)


to_r.register(Handle, lambda handle: handle.object)


@to_r.register
def _(values: pd.Series):
    return to_r(values.array if values.dtype == "category" else values.to_numpy())


@to_r.register
def _(table: pd.DataFrame):
    names = r_function("list")(*(to_r(np.array(axis.astype(str), str)) for axis in table.axes))
    return r_function("structure")(to_r(table.to_numpy()), dimnames=names)


@to_r.register(list)
@to_r.register(tuple)
def _(items):
    """The entries of a dict among the items become named items of R's list."""
    dicts = [item for item in items if isinstance(item, dict)]
    if not dicts:
        return to_r.dispatch(object)(items)
    named = {r_name(key): to_r(value) for item in dicts for key, value in item.items()}
    return r_function("list")(*(to_r(i) for i in items if not isinstance(i, dict)), **named)
