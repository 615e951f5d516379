"""Fixed terms: components of which one factor is given and never changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Names, as_factor, in_order, of_length, positions, preferred
from pynmfr.errors import NMFTypeError, NMFValueError


@dataclass(frozen=True, eq=False)
class Terms:
    """The fixed terms of one factor."""

    variables: pd.DataFrame = field(default_factory=pd.DataFrame)  # as given, a row an item
    positions: Integers = field(default_factory=lambda: np.zeros(0, np.int64))  # once coded

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, name: Any) -> "pd.Series[Any]":
        return self.variables[name]  # type: ignore[no-any-return]

    def subset(self, items: Integers, components: Integers) -> "Terms":
        """Keep the chosen items, and the terms among the chosen components."""
        kept = np.flatnonzero(np.isin(components, self.positions))
        return Terms(self.variables.iloc[items], kept) if len(kept) else NO_TERMS

    def describe(self, factor: str) -> list[str]:
        """Return the lines that printing a model gives to these terms."""
        lines = [f"  {name} = {_outline(column)}" for name, column in self.variables.items()]
        return [f"fixed {factor} [{len(self)}]:", *lines] if len(self) else []


NO_TERMS = Terms()


def marked(values: Floats, items: Names, components: "pd.Index[Any]", chosen: Any) -> Terms:
    """Make terms of the `chosen` columns of a factor, items by components."""
    fixed = np.unique(positions(chosen, len(components), components, "component"))
    if np.isnan(values[:, fixed]).any():
        raise NMFValueError(
            "A fixed term needs its values: give W with ibterms, or H with icterms."
        )
    return Terms(pd.DataFrame(values[:, fixed], items, components[fixed].astype(str)), fixed)


def _is_factor(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind not in "iuf"


def _outline(column: "pd.Series[Any]") -> str:
    values = list(as_factor(column, "A term").categories if _is_factor(column) else column)
    words = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
    text = ", ".join([*words[:2], "...", words[-1]] if len(words) > 3 else words)
    return f"<{text}>" if _is_factor(column) else text


def _as_frame(variables: Any, name: str) -> pd.DataFrame:
    try:
        return pd.DataFrame(variables)
    except ValueError as error:
        raise NMFValueError(f"{name} must be a table, or vectors of one length.") from error


def term_table(
    variables: Any, name: str, items: str, *wanted: Names, as_in_r: bool = False
) -> pd.DataFrame:
    """Put the variables in one table, in the `wanted` order, or else in that of the first."""
    if not isinstance(variables, Mapping):
        return _as_frame(
            in_order(variables, name, items, *wanted, extra=True, as_in_r=as_in_r), name
        )
    columns, labels = dict(variables), None
    for key, values in variables.items():
        if isinstance(values, pd.Series):  # pandas would pair these by a rule of its own
            paired = in_order(
                values, f"the term {key!r}", items, *wanted, labels, extra=True, as_in_r=as_in_r
            )
            labels = preferred(labels, paired.index)
            columns[key] = paired.reset_index(drop=True)
    frame = _as_frame(columns, name)
    labels = of_length(labels, len(frame))
    return frame if labels is None else frame.set_axis(labels)


def coded(variables: pd.DataFrame) -> pd.DataFrame:
    """Code variables as R does without an intercept, a column for each fixed component.

    The first factor gets an indicator for each level and later ones lose their first
    level. Numbers enter as they are.
    """
    columns, first_level = [], 0
    for name, column in variables.reset_index(drop=True).items():
        if column.isna().any():
            raise NMFValueError(
                f"The term {name!r} is missing at position {column.isna().argmax()}."
            )
        if not _is_factor(column):
            columns.append(column)
            continue
        if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
            raise NMFTypeError(f"The term {name!r} must hold one number or label for each item.")
        if column.dtype.kind == "b":
            factor = pd.Categorical.from_codes(column.astype(int), pd.Index(["FALSE", "TRUE"]))
        else:
            factor = as_factor(column, "A term")
        indicators = pd.get_dummies(pd.Series(factor), prefix=str(name), prefix_sep="")
        columns += [indicator for _, indicator in indicators.iloc[:, first_level:].items()]
        first_level = 1
    if not columns:
        raise NMFValueError(f"The term {variables.columns[0]!r} has no values.")
    return pd.concat(columns, axis=1).astype(float)
