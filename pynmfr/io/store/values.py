"""The codecs of Python's, NumPy's and pandas' values: what labels and tables are made of."""

import datetime as dt
from abc import ABC
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

_WITH_OWN_CODEC = (pd.CategoricalDtype, pd.IntervalDtype, pd.DatetimeTZDtype)


class Codec(NamedTuple):
    """How a kind of value is taken apart for saving, and put together again."""

    cls: Any
    parts: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]  # takes the parts by name


def attributes(cls: Any, names: str, build: Callable[..., Any] | None = None) -> Codec:
    """Describe a class by the attributes from which it is built."""
    return Codec(cls, lambda x: {name: getattr(x, name) for name in names.split()}, build or cls)


def _as_text(cls: Any, parse: Callable[[str], Any] | None = None) -> Codec:
    """Describe a class whose values can be read back from their `str`."""
    return Codec(cls, lambda x: {"text": str(x)}, lambda text: (parse or cls)(text))


def _zone_parts(zone: Any) -> dict[str, Any]:
    """Name a zone of zoneinfo, pytz or dateutil. Any other keeps its fixed offset, or is UTC."""
    file = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    with suppress(KeyError, ValueError):
        name = getattr(zone, "key", None) or getattr(zone, "zone", None) or file
        return {"zone": ZoneInfo(name).key}
    return {"zone": zone.utcoffset(None) or dt.timedelta()}


def _zone(zone: str | dt.timedelta) -> dt.tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(zone)


def _in_zone(utc: Any, zone: dt.tzinfo | None) -> Any:
    """Put a Timestamp, or an array of them, in the zone that pandas itself has by that name."""
    return utc if zone is None else utc.tz_localize("UTC").tz_convert(getattr(zone, "key", zone))


def _moment_parts(moment: dt.datetime) -> dict[str, Any]:
    """A moment in a zone is saved in UTC, since its local time may occur twice."""
    utc = moment.astimezone(dt.UTC) if moment.tzinfo else moment
    return {"text": utc.isoformat(), "zone": moment.tzinfo}


def _moment(text: str, zone: dt.tzinfo | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(zone) if zone else moment


def _objects(items: list[Any]) -> Any:
    return np.fromiter(items, object, len(items))


def _column_parts(column: Any) -> dict[str, Any]:
    """Describe the values of a Series or an Index."""
    if isinstance(column.dtype, _WITH_OWN_CODEC):
        return {"values": column.array, "dtype": None}
    is_array = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "OV"
    values = column.to_numpy() if is_array else column.tolist()
    return {"values": values, "dtype": str(column.dtype)}


def _column(values: Any, dtype: str | None) -> "pd.Series[Any]":
    """Restore a column. If this pandas lacks its type, its values stay plain objects."""
    if not isinstance(values, list):
        return pd.Series(values)
    # Without pyarrow, pandas 2 raises a NameError for its types.
    with suppress(TypeError, ValueError, ImportError, NameError, NotImplementedError):
        known = pd.api.types.pandas_dtype(dtype)
        # Before pandas 3, "str" is NumPy's type, which would turn a missing value into "nan".
        if not isinstance(known, np.dtype):
            return pd.Series(values, dtype=known)
    return pd.Series(_objects(values), dtype=object)


def _index_parts(index: Any) -> dict[str, Any]:
    regular = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None
    frequency = {"freq": index.freqstr} if regular else {}
    return _column_parts(index) | {"name": index.name} | frequency


def _index(values: Any, dtype: str | None, name: Any, freq: str | None = None) -> Any:
    column: Any = _column(values, dtype)
    index: Any = pd.Index(column, column.dtype, name=name, tupleize_cols=False)
    if freq:
        with suppress(ValueError):  # the name of a frequency leaves out a calendar's holidays
            index.freq = freq
    return index


def _frame_parts(frame: pd.DataFrame) -> dict[str, Any]:
    """List the columns. Those of one numeric type are the rows of one array, which is quicker."""
    kind, *others = set(frame.dtypes) or [None]
    if isinstance(kind, np.dtype) and kind.kind in "biuf" and not others:
        values: Any = frame.to_numpy().T
    else:
        values = [column.reset_index(drop=True) for _, column in frame.items()]
    return {"index": frame.index, "columns": frame.columns, "values": values}


def _frame(index: Any, columns: Any, values: Any) -> pd.DataFrame:
    cells = dict(enumerate(values)) if isinstance(values, list) else values.T
    frame = pd.DataFrame(cells, pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


class _Sparse(ABC):  # noqa: B024
    """Any of SciPy's sparse matrices, recognised without the time that importing them takes."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return other.__module__.startswith("scipy.sparse.") and hasattr(other, "tocoo")


def _sparse(values: Any, places: Any, shape: Any) -> Any:
    from scipy.sparse import coo_array

    return coo_array((values, places), shape).tocsr()


def _collection(cls: Any, build: Any) -> Codec:
    return Codec(cls, lambda x: {"items": list(x)}, lambda items: build(items))


# A subclass comes before its base. A codec of the class `()` only reads older files.
VALUES: dict[str, Codec] = {
    "float": _as_text(float),
    "complex": _as_text(complex),
    "decimal": _as_text(Decimal),
    "fraction": _as_text(Fraction),
    "uuid": _as_text(UUID),
    "path": _as_text(PurePath, Path),
    "bytes": Codec(bytes, lambda x: {"text": x.hex()}, lambda text: bytes.fromhex(text)),
    "tuple": _collection(tuple | range, tuple),
    "set": _collection(set, set),
    "frozenset": _collection(frozenset, frozenset),
    "dict": Codec(
        dict, lambda x: {"items": [[*pair] for pair in x.items()]}, lambda items: dict(items)
    ),
    "NA": Codec(type(pd.NA), lambda _: {}, lambda: pd.NA),
    "time": _as_text(type(pd.NaT), pd.Timestamp),
    "time zone": Codec(dt.tzinfo, _zone_parts, _zone),
    "timestamp": attributes(
        pd.Timestamp, "asm8 tz", lambda asm8, tz: _in_zone(pd.Timestamp(asm8), tz)
    ),
    "datetime": Codec(dt.datetime, _moment_parts, _moment),
    "date": _as_text(dt.date, dt.date.fromisoformat),
    "time of day": attributes(dt.time, "hour minute second microsecond tzinfo"),
    "duration": attributes(pd.Timedelta, "asm8", lambda asm8: pd.Timedelta(asm8)),
    "timedelta": attributes(dt.timedelta, "days seconds microseconds"),
    "period": attributes(
        pd.Period, "ordinal freqstr", lambda ordinal, freqstr: pd.Period(None, freqstr, ordinal)
    ),
    "interval": attributes(pd.Interval, "left right closed"),
    "NumPy scalar": Codec(
        np.datetime64 | np.timedelta64 | np.inexact,
        lambda x: {"array": np.asarray(x)},
        lambda array: array[()],
    ),
    "sparse matrix": Codec(
        _Sparse,
        lambda x: {"values": (cells := x.tocoo()).data, "places": cells.coords, "shape": x.shape},
        _sparse,
    ),
    "masked array": attributes(np.ma.MaskedArray, "data mask"),
    "object array": Codec(
        np.ndarray,
        lambda x: {"items": x.ravel().tolist(), "shape": x.shape},
        lambda items, shape: _objects(items).reshape(shape),
    ),
    "categorical": attributes(
        pd.Categorical, "codes categories ordered", pd.Categorical.from_codes
    ),
    "intervals": attributes(
        pd.arrays.IntervalArray, "left right closed", pd.arrays.IntervalArray.from_arrays
    ),
    "timestamps": Codec(
        pd.arrays.DatetimeArray,
        lambda x: {"utc": x.to_numpy(f"datetime64[{x.unit}]"), "zone": x.tz},
        lambda utc, zone: _in_zone(pd.array(utc), zone),
    ),
    "pandas array": Codec(
        pd.api.extensions.ExtensionArray,
        lambda x: _column_parts(pd.Series(x)),
        lambda values, dtype: _column(values, dtype).array,
    ),
    "range index": attributes(pd.RangeIndex, "start stop step name"),
    "levels": Codec(
        pd.MultiIndex,
        lambda x: {"levels": list(x.levels), "codes": list(x.codes), "names": list(x.names)},
        pd.MultiIndex,
    ),
    "multi index": attributes((), "arrays", pd.MultiIndex.from_arrays),
    "index": Codec(pd.Index, _index_parts, _index),
    "series": Codec(
        pd.Series,
        lambda x: _column_parts(x) | {"index": x.index, "name": x.name},
        lambda values, dtype, index, name: _column(values, dtype).set_axis(index).rename(name),
    ),
    "frame": Codec(pd.DataFrame, _frame_parts, _frame),
}
