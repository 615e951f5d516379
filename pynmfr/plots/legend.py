"""The legend of a heatmap: colour bars and swatches, flowed into columns. Sizes are in points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from pynmfr.plots.canvas import heading, shortened, widest
from pynmfr.plots.colours import MISSING, Key, Ramp

_MOST_LEVELS = 21
_LINE = 1.35  # of the size of the text


def _ticks(low: float, high: float, lines: int) -> list[tuple[str, float]]:
    """Return the labels of a colour bar that is `lines` long, each with its place from 0 to 1."""
    span, locator = high - low, MaxNLocator(max(lines - 2, 2), steps=[1, 2, 5, 10])
    ticks = [tick for tick in locator.tick_values(low, high) if -0.01 < (tick - low) / span < 1.01]
    # Z-scores are often skewed, and round numbers alone would then leave one sign unmarked.
    for end in (low, high) if min(-low, high) > 0.02 * span else ():
        if not any(tick / end > 1e-6 for tick in ticks):
            ticks = [tick for tick in ticks if abs(tick - end) > 0.8 * span / lines]
            ticks.append(float(f"{end:.2g}"))
    return [(f"{tick + 0:.6g}", np.clip((tick - low) / span, 0, 1)) for tick in ticks]


@dataclass
class Legend:
    keys: list[tuple[str, Key]]  # the key of the cells has no title
    size: float
    font: dict[str, Any]

    def _entries(self, key: Key, lines: int) -> list[tuple[str, Any]]:
        """Return each label with its colour, or with its place along a ramp."""
        if isinstance(key, Ramp):
            return _ticks(key.breaks[0], key.breaks[-1], lines)
        entries = [(shortened(level, 24) or "(blank)", c) for level, c in key.colours.items()]
        most = min(_MOST_LEVELS, lines) - key.has_missing
        if len(entries) > most:
            entries[most - 1 :] = [(f"{len(entries) - most + 1} more", "none")]
        return entries + [("NA", MISSING)] * key.has_missing

    def _flow(self, height: float) -> tuple[list[tuple[float, float, str, Key, Any, int]], float]:
        """Place each key below the last, or at the top of a new column; also return the width."""
        line, placed = _LINE * self.size, []
        left = top = right = 0.0
        for title, key in self.keys:
            most_lines = max(int(height / line) - 1, 3)
            lines = min(most_lines, 4 if title else 9) if isinstance(key, Ramp) else most_lines
            entries = self._entries(key, lines)
            lines = lines if isinstance(key, Ramp) else len(entries)
            if top and top + (lines + bool(title)) * line > height:
                left, top = right + self.size, 0
            placed.append((left, top, shortened(title, 24), key, entries, lines))
            top += (lines + bool(title) + 0.6) * line
            labels = 1.5 * self.size + widest([label for label, _ in entries], self.size, self.font)
            title_width = 1.15 * widest([shortened(title, 24)], self.size, self.font)
            right = max(right, left + labels, left + title_width)
        return placed, right

    def width(self, height: float) -> float:
        return self._flow(height)[1]

    def draw(self, axes: Any, height: float) -> None:
        placed, width = self._flow(height)
        line, text = _LINE * self.size, {"size": self.size, "va": "center", **self.font}
        for left, top, title, key, entries, lines in placed:
            if title:
                axes.text(left, top + line / 2, title, **heading(text))
                top += line
            if isinstance(key, Ramp):
                bottom, length = top + (lines - 0.3) * line, (lines - 0.6) * line
                edges = bottom - length * (key.breaks - key.breaks[0]) / np.ptp(key.breaks)
                sides = [left, left + self.size]
                axes.pcolormesh(sides, edges, key.colours[:, None], rasterized=True)
                heights = [bottom - length * place for _, place in entries]
            else:
                heights = [top + (i + 0.5) * line for i in range(lines)]
                for y, (_, colour) in zip(heights, entries, strict=True):
                    corner = left, y - self.size / 2
                    axes.add_patch(Rectangle(corner, self.size, self.size, facecolor=colour, lw=0))
            for y, (label, _) in zip(heights, entries, strict=True):
                axes.text(left + 1.4 * self.size, y, label, **text)
        axes.set(xlim=(0, width), ylim=(height, 0))
