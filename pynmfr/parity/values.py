"""R's values as Python's, and how one of ours differs from one of R's."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.consensus import consensus
from pynmfr.analysis.survey import NMFRank
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.io.rds import readRDS
from pynmfr.models.accessors import basis, coef, fit
from pynmfr.models.rounding import SMALL_VALUES
from pynmfr.models.standard import NMF
from pynmfr.plots.heatmap_contents import Heatmap
from pynmfr.plots.maps import Heatmaps
from pynmfr.results.collections import NMFList

# As a share of the largest entry. Fits agree to 1e-9, and a difference of two loses some digits;
# cat prints seven.
TOLERANCE = 1e-6
# Times, the codes that number the fits' seeds in the order of a hash, and R's name of an objective.
NOT_COMPARED = "cpu", "cpu.all", "rng", "metric"
_WORD = re.compile(r"(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)|[^\W\d]+")


@dataclass(frozen=True)
class Other:
    """A value that has no counterpart in Python, such as a function or a ggplot."""

    r_class: str


@dataclass(frozen=True)
class Fitted:
    """A model, a fit or a survey: the parts that are compared, and the file that has it whole."""

    parts: dict[str, Any]
    file: Path


def _cells(found: dict[str, Any], folder: Path) -> Any:
    (kind,) = found["type"]
    if kind == "factor":
        codes = np.nan_to_num(_cells(found["codes"], folder)).astype(int) - 1
        levels = pd.Index(found["levels"])
        is_numbered = all(re.fullmatch(r"[1-9]\d{0,8}", level) for level in levels)
        return pd.Categorical.from_codes(codes, levels.astype(int) if is_numbered else levels)
    if kind == "character":
        texts = np.array(found["cells"], object)
        texts[np.array(found["missing"], int) - 1] = None
        return texts
    numbers = np.fromfile(folder / found["file"][0], "<f8")
    if kind == "double" or np.isnan(numbers).any():
        return numbers
    return numbers.astype(bool if kind == "logical" else int)


def from_r(found: dict[str, Any] | None, folder: Path) -> Any:
    """Read what `portable` in values.R wrote."""
    if found is None:
        return None
    match found["kind"][0]:
        case "vector":
            cells = _cells(found["cells"], folder)
            if found["names"] or isinstance(cells, pd.Categorical):
                return pd.Series(cells, found["names"])
            if len(cells) != 1:
                return cells
            cell = cells.item()  # R writes a count as a double too
            return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        case "matrix":
            cells = np.asarray(_cells(found["cells"], folder)).reshape(found["shape"], order="F")
            labels = found["rows"], found["columns"]
            return pd.DataFrame(cells, *labels) if any(labels) else cells
        case "frame":
            columns = dict(enumerate(_cells(column, folder) for column in found["cells"]))
            frame = pd.DataFrame(columns, _cells(found["rows"], folder))
            return frame.set_axis(found["columns"] or [], axis=1)
        case "list":
            items, names = [from_r(item, folder) for item in found["items"]], found["names"]
            is_named = names and len(set(names)) == len(names)
            return dict(zip(names, items, strict=True)) if is_named else items
        case "fit":
            return Fitted(from_r(found["parts"], folder), folder / found["file"][0])
        case "ExpressionSet":
            return ExpressionSet(*map(pd.DataFrame, from_r(found["parts"], folder)))
    return Other(found["class"][0])


def whole(value: Any) -> Any:
    """Read the fits in one of R's values, and leave out the parts that have no counterpart."""
    if isinstance(value, dict):
        return {key: whole(item) for key, item in value.items() if not isinstance(item, Other)}
    if isinstance(value, list):
        return [whole(item) for item in value]
    return readRDS(value.file) if isinstance(value, Fitted) else value


def _parts(ours: Any) -> Any:
    """Take one of our objects apart into what R's counterpart holds."""
    if isinstance(ours, Heatmap):
        return {"rowInd": ours.rowInd + 1, "colInd": ours.colInd + 1}
    if isinstance(ours, NMFRank):
        return {"measures": ours.measures.set_axis(ours.ranks), "fit": ours.fit}
    if isinstance(ours, NMFList):
        return {"fits": list(ours)}
    if isinstance(ours, NMF):
        runs = {"consensus": consensus(ours)} if hasattr(ours, "consensus") else {}
        return {"W": basis(ours), "H": coef(ours), **runs}
    if isinstance(ours, ExpressionSet):
        return {"exprs": ours.exprs, "pData": ours.pData}
    return {name.replace("_", "."): part for name, part in vars(ours).items()}


def is_picture(ours: Any) -> bool:
    return type(ours).__module__.startswith(("matplotlib", "pynmfr.plots"))


def _labels_differ(ours: Any, theirs: Any, what: str) -> Iterator[str]:
    """Labels that are whole numbers stand for none, unless R has the same."""
    if ours.dtype.kind == theirs.dtype.kind == "i":
        return
    for here, there in zip(ours, theirs, strict=True):
        if str(here) != str(there) and not (there == "" and isinstance(here, int)):
            yield f"a {what} is named {here!r} here, and {there!r} in R"


def _cells_differ(ours: Any, theirs: Any) -> Iterator[str]:
    ours, theirs = np.asarray(ours).ravel(), np.asarray(theirs).ravel()
    if len(ours) != len(theirs):
        yield f"it has {len(ours)} cells here, and {len(theirs)} in R"
        return
    missing = pd.isna(theirs)
    wrong = pd.isna(ours) != missing
    known = ~(wrong | missing)
    try:
        here, there = ours[known].astype(float), theirs[known].astype(float)
        allowed = TOLERANCE * np.abs(there[np.isfinite(there)]).max(initial=0)
        is_counted = theirs.dtype.kind in "ib"
        wrong[known] = ~np.isclose(here, there, 0, 0 if is_counted else allowed)
    except (TypeError, ValueError):
        wrong[known] = ours[known].astype(str) != theirs[known].astype(str)
    if wrong.any():
        first = wrong.argmax()
        count = f"{wrong.sum()} of {len(ours)} cells differ; one is " if len(ours) > 1 else "it is "
        yield f"{count}{ours[first]} here, and {theirs[first]} in R"


def _tables_differ(ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[str]:
    if ours.shape != theirs.shape:
        yield "it is {} x {} here, and {} x {} in R".format(*ours.shape, *theirs.shape)
        return
    yield from _labels_differ(ours.index, theirs.index, "row")
    yield from _labels_differ(ours.columns, theirs.columns, "column")
    if theirs.dtypes.nunique() == 1 and not theirs.columns.isin(NOT_COMPARED).any():
        yield from _cells_differ(ours, theirs)
        return
    for j, name in enumerate(theirs.columns):
        if name not in NOT_COMPARED:
            found = _cells_differ(ours.iloc[:, j], theirs.iloc[:, j])
            yield from (f"in column {name}, {text}" for text in found)


def _vectors_differ(ours: Any, theirs: Any) -> Iterator[str]:
    if not np.size(ours) and np.all(pd.isna(theirs)) and np.size(theirs) <= 1:
        return  # where no feature is found, R has NA
    if isinstance(theirs, pd.Series) and np.shape(ours) == theirs.shape:
        if isinstance(ours, pd.Series) and "i" not in (
            ours.index.dtype.kind,
            theirs.index.dtype.kind,
        ):
            yield from _labels_differ(ours.index, theirs.index, "cell")
        compared = ~theirs.index.isin(NOT_COMPARED)
        ours, theirs = np.asarray(ours)[compared], theirs[compared]
        if theirs.index.isin(["sparseness.basis"]).any():  # each measure has its own scale
            yield from _lists_differ(list(ours), theirs.to_dict())
            return
    yield from _cells_differ(ours, theirs)


def _lists_differ(ours: Any, theirs: Any) -> Iterator[str]:
    have_names = isinstance(ours, Mapping) and isinstance(theirs, Mapping)
    if have_names and (keys := list(map(str, ours))) != list(theirs):
        yield f"its items are named {keys} here, and {list(theirs)} in R"
    names = theirs if isinstance(theirs, Mapping) else range(1, len(theirs) + 1)
    # R fills a list with NULL up to a position that is assigned.
    named = zip(names, _items(theirs), strict=True)
    there = [(name, item) for name, item in named if item is not None]
    if len(here := [item for item in _items(ours) if item is not None]) != len(there):
        yield f"it has {len(here)} items here, and {len(there)} in R"
    for mine, (name, item) in zip(here, there, strict=False):
        yield from (f"in {name}, {text}" for text in _differences(mine, item))


def _items(items: Any) -> Any:
    return items.values() if isinstance(items, Mapping) else items


def _differences(ours: Any, theirs: Any) -> Iterator[str]:
    theirs = theirs.parts if isinstance(theirs, Fitted) else theirs
    theirs = _parts(theirs) if isinstance(theirs, ExpressionSet) else theirs
    if isinstance(ours, Heatmaps):
        ours = list(ours)
    if is_picture(ours) and not isinstance(ours, Heatmap):
        return
    if isinstance(theirs, Other):
        if not (callable(ours) and theirs.r_class == "function"):
            yield f"R's {theirs.r_class} cannot be compared"
    elif ours is None or theirs is None:
        if any(
            one is not None and (not hasattr(one, "__len__") or len(one)) for one in (ours, theirs)
        ):
            yield f"it is empty {'here' if ours is None else 'in R'} only"
    elif isinstance(theirs, dict) and (is_dataclass(ours) or isinstance(ours, NMF | NMFList)):
        parts = _parts(ours)
        if not (shared := [name for name in theirs if name in parts]):
            yield "it has none of the parts that it has in R"
        yield from _lists_differ(*({name: x[name] for name in shared} for x in (parts, theirs)))
    elif isinstance(theirs, list | dict) and isinstance(ours, Mapping | list):
        yield from _lists_differ(ours, theirs)
    elif isinstance(theirs, list | dict) or isinstance(ours, Mapping):
        yield f"it is a list {'here' if isinstance(ours, Mapping) else 'in R'} only"
    elif np.ndim(ours) == 2 and np.ndim(theirs) == 2:
        yield from _tables_differ(pd.DataFrame(ours), pd.DataFrame(theirs))
    elif 2 in (np.ndim(ours), np.ndim(theirs)):
        yield f"it is a table {'here' if np.ndim(ours) == 2 else 'in R'} only"
    else:
        yield from _vectors_differ(ours, theirs)


def difference(ours: Any, theirs: Any) -> str | None:
    """Describe the first difference between a value here and R's, if there is one."""
    return next(_differences(ours, theirs), None)


def known_cause(values: Iterable[Any], functions: Set[str] = frozenset()) -> str:
    """Say why these fits, or what these `functions` make of them, differ from R's, if known."""
    fits = [x for one in values for x in (one.fit.values() if isinstance(one, NMFRank) else [one])]
    models = [fit(one) for one in fits if isinstance(one, NMF)]
    if functions & {"featureScore", "extractFeatures"} and not all(x.w.all() for x in models):
        return "The cause is a known fault of R's, F5: a zero in W makes a feature's score NaN."
    if any(model.misc.get(SMALL_VALUES) for model in models):
        return "The cause is a known fault of R's, F3: it spoils a fit of such small values."
    return ""


def counted_from_one(positions: Any) -> Any:
    """Count as R does the positions that `extractFeatures` gives, in any of its formats."""
    if isinstance(positions, dict):
        return {key: part + 1 for key, part in positions.items()}
    return positions + 1 if np.ndim(positions) == 1 else positions


def same_words(ours: str, theirs: str, *, among_others: bool = False) -> bool:
    """Tell whether two texts have the same words and numbers, in the same order."""

    def same(a: re.Match[str] | None, b: re.Match[str] | None) -> bool:
        if a is None or b is None or not (a[1] and b[1]):
            return a is not None and b is not None and a[0].lower() == b[0].lower()
        return math.isclose(float(a[1]), float(b[1]), rel_tol=TOLERANCE)

    here, there = _WORD.finditer(ours), _WORD.finditer(theirs)
    if among_others:
        return all(any(same(a, b) for b in there) for a in here)
    return all(itertools.starmap(same, itertools.zip_longest(here, there)))
