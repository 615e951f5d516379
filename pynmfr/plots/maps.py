"""Heatmaps of a fit: its basis, its coefficients and its consensus."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.clusters import as_clusters, predict, profiles
from pynmfr.analysis.consensus import Consensus
from pynmfr.analysis.features import extractFeatures
from pynmfr.analysis.silhouette import consensus_widths
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import match_name, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import basis, coef
from pynmfr.models.standard import NMF
from pynmfr.plots.heatmap import compose, show_heatmaps
from pynmfr.plots.heatmap_contents import Heatmap
from pynmfr.plots.ordering import is_na
from pynmfr.plots.tracks import named_vectors
from pynmfr.rbase.hclust import Dendrogram, condensed, hclust
from pynmfr.results.accessors import Fit, algorithm
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfitX

# For each track that is computed from the fit, the functions that make it for rows and for columns.
TrackMakers = dict[str, tuple[Callable[[], Any] | None, Callable[[], Any] | None]]


def _components(x: NMF, positions: Any) -> "pd.Categorical[Any]":
    """Name components so that each has one colour wherever it appears."""
    names = [str(label) for label in x.fit.component_labels]
    names = names if len(set(names)) == len(names) else [str(k + 1) for k in range(len(names))]
    return pd.Categorical.from_codes(np.asarray(positions, int), pd.Index(names))


def _strongest(x: NMF, what: str) -> Callable[[], Any]:
    return lambda: _components(x, profiles(x, what).labels - 1)


def _of_samples(x: Any, found: Callable[[], Consensus]) -> dict[str, Callable[[], Any]]:
    makers = {"basis": _strongest(x, "samples")} if isinstance(x, NMF) else {}
    if isinstance(x, NMFfitX):
        makers["consensus"] = lambda: as_clusters(found().clusters("consensus"))
        makers["silhouette"] = lambda: consensus_widths(found()).width
    return makers


def _map(x: Any, table: Table, computed: TrackMakers, arguments: dict[str, Any]) -> Heatmap:
    """Add the computed tracks: "name:" to the columns, ":name" to the rows, "name" to both."""
    tracks = arguments.pop("tracks")
    wanted = [] if is_na(tracks) or tracks is False else np.atleast_1d(tracks).tolist()
    for axis, key, other_side in (0, "annRow", str.endswith), (1, "annCol", str.startswith):
        own = {}
        for spec in wanted:
            name = match_name(spec.strip(":"), ("basis", "consensus", "silhouette"), "track")
            if (make := computed.get(name, (None, None))[axis]) and not other_side(spec, ":"):
                own[name] = make()
        arguments[key] = own | named_vectors(arguments.get(key), axis)
    if arguments.get("info") is True:
        arguments["info"] = f"Method: {algorithm(x)}" if isinstance(x, Fit) else None
    return compose(table, arguments)


def basismap(x: NMF, subsetRow: Any = False, tracks: Any = "basis", **arguments: Any) -> Heatmap:
    """Draw the basis, each feature as its shares of the components.

    Parameters
    ----------
    x : model or fit
    subsetRow
        True shows only the features that `extractFeatures` selects, and a name or a number
        is its `method`. Otherwise as for `aheatmap`.
    tracks : str, list or None
        "basis" marks each feature's strongest component, and the components themselves;
        ":basis" only the former.
    **arguments
        For `aheatmap`.

    Examples
    --------
    >>> basismap(nmf(esGolub()[:200, :], 3, seed=1), subsetRow=[0, 1, 2, 3], figure=Figure())
    <Heatmap of 4 x 3>
    """
    if subsetRow is False or is_na(subsetRow):
        subsetRow = None
    elif np.isscalar(subsetRow):
        method = "kim" if subsetRow is True else subsetRow
        subsetRow = np.asarray(extractFeatures(x, method, "combine"))
        if not len(subsetRow):
            raise NMFValueError("No feature is specific enough; try subsetRow=10 for the top ten.")
    defaults = {"color": "YlOrRd:50", "scale": "r1", "Colv": None, "main": "Basis components"}
    computed: TrackMakers = {
        "basis": (_strongest(x, "features"), lambda: _components(x, range(x.shape[2])))
    }
    arguments |= {"subsetRow": subsetRow, "tracks": tracks}
    return show_heatmaps([_map(x, as_table(basis(x), "The basis"), computed, defaults | arguments)])


def coefmap(
    x: NMF, Colv: Any = True, tracks: Any = ("basis", "consensus:"), **arguments: Any
) -> Heatmap:
    """Draw the coefficients, each sample as its shares of the components.

    Parameters
    ----------
    x : model or fit
    Colv
        "basis" groups the samples by strongest component, and "consensus" by the tree of
        the consensus. Otherwise as for `aheatmap`.
    tracks : str, list or None
        As for `consensusmap`; "basis" without a colon also marks the components.
    **arguments
        For `aheatmap`.

    Examples
    --------
    >>> coefmap(nmf(esGolub()[:200, :], 3, seed=1), figure=Figure())
    <Heatmap of 3 x 38>
    """
    found = cache(lambda: Consensus(x))
    if isinstance(Colv, str) and Colv in ("basis", "samples"):
        Colv = np.argsort(np.asarray(predict(x)), kind="stable")
    elif isinstance(Colv, str) and Colv in ("consensus", "cmap"):
        Colv = found().tree
    defaults = {"color": "YlOrRd:50", "scale": "c1", "Rowv": None, "main": "Mixture coefficients"}
    computed: TrackMakers = {name: (None, make) for name, make in _of_samples(x, found).items()}
    computed["basis"] = lambda: _components(x, range(x.shape[2])), computed["basis"][1]
    arguments |= {"Colv": Colv, "tracks": tracks}
    table = as_table(coef(x), "The coefficients")
    return show_heatmaps([_map(x, table, computed, defaults | arguments)])


def _consensus_map(x: Any, arguments: dict[str, Any]) -> Heatmap:
    found = Consensus(x)

    def one_minus(square: Floats) -> Floats:
        distances = condensed(square)
        return np.subtract(1, distances, out=distances)

    def tree(distances: Floats) -> Dendrogram:
        """The tracks' tree serves, unless a subset or another distance was asked for."""
        same = np.array_equal(distances, one_minus(found.table.cells))
        return replace(found.tree, labels=None) if same else hclust(distances, found.linkage)

    makers = _of_samples(x, lambda: found)
    single = isinstance(x, NMF) and not isinstance(x, NMFfitX)
    defaults = {
        "color": "-RdYlBu",
        "distfun": lambda C: one_minus(C.T),
        "hclustfun": tree,
        "Colv": "Rowv",
        "main": "Connectivity matrix" if single else "Consensus matrix",
    }
    computed: TrackMakers = {name: (make, make) for name, make in makers.items()}
    heatmap = _map(x, found.table, computed, defaults | arguments)
    heatmap.style["limits"] = (0.0, 1.0) if heatmap.style["scale"] == "none" else None
    return heatmap


def _panels(x: Any) -> dict[str, Any] | None:
    """Return the titled parts of a survey or a list, or None for one fit or matrix."""
    if isinstance(x, NMFRank):
        return {f"rank = {runs.shape[2]}": runs for runs in x.fit.values()}
    if isinstance(x, NMFList | Mapping):
        return {str(name): part for name, part in (x.fits if isinstance(x, NMFList) else x).items()}
    if isinstance(x, list | tuple) and len(x) and (isinstance(x[0], NMF) or np.ndim(x[0]) == 2):
        return {str(number): part for number, part in enumerate(x, 1)}
    return None


def consensusmap(
    x: Any,
    tracks: Any = ("basis:", "consensus:", "silhouette:"),
    layout: Any = None,
    **arguments: Any,
) -> Any:
    """Draw a consensus matrix, or one for each rank of a survey or each fit of a list.

    Parameters
    ----------
    x : fit, consensus matrix, survey, or a list or dict of these
    tracks : str, list or None
        Which of each sample's strongest component in the best run, its consensus cluster
        and its silhouette width to show. "name:" is for the columns, ":name" for the rows.
    layout : int or pair of int, optional
        The rows and columns of the grid of panels.
    **arguments
        For `aheatmap`. With several panels, `main` can be a list.

    Returns
    -------
    Heatmap, or Heatmaps for several panels

    Examples
    --------
    >>> survey = nmf(esGolub()[:200, :], [2, 3], nrun=5, seed=1)
    >>> consensusmap(survey, labRow=None, labCol=None, figure=Figure())
    [<Heatmap of 38 x 38>, <Heatmap of 38 x 38>]
    """
    arguments["tracks"] = tracks
    if (panels := _panels(x)) is None:
        return show_heatmaps([_consensus_map(x, arguments)])
    titles = arguments.pop("main", list(panels))
    titles = [titles] * len(panels) if isinstance(titles, str) or is_na(titles) else list(titles)
    across = math.ceil(math.sqrt(len(panels))) if len(panels) != 3 else 3
    sides = np.resize((-(-len(panels) // max(across, 1)), across) if layout is None else layout, 2)
    down, across = (whole_number(side, "layout", 1) for side in sides.tolist())
    if len(titles) != len(panels) or down * across < len(panels):
        raise NMFValueError(f"main and layout must provide for {len(panels)} panels.")
    maps = Heatmaps(
        _consensus_map(part, {"Rowv": False, "main": title} | arguments)
        for part, title in zip(panels.values(), titles, strict=True)
    )
    show_heatmaps(maps, (down, across))
    return maps


class Heatmaps(list[Heatmap]):
    """The panels of one figure."""

    @property
    def figure(self) -> Any:
        return self[0].figure
