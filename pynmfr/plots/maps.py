"""Heatmaps of a fit: its basis, its coefficients and its consensus."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.clusters import as_clusters, predict, profiles
from pynmfr.analysis.consensus import Consensus
from pynmfr.analysis.features import extractFeatures
from pynmfr.analysis.silhouette import consensus_widths
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import also_object, match_name, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.accessors import basis, coef
from pynmfr.models.standard import NMF
from pynmfr.plots.heatmap import compose, show_heatmaps
from pynmfr.plots.heatmap_contents import Heatmap
from pynmfr.plots.switches import is_na, is_off
from pynmfr.plots.tracks import COMPUTED, Makers
from pynmfr.rbase.hclust import Dendrogram, condensed, hclust
from pynmfr.results.accessors import Fit, algorithm, nrun
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfitX

# The arguments that R's methods take by position. Their order differs by the class of `x`.
_OF_BASIS = "color scale Rowv Colv subsetRow annRow annCol tracks main info"
_OF_COEF = "color scale Rowv Colv annRow annCol tracks main info"
_OF_COEF_OF_RUNS = "Colv annRow annCol tracks"
_OF_MATRIX = "color distfun hclustfun Rowv Colv main info"
_OF_RUNS = "annRow annCol tracks main info"
_OF_PANELS = "layout Rowv main"


def _by_name(order: str, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """Name the positional arguments as R does: in `order`, skipping those given by name."""
    free = [name for name in order.split() if name not in named]
    if len(positional) > len(free):
        raise NMFTypeError(f"Only these can be given by position here: {', '.join(free)}.")
    return named | dict(zip(free, positional, strict=False))


def _components(x: NMF, positions: Any) -> "pd.Categorical[Any]":
    """Name components so that each has one colour wherever it appears."""
    names = [str(label) for label in x.fit.component_labels]
    names = names if len(set(names)) == len(names) else [str(k + 1) for k in range(len(names))]
    return pd.Categorical.from_codes(np.asarray(positions, int), pd.Index(names))


def _strongest(x: NMF, what: str) -> Callable[[], Any]:
    return lambda: _components(x, profiles(x, what).labels - 1)


def _each_component(x: NMF) -> Makers:
    return {"basis": lambda: _components(x, range(x.shape[2]))}


def _of_samples(x: Any, found: Callable[[], Consensus]) -> Makers:
    makers = {"basis": _strongest(x, "samples")} if isinstance(x, NMF) else {}
    if isinstance(x, NMFfitX):
        makers["consensus"] = lambda: as_clusters(found().clusters("consensus"))
        makers["silhouette"] = lambda: consensus_widths(found()).width
    return makers


def _map(
    table: Table, arguments: dict[str, Any], makers: Sequence[Makers], usual: list[str], about: Any
) -> Heatmap:
    """Add `tracks` after the annotations: "name:" to the columns, ":name" to the rows.

    `usual` are the default tracks, and `about` returns the footnote for ``info=True``.
    """
    tracks = arguments.pop("tracks", True)
    if isinstance(tracks, bool) or is_na(tracks):
        tracks = [spec for spec in usual if tracks is True and spec.strip(":") in makers[1]]
    wanted: list[tuple[str, Any]] = []
    for part in tracks if isinstance(tracks, list | tuple | np.ndarray) else [tracks]:
        wanted += part.items() if isinstance(part, Mapping) else [("", part)]
    for title, spec in wanted:
        name = match_name(spec.strip(":") if isinstance(spec, str) else spec, COMPUTED, "track")
        sides = [spec.startswith(":"), spec.endswith(":")]
        if sides[0] == sides[1]:  # each side that has it; if none does, `compose` says so
            sides = [name in makers[0], name in makers[1] or name not in makers[0]]
        for key in compress(("annRow", "annCol"), sides):
            arguments[key] = [arguments.get(key), {title: f":{name}"}]
    if arguments.get("info") is True:
        arguments["info"] = about()
    return compose(table, arguments, makers)


def _method(x: NMF) -> str | bool:
    return f"Method: {algorithm(x)}" if isinstance(x, Fit) else True


@also_object
def basismap(x: NMF, *positional: Any, **arguments: Any) -> Heatmap:
    """Draw the basis, each feature as its shares of the components.

    Parameters
    ----------
    x : model or fit
        Of several runs, the best is drawn.
    *positional
        As in R: color, scale, Rowv, Colv, subsetRow, annRow, annCol, tracks, main and info.
    **arguments
        Those of `aheatmap`, and:

        subsetRow
            True shows only the features that `extractFeatures` selects, and a name or a
            number is its `method`. Otherwise as for `aheatmap`.
        tracks : str, list, dict or None
            "basis", the default, marks each feature's strongest component, and the
            components themselves; ":basis" only the former. A dict gives it another name.

    Returns
    -------
    Heatmap
        Features by components. ``scale="none"`` shows the loadings in place of their shares.

    See Also
    --------
    aheatmap : Explains the other arguments.
    extractFeatures : The features that mark each component.
    coefmap : Draws the other factor.

    Examples
    --------
    >>> basismap(nmf(esGolub()[:200, :], 3, seed=1), subsetRow=[0, 1, 2, 3], figure=Figure())
    <Heatmap of 4 x 3>
    """
    defaults = {"color": "YlOrRd:50", "scale": "r1", "Colv": None, "main": "Basis components"}
    arguments = defaults | _by_name(_OF_BASIS, positional, arguments)
    subset = arguments.get("subsetRow")
    if is_off(subset):
        arguments["subsetRow"] = None
    elif np.isscalar(subset):
        method = "kim" if subset is True else subset
        arguments["subsetRow"] = np.asarray(extractFeatures(x, method, "combine"))
        if not len(arguments["subsetRow"]):
            raise NMFValueError("No feature is specific enough; try subsetRow=10 for the top ten.")
    table = as_table(basis(x), "The basis")
    makers = {"basis": _strongest(x, "features")}, _each_component(x)
    return show_heatmaps([_map(table, arguments, makers, ["basis"], lambda: _method(x))])


@also_object
def coefmap(x: NMF, *positional: Any, **arguments: Any) -> Heatmap:
    """Draw the coefficients, each sample as its shares of the components.

    Parameters
    ----------
    x : model or fit
        Of several runs, the best is drawn.
    *positional
        As in R. For several runs: Colv, annRow, annCol and tracks. For one: color, scale,
        Rowv, Colv, annRow, annCol, tracks, main and info.
    **arguments
        Those of `aheatmap`, and:

        Colv
            "basis" groups the samples by strongest component, and "consensus" by the tree
            of the consensus. Otherwise as for `aheatmap`.
        tracks : str, list, dict or None
            As for `consensusmap`; "basis" without a colon also marks the components. By
            default that, and for several runs "consensus:".

    Returns
    -------
    Heatmap
        Components by samples. ``scale="none"`` shows the coefficients in place of their shares.

    See Also
    --------
    aheatmap : Explains the other arguments.
    profplot : The same coefficients as lines.
    basismap : Draws the other factor.

    Examples
    --------
    >>> coefmap(nmf(esGolub()[:200, :], 3, seed=1), figure=Figure())
    <Heatmap of 3 x 38>
    """
    defaults = {"color": "YlOrRd:50", "scale": "c1", "Rowv": None, "main": "Mixture coefficients"}
    order = _OF_COEF_OF_RUNS if isinstance(x, NMFfitX) else _OF_COEF
    arguments = defaults | _by_name(order, positional, arguments)
    found, Colv = cache(lambda: Consensus(x)), arguments.get("Colv")
    if isinstance(Colv, str) and Colv in ("basis", "samples"):
        arguments["Colv"] = np.argsort(np.asarray(predict(x)), kind="stable")
    elif isinstance(Colv, str) and Colv in ("consensus", "cmap"):
        arguments["Colv"] = found().tree
    table = as_table(coef(x), "The coefficients")
    makers, usual = (_each_component(x), _of_samples(x, found)), ["basis", "consensus:"]
    return show_heatmaps([_map(table, arguments, makers, usual, lambda: _method(x))])


def _consensus_map(x: Any, arguments: dict[str, Any]) -> Heatmap:
    found = Consensus(x)

    def one_minus(square: Floats) -> Floats:
        distances = condensed(square)
        return np.subtract(1, distances, out=distances)

    def tree(distances: Floats) -> Dendrogram:
        """The tracks' tree serves, unless a subset or another distance was asked for."""
        same = np.array_equal(distances, one_minus(found.table.cells))
        return replace(found.tree, labels=None) if same else hclust(distances, found.linkage)

    def about() -> str:
        if not isinstance(x, NMFfitX):
            return f"cophcor: {found.cophcor():.3g}"
        model = f"NMF model: {type(x.fit).__name__!r}, algorithm: {algorithm(x)!r}"
        return f"{model}, basis: {x.shape[2]}, nrun: {nrun(x)}"

    single = isinstance(x, NMF) and not isinstance(x, NMFfitX)
    defaults = {
        "color": "-RdYlBu",
        "distfun": lambda C: one_minus(C.T),
        "hclustfun": tree,
        "Colv": "Rowv",
        "main": "Connectivity matrix" if single else "Consensus matrix",
    }
    makers, usual = [_of_samples(x, lambda: found)] * 2, [f"{name}:" for name in COMPUTED]
    heatmap = _map(found.table, defaults | arguments, makers, usual, about)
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


def _grid(layout: Any, count: int) -> Any:
    """Return the grid of panels, in which the number of each, from 1, marks its place."""
    if not count:
        raise NMFValueError("There are no fits to draw.")
    if is_na(layout):
        across = 3 if count == 3 else math.ceil(math.sqrt(count))
        layout = -(-count // across), across
    if np.ndim(layout) != 2:
        down, across = (whole_number(n, "layout", 1, 100) for n in np.resize(layout, 2).tolist())
        layout = np.arange(1, down * across + 1).reshape(down, across)
    if not np.isin(range(1, count + 1), layout).all():
        raise NMFValueError(f"layout must provide for {count} panels.")
    return layout


@also_object
def consensusmap(x: Any, *positional: Any, **arguments: Any) -> Any:
    """Draw a consensus matrix, or one for each rank of a survey or each fit of a list.

    Red marks samples that always share a cluster, and blue those that never do. Clean red blocks on
    the diagonal are stable clusters.

    Parameters
    ----------
    x : fit, consensus matrix, survey, or a list or dict of these
        A fit should have several runs; one alone gives its `connectivity`.
    *positional
        As in R. For several runs: annRow, annCol, tracks, main and info. For a survey or a
        list: layout, Rowv and main. Otherwise: color, distfun, hclustfun, Rowv, Colv, main
        and info.
    **arguments
        Those of `aheatmap`, of which `main` can be a list for several panels, and:

        tracks : str, list, dict or None
            Which to show of "basis", each sample's strongest component in the best run,
            "consensus", its cluster, and "silhouette", its width. "name:" is for the
            columns, as all are by default, and ":name" for the rows. A dict renames them.
        layout : int, pair of int or matrix
            The rows and columns of the grid of panels, or the grid itself: as in R's
            ``layout``, each panel's number, from 1, marks its place.

    Returns
    -------
    Heatmap or list of Heatmap
        A list for several panels. It has their `figure` too.

    See Also
    --------
    aheatmap : Explains the other arguments.
    consensus, consensushc : The matrix, and its tree.
    cophcor : How clear-cut it is, in one number.

    Examples
    --------
    >>> survey = nmf(esGolub()[:200, :], [2, 3], nrun=5, seed=1)
    >>> consensusmap(survey, labRow=None, labCol=None, figure=Figure())
    [<Heatmap of 38 x 38>, <Heatmap of 38 x 38>]
    """
    if (panels := _panels(x)) is None:
        order = _OF_RUNS if isinstance(x, NMFfitX) else _OF_MATRIX
        return show_heatmaps([_consensus_map(x, _by_name(order, positional, arguments))])
    arguments = _by_name(_OF_PANELS, positional, arguments)
    grid, titles = _grid(arguments.pop("layout", None), len(panels)), arguments.pop("main", panels)
    titles = [titles] * len(panels) if isinstance(titles, str) or is_na(titles) else list(titles)
    if len(titles) != len(panels):
        raise NMFValueError(f"main must provide for {len(panels)} panels.")
    maps = Heatmaps(
        _consensus_map(part, {"Rowv": False, "main": title} | arguments)
        for part, title in zip(panels.values(), titles, strict=True)
    )
    show_heatmaps(maps, grid)
    return maps


@also_object
def metaHeatmap(x: Any, *positional: Any, **arguments: Any) -> Any:
    """Call `consensusmap` on several runs. R has withdrawn every other use of this name.

    Parameters
    ----------
    x : NMFfitX
        A fit of several runs.
    *positional, **arguments
        As for `consensusmap`.

    Returns
    -------
    Heatmap
        The consensus map.

    See Also
    --------
    consensusmap : The name to use in new code.

    Examples
    --------
    >>> metaHeatmap(nmf(esGolub()[:50, :], 2, nrun=3, seed=1), figure=Figure())
    <Heatmap of 38 x 38>
    """
    if not isinstance(x, NMFfitX):
        raise NMFTypeError("Use coefmap or basismap for one fit, and aheatmap for a matrix.")
    return consensusmap(x, *positional, **arguments)


class Heatmaps(list[Heatmap]):
    """The panels of one figure."""

    @property
    def figure(self) -> Any:
        return self[0].figure
