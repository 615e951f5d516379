"""`check`, and its form for test suites."""

import os
from typing import Any

from pynmfr.common.arguments import number
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.parity import bridge
from pynmfr.parity.answers import answer_here, answer_in_r
from pynmfr.parity.records import read_record, write_record
from pynmfr.parity.report import Report, compare
from pynmfr.parity.request import DEFAULT_SEED, make_request


def check(
    V: Any,
    rank: Any,
    method: Any = None,
    seed: Any = DEFAULT_SEED,
    *,
    record: str | os.PathLike[str] | None = None,
    against: str | os.PathLike[str] | None = None,
    tolerance: float = 1e-9,
    **arguments: Any,
) -> Report:
    """Run the same `nmf` call in R and here, and compare the fits.

    Parameters
    ----------
    V, rank, method, seed, **arguments
        As for `nmf`, with one rank and one method. A call that R cannot make, or that would
        crash it, is refused before R starts.
    record : path, optional
        Also save R's answer there, whether it matches or not.
    against : path, optional
        Use the answer saved there, which needs neither R nor rpy2. It must have been
        recorded from the same data and arguments.
    tolerance : float
        The largest difference allowed, as a share of R's largest entry.

    Returns
    -------
    Report

    Examples
    --------
    >>> check(esGolub(), 3, record="golub.json").ok  # doctest: +SKIP
    True
    >>> check(esGolub(), 3, "hals")
    Traceback (most recent call last):
    pynmfr.errors.NMFValueError: This call cannot be checked against R: R's NMF has no \
algorithm 'hals'.
    """
    tolerance = number(tolerance, "tolerance")
    for name, path in {"record": record, "against": against}.items():
        if not isinstance(path, str | os.PathLike | None):
            raise NMFTypeError(f"{name} must be a path, not {path!r}.")
    if record is not None and against is not None:
        raise NMFValueError("Give record or against, not both: one asks R, and the other does not.")
    request = make_request(V, rank, method, seed, arguments)
    if against is not None:
        theirs = read_record(against, request)
        return compare(request, answer_here(request), theirs, tolerance, recorded=True)
    bridge.robjects()  # a missing R is reported before the time of a fit is spent
    ours = answer_here(request)  # first, since it checks the arguments that R takes on trust
    theirs = answer_in_r(request)
    if record is not None:
        write_record(record, request, theirs)
    return compare(request, ours, theirs, tolerance, recorded=False)


def assert_matches_r(
    V: Any, rank: Any, method: Any = None, seed: Any = DEFAULT_SEED, **arguments: Any
) -> None:
    """Fail a test unless the fit here matches R's. The arguments are those of `check`.

    Raises
    ------
    AssertionError
        With the report as its message.

    Examples
    --------
    >>> def test_our_signatures_are_those_of_r():
    ...     assert_matches_r(esGolub(), 3, nrun=10, against="tests/golub.json")
    """
    __tracebackhide__ = True  # pytest then points at the user's own line
    report = check(V, rank, method, seed, **arguments)
    if not report.ok:
        raise AssertionError(str(report))
