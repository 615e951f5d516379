"""`plot`, which chooses a chart by the class of what it is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.summaries import named_fits
from pynmfr.analysis.survey import NMFRank
from pynmfr.attribution.amounts import Attribution
from pynmfr.common.arguments import flag, match_name, number, whole_number
from pynmfr.common.extras import needs_extra
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.plots.heatmap import read_labels
from pynmfr.plots.maps import consensusmap
from pynmfr.plots.switches import is_na
from pynmfr.ranks.extraction import Extraction
from pynmfr.ranks.held_out import CrossValidation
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


def chart(
    draw: Any, given: dict[str, Any], own: dict[str, Any], *contents: Any, size: Any = _INCHES
) -> Any:
    """Draw a chart as the arguments `given` say; `own` holds its titles and other defaults."""
    from pynmfr.plots.canvas import canvas
    from pynmfr.plots.graphical import Style

    style = Style(given, own)
    with canvas(size, style.values, "constrained") as figure:
        draw(figure, style, *contents)
    return figure


def line_defaults(xlab: str, ylab: str, main: str) -> dict[str, Any]:
    """Return the titles of a chart of lines, and the parameters that such a chart takes."""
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
    own = line_defaults("Factorization rank", "", "NMF rank survey")
    size = charts.grid_inches(len(panels) + 1, pd.concat(tables)["rank"].nunique())
    return chart(charts.draw_survey, given, own, tables, names, panels, size=size)


def _plot_extraction(x: Extraction, y: Any, given: dict[str, Any]) -> Any:
    from pynmfr.plots import extraction as charts
    from pynmfr.plots.bars import arrange

    what = given.pop("what", y)
    if what is None:
        what = "ranks" if given.get("groups") is None else "components"
    if match_name(what, ("ranks", "components"), "what") == "ranks":
        own = line_defaults("Factorization rank", "", f"Best rank: {x.best}")
        return chart(charts.draw_ranks, given, own, x, size=(8, 3.6))
    if (rank := whole_number(given.pop("rank", x.best), "rank")) not in x.fit:
        raise NMFValueError(f"The extraction has no rank {rank}, only {list(x.fit)}.")
    own = {"xlab": "", "ylab": "", "main": f"Components of rank {rank}"}
    features = arrange(x.fit[rank].fit, given.pop("groups", None))
    height = 1.3 + x.fit[rank].shape[2] * (1.0 if features.all_shown else 1.7)
    size = 10, height + 0.4 * bool(features.groups)
    return chart(charts.draw_components, given, own, x, rank, features, size=size)


def _plot_attribution(x: Attribution, given: dict[str, Any]) -> Any:
    from pynmfr.plots import attribution as charts
    from pynmfr.plots.bars import arrange

    sample, groups = given.pop("sample", None), given.pop("groups", None)
    if sample is None:
        if groups is not None:
            raise NMFValueError("groups are of features, which only the plot of a sample= shows.")
        own = {"xlab": "", "ylab": "Count", "main": "Amounts by sample"}
        size = np.clip(5 + 0.12 * x.fit.shape[1], 7, 12), 6
        return chart(charts.draw_amounts, given, own, x, size=size)
    if x.counts is None:
        raise NMFValueError("This result was saved without its counts. Run nmfAttribute again.")
    position = charts.find_sample(x, sample)
    own = {"xlab": "", "ylab": "", "main": f"Sample {charts.sample_labels(x)[position]}"}
    features = arrange(x.fit, groups)
    return chart(charts.draw_sample, given, own, x, position, features, size=(10, 7))


def _plot_tree(tree: Dendrogram, given: dict[str, Any]) -> Any:
    from pynmfr.plots import charts

    if (hang := given.pop("hang", None)) is not None and number(hang, "hang", -np.inf) >= 0:
        raise NMFValueError("Leaves always reach down to zero here; use hang=-1, or leave it out.")
    labels = read_labels(given.pop("labels", True), tree.labels, len(tree), "labels")
    own = {"ylab": "Height", "main": "Cluster Dendrogram", "cex": None}
    return chart(charts.draw_dendrogram, given, own, tree, labels)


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
    """Plot a result: a survey, an extraction, an attribution, error tracks, a tree and so on.

    Parameters
    ----------
    x : NMFRank, Extraction, Attribution, CrossValidation, fit, list of fits or Dendrogram
        Or a silhouette; or a consensus matrix, which goes to `consensusmap` with the keywords.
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
        - An attribution: `sample`, a label or else a position from 0, to draw that sample beside
          its reconstruction. By default, the amounts of all samples as stacked bars.
        - Components, or a sample: `groups`, a label for each feature, by which the bars are ordered
          and coloured. Substitutions, doublets and indels get their usual groups by default, and
          False keeps the order of the data.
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
    if isinstance(x, Attribution):
        return _plot_attribution(x, given)
    if isinstance(x, CrossValidation):
        error = "Mean squared error" if x.metric == "mse" else "Mean divergence"
        own = line_defaults("Factorization rank", error, "Cross-validation")
        return chart(charts.draw_validation, given, own, x)
    if isinstance(x, Dendrogram):
        return _plot_tree(x, given)
    if isinstance(x, pd.DataFrame) and "sil_width" in x:
        if x["sil_width"].isna().all():
            raise NMFValueError("There is no silhouette to draw: it needs two clusters or more.")
        own = _OF_SILHOUETTE | {"xlab": "Silhouette width", "main": "Silhouette"}
        return chart(charts.draw_silhouette, given, own, x)
    if isinstance(x, pd.DataFrame | np.ndarray) and x.shape == (len(x), len(x)):
        return consensusmap(x, **given).figure
    if isinstance(x, Fit):
        run = minfit(x)
        objective = "Objective value" + f" ({run.distance})" * isinstance(run.distance, str)
        own = line_defaults(
            "Iterations", objective, f"NMF residuals: {run.method}, rank {run.shape[2]}"
        )
        tracks = _error_tracks({run.method: run}, given.pop("skip", None))
        return chart(charts.draw_tracks, given, own, tracks)
    if isinstance(x, NMFList | list | tuple | Mapping):
        own = line_defaults(
            "Iterations", "Objective value, as a share of the first", "NMF residuals"
        )
        tracks = _error_tracks(named_fits((x,)), given.pop("skip", None))
        shares = {name: track / track.head(1).max() for name, track in tracks.items()}
        return chart(charts.draw_tracks, given, own, shares)
    raise NMFTypeError(f"There is no plot for {type(x).__name__}; for a model, try coefmap.")
