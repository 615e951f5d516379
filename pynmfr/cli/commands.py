"""The commands, and how their errors reach the terminal."""

import ast
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import App, CycloptsError, Parameter

from pynmfr.analysis.extraction import Extraction
from pynmfr.analysis.survey import NMFRank
from pynmfr.api.attribution import nmfAttribute
from pynmfr.api.extraction import nmfExtract
from pynmfr.api.fitting import nmf
from pynmfr.api.projection import project as project_samples
from pynmfr.cli.outputs import (
    ATTRIBUTION_FILES,
    RESULT_FILES,
    refuse_existing,
    staging,
    write_attribution,
    write_extraction,
    write_results,
)
from pynmfr.common.arguments import keywords, refuse_unknown
from pynmfr.common.extras import needs_extra
from pynmfr.data.table import Table, open_table
from pynmfr.errors import NMFError, NMFValueError, holding_warnings, warn
from pynmfr.io.delimited import write_table
from pynmfr.io.matrices import read_matrix
from pynmfr.io.r.rds import readRDS
from pynmfr.io.store.archive import load
from pynmfr.parity.capture import captured_calls, run_script
from pynmfr.parity.checking import TOLERANCE, check
from pynmfr.parity.migration import DIFFERS, NOT_PORTED, Migration

_PRINTED = ["rank", "residuals", "niter", "evar", "cophenetic", "dispersion"]
_NOT_FOR_SET = {"x", "V", "rank", "ranks", "known", "method", "record", "against", "tolerance"}

app = App(
    name="pynmfr",
    help="Non-negative matrix factorisation, with the answers of R's package NMF.",
    version=lambda: version("pynmfr"),
    default_parameter=Parameter(negative=()),
)


def _assignments(pairs: list[str], flag: str) -> dict[str, Any]:
    """Read NAME=VALUE pairs; a value is a number or the like if it reads as one, and else text."""
    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise NMFValueError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        try:
            values[name] = ast.literal_eval({"TRUE": "True", "FALSE": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            values[name] = text
    return values


def _as_typed(advice: str, flag: str) -> str:
    """Spell the reader's advice as it is typed on the command line."""
    advice = re.sub(r" annotated=True .*", "", advice)
    if flag == "--read":  # the main input has flags of its own for these
        advice = re.sub(r"\b(drop|keep)=(?=')", r"--\1 ", advice)
        advice = re.sub(r"\b(drop|keep)=\.", r"--\1.", advice)
    return re.sub(r"\b([Pp]ass|with) (?=\w+=)", rf"\1 {flag} ", advice)


@Parameter(name="*", group="Input")
@dataclass
class Input:
    """How to read the matrix.

    Parameters
    ----------
    transpose
        The file has samples in rows.
    row_names
        The title of the column that names the rows. Repeat it to join several.
    drop
        The title of a column that is no sample. It can be repeated.
    keep
        The title of a sample that would be set aside as a description. It can be repeated.
    read
        Settle how to read the file, as in --read header=True. The names are header,
        row_names, sep, decimal, skip, encoding, name and backed. It can be repeated.
    """

    transpose: bool = False
    row_names: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)

    def table(self, file: Path, flag: str = "--read") -> Table:
        arguments = _assignments(self.read, flag)
        refuse_unknown(arguments, keywords(read_matrix, 1), f"name after {flag}")
        columns_named = {"row_names": self.row_names, "drop": self.drop, "keep": self.keep}
        arguments |= {name: titles for name, titles in columns_named.items() if titles}
        try:
            with holding_warnings() as notes:
                found = open_table(read_matrix(file, **arguments), str(file))
        except NMFValueError as error:
            raise NMFValueError(_as_typed(str(error), flag)) from error
        for note in notes:
            warn(_as_typed(note, flag))
        # Items without names are numbered from 1, as the file's own lines are.
        rows, columns = (
            pd.RangeIndex(1, count + 1) if isinstance(names, pd.RangeIndex | None) else names
            for names, count in zip((found.rows, found.columns), found.shape, strict=True)
        )
        if self.transpose:
            return Table(found.name, found.cells.T, columns, rows)
        return Table(found.name, found.cells, rows, columns)


@Parameter(name="*", group="Fit")
@dataclass
class Fitting:
    """How to fit it.

    Parameters
    ----------
    method
        The algorithm: brunet, KL, lee, Frobenius, offset, nsNMF, hals, poisson, negbin, beta, ...
        The default is brunet, except that extract chooses one to suit the data.
    seed
        The same seed gives the same result, here and in R.
    max_iter
        The most iterations of a run.
    na_rm
        Leave missing cells out of the fit.
    cores
        How many to use; by default all cores, or OMP_NUM_THREADS. The result is the same.
    scheduler
        The address of a Dask scheduler, or its scheduler file, whose workers do the runs.
    checkpoint
        A folder for finished runs, from which the same command carries on if it is stopped.
    set
        An argument for the algorithm, as in --set theta=0.3. It can be repeated.
    """

    method: str | None = None
    seed: int = 123456
    max_iter: int | None = None
    na_rm: bool = False
    cores: int | None = None
    scheduler: str | None = None
    checkpoint: Path | None = None
    set: list[str] = field(default_factory=list)

    def arguments(self, nrun: int | None, default: str | None = "brunet") -> dict[str, Any]:
        optional = {
            "maxIter": self.max_iter,
            "na_rm": self.na_rm or None,
            "pbackend": self.cores,
            "checkpoint": self.checkpoint,
        }
        given = {name: value for name, value in optional.items() if value is not None}
        extra = _assignments(self.set, "--set")
        if taken := sorted(extra.keys() & _NOT_FOR_SET):
            raise NMFValueError(f"--set is for the algorithm's arguments, and {taken[0]} is none.")
        return {"method": self.method or default, "seed": self.seed, "nrun": nrun} | given | extra


@contextmanager
def _backend(scheduler: str | None) -> Iterator[dict[str, Any]]:
    """Connect to a cluster, if one is named, and provide the argument that selects it."""
    if scheduler is None:
        yield {}
        return
    with needs_extra():
        from distributed import Client
    keyword = "scheduler_file" if Path(scheduler).is_file() else "address"
    with Client(**{keyword: scheduler}) as client:
        yield {"pbackend": client}


@Parameter(name="*", group="Output")
@dataclass
class Output:
    """Where to write the results.

    Parameters
    ----------
    out
        The folder for the results.
    no_plots
        Draw nothing.
    force
        Replace the results of an earlier command in that folder.
    """

    out: Path
    no_plots: bool = False
    force: bool = False


def _fit_and_write(
    file: Path, rank: Any, nrun: int, output: Output, fitting: Fitting, source: Input
) -> None:
    with (
        staging(output.out, RESULT_FILES, output.force) as folder,
        _backend(fitting.scheduler) as backend,
    ):
        table = source.table(file)
        result = nmf(table, rank, **fitting.arguments(nrun) | backend)
        measures = write_results(result, table, folder, not output.no_plots)
    print(measures.filter(_PRINTED).to_string(index=False), f"Written to {output.out}", sep="\n")


@app.command
def fit(
    file: Path,
    /,
    *,
    rank: int,
    nrun: int = 1,
    output: Output,
    fitting: Fitting | None = None,
    source: Input | None = None,
) -> None:
    """Factorise a matrix, and write W, H, the clusters, the measures, plots and the fit.

    Parameters
    ----------
    file
        Features by samples: CSV, TSV, xlsx, GCT, Matrix Market, 10x, NumPy, h5ad or R data.
    rank
        The number of components.
    nrun
        The number of runs, of which the best is kept.
    """
    _fit_and_write(file, rank, nrun, output, fitting or Fitting(), source or Input())


def _ranks(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,5}([:-]\d{1,5})?(,\d{1,5}([:-]\d{1,5})?)*", text.replace(" ", "")):
        raise NMFValueError(f"--ranks reads like 2:6 or 2,4,8, not {text!r}.")
    spans = ([int(end) for end in re.split("[:-]", span)] for span in text.split(","))
    return [rank for ends in spans for rank in range(min(ends), max(ends) + 1)]


@app.command
def survey(
    file: Path,
    /,
    *,
    ranks: str,
    nrun: int = 30,
    output: Output,
    fitting: Fitting | None = None,
    source: Input | None = None,
) -> None:
    """Fit several ranks, and write their measures, plots, factors and clusters.

    Parameters
    ----------
    file
        Features by samples, in any format that fit reads.
    ranks
        Such as 2:6, which includes both ends, or 2,4,8.
    nrun
        The number of runs at each rank.
    """
    _fit_and_write(file, _ranks(ranks), nrun, output, fitting or Fitting(), source or Input())


@app.command
def extract(
    file: Path,
    /,
    *,
    ranks: str,
    nrun: int = 20,
    known: Path | None = None,
    output: Output,
    fitting: Fitting | None = None,
    source: Input | None = None,
) -> None:
    """Find the stable components and their number, and write them with the measures and plots.

    Parameters
    ----------
    file
        Features by samples, in any format that fit reads.
    ranks
        The numbers of components to try, such as 2:10, beside any known ones.
    nrun
        The number of runs at each rank.
    known
        A file of features by components that are held fixed. Features are matched by name.
    """
    fitting = fitting or Fitting()
    with (
        staging(output.out, RESULT_FILES, output.force) as folder,
        _backend(fitting.scheduler) as backend,
    ):
        table, fixed = (source or Input()).table(file), known and Input().table(known)
        arguments = fitting.arguments(nrun, None) | backend
        result = nmfExtract(table, _ranks(ranks), known=fixed, **arguments)
        write_extraction(result, folder, not output.no_plots)
    print(result, f"Written to {output.out}", sep="\n")


@app.command
def project(
    saved: Path,
    file: Path,
    /,
    *,
    out: Path,
    rank: int | None = None,
    na_rm: bool = False,
    force: bool = False,
    source: Input | None = None,
) -> None:
    """Find the coefficients of new samples under a saved fit.

    Parameters
    ----------
    saved
        A fit, a survey or an extraction: ours, or an .rds file from R.
    file
        The new samples. Features are matched by name.
    out
        The CSV file for the coefficients.
    rank
        Which fit of a survey to use, or of an extraction in place of its best.
    na_rm
        Leave missing cells out.
    force
        Replace that file.
    """
    refuse_existing(out, force)
    is_from_r = saved.suffix.lower() in (".rds", ".rdata", ".rda")
    result = readRDS(saved) if is_from_r else load(saved)
    if isinstance(result, NMFRank) or (isinstance(result, Extraction) and rank is not None):
        if rank is None or rank not in result.fit:
            raise NMFValueError(f"{saved} has several fits: choose --rank from {list(result.fit)}.")
        result = result.fit[rank]
    elif rank is not None:
        raise NMFValueError(f"--rank chooses a fit from a survey, and {saved} is none.")
    H = project_samples(result, (source or Input()).table(file), na_rm=na_rm)
    refuse_existing(out, force)  # another job may have written it meanwhile
    write_table(pd.DataFrame(H), out)
    print(f"Written to {out}")


@app.command
def attribute(
    file: Path,
    /,
    catalogue: Path,
    *,
    out: Path,
    level: float = 0.95,
    no_intervals: bool = False,
    seed: int = 123456,
    cores: int | None = None,
    force: bool = False,
    source: Input | None = None,
    read_catalogue: list[str] | None = None,
) -> None:
    """Find the few known components in each sample, and write their amounts with intervals.

    Parameters
    ----------
    file
        Counts, features by samples, in any format that fit reads.
    catalogue
        Features by known components. Features are matched by name.
    out
        The folder for the results.
    level
        The level of the intervals.
    no_intervals
        Leave them out, which saves most of the time.
    seed
        For the draws behind the intervals.
    cores
        How many to use; by default all cores, or OMP_NUM_THREADS. The result is the same.
    force
        Replace the results of an earlier command in that folder.
    read_catalogue
        As --read, for the catalogue.
    """
    with staging(out, ATTRIBUTION_FILES, force) as folder:
        result = nmfAttribute(
            (source or Input()).table(file),
            Input(read=read_catalogue or []).table(catalogue, "--read-catalogue"),
            level=None if no_intervals else level,
            seed=seed,
            options=None if cores is None else {"parallel": cores},
        )
        write_attribution(result, folder)
    print(result, f"Written to {out}", sep="\n")


@app.command
def parity(
    file: Path,
    /,
    *,
    rank: Annotated[str, Parameter(name=("--rank", "--ranks"))],
    nrun: int | None = None,
    record: Path | None = None,
    against: Path | None = None,
    tolerance: float = TOLERANCE,
    force: bool = False,
    fitting: Fitting | None = None,
    source: Input | None = None,
) -> int:
    """Make the same call in your own R and here, and exit with 1 if the answers differ.

    --method may name several algorithms, as in brunet,lee.

    Parameters
    ----------
    file
        Features by samples, in any format that fit reads.
    rank
        The number of components, or several for a survey, such as 2:6 or 2,4,8.
    nrun
        The number of runs: by default 1, or 30 in a survey.
    record
        Also save R's answer in this file.
    against
        Use R's answer from this file, so that no R is needed.
    tolerance
        The difference allowed, as a share of the largest entry.
    force
        Replace the file named by --record.
    """
    refuse_existing(record, force)
    if fitting and (fitting.scheduler or fitting.checkpoint):
        raise NMFValueError("--scheduler and --checkpoint are for fit and survey.")
    table, arguments = (source or Input()).table(file), (fitting or Fitting()).arguments(nrun)
    if len(methods := str(arguments["method"]).split(",")) > 1:
        arguments["method"] = [name.strip() for name in methods]
    ranks = int(rank) if rank.isdecimal() else _ranks(rank)
    report = check(table, ranks, record=record, against=against, tolerance=tolerance, **arguments)
    print(report)
    return int(not report.ok)


@app.command
def migrate(
    script: Path, /, *arguments: str, out: Path, rscript: str = "Rscript", force: bool = False
) -> int:
    """Run an R script, repeat its calls of nmf here, and write tests of them that need no R.

    The exit status is 1 if a call differs or cannot be ported, or if the script fails.

    Parameters
    ----------
    script
        It is run unchanged by your own R, in the current folder.
    arguments
        The script's own. Put -- before them if one begins with a dash.
    out
        The folder for the pytest file, the data and R's answers.
    rscript
        The program that runs the script.
    force
        Replace the files of an earlier migration of this script in that folder.
    """
    migration = Migration(script)
    with staging(out, migration.files, force) as folder, tempfile.TemporaryDirectory() as captured:
        status = run_script(script, arguments, rscript, Path(captured))
        ending = f"The script ended with status {status}. " if status else ""
        for call in captured_calls(Path(captured)):
            print(f"\n{migration.add(call, Path(captured), folder)}", flush=True)
        if not (verdicts := migration.verdicts):
            raise NMFValueError(f"{ending}R made no call of nmf or nmfEstimateRank.")
        migration.write_tests(folder)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    print(f"\n{ending}Calls: {counts}.\nThe tests are in {out / migration.test_file}")
    return int(bool(status or verdicts[DIFFERS] or verdicts[NOT_PORTED]))


@app.command(name="compile")
def compile_ahead(*, ranks: str = "1:20") -> None:
    """Fill the cache of machine code, as for a container image. PYNMFR_CACHE sets its folder.

    Parameters
    ----------
    ranks
        The ranks to compile for, such as 2:6 or 2,4,8.
    """
    from pynmfr.cli.compiling import fill_cache  # with scipy.sparse, which is slow to import

    print(f"The machine code is in {fill_cache(_ranks(ranks))}")


def _tell(kind: str, message: object) -> None:
    print(f"pynmfr: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for a mismatch with R, 2 for bad input."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
        try:
            command, given, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
            return command(*given.args, **given.kwargs) or 0
        except (NMFError, CycloptsError, OSError, MemoryError) as error:
            _tell("error", str(error) or "There is not enough memory.")
            return 2
        except KeyboardInterrupt:
            _tell("error", "Interrupted.")
            return 130
