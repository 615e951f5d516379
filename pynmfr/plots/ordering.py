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
from pynmfr.plots.switches import is_na
from pynmfr.rbase.extended import row_means
from pynmfr.rbase.hclust import Dendrogram, condensed, hclust, linkage_name

_CORRELATIONS = ("correlation", "pearson", "kendall", "spearman")
_SCIPY_NAMES = {"euclidean": "euclidean", "maximum": "chebyshev", "manhattan": "cityblock"}
_DISTANCES = (*_CORRELATIONS, *_SCIPY_NAMES, "canberra", "binary", "minkowski")
_FEWER_ROWS = "Use subsetRow=, or Rowv=None."


class Ordering(NamedTuple):
    order: Integers
    tree: Dendrogram | None = None
    shown: bool = False  # whether the tree is drawn
    clusters: int = 1  # the tree is faded above the cut into this many
    method: str = ""  # the distance and the linkage, where they have names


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
        table = as_table(distfun, "distfun").in_order(0, "items", labels, extra=True, as_in_r=True)
        distfun = table.in_order(1, "items", labels, extra=True, as_in_r=True).numbers()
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


def _as_tree(tree: Any) -> Dendrogram:
    """Accept SciPy's linkage matrix too."""
    return tree if isinstance(tree, Dendrogram) else Dendrogram(tree[:, :2], tree[:, 2])


def _paired_tree(tree: Dendrogram, name: str, labels: Names) -> Dendrogram:
    """Number the leaves of a tree that has labels as the items to be shown are numbered."""
    order = pairing(as_names(tree.labels, len(tree), "leaves"), labels, name, "items", as_in_r=True)
    if order is None:
        return tree
    nodes = np.r_[np.argsort(order), len(tree) : 2 * len(tree)]
    return Dendrogram(nodes[tree.children], tree.height, labels)


def _cluster(values: Floats, labels: Names, distfun: Any, hclustfun: Any) -> Dendrogram:
    if isinstance(hclustfun, Dendrogram | np.ndarray):
        return _paired_tree(_as_tree(hclustfun), "hclustfun", labels)
    require_matrix((len(values), len(values)), "A distance matrix", _FEWER_ROWS, copies=1.5)
    distances = _distances(values, labels, distfun)
    return _as_tree(hclustfun(distances) if callable(hclustfun) else hclust(distances, hclustfun))


def _given(order: Any, kept: Integers, total: int, name: str) -> Integers:
    if not np.array_equal(np.sort(order), np.arange(total)):
        raise NMFValueError(f"{name} must hold each position from 0 to {total - 1} once.")
    return np.argsort(np.argsort(order)[kept], kind="stable")


def _by_silhouette(table: pd.DataFrame, total: int, labels: Names, name: str) -> Integers:
    """Order the items by cluster, the widest first, unless the silhouette has sorted them."""
    if len(table) != total:
        raise NMFValueError(f"The silhouette for {name} has {len(table)} items, not {total}.")
    items = pairing(labels, table.index, "the items", f"silhouette for {name}", as_in_r=True)
    if items is None:
        are_positions = table.index.dtype.kind in "iu" and table.index.isin(range(total)).all()
        items = table.index.to_numpy() if are_positions else np.arange(total)
    if table["cluster"].is_monotonic_increasing and (np.diff(items) < 0).any():
        return items
    return items[np.lexsort((items, -table["sil_width"], table["cluster"]))]


def _distances_among(given: Any, kept: Integers, total: int) -> Any:
    """Cut the distances between all items down to the kept ones. A DataFrame has its labels."""
    from scipy.spatial.distance import squareform

    if len(kept) == total or isinstance(given, pd.DataFrame):
        return given
    square = np.asarray(given) if np.ndim(given) == 2 else squareform(given)
    return square[np.ix_(kept, kept)]


def read_spec(spec: Any, kept: Integers, total: int, labels: Names, name: str) -> Any:
    """Bring a `Rowv` or a `Colv` to one of: a scalar, a tree, a dict of methods, or a vector."""
    spec = spec.item() if isinstance(spec, np.generic) else spec
    if not pd.api.types.is_list_like(spec) or isinstance(spec, Mapping):
        return {"distfun": spec} if isinstance(spec, str) or callable(spec) else spec
    if isinstance(spec, pd.DataFrame) and "sil_width" in spec:
        return _by_silhouette(spec, total, labels, name)
    is_list = isinstance(spec, list | tuple | np.ndarray) and not all(map(is_number, spec))
    if is_list and (len(spec) == 1 or any(isinstance(m, str) or callable(m) for m in spec[:3])):
        return dict(zip(("distfun", "hclustfun", "reorderfun"), spec, strict=False))
    values = np.asarray(spec)
    if values.dtype.kind not in "iuf":
        raise NMFValueError(f"{name} must hold numbers, or the names of a distance and a linkage.")
    is_condensed = values.shape == (total * (total - 1) // 2,) and total != 3
    if values.shape == (total, total) or (is_condensed and values.dtype.kind == "f"):
        return {"distfun": _distances_among(spec, kept, total)}
    if values.ndim == 2 and values.shape[1] == 4:
        return _as_tree(values)
    if is_fixed(values):
        return values
    return np.asarray(in_order(spec, name, "items", labels, extra=True, as_in_r=True))


def is_fixed(spec: Any) -> bool:
    """Tell whether `spec` gives an order itself, which then reads from the top."""
    return is_na(spec) or (isinstance(spec, np.ndarray) and spec.dtype.kind in "iu")


def _described(distfun: Any, hclustfun: Any) -> str:
    if not (isinstance(distfun, str) and isinstance(hclustfun, str)):
        return ""
    distance = match_name(distfun, _DISTANCES, "distfun").replace("correlation", "pearson")
    return f"{distance} / {linkage_name(hclustfun)}"


def arrange(
    values: Floats, kept: Integers, total: int, labels: Names, spec: Any, name: str, **methods: Any
) -> Ordering:
    """Order the rows of `values`, which are the `kept` ones of `total`, as `spec` says.

    `spec` is from `read_spec`, and `labels` are those of all rows. `methods` holds the defaults
    for `distfun`, `hclustfun` and `reorderfun`.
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
    weights, clusters = None, 1
    if isinstance(spec, bool | float):
        weights = row_means(values)
    elif is_number(spec):
        clusters = int(np.clip(spec, 1, len(values)))
    elif isinstance(spec, Mapping):
        refuse_unknown(spec, methods, f"key of {name}")
        methods |= spec
    elif np.shape(spec) == (total,):
        weights = spec[kept]
    else:
        raise NMFValueError(
            f"{name} needs a weight for each of {total} items, or a distance for each pair; "
            f"its shape is {np.shape(spec)}."
        )
    tree = _cluster(values, pick(labels, kept), methods["distfun"], methods["hclustfun"])
    if len(tree) != len(values):
        raise NMFValueError(f"The clustering for {name} has {len(tree)} items, not {len(values)}.")
    if weights is not None:
        tree = (methods["reorderfun"] or Dendrogram.reordered)(tree, weights)
    method = _described(methods["distfun"], methods["hclustfun"])
    return Ordering(tree.order, tree, spec is not False, clusters, method)
