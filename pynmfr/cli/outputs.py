"""The files that a command leaves: all of them or none, and never over others unasked."""

import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pynmfr.analysis.clusters import predict
from pynmfr.analysis.summaries import available_measures
from pynmfr.analysis.survey import NMFRank
from pynmfr.attribution.amounts import Attribution
from pynmfr.common.files import locking
from pynmfr.data.table import Table, open_table
from pynmfr.errors import NMFError, NMFValueError, warn
from pynmfr.io.store.archive import save
from pynmfr.io.writing import write_table
from pynmfr.plots.document import pdf
from pynmfr.plots.generic import plot
from pynmfr.plots.report import usual_plots
from pynmfr.ranks.extraction import Extraction
from pynmfr.results.accessors import Fit
from pynmfr.target.cells import Cells, nonzero_cells

# What `fit`, `survey` and `extract` may write. With --force, the stale ones among them are removed.
RESULT_FILES = (
    *(
        f"{folder}{name}.csv"
        for folder in ("", "rank-*/")
        for name in ("W", "H", "clusters", "outliers", "stability")
    ),
    *("measures.csv", "fit.nmf", "survey.nmf", "extraction.nmf", "ranks.png", "components.png"),
    *(f"{name}.png" for name in ("survey", "consensus", "coef", "basis", "track")),
)
_ATTRIBUTION_TABLES = "H", "lower", "upper", "probability", "measures", "components"
ATTRIBUTION_FILES = (
    *(f"{name}.csv" for name in _ATTRIBUTION_TABLES),
    *("attribution.nmf", "amounts.png", "samples.pdf"),
)
_WORST_SAMPLES = 3  # how many are drawn unless some are named


def refuse_existing(path: Path | None, force: bool) -> None:
    if path is not None and path.exists() and not force:
        raise NMFValueError(f"{path} exists. Use --force to replace it.")


def _earlier_results(folder: Path, files: Sequence[str], force: bool) -> list[Path]:
    earlier = [path for pattern in files for path in folder.glob(pattern)]
    for path in earlier:
        refuse_existing(path, force)
        if path.is_dir():
            raise NMFValueError(f"{path} is a folder, where a result has to go. Move it away.")
    return earlier


def _move_files(moves: list[tuple[Path, Path]]) -> None:
    """Make all of the moves or, if one fails, undo those before it."""
    with ExitStack() as undo:
        for source, destination in moves:
            if not destination.parent.exists():
                destination.parent.mkdir()
                undo.callback(destination.parent.rmdir)
            source.replace(destination)
            undo.callback(shutil.move, destination, source)
        undo.pop_all()


def _publish(drafts: Path, folder: Path, files: Sequence[str], force: bool) -> None:
    """Set the earlier results aside, which Windows refuses for an open file, and move ours in."""
    with locking(folder):
        earlier = _earlier_results(folder, files, force)  # another job may have finished meanwhile
        aside = folder / f".pynmfr-earlier-{secrets.token_hex(4)}"
        moves = [(path, aside / "-".join(path.relative_to(folder).parts)) for path in earlier]
        _move_files(
            moves + [(path, folder / path.relative_to(drafts)) for path in drafts.rglob("*.*")]
        )
        shutil.rmtree(aside, ignore_errors=True)
        for emptied in {path.parent for path in earlier} - {folder}:
            with suppress(OSError):
                emptied.rmdir()


@contextmanager
def staging(folder: Path, files: Sequence[str], force: bool) -> Iterator[Path]:
    """Provide a folder to write in, whose files move to `folder` if all goes well.

    If they cannot, they are kept beside it, since they may have taken hours. `files` are the
    patterns of what such a command writes.
    """
    _earlier_results(folder, files, force)
    if folder.exists() and not folder.is_dir():
        raise NMFValueError(f"{folder} is a file, and --out needs a folder.")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.is_dir())
    # Files from one of tempfile's folders would stay private to their owner on Windows.
    (drafts := nearest / f".pynmfr-{secrets.token_hex(8)}").mkdir()
    with ExitStack() as afterwards:
        afterwards.callback(shutil.rmtree, drafts, ignore_errors=True)
        yield drafts
        try:
            _publish(drafts, folder, files, force)
        except (OSError, NMFError) as error:
            message = f"{str(error).rstrip('.')}. Nothing in {folder} was replaced."
            with suppress(OSError):
                spare = folder.parent / f"{folder.resolve().name}-{secrets.token_hex(4)}"
                message += f" The new results are in {shutil.move(drafts, spare)}."
            raise NMFValueError(message) from error


def write_with_labels(table: pd.DataFrame, path: Path) -> None:
    """Keep numbers as the labels, so that a component has the same name in W and in H."""
    write_table(table.rename(index=str, columns=str), path)


def _write_factors(result: Fit, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_with_labels(pd.DataFrame(result.W).rename_axis(None), folder / "W.csv")
    write_with_labels(pd.DataFrame(result.H), folder / "H.csv")
    clusters = predict(result, prob=True).astype({"predict": int})
    write_with_labels(clusters.rename(columns={"predict": "cluster"}), folder / "clusters.csv")
    if (marks := result.fit.misc.get("outliers")) is not None:
        table = open_table(marks, "outliers")
        rows, columns, _ = Cells.joined([*nonzero_cells(table)])
        samples = {"sample": pd.DataFrame(result.H).columns[columns]}
        features = pd.DataFrame(result.W).index[rows].rename(None)
        write_with_labels(pd.DataFrame(samples, features), folder / "outliers.csv")


def _draw_samples(result: Attribution, samples: Sequence[Any], filename: Path) -> None:
    with pdf(filename):
        for sample in samples:
            plot(result, sample=sample)


def write_attribution(
    result: Attribution, folder: Path, plots: bool, samples: Sequence[Any] = ()
) -> None:
    """Write the tables and the plots, with a page for each of `samples` or of the worst fitted."""
    save(result, folder / "attribution.nmf")
    for name in _ATTRIBUTION_TABLES:
        if (table := getattr(result, name)) is not None:
            write_with_labels(table, folder / f"{name}.csv")
    if plots:
        samples = samples or result.measures["cosine"].nsmallest(_WORST_SAMPLES).index.tolist()
        _draw({"amounts": partial(plot, result)}, folder)
        _draw({"samples": partial(_draw_samples, result, samples)}, folder, "pdf")


def _write_measures(measures: pd.DataFrame, folder: Path) -> pd.DataFrame:
    measures = measures.astype({"rank": int})
    measures.index = "rank-" + measures["rank"].astype(str).rename(None)
    write_with_labels(measures, folder / "measures.csv")
    return measures


def _draw(plots: Mapping[str, Callable[..., Any]], folder: Path, suffix: str = "png") -> None:
    for name, draw in plots.items():
        try:
            draw(filename=folder / f"{name}.{suffix}")
        except Exception as error:  # a plot that fails must not lose the fit
            warn(f"{name}.{suffix} is left out. {str(error) or type(error).__name__}")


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
    _draw(usual_plots(result) if plots else {}, folder)
    return _write_measures(measures, folder)


def write_extraction(result: Extraction, folder: Path, plots: bool) -> None:
    """Write the tables of each rank in a folder of its own, and those of the best one outside."""
    save(result, folder / "extraction.nmf")
    for rank, fit in result.fit.items():
        _write_factors(fit, place := folder / f"rank-{rank}")
        write_with_labels(result.stabilities[rank].to_frame(), place / "stability.csv")
    for table in (folder / f"rank-{result.best}").iterdir():
        shutil.copy(table, folder)
    _write_measures(result.measures.assign(best=lambda t: 1 * (t["rank"] == result.best)), folder)
    if plots:
        _draw({what: partial(plot, result, what) for what in ("ranks", "components")}, folder)
