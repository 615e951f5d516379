"""The commands, and how their errors reach the terminal."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from cyclopts import App, CycloptsError, Parameter

from pynmfr.analysis.survey import NMFRank
from pynmfr.api.attribution import nmfAttribute
from pynmfr.api.extraction import nmfExtract
from pynmfr.api.fitting import nmf
from pynmfr.api.projection import project as project_samples
from pynmfr.cli import comparing, porting
from pynmfr.cli.flags import (
    Beside,
    Fitting,
    Input,
    Output,
    connected,
    read_ranks,
    read_samples,
    with_flags,
)
from pynmfr.cli.outputs import (
    ATTRIBUTION_FILES,
    RESULT_FILES,
    refuse_existing,
    staging,
    write_attribution,
    write_extraction,
    write_results,
    write_with_labels,
)
from pynmfr.common.arguments import as_fit, keywords
from pynmfr.errors import NMFError, NMFValueError
from pynmfr.io.rds import read_r_object
from pynmfr.io.store.archive import load
from pynmfr.ranks.extraction import Extraction
from pynmfr.results.accessors import fit_parameters

_PRINTED = ["rank", "residuals", "niter", "evar", "cophenetic", "dispersion"]

app = App(
    name="pynmfr",
    help="Non-negative matrix factorisation, with the answers of R's package NMF.",
    version=lambda: version("pynmfr"),
    default_parameter=Parameter(negative=()),
)


def _fit_and_write(
    file: Path,
    rank: Any,
    nrun: int,
    output: Output,
    fitting: Fitting,
    source: Input,
    beside: Beside,
) -> None:
    with (
        staging(output.out, RESULT_FILES, output.force) as folder,
        connected(fitting.scheduler) as backend,
    ):
        table = source.table(file)
        result = nmf(
            table, rank, **fitting.arguments(nrun) | beside.arguments(file, source) | backend
        )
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
    beside: Beside | None = None,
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
    _fit_and_write(
        file, rank, nrun, output, fitting or Fitting(), source or Input(), beside or Beside()
    )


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
    beside: Beside | None = None,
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
    _fit_and_write(
        file,
        read_ranks(ranks),
        nrun,
        output,
        fitting or Fitting(),
        source or Input(),
        beside or Beside(),
    )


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
    beside: Beside | None = None,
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
    fitting, source, beside = fitting or Fitting(), source or Input(), beside or Beside()
    with (
        staging(output.out, RESULT_FILES, output.force) as folder,
        connected(fitting.scheduler) as backend,
    ):
        table, fixed = source.table(file), known and Input().table(known)
        arguments = fitting.arguments(nrun, None) | beside.arguments(file, source) | backend
        result = nmfExtract(table, read_ranks(ranks), known=fixed, **arguments)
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
    beside: Beside | None = None,
) -> None:
    """Find the coefficients of new samples under a saved fit.

    Parameters
    ----------
    saved
        A fit, a survey or an extraction: ours, or an .rds file from R.
    file
        The new samples. Features are matched by name, and the layer that was fitted is read.
    out
        The file for the coefficients: .csv, .tsv or .xlsx.
    rank
        Which fit of a survey to use, or of an extraction in place of its best.
    na_rm
        Leave missing cells out.
    force
        Replace that file.
    """
    refuse_existing(out, force)
    is_from_r = saved.suffix.lower() in (".rds", ".rdata", ".rda")
    result = read_r_object(saved, None, whole_list=False) if is_from_r else load(saved)
    if isinstance(result, NMFRank) or (isinstance(result, Extraction) and rank is not None):
        if rank is None or rank not in result.fit:
            raise NMFValueError(f"{saved} has several fits: choose --rank from {list(result.fit)}.")
        result = result.fit[rank]
    elif rank is not None:
        raise NMFValueError(f"--rank chooses a fit from a survey, and {saved} is none.")
    source, beside = source or Input(), beside or Beside()
    table = source.table(file, fitted=fit_parameters(as_fit(result)))
    H = project_samples(result, table, na_rm=na_rm, **beside.arguments(file, source))
    refuse_existing(out, force)  # another job may have written it meanwhile
    write_with_labels(pd.DataFrame(H), out)
    print(f"Written to {out}")


@app.command
def attribute(
    file: Path,
    /,
    catalogue: Path,
    *,
    output: Output,
    sample: list[str] | None = None,
    absent: Literal["zero", "missing"] | None = None,
    required: list[str] | None = None,
    level: float = 0.95,
    no_intervals: bool = False,
    seed: int = 123456,
    cores: int | None = None,
    source: Input | None = None,
    read_catalogue: list[str] | None = None,
) -> None:
    """Find the few known components in each sample, and write their amounts, intervals and plots.

    Parameters
    ----------
    file
        Counts, features by samples, in any format that fit reads.
    catalogue
        Features by known components. Features are matched by name.
    sample
        One to draw beside its reconstruction. It can be repeated. By default, the three that fit
        worst.
    absent
        What the catalogue's features are that the counts lack: never seen, or not measured.
    required
        A component that every sample may have without evidence. It can be repeated.
    level
        The level of the intervals.
    no_intervals
        Leave them out, which saves half the time.
    seed
        For the draws behind the intervals.
    cores
        How many to use; by default all cores, or OMP_NUM_THREADS. The result is the same.
    read_catalogue
        As --read, for the catalogue.
    """
    with staging(output.out, ATTRIBUTION_FILES, output.force) as folder:
        counts = (source or Input()).table(file)
        drawn = read_samples(sample or [], counts)
        result = nmfAttribute(
            counts,
            Input(read=read_catalogue or []).table(catalogue, "--read-catalogue"),
            absent=absent,
            required=required,
            level=None if no_intervals else level,
            seed=seed,
            options=None if cores is None else {"parallel": cores},
        )
        write_attribution(result, folder, not output.no_plots, drawn)
    # The notes have been shown as warnings.
    print(replace(result, notes=[]), f"Written to {output.out}", sep="\n")


app.command(porting.parity)
app.command(porting.migrate)
app.command(comparing.compare)


@app.command(name="compile")
def compile_ahead(*, ranks: str = "1:20") -> None:
    """Fill the cache of machine code, as for a container image. PYNMFR_CACHE sets its folder.

    Parameters
    ----------
    ranks
        The ranks to compile for, such as 2:6 or 2,4,8.
    """
    from pynmfr.cli.compiling import fill_cache  # with scipy.sparse, which is slow to import

    print(f"The machine code is in {fill_cache(read_ranks(ranks))}")


def _flags_of(command: Callable[..., Any]) -> set[str]:
    """List the flags that stand for a Python argument. The reader spells its own advice."""
    own = keywords(command)
    groups = {"fitting": fields(Fitting), "beside": fields(Beside)}
    shared = {name: [flag.name for flag in group] for name, group in groups.items()}
    shared["source"] = ["read"]
    return {flag for name in own for flag in shared.get(name, [name])}


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for a mismatch with R, 2 for bad input."""
    flags: set[str] = set()

    def tell(kind: str, message: object) -> None:
        text = with_flags(" ".join(str(message).split()), flags)
        print(f"pynmfr: {kind}: {text}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell("warning", message)
        try:
            command, given, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
            flags = _flags_of(command)
            return command(*given.args, **given.kwargs) or 0
        except (NMFError, CycloptsError, OSError, MemoryError) as error:
            tell("error", str(error) or "There is not enough memory.")
            return 2
        except KeyboardInterrupt:
            tell("error", "Interrupted.")
            return 130
