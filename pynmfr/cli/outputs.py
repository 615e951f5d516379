"""The files that a command leaves: all of them or none, and never over others unasked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pynmfr.analysis.clusters import predict
from pynmfr.analysis.summaries import available_measures
from pynmfr.analysis.survey import NMFRank
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.delimited import write_table
from pynmfr.models.fit_accessors import Fit
from pynmfr.models.table import Table
from pynmfr.plots.report import usual_plots
from pynmfr.store.archive import save

# What `fit` and `survey` may write. With --force, the stale ones among them are removed.
_OURS = (
    *("W.csv", "H.csv", "clusters.csv", "rank-*/W.csv", "rank-*/H.csv", "rank-*/clusters.csv"),
    *("measures.csv", "fit.nmf", "survey.nmf"),
    *(f"{name}.png" for name in ("survey", "consensus", "coef", "basis", "track")),
)


def refuse_existing(path: Path | None, force: bool) -> None:
    if path is not None and path.exists() and not force:
        raise NMFValueError(f"{path} exists. Use --force to replace it.")


@contextmanager
def staging(folder: Path, force: bool) -> Iterator[Path]:
    """Provide a folder to write in, whose files move to `folder` if all goes well."""
    earlier = [path for pattern in _OURS for path in folder.glob(pattern)]
    for path in earlier:
        refuse_existing(path, force)
    if folder.exists() and not folder.is_dir():
        raise NMFValueError(f"{folder} is a file, and --out needs a folder.")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.is_dir())
    with tempfile.TemporaryDirectory(prefix=".pynmfr-", dir=nearest) as name:
        yield Path(name)
        written = {folder / path.relative_to(name): path for path in Path(name).rglob("*.*")}
        for final, draft in written.items():
            final.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(final)
    for path in set(earlier) - set(written):
        path.unlink()


def _write_factors(result: Fit, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_table(pd.DataFrame(result.W).rename_axis(None), folder / "W.csv")
    write_table(pd.DataFrame(result.H), folder / "H.csv")
    clusters = predict(result, prob=True).astype({"predict": int})
    write_table(clusters.rename(columns={"predict": "cluster"}), folder / "clusters.csv")


def write_results(result: Fit | NMFRank, target: Table, folder: Path, plots: bool) -> pd.DataFrame:
    """Write a fit or a survey with its tables and plots, and return its measures."""
    if isinstance(result, NMFRank):
        save(result, folder / "survey.nmf")
        for rank, runs in result.fit.items():
            _write_factors(runs, folder / f"rank-{rank}")
        measures = result.measures
    else:
        save(result, folder / "fit.nmf")
        _write_factors(result, folder)
        measures = pd.DataFrame([available_measures(result, target)])
    measures = measures.astype({"rank": int})
    measures.index = "rank-" + measures["rank"].astype(str).rename(None)
    write_table(measures, folder / "measures.csv")
    for name, draw in usual_plots(result).items() if plots else ():
        try:
            draw(filename=folder / f"{name}.png")
        except Exception as error:  # a plot is not worth the fit
            warn(f"{name}.png is left out. {str(error) or type(error).__name__}")
    return measures
