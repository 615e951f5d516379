"""Cluster labels, and how well they match known classes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.analysis.consensus import consensus, of_runs
from pynmfr.analysis.correlation import correlations
from pynmfr.common.arguments import also_object, match_name, on_best_fit
from pynmfr.common.memory import require_matrix
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Names, as_factor, in_order
from pynmfr.data.table import as_table
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.kernels.clusters import strongest
from pynmfr.models.accessors import fit
from pynmfr.models.factory import is_matrix
from pynmfr.models.standard import NMF
from pynmfr.results.fits import NMFfitXn

_SIDES = {"columns": "samples", "samples": "samples", "rows": "features", "features": "features"}


def clustering(what: str | None) -> str:
    """Resolve `what` to "samples", "features", "consensus" or "chc"."""
    name = match_name("columns" if what is None else what, [*_SIDES, "consensus", "chc"], "what")
    return _SIDES.get(name, name)


class Profiles(NamedTuple):
    """The free loadings of the samples or of the features."""

    values: Floats  # components by items
    labels: Integers  # of each item's strongest component
    names: Names


def profiles(x: NMF, side: str) -> Profiles:
    """Return the loadings of the "samples" or of the "features"."""
    model = fit(x)
    free = np.flatnonzero(model.free("H" if side == "samples" else "W"))
    values, names = (model.h, model.samples) if side == "samples" else (model.w.T, model.features)
    values = np.ascontiguousarray(values[free])
    if not values.size or np.isnan(values).any():
        raise NMFValueError(f"The model has no loadings for its {side}, so it has no clusters.")
    labels = free[strongest(values, np.ones(len(free), bool))] + 1
    return Profiles(values, labels, names)


def levels(labels: Integers) -> tuple[Integers, Integers]:
    """Return the labels in use, which are small and not negative, and each item's among them."""
    used = np.bincount(labels) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[labels]


def as_clusters(labels: Integers) -> "pd.Categorical[Any]":
    """Return cluster labels as a factor."""
    used, codes = levels(labels)
    return pd.Categorical.from_codes(codes, pd.Index(used), validate=False)


@also_object
def predict(
    x: NMF,
    what: str = "columns",
    prob: bool = False,
    dmatrix: bool = False,
    *,
    newdata: None = None,
) -> Any:
    """Label each sample, or each feature, with its strongest component, counted from 1.

    Parameters
    ----------
    x : model or fit
        Of several runs, the best is used, except by "consensus" and "chc".
    what : {"columns", "samples", "rows", "features", "consensus", "chc"}, default "columns"
        The first two label the samples by H, and the next two the features by W. The last two cut
        the tree of the consensus of several runs into as many clusters as the rank. "chc" numbers
        them as they appear among the samples, and "consensus" as they appear in the heatmap, whose
        order of positions is in ``.attrs["iOrd"]``.
    prob : bool, default False
        Also give the strongest component's share of the item's loadings. A low share marks an item
        that lies between clusters.
    dmatrix : bool, default False
        Put the distances that `silhouette` rests on in ``.attrs["dmatrix"]``.
    newdata : None
        Refused, for R ignores it and labels the old samples. `project` takes new ones.

    Returns
    -------
    Series or DataFrame
        Categorical labels; with `prob`, the columns "predict" and "prob".

    See Also
    --------
    silhouette : How firmly each item belongs to its cluster.
    purity : How well the clusters match known classes.
    project : The coefficients of new samples.

    Examples
    --------
    >>> predict(nmfModel([[1, 1]], [[5, 1, 0], [2, 3, 4]])).tolist()
    [1, 2, 2]
    """
    if newdata is not None or is_matrix(what):
        raise NMFTypeError(
            "predict labels the fit's own samples. project(fit, newdata) gives the coefficients "
            "of new ones, and predict(nmfModel(H=project(fit, newdata))) their labels."
        )
    kind = clustering(what)
    if kind in ("consensus", "chc"):
        if prob:
            warn(f"The clusters of what={kind!r} have no probabilities, so prob is not used.")
        found = of_runs(x, kind)
        result: Any = pd.Series(as_clusters(found.clusters(kind)), found.names)
        result.attrs = {"iOrd": found.order.tolist()} if kind == "consensus" else {}
        similarity: Callable[[], Any] = partial(consensus, x)
    else:
        values, labels, names = profiles(x, kind)
        if prob:
            sizes = np.abs(values)
            with np.errstate(invalid="ignore"):
                shares = sizes.max(axis=0) / sizes.sum(axis=0)
            result = pd.DataFrame({"predict": as_clusters(labels), "prob": shares}, names)
        else:
            result = pd.Series(as_clusters(labels), names)
        similarity = partial(correlations, values, values)
    if dmatrix:
        require_matrix((len(result), len(result)), "A distance matrix", copies=3)
        result.attrs["dmatrix"] = 1 - np.asarray(similarity())
    return result


def _contingencies(x: Any, y: Any) -> list[Floats]:
    """For each run, count the samples by cluster, in rows, and by level of the class."""
    if y is None:
        if isinstance(x, NMF) or np.ndim(x) != 2:
            raise NMFTypeError("Give the known classes as y, or a contingency table alone.")
        return [as_table(x, "x").checked()]
    if isinstance(x, NMF):
        runs = x if isinstance(x, NMFfitXn) else [x]
        found, names = [levels(profiles(run, "samples").labels)[1] for run in runs], x.fit.samples
    else:
        found = [as_factor(x, "x").codes.astype(np.int64)]
        names = x.index if isinstance(x, pd.Series) else None
    classes = as_factor(in_order(y, "the classes", "samples", names, extra=True, as_in_r=True), "y")
    if len(found[0]) != len(classes):
        raise NMFValueError(f"There are {len(found[0])} samples but {len(classes)} classes.")
    codes, width = classes.codes, len(classes.categories)

    def counted(clusters: Integers) -> Floats:
        known, height = (clusters >= 0) & (codes >= 0), clusters.max(initial=-1) + 1
        counts = np.bincount((clusters * width + codes)[known], minlength=height * width)
        return counts.reshape(height, width).astype(float)

    return [counted(clusters) for clusters in found]


def _over_runs(
    measure: Callable[[Floats], float], best: Callable[..., Any], x: Any, y: Any, method: str | None
) -> Any:
    pick = np.mean if match_name(method or "best", ("best", "mean"), "method") == "mean" else best
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.array([measure(counts) for counts in _contingencies(x, y)])
    return values if method is None and isinstance(x, NMFfitXn) else float(pick(values))


@on_best_fit
def purity(x: Any, y: Any = None, method: str | None = "best") -> Any:
    """Return the share of samples that are in the largest class of their cluster.

    Parameters
    ----------
    x : fit, labels or contingency table
        The clusters: those that `predict` gives for a fit, a label for each sample, or counts with
        clusters in rows and classes in columns.
    y : vector, optional
        The known classes, needed unless `x` is a table. Samples with a missing class are left out.
    method : {"best", "mean", None}, default "best"
        How to combine runs that were all kept: the highest purity, the mean, or that of each run.

    Returns
    -------
    float or ndarray
        1 if no cluster mixes classes. More clusters tend to be purer, so compare fits of one rank.

    See Also
    --------
    entropy : Also counts how the rest of each cluster is spread.
    predict : The clusters that are judged.

    Examples
    --------
    >>> purity([1, 1, 2, 2], ["a", "a", "a", "b"])
    0.75
    """
    return _over_runs(lambda n: n.max(axis=1, initial=0).sum() / n.sum(), np.max, x, y, method)


@on_best_fit
def entropy(x: Any, y: Any = None, method: str | None = "best") -> Any:
    """Return how mixed the classes are within clusters, from 0 (pure) to 1.

    Parameters
    ----------
    x : fit, labels or contingency table
        The clusters, as for `purity`.
    y : vector, optional
        The known classes, as for `purity`. Unused levels of a categorical count as classes.
    method : {"best", "mean", None}, default "best"
        How to combine runs that were all kept: the lowest entropy, the mean, or that of each run.

    Returns
    -------
    float or ndarray
        The entropy of the classes in a cluster, averaged over the samples, as a share of the most
        that this many classes can have.

    See Also
    --------
    purity : Counts only the largest class of each cluster.

    Examples
    --------
    >>> entropy([1, 1, 2, 2], ["a", "a", "a", "b"])
    0.5
    """

    def measure(n: Floats) -> float:
        bits = np.nansum(n * np.log2(n.sum(axis=1, keepdims=True) / n))
        return float(bits / (n.sum() * np.log2(n.shape[1])))

    return _over_runs(measure, np.min, x, y, method)
