"""`pdf` and `png`: R's devices, which save the plots of a ``with`` block."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from pynmfr.common.arguments import flag, match_name, number, refuse_unknown
from pynmfr.common.extras import needs_extra
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.errors import NMFValueError, warn
from pynmfr.plots.switches import is_na

DPI = 200
LARGEST_INCHES = 100
_LARGEST_PIXELS = 32767  # R's limit too
_USUAL_RES, _USUAL_POINTSIZE = 72, 12  # R's defaults
_TO_AN_INCH = {"in": 1, "cm": 2.54, "mm": 25.4}
_PAGE_NUMBER = re.compile(r"%%|%\d{0,2}d")
# R's arguments about its fonts and its drawing engine, which change nothing here.
_PNG_SETTINGS = ("type", "antialias", "family", "symbolfamily", "restoreConsole")
_PDF_SETTINGS = (
    *("family", "fonts", "version", "paper", "encoding", "fg", "pointsize", "pagecentre"),
    *("colormodel", "useDingbats", "useKerning", "fillOddEven", "compress"),
)


class Document(NamedTuple):
    """The figures of a file that is still open, and their size unless a plot has its own."""

    pages: list[Any]
    inches: dict[str, float]


open_document: ContextVar[Document | None] = ContextVar("open_document", default=None)


def given_inches(**sides: Any) -> dict[str, float]:
    """Check the width and the height, and leave out what is not given."""
    return {k: number(v, k, 1, LARGEST_INCHES) for k, v in sides.items() if not is_na(v)}


def _numbered(path: Path, page: int) -> Path:
    """Put the page's number where the name has ``%d`` or ``%03d``."""
    return path.with_name(
        _PAGE_NUMBER.sub(lambda m: "%" if m[0] == "%%" else m[0] % page, path.name)
    )


def _background(bg: Any) -> Any:
    with needs_extra():
        from pynmfr.plots.colours import colour

    return "auto" if is_na(bg) else colour(bg)


@contextmanager
def _device(
    name: str | os.PathLike[str] | None,
    inches: dict[str, float],
    onefile: bool,
    contents: Callable[[list[Any]], bytes],
) -> Iterator[list[Any]]:
    """Collect the plots of a block, and then write the `contents` of all of them or of each."""
    pages: list[Any] = []
    token = open_document.set(Document(pages, inches))
    try:
        yield pages
    finally:
        open_document.reset(token)
    if name is None:
        return
    path = Path(name)
    if not pages:
        warn(f"Nothing was drawn, so {str(path)!r} is not written.")
        return
    groups = [pages] if onefile else [[page] for page in pages]
    files = {_numbered(path, page): group for page, group in enumerate(groups, 1)}
    if len(files) < len(groups):
        warn(
            f"As in R, {str(path)!r} holds only the last of {len(pages)} plots. For a file of "
            f"each, number them, as in {path.stem + '%02d' + path.suffix!r}."
        )
    for file, data in [(file, contents(group)) for file, group in files.items()]:
        write_atomically(file, data)


@contextmanager
def pdf(
    file: str | os.PathLike[str] | None = "Rplots.pdf",
    width: float | None = None,
    height: float | None = None,
    onefile: bool = True,
    *,
    title: str | None = None,
    bg: Any = None,
    **settings: Any,
) -> Iterator[list[Any]]:
    """Save the plots of a ``with`` block as the pages of a PDF, like R's ``pdf`` and ``dev.off``.

    Plots with a `filename` or a `figure` of their own are left out. The file is written when
    the block ends, so a page can be changed until then, and an error leaves the old file.

    Parameters
    ----------
    file : str or path or None, default "Rplots.pdf"
        A file that is there is replaced. With None, as with R's NULL, the plots go nowhere.
    width, height : float, optional
        Of the pages, in inches. By default each has the size that suits its plot.
    onefile : bool, default True
        If False, each plot has a file of its own, numbered as by `png`.
    title : str, optional
        The title among the file's properties.
    bg : colour, optional
        Of the background.
    **settings
        R's other arguments, such as ``useDingbats`` and ``paper``. They have no effect.

    Yields
    ------
    list of Figure
        The pages so far. Append a figure of your own to make it a page.

    See Also
    --------
    png : The same for bitmaps.
    aheatmap, plot : Their `filename` saves one plot, in any format.
    nmfReport : Puts a fit's plots and measures on one web page.

    Examples
    --------
    >>> res = nmf(esGolub()[:30, :], 3, seed=1)
    >>> with pdf(folder / "maps.pdf") as pages:
    ...     maps = basismap(res), coefmap(res)
    >>> len(pages)
    2
    """
    with needs_extra():
        from matplotlib.backends.backend_pdf import PdfPages

    refuse_unknown(settings, [*_PDF_SETTINGS, "width", "height", "onefile"], "argument of pdf")
    if file is not None:
        refuse_other_format(file, "pdf", [".pdf"])
    inches, background = given_inches(width=width, height=height), _background(bg)

    def contents(pages: list[Any]) -> bytes:
        data = io.BytesIO()
        with PdfPages(data, metadata={"Title": title} if title else None) as book:
            for figure in pages:
                book.savefig(figure, dpi=DPI, facecolor=background)
        return data.getvalue()

    with _device(file, inches, flag(onefile, "onefile"), contents) as pages:
        yield pages


@contextmanager
def png(
    filename: str | os.PathLike[str] = "Rplot%03d.png",
    width: float = 480,
    height: float = 480,
    units: str = "px",
    pointsize: float = _USUAL_POINTSIZE,
    bg: Any = "white",
    res: float | None = None,
    **settings: Any,
) -> Iterator[list[Any]]:
    """Save each plot of a ``with`` block as a PNG file, like R's ``png`` and ``dev.off``.

    The files are written when the block ends, as by `pdf`.

    Parameters
    ----------
    filename : str or path, default "Rplot%03d.png"
        The plot's number, from 1, takes the place of ``%d`` or ``%03d``. Without these the file
        holds the last plot, as in R, and a warning says so if there were others.
    width, height : float, default 480
        Of each picture, in `units`.
    units : {"px", "in", "cm", "mm"}, default "px"
        Any but pixels needs `res`.
    pointsize : float, default 12
        Makes text and lines larger or smaller.
    bg : colour, default "white"
        Of the background, which may be "transparent".
    res : float, optional
        Pixels to an inch, by default 72. At more, text takes more pixels.
    **settings
        R's other arguments, such as ``type``. They have no effect.

    Yields
    ------
    list of Figure
        The plots so far. Append a figure of your own to save it too.

    See Also
    --------
    pdf : Several plots in one file.
    aheatmap, plot : Their `filename` saves one plot, at the size that suits it.

    Examples
    --------
    >>> res = nmf(esGolub()[:30, :], 3, seed=1)
    >>> with png(folder / "map%02d.png", height=570):
    ...     maps = basismap(res), coefmap(res)
    >>> sorted(file.name for file in folder.glob("map*.png"))
    ['map01.png', 'map02.png']
    """
    refuse_unknown(settings, [*_PNG_SETTINGS, "width", "height", "units"], "argument of png")
    refuse_other_format(filename, "png", [".png"])
    units, background = match_name(units, ["px", *_TO_AN_INCH], "units"), _background(bg)
    if units != "px" and is_na(res):
        raise NMFValueError(f"A size in {units!r} needs res, the pixels to an inch, such as 300.")
    res = _USUAL_RES if is_na(res) else number(res, "res", 1)
    pixels = {}
    for side, size in ("width", width), ("height", height):
        size = (
            number(size, side) if units == "px" else number(size, side) / _TO_AN_INCH[units] * res
        )
        pixels[side] = int(number(size, f"The {side} in pixels", 1, _LARGEST_PIXELS))
    # Text has a fixed size in inches, so it grows with the pixels that an inch is drawn on.
    dpi = res * number(pointsize, "pointsize", 1) / _USUAL_POINTSIZE
    dpi = max(dpi, max(pixels.values()) / LARGEST_INCHES)
    if min(pixels.values()) < dpi:
        raise NMFValueError(
            f"{pixels['width']} x {pixels['height']} pixels leave no room for a plot at "
            f"res={res:g}. Raise width and height, or give them with units='in'."
        )

    def contents(pages: list[Any]) -> bytes:
        data, stated = io.BytesIO(), {"dpi": (res, res)}
        pages[0].savefig(data, format="png", dpi=dpi, facecolor=background, pil_kwargs=stated)
        return data.getvalue()

    # matplotlib rounds the size down.
    inches = {side: (count + 0.01) / dpi for side, count in pixels.items()}
    with _device(filename, inches, False, contents) as pages:
        yield pages
