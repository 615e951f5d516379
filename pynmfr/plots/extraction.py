"""The charts of an extraction: its choice of rank, and its components with their spread."""

from typing import Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.plots.canvas import font_for, shortened, size_in_points, thinning
from pynmfr.plots.charts import grid_of, label_ranks, panel
from pynmfr.plots.graphical import Style
from pynmfr.ranks.extraction import STABLE, Extraction

_ALL_FEATURES, _TOP_FEATURES = 200, 30  # beyond the first, a component shows only its largest


def draw_ranks(figure: Any, style: Style, result: Extraction) -> None:
    table, (colour,) = result.measures, style.colours(1, ["#0072B2"])
    ranks, (line,) = table["rank"], style.lines([colour], ms=4)
    errors, stabilities = (panel(figure, place) for place in grid_of(figure, 2))
    errors.errorbar(ranks, table["test"], table["test.se"], capsize=2, **line)
    errors.set_title(f"Held-out error ({result.validation.metric})")
    for rank, own in result.stabilities.items():
        stabilities.plot(np.full(len(own), rank), own, "o", color="0.5", alpha=0.4, ms=3)
    stabilities.plot(ranks, table["stability.min"], **line)
    stabilities.axhline(STABLE, color="0.5", linewidth=0.8)
    stabilities.set_title("Stability of each component")
    for axes in errors, stabilities:
        axes.axvline(result.best, color="0.5", linestyle=":")
        label_ranks(axes, ranks)
        style.frame(axes)
    style.title(errors, of_figure=True)


def components_inches(result: Extraction, rank: int) -> tuple[float, float]:
    n, _, count = result.fit[rank].shape
    return 10, 1.3 + count * (1.0 if n <= _ALL_FEATURES else 1.7)


def _bars(axes: Any, heights: Floats, colour: Any) -> None:
    """Draw bars at 0, 1, 2 and so on as one shape, since matplotlib is slow with many."""
    edges = np.add.outer(np.arange(len(heights)), [-0.4, 0.4]).ravel()
    axes.stairs(np.column_stack([heights, 0 * heights]).ravel()[:-1], edges, fill=True, fc=colour)


def draw_components(figure: Any, style: Style, result: Extraction, rank: int) -> None:
    model, (lower, upper) = result.fit[rank].fit, result.spreads[rank]
    n, _, count = model.shape
    names = np.arange(1, n + 1) if model.features is None else np.asarray(model.features)
    totals = model.w.sum(axis=0) * model.h.sum(axis=1)
    panels = figure.subplots(count, squeeze=False)[:, 0]
    for k, (axes, colour) in enumerate(zip(panels, style.colours(count), strict=True)):
        shown = np.arange(n) if n <= _ALL_FEATURES else np.argsort(-model.w[:, k])[:_TOP_FEATURES]
        places, labels = np.arange(len(shown)), [shortened(name, 20) for name in names[shown]]
        _bars(axes, model.w[shown, k], colour)
        axes.vlines(places, lower[shown, k], upper[shown, k], color="0.15", linewidth=0.8)
        step, size = thinning(len(shown), 0.9 * size_in_points(figure)[0], 8)
        # Panels of the same features share the labels of the last. Ticks are slow to draw.
        ticks = slice(None, None, step) if n > _ALL_FEATURES or k == count - 1 else slice(0)
        axes.set_xticks(places[ticks], labels[ticks], rotation=90, size=size, **font_for(labels))
        axes.set_xlim(-1, len(shown))
        stability = f"stability {result.stabilities[rank].iloc[k]:.2f}"
        title = f"{shortened(model.component_labels[k])}: {totals[k] / totals.sum():.0%}, "
        title += stability if model.free("W")[k] else "known"
        axes.set_title(title, loc="left", size="medium", **font_for([title]))
        style.frame(axes)
    style.title(panels[0], of_figure=True)
