"""What R does and pandas has no call for. A port gets its own copy of each one that it uses."""

import colorsys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pynmfr as nm

CAPTURE = Path()  # a port names its own


def from_capture(file: str) -> Any:
    """Load a value that R had when the script was ported. It does not follow the inputs."""
    kept = nm.load(CAPTURE / file)
    warnings.warn(
        f"Line {kept['line']} of the R script is not ported, so {kept['name']} is the value that "
        "R had for the inputs of that run. It is wrong for any others.",
        stacklevel=2,
    )
    return kept["value"]


def not_ported(line: int) -> None:
    """Say that a statement is left out, with whatever it prints, draws or writes."""
    warnings.warn(f"Line {line} of the R script is not ported, and is left out.", stacklevel=2)


def combine(*parts: Any) -> Any:
    """Join scalars and vectors in one vector."""
    cells = [cell for part in parts if part is not None for cell in np.ravel(part).tolist()]
    return pd.Series(cells).to_numpy()


def rainbow(n: int) -> list[str]:
    """Return so many colours of evenly spaced hues."""
    colours = (colorsys.hsv_to_rgb(i / n, 1, 1) for i in range(n))
    return ["#" + "".join(f"{int(255 * x + 0.5):02X}" for x in colour) for colour in colours]


def read_table(path: Any, check_names: bool = True, factors: bool = False, **options: Any) -> Any:
    """Read a table as R does: only NA is a missing text, and rows without names count from 1."""
    options = {"keep_default_na": False, "na_values": ["NA"], **options}
    table = pd.read_csv(path, float_precision="round_trip", **options)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        filled = table[name].replace("", "nan")
        if (pd.to_numeric(filled, errors="coerce").notna() | (filled.fillna("nan") == "nan")).all():
            table[name] = filled.astype(float)
        elif factors:
            table[name] = table[name].astype("category")
    if isinstance(table.index, pd.RangeIndex) and "index_col" not in options:
        table.index += 1
    else:
        table.index = table.index.astype(str).rename(None)
    if options.get("header", 0) is None:
        return table.rename(columns=lambda j: f"V{j + 1}")
    names = table.columns.str.replace(r"^Unnamed: \d+$", "", regex=True)
    return table.set_axis(nm.make_names(names, unique=True) if check_names else names, axis=1)


def cbind(*parts: Any) -> Any:
    """Put tables, and dicts or lists of vectors, side by side: by position, and not by label."""
    tables = []
    for part in parts:
        if isinstance(part, dict | list):
            items = part.items() if isinstance(part, dict) else enumerate(part)
            tables += [pd.Series(x).to_frame(name) for name, x in items if np.size(x)]
        elif part is not None and np.shape(part) != (0, 0):
            tables.append(pd.DataFrame(part))
    length = max(map(len, tables))
    names = [t.index for t in tables if len(t) == length and t.index.dtype.kind != "i"]
    tables = [t.iloc[[0] * length] if len(t) == 1 else t for t in tables]
    joined = pd.concat([t.set_axis(range(length)) for t in tables], axis=1)
    if joined.columns.dtype.kind == "i":
        joined.columns = pd.RangeIndex(joined.shape[1])
    return joined.set_axis(names[0]) if names else joined


def data_frame(*parts: Any, check_names: bool = False) -> Any:
    """Make a table of columns that are paired by position. Rows without names count from 1."""
    table = cbind(*parts)
    if check_names:
        titles = [j + 1 if isinstance(j, int) else j for j in table.columns]
        table.columns = nm.make_names(titles, unique=True)
    if table.index.dtype.kind == "i" or table.index.has_duplicates:
        table.index = pd.RangeIndex(1, len(table) + 1)
    return table


def stack(*frames: Any) -> Any:
    """Put data frames one below another. Rows without names count from 1."""
    table = pd.concat([frame for frame in frames if frame is not None and len(frame)])
    if table.index.dtype.kind == "i":
        return table.set_axis(range(1, len(table) + 1))
    if table.index.has_duplicates:
        repeat = table.groupby(level=0).cumcount().astype(str).replace("0", "")
        table.index = table.index + repeat.to_numpy()
    return table


def by_column(x: Any, function: Any) -> Any:
    """Make a column of what a function gives for each column."""
    return cbind([function(column) for _, column in x.items()]).set_axis(x.columns, axis=1)


def product(a: Any, b: Any) -> Any:
    """Multiply two matrices by position, and keep the outer labels."""
    a, b = pd.DataFrame(a), pd.DataFrame(b)
    return pd.DataFrame(a.to_numpy() @ b.to_numpy(), a.index, b.columns)


def count(*groups: Any) -> Any:
    """Count the items in each group, or in each pair of groups. They are paired by position."""
    first, *second = (pd.Categorical(group) for group in groups)
    if not second:
        return pd.Series(first).value_counts(sort=False).rename(str).rename("Freq")
    table = pd.crosstab(first, second[0], dropna=False)
    table = table.reindex(index=first.categories, columns=second[0].categories)
    return table.rename(index=str, columns=str).rename_axis(index=None, columns=None)


def order_by(*keys: Any, ascending: bool = True) -> Any:
    """Return the positions that sort by the first key, then by the next. Ties keep their order."""
    table: Any = pd.DataFrame({i: pd.Series(key).array for i, key in enumerate(keys)})
    return table.sort_values(list(table), ascending=ascending, kind="stable").index.to_numpy()


def mad(x: Any) -> Any:
    """Return the median absolute deviation, scaled to be the standard deviation of a normal."""
    return 1.4826 * np.median(np.abs(x - np.median(x)))


def replaced(x: Any, at: Any, values: Any) -> Any:
    """Copy a vector with new values at some positions. It grows to hold a position past its end."""
    cells = np.array([] if x is None else x, object)
    if np.ndim(at) == 0 and not isinstance(at, slice) and at >= len(cells):
        cells = np.append(cells, [np.nan] * (at + 1 - len(cells)))
    cells[at] = values
    vector = pd.Series(cells, x.index if isinstance(x, pd.Series) else None).infer_objects()
    return vector if isinstance(x, pd.Series) else vector.to_numpy()


def replaced_cells(x: Any, at: Any, values: Any) -> Any:
    """Copy a matrix with new values in some cells, which count down its columns."""
    x = pd.DataFrame(x)
    cells = x.to_numpy(float).flatten("F")
    cells[at] = values
    return pd.DataFrame(cells.reshape(x.shape, order="F"), x.index, x.columns)
