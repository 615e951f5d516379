"""Panels with a bar for each feature, in the order and the colours of the features' groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.patches import StepPatch

from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import as_factor, in_order
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMFstd
from pynmfr.plots.canvas import font_for, shortened, size_in_points, thinning, widest
from pynmfr.plots.colours import distinct
from pynmfr.plots.graphical import Style
from pynmfr.plots.mutations import Group, read_mutations
from pynmfr.plots.switches import is_off

MOST_APART = 200  # more bars than this have no gaps between them
_LARGEST = 30  # of more features than that in no groups, a panel shows only so many
_MOST_GROUPS = 100


def draw_bars(
    axes: Any, tops: Floats, first: int = 0, bottoms: Any = 0, width: float = 0.8, **look: Any
) -> Any:
    """Draw bars at `first`, `first` + 1 and so on as one shape: matplotlib is slow with many."""
    half, bottoms = width / 2, np.broadcast_to(bottoms, len(tops))
    edges = np.add.outer(first + np.arange(len(tops)), [-half, half]).ravel()
    # The steps between the bars have no height.
    values, baseline = (np.column_stack([y, bottoms]).ravel()[:-1] for y in (tops, bottoms))
    defaults: dict[str, Any] = {"baseline": baseline, "linewidth": 0}
    patch = StepPatch(values, edges, **defaults | look)
    patch.sticky_edges.y[:] = [0]
    axes.add_artist(patch)  # add_patch would visit each corner in Python, to find the limits
    axes.update_datalim([(edges[0], min(tops.min(), 0)), (edges[-1], max(tops.max(), 0))])
    axes.autoscale_view()
    return patch


def _lettering(labels: Sequence[str], gaps: Floats, size: float) -> dict[str, Any]:
    """Set labels side by side if they fit at nearly this size, and else upright."""
    font = font_for(labels)
    widths = np.array([widest([label], 10, font) / 10 for label in labels])
    flat = np.min(gaps / ((widths[:-1] + widths[1:]) / 2 + 0.25), initial=size)
    upright = {"size": min(size, max(gaps.min(initial=size), 5)), "rotation": 90}
    return font | ({"size": flat} if flat >= 0.75 * size else upright)


def _pitch(axes: Any, count: int) -> float:
    """Estimate the points from one bar to the next, before the figure is laid out."""
    return 0.9 * size_in_points(axes.figure)[0] / count


@dataclass
class Features:
    """How the features of a model lie along an axis."""

    labels: Sequence[Any]
    order: Integers
    groups: list[tuple[Group, slice]]  # each with its part of the order

    @property
    def all_shown(self) -> bool:
        """Whether every panel has every feature, and so the same axis."""
        return bool(self.groups) or len(self.order) <= MOST_APART

    def shown(self, heights: Floats) -> Integers:
        return self.order if self.all_shown else np.argsort(-heights, kind="stable")[:_LARGEST]

    def colours(self, style: Style) -> list[Any]:
        return style.colours(len(self.groups), [group.colour for group, _ in self.groups])

    def panels(self, figure: Any, style: Style, heights: Sequence[float]) -> list[Any]:
        """Make panels of these heights in inches, under a strip that names the groups."""
        if not self.groups:
            return list(figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0])
        strip, *panels = figure.subplots(len(heights) + 1, height_ratios=[0.12, *heights])
        self._name_groups(strip, style)
        return list(panels)

    def _name_groups(self, strip: Any, style: Style) -> None:
        strip.set(xlim=(-1, len(self.order)), ylim=(0, 1))
        strip.set_axis_off()
        for (group, part), colour in zip(self.groups, self.colours(style), strict=True):
            strip.axvspan(part.start - 0.4, part.stop - 0.6, color=colour, linewidth=0.3)
            ink = "black" if np.dot(to_rgb(colour), [0.3, 0.59, 0.11]) > 0.5 else "white"
            middle = (part.start + part.stop - 1) / 2
            strip.text(middle, 0.42, group.mark, color=ink, size=7, ha="center", va="center")
        titles, spans = [], []
        for title, members in groupby(self.groups, lambda entry: entry[0].title):
            parts = [part for _, part in members]
            titles.append(shortened(title, 30))
            spans.append((parts[0].start, parts[-1].stop))
        middles = np.mean(spans, axis=1) - 0.5
        text = _lettering(titles, _pitch(strip, len(self.order)) * np.diff(middles), 9)
        for middle, title in zip(middles, titles, strict=True):
            strip.text(middle, 1.3, title, ha="center", va="bottom", **text)

    def draw(self, axes: Any, style: Style, heights: Floats, colour: Any) -> None:
        """Draw the heights of the features that are shown: in `colour`, unless they have groups."""
        # An outline keeps a bar visible that is narrower than a pixel.
        shape = {"width": 1, "linewidth": 0.4} if len(heights) > MOST_APART else {}
        parts = [part for _, part in self.groups] or [slice(0, len(heights))]
        for part, shade in zip(parts, self.colours(style) or [colour], strict=True):
            draw_bars(axes, heights[part], part.start, color=shade, **shape)
        axes.set(xlim=(-1, len(heights)), xticks=[])

    def label(self, axes: Any, shown: Integers) -> None:
        """Name the bars, as far as there is room. Ticks are slow, so panels share them."""
        pitch = _pitch(axes, len(shown))
        step, size = thinning(len(shown), pitch * len(shown), 8)
        if self.groups and step > 1:  # a few names would say less than the groups do
            return
        labels = [shortened(self.labels[i], 20) for i in shown[::step]]
        places = np.arange(0, len(shown), step)
        axes.set_xticks(places, labels, **_lettering(labels, pitch * np.diff(places), size))


def _grouped(labels: Sequence[Any], order: Any, codes: Any, groups: Sequence[Group]) -> Features:
    """`codes` hold the position of each feature's group. Groups without features are left out."""
    ends = np.cumsum([0, *np.bincount(codes, minlength=len(groups))]).tolist()
    parts = zip(groups, map(slice, ends, ends[1:]), strict=True)
    return Features(labels, np.asarray(order), [(g, at) for g, at in parts if at.stop > at.start])


def arrange(model: NMFstd, groups: Any) -> Features:
    """Arrange the features by `groups`; or by default as mutations, if their labels are such."""
    count = model.shape[0]
    labels: Any = range(1, count + 1) if model.features is None else model.features.tolist()
    if groups is None and (read := read_mutations(labels)):
        mutations, kinds = read
        order = sorted(range(count), key=mutations.__getitem__)
        return _grouped([m.label for m in mutations], order, [m.group for m in mutations], kinds)
    if is_off(groups):
        return Features(labels, np.arange(count), [])
    groups = pd.Series(groups) if isinstance(groups, Mapping) else groups
    factor = as_factor(in_order(groups, "groups", "features", model.features, extra=True), "groups")
    if len(factor) != count:
        raise NMFValueError(f"groups has {len(factor)} labels for {count} features.")
    factor = factor.remove_unused_categories()
    if (levels := len(factor.categories)) > _MOST_GROUPS:
        raise NMFValueError(f"groups has {levels} levels, and a plot takes up to {_MOST_GROUPS}.")
    kinds = [*map(Group, map(str, factor.categories), distinct(levels)), Group("NA", "0.7")]
    codes = np.where(factor.codes < 0, levels, factor.codes)
    return _grouped(labels, np.argsort(codes, kind="stable"), codes, kinds)
