"""`plot` and `profplot`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.correlation import agreement
from pynmfr.analysis.extraction import Extraction
from pynmfr.analysis.held_out import CrossValidation
from pynmfr.analysis.summaries import named_fits
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import flag, is_number, match_name, number, on_best_fit, whole_number
from pynmfr.common.extras import needs_extra
from pynmfr.data.labels import Names, as_factor, in_order, positions
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.accessors import coef
from pynmfr.models.standard import NMF
from pynmfr.plots.heatmap import read_labels
from pynmfr.plots.maps import consensusmap
from pynmfr.plots.ordering import is_na
from pynmfr.rbase.hclust import Dendrogram
from pynmfr.results.accessors import Fit, hasTrack, minfit, residuals
from pynmfr.results.collections import NMFList

_INCHES = 7.0, 4.5
_LINES = dict.fromkeys(["type", "lty", "lwd", "pch", "cex"])
# The arguments of R's plot of a silhouette. Its labels are not cut to five letters here.
_OF_SILHOUETTE = {
    "nmax_lab": 40,
    "max_strlen": 40,
    "do_col_sort": True,
    "border": None,
    "cex_names": None,
    "do_n_k": True,
    "do_clus_stat": True,
}


def _chart(
    draw: Any, given: dict[str, Any], own: dict[str, Any], *contents: Any, size: Any = _INCHES
) -> Any:
    """Draw a chart as the arguments `given` say; `own` holds its titles and other defaults."""
    from pynmfr.plots.canvas import canvas
    from pynmfr.plots.graphical import Style

    style = Style(given, own)
    with canvas(size, style.values, "constrained") as figure:
        draw(figure, style, *contents)
    return figure


def _titles(xlab: str, ylab: str, main: str) -> dict[str, Any]:
    """Return the defaults of a chart of lines."""
    return _LINES | {"xlab": xlab, "ylab": ylab, "main": main}


def _error_tracks(fits: Mapping[Any, Fit], skip: int | None) -> dict[str, "pd.Series[float]"]:
    if not fits:
        raise NMFValueError("There are no fits to draw.")
    tracks = {}
    for name, run in fits.items():
        if not hasTrack(run):
            raise NMFValueError(f'The fit {name!r} has no track; give nmf() options="t".')
        track = residuals(run, track=True)
        if skip is None or number(skip, "skip", -np.inf) < 0:
            track = track.drop(0, errors="ignore")
        else:
            track = track.iloc[whole_number(skip, "skip") :]
        tracks[str(name)] = track
    return tracks


def _plot_survey(x: NMFRank, y: Any, given: dict[str, Any]) -> Any:
    from pynmfr.plots import charts

    what = given.pop("what", "all")
    if not (is_na(y) or isinstance(y, NMFRank)):
        if not np.array_equal(what, "all") or np.asarray(y).dtype.kind != "U":
            raise NMFTypeError("y is a second survey, or the measures to show in place of what.")
        what = y
    tables = [survey.measures for survey in (x, y) if isinstance(survey, NMFRank)]
    panels = charts.survey_panels(what, tables)
    if flag(given.pop("na_rm", False), "na_rm"):
        shown = [name for measures in panels.values() for name in measures]
        tables = [table.dropna(subset=table.columns.intersection(shown)) for table in tables]
    names = given.pop("xname", "x"), given.pop("yname", "y")
    own = _titles("Factorization rank", "", "NMF rank survey")
    size = charts.grid_inches(len(panels) + 1, pd.concat(tables)["rank"].nunique())
    return _chart(charts.draw_survey, given, own, tables, names, panels, size=size)


def _plot_extraction(x: Extraction, y: Any, given: dict[str, Any]) -> Any:
    from pynmfr.plots import extraction as charts

    what = given.pop("what", "ranks" if y is None else y)
    if match_name(what, ("ranks", "components"), "what") == "ranks":
        own = _titles("Factorization rank", "", f"Best rank: {x.best}")
        return _chart(charts.draw_ranks, given, own, x, size=(8, 3.6))
    if (rank := whole_number(given.pop("rank", x.best), "rank")) not in x.fit:
        raise NMFValueError(f"The extraction has no rank {rank}, only {list(x.fit)}.")
    own = {"xlab": "", "ylab": "", "main": f"Components of rank {rank}"}
    size = charts.components_inches(x, rank)
    return _chart(charts.draw_components, given, own, x, rank, size=size)


def _plot_tree(tree: Dendrogram, given: dict[str, Any]) -> Any:
    from pynmfr.plots import charts

    if (hang := given.pop("hang", None)) is not None and number(hang, "hang", -np.inf) >= 0:
        raise NMFValueError("Leaves always reach down to zero here; use hang=-1, or leave it out.")
    labels = read_labels(given.pop("labels", True), tree.labels, len(tree), "labels")
    own = {"ylab": "Height", "main": "Cluster Dendrogram", "cex": None}
    return _chart(charts.draw_dendrogram, given, own, tree, labels)


def plot(
    x: Any,
    y: Any = None,
    what: Any = None,
    na_rm: bool | None = None,
    xname: str | None = None,
    yname: str | None = None,
    xlab: str | None = None,
    ylab: str | None = None,
    main: str | None = None,
    **arguments: Any,
) -> Any:
    """Plot a survey, error tracks, a cross-validation, a silhouette, a tree or a consensus.

    Parameters
    ----------
    x : NMFRank, Extraction, CrossValidation, fit, list of fits, Dendrogram, silhouette or consensus
        A consensus matrix goes to `consensusmap`, with the keywords.
    y : NMFRank, str or list of str, optional
        A second survey to lay over the first, usually one of randomised data; or `what`.
    what : str or list of str, default "all"
        The survey's measures to show, or prefixes of them. For an extraction, "ranks", the
        default, or "components", with lines from the 10th to the 90th percentile of the runs.
    na_rm : bool, default False
        Leave out the ranks that lack one of these measures, instead of leaving a gap.
    xname, yname : str, default "x" and "y"
        The two surveys' names in the legend.
    xlab, ylab, main : str, optional
        The titles of the axes and of the plot. Each kind of plot has its own defaults.
    **arguments
        `filename`, `width`, `height` and `figure`, as for `aheatmap`. R's graphical parameters:
        col, type, lty, lwd, pch, cex, xlim, ylim, log, sub, las, axes, xaxt, yaxt, bty,
        cex_main, cex_sub, cex_lab and cex_axis. And by the kind of `x`:

        - Fits: `skip`, how many points to leave off the start of a track. By default only
          iteration 0, which would dwarf the rest.
        - A silhouette: R's nmax_lab, max_strlen, do_col_sort, border, cex_names, do_n_k and
          do_clus_stat.
        - An extraction: `rank`, whose components to draw; by default the best.
        - A tree: `labels`, as `labRow` of `aheatmap`.

    Returns
    -------
    Figure
        The matplotlib figure, to change or to save.

    See Also
    --------
    consensusmap : The consensus matrix of each rank of a survey.
    basismap, coefmap, profplot : The factors of a fit.
    pdf : Collects several plots in one file.

    Examples
    --------
    >>> survey = nmf(esGolub()[:200, :], range(2, 5), nrun=5, seed=1)
    >>> drawn = plot(survey, ["cophenetic", "sil"], figure=Figure())
    >>> [axes.get_title() for axes in drawn.axes][:2]
    ['cophenetic', 'silhouette']
    """
    with needs_extra():
        from pynmfr.plots import charts

    named = {"what": what, "na_rm": na_rm, "xname": xname, "yname": yname}
    named |= {"xlab": xlab, "ylab": ylab, "main": main}
    given = arguments | {name: value for name, value in named.items() if value is not None}
    if isinstance(x, NMFRank):
        return _plot_survey(x, y, given)
    if isinstance(x, Extraction):
        return _plot_extraction(x, y, given)
    if y is not None:
        raise NMFTypeError("y is a second survey, to lay over a first. Plot vectors in matplotlib.")
    if isinstance(x, CrossValidation):
        error = "Mean squared error" if x.metric == "mse" else "Mean divergence"
        own = _titles("Factorization rank", error, "Cross-validation")
        return _chart(charts.draw_validation, given, own, x)
    if isinstance(x, Dendrogram):
        return _plot_tree(x, given)
    if isinstance(x, pd.DataFrame) and "sil_width" in x:
        if x["sil_width"].isna().all():
            raise NMFValueError("There is no silhouette to draw: it needs two clusters or more.")
        own = _OF_SILHOUETTE | {"xlab": "Silhouette width", "main": "Silhouette"}
        return _chart(charts.draw_silhouette, given, own, x)
    if isinstance(x, pd.DataFrame | np.ndarray) and x.shape == (len(x), len(x)):
        return consensusmap(x, **given).figure
    if isinstance(x, Fit):
        run = minfit(x)
        objective = "Objective value" + f" ({run.distance})" * isinstance(run.distance, str)
        own = _titles("Iterations", objective, f"NMF residuals: {run.method}, rank {run.shape[2]}")
        tracks = _error_tracks({run.method: run}, given.pop("skip", None))
        return _chart(charts.draw_tracks, given, own, tracks)
    if isinstance(x, NMFList | list | tuple | Mapping):
        own = _titles("Iterations", "Objective value, as a share of the first", "NMF residuals")
        tracks = _error_tracks(named_fits((x,)), given.pop("skip", None))
        shares = {name: track / track.head(1).max() for name, track in tracks.items()}
        return _chart(charts.draw_tracks, given, own, shares)
    raise NMFTypeError(f"There is no plot for {type(x).__name__}; for a model, try coefmap.")


def _coefficients(x: Any, name: str) -> Table:
    return as_table(coef(x) if isinstance(x, NMF) else x, name)


def _profiles(table: Table, scale: Any) -> pd.DataFrame:
    rows, columns = (
        pd.RangeIndex(1, count + 1) if names is None else names
        for names, count in zip((table.rows, table.columns), table.shape, strict=True)
    )
    frame = pd.DataFrame(table.numbers(), rows, columns)
    kind = match_name(
        "none" if is_na(scale) or scale is False else scale, ("none", "max", "c1"), "scale"
    )
    if kind == "max":
        return frame.div(frame.abs().max(axis=1).replace(0, 1), axis=0)
    return frame / frame.sum() if kind == "c1" else frame


def _agreements(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    x, y = first.to_numpy(), second.to_numpy()
    rows = [*map(agreement, x, y), agreement(x.ravel(), y.ravel())]
    return pd.DataFrame(rows, [*first.index, "global"])


def _by_sample(values: Any, name: str, samples: Names) -> Any:
    return in_order(values, name, "samples", samples, extra=True)


def _sample_order(profiles: pd.DataFrame, Colv: Any) -> tuple[Any, Any]:
    """Return the order of the samples, and the groups if those gave it."""
    if is_na(Colv):
        return np.arange(profiles.shape[1]), None
    if is_number(Colv):
        profile = profiles.iloc[whole_number(abs(Colv), "Colv", 1, len(profiles)) - 1].to_numpy()
        return np.argsort(np.sign(Colv) * profile, kind="stable"), None
    values = pd.Series(Colv)
    is_order = values.is_unique and values.isin(range(profiles.shape[1])).all()
    if values.dtype.kind in "iu" and (is_order or len(values) != profiles.shape[1]):
        return positions(values, profiles.shape[1], None, "sample"), None
    if len(values) != profiles.shape[1]:
        raise NMFValueError(f"Colv needs a value for each of {profiles.shape[1]} samples.")
    if values.dtype.kind in "iuf":
        return np.argsort(values.to_numpy(), kind="stable"), None
    return as_factor(values, "Colv").argsort(kind="stable"), values


@on_best_fit
def profplot(
    x: Any,
    y: Any = None,
    scale: Any = "none",
    match_names: bool = True,
    legend: Any = True,
    confint: bool = True,
    Colv: Any = None,
    labels: Any = True,
    annotation: Any = True,
    *,
    add: bool = False,
    **arguments: Any,
) -> Any:
    """Plot each component's coefficients across the samples, or against those of `y`.

    Parameters
    ----------
    x : model, fit or matrix
        The coefficients, components by samples.
    y : model, fit or matrix, optional
        Other coefficients of the same samples, such as known proportions. Each component then gets
        a panel, with a point for each sample.
    scale : {"none", "max", "c1"}, default "none"
        Divide each profile by its largest value, or each sample by its sum. As in R, True
        is "max" with `y`, and "c1" without.
    match_names : bool, default True
        Pair the components of `y` with those of `x` by name, and not by position.
    legend : bool, str or pair of float, default True
        Whether to draw it, or where: at a place such as "topleft", or at these coordinates.
        With `y`, whether each pair's title gives its slope, correlation and R².
    confint : bool, default True
        Add the 95% interval of R².
    Colv : int or vector, optional
        Order the samples by the component of this label, from 1 (negative for decreasing),
        by these positions, by these values, or by these groups. With `y`, this and the next
        two cannot matter.
    labels : list, True or None, default True
        For the samples: these, their own, or none.
    annotation : vector, True or None, default True
        Groups to mark under the profiles; by default those of `Colv`.
    add : False
        To add to a plot, draw on the axes of its figure.
    **arguments
        Titles, graphical parameters and the destination, as for `plot`.

    Returns
    -------
    Figure
        With `y`, its attribute `correlations` is a table with a row for each component and a
        last one, "global", for all together: the `intercept` and slope `alpha` of the line, the
        correlation `rho` with its `p.value`, and `Rsq`, whose interval is ± `confint`.

    See Also
    --------
    coefmap : The same coefficients as a heatmap.
    profcor : The correlations of all pairs of components.

    Examples
    --------
    >>> golub = esGolub()[:200, :]
    >>> drawn = profplot(nmf(golub, 3, seed=1), Colv=golub.pData["Cell"], figure=Figure())
    >>> len(drawn.axes[0].lines)
    3
    """
    with needs_extra():
        from pynmfr.plots import charts

    if add:
        raise NMFValueError("add=True is not supported; draw on the returned figure's .axes[0].")
    legend = (
        legend if np.ndim(legend) or isinstance(legend, str) else not is_na(legend) and bool(legend)
    )
    scale = ("c1" if y is None else "max") if scale is True else scale
    table = _coefficients(x, "x")
    first, samples = _profiles(table, scale), table.columns
    if y is not None:
        second = _profiles(_coefficients(y, "y").following(None, samples), scale)
        if match_names:
            second = in_order(second, "y", "components of x", first.index, extra=True)
        if second.shape != first.shape:
            raise NMFValueError(f"x has the shape {first.shape}, but y has {second.shape}.")
        own, size = _titles("x", "y", "Profile correlations"), charts.grid_inches(len(first))
        fits = _agreements(first, second)
        pairs = first, second, fits, legend is not False, bool(confint)
        figure = _chart(charts.draw_paired, arguments, own, *pairs, size=size)
        figure.correlations = fits
        return figure
    order, groups = _sample_order(first, _by_sample(Colv, "Colv", samples))
    count = first.shape[1]
    labels = read_labels(
        [labels] * count if isinstance(labels, str) else labels, samples, count, "labels"
    )
    if annotation is not True:
        groups = None if is_na(annotation) else _by_sample(annotation, "annotation", samples)
    if groups is not None:
        if np.shape(groups) != (count,):
            raise NMFValueError(f"annotation needs a value for each of {count} samples.")
        groups = pd.Series(as_factor(groups, "annotation")).iloc[order]
    own = _titles("Samples", "Mixture coefficient", "Mixture coefficient profiles")
    contents = first.iloc[:, order], [labels[i] for i in order if labels], groups, legend
    return _chart(charts.draw_profiles, arguments, own, *contents)
