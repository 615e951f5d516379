"""Silhouette widths (Rousseeuw 1987), in memory that is linear in the items."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.analysis.clusters import Profiles, clustering, levels, profiles
from pynmfr.analysis.consensus import Consensus, of_runs
from pynmfr.analysis.correlation import deviations
from pynmfr.common.arguments import on_best_fit, whole_number
from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.labels import Names, as_factor, in_order, positions, preferred
from pynmfr.data.table import as_table
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.standard import NMF


class Widths(NamedTuple):
    """Each item's silhouette, and its mean distance to each of the other clusters."""

    labels: Integers
    width: Floats
    clusters: Integers
    distances: Floats  # clusters by items


def widths(labels: Integers, usable: Flags, totals: Callable[[Floats], Floats]) -> Widths:
    """Score each `usable` item on the distance ``1 - similarity``.

    The width is ``(b - a) / max(a, b)``, where a is the item's mean distance to the rest of its
    cluster, and b that to the nearest other cluster.

    `totals` takes a row of zeros and ones for each cluster, which marks its members, and
    returns each item's total similarity to them.
    """
    clusters, own = levels(labels)
    members = ((own == np.arange(len(clusters))[:, None]) & usable) * 1.0
    sizes = members.sum(axis=1, keepdims=True)
    distances = np.maximum(sizes - totals(members), 0)
    own_cells, own_sizes = own * len(own) + np.arange(len(own)), sizes.take(own)
    with np.errstate(divide="ignore", invalid="ignore"):
        inside = distances.take(own_cells) / (own_sizes - 1)
        distances /= sizes
        distances[sizes[:, 0] == 0] = np.inf
        distances.put(own_cells, np.inf)
        outside = distances.min(axis=0)
        width = (outside - inside) / np.maximum(outside, inside)
    width[(own_sizes == 1) | (outside == inside)] = 0
    width[~usable | (not 1 < np.count_nonzero(sizes) < np.count_nonzero(usable))] = np.nan
    return Widths(labels, width, clusters, distances)


def cosine_widths(labels: Integers, vectors: Floats) -> Widths:
    """Score columns of length 1 on their dot products, with no matrix of all pairs.

    An item's total similarity to a cluster is one dot product, with the sum of its columns.
    """
    usable = ~np.isnan(vectors[0])
    known = vectors if usable.all() else np.where(usable, vectors, 0)
    return widths(labels, usable, lambda members: members @ known.T @ vectors)


def profile_widths(items: Profiles) -> Widths:
    """Score the items on the correlation of their loadings."""
    centred = deviations(items.values)
    centred /= np.linalg.norm(centred, axis=0)
    return cosine_widths(items.labels, centred)


def consensus_widths(found: Consensus, kind: str = "chc") -> Widths:
    """Score the samples on their consensus."""
    labels = found.clusters(kind)
    return widths(labels, np.ones(len(labels), bool), found.totals)


def _given_widths(x: Any, dmatrix: Any) -> tuple[Widths, Names]:
    """Score numbered clusters on a matrix of distances."""
    table = as_table(dmatrix, "dmatrix")
    table = table.in_order(1, "rows of dmatrix", table.rows, as_in_r=True)
    numbers = as_factor(
        in_order(x, "the clusters", "rows of dmatrix", table.rows, extra=True, as_in_r=True), "x"
    )
    labels = np.array([whole_number(k, "A cluster", 0, 10**6) for k in numbers.tolist()])
    if table.shape != (len(labels),) * 2:
        raise NMFValueError(f"dmatrix must be {len(labels)} x {len(labels)}, not {table.shape}.")
    distances = table.checked()
    similarity = 1 - distances / (distances.max(initial=0) or 1)  # the unit changes no width
    np.fill_diagonal(similarity, 1)
    scores = widths(labels, np.ones(len(labels), bool), lambda members: members @ similarity)
    return scores, preferred(table.rows, x.index if isinstance(x, pd.Series) else None)


@on_best_fit
def silhouette(
    x: Any, what: str | None = None, order: Any = None, *, dmatrix: Any = None
) -> pd.DataFrame:
    """Return how much closer each item is to its own cluster than to the next, from -1 to 1.

    The distance is one minus the correlation of the items' loadings, or one minus their
    consensus. Widths are NaN with a single cluster, and for an item whose loadings are
    all equal.

    Parameters
    ----------
    x : model or fit
        Or, with `dmatrix`, the number of each item's cluster.
    what : str, optional
        The clustering, as for `predict`; by default that of the samples.
    order : positions or False, optional
        The order of the rows. By default it is that of the heatmap for "consensus", and
        otherwise, as with False or NaN, that of the items.
    dmatrix : matrix, optional
        The distances between the items, for clusters of your own.

    Returns
    -------
    DataFrame
        A row for each item, with its "cluster", the nearest other one as "neighbor", and its
        "sil_width". An item with a negative width is closer to that neighbour.

    See Also
    --------
    predict : The clusters that are judged.
    summary : Given a silhouette, its mean width in each cluster.
    plot : Draws it.

    Examples
    --------
    >>> x = nmfModel([[1, 1, 1]], [[5, 4, 0, 0], [1, 1, 1, 1], [0, 0, 5, 3]])
    >>> silhouette(x)["sil_width"].round(2).tolist()
    [1.0, 1.0, 0.99, 0.99]
    """
    kind = clustering(what)
    if dmatrix is not None:
        if isinstance(x, NMF) or what is not None:
            raise NMFTypeError("dmatrix= goes with the clusters alone, as from predict(fit, what).")
        scores, names = _given_widths(x, dmatrix)
    elif kind in ("consensus", "chc"):
        found = of_runs(x, kind)
        scores, names = consensus_widths(found, kind), found.names
        order = found.order if order is None and kind == "consensus" else order
    else:
        items = profiles(x, kind)
        scores, names = profile_widths(items), items.names
    nearest = scores.clusters[scores.distances.argmin(axis=0)]
    neighbor = np.where(np.isnan(scores.width), np.nan, nearest)
    columns = {"cluster": scores.labels, "neighbor": neighbor, "sil_width": scores.width}
    result = pd.DataFrame(columns, names, copy=False)
    if np.ndim(order) == 0:
        return result
    return result.iloc[positions(order, len(result), result.index, "item")]
