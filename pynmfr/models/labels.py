"""Names of features, samples and components: finding by them, and putting them on."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import Floats, Integers

Names: TypeAlias = "pd.Index[Any] | None"
Matrix: TypeAlias = Floats | pd.DataFrame


def labelled(values: Floats, rows: Names, columns: Names) -> Matrix:
    """Wrap `values` in a DataFrame, without a copy, if either side has names."""
    if rows is None and columns is None:
        return values
    return pd.DataFrame(values, index=rows, columns=columns, copy=False)


def as_names(names: Any, count: int, what: str) -> Names:
    """Return `names` as an index, provided there are `count` of them."""
    if names is None:
        return None
    index = names if isinstance(names, pd.Index) else pd.Index(np.atleast_1d(names).tolist())
    if len(index) != count:
        raise NMFValueError(f"{len(index)} names were given for {count} {what}.")
    return index


def component_names(names: Names) -> Names:
    """Drop labels that only count the components, from 0 or from 1."""
    if names is None or any(names.equals(pd.RangeIndex(i, i + len(names))) for i in (0, 1)):
        return None
    return names


def reordering(names: Names, wanted: Names) -> Integers | None:
    """If `names` are just the `wanted` ones in another order, return how to put them in it."""
    if names is None or wanted is None or len(names) != len(wanted) or names.equals(wanted):
        return None
    if not (names.is_unique and wanted.is_unique and wanted.isin(names).all()):
        return None
    return names.get_indexer(wanted)


def refuse_reordered(names: Names, wanted: Names, what: str) -> None:
    """Items are paired by position, as in R. Their labels can show that to be a mistake."""
    if reordering(names, wanted) is not None:
        raise NMFValueError(
            f"The {what} have the same labels on both sides, but in another order. "
            "Put them in the same order, for instance with .loc."
        )


def pick(names: Names, chosen: Integers) -> Names:
    """Return the chosen names, if there are any."""
    return None if names is None else names[chosen]


def label_at(names: Names, position: int) -> str:
    """Name an item for a message: by its label, or else by its position."""
    return str(position) if names is None else repr(names[[position]].tolist()[0])


def listed(names: Names, chosen: Sequence[int] | Integers, most: int = 5) -> str:
    """Name the first few chosen items for a message."""
    more = f" and {len(chosen) - most} more" if len(chosen) > most else ""
    return ", ".join(label_at(names, position) for position in chosen[:most]) + more


def positions(key: Any, count: int, names: Names, what: str) -> Integers:
    """Resolve a slice, a mask, positions from 0 or names to an array of positions."""
    wanted = key if isinstance(key, slice) else np.atleast_1d(key)
    if not isinstance(wanted, slice) and wanted.size == 0:
        return np.zeros(0, np.int64)
    if isinstance(wanted, slice) or wanted.dtype.kind not in "OUT":
        try:
            return np.arange(count)[wanted].ravel()
        except (IndexError, TypeError) as error:
            raise NMFValueError(f"Cannot choose among {count} {what}s: {error}.") from None
    if names is None:
        raise NMFValueError(f"The {what}s have no names; choose them by position.")
    absent = np.flatnonzero(~pd.Index(wanted).isin(names))
    if len(absent):
        raise NMFValueError(f"There is no {what} named {listed(pd.Index(wanted), absent)}.")
    return names.get_indexer_for(pd.Index(wanted))


def aligned(values: Any, names: Any) -> Any:
    """Put a Series in the order of `names`, if these are real labels and it has them all."""
    if not isinstance(names, pd.Index) or isinstance(names, pd.RangeIndex):
        return values
    if not isinstance(values, pd.Series) or values.index.equals(names):
        return values
    places = values.index.get_indexer(names) if values.index.is_unique else None
    return values if places is None or (places < 0).any() else values.iloc[places]


def as_factor(values: Any, name: str) -> "pd.Categorical[Any]":
    """Accept a vector of labels. Text levels sort as in R's usual locales: a, A, b, B."""
    if np.ndim(values) != 1:
        raise NMFTypeError(
            f"{name} must be a vector of labels, not of the shape {np.shape(values)}."
        )
    factor: pd.Categorical[Any] = pd.Categorical(values)
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return factor
    levels = factor.categories.tolist()
    if not all(isinstance(level, str) for level in levels):
        return factor
    return factor.reorder_categories(
        sorted(levels, key=lambda level: (level.lower(), level.swapcase()))
    )
