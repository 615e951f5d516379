"""The commands that set pynmfr beside R."""

import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pynmfr.cli.flags import Fitting, Input, read_ranks
from pynmfr.cli.outputs import refuse_existing, staging
from pynmfr.common.arguments import whole_number
from pynmfr.errors import NMFValueError
from pynmfr.parity.capture import captured, run_script
from pynmfr.parity.checking import TOLERANCE, check
from pynmfr.parity.migration import DIFFERS, NOT_PORTED, Migration
from pynmfr.parity.port.script import port_of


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
    ranks = int(rank) if rank.isdecimal() else read_ranks(rank)
    report = check(table, ranks, record=record, against=against, tolerance=tolerance, **arguments)
    print(report)
    return int(not report.ok)


def migrate(
    script: Path,
    /,
    *arguments: str,
    out: Path,
    nrun: int | None = None,
    rscript: str = "Rscript",
    force: bool = False,
) -> int:
    """Run an R script, port it to Python, and write tests of its fits that need no R.

    The exit status is 1 if a fit differs, cannot be ported or was not seen, or if the script fails.

    Parameters
    ----------
    script
        An .R or .Rmd file. It is run unchanged by your own R, in the current folder.
    arguments
        The script's own. Put -- before them if one begins with a dash.
    out
        The folder for the Python script, the pytest file, the data and R's answers.
    nrun
        Make at most so many runs of a fit, in R and here, for a quick first pass.
    rscript
        The program that runs the script.
    force
        Replace the files of an earlier migration of this script in that folder.
    """
    migration, nrun = Migration(script), nrun if nrun is None else whole_number(nrun, "--nrun", 1)
    with staging(out, migration.files, force) as folder, tempfile.TemporaryDirectory() as name:
        status, unseen = run_script(script, arguments, rscript, capture := Path(name), nrun)
        doubts = f"The script ended with status {status}. " if status else ""
        if unseen:
            doubts += f"No call was seen in {unseen} R processes that it started, as by callr. "
        for call in captured(capture, "*.json"):
            print(f"\n{migration.add(call, capture, folder)}", flush=True)
        port = port_of(capture, folder / migration.calls, arguments, nrun, status)
        if not (verdicts := migration.verdicts) and not (doubts and port):
            raise NMFValueError(f"{doubts}R made no call of nmf or nmfEstimateRank.")
        if verdicts:
            migration.write_tests(folder)
        if port:
            (folder / migration.port_file).write_text(port.text, "utf-8")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    said = [str(port)] if port else []
    said += [f"{doubts}Calls: {counts or 'none'}."]
    said += [f"All was checked with at most {nrun} runs, and the port has its own."] * bool(nrun)
    said += [f"The port is {out / migration.port_file}"] * bool(port)
    said += [f"The tests are in {out / migration.test_file}"] * bool(verdicts)
    print("", *said, sep="\n")
    return int(bool(doubts or verdicts[DIFFERS] or verdicts[NOT_PORTED]))
