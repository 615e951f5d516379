"""Charts: surveys, error tracks, cross-validation, silhouettes, trees and profiles."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pynmfr.common.arguments import match_name, number, starting_with, suggestion
from pynmfr.errors import NMFValueError
from pynmfr.plots.canvas import POINTS, can_wrap, font_for, shortened, size_in_points, thinning
from pynmfr.plots.colours import colour, track_keys
from pynmfr.plots.graphical import Style
from pynmfr.plots.heatmap_drawing import draw_tree
from pynmfr.plots.ordering import Ordering
from pynmfr.rbase.hclust import Dendrogram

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
_LEGEND_PLACES = {
    "topleft": "upper left",
    "top": "upper center",
    "topright": "upper right",
    "left": "center left",
    "center": "center",
    "right": "center right",
    "bottomleft": "lower left",
    "bottom": "lower center",
    "bottomright": "lower right",
}


def label_ranks(axes: Any, ranks: Any) -> None:
    """Give each rank a label, upright and smaller where they would otherwise touch."""
    ranks = np.unique(ranks).astype(int)
    width = axes.bbox.width * POINTS / axes.figure.dpi
    pitch = width * np.diff(ranks).min(initial=np.ptp(ranks) + 1) / (np.ptp(ranks) + 0.6)
    flat = pitch / (0.64 * len(str(ranks[-1])) + 0.4)  # the size at which they fit side by side
    size, angle = (min(flat, 10), 0) if flat >= 7 else (np.clip(pitch, 4, 9), 90)
    axes.set_xticks(ranks, map(str, ranks), size=size, rotation=angle)
    axes.set_xlim(ranks[0] - 0.3, ranks[-1] + 0.3)


def draw_legend(axes: Any, entries: Sequence[tuple[Any, Any]], **place: Any) -> None:
    if len(entries) > 40:
        entries = [*entries[:39], (Patch(color="none"), f"{len(entries) - 39} more")]
    handles, labels = [handle for handle, _ in entries], [shortened(e[1], 60) for e in entries]
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    columns = 1 + len(labels) // 21
    legend = axes.legend(
        handles, labels, edgecolor="none", fontsize="small", ncols=columns, **place
    )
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
    for name in sorted(set(wanted), key=known.index):
        panels.setdefault(name.partition(".")[0], []).append(name)
    return panels


def _grid_shape(cells: int) -> tuple[int, int]:
    across = cells if cells <= 4 else 3 if cells <= 6 else max(4, math.isqrt(cells))
    return -(-cells // across), across


def grid_inches(cells: int, ranks: int = 0) -> tuple[float, float]:
    """Return the size of a figure for this many panels, each with a label for each rank."""
    down, across = _grid_shape(cells)
    width = np.clip(0.7 + 0.13 * ranks, _PANEL_INCHES[0], 6)
    return across * width, down * _PANEL_INCHES[1] + 0.4


def grid_of(figure: Any, cells: int, right: float = 15) -> Any:
    """In a caller's figure that has no layout engine, leave room for labels by hand."""
    (down, across), (width, height) = _grid_shape(cells), size_in_points(figure)
    if figure.get_figure(root=True).get_layout_engine():
        return figure.add_gridspec(down, across)
    sides = {"left": min(70 / width, 0.3), "right": 1 - min(right / width, 0.4)}
    ends = {"bottom": min(75 / height, 0.3), "top": 1 - min(55 / height, 0.25)}
    return figure.add_gridspec(down, across, wspace=0.5, hspace=0.7, **sides, **ends)


def panel(figure: Any, place: Any) -> Any:
    axes = figure.add_subplot(place)
    axes.grid(color="0.92")
    return axes


def _only_axes(figure: Any, style: Style, legend: bool = True) -> Any:
    axes = panel(figure, grid_of(figure, 1, 135 if legend else 15)[0])
    style.title(axes)
    return axes


def draw_survey(
    figure: Any, style: Style, tables: Sequence[pd.DataFrame], names: Sequence[str], panels: Any
) -> None:
    grid = grid_of(figure, len(panels) + 1)
    shown = {_MEASURES[name] for measures in panels.values() for name in measures}
    parts = [part for part in _PARTS if part in shown]
    colours = style.colours(len(parts), [_PARTS[part] for part in parts])
    lines: Any = [
        dict(zip(parts, style.lines(colours, **series), strict=True)) for series in _SERIES
    ]
    for place, (title, measures) in zip(grid, panels.items(), strict=False):
        axes = panel(figure, place)
        for table, line in zip(tables, lines, strict=False):
            for name in (name for name in measures if name in table):
                axes.plot(table["rank"], table[name], **line[_MEASURES[name]])
        axes.set_title(title)
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 4))
        label_ranks(axes, pd.concat(tables)["rank"])
        style.frame(axes)
    entries = [(Line2D([], [], **lines[0][part] | {"marker": ""}), part) for part in parts]
    if len(tables) > 1:
        for line, name in zip(lines, names, strict=True):
            entries.append((Line2D([], [], **line[parts[0]] | {"color": "0.5"}), name))
    corner = figure.add_subplot(grid[len(panels)])
    corner.axis("off")
    draw_legend(corner, entries, loc="center left")
    style.title(corner, of_figure=True)


def draw_tracks(figure: Any, style: Style, tracks: Mapping[str, "pd.Series[float]"]) -> None:
    axes, entries = _only_axes(figure, style, len(tracks) > 1), []
    marker = "o" if max(map(len, tracks.values())) < 80 else ""
    lines = style.lines(style.colours(len(tracks)), marker=marker)
    for (name, track), line in zip(tracks.items(), lines, strict=True):
        entries.append((axes.plot(track.index, track, **line)[0], name))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    style.frame(axes)
    if len(tracks) > 1:
        draw_legend(axes, entries)


def draw_validation(figure: Any, style: Style, result: Any) -> None:
    axes, table, (held_out, seen) = _only_axes(figure, style), result.measures, style.colours(2)
    axes.plot(result.errors["rank"], result.errors["test"], "o", color=held_out, alpha=0.3, ms=3)
    (test,) = axes.plot(table["rank"], table["test"], **style.lines([held_out], **_SERIES[0])[0])
    (train,) = axes.plot(table["rank"], table["train"], **style.lines([seen], **_SERIES[1])[0])
    best = axes.axvline(result.best, color="0.5", linestyle=":")
    labels = "Held-out cells", "Fitted cells", f"Best rank: {result.best}"
    label_ranks(axes, table["rank"])
    style.frame(axes)
    draw_legend(axes, list(zip((test, train, best), labels, strict=True)))


def _bar_colours(style: Style, clusters: "pd.Series[Any]", order: Any) -> Any:
    """Colour the bars of a silhouette, which are in `order`, by cluster or by item."""
    codes, levels = pd.factorize(clusters, sort=True)
    if style["col"] is None or np.shape(style["col"])[:1] == levels.shape:
        return np.array(style.colours(len(levels)))[codes[order]]
    colours = np.array(style.colours(len(codes)))
    return colours[order] if style["do_col_sort"] else colours


def draw_silhouette(figure: Any, style: Style, table: pd.DataFrame) -> None:
    axes, order = _only_axes(figure, style), np.lexsort((-table["sil_width"], table["cluster"]))
    colours, table = _bar_colours(style, table["cluster"], order), table.iloc[order]
    codes, widths = pd.factorize(table["cluster"])[0], table["sil_width"].fillna(0).to_numpy()
    gap = max(len(table) / 100, 0.5)
    tops = np.arange(len(table)) + gap * codes
    bars: Any = np.stack([np.outer(widths, [0, 1, 1, 0]), np.add.outer(tops, [0, 0, 1, 1])], -1)
    # An edge in the bar's own colour closes the seams between thin bars.
    edges = colours if style["border"] is None else colour(style["border"])
    axes.add_collection(PolyCollection(bars, facecolors=colours, edgecolors=edges, linewidths=0.5))
    entries: list[tuple[Any, str]] = []
    for code, (cluster, own) in enumerate(table.groupby("cluster")["sil_width"]):
        numbers = f": n = {len(own)}, mean {own.mean():.2f}" * bool(style["do_clus_stat"])
        shades = np.unique(colours[codes == code], axis=0)
        entries.append(
            (Patch(color=shades[0] if len(shades) == 1 else "none"), f"{cluster}{numbers}")
        )
    mean, count = table["sil_width"].mean(), f"n = {len(table)}, " * bool(style["do_n_k"])
    line = axes.axvline(mean, color="0.2", linestyle="--", linewidth=1)
    entries.append((line, f"All: {count}mean {mean:.2f}"))
    space, size = 0.75 * size_in_points(figure)[1], 8 * style.scale("cex_names")
    step, size = thinning(math.ceil(tops[-1] + 1), space, size)
    named = (
        len(table) < number(style["nmax_lab"], "nmax_lab") and table.index.dtype.kind not in "iu"
    )
    letters = int(number(style["max_strlen"], "max_strlen"))
    labels = [shortened(label)[:letters] for label in table.index[::step] if named]
    axes.set_yticks(tops[::step][: len(labels)] + 0.5, labels, size=size, **font_for(labels))
    axes.yaxis.grid(False)
    axes.set(xlim=(min(widths.min() - 0.02, 0), 1), ylim=(tops[-1] + 1 + gap, -gap))
    style.frame(axes)
    draw_legend(axes, entries)


def _label_samples(axes: Any, names: Any, places: Any, size: float = 8) -> None:
    labels = [shortened(name, 24) for name in names]
    step, size = thinning(len(places), 0.65 * size_in_points(axes.figure)[0], size)
    axes.set_xticks(
        places[: len(labels) : step], labels[::step], rotation=90, size=size, **font_for(labels)
    )
    axes.xaxis.grid(False)


def draw_dendrogram(figure: Any, style: Style, tree: Dendrogram, labels: Sequence[Any]) -> None:
    axes = _only_axes(figure, style, legend=False)
    draw_tree(axes, Ordering(tree.order, tree), upright=True)
    axes.collections[0].set_color(style.colours(1, ["0.2"]))
    axes.set_ylim(np.multiply(axes.get_ylim()[1], (-0.03, 1.03)))  # merges at zero stay visible
    leaves = [labels[leaf] for leaf in tree.order if len(labels)]
    _label_samples(axes, leaves, np.arange(len(tree)) + 0.5, 8 * style.scale("cex"))
    style.frame(axes)


def _legend_place(axes: Any, legend: Any) -> dict[str, Any]:
    """Read R's name for a place, or the coordinates of the top left corner. True is outside."""
    if isinstance(legend, str):
        return {"loc": _LEGEND_PLACES[match_name(legend, _LEGEND_PLACES, "legend")]}
    if np.shape(legend) == (2,):
        x, y = (number(coordinate, "legend", -np.inf) for coordinate in legend)
        return {"loc": "upper left", "bbox_to_anchor": (x - 1, y), "bbox_transform": axes.transData}
    return {}


def draw_profiles(
    figure: Any, style: Style, profiles: pd.DataFrame, labels: Any, groups: Any, legend: Any
) -> None:
    axes, count = _only_axes(figure, style, legend is True), profiles.shape[1]
    places, entries = np.arange(count), []
    thin = {"marker": "o" if count <= 100 else "", "linewidth": 1.2 if count <= 300 else 0.5}
    lines = style.lines(style.colours(len(profiles)), **thin)
    for (name, profile), line in zip(profiles.iterrows(), lines, strict=True):
        entries.append((axes.plot(places, profile, **line)[0], name))
    _label_samples(axes, labels, places)
    axes.set_xlim(-0.5, count - 0.5)
    style.frame(axes)
    if style["xlim"] is not None:  # R counts the samples from 1
        axes.set_xlim(np.subtract(style["xlim"], 1))
    if groups is not None:
        # A dummy track uses up the profiles' colours, so that the groups get other ones.
        taken = pd.Series(pd.Categorical(range(len(profiles))))
        key: Any = track_keys([("", taken), ("groups", groups)], None)["groups"]
        axes.set_ymargin(0.1)  # room for the strip, which lies along the axis at any scale
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        strip = np.arange(count + 1) - 0.5, [0, 0.05], key.paint(groups)[None] / 255
        axes.pcolormesh(*strip, transform=axes.get_xaxis_transform(), rasterized=True)
        entries += [(Patch(color=c), level or "(blank)") for level, c in key.colours.items()]
    if legend is not False:
        draw_legend(axes, entries, **_legend_place(axes, legend))


def _caption(line: Any, confint: bool) -> str:
    interval = f" ± {line.confint:.2f}" * confint
    return f"\nslope = {line.alpha:.2g}, r = {line.rho:.2f}\nR² = {line.Rsq:.2f}{interval}"


def draw_paired(
    figure: Any, style: Style, first: Any, second: Any, fits: Any, legend: bool, confint: bool
) -> None:
    dots = {"linestyle": "none", "ms": 4 if first.shape[1] < 300 else 1.5, "alpha": 0.8}
    lines = style.lines(style.colours(len(first)), **dots)
    pairs = zip(first.to_numpy(), second.to_numpy(), fits.itertuples(), lines, strict=False)
    for place, (x, y, fit, line) in zip(grid_of(figure, len(first)), pairs, strict=False):
        axes = panel(figure, place)
        axes.plot(x, y, **line)
        ends = np.fmin.reduce(np.r_[x, y]), np.fmax.reduce(np.r_[x, y])
        # The diagonal must not widen the axes, for two fits can differ greatly in scale.
        axes.add_artist(Line2D(ends, ends, color="0.6", linestyle="--", linewidth=1))
        if np.isfinite(fit.alpha):
            span = np.array([x.min(), x.max()])
            axes.plot(span, fit.intercept + fit.alpha * span, color=line["color"])
        title = shortened(fit.Index, 24) + _caption(fit, confint) * legend
        axes.set_title(title, wrap=can_wrap(title), size="medium", **font_for([title]))
        style.frame(axes)
    style.title(axes, of_figure=True)
