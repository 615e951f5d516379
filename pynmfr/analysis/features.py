"""Features that mark a component.

Kim and Park (2007), Bioinformatics 23(12), 1495-1502; Carmona-Saez et al. (2006), BMC
Bioinformatics 7, 78.
"""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import also_object, match_name, number
from pynmfr.common.types import Floats, Integers
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import component_names, in_order, listed
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError, NoSuchKey
from pynmfr.models.accessors import factor_table
from pynmfr.models.standard import NMF

# Makes the median absolute deviation estimate a normal standard deviation.
_MAD_TO_SD = 1.4826


class Features(dict[Any, Any]):
    """The features of each component, by its label or, as in R, by its number from 1."""

    def __missing__(self, key: Any) -> Any:
        # Beside labels that are numbers, a number that is none of them is a mistake.
        numbered = [] if all(isinstance(label, Integral) for label in self) else self.values()
        if key in (by_number := dict(enumerate(numbered, 1))):
            return by_number[key]
        raise NoSuchKey(
            f"There is no component {key!r}. They are {listed(pd.Index([*self]), range(len(self)))}"
            ", and count from 1."
        )


def _basis_table(x: Any) -> Table:
    name = "The basis"
    table = factor_table(x, "W", name) if isinstance(x, NMF) else as_table(x, name)
    return Table(table.name, table.checked(signed=True), table.rows, table.columns)


def _specificity(W: Floats) -> Floats:
    """Return ``1 + sum(p log2 p) / log2(rank)`` for each row, where p are its shares of |W|."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.abs(W)
        shares /= shares.sum(axis=1, keepdims=True)
        information = np.where(shares == 0, 0, shares * np.log2(shares)).sum(axis=1)
        return 1 + information / np.log2(W.shape[1])  # type: ignore[no-any-return]


@also_object
def featureScore(x: Any, method: str = "kim") -> "Floats | pd.Series[float]":
    """Score how specific each feature is to one component.

    Parameters
    ----------
    x : model, fit or basis matrix
        Features in rows, and components in columns.
    method : {"kim", "max"}, default "kim"
        "kim" is one minus the entropy of the feature's loadings: 1 if it has only one component,
        and 0 if it has all equally. "max" is its largest loading.

    Returns
    -------
    ndarray or Series
        A score for each feature. Under "kim", one whose loadings are all zero has NaN.

    See Also
    --------
    extractFeatures : Selects features by these scores.
    basisScores : A score for each feature and component, from the data.

    Examples
    --------
    >>> featureScore([[1, 0], [1, 1]]).tolist()
    [1.0, 0.0]
    """
    table = _basis_table(x)
    by_entropy = match_name(method, ("kim", "max"), "method") == "kim"
    scores = _specificity(table.cells) if by_entropy else np.abs(table.cells).max(axis=1)
    return scores if table.rows is None else pd.Series(scores, table.rows)


def _descending(values: Floats) -> Integers:
    return np.argsort(-values, kind="stable")


def _top(values: Floats, count: int) -> Integers:
    """Return the start of `_descending`, without sorting the rest."""
    if not 0 < count < len(values):
        return _descending(values)[:count]
    candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[_descending(values[candidates])[:count]]


def _outstanding(W: Floats) -> list[Integers]:
    """Kim and Park's rule: a score of at least median + 3 MAD, and a loading >= the median of W."""
    scores, sizes = _specificity(W), np.abs(W)
    scored = scores[~np.isnan(scores)]
    middle = np.median(scored) if len(scored) else np.nan
    spread = _MAD_TO_SD * np.median(np.abs(scored - middle)) if len(scored) else np.nan
    chosen = np.flatnonzero(
        (scores >= middle + 3 * spread) & (sizes.max(axis=1) >= np.median(sizes))
    )
    chosen = chosen[_descending(scores[chosen])]
    return [chosen[sizes[chosen].argmax(axis=1) == k] for k in range(W.shape[1])]


def _leading(W: Floats) -> list[Integers]:
    """Carmona-Saez's rule: a column's top features, until one is as large in another column."""
    largest = W.max(axis=1, keepdims=True) == W
    alone = largest & (largest.sum(axis=1, keepdims=True) == 1)
    chosen = []
    for column, own in zip(W.T, alone.T, strict=True):
        # The list ends at the first feature of another component, so sort only down to there.
        order = _top(column, int(np.count_nonzero(column >= column[~own].max(initial=-np.inf))))
        chosen.append(np.arange(len(W)) if own.all() else order[: own[order].argmin()])
    return chosen


def _by_number(W: Floats, method: Any) -> list[Integers]:
    given = list(method) if np.iterable(method) else [method]
    if len(given) not in (1, W.shape[1]):
        raise NMFValueError(f"method needs one number, or one for each of {W.shape[1]} components.")
    limits = np.resize([number(limit, "method") for limit in given], W.shape[1])
    if all(isinstance(limit, Integral) for limit in given) or (limits > 1).all():
        return [_top(column, int(k)) for column, k in zip(W.T, limits, strict=True)]
    with np.errstate(invalid="ignore"):
        return [np.flatnonzero(enough) for enough in (W / W.sum(axis=1, keepdims=True) >= limits).T]


@also_object
def extractFeatures(x: Any, method: Any = "kim", format: str = "list", nodups: bool = True) -> Any:
    """Select the features that mark each component.

    Parameters
    ----------
    x : model, fit or basis matrix
        Features in rows, and components in columns.
    method : {"kim", "max"}, int, float or one number for each component, default "kim"
        "kim" takes the features whose `featureScore` is three robust standard deviations above the
        median, and whose largest loading is at least the median loading; it can find none. "max"
        walks down a component's loadings for as long as it is the feature's strongest. An integer
        takes that many top features, and a float up to 1 those with at least that share of their
        loadings in the component.
    format : {"list", "combine", "subset"}, default "list"
        A dict by component, which also takes the number of a named one, from 1; all the positions
        together; or `x` reduced to those rows.
    nodups : bool, default True
        Drop repeats when combining.

    Returns
    -------
    dict, positions or the type of x
        Positions count from 0. For labelled data they are a Series indexed by feature,
        so ``.index`` gives the names.

    See Also
    --------
    featureScore : The scores behind "kim".
    basismap : Draws the selected features, with ``subsetRow=True``.
    basisScores : Ranks features by their association with a component, not by their size.

    Examples
    --------
    >>> {k: v.tolist() for k, v in extractFeatures([[9, 1], [2, 3], [0, 7]], 1).items()}
    {1: [0], 2: [2]}
    """
    table, layout = _basis_table(x), match_name(format, ("list", "combine", "subset"), "format")
    if isinstance(method, str):
        by_score = match_name(method, ("kim", "max"), "method") == "kim"
        chosen = _outstanding(table.cells) if by_score else _leading(table.cells)
    else:
        labels = x.fit.component_labels if isinstance(x, NMF) else table.columns
        chosen = _by_number(
            table.cells, in_order(method, "method", "components", labels, as_in_r=True)
        )

    def named(rows: Integers) -> Any:
        return rows if table.rows is None else pd.Series(rows, table.rows[rows])

    if layout == "list":
        names = component_names(table.columns)
        keys = range(1, len(chosen) + 1) if names is None else names
        return Features(zip(keys, map(named, chosen), strict=True))
    rows = np.concatenate(chosen)
    rows = pd.unique(rows) if nodups or layout == "subset" else rows
    if layout == "combine":
        return named(rows)
    if isinstance(x, NMF | ExpressionSet):
        return x[rows, :]
    return table.cells[rows] if table.rows is None else x.iloc[rows]
