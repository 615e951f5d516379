"""R's ways to name a palette, and colours for tracks that can be told apart."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle, repeat
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import colors

from pynmfr.common.arguments import is_number, suggestion, whole_number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.plots.ordering import is_na

MISSING = (0.92, 0.92, 0.92, 1.0)
_PALEST = "#F1F1F1"  # from which a single colour fades in
_STEPS = 50
_MOST_DISTINCT = 100  # beyond this, colours repeat
_R_PALETTES = {
    "RdYlBu2": ["#D73027", "#FC8D59", "#FEE090", "#FFFFBF", "#E0F3F8", "#91BFDB", "#4575B4"],
    "heat": ["red", "orange", "yellow", "#FFFFE0"],
    "topo": ["#4C00FF", "#00E5FF", "#00FF4D", "#FFFF00", "#FFE0B3"],
    "terrain": ["#00A600", "#E6E600", "#EAB64E", "#F2F2F2"],
    "cm": ["#80FFFF", "white", "#FF80FF"],
    "rainbow": ["red", "yellow", "lime", "cyan", "blue", "magenta"],
}
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_FIRST = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]
# For continuous tracks. None starts so pale that it could pass for a missing value.
_RAMPS = [
    ("#CBC0F0", "#3F007D"),
    ("#FDD0A2", "#7F2704"),
    ("#B3DDF2", "#08306B"),
    ("#FCC5E0", "#7A0145"),
]


class Ramp(NamedTuple):
    """Colours for the steps between `breaks`."""

    colours: Floats
    breaks: Floats

    def paint(self, values: Any) -> Any:
        """Return the colours of `values` as bytes; a value beyond the breaks takes the end's."""
        table = np.round(255 * np.vstack([self.colours, MISSING])).astype(np.uint8)
        steps = np.searchsorted(self.breaks[1:-1], values)
        return table[np.where(np.isnan(values), -1, steps)]


class Swatches(NamedTuple):
    """A colour for each level, and whether any value is missing."""

    colours: dict[str, Any]
    has_missing: bool

    def paint(self, values: "pd.Series[Any]") -> Any:
        table = [self.colours.get(str(level), MISSING) for level in values.cat.categories]
        table.append(MISSING)  # a missing value has the code -1
        return np.round(255 * np.array(table)).astype(np.uint8)[values.cat.codes]


Key = Ramp | Swatches


def colour(name: Any) -> tuple[float, float, float, float]:
    """Read a colour by matplotlib's name for it, or as one of R's numbered greys."""
    if isinstance(name, str) and (grey := re.fullmatch(r"gr[ae]y(100|\d\d?)", name)):
        name = str(int(grey[1]) / 100)
    if not colors.is_color_like(name):
        known = [*_R_PALETTES, *mpl.colormaps, *colors.CSS4_COLORS]
        raise NMFValueError(f"Unknown colour or palette {name!r}. {suggestion(name, known)[:200]}")
    return colors.to_rgba(name)


def _blend(stops: Sequence[Any]) -> Any:
    return colors.LinearSegmentedColormap.from_list("", [colour(stop) for stop in stops], 1024)


def palette(spec: Any, count: int | None = None, for_levels: bool = False) -> Floats:
    """Return `count` colours of a palette; by default as many as it names, as in "Blues:9"."""
    reverse, steps = False, _STEPS
    if isinstance(spec, str):
        name, _, digits = spec.removeprefix("-").partition(":")
        given = int(digits) if digits.isdecimal() else digits or steps
        reverse = spec.startswith("-")
        steps = whole_number(given, "The steps of a palette", 2, 1024)
        if name in _R_PALETTES:
            scale = _blend(_R_PALETTES[name])
        elif name in mpl.colormaps and name not in colors.CSS4_COLORS:
            scale = mpl.colormaps[name]
        else:
            scale = _blend([_PALEST, name])
    elif is_number(spec):
        reverse = spec < 0
        scale = _blend([_PALEST, colors.hsv_to_rgb((abs(spec) % 360 / 360, 0.7, 0.7))])
    elif isinstance(spec, colors.Colormap):
        scale = spec
    else:
        stops = [colour(stop) for stop in spec]
        if len(stops) == count or (for_levels and len(stops) > (count or 0)):
            return np.array(stops[:count])
        scale = _blend(stops if len(stops) > 1 else [_PALEST, *stops])
        steps = max(steps, len(stops))
    count = count or steps
    qualitative = for_levels and count <= scale.N <= 20
    places = np.arange(count) if qualitative else np.linspace(0.15 * for_levels, 1, count)
    chosen: Floats = scale(places)
    return chosen[::-1] if reverse else chosen


def ramp(spec: Any, low: float, high: float, breaks: Any = None) -> Ramp:
    """Spread a palette from `low` to `high`, around the centre `breaks`, or over `breaks`."""
    if not is_na(breaks) and not is_number(breaks):
        bounds = np.asarray(breaks, float)
        is_vector = bounds.ndim == 1 and len(bounds) > 1
        if not (is_vector and np.isfinite(bounds).all() and (np.diff(bounds) > 0).all()):
            raise NMFValueError("breaks must be one number, or several in increasing order.")
        return Ramp(palette(spec, len(bounds) - 1), bounds)
    if not is_na(breaks):
        reach = max(abs(low - breaks), abs(high - breaks))
        low, high = breaks - reach, breaks + reach
    if not high - low > 1e-9 * max(abs(low), abs(high)):
        low, high = (min(low, 0), max(high, 0)) if np.isfinite(low) and low else (0, 1)
    colours = palette(spec)
    return Ramp(colours, np.linspace(low, high, len(colours) + 1))


def _perceived(rgb: Floats) -> Floats:
    """Convert to Ottosson's Oklab, in which distance is near to perceived difference."""
    to_cones = [[0.412, 0.212, 0.088], [0.536, 0.681, 0.282], [0.051, 0.107, 0.630]]
    to_oklab = [[0.210, 1.978, 0.026], [0.794, -2.429, 0.783], [-0.004, 0.451, -0.809]]
    return np.asarray(np.cbrt(rgb**2.2 @ to_cones) @ to_oklab)


def distinct(count: int, taken: Sequence[Any] = ()) -> Floats:
    """Return colours that are far from each other and, less so, from those `taken`."""
    if not taken and count <= len(_FIRST):
        return colors.to_rgba_array(_FIRST)[:count]
    chosen = [] if taken else [colors.to_rgb(name) for name in _FIRST]
    candidates = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 13)] * 3), axis=-1).reshape(-1, 3)
    places = _perceived(candidates)
    # Very dark colours look alike on a thin track, and very vivid ones drown the cells.
    moderate = (abs(places[:, 0] - 0.66) < 0.22) & (abs(np.hypot(*places[:, 1:].T) - 0.11) < 0.07)
    candidates, places = candidates[moderate], places[moderate]

    def distance(others: Any) -> Any:
        known = _perceived(np.array([other[:3] for other in others]))
        return np.linalg.norm(places[:, None] - known, axis=2).min(axis=1)

    separation = np.minimum(3 * distance([*taken, MISSING]), distance([*chosen, MISSING]))
    while len(chosen) < min(count, _MOST_DISTINCT):
        chosen.append(tuple(candidates[separation.argmax()]))
        separation = np.minimum(separation, distance(chosen[-1:]))
    return colors.to_rgba_array(chosen or _FIRST)[np.arange(count) % max(len(chosen), 1)]


def track_keys(tracks: Sequence[tuple[str, "pd.Series[Any]"]], chosen: Any) -> dict[str, Key]:
    """Colour the tracks of a figure. Those of one name share a key; no other two share a colour."""
    names = list(dict.fromkeys(name for name, _ in tracks))
    if not isinstance(chosen, Mapping):
        palettes = repeat(chosen) if isinstance(chosen, str) or is_na(chosen) else chosen
        chosen = dict(zip(names, palettes, strict=False))
    keys: dict[str, Key] = {}
    used: list[Any] = []
    ramps = cycle(_RAMPS)
    for name in names:
        columns = [values for title, values in tracks if title == name]
        own = None if is_na(chosen.get(name)) else chosen[name]
        if len({values.dtype == "category" for values in columns}) > 1:
            raise NMFValueError(
                f"The annotation {name!r} is continuous in one place and not in another."
            )
        if columns[0].dtype != "category":
            finite = pd.concat(columns).replace([np.inf, -np.inf], np.nan)
            spec: Any = "RdGy"
            low, high = -1, 1
            if name != "silhouette":
                spec, low, high = next(ramps), finite.min(), finite.max()
            keys[name] = ramp(spec if own is None else own, low, high)
            continue
        present = {str(level) for values in columns for level in values.dropna().unique()}
        longest_first = sorted(columns, key=lambda values: -len(values.cat.categories))
        levels = list(
            dict.fromkeys(str(level) for v in longest_first for level in v.cat.categories)
        )
        if own is None or isinstance(own, Mapping | pd.Series):
            given = {} if own is None else {str(level): colour(c) for level, c in own.items()}
            table = dict(zip(levels, distinct(len(levels), used), strict=True)) | given
            used += list(table.values())[:_MOST_DISTINCT]
        else:
            table = dict(zip(levels, palette(own, len(levels), for_levels=True), strict=False))
        shown = {level: table[level] for level in levels if level in present}
        keys[name] = Swatches(shown, any(values.hasnans for values in columns))
    return keys
