"""Line and bar charts: surveys, error tracks, cross-validation, silhouettes and profiles."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pynmfr.analysis.correlation import correlations
from pynmfr.common.arguments import starting_with, suggestion
from pynmfr.errors import NMFValueError
from pynmfr.plots.canvas import font_for, heading, shortened, size_in_points, thinning
from pynmfr.plots.colours import distinct, track_keys

# R's measures, each with the part of the result that it describes.
_MEASURES = {
    "cophenetic": "Consensus",
    "dispersion": "Consensus",
    "evar": "Best fit",
    "residuals": "Best fit",
    "rss": "Best fit",
    "silhouette.basis": "Basis",
    "silhouette.coef": "Coefficients",
    "silhouette.consensus": "Consensus",
    "sparseness.basis": "Basis",
    "sparseness.coef": "Coefficients",
}
_PARTS = {
    "Consensus": "#0072B2",
    "Best fit": "#333333",
    "Basis": "#D55E00",
    "Coefficients": "#009E73",
}
_SERIES: tuple[dict[str, Any], ...] = (
    {"marker": "o", "ms": 4},
    {"marker": "^", "ms": 5, "mfc": "white", "linestyle": "--"},
)
_PANEL_INCHES = 2.7, 2.3


class Titles(NamedTuple):
    xlab: str
    ylab: str
    main: str


def _style_axes(axes: Any, titles: Titles, whole_x: bool = True) -> None:
    font = font_for(titles)
    axes.set_xlabel(titles.xlab, **font)
    axes.set_ylabel(titles.ylab, **font)
    axes.set_title(titles.main, wrap=True, **font)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    if whole_x:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _legend(axes: Any, entries: Sequence[tuple[Any, Any]], **place: Any) -> None:
    if len(entries) > 40:
        entries = [*entries[:39], (Patch(color="none"), f"{len(entries) - 39} more")]
    handles, labels = [handle for handle, _ in entries], [shortened(e[1], 60) for e in entries]
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    columns = 1 + len(labels) // 21
    legend = axes.legend(handles, labels, frameon=False, fontsize="small", ncols=columns, **place)
    setp(legend.get_texts(), **font_for(labels))


def survey_panels(what: Any, tables: Sequence[pd.DataFrame]) -> dict[str, list[str]]:
    """Group the wanted measures into panels. Of "all", those without any value are left out."""
    known = [name for name in _MEASURES if name in pd.concat(tables).dropna(axis=1, how="all")]
    wanted: list[str] = []
    for prefix in np.atleast_1d(what).tolist():
        if not (found := known if prefix == "all" else starting_with(str(prefix), known)):
            raise NMFValueError(
                f"The survey has no measure {prefix!r}. {suggestion(prefix, known)}"
            )
        wanted += found
    panels: dict[str, list[str]] = {}
    for name in (name for name in known if name in wanted):
        panels.setdefault(name.partition(".")[0], []).append(name)
    return panels


def _grid_shape(cells: int) -> tuple[int, int]:
    across = cells if cells <= 4 else 3 if cells <= 6 else max(4, math.isqrt(cells))
    return -(-cells // across), across


def grid_inches(panels: int, legend: bool = True) -> tuple[float, float]:
    """Return the size of a figure for these panels, and for a legend after them."""
    down, across = _grid_shape(panels + legend)
    return across * _PANEL_INCHES[0], down * _PANEL_INCHES[1] + 0.4


def _grid(figure: Any, cells: int, right: float = 15) -> Any:
    """In a caller's figure that has no layout engine, leave room for labels by hand."""
    (down, across), (width, height) = _grid_shape(cells), size_in_points(figure)
    if figure.get_figure(root=True).get_layout_engine():
        return figure.add_gridspec(down, across)
    sides = {"left": min(70 / width, 0.3), "right": 1 - min(right / width, 0.4)}
    ends = {"bottom": min(75 / height, 0.3), "top": 1 - min(55 / height, 0.25)}
    return figure.add_gridspec(down, across, wspace=0.5, hspace=0.7, **sides, **ends)


def _only_axes(figure: Any, legend: bool = True) -> Any:
    return figure.add_subplot(_grid(figure, 1, 135 if legend else 15)[0])


def draw_survey(
    figure: Any, titles: Titles, tables: Sequence[pd.DataFrame], names: Sequence[str], panels: Any
) -> None:
    grid = _grid(figure, len(panels) + 1)
    ranks = pd.concat([table["rank"] for table in tables])
    for place, (title, measures) in zip(grid, panels.items(), strict=False):
        axes = figure.add_subplot(place)
        for table, series in zip(tables, _SERIES, strict=False):
            for name in (name for name in measures if name in table):
                colour = _PARTS[_MEASURES[name]]
                axes.plot(table["rank"], table[name], color=colour, linewidth=1.3, **series)
        _style_axes(axes, titles._replace(main=title))
        axes.set_xlim(ranks.min() - 0.3, ranks.max() + 0.3)
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 4))
    shown = {_MEASURES[name] for measures in panels.values() for name in measures}
    entries = [(Line2D([], [], color=_PARTS[part]), part) for part in _PARTS if part in shown]
    if len(tables) > 1:
        entries += [
            (Line2D([], [], color="0.5", **series), name)
            for series, name in zip(_SERIES, names, strict=True)
        ]
    corner = figure.add_subplot(grid[len(panels)])
    corner.axis("off")
    _legend(corner, entries, loc="center left")
    figure.suptitle(titles.main, wrap=True, **heading(font_for([titles.main])))


def draw_tracks(figure: Any, titles: Titles, tracks: Mapping[str, "pd.Series[float]"]) -> None:
    axes = _only_axes(figure, len(tracks) > 1)
    lines = [
        axes.plot(track.index, track, color=colour, marker="o" if len(track) < 80 else "", ms=3)[0]
        for track, colour in zip(tracks.values(), distinct(len(tracks)), strict=True)
    ]
    _style_axes(axes, titles)
    if len(tracks) > 1:
        _legend(axes, list(zip(lines, tracks, strict=True)))


def draw_validation(figure: Any, titles: Titles, result: Any) -> None:
    axes, table, (held_out, seen) = _only_axes(figure), result.measures, distinct(2)
    axes.plot(result.errors["rank"], result.errors["test"], "o", color=held_out, alpha=0.3, ms=3)
    (test,) = axes.plot(table["rank"], table["test"], "o-", color=held_out, ms=4)
    (train,) = axes.plot(table["rank"], table["train"], "^--", color=seen, mfc="white")
    best = axes.axvline(result.best, color="0.5", linestyle=":")
    labels = "Held-out cells", "Fitted cells", f"Best rank: {result.best}"
    _style_axes(axes, titles)
    _legend(axes, list(zip((test, train, best), labels, strict=True)))


def draw_silhouette(figure: Any, titles: Titles, table: pd.DataFrame) -> None:
    clusters, top, entries = table.groupby("cluster")["sil_width"], 0.0, []
    axes, gap = _only_axes(figure), max(len(table) / 100, 0.5)
    ticks: dict[float, str] = {}
    for (cluster, widths), colour in zip(clusters, distinct(clusters.ngroups), strict=True):
        ordered = widths.sort_values(ascending=False)
        edges = top + np.arange(len(ordered) + 1)
        bars = axes.stairs(
            ordered.fillna(0), edges, orientation="horizontal", fill=True, color=colour
        )
        entries.append((bars, f"{cluster}: n = {len(ordered)}, mean {ordered.mean():.2f}"))
        ticks |= dict(zip(edges + 0.5, map(shortened, ordered.index), strict=False))
        top = edges[-1] + gap
    mean = table["sil_width"].mean()
    line = axes.axvline(mean, color="0.2", linestyle="--", linewidth=1)
    entries.append((line, f"All: mean {mean:.2f}"))
    _style_axes(axes, titles, whole_x=False)
    step, size = thinning(math.ceil(top), 0.75 * size_in_points(axes.figure)[1], 8)
    ticks = ticks if step == 1 and table.index.dtype.kind not in "iu" else {}
    axes.set_yticks(list(ticks), list(ticks.values()), size=size, **font_for(ticks.values()))
    axes.yaxis.grid(False)
    axes.set(xlim=(min(table["sil_width"].min() - 0.02, 0), 1), ylim=(top, -gap))
    _legend(axes, entries)


def draw_profiles(
    figure: Any, titles: Titles, profiles: pd.DataFrame, groups: Any, legend: bool
) -> None:
    axes, count = _only_axes(figure, legend), profiles.shape[1]
    places, entries = np.arange(count), []
    style = {"marker": "o" if count <= 100 else "", "linewidth": 1.2 if count <= 300 else 0.5}
    for (name, profile), colour in zip(profiles.iterrows(), distinct(len(profiles)), strict=True):
        entries.append((axes.plot(places, profile, color=colour, ms=3, **style)[0], name))
    if groups is not None:
        # The first track only takes the profiles' colours, so that the groups get others.
        taken = pd.Series(pd.Categorical(range(len(profiles))))
        key: Any = track_keys([("", taken), ("groups", groups)], None)["groups"]
        low, high = axes.get_ylim()
        strip = low - 0.05 * (high - low), low
        extent = -0.5, count - 0.5, *strip
        axes.imshow(key.paint(groups)[None], extent=extent, aspect="auto", interpolation="none")
        axes.set_ylim(strip[0], high)
        entries += [(Patch(color=c), level or "(blank)") for level, c in key.colours.items()]
    _style_axes(axes, titles)
    labels = [shortened(label, 24) for label in profiles.columns]
    step, size = thinning(count, 0.65 * size_in_points(axes.figure)[0], 8)
    axes.set_xticks(places[::step], labels[::step], rotation=90, size=size, **font_for(labels))
    axes.xaxis.grid(False)
    axes.set_xlim(-0.5, count - 0.5)
    if legend:
        _legend(axes, entries)


def _agreement(x: Any, y: Any, confint: bool) -> str:
    """Give R squared, and its 95% interval by Fisher's transformation of the correlation."""
    with np.errstate(all="ignore"):
        r = correlations(x[:, None], y[:, None]).item()
        ends = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(len(x) - 3.0))
    low = 0 if ends[0] < 0 < ends[1] else min(ends**2)
    interval = f" ({low:.2f} to {max(ends**2):.2f})" if confint and len(x) > 3 else ""
    return f"R² = {r * r:.2f}{interval}"


def draw_paired(
    figure: Any, titles: Titles, first: pd.DataFrame, second: Any, legend: bool, confint: bool
) -> None:
    pairs = zip(first.index, first.to_numpy(), second.to_numpy(), distinct(len(first)), strict=True)
    for place, (name, x, y, colour) in zip(_grid(figure, len(first)), pairs, strict=False):
        axes = figure.add_subplot(place)
        axes.plot(x, y, "o", color=colour, ms=4 if len(x) < 300 else 1.5, alpha=0.8)
        axes.axline((0, 0), slope=1, color="0.6", linestyle="--", linewidth=1)
        if np.isfinite(x + y).all() and np.ptp(x):
            axes.plot(*np.polynomial.Polynomial.fit(x, y, 1).linspace(2), color=colour)
        title = shortened(name, 24) + f"\n{_agreement(x, y, confint)}" * legend
        _style_axes(axes, titles._replace(main=title), whole_x=False)
        axes.title.set_size("medium")
    figure.suptitle(titles.main, wrap=True, **heading(font_for([titles.main])))
