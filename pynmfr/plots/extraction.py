"""The charts of an extraction: its choice of rank, and its components with their spread."""

from typing import Any

import numpy as np

from pynmfr.plots.bars import MOST_APART, Features
from pynmfr.plots.canvas import font_for, shortened
from pynmfr.plots.charts import grid_of, label_ranks, panel
from pynmfr.plots.graphical import Style
from pynmfr.ranks.extraction import STABLE, Extraction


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


def draw_components(
    figure: Any, style: Style, result: Extraction, rank: int, features: Features
) -> None:
    model, (lower, upper) = result.fit[rank].fit, result.spreads[rank]
    count, totals = model.shape[2], model.w.sum(axis=0) * model.h.sum(axis=1)
    panels = features.panels(figure, style, [0.65] * count)
    for k, (axes, colour) in enumerate(zip(panels, style.colours(count), strict=True)):
        shown = features.shown(model.w[:, k])
        features.draw(axes, style, model.w[shown, k], colour)
        if len(shown) <= MOST_APART:
            limits = lower[shown, k], upper[shown, k]
            axes.vlines(np.arange(len(shown)), *limits, color="0.35", linewidth=0.8)
        if k == count - 1 or not features.all_shown:
            features.label(axes, shown)
        stability = f"stability {result.stabilities[rank].iloc[k]:.2f}"
        title = f"{shortened(model.component_labels[k])}: {totals[k] / totals.sum():.0%}, "
        title += stability if model.free("W")[k] else "known"
        axes.set_title(title, loc="left", size="medium", **font_for([title]))
        style.frame(axes)
    style.title(panels[0], of_figure=True)
