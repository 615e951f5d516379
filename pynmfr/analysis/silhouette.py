"""Silhouette widths (Rousseeuw 1987), in memory that is linear in the items."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.clusters import clustering, consensus_clusters, profiles
from pynmfr.kernels.factor import Floats, Integers
from pynmfr.models.labels import Names, positions
from pynmfr.models.standard import NMF


def _standardised(values: Floats) -> Floats:
    """Scale the rows so that their dot products are correlations; a constant row is NaN."""
    spread = np.ptp(values, axis=1, keepdims=True)
    centred = (values - values.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, np.nan)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)  # type: ignore[no-any-return]


def _members(labels: Integers, usable: Any) -> tuple[Integers, Integers, Floats]:
    clusters, own = np.unique(labels, return_inverse=True)
    return clusters, own, ((own[:, None] == np.arange(len(clusters))) & usable[:, None]) * 1.0


def widths(labels: Integers, names: Names, similarity: Floats, factored: bool) -> pd.DataFrame:
    """Score each item on the distance ``1 - similarity``.

    If `factored`, the similarities are the dot products of the rows given. An item's total
    similarity to a cluster is then one dot product, with the sum of that cluster's rows.
    """
    usable = ~np.isnan(similarity[:, 0])
    clusters, own, members = _members(labels, usable)
    sizes, items = members.sum(axis=0), np.arange(len(labels))
    totals = similarity @ (np.nan_to_num(similarity).T @ members if factored else members)
    distances = np.maximum(sizes - totals, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        inside = distances[items, own] / (sizes[own] - 1)
        distances = np.where(sizes > 0, distances / sizes, np.inf)
        distances[items, own] = np.inf
        outside = distances.min(axis=1)
        width = (outside - inside) / np.maximum(outside, inside)
    width[(sizes[own] == 1) | (outside == inside)] = 0
    width[~usable | (not 1 < np.count_nonzero(sizes) < usable.sum())] = np.nan
    neighbor = np.where(np.isnan(width), np.nan, clusters[distances.argmin(axis=1)])
    return pd.DataFrame({"cluster": labels, "neighbor": neighbor, "sil_width": width}, names)


def silhouette(x: NMF, what: str | None = None, order: Any = None) -> pd.DataFrame:
    """Return how much closer each item is to its own cluster than to the next, from -1 to 1.

    The distance is one minus the correlation of the items' loadings, or one minus their
    consensus. Widths are NaN with a single cluster, and for an item whose loadings are
    all equal.

    Parameters
    ----------
    x : model or fit
    what : str, optional
        The clustering, as for `predict`; by default that of the samples.
    order : positions or False, optional
        The order of the rows. By default it is that of the heatmap for "consensus", and
        otherwise, as with False or NaN, that of the items.

    Returns
    -------
    DataFrame
        With the columns "cluster", "neighbor" and "sil_width".

    Examples
    --------
    >>> x = nmfModel([[1, 1, 1]], [[5, 4, 0, 0], [1, 1, 1, 1], [0, 0, 5, 3]])
    >>> silhouette(x)["sil_width"].round(2).tolist()
    [1.0, 1.0, 0.99, 0.99]
    """
    kind = clustering(what)
    if kind in ("consensus", "chc"):
        labels, shown, table = consensus_clusters(x, kind)
        result = widths(labels, table.rows, table.cells, factored=False)
        order = shown if order is None and kind == "consensus" else order
    else:
        values, components, names = profiles(x, kind)
        labels = components[np.abs(values).argmax(axis=1)]
        result = widths(labels, names, _standardised(values), factored=True)
    if np.ndim(order) == 0:
        return result
    return result.iloc[positions(order, len(result), result.index, "item")]
