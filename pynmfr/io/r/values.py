"""R's values as inert data, and their counterparts in NumPy and pandas."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.extras import MissingExtra
from pynmfr.common.memory import fits_in_memory
from pynmfr.common.types import Floats
from pynmfr.data.labels import Names, as_factor, labelled
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.rbase.names import unique_names

NUMERIC = ("logical", "integer", "double")
INTEGER_NA = -(2**31)
_DOUBLE_NA = np.int64(0x7FF8_0000_0000_07A2).view(np.float64)  # a NaN that ends in 1954
_TIME_UNITS = {"Date": "D", "POSIXct": "s"}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


@dataclass(frozen=True, eq=False)
class RValue:
    """An R object. The slots of an S4 object are its attributes.

    `data` is a flat array (or a range) for numbers, a list for "character" and "list",
    and a dict for "environment". Functions and calls are of the kind "code" and hold nothing.
    """

    kind: str
    data: Any = ()
    attributes: dict[str, "RValue"] = field(default_factory=dict)

    def __getitem__(self, attribute: str) -> "RValue":
        return self.attributes.get(attribute, NULL)

    @property
    def r_class(self) -> str:
        """The first class, or else the type."""
        return str(self["class"].data[0]) if self["class"].data else self.kind

    def items(self) -> dict[str, "RValue"]:
        """Return the elements of a list under their names, or else their positions from 1."""
        names = self["names"].data or [""] * len(self.data)
        keys = unique_names([name or str(position) for position, name in enumerate(names, 1)])
        return dict(zip(keys, self.data, strict=True))


NULL = RValue("NULL")


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report whatever a file's contents make go wrong as a fault of that file."""
    opening = f"Cannot read {os.fspath(path)!r}"
    try:
        yield
    except MissingExtra:
        raise
    except NMFValueError as error:
        raise NMFValueError(f"{opening}: {error}") from error
    except RecursionError:
        raise NMFValueError(f"{opening}: its objects are nested too deeply.") from None
    except Exception as error:  # rdata and the decompressors raise every kind, assertions too
        cause = getattr(error, "strerror", None) or f"it is truncated or corrupt ({error!r})"
        raise NMFValueError(f"{opening}: {cause}.") from error


def require_declared_size(count: int, size: int) -> None:
    """Refuse a declared number of items, each of `size` bytes, that memory cannot hold."""
    if count < 0 or not fits_in_memory(count * size):
        raise NMFValueError(f"it declares a size of {count:,}, which is impossible to hold here.")


def numbers(x: RValue) -> Floats:
    """Return a numeric vector as floats, with NaN for NA."""
    if x.kind not in NUMERIC:
        raise NMFValueError(f"it has {x.kind} values where numbers are needed.")
    if isinstance(x.data, range):
        require_declared_size(len(x.data), 8)
        return np.arange(x.data.start, x.data.stop, x.data.step, dtype=np.float64)
    if "integer64" in x["class"].data:  # the package bit64 keeps its integers in doubles
        whole = x.data.view(np.int64)
        return np.where(whole == np.iinfo(np.int64).min, np.nan, whole)
    # R's own NA is a signalling NaN, on which NumPy's arithmetic warns.
    missing = np.isnan(x.data) if x.kind == "double" else x.data == INTEGER_NA
    return np.where(missing, np.nan, x.data)


def names_of(x: RValue) -> Names:
    """Return a vector of names as an index, or None if there are none."""
    return pd.Index(["NA" if name is None else name for name in x.data]) if x.data else None


def matrix_parts(x: RValue) -> tuple[Floats, Names, Names]:
    """Return the values, the row names and the column names of a matrix."""
    if kinds := {*x["class"].data} & {*_TIME_UNITS, "difftime", "factor"}:
        raise NMFValueError(f"its matrix holds values of the class {kinds.pop()!r}, not numbers.")
    rows, columns = map(int, x["dim"].data)
    if min(rows, columns) < 0 or rows * columns != len(x.data):
        raise NMFValueError(f"it declares a size of {rows:,} x {columns:,} for other data.")
    row_names, column_names = map(names_of, x["dimnames"].data or (NULL, NULL))
    return numbers(x).reshape((rows, columns), order="F"), row_names, column_names


def as_column(x: RValue) -> Any:
    """Return a vector as a column of a data frame."""
    if x.kind == "character":
        return x.data
    if x.kind == "list":
        return [python_value(item) for item in x.data]
    values = numbers(x)
    if "levels" in x.attributes:
        codes = np.nan_to_num(values).astype(np.int64) - 1
        levels = ["NA" if level is None else level for level in x["levels"].data]
        return pd.Categorical.from_codes(codes, pd.Index(levels), x.r_class == "ordered")
    for kind in _TIME_UNITS.keys() & x["class"].data:
        times = pd.to_datetime(values, unit=_TIME_UNITS[kind])  # type: ignore[call-overload]
        return times if kind == "Date" else times.tz_localize("UTC")
    if x.r_class == "difftime":
        return pd.to_timedelta(values * _SECONDS[x["units"].data[0]], "s")
    if x.r_class == "integer64" and not np.isnan(values).any():
        return x.data.view(np.int64)
    if x.kind == "double" or np.isnan(values).any():
        return values
    return values.astype(bool if x.kind == "logical" else np.int64)


def data_frame(x: RValue) -> pd.DataFrame:
    """Return a data frame, with its factors as categoricals."""
    if any(len(column["dim"].data) > 1 or column.r_class == "data.frame" for column in x.data):
        raise NMFValueError("a column of its data frame is itself a table.")
    rows = x["row.names"]
    if rows.kind == "character":
        index = names_of(rows)
    elif len(rows.data) == 2 and rows.data[0] == INTEGER_NA:  # R's shorthand for 1 to n
        index = pd.RangeIndex(abs(int(rows.data[1])))
    else:
        index = pd.Index(numbers(rows).astype(np.int64).astype(str)) if len(rows.data) else None
    frame = pd.DataFrame(dict(enumerate(map(as_column, x.data))), index)
    return frame.set_axis(list(x["names"].data), axis=1)


def python_value(x: RValue) -> Any:
    """Return a parameter or an entry of `misc` for Python. Code and S4 objects become None."""
    if x.r_class == "data.frame":
        return data_frame(x)
    if x.kind in NUMERIC and len(x["dim"].data) == 2:
        return labelled(*matrix_parts(x))
    if x.kind == "list" and x["names"].data:
        return {name: python_value(item) for name, item in x.items().items()}
    if x.kind not in (*NUMERIC, "character", "list"):
        return None
    values = as_column(x)
    return pd.Series(values).item() if len(values) == 1 and x.kind != "list" else values


def r_strings(values: Iterable[Any], **attributes: RValue) -> RValue:
    """Make a character vector."""
    listed = values.tolist() if isinstance(values, pd.Index) else values  # slow to iterate
    return RValue("character", [str(value) for value in listed], attributes)


def r_numbers(values: Any, **attributes: RValue) -> RValue:
    """Make a logical, integer or double vector, whichever holds the values."""
    flat = np.ravel(values, order="F")
    if flat.dtype.kind in "biu" and ((flat > INTEGER_NA) & (flat < 2**31)).all():
        kind = "logical" if flat.dtype.kind == "b" else "integer"
        return RValue(kind, flat.astype(np.int32), attributes)
    return RValue("double", flat.astype(np.float64), attributes)


def r_list(items: Mapping[str, RValue], **attributes: RValue) -> RValue:
    """Make a named list."""
    names = {"names": r_strings(items)} if items else {}
    return RValue("list", list(items.values()), names | attributes)


def r_matrix(values: Any, rows: Names = None, columns: Names = None) -> RValue:
    """Make a matrix, or an array."""
    attributes = {"dim": r_numbers(values.shape)}
    if rows is not None or columns is not None:
        sides = [NULL if side is None else r_strings(side) for side in (rows, columns)]
        attributes["dimnames"] = RValue("list", sides)
    if values.dtype.kind in "biuf":
        return r_numbers(values, **attributes)
    cells = r_vector(pd.Series(np.ravel(values, order="F")))
    return RValue(cells.kind, cells.data, attributes)


def _r_factor(values: "pd.Series[Any]") -> RValue:
    factor = as_factor(values, "A column")
    codes = np.where(factor.codes < 0, INTEGER_NA, factor.codes.astype(np.int32) + 1)
    classes = r_strings(["ordered", "factor"] if factor.ordered else ["factor"])
    return RValue("integer", codes, {"levels": r_strings(factor.categories), "class": classes})


def r_vector(values: "pd.Series[Any]") -> RValue:
    """Make a vector of numbers, times or text, or a factor. Times without a zone are in UTC."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _r_factor(values)
    missing = values.isna().to_numpy()
    if values.dtype == object:
        values = values.convert_dtypes()
    if values.dtype.kind == "f":
        return RValue("double", np.where(missing, _DOUBLE_NA, values.to_numpy(float, na_value=0)))
    if values.dtype.kind in "biu":
        vector = r_numbers(values.to_numpy(values.dtype.type, na_value=0))
        vector.data[missing] = _DOUBLE_NA if vector.kind == "double" else INTEGER_NA
        return vector
    if values.dtype.kind == "M":
        seconds = (pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        if values.dt.tz is None and not (seconds % _SECONDS["days"]).any():
            days = r_vector(seconds / _SECONDS["days"]).data
            return RValue("double", days, {"class": r_strings(["Date"])})
        kind = {"class": r_strings(["POSIXct", "POSIXt"]), "tzone": r_strings(["UTC"])}
        return RValue("double", r_vector(seconds).data, kind)
    if not all(map(pd.api.types.is_scalar, items := values.tolist())):
        raise NMFTypeError("Cells that hold several values cannot be saved for R.")
    texts = [None if absent else str(item) for item, absent in zip(items, missing, strict=True)]
    return RValue("character", texts)


def _r_covariate(column: "pd.Series[Any]") -> RValue:
    return r_numbers(column.to_numpy()) if column.dtype.kind in "biuf" else _r_factor(column)


def r_data_frame(
    frame: pd.DataFrame, rows: Names = None, vector: Callable[[Any], RValue] = _r_covariate
) -> RValue:
    """Make a data frame. By default its rows are numbered, and its text becomes factors."""
    attributes = {
        "names": r_strings(frame.columns),
        "row.names": r_numbers(np.arange(1, len(frame) + 1))
        if rows is None
        else r_strings(unique_names([*map(str, rows)])),  # R allows no repeats
        "class": r_strings(["data.frame"]),
    }
    return RValue("list", [vector(column) for _, column in frame.items()], attributes)


def r_value(value: Any, name: str) -> RValue:
    """Make a parameter, or an entry of `misc`. What R cannot hold becomes NULL, with a warning."""
    if value is None:
        return NULL
    if isinstance(value, str):
        return r_strings([value])
    if isinstance(value, Mapping):
        return r_list({str(key): r_value(item, str(key)) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return RValue("list", [r_value(item, name) for item in value])
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.ndim > 2:
        warn(f"R cannot hold {name!r}, a {type(value).__name__}; it is saved as NULL.")
        return NULL
    if isinstance(value, pd.DataFrame):
        return r_matrix(array, value.index, value.columns)
    return r_matrix(array) if array.ndim == 2 else r_numbers(array)
