"""Figures and text, without touching matplotlib's global state."""

import functools
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure, FigureBase

from pynmfr.common.arguments import match_name
from pynmfr.common.files import write_atomically
from pynmfr.errors import NMFTypeError
from pynmfr.plots.document import DPI, LARGEST_INCHES, given_inches, open_document
from pynmfr.plots.switches import is_na

POINTS = 72  # to an inch
ALL_LABELLED = 150  # up to this many items, labels shrink as in R and are not thinned out
_LONGEST = 40


class InlineFigure(Figure):
    """A figure that a notebook shows once, even if it is the value of a cell.

    A notebook shows that value, and then each figure that pyplot still has open.
    """

    def _repr_mimebundle_(self, **_: Any) -> None:
        """IPython calls this as it shows the figure. None leaves the picture to matplotlib."""
        from matplotlib import pyplot

        pyplot.close(self)


@contextmanager
def canvas(size: tuple[float, float], given: Mapping[str, Any], layout: Any) -> Iterator[Any]:
    """Provide a figure to draw in, and save it afterwards if there is a `filename`.

    `given` holds the arguments `figure`, `filename`, `width` and `height`.
    pyplot gets to know only of a figure that is neither the caller's nor for a file.
    """
    figure, filename = given["figure"], None if is_na(given["filename"]) else given["filename"]
    document = open_document.get() if figure is None and filename is None else None
    chosen = given_inches(width=given["width"], height=given["height"])
    chosen = document.inches | chosen if document else chosen
    width, height = np.minimum(size, LARGEST_INCHES)
    inches = chosen.get("width", width), chosen.get("height", height)
    if filename is not None:
        formats = Figure().canvas.get_supported_filetypes()
        file_format = match_name(Path(filename).suffix[1:] or "none", formats, "suffix of filename")
    if isinstance(figure, Axes) and (place := figure.get_subplotspec()):
        parent: Any = figure.figure
        figure.remove()
        figure = parent.add_subfigure(place)
    elif figure is None and filename is None and document is None:
        from matplotlib import pyplot

        kind = InlineFigure if "inline" in pyplot.get_backend() else Figure
        figure = pyplot.figure(figsize=inches, layout=layout, FigureClass=kind)
    elif figure is None:
        figure = Figure(inches, layout=layout)
    elif not isinstance(figure, FigureBase):
        raise NMFTypeError(f"figure must be a Figure, a SubFigure or a subplot, not {figure!r}.")
    yield figure
    if document is not None:
        document.pages.append(figure)
    if filename is not None:
        picture = io.BytesIO()
        figure.get_figure(root=True).savefig(picture, format=file_format, dpi=DPI)
        write_atomically(filename, picture.getvalue())


def size_in_points(figure: Any) -> tuple[float, float]:
    width, height = figure.bbox.size * POINTS / figure.dpi
    return width, height


def shortened(label: object, longest: int = _LONGEST) -> str:
    """Put a label on one line, and cut out its middle if it is very long."""
    text = " ".join(str(label).split())
    if len(text) <= longest:
        return text
    return f"{text[: longest * 2 // 3]}…{text[-(longest // 3 - 1) :]}"


@functools.cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's list of fonts can outlast their files
        return frozenset()


def font_for(labels: Iterable[object]) -> dict[str, Any]:
    """Return text properties that keep labels plain text, in fonts that have their script."""
    families = list(mpl.rcParams["font.family"])
    lacking = {ord(letter) for label in labels for letter in str(label) if not letter.isspace()}
    lacking -= _characters(font_manager.findfont(font_manager.FontProperties()))
    for font in font_manager.fontManager.ttflist:
        is_plain = (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
        if lacking and is_plain and lacking & _characters(font.fname):
            families.append(font.name)
            lacking -= _characters(font.fname)
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def can_wrap(text: object) -> bool:
    """To wrap a line with dollars, matplotlib reads it as a formula even if told not to."""
    return "$" not in str(text)


def heading(font: dict[str, Any]) -> dict[str, Any]:
    """Make the text bold, unless it needs other fonts, which seldom have that weight."""
    is_usual = font["fontfamily"] == mpl.rcParams["font.family"]
    return font | {"weight": "bold" if is_usual else "normal"}


@functools.lru_cache(2**14)
def _width(line: str, size: float, families: tuple[str, ...], file: str) -> float:
    """A layout measures each label many times. `file` tells when a family means another font."""
    properties = font_manager.FontProperties(family=list(families), size=size)
    renderer: Any = RendererAgg(1, 1, 4 * POINTS)  # type: ignore[no-untyped-call]
    return float(renderer.get_text_width_height_descent(line, properties, False)[0] / 4)


def widest(labels: Iterable[str], size: float, font: dict[str, Any]) -> float:
    """Return the width in points of the widest label, allowing for hinting at low resolution."""
    families = tuple(font["fontfamily"])
    file = font_manager.findfont(font_manager.FontProperties(family=list(families)))
    lines = {line for label in labels for line in label.splitlines()}
    return 1.07 * max((_width(line, size, families, file) for line in lines), default=0)


def thinning(count: int, space: float, size: float) -> tuple[int, float]:
    """Return which labels of a row of them fit in `space`, as a step, and at what size."""
    pitch = space / count / 1.15
    if pitch >= min(size, 1 if count <= ALL_LABELLED else 5):
        return 1, min(size, pitch)
    size = min(size, 7)
    return int(size * 1.2 / pitch) + 1, size
