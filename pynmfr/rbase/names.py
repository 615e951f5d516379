"""R's rules for valid names, and for telling repeated names apart."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import flag
from pynmfr.errors import NMFTypeError

_RESERVED = {
    *("if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE"),
    *("NULL", "Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_"),
}


def unique_names(names: Sequence[str]) -> list[str]:
    """Tell repeated names apart as R does: "lee", "lee.1", "lee.2"."""
    taken, unique = set(names), []
    repeats: Counter[str] = Counter()
    for name in names:
        new = name
        while repeats[name] and (new := f"{name}.{repeats[name]}") in taken:
            repeats[name] += 1
        repeats[name] += 1
        taken.add(new)
        unique.append(new)
    return unique


def _spelt(name: Any) -> str:
    """Spell a name as R would, which has no 1.0 and no True."""
    if pd.isna(name):
        return "NA"
    if isinstance(name, bool | np.bool_):
        return str(name).upper()
    return f"{name:.15g}" if isinstance(name, float) else str(name)


def _valid(name: str) -> str:
    starts_well = name[:1].isalpha() or re.match(r"\.(?![0-9])", name)
    kept = "".join(c if c.isalpha() or c.isdecimal() or c == "_" else "." for c in name)
    kept = kept if starts_well else f"X{kept}"
    return f"{kept}." if kept in _RESERVED else kept


def make_names(names: Any, unique: bool = False) -> Any:
    """Make valid R names, as R's ``read.csv`` and ``data.frame`` do of the titles of columns.

    Whatever is no letter, digit or underscore becomes a dot. A name that cannot begin as it does
    gets an "X" in front, and a reserved word a dot behind.

    Parameters
    ----------
    names : str or sequence
        The labels, such as a DataFrame's columns.
    unique : bool, default False
        Number the repeats, as ``read.csv`` does. Names that were valid already come first.

    Returns
    -------
    list of str, or str
        One name for each that was given.

    See Also
    --------
    read_matrix : Leaves the labels as the file has them.

    Examples
    --------
    >>> make_names(["ALL_B-cell", "24h", "ALL_B.cell"], unique=True)
    ['ALL_B.cell.1', 'X24h', 'ALL_B.cell']
    """
    if names is None or np.ndim(names) > 1:
        raise NMFTypeError(f"names must be a sequence of labels, not {type(names).__name__}.")
    if isinstance(names, str) or not np.iterable(names):
        return _valid(_spelt(names))
    given = [*map(_spelt, names)]
    valid = [*map(_valid, given)]
    if flag(unique, "unique"):
        order = sorted(range(len(valid)), key=lambda k: valid[k] != given[k])
        for k, name in zip(order, unique_names([valid[k] for k in order]), strict=True):
            valid[k] = name
    return valid
