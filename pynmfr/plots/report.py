"""The usual plots of a result, and one page that holds them with its measures."""

import base64
import html
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.analysis.clusters import predict
from pynmfr.analysis.summaries import compare, summary
from pynmfr.analysis.survey import NMFRank
from pynmfr.api.fitting import nmf
from pynmfr.common.extras import needs_extra
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.data.selection import selected
from pynmfr.data.table import as_table
from pynmfr.errors import NMFValueError
from pynmfr.plots.generic import plot
from pynmfr.plots.maps import basismap, coefmap, consensusmap
from pynmfr.plots.tracks import read_track
from pynmfr.results.accessors import Fit, hasTrack
from pynmfr.results.collections import NMFList
from pynmfr.results.display import html_table, text_table
from pynmfr.results.fits import NMFfitX

# Beyond this, clustering the samples would take longer than the fit, for no legible tree.
_MOST_CLUSTERED = 5000
_MARKERS = 10
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>NMF report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body {{font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 70em; margin: 2em auto;
 padding: 0 1em}}
h2 {{border-bottom: 1px solid #ccc; margin-top: 2em}}
div {{overflow-x: auto; margin: 1em 0}}
table {{border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums}}
th, td {{padding: .2em .7em; text-align: right; border-bottom: 1px solid #e4e4e4}}
img {{zoom: .5; max-width: 100%; margin: 2em 2em 0 0; vertical-align: top}}
</style></head><body><h1>NMF report</h1>
{}
</body></html>
"""


class Report(NamedTuple):
    """The result of `nmfReport`: what `nmf` returned, and the table of its measures."""

    fits: Any
    accuracy: pd.DataFrame

    def _repr_html_(self) -> str:
        return html_table("NMF report", self.accuracy)

    def __repr__(self) -> str:
        return text_table("NMF report", self.accuracy)


def usual_plots(result: Fit | NMFRank, classes: Any = None) -> dict[str, Callable[..., Any]]:
    """Return the plots that suit a result, by name; each takes `filename`."""
    best = next(iter(result.fit.values())) if isinstance(result, NMFRank) else result
    few = best.shape[1] <= _MOST_CLUSTERED
    plots: dict[str, Callable[..., Any]] = {}
    if isinstance(result, NMFRank):
        plots["survey"] = partial(plot, result)
    if few and isinstance(best, NMFfitX):
        labels = {"labRow": None, "labCol": True if best is result else None}
        plots["consensus"] = partial(consensusmap, result, annCol=classes, **labels)
    if not isinstance(result, NMFRank):
        shares = {} if (result.fit.h >= 0).all() else {"scale": "none"}
        order = {} if few else {"Colv": "basis", "tracks": "basis"}
        plots["coef"] = partial(coefmap, result, annCol=classes, **shares | order)
        plots["basis"] = partial(basismap, result, subsetRow=_MARKERS)
        plots |= {"track": partial(plot, result)} if hasTrack(result) else {}
    return plots


def _picture(name: str, draw: Callable[..., Any]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        draw(filename=(path := Path(folder, "plot.png")))
        encoded = base64.b64encode(path.read_bytes()).decode()
    return f'<img alt="The {name} plot" src="data:image/png;base64,{encoded}">'


def _section(name: str, result: Fit | NMFRank, classes: Any) -> list[str]:
    parts = [f"<h2>{html.escape(name)}</h2>"]
    if not isinstance(result, NMFRank):
        labels = predict(result)
        members = labels.index.to_series().astype(str).groupby(labels.array, observed=True)
        listed = members.agg(lambda names: ", ".join(names[:30]) + ", ..." * (len(names) > 30))
        columns = {"cluster": listed.index, "size": members.size().array, "samples": listed.array}
        parts.append(html_table("Fit", pd.DataFrame([result.overview()])))
        parts.append(html_table("Clusters", pd.DataFrame(columns)))
    return parts + [_picture(*named) for named in usual_plots(result, classes).items()]


def nmfReport(
    x: Any,
    rank: Any,
    method: Any = None,
    colClass: Any = None,
    *,
    output: str | os.PathLike[str] = "nmf-report.html",
    overwrite: bool = False,
    **arguments: Any,
) -> Report:
    """Call `nmf`, and write its measures and plots to one self-contained HTML page.

    Parameters
    ----------
    x : matrix
        Features by samples.
    rank : int or sequence of int
        The number of components, or several for a survey.
    method : str or list of str, optional
        As for `nmf`. Each method gets a section of the page.
    colClass : vector, optional
        Known classes of the samples, to annotate the plots and to measure purity by.
    output : str or path, default "nmf-report.html"
        The page to write. Its folder must exist.
    overwrite : bool, default False
        Replace a file that is there.
    **arguments
        For `nmf`, such as `nrun` and `seed`.

    Returns
    -------
    Report
        With `.fits`, which is what `nmf` returned, and the table of measures `.accuracy`.

    See Also
    --------
    compare : The table alone.
    pdf : Collects plots of your own choice in one file.

    Examples
    --------
    >>> report = nmfReport(esGolub()[:100, :], 2, nrun=3, output=folder / "report.html")
    >>> list(report.accuracy.index)
    ['brunet']
    """
    # All that can be refused is refused before the fit.
    refuse_other_format(output, "nmfReport", [".html", ".htm"])
    page = Path(output).expanduser()
    if page.exists() and not overwrite:
        raise NMFValueError(f"{os.fspath(output)!r} exists. Use overwrite=True to replace it.")
    if not page.resolve().parent.is_dir():
        raise NMFValueError(f"The folder of {os.fspath(output)!r} does not exist.")
    with needs_extra():
        import matplotlib  # noqa: F401
    x = selected(x, "x", arguments.pop("layer", None), arguments.pop("mask_var", None))
    table, classes = as_table(x, "x"), None if colClass is None else {"class": colClass}
    if colClass is not None:
        if np.size(colClass) < table.shape[1]:
            raise NMFValueError(f"colClass needs a value for each of {table.shape[1]} columns.")
        read_track(colClass, "class", table, 1)

    fits = nmf(table, rank, method, **arguments)
    results = fits.fits if isinstance(fits, NMFList) else fits
    if not isinstance(results, dict):
        results = {"Result": fits}
    if isinstance(next(iter(results.values())), NMFRank):
        accuracy = pd.concat([summary(survey, colClass) for survey in results.values()])
    else:
        named = results if isinstance(fits, NMFList) else {fits.method: fits}
        accuracy = compare(named, class_=colClass, target=table)
    parts = [html_table("Measures", accuracy)]
    for name, result in results.items():
        parts += _section(str(name), result, classes)
    write_atomically(output, _PAGE.format("\n".join(parts)).encode())
    return Report(fits, accuracy)
