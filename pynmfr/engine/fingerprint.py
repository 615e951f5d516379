"""Digests of a call's data and arguments, the same in every process and on every machine."""

import dis
import hashlib
import inspect
import logging
from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.data.stored import SLAB_CELLS
from pynmfr.data.table import Table, as_table, is_sparse
from pynmfr.target.remote import on_workers

# Checkpoints on disk depend on this, and on every byte that is hashed below.
_ITEMS_A_DIGEST = 512


def _cell_digests(table: Table, axis: int) -> bytes:
    """Hash the values a few items at a time, so that the size of the slabs does not matter."""
    by_item = (table.cells.T if axis else table.cells).tocsr() if table.is_sparse else None
    digests = []
    for first in range(0, table.shape[axis], _ITEMS_A_DIGEST):
        span = slice(first, first + _ITEMS_A_DIGEST)
        if by_item is None:
            parts = [table.block(columns=span).T if axis else table.block(rows=span)]
        else:
            rows = by_item[span]
            parts = [rows.indptr, rows.indices, rows.data]
        digest = hashlib.sha256()
        for part in parts:
            digest.update(np.ascontiguousarray(part, "<f8").data)
        digests.append(digest.digest())
    return b"".join(digests)


def of_table(table: Table, axis: int, client: Any = None) -> str:
    """Return a digest of the values and labels, reading along `axis`, on any `client`'s workers."""
    hashed = partial(_cell_digests, axis=axis)
    if client:
        parts = client.gather(on_workers(client, table, axis, hashed, _ITEMS_A_DIGEST)[1])
    elif table.is_stored:
        spans = table.cells.spans(axis, SLAB_CELLS, _ITEMS_A_DIGEST)
        parts = [hashed(table.slab(axis, span)) for span in spans]
    else:
        parts = [hashed(table)]
    return of_value([b"".join(parts), table.shape, table.rows, table.columns])


def is_users(function: Any) -> bool:
    return not (getattr(function, "__module__", None) or "").startswith("pynmfr.")


def _names_in(code: Any) -> Iterator[tuple[str, bool]]:
    """Yield each name in the code, and whether it is a global's and not, say, an attribute's."""
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    read = {step.argval for step in dis.get_instructions(code) if step.opname in loads}
    yield from ((name, name in read) for name in code.co_names)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names_in(inner)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return None


def _parts_of_function(function: Any) -> list[Any]:
    """List a function's code, and what it reads from around it in its own module."""
    names = list(_names_in(function.__code__))
    own: dict[str, Any] = {name: None for name, _ in names}
    for name in {name for name, is_global in names if is_global}:
        value = function.__globals__.get(name)
        foreign = callable(value) and getattr(value, "__module__", None) != function.__module__
        if not foreign or isinstance(value, partial):
            own[name] = value
        elif (real_name := getattr(value, "__name__", type(value).__name__)) != name:
            own[name] = real_name  # as in ``loss = np.square``
        else:
            del own[name]
    closure = list(map(_contents, function.__closure__ or ()))
    return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, own]


def _parts(value: Any) -> list[Any] | bytes:
    """Return the bytes of a plain value, or else the values that it is made of."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, str | bytes | Number):
        return repr(value).encode()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return repr(value.shape).encode() + np.asarray(value, "<f8").tobytes()
    if isinstance(value, pd.Index | np.ndarray | pd.Categorical):
        return repr(list(map(str, value.tolist()))).encode()
    if isinstance(value, pd.Series):
        return [value.index, value.to_numpy(), getattr(value.dtype, "categories", None)]
    if isinstance(value, pd.DataFrame):
        return [value.columns, *(column for _, column in value.items())]
    if is_sparse(value):
        return [of_table(as_table(value, "An argument"), 0)]
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple | range | set | frozenset):
        return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    if inspect.iscode(value):
        return [value.co_code, value.co_consts, value.co_names]
    if inspect.isfunction(value) and is_users(value):
        return _parts_of_function(value)
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, logging.Logger):  # it changes with use, and leads to every other one
        return [value.name]
    if hasattr(value, "__name__"):  # a class, a module, or a function of ours or in machine code
        return [value.__name__, getattr(value, "__wrapped__", None)]
    if hasattr(value, "__dict__"):
        state = vars(value)
    elif " at 0x" not in str(value):
        return [type(value), str(value)]
    elif (state := object.__getstate__(value)) is None:  # it has no slots either
        return [type(value), None]
    return [type(value), state, getattr(type(value), "__call__", None)]  # noqa: B004


def of_value(value: Any, within: tuple[int, ...] = ()) -> str:
    """Return a digest of an argument. That of a user's function changes with its code."""
    parts = b"itself" if id(value) in within else _parts(value)
    if isinstance(parts, list):
        parts = f"({','.join(of_value(part, (*within, id(value))) for part in parts)})".encode()
    return hashlib.sha256(parts).hexdigest()
