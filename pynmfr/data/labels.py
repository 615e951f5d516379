"""Names of features, samples and components: pairing and finding by them, putting them on."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFTypeError, NMFValueError

Names: TypeAlias = "pd.Index[Any] | None"
Matrix: TypeAlias = Floats | pd.DataFrame
T = TypeVar("T")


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


def real_labels(names: Names) -> Names:
    """Return `names`, unless they are only the numbers from 0 that pandas gives by default."""
    is_default = isinstance(names, pd.RangeIndex) and (names.start, names.step) == (0, 1)
    return None if names is None or is_default or not len(names) else names


def unless_numbered(names: Names) -> Names:
    """Return `names`, unless they are a range from 0 or from 1, which R would not have at all."""
    return component_names(names) if isinstance(names, pd.RangeIndex) else names


def preferred(first: Names, second: Names) -> Names:
    """Return the `first` labels, unless only the `second` are real labels."""
    if real_labels(first) is None and real_labels(second) is not None:
        return second
    return second if first is None else first


def of_length(names: Names, count: int) -> Names:
    """Return `names` if there are `count` of them: otherwise they cannot be of the same items."""
    return names if names is not None and len(names) == count else None


def _coded(given: "pd.Index[Any]", wanted: "pd.Index[Any]") -> tuple[Integers, Integers]:
    """Number the labels of both sides alike, whatever their types."""
    both = np.concatenate([names.to_flat_index().to_numpy(object) for names in (given, wanted)])
    codes = pd.factorize(both, use_na_sentinel=False)[0]
    return codes[: len(given)], codes[len(given) :]


def _numbers(names: "pd.Index[Any]") -> Integers | None:
    """Return labels that are all whole numbers, whether or not they are spelt as text."""
    if names.inferred_type in ("integer", "string"):
        with suppress(ValueError, TypeError, OverflowError):
            return names.astype(np.int64).to_numpy()
    return None


def _is_count(numbers: Integers | None) -> bool:
    """Tell whether these are 0, 1, 2 and so on, or 1, 2, 3."""
    if numbers is None or not len(numbers):
        return False
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _by_number(given: Names, wanted: Names) -> Integers | None:
    """Pair a side that counts its items with one that has the same numbers in another order."""
    if given is None or wanted is None or len(given) != len(wanted):
        return None
    have, want = _numbers(given), _numbers(wanted)
    if have is None or want is None or _is_count(have) == _is_count(want):
        return None
    if not np.array_equal(np.sort(have), np.sort(want)):
        return None
    order: Integers = np.argsort(have)[want - want.min()]
    return order


def _is_unnamed(given: "pd.Index[Any]", wanted: "pd.Index[Any]") -> bool:
    """Tell whether a side only counts its items, as an AnnData without names does.

    Beside other numbers it does name them: "0" to "29" and "30" to "59" are two halves of a set.
    """
    numbered = [numbers for numbers in map(_numbers, (given, wanted)) if numbers is not None]
    return bool(numbered) and all(map(_is_count, numbered))


def share_labels(first: Names, second: Names) -> bool:
    """Tell whether the two sides have a label in common."""
    if _by_number(first, second) is not None:
        return True
    first, second = real_labels(first), real_labels(second)
    if first is None or second is None:
        return False
    return first.equals(second) or bool(np.isin(*_coded(first, second)).any())


def pairing(
    given: Names, wanted: Names, name: str, items: str, extra: bool = False, as_in_r: bool = False
) -> Integers | None:
    """Pair the items of an argument with the `wanted` ones. This is the only rule for it.

    The same labels in any order pair by label. Items pair by position if one side has no
    labels, or if both have some in common, each at the same position. Anything else is refused.

    Parameters
    ----------
    given, wanted : Index or None
        The argument's labels, and those to follow.
    name, items : str
        What to call the argument and its items in a message.
    extra : bool
        Whether the argument may hold more labels than are wanted, as an annotation may.
    as_in_r : bool
        Also pair by position if no label is in common. This is only for an argument that R has
        in the same call, and pairs so: such labels are often the same items, spelt and sorted
        in another way.

    Returns
    -------
    ndarray or None
        The position in `given` of each wanted item, or None to pair by position.
    """
    if given is None or wanted is None or given.equals(wanted):
        return None
    if (order := _by_number(given, wanted)) is not None:
        return order
    if real_labels(given) is None or real_labels(wanted) is None:
        return None
    have, want = _coded(given, wanted)
    needed, found = np.isin(have, want), np.isin(want, have)
    if not (found.any() or as_in_r or _is_unnamed(given, wanted)):
        raise NMFValueError(
            f"Cannot pair {name} with the {items}, as no label is in both: it has "
            f"{label_at(given, 0)} where they have {label_at(wanted, 0)}. If these are the same "
            "items, spell them alike, or drop the labels to pair by position. Or is one transposed?"
        )
    if not found.any() or (len(have) == len(want) and (have == want)[needed | found].all()):
        return None
    mismatched = {
        "it lacks {}": wanted[~found],
        "it also has {}": given[~needed & (not (extra and found.all()))],
        "{} repeats": given[needed & pd.Index(have).duplicated()],
        f"{{}} repeats among the {items}": wanted[found & pd.Index(want).duplicated()],
    }
    if faults := [
        text.format(listed(names.unique(), range(names.nunique(dropna=False))))
        for text, names in mismatched.items()
        if len(names)
    ]:
        raise NMFValueError(
            f"Cannot pair {name} with the {items} by label: {'; '.join(faults)}. "
            "Make the labels agree, or drop them to pair by position."
        )
    place = np.zeros(have.max() + 1, np.int64)
    place[have] = np.arange(len(have))
    return place[want]


def to_follow(given: Names, wanted: Sequence[Names]) -> Sequence[Names]:
    """Of the labels of arguments that are already paired, prefer those that `given` shares."""
    if len(wanted) == 1:
        return wanted
    return [names for names in wanted if share_labels(given, names)] or wanted


def in_order(
    values: T, name: str, items: str, *wanted: Names, extra: bool = False, as_in_r: bool = False
) -> T:
    """Put a Series, or a DataFrame's rows, in the `wanted` order. All else has no labels.

    Several `wanted` are those of arguments that are already paired, of which any may be the
    one that has labels in common with `values`.
    """
    result: Any = values
    if isinstance(values, pd.Series | pd.DataFrame):
        for names in to_follow(values.index, wanted):
            if (order := pairing(result.index, names, name, items, extra, as_in_r)) is not None:
                result = result.iloc[order]
    return result  # type: ignore[no-any-return]


def already_paired(frame: pd.DataFrame, names: Names) -> pd.DataFrame:
    """Index rows that are in the order of `names`, so that no later pairing moves them.

    The default index serves, unless `names` are its numbers in another order.
    """
    frame = frame.reset_index(drop=True)
    if names is None or _by_number(frame.index, names) is None:
        return frame
    return frame.set_axis(names)


def pick(names: Names, chosen: Integers) -> Names:
    """Return the chosen names, if there are any. The start of a default index stays one."""
    if names is None:
        return None
    is_start = np.array_equal(chosen, np.arange(len(chosen)))
    return names[: len(chosen)] if is_start else names[chosen]


def label_at(names: Names, position: int) -> str:
    """Name an item for a message: by its label, or else by its position."""
    return str(position) if names is None else repr(names[[position]].tolist()[0])


def listed(names: Names, chosen: Sequence[int] | Integers, most: int = 5) -> str:
    """Name the first few chosen items for a message."""
    more = f" and {len(chosen) - most} more" if len(chosen) > most else ""
    return ", ".join(label_at(names, position) for position in chosen[:most]) + more


def positions(key: Any, count: int, names: Names, what: str) -> Integers:
    """Resolve a slice, a mask, positions from 0 or names to an array of positions."""
    if isinstance(key, pd.Series) and key.dtype.kind == "b":
        key = in_order(key, "the mask", f"{what}s", names, extra=True, as_in_r=True)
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
    unknown = np.flatnonzero(~pd.Index(wanted).isin(names))
    if len(unknown):
        raise NMFValueError(f"There is no {what} named {listed(pd.Index(wanted), unknown)}.")
    return names.get_indexer_for(pd.Index(wanted))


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
