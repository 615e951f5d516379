"""`plot` and `profplot`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.held_out import CrossValidation
from pynmfr.analysis.summaries import named_fits
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import is_number, match_name, refuse_unknown, whole_number
from pynmfr.common.extras import needs_extra
from pynmfr.data.labels import Names, as_factor, in_order, positions
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.accessors import coef
from pynmfr.models.standard import NMF
from pynmfr.plots.ordering import is_na
from pynmfr.results.accessors import Fit, hasTrack, minfit, residuals
from pynmfr.results.collections import NMFList

_INCHES = 7.0, 4.5


def _chart(
    draw: Any, given: dict[str, Any], titles: Any, *contents: Any, size: Any = _INCHES
) -> Any:
    """Draw a chart where the arguments `given` say, under their titles or else under `titles`."""
    from pynmfr.plots.canvas import canvas
    from pynmfr.plots.charts import Titles

    known = dict.fromkeys([*Titles._fields, "filename", "width", "height", "figure"])
    refuse_unknown(given, known, "argument")
    own = {name: str(given[name]) for name in Titles._fields if given.get(name) is not None}
    with canvas(size, known | given, "constrained") as figure:
        draw(figure, Titles(*titles)._replace(**own), *contents)
    return figure


def _error_tracks(fits: Mapping[Any, Fit], skip: int | None) -> dict[str, "pd.Series[float]"]:
    """Several objectives share an axis as shares of their first value shown."""
    tracks = {}
    for name, run in fits.items():
        if not hasTrack(run):
            raise NMFValueError(f'The fit {name!r} has no track; give nmf() options="t".')
        track = residuals(run, track=True)
        if skip is None or skip < 0:
            track = track.drop(0, errors="ignore")
        else:
            track = track.iloc[whole_number(skip, "skip") :]
        tracks[str(name)] = track / track.max() if len(fits) > 1 else track
    return tracks


def plot(
    x: Any,
    y: NMFRank | None = None,
    what: Any = "all",
    *,
    na_rm: bool = False,
    xname: str = "x",
    yname: str = "y",
    skip: int | None = None,
    **style: Any,
) -> Any:
    """Plot a survey, the error track of one or several fits, a cross-validation or a silhouette.

    Parameters
    ----------
    x : NMFRank, fit, list of fits, CrossValidation, or the result of `silhouette`
    y : NMFRank, optional
        A second survey to lay over the first, usually one of randomised data.
    what : str or list of str
        The survey's measures to show, or prefixes of them.
    na_rm : bool
        Leave out the ranks that failed, instead of leaving a gap.
    xname, yname : str
        The two surveys' names in the legend.
    skip : int, optional
        How many points to leave off the start of a track. By default only iteration 0,
        which would dwarf the rest.
    xlab, ylab, main : str, optional
    filename, width, height, figure
        As for `aheatmap`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> survey = nmf(esGolub()[:200, :], range(2, 5), nrun=5, seed=1)
    >>> drawn = plot(survey, what=["cophenetic", "sil"], figure=Figure())
    >>> [axes.get_title() for axes in drawn.axes][:2]
    ['cophenetic', 'silhouette']
    """
    with needs_extra():
        from pynmfr.plots import charts

    if y is not None and not (isinstance(x, NMFRank) and isinstance(y, NMFRank)):
        raise NMFTypeError("y is a second survey, to lay over a first.")
    if isinstance(x, NMFRank):
        tables = [survey.measures for survey in (x, y) if survey is not None]
        tables = [table.dropna(subset="residuals") for table in tables] if na_rm else tables
        panels = charts.survey_panels(what, tables)
        titles, size = (
            ("Factorization rank", "", "NMF rank survey"),
            charts.grid_inches(len(panels)),
        )
        return _chart(charts.draw_survey, style, titles, tables, (xname, yname), panels, size=size)
    if isinstance(x, CrossValidation):
        error = "Mean divergence" if x.metric == "KL" else "Mean squared error"
        titles = "Factorization rank", error, "Cross-validation"
        return _chart(charts.draw_validation, style, titles, x)
    if isinstance(x, pd.DataFrame) and "sil_width" in x:
        if x["sil_width"].isna().all():
            raise NMFValueError("There is no silhouette to draw: it needs two clusters or more.")
        return _chart(charts.draw_silhouette, style, ("Silhouette width", "", "Silhouette"), x)
    if isinstance(x, Fit):
        run = minfit(x)
        objective = "Objective value" + f" ({run.distance})" * isinstance(run.distance, str)
        titles = "Iterations", objective, f"NMF residuals: {run.method}, rank {run.shape[2]}"
        return _chart(charts.draw_tracks, style, titles, _error_tracks({run.method: run}, skip))
    if isinstance(x, NMFList | list | tuple | Mapping):
        titles = "Iterations", "Objective value, as a share of the largest", "NMF residuals"
        return _chart(charts.draw_tracks, style, titles, _error_tracks(named_fits((x,)), skip))
    raise NMFTypeError(f"There is no plot for {type(x).__name__}; for a model, try coefmap.")


def _coefficients(x: Any, name: str) -> Table:
    return as_table(coef(x) if isinstance(x, NMF) else x, name)


def _profiles(table: Table, scale: Any) -> pd.DataFrame:
    rows, columns = (
        pd.RangeIndex(1, count + 1) if names is None else names
        for names, count in zip((table.rows, table.columns), table.shape, strict=True)
    )
    frame = pd.DataFrame(table.numbers(), rows, columns)
    kind = "none" if is_na(scale) or scale is False else "max" if scale is True else scale
    kind = match_name(kind, ("none", "max", "c1"), "scale")
    if kind == "max":
        return frame.div(frame.max(axis=1), axis=0)
    return frame / frame.sum() if kind == "c1" else frame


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
    if values.dtype.kind in "iu":
        return positions(values, profiles.shape[1], None, "sample"), None
    if len(values) != profiles.shape[1]:
        raise NMFValueError(f"Colv needs a value for each of {profiles.shape[1]} samples.")
    if values.dtype.kind == "f":
        return np.argsort(values.to_numpy(), kind="stable"), None
    return as_factor(values, "Colv").argsort(kind="stable"), values


def profplot(
    x: Any,
    y: Any = None,
    scale: Any = "none",
    *,
    match_names: bool = True,
    legend: bool = True,
    confint: bool = True,
    Colv: Any = None,
    labels: Any = None,
    annotation: Any = True,
    **style: Any,
) -> Any:
    """Plot each component's coefficients across the samples, or against those of `y`.

    Parameters
    ----------
    x, y : model, fit or matrix of coefficients
    scale : {"none", "max", "c1"}
        Divide each profile by its largest value, or each sample by its sum.
    match_names : bool
        Pair the components of `y` with those of `x` by name, and not by position.
    legend, confint : bool
        With `y`, each pair's title gives its R², and with `confint` its 95% interval.
    Colv : int or vector, optional
        Order the samples by the component of this label, from 1 (negative for decreasing),
        by these positions, by these floats, or by these groups.
    labels : list, optional
        For the samples.
    annotation : vector or None
        Groups to mark under the profiles; by default those of `Colv`.
    xlab, ylab, main, filename, width, height, figure
        As for `plot`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> golub = esGolub()[:200, :]
    >>> drawn = profplot(nmf(golub, 3, seed=1), Colv=golub.pData["Cell"], figure=Figure())
    >>> len(drawn.axes[0].lines)
    3
    """
    with needs_extra():
        from pynmfr.plots import charts

    table = _coefficients(x, "x")
    first, samples = _profiles(table, scale), table.columns
    if y is not None:
        second = _profiles(_coefficients(y, "y").following(None, samples), scale)
        if match_names:
            second = in_order(second, "y", "components of x", first.index, extra=True)
        if second.shape != first.shape:
            raise NMFValueError(f"x has the shape {first.shape}, but y has {second.shape}.")
        titles, size = ("x", "y", "Profile correlations"), charts.grid_inches(len(first), False)
        return _chart(charts.draw_paired, style, titles, first, second, legend, confint, size=size)
    order, groups = _sample_order(first, _by_sample(Colv, "Colv", samples))
    labels = _by_sample(labels, "labels", samples)
    if annotation is not True:
        groups = None if is_na(annotation) else _by_sample(annotation, "annotation", samples)
    for name, vector in ("annotation", groups), ("labels", labels):
        if vector is not None and np.shape(vector) != (first.shape[1],):
            raise NMFValueError(f"{name} needs a value for each of {first.shape[1]} samples.")
    groups = None if groups is None else pd.Series(as_factor(groups, "annotation")).iloc[order]
    first = (first if labels is None else first.set_axis(list(labels), axis=1)).iloc[:, order]
    titles = "Samples", "Mixture coefficient", "Mixture coefficient profiles"
    return _chart(charts.draw_profiles, style, titles, first, groups, legend)
