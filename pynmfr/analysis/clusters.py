"""Cluster labels, and how well they match known classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.consensus import consensus_table, display_tree
from pynmfr.arguments import match_name
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import Floats, Integers, by_first_appearance
from pynmfr.models.accessors import fit
from pynmfr.models.fits import NMFfitX, NMFfitXn
from pynmfr.models.labels import Names, aligned, as_factor
from pynmfr.models.standard import NMF
from pynmfr.models.table import Table, as_table

_SIDES = {"columns": "samples", "samples": "samples", "rows": "features", "features": "features"}


def clustering(what: str | None) -> str:
    """Resolve `what` to "samples", "features", "consensus" or "chc"."""
    name = match_name("columns" if what is None else what, [*_SIDES, "consensus", "chc"], "what")
    return _SIDES.get(name, name)


def profiles(x: NMF, side: str) -> tuple[Floats, Integers, Names]:
    """Return a row of free loadings for each item, those components' labels, and the names."""
    model = fit(x)
    free = model.free("H" if side == "samples" else "W")
    values, names = (model.h.T, model.samples) if side == "samples" else (model.w, model.features)
    if not values[:, free].size or np.isnan(values[:, free]).any():
        raise NMFValueError(f"The model has no loadings for its {side}, so it has no clusters.")
    return values[:, free], np.flatnonzero(free) + 1, names


def consensus_clusters(x: NMF, kind: str) -> tuple[Integers, Integers, Table]:
    """Cut the consensus tree at the rank: the labels, the order of display, and the matrix."""
    if not isinstance(x, NMFfitX):
        raise NMFValueError(f"what={kind!r} needs several runs; give nmf() an nrun above 1.")
    table = consensus_table(x)
    tree = display_tree(table)
    labels, order = tree.cut(min(x.shape[2], len(tree))), tree.order
    if kind == "consensus":
        labels[order] = by_first_appearance(labels[order], len(tree) + 1)
    return labels, order, table


def predict(x: NMF, what: str = "columns", prob: bool = False, dmatrix: bool = False) -> Any:
    """Label each sample, or each feature, with its strongest component, counted from 1.

    Parameters
    ----------
    x : model or fit
    what : {"columns", "samples", "rows", "features", "consensus", "chc"}
        The last two cut the tree of the consensus of several runs. "chc" numbers the
        clusters as they appear among the samples, and "consensus" as they appear in the
        heatmap, whose order of positions is in ``.attrs["iOrd"]``.
    prob : bool
        Also give the strongest component's share of the item's loadings.
    dmatrix : bool
        Put the distances that `silhouette` rests on in ``.attrs["dmatrix"]``.

    Returns
    -------
    Series or DataFrame
        Categorical labels; with `prob`, the columns "predict" and "prob".

    Examples
    --------
    >>> predict(nmfModel([[1, 1]], [[5, 1, 0], [2, 3, 4]])).tolist()
    [1, 2, 2]
    """
    kind = clustering(what)
    if kind in ("consensus", "chc"):
        labels, order, table = consensus_clusters(x, kind)
        result: Any = pd.Series(pd.Categorical(labels), table.rows)
        result.attrs = {"iOrd": order.tolist()} if kind == "consensus" else {}
        similarity: Callable[[], Any] = table.numbers
    else:
        values, components, names = profiles(x, kind)
        sizes = np.abs(values)
        result = pd.Series(pd.Categorical(components[sizes.argmax(axis=1)]), names)
        if prob:
            shares = pd.Series(sizes.max(axis=1), names) / sizes.sum(axis=1)
            result = pd.DataFrame({"predict": result.array, "prob": shares.array}, result.index)
        similarity = pd.DataFrame(values.T).corr
    if dmatrix:
        result.attrs["dmatrix"] = 1 - np.asarray(similarity())
    return result


def _contingency(x: Any, y: Any) -> Floats:
    """Count the samples by cluster, in rows, and by level of the class."""
    if y is None:
        if isinstance(x, NMF) or np.ndim(x) != 2:
            raise NMFTypeError("Give the known classes as y, or a contingency table alone.")
        return as_table(x, "x").checked()
    found = predict(x) if isinstance(x, NMF) else x
    clusters, classes = (
        as_factor(found, "x"),
        as_factor(aligned(y, getattr(found, "index", None)), "y"),
    )
    if len(clusters) != len(classes):
        raise NMFValueError(f"There are {len(clusters)} samples but {len(classes)} classes.")
    known = (clusters.codes >= 0) & (classes.codes >= 0)
    counts = np.zeros((len(clusters.categories), len(classes.categories)))
    np.add.at(counts, (clusters.codes[known], classes.codes[known]), 1)
    return counts


def _over_runs(
    measure: Callable[[Floats], float], best: Callable[..., Any], x: Any, y: Any, method: str | None
) -> float:
    pick = np.mean if match_name(method or "best", ("best", "mean"), "method") == "mean" else best
    with np.errstate(divide="ignore", invalid="ignore"):
        runs = x if isinstance(x, NMFfitXn) else [x]
        return float(pick([measure(_contingency(run, y)) for run in runs]))


def purity(x: Any, y: Any = None, method: str = "best") -> float:
    """Return the share of samples that are in the largest class of their cluster.

    Parameters
    ----------
    x : fit, labels or contingency table
    y : vector, optional
        The known classes. Samples with a missing class are left out.
    method : {"best", "mean"}
        How to combine runs that were all kept.

    Examples
    --------
    >>> purity([1, 1, 2, 2], ["a", "a", "a", "b"])
    0.75
    """
    return _over_runs(lambda n: n.max(axis=1, initial=0).sum() / n.sum(), np.max, x, y, method)


def entropy(x: Any, y: Any = None, method: str = "best") -> float:
    """Return how mixed the classes are within clusters, from 0 (pure) to 1.

    The parameters are those of `purity`. Unused levels of a categorical `y` count.

    Examples
    --------
    >>> entropy([1, 1, 2, 2], ["a", "a", "a", "b"])
    0.5
    """

    def measure(n: Floats) -> float:
        surprise = np.nansum(n * np.log2(n.sum(axis=1, keepdims=True) / n))
        return float(surprise / (n.sum() * np.log2(n.shape[1])))

    return _over_runs(measure, np.min, x, y, method)
