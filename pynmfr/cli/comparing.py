"""The command that compares what two scripts wrote."""

from pathlib import Path

from pynmfr.parity.checking import TOLERANCE
from pynmfr.parity.comparison import compare_files


def compare(a: Path, b: Path, /, *, tolerance: float = TOLERANCE) -> int:
    """Compare two files or two folders of results, and exit with 1 unless they agree.

    Tables are paired by label, and .rds and .RData files are compared by value. Pictures and times
    are listed as not compared.

    Parameters
    ----------
    a
        A file or a folder, such as the output of an R script.
    b
        Its counterpart, such as the output of the port.
    tolerance
        The difference allowed, as a share of the largest number in a cell's row or in its column,
        whichever is less.
    """
    found = compare_files(a, b, tolerance)
    print(f"A: {a}\nB: {b}\n{found}")
    return int(not found.ok)
