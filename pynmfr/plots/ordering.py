"""The order of a heatmap's rows and columns, which is R's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, match_name, refuse_unknown
from pynmfr.common.memory import require_matrix
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Names, as_names, in_order, pairing, pick
from pynmfr.data.table import as_table
from pynmfr.errors import NMFValueError
from pynmfr.rbase.hclust import Dendrogram, condensed, hclust, row_means

_CORRELATIONS = ("correlation", "pearson", "kendall", "spearman")
_SCIPY_NAMES = {"euclidean": "euclidean", "maximum": "chebyshev", "manhattan": "cityblock"}
_DISTANCES = (*_CORRELATIONS, *_SCIPY_NAMES, "canberra", "binary", "minkowski")
_FEWER_ROWS = "Use subsetRow=, or Rowv=None."


class Ordering(NamedTuple):
    order: Integers
    tree: Dendrogram | None = None
    shown: bool = False  # whether the tree is drawn
    clusters: int = 1  # the tree is faded above the cut into this many


def is_na(value: Any) -> bool:
    """Tell whether `value` is one of Python's spellings of R's NA."""
    return value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value))


def _pairwise(values: Floats, name: str) -> Floats:
    """Compute R's ``dist`` with missing cells: the sum over the others is scaled up for them."""
    distances = []
    for i, row in enumerate(values):
        later = values[i + 1 :]
        terms = np.abs(later - row)
        if name == "binary":
            differ = ((later != 0) != (row != 0)) + 0 * terms
            either = (((later != 0) | (row != 0)) & ~np.isnan(terms)).sum(axis=1)
            distances.append(np.nansum(differ, axis=1) / np.maximum(either, 1))
        elif name == "maximum":
            distances.append(np.fmax.reduce(terms, axis=1))
        else:
            if name == "canberra":
                terms /= np.abs(later) + np.abs(row)
            power = 2 if name == "euclidean" else 1
            share = (~np.isnan(terms)).sum(axis=1) / values.shape[1]
            distances.append((np.nancumsum(terms**power, axis=1)[:, -1] / share) ** (1 / power))
    return np.concatenate(distances)


def _distances(values: Floats, labels: Names, distfun: Any) -> Floats:
    from scipy.spatial.distance import pdist  # slow to import

    if isinstance(distfun, pd.DataFrame):
        table = as_table(distfun, "distfun").in_order(0, "items", labels, extra=True)
        distfun = table.in_order(1, "items", labels, extra=True).numbers()
    if not isinstance(distfun, str):
        given = np.asarray(distfun(values) if callable(distfun) else distfun, float)
        return condensed(given.T) if given.ndim == 2 else given
    name = match_name(distfun, _DISTANCES, "distfun")
    if name in _CORRELATIONS:  # R clusters the rows of one minus the correlation matrix
        require_matrix((len(values), len(values)), "A correlation matrix", _FEWER_ROWS, copies=2.2)
        method: Any = "pearson" if name == "correlation" else name
        values = 1 - pd.DataFrame(values.T).corr(method).fillna(0).to_numpy()
    name = "euclidean" if name in (*_CORRELATIONS, "minkowski") else name
    if name in _SCIPY_NAMES and not np.isnan(values).any():
        metric: Any = _SCIPY_NAMES[name]
        return np.asarray(pdist(values, metric))
    with np.errstate(divide="ignore", invalid="ignore"):
        return _pairwise(values, name)


def _paired_tree(tree: Dendrogram, name: str, labels: Names) -> Dendrogram:
    """Number the leaves of a tree that has labels as the items to be shown are numbered."""
    order = pairing(as_names(tree.labels, len(tree), "leaves"), labels, name, "items")
    if order is None:
        return tree
    nodes = np.r_[np.argsort(order), len(tree) : 2 * len(tree)]
    return Dendrogram(nodes[tree.children], tree.height, labels)


def _cluster(values: Floats, labels: Names, distfun: Any, hclustfun: Any) -> Dendrogram:
    if isinstance(hclustfun, Dendrogram):
        return _paired_tree(hclustfun, "hclustfun", labels)
    require_matrix((len(values), len(values)), "A distance matrix", _FEWER_ROWS, copies=1.5)
    distances = _distances(values, labels, distfun)
    tree = hclustfun(distances) if callable(hclustfun) else hclust(distances, hclustfun)
    return tree if isinstance(tree, Dendrogram) else Dendrogram(tree[:, :2], tree[:, 2])


def _given(order: Any, kept: Integers, total: int, name: str) -> Integers:
    if not np.array_equal(np.sort(order), np.arange(total)):
        raise NMFValueError(f"{name} must hold each position from 0 to {total - 1} once.")
    return np.argsort(np.argsort(order)[kept], kind="stable")


def is_fixed(spec: Any) -> bool:
    """Tell whether `spec` gives an order itself, which then reads from the top."""
    is_vector = not isinstance(spec, Dendrogram | Mapping) and np.ndim(spec) == 1
    return is_na(spec) or (is_vector and np.asarray(spec).dtype.kind in "iu")


def arrange(
    values: Floats, kept: Integers, total: int, labels: Names, spec: Any, name: str, **methods: Any
) -> Ordering:
    """Order the rows of `values`, which are the `kept` ones of `total`, as `spec` says.

    `labels` are those of all rows. `methods` holds the defaults for `distfun`, `hclustfun`
    and `reorderfun`.
    """
    if is_na(spec) or len(values) < 2:
        return Ordering(np.arange(len(values)))
    if isinstance(spec, Dendrogram):
        spec = _paired_tree(spec, name, labels)
        if len(spec) == total and np.array_equal(kept, np.arange(total)):
            return Ordering(spec.order, spec, True)
        return Ordering(_given(spec.order, kept, total, name))
    if is_fixed(spec):
        return Ordering(_given(spec, kept, total, name))
    spec, weights, clusters = in_order(spec, name, "items", labels, extra=True), None, 1
    if isinstance(spec, bool | np.bool_ | float):
        weights = row_means(values)
    elif is_number(spec):
        clusters = int(np.clip(spec, 1, len(values)))
    elif isinstance(spec, Mapping):
        refuse_unknown(spec, methods, f"key of {name}")
        methods |= spec
    elif isinstance(spec, str) or not all(map(is_number, spec)):
        given = [spec] if isinstance(spec, str) else spec
        methods |= zip(("distfun", "hclustfun", "reorderfun"), given, strict=False)
    elif len(spec) == total:
        weights = np.asarray(spec, float)[kept]
    else:
        raise NMFValueError(f"{name} needs a weight for each of {total} items; it has {len(spec)}.")
    tree = _cluster(values, pick(labels, kept), methods["distfun"], methods["hclustfun"])
    if len(tree) != len(values):
        raise NMFValueError(f"The clustering for {name} has {len(tree)} items, not {len(values)}.")
    if weights is not None:
        tree = (methods["reorderfun"] or Dendrogram.reordered)(tree, weights)
    return Ordering(tree.order, tree, spec is not False, clusters)
