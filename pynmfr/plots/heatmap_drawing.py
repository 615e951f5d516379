"""Drawing heatmaps. Text and tracks get the points they need, and the cells get the rest."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from pynmfr.common.types import Integers
from pynmfr.plots.canvas import (
    ALL_LABELLED,
    POINTS,
    canvas,
    font_for,
    heading,
    shortened,
    size_in_points,
    thinning,
    widest,
)
from pynmfr.plots.colours import Key, Ramp, Swatches, colour, ramp, track_keys
from pynmfr.plots.document import given_inches
from pynmfr.plots.graphical import text_properties
from pynmfr.plots.heatmap_contents import Heatmap
from pynmfr.plots.legend import Legend
from pynmfr.plots.ordering import Ordering
from pynmfr.plots.switches import is_na, is_on

_GAP, _MARGIN = 3.0, 8.0
# Up to this many cells are drawn as shapes, which stay sharp; more become one image.
_MOST_SHAPES = 20_000
_LEAST_SHARE = 0.4  # of a panel's width and height that is left for the cells
Box = tuple[float, float, float, float]  # left, top, width and height, in points


class _Page:
    """Places axes by points from the top left of a figure."""

    def __init__(self, figure: Any) -> None:
        self.figure, (self.width, self.height) = figure, size_in_points(figure)

    def axes(self, box: Box, label: str) -> Any:
        left, top, width, height = box
        place = np.array([left, self.height - top - height, width, height])
        place /= (self.width, self.height) * 2
        bare = {"frameon": False, "xticks": [], "yticks": [], "in_layout": False}
        axes = self.figure.add_axes(place, label=label, **bare)
        axes.grid(False)
        return axes

    def text(self, x: float, top: float, text: str, **properties: Any) -> None:
        self.figure.text(x / self.width, 1 - top / self.height, text, va="top", **properties)


def _paint(axes: Any, colours: Any, border: Any) -> None:
    rows, columns = colours.shape[:2]
    # PDF viewers leave white seams between shapes, so the image is drawn under them too.
    axes.imshow(colours, extent=(0, columns, rows, 0), aspect="auto", interpolation="none")
    if rows * columns <= _MOST_SHAPES and max(rows, columns) <= 500:
        axes.pcolormesh(colours / 255, edgecolors=colour(border), linewidth=0.5)
    axes.set(xlim=(0, columns), ylim=(rows, 0))


def _label(axis: Any, labels: list[str], step: int, **text: Any) -> None:
    axis.set_ticks(np.arange(len(labels))[::step] + 0.5, labels[::step], **text)
    tick = 0 if step == 1 else _GAP - 1  # where labels are skipped, a tick marks the item
    axis.set_tick_params(length=tick, width=0.4, pad=_GAP - tick)


def draw_tree(axes: Any, ordering: Ordering, upright: bool) -> None:
    tree = ordering.tree
    assert tree is not None
    n = len(tree)
    places, heights = np.zeros(2 * n - 1), np.append(np.zeros(n), tree.height)
    places[ordering.order] = np.arange(n) + 0.5
    for node, (left, right) in enumerate(tree.children, n):
        places[node] = (places[left] + places[right]) / 2
    left, right = tree.children.T
    along = places[np.column_stack([left, left, right, right])]
    up = np.column_stack([heights[left], tree.height, tree.height, heights[right]])
    shades = np.where(np.arange(n - 1) < n - ordering.clusters, "0.2", "0.8").tolist()
    corners: Any = np.stack([along, up] if upright else [up, along], axis=-1)
    width, top = 0.7 if n < 200 else 0.3, heights.max() or 1
    axes.add_collection(LineCollection(corners, colors=shades, linewidths=width, clip_on=False))
    axes.axis((0, n, 0, top) if upright else (top, 0, n, 0))


def _write_cells(axes: Any, heatmap: Heatmap, colours: Any, cell: Any, font: Any) -> None:
    texts = {at: shortened(text) for at, text in np.ndenumerate(heatmap.text) if not pd.isna(text)}
    fitting = min(0.8 * cell[1], 9 * cell[0] / max(widest(texts.values(), 10, font), 1))
    size = min(heatmap.style["fontsize"], fitting)
    for (i, j), text in texts.items():
        ink = "black" if colours[i, j, :3] @ [0.3, 0.59, 0.11] > 110 else "white"
        axes.text(
            j + 0.5, i + 0.5, text, ha="center", va="center", size=size, **{"color": ink} | font
        )


class _Panel:
    """One heatmap with its trees, tracks, labels and titles."""

    def __init__(self, heatmap: Heatmap, font: dict[str, Any]) -> None:
        self.map, self.font, self.size = heatmap, font, float(heatmap.style["fontsize"])
        self.sides = heatmap.rows, heatmap.columns
        self.labels = [[shortened(label) for label in side.labels] for side in self.sides]
        self.names = [[shortened(name, 24) for name in side.tracks] for side in self.sides]
        # Until the panel's size is known, each label may be at its full size.
        self.steps, self.sizes = [1, 1], [side.label_size for side in self.sides]
        self.horizontal = False  # whether the columns' labels are short enough not to be rotated
        self.shrink = 1.0  # of the trees, tracks and labels, in a panel that is too small

    def captions(self, width: float) -> list[tuple[str, float]]:
        """Return the title, subtitle and footnote, wrapped to `width`, each with its size."""
        found = []
        for key, share in ("main", 1.2), ("sub", 1.0), ("info", 0.8):
            given, size = self.map.style[key], share * self.size
            text = "" if is_na(given) else str(given)
            longest = max(map(len, text.splitlines()), default=0)
            letters = int(longest * width / max(1.2 * widest([text], size, self.font), 1))
            wrapped = "\n".join(textwrap.fill(line, max(letters, 10)) for line in text.splitlines())
            found.append((wrapped, size))
        return found

    def depth_before(self, axis: int) -> tuple[float, float]:
        """Return the depth of the tree, and of the tracks, ahead of the cells."""
        side = self.sides[axis]
        tracks = len(side.tracks) * 1.1 * self.size
        return self.shrink * side.tree_size, self.shrink * tracks

    def depth_after(self, axis: int) -> float:
        """Return the depth of the labels, and of the names of the other side's tracks."""
        shown = self.labels[axis][:: self.steps[axis]]
        longest = sorted(shown, key=len)[-200:]
        is_flat = axis and self.horizontal
        own = 1.2 * self.sizes[1] if is_flat else widest(longest, self.sizes[axis], self.font)
        names = widest(self.names[1 - axis], 0.85 * self.size * self.shrink, self.font)
        return max(own, names) + _GAP

    def margins(self, width: float) -> tuple[float, float, float, float]:
        """Return the space taken left of, above, right of and below the cells."""
        title, *below = (
            1.3 * size * len(text.splitlines()) + _GAP * bool(text)
            for text, size in self.captions(width)
        )
        left, top = (
            sum(part + _GAP * bool(part) for part in self.depth_before(axis)) for axis in (0, 1)
        )
        return left, title + top, self.depth_after(0), self.depth_after(1) + sum(below)

    def fit_labels(self, lengths: Sequence[float]) -> None:
        """Thin out and size the labels, for cells that take this height and width."""
        for axis, side in enumerate(self.sides):
            size = side.label_size * self.shrink
            self.steps[axis], self.sizes[axis] = thinning(len(side.positions), lengths[axis], size)
        spare = lengths[1] / len(self.sides[1].positions) - _GAP
        is_whole = self.steps[1] == 1
        self.horizontal = is_whole and widest(self.labels[1], self.sizes[1], self.font) < spare

    def cell_area(self, width: float, height: float) -> tuple[list[float], list[float]]:
        """Return the height and width that are left for the cells, and those that they take."""
        left, top, right, bottom = self.margins(width)
        free = [max(height - top - bottom, 1), max(width - left - right, 1)]
        wanted = [(side.cell_size or np.inf) * len(side.positions) for side in self.sides]
        return free, list(map(min, free, wanted))

    def fit(self, width: float, height: float) -> None:
        """Thin out or shrink what surrounds the cells until they have their share."""
        for _ in range(12):
            space, taken = self.cell_area(width, height)
            before = self.steps.copy(), self.sizes.copy()
            self.fit_labels(taken)
            is_fixed = [bool(side.cell_size) for side in self.sides]
            if not (is_fixed | (np.array(space) >= _LEAST_SHARE * np.array([height, width]))).all():
                self.shrink *= 0.85
            elif before[0] == self.steps and np.allclose(before[1], self.sizes, atol=0.05):
                return

    def draw(self, page: _Page, box: Box, cells: Ramp, keys: dict[str, Key]) -> None:
        (title, title_size), *notes = self.captions(box[2])
        left, top, *_ = self.margins(box[2])
        x, y = box[0] + left, box[1] + top
        _, (height, width) = self.cell_area(box[2], box[3])
        axes, colours = page.axes((x, y, width, height), "cells"), cells.paint(self.map.values)
        _paint(axes, colours, self.map.style["border_color"])
        axes.yaxis.tick_right()
        for axis, ticks, angle in (0, axes.yaxis, 0), (1, axes.xaxis, 0 if self.horizontal else 90):
            font = {"size": self.sizes[axis], "rotation": angle, **self.font}
            _label(ticks, self.labels[axis], self.steps[axis], **font)
        if self.map.text is not None:
            cell = width / colours.shape[1], height / len(colours)
            _write_cells(axes, self.map, colours, cell, self.font)
        for axis, side in enumerate(self.sides):
            edge = y if axis else x
            for depth, label in zip(self.depth_before(axis)[::-1], ("tracks", "tree"), strict=True):
                if depth:
                    edge -= depth + _GAP
                    place = (x, edge, width, depth) if axis else (edge, y, depth, height)
                    if label == "tracks":
                        self._draw_tracks(page.axes(place, label), axis, keys)
                    else:
                        draw_tree(page.axes(place, label), side.ordering, bool(axis))
        half = 1.15 * widest([title], title_size, self.font) / 2
        centre = min(max(x + width / 2, box[0] + half), box[0] + box[2] - half)
        page.text(centre, box[1], title, ha="center", size=title_size, **heading(self.font))
        line = y + height + self.depth_after(1) + _GAP
        for text, size in notes:
            page.text(box[0] + box[2] / 2, line, text, ha="center", size=size, **self.font)
            line += 1.3 * size * len(text.splitlines())

    def _draw_tracks(self, axes: Any, axis: int, keys: dict[str, Key]) -> None:
        """The first track lies furthest from the cells, as in R."""
        tracks = self.sides[axis].tracks
        colours = np.array([keys[name].paint(values) for name, values in tracks.items()])
        _paint(
            axes, colours if axis else colours.transpose(1, 0, 2), self.map.style["border_color"]
        )
        for border in range(1, len(colours)):
            (axes.axhline if axis else axes.axvline)(border, color="white", linewidth=1)
        axes.yaxis.tick_right()
        size = 0.85 * self.size * self.shrink
        ticks, angle = (axes.yaxis, 0) if axis else (axes.xaxis, 90)
        _label(ticks, self.names[axis], 1, size=size, rotation=angle, **self.font)


def _cell_key(maps: list[Heatmap]) -> Ramp:
    style = maps[0].style
    ends = [end.reduce(m.values, None) for m in maps for end in (np.fmin, np.fmax)]
    ends += style.get("limits") or []
    return ramp(style["color"], np.fmin.reduce(ends), np.fmax.reduce(ends), style["breaks"])


def _natural_size(panel: _Panel, alone: bool) -> tuple[float, float]:
    """Return the size in points at which a panel reads well."""
    least, most = (170, 400) if alone else (150, 190)
    lengths = []
    for side in panel.sides:
        count, longest = len(side.positions), most * (1.4 if side.labels else 1)
        legible = np.clip(count * 1.2 * side.label_size, least, longest)
        if alone and side.labels and count <= ALL_LABELLED:
            legible = max(legible, count * 1.2 * min(side.label_size, 6))
        lengths.append(count * side.cell_size if side.cell_size else legible)
    panel.fit_labels(lengths)
    width = lengths[1] + sum(panel.depth_before(0)) + panel.depth_after(0)
    left, top, right, bottom = panel.margins(width)
    return left + lengths[1] + right, top + lengths[0] + bottom


def draw(maps: list[Heatmap], layout: Integers) -> Any:
    """Draw heatmaps in a grid, with one legend on the right, and return the figure."""
    style, (down, across) = maps[0].style, layout.shape
    sides = [side for heatmap in maps for side in (heatmap.columns, heatmap.rows)]
    cells = _cell_key(maps)
    tracks = [track for side in sides for track in side.tracks.items()]
    keys = track_keys(tracks, style["annColors"])
    words: list[Any] = [*keys, *(label for side in sides for label in side.labels)]
    words += [level for key in keys.values() if isinstance(key, Swatches) for level in key.colours]
    for m in maps:
        words += [m.style["main"], m.style["sub"], m.style["info"], *np.ravel(m.text)]
    font = font_for(words) | text_properties(style["gp"])
    explained: list[tuple[str, Key]] = [("", cells)] if is_on(style["legend"]) else []
    explained += keys.items() if is_on(style["annLegend"]) else []
    legend = Legend(explained, 0.85 * style["fontsize"], font)
    panels = [_Panel(heatmap, font) for heatmap in maps]
    natural = np.max([_natural_size(panel, len(maps) == 1) for panel in panels], axis=0) + _MARGIN
    drop = 2 * style["fontsize"]  # of the legend, below the titles
    given = given_inches(height=style["height"])
    tall = POINTS * given["height"] if given else down * natural[1] + _MARGIN
    wide = across * natural[0] + legend.width(tall - drop - 2 * _MARGIN) + 3 * _MARGIN
    with canvas((wide / POINTS, tall / POINTS), style, "none") as figure:
        page = _Page(figure)
        space = max(page.height - drop - 2 * _MARGIN, 1)
        while legend.width(space) > 0.35 * page.width and legend.size > 4:
            legend.size *= 0.9
        aside = legend.width(space) + _MARGIN * 2 * bool(legend.keys)
        width, height = (page.width - aside - _MARGIN) / across, (page.height - _MARGIN) / down
        for number, panel in enumerate(panels, 1):
            places = np.argwhere(layout == number)
            (row, column), (rows, columns) = places.min(axis=0), np.ptp(places, axis=0) + 1
            inner = columns * width - _MARGIN, rows * height - _MARGIN
            panel.fit(*inner)
            corner = _MARGIN + column * width, _MARGIN + row * height
            panel.draw(page, (*corner, *inner), cells, keys)
        if legend.keys:
            box = page.width - aside + _MARGIN, _MARGIN + drop, aside - 2 * _MARGIN, space
            legend.draw(page.axes(box, "legend"), space)
    return figure
