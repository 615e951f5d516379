"""R's ways to name a palette, and colours for tracks that can be told apart."""

import json
from collections.abc import Mapping, Sequence
from itertools import cycle, repeat
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import colors

from pynmfr.common.arguments import (
    is_number,
    match_name,
    number,
    starting_with,
    suggestion,
    whole_number,
)
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.plots.switches import is_na

MISSING = (0.92, 0.92, 0.92, 1.0)
_PALEST = "#F1F1F1"  # the light end of a palette that is given as one colour
_STEPS = 50
_MOST_DISTINCT = 100  # beyond this, colours repeat
# What R's ``colours()`` lists, which are X11's. They win over matplotlib's of the same name.
_R_COLOURS: dict[str, str] = json.loads(Path(__file__).with_name("r_colours.json").read_text())
# R's ``palette()``, whose colours are known by their numbers, from 1.
_NUMBERED = ["black", "#DF536B", "#61D04F", "#2297E6", "#28E2E5", "#CD0BBC", "#F5C710", "gray62"]
_R_PALETTES = {
    "RdYlBu2": "#D73027 #FC8D59 #FEE090 #FFFFBF #E0F3F8 #91BFDB #4575B4",
    "rainbow": "#FF0000 #FF9900 #CCFF00 #33FF00 #00FF66 #00FFFF #0066FF #3300FF #CC00FF #FF0099",
    "heat": "#FF0000 #FF2400 #FF4900 #FF6D00 #FF9200 #FFB600 #FFDB00 #FFFF00 #FFFF40 #FFFFBF",
    "topo": "#4C00FF #0019FF #0080FF #00E5FF #00FF4D #4DFF00 #E6FF00 #FFFF00 #FFDE59 #FFE0B3",
    "terrain": "#00A600 #2DB600 #63C600 #A0D600 #E6E600 #E8C32E #EBB25E #EDB48E #F0C9C0 #F2F2F2",
    "cm": "#80FFFF #99FFFF #B3FFFF #CCFFFF #E6FFFF #FFE6FF #FFCCFF #FFB3FF #FF99FF #FF80FF",
    "gray": "#E6E6E6 #DBDBDB #CFCFCF #C3C3C3 #B5B5B5 #A7A7A7 #969696 #838383 #6C6C6C #4D4D4D",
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
_SILHOUETTE = "#D9F0D3", "#1B9E77"  # light, as nearly all of a good clustering is at the top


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
    """Read a colour by R's name or number for it, or in any form that matplotlib knows."""
    if isinstance(name, str) and name.isdecimal():
        name = int(name)
    if is_na(name) or (isinstance(name, str) and name == "transparent"):
        name = "none"
    elif is_number(name):
        place = whole_number(name, "The number of a colour")
        name = _NUMBERED[(place - 1) % len(_NUMBERED)] if place else "none"
    if isinstance(name, str):
        name = _R_COLOURS.get(name.replace(" ", "").lower(), name)
    if not colors.is_color_like(name):
        known = [*_R_PALETTES, *mpl.colormaps, *_R_COLOURS]
        raise NMFValueError(f"Unknown colour or palette {name!r}. {suggestion(name, known)[:200]}")
    return colors.to_rgba(name)


def _blend(stops: Sequence[Any]) -> Any:
    return colors.LinearSegmentedColormap.from_list("", [colour(stop) for stop in stops], 1024)


def _of_hue(degrees: float) -> Any:
    """Return the sRGB colour of this hue in CIE LUV, at R's lightness 50 and chroma 80."""
    angle, y = np.radians(degrees), (66 / 116) ** 3
    u, v = np.array([np.cos(angle), np.sin(angle)]) * 80 / (13 * 50) + (0.19783, 0.46833)
    xyz = y * np.array([9 * u / (4 * v), 1, (12 - 3 * u - 20 * v) / (4 * v)])
    to_rgb = [[3.2405, -1.5372, -0.4985], [-0.9693, 1.8760, 0.0416], [0.0556, -0.2040, 1.0573]]
    linear = np.clip(to_rgb @ xyz, 0, 1)
    return np.where(linear < 0.00304, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _scale_of(one: Any) -> Any:
    """Return the colour map that one name or number stands for."""
    if isinstance(one, str) and one.replace(".", "", 1).isdecimal():
        one = int(one) if one.isdecimal() else float(one)
    if is_number(one):
        is_numbered = isinstance(one, int | np.integer) and 1 <= one <= len(_NUMBERED)
        return _blend([_PALEST, one if is_numbered else _of_hue(one)])
    name = "gray" if one == "grey" else one
    if name not in _R_PALETTES and name not in _R_COLOURS and name in mpl.colormaps:
        return mpl.colormaps[name]
    is_prefix = len(name) > 1 and len(found := starting_with(name, _R_PALETTES)) == 1
    return _blend(_R_PALETTES[found[0]].split() if is_prefix else [_PALEST, name])


def palette(spec: Any, count: int | None = None, for_levels: bool = False) -> Floats:
    """Return `count` colours of a palette; by default as many as it names, as in "Blues:9"."""
    reverse, steps = False, _STEPS
    if isinstance(spec, str):
        name, _, digits = spec.removeprefix("-").partition(":")
        given = int(digits) if digits.isdecimal() else digits or steps
        reverse = spec.startswith("-")
        steps = whole_number(given, "The steps of a palette", 2, 1024)
        scale = _scale_of(name)
    elif is_number(spec):
        reverse, scale = spec < 0, _scale_of(abs(spec))
    elif isinstance(spec, colors.Colormap):
        scale = spec
    else:
        if not np.iterable(spec) or not (stops := [colour(stop) for stop in spec]):
            raise NMFValueError(f"A palette is a name, a number or some colours, not {spec!r}.")
        if len(stops) == count or (for_levels and len(stops) > (count or 0)):
            return np.array(stops[:count])
        scale = _blend(stops if len(stops) > 1 else [_PALEST, *stops])
        steps = max(steps, len(stops))
    count = count or steps
    qualitative = for_levels and count <= scale.N <= 20
    places = np.arange(count) if qualitative else np.linspace(1, 0.15 * for_levels, count)[::-1]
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
        centre = number(breaks, "breaks", -np.inf)
        reach = max(abs(low - centre), abs(high - centre))
        low, high = centre - reach, centre + reach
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
    # Very dark colours look alike on a thin track, and very vivid ones distract from the cells.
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
        if isinstance(own, str) and own.startswith("$"):  # the colours given for another track
            own = chosen[match_name(own[1:], list(chosen), "name in annColors")]
        if len({values.dtype == "category" for values in columns}) > 1:
            raise NMFValueError(
                f"The annotation {name!r} is continuous in one place and not in another."
            )
        if columns[0].dtype != "category":
            finite = pd.concat(columns).replace([np.inf, -np.inf], np.nan)
            spec = _SILHOUETTE if name == "silhouette" else next(ramps)
            keys[name] = ramp(spec if own is None else own, finite.min(), finite.max())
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
