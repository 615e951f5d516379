"""Results as JSON and plain arrays: the contents of format 1.

Each value that JSON lacks becomes ``{"type": tag, **parts}``. The tags and the names of the
parts are the format. They stay as they are whatever becomes of the classes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.algorithms.fcnnls import NNLSFit
from pynmfr.analysis.held_out import CrossValidation
from pynmfr.analysis.stability import ConsensusBasis
from pynmfr.analysis.survey import NMFRank
from pynmfr.errors import NMFTypeError, warn
from pynmfr.models.collections import NMFList
from pynmfr.models.consensus_counts import ConsensusCounts
from pynmfr.models.factory import MODELS
from pynmfr.models.fits import NMFfit, NMFfitX1, NMFfitXn, Timing
from pynmfr.models.standard import AXES, NMFstd
from pynmfr.models.table import Table
from pynmfr.models.terms import Terms
from pynmfr.rbase.hclust import Dendrogram


class Codec(NamedTuple):
    cls: Any
    parts: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


def _attributes(cls: type, names: str, build: Callable[..., Any] | None = None) -> Codec:
    return Codec(cls, lambda x: {name: getattr(x, name) for name in names.split()}, build or cls)


def _column_parts(column: Any) -> dict[str, Any]:
    """Describe the values of a Series or an Index."""
    if column.dtype == "category":
        return {"values": pd.Categorical(column), "dtype": None}
    plain = isinstance(column.dtype, np.dtype) and column.dtype != object
    return {"values": column.to_numpy() if plain else column.tolist(), "dtype": str(column.dtype)}


def _model_parts(model: NMFstd) -> dict[str, Any]:
    if type(model) not in MODELS.values():
        raise NMFTypeError(f"A model of your own class, {type(model).__name__}, cannot be saved.")
    parts = {name: getattr(model, name) for name in (*AXES, "bterms", "cterms", "misc")}
    slots = {name: getattr(model, name) for name in model.slots}
    return {"kind": type(model).__name__, "W": model.w, "H": model.h, "slots": slots} | parts


def _model(kind: str, W: Any, H: Any, slots: dict[str, Any], **parts: Any) -> NMFstd:
    model = MODELS[kind](W, H, **slots)
    for name in *AXES, "bterms", "cterms", "misc":
        setattr(model, name, parts[name])
    return model


def _kept_runs(runs: list[NMFfit], runtime_all: Timing, callback: list[Any]) -> NMFfitXn:
    result = NMFfitXn(runs, runtime_all)
    result.callback = callback
    return result


def _frame(index: Any, columns: Any, values: list[Any]) -> pd.DataFrame:
    return (
        pd.DataFrame(dict(enumerate(values)), pd.RangeIndex(len(index)))
        .set_axis(index)
        .set_axis(columns, axis=1)
    )


_RUN = "model method seed rng distance track converged parameters runtime"
# A subclass comes before its base.
CODECS: dict[str, Codec] = {
    "timing": _attributes(Timing, "cpu elapsed"),
    "float": Codec(float, lambda x: {"text": repr(x)}, lambda text: float(text)),
    "tuple": Codec(tuple | range, lambda x: {"items": list(x)}, lambda items: tuple(items)),
    "dict": Codec(
        dict, lambda x: {"items": [[*pair] for pair in x.items()]}, lambda items: dict(items)
    ),
    "NA": Codec(type(pd.NA), lambda _: {}, lambda: pd.NA),
    "time": Codec(
        pd.Timestamp | type(pd.NaT), lambda x: {"text": str(x)}, lambda text: pd.Timestamp(text)
    ),
    "categorical": _attributes(
        pd.Categorical, "codes categories ordered", pd.Categorical.from_codes
    ),
    "range index": _attributes(pd.RangeIndex, "start stop step name"),
    "multi index": Codec(
        pd.MultiIndex,
        lambda x: {"arrays": [x.get_level_values(level) for level in range(x.nlevels)]},
        pd.MultiIndex.from_arrays,
    ),
    "index": Codec(
        pd.Index,
        lambda x: _column_parts(x) | {"name": x.name},
        lambda values, dtype, name: pd.Index(values, dtype, name=name, tupleize_cols=False),
    ),
    "series": Codec(
        pd.Series,
        lambda x: _column_parts(x) | {"index": x.index, "name": x.name},
        lambda values, dtype, index, name: pd.Series(values, index, dtype, name),
    ),
    "frame": Codec(
        pd.DataFrame,
        lambda x: {
            "index": x.index,
            "columns": x.columns,
            "values": [c.reset_index(drop=True) for _, c in x.items()],
        },
        _frame,
    ),
    "terms": _attributes(Terms, "variables positions"),
    "tally": _attributes(ConsensusCounts, "items runs counts labels"),
    "model": Codec(NMFstd, _model_parts, _model),
    "best of runs": _attributes(NMFfitX1, f"{_RUN} nrun rng1 runtime_all tally callback"),
    "run": _attributes(NMFfit, _RUN),
    "kept runs": _attributes(NMFfitXn, "runs runtime_all callback", _kept_runs),
    "list of fits": _attributes(NMFList, "fits"),
    "survey": _attributes(NMFRank, "ranks measures fit"),
    "cross-validation": _attributes(CrossValidation, "errors metric"),
    "consensus basis": _attributes(ConsensusBasis, "basis stability matches"),
    "tree": _attributes(Dendrogram, "children height labels"),
    "table": _attributes(Table, "name cells rows columns"),
    "least squares": _attributes(NNLSFit, "design target x pseudo"),
}


def encode(value: Any, arrays: list[Any], outermost: bool = False) -> Any:
    """Return `value` as JSON, moving its numeric arrays to the end of `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if (
        value is None
        or isinstance(value, int | str)
        or (isinstance(value, float) and np.isfinite(value))
    ):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufMmU":
        arrays.append(np.asarray(value))
        return {"type": "array", "number": len(arrays) - 1}
    for tag, codec in CODECS.items():
        if isinstance(value, codec.cls):
            return {"type": tag} | {
                name: encode(part, arrays) for name, part in codec.parts(value).items()
            }
    if outermost:
        raise NMFTypeError(f"There is no way to save {type(value).__name__}; save a result.")
    # A user's function, say. Storing it would take pickle, and so running code to load it.
    described = f"<{getattr(value, '__name__', None) or repr(value)[:200]}>"
    warn(f"{described} is not data, so only this description of it is saved.")
    return described


def decode(value: Any, array: Callable[[int], Any]) -> Any:
    """Undo `encode`; `array` reads an array by its number."""
    if isinstance(value, list):
        return [decode(item, array) for item in value]
    if not isinstance(value, dict):
        return value
    parts = {name: decode(part, array) for name, part in value.items() if name != "type"}
    return (
        array(parts["number"]) if value["type"] == "array" else CODECS[value["type"]].build(**parts)
    )
