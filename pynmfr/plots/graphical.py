"""R's graphical parameters, such as `col`, `lty` and `xlim`, in matplotlib's terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, is_number, match_name, number, suggestion, whole_number
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.plots.canvas import can_wrap, font_for, heading
from pynmfr.plots.colours import colour, distinct
from pynmfr.plots.switches import is_na

_TEXT = "main", "sub", "xlab", "ylab", "cex_main", "cex_sub", "cex_lab", "cex_axis", "las"
_AXES = "xlim", "ylim", "log", "axes", "xaxt", "yaxt", "bty"
_DESTINATION = "filename", "width", "height", "figure"
# Each of these three tables is in the order of R's numbers.
_DASHES = {
    "blank": "none",
    "solid": "-",
    "dashed": "--",
    "dotted": ":",
    "dotdash": "-.",
    "longdash": (0, (7, 3)),
    "twodash": (0, (2, 2, 6, 2)),
}
_MARKERS = "so^+xDvX*dPHsXsso^Do.osD^v"
_FACES: dict[str, dict[str, str]] = {
    "plain": {},
    "bold": {"weight": "bold"},
    "italic": {"style": "italic"},
    "bold.italic": {"weight": "bold", "style": "italic"},
}
_FILLED_MARKERS = range(15, 21)
_TYPES: dict[str, dict[str, str]] = {
    "l": {"marker": ""},
    "p": {"marker": "o", "linestyle": "none"},
    "b": {"marker": "o"},
    "o": {"marker": "o"},
    "c": {"marker": ""},
    "s": {"marker": "", "drawstyle": "steps-post"},
    "S": {"marker": "", "drawstyle": "steps-pre"},
    "n": {"marker": "", "linestyle": "none"},
}


def _chosen(table: Mapping[str, Any], key: Any, name: str, first: int) -> Any:
    """Look up an entry by name, or by R's number for it; the numbers start at `first`."""
    if is_number(key):
        return list(table.values())[(whole_number(key, name, first) - first) % len(table)]
    return table[match_name(key, table, name)]


def _marker(pch: Any) -> dict[str, Any]:
    if is_na(pch):
        return {"marker": ""}
    if isinstance(pch, str) and len(pch) == 1 and (pch.isalnum() or pch in ".+*"):
        return {"marker": f"${pch}$" if pch.isalnum() else pch}
    symbol = whole_number(pch, "pch", 0, len(_MARKERS) - 1)
    return {"marker": _MARKERS[symbol]} | ({} if symbol in _FILLED_MARKERS else {"mfc": "none"})


def text_properties(gp: Mapping[str, Any]) -> dict[str, Any]:
    """Translate R's ``gpar``, but for the sizes, which the layout of a heatmap needs first."""
    face = gp.get("fontface", gp.get("font", 1))
    properties: dict[str, Any] = dict(_chosen(_FACES, face, "fontface", 1))
    if "col" in gp:
        properties["color"] = colour(gp["col"])
    if "alpha" in gp:
        properties["alpha"] = number(gp["alpha"], "alpha", 0, 1)
    if "fontfamily" in gp:
        family = gp["fontfamily"]
        properties["fontfamily"] = [{"mono": "monospace"}.get(family, family)]
    return properties


class Style:
    """The arguments that say how a chart looks and where it goes.

    Parameters
    ----------
    given : dict
        The caller's, in which None means the default.
    own : dict
        The chart's titles, and the parameters that not every chart takes, with their defaults.
    """

    def __init__(self, given: Mapping[str, Any], own: Mapping[str, Any]) -> None:
        known = dict.fromkeys(["col", *_TEXT, *_AXES, *_DESTINATION]) | dict(own)
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() - known.keys():
            raise NMFTypeError(
                f"This plot takes no {name!r}. {suggestion(name, known)} "
                "Set anything else on the matplotlib figure that is returned."
            )
        self.values: dict[str, Any] = known | given

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def recycled(self, name: str, count: int) -> list[Any]:
        """Return a parameter's value for each of `count` series, repeating them as R does."""
        given = self[name]
        is_one = not np.iterable(given) or isinstance(given, str)
        values = [given] if is_one else list(given)
        if not values:
            raise NMFValueError(f"{name} is empty.")
        return [values[i % len(values)] for i in range(count)]

    def colours(self, count: int, default: Any = None) -> list[Any]:
        if self["col"] is None:
            return list(distinct(count) if default is None else default)
        return [colour(name) for name in self.recycled("col", count)]

    def lines(self, colours: list[Any], **defaults: Any) -> list[dict[str, Any]]:
        """Return the keywords of ``Axes.plot`` for a series in each of the colours."""
        lines = []
        parameters = [
            self.recycled(name, len(colours)) for name in ("type", "lty", "lwd", "pch", "cex")
        ]
        for shade, kind, lty, lwd, pch, cex in zip(colours, *parameters, strict=True):
            line = {"color": shade, "ms": 3, "linewidth": 1.3, "marker": "o"} | defaults
            drawn = {} if kind is None else _TYPES[match_name(kind, _TYPES, "type")]
            line |= drawn
            if lty is not None and "linestyle" not in drawn:
                line["linestyle"] = _chosen(_DASHES, lty, "lty", 0)
            if pch is not None and drawn.get("marker") != "":
                line |= _marker(pch)
            line["linewidth"] *= 1 if lwd is None else number(lwd, "lwd")
            line["ms"] *= 1 if cex is None else number(cex, "cex")
            lines.append(line)
        return lines

    def scale(self, name: str) -> float:
        """Return a parameter that multiplies the size of some text."""
        return 1.0 if self[name] is None else number(self[name], name, 0.1)

    def _write(self, put: Any, name: str, cex: str, **properties: Any) -> None:
        text = "" if self[name] is None else str(self[name])
        written = put(text, **font_for([text]) | properties)
        written.set_size(written.get_size() * self.scale(cex))

    def title(self, axes: Any, of_figure: bool = False) -> None:
        """Write `main` over the axes or over their whole figure, and `sub` under the figure."""
        wrap_main, wrap_sub = can_wrap(self["main"]), can_wrap(self["sub"])
        if of_figure:
            bold = heading(font_for([self["main"]]))
            self._write(axes.figure.suptitle, "main", "cex_main", wrap=wrap_main, **bold)
        else:
            self._write(axes.set_title, "main", "cex_main", wrap=wrap_main)
        if self["sub"] is not None:
            self._write(axes.figure.supxlabel, "sub", "cex_sub", wrap=wrap_sub, size="medium")

    def frame(self, axes: Any) -> None:
        """Label and limit the axes. This comes last, as it overrides what the chart has set."""
        self._write(axes.set_xlabel, "xlab", "cex_lab")
        self._write(axes.set_ylabel, "ylab", "cex_lab")
        shown = self["axes"] is None or flag(self["axes"], "axes")
        logged = match_name(self["log"] or "", ("", "x", "y", "xy", "yx"), "log")
        las = None if self["las"] is None else whole_number(self["las"], "las", 0, 3)
        for name, axis, upright in ("x", axes.xaxis, (2, 3)), ("y", axes.yaxis, (0, 3)):
            if name in logged:
                axes.set(**{f"{name}scale": "log"})
            if (limits := self[f"{name}lim"]) is not None:
                if np.shape(limits) != (2,):
                    raise NMFValueError(f"{name}lim must be two numbers, not {limits!r}.")
                axes.set(**{f"{name}lim": [number(end, f"{name}lim", -np.inf) for end in limits]})
            if not shown or self[f"{name}axt"] == "n":
                axis.set_ticks([])
            if las is not None:
                axis.set_tick_params(labelrotation=90 * (las in upright))
            if self["cex_axis"] is not None and (labels := axis.get_ticklabels()):
                axis.set_tick_params(labelsize=labels[0].get_size() * self.scale("cex_axis"))
        boxes = {"l": "lb", "o": "lbrt", "7": "rt", "c": "lbt", "u": "lbr", "]": "brt", "n": ""}
        sides = boxes[match_name(self["bty"] or "l", boxes, "bty")] * shown
        for side, spine in axes.spines.items():
            spine.set_visible(side[0] in sides)
        axes.set_axisbelow(True)
