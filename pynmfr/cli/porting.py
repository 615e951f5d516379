"""The commands that set pynmfr beside R."""

import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pynmfr.cli.flags import Fitting, Input, read_ranks
from pynmfr.cli.outputs import refuse_existing, staging
from pynmfr.errors import NMFValueError
from pynmfr.parity.capture import captured_calls, run_script
from pynmfr.parity.checking import TOLERANCE, check
from pynmfr.parity.migration import DIFFERS, NOT_PORTED, Migration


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
