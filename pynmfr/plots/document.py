"""`pdf`: several plots in one file."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pynmfr.common.arguments import number
from pynmfr.common.extras import needs_extra
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.errors import warn
from pynmfr.plots.switches import is_na

DPI = 200
LARGEST_INCHES = 100


class Document(NamedTuple):
    """The figures of a file that is still open, and their size unless a plot has its own."""

    pages: list[Any]
    inches: dict[str, float]


open_document: ContextVar[Document | None] = ContextVar("open_document", default=None)


def given_inches(**sides: Any) -> dict[str, float]:
    """Check the width and the height, and leave out what is not given."""
    return {k: number(v, k, 1, LARGEST_INCHES) for k, v in sides.items() if not is_na(v)}


@contextmanager
def pdf(
    file: str | os.PathLike[str], width: float | None = None, height: float | None = None
) -> Iterator[list[Any]]:
    """Save the plots of a ``with`` block as the pages of a PDF, like R's ``pdf`` and ``dev.off``.

    Plots with a `filename` or a `figure` of their own are left out. The file is written when
    the block ends, so a page can be changed until then, and an error leaves the old file.

    Parameters
    ----------
    file : str or path
        A file that is there is replaced.
    width, height : float, optional
        Of the pages, in inches. By default each has the size that suits its plot.

    Yields
    ------
    list of Figure
        The pages so far. Append a figure of your own to make it a page.

    See Also
    --------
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

    path = os.fspath(file)
    refuse_other_format(path, "pdf", [".pdf"])
    document = Document([], given_inches(width=width, height=height))
    token = open_document.set(document)
    try:
        yield document.pages
    finally:
        open_document.reset(token)
    if not document.pages:
        warn(f"Nothing was drawn, so {path!r} is not written.")
        return
    contents = io.BytesIO()
    with PdfPages(contents) as book:
        for figure in document.pages:
            book.savefig(figure, dpi=DPI)
    write_atomically(path, contents.getvalue())
