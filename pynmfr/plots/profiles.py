"""`profplot`: the coefficients as lines, or against other coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.correlation import agreement
from pynmfr.common.arguments import is_number, match_name, on_best_fit, whole_number
from pynmfr.common.extras import needs_extra
from pynmfr.data.labels import Names, as_factor, in_order, positions
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import coef
from pynmfr.models.standard import NMF
from pynmfr.plots.generic import chart, line_defaults
from pynmfr.plots.heatmap import read_labels
from pynmfr.plots.switches import is_na, is_off, is_on


def _coefficients(x: Any, name: str) -> Table:
    return as_table(coef(x) if isinstance(x, NMF) else x, name)


def _profiles(table: Table, scale: Any) -> pd.DataFrame:
    rows, columns = (
        pd.RangeIndex(1, count + 1) if names is None else names
        for names, count in zip((table.rows, table.columns), table.shape, strict=True)
    )
    frame = pd.DataFrame(table.numbers(), rows, columns)
    kind = match_name("none" if is_off(scale) else scale, ("none", "max", "c1"), "scale")
    if kind == "max":
        return frame.div(frame.abs().max(axis=1).replace(0, 1), axis=0)
    return frame / frame.sum() if kind == "c1" else frame


def _agreements(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    x, y = first.to_numpy(), second.to_numpy()
    rows = [*map(agreement, x, y), agreement(x.ravel(), y.ravel())]
    return pd.DataFrame(rows, [*first.index, "global"])


def _by_sample(values: Any, name: str, samples: Names) -> Any:
    return in_order(values, name, "samples", samples, extra=True, as_in_r=True)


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
    legend = legend if np.ndim(legend) or isinstance(legend, str) else is_on(legend)
    scale = ("c1" if y is None else "max") if scale is True else scale
    table = _coefficients(x, "x")
    first, samples = _profiles(table, scale), table.columns
    if y is not None:
        second = _profiles(_coefficients(y, "y").following(None, samples, as_in_r=True), scale)
        if match_names:
            second = in_order(second, "y", "components of x", first.index, extra=True, as_in_r=True)
        if second.shape != first.shape:
            raise NMFValueError(f"x has the shape {first.shape}, but y has {second.shape}.")
        own, size = line_defaults("x", "y", "Profile correlations"), charts.grid_inches(len(first))
        fits = _agreements(first, second)
        pairs = first, second, fits, legend is not False, bool(confint)
        figure = chart(charts.draw_paired, arguments, own, *pairs, size=size)
        figure.correlations = fits
        return figure
    order, groups = _sample_order(first, _by_sample(Colv, "Colv", samples))
    count = first.shape[1]
    labels = read_labels(
        [labels] * count if isinstance(labels, str) else labels, samples, count, "labels"
    )
    if annotation is not True:
        groups = None if is_off(annotation) else _by_sample(annotation, "annotation", samples)
    if groups is not None:
        if np.shape(groups) != (count,):
            raise NMFValueError(f"annotation needs a value for each of {count} samples.")
        groups = pd.Series(as_factor(groups, "annotation")).iloc[order]
    own = line_defaults("Samples", "Mixture coefficient", "Mixture coefficient profiles")
    contents = first.iloc[:, order], [labels[i] for i in order if labels], groups, legend
    return chart(charts.draw_profiles, arguments, own, *contents)
