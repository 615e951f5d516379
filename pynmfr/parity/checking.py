"""`check`, and its forms for test suites."""

import os
from collections.abc import Callable
from typing import Any

from pynmfr.api.fitting import nmf, nmfEstimateRank
from pynmfr.common.arguments import number
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.io.store.archive import load
from pynmfr.parity import bridge
from pynmfr.parity.answers import answers_in_r
from pynmfr.parity.records import read_record, write_record
from pynmfr.parity.report import Report
from pynmfr.parity.request import DEFAULT_SEED, make_request
from pynmfr.parity.trial import Trial
from pynmfr.parity.uses import difference_of

TOLERANCE = 1e-9


def check(
    V: Any,
    rank: Any = None,
    method: Any = None,
    seed: Any = DEFAULT_SEED,
    *,
    record: str | os.PathLike[str] | None = None,
    against: str | os.PathLike[str] | None = None,
    tolerance: float = TOLERANCE,
    **arguments: Any,
) -> Report:
    """Run the same `nmf` call in R and here, and compare the fits.

    Where rounding decides when a run stops, the fits are compared at R's iteration count, and
    where runs tie for best, the same run is compared. The report says so.

    Parameters
    ----------
    V : matrix
        Features by samples.
    rank : int, sequence of int or model
        As for `nmf`.
    method : str or list of str, optional
        One of R's algorithms, or several; by default "brunet".
    seed : int, str or model, default 123456
        As for `nmf`. With None, both sides start from the generator that `set_seed` set, which is
        left as it was.
    record : path, optional
        Also save R's answer there, whether it matches or not.
    against : path, optional
        Use the answer saved there, which needs neither R nor rpy2. It must have been
        recorded from the same data and arguments.
    tolerance : float, default 1e-9
        The largest difference allowed, as a share of R's largest entry.
    **arguments
        For `nmf`. A call that R cannot make, or that would crash it, is refused before R starts.

    Returns
    -------
    Report
        True if the two agree. Print it to see by how much they differ, and how long each took.

    See Also
    --------
    assert_matches_r : The same, as a test.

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
    if record is not None:
        refuse_other_format(record, "record", [".json"])
    request = make_request(V, rank, method, seed, arguments)
    recorded = None if against is None else read_record(against, request.fingerprint())
    if recorded is None:
        bridge.robjects()  # a missing R is reported before the time of a fit is spent
    # Ours comes first, since it checks the arguments that R takes on trust.
    trial = Trial(nmf, V, rank, method, seed, **arguments | request.unless_seeded)
    theirs = recorded or answers_in_r(request)
    if record is not None:
        write_record(record, theirs, request.fingerprint())
    return trial.compare(theirs, tolerance, recorded is not None)


def assert_matches_r(
    V: Any, rank: Any = None, method: Any = None, seed: Any = DEFAULT_SEED, **arguments: Any
) -> None:
    """Fail a test unless the fit here matches R's.

    Parameters
    ----------
    V : matrix
        Features by samples.
    rank : int, sequence of int or model
        As for `nmf`.
    method : str or list of str, optional
        One of R's algorithms, or several; by default "brunet".
    seed : int, str or model, default 123456
        As for `check`.
    **arguments
        For `check`. With `against`, the test runs where there is no R.

    Raises
    ------
    AssertionError
        With the report as its message.

    See Also
    --------
    check : Returns the report, and records R's answer.
    assert_reproduces : Judges the answer alone, whatever call gave it.

    Examples
    --------
    >>> def test_our_signatures_are_those_of_r():
    ...     assert_matches_r(esGolub(), 3, nrun=10, against="tests/golub.json")
    """
    __tracebackhide__ = True  # pytest then points at the user's own line
    report = check(V, rank, method, seed, **arguments)
    if not report.ok:
        raise AssertionError(str(report))


def assert_reproduces(
    record: str | os.PathLike[str], function: Callable[..., Any], /, *positional: Any, **named: Any
) -> Any:
    """Make a call, and fail a test unless it gives R's recorded answer. It needs no R.

    The tests that ``pynmfr migrate`` writes use this. Only the answer is judged, so the data may
    come from your own port of the steps before the call.

    Parameters
    ----------
    record : path
        R's answer, as ``pynmfr migrate`` or `check` saved it.
    function : callable
        `nmf` or `nmfEstimateRank`.
    *positional, **named
        Its arguments.

    Returns
    -------
    fit or survey
        What the call gave, for `assert_same`.

    Raises
    ------
    AssertionError
        With the report as its message.

    See Also
    --------
    assert_matches_r : Asks R itself, or makes sure that the record is of the same call.

    Examples
    --------
    >>> def test_our_survey_is_that_of_r():
    ...     assert_reproduces("call-1.json", nmf, esGolub(), range(2, 7), nrun=10, seed=1)
    """
    __tracebackhide__ = True
    if function not in (nmf, nmfEstimateRank):
        raise NMFTypeError(f"function must be nmf or nmfEstimateRank, not {function!r}.")
    theirs = read_record(record)
    trial = Trial(function, *positional, **named)
    if not (report := trial.compare(theirs, TOLERANCE, True)):
        raise AssertionError(str(report))
    return trial.result


def assert_same(record: str | os.PathLike[str], value: Any) -> None:
    """Fail a test unless what follows a fit, such as its clusters, is what R gave. It needs no R.

    Parameters
    ----------
    record : path
        R's value, as ``pynmfr migrate`` saved it.
    value : object
        What the same function gave here. Of a heatmap the order is compared, and times are not.

    Raises
    ------
    AssertionError
        With the first difference as its message.

    See Also
    --------
    assert_reproduces : Judges the fit itself, and returns it.

    Examples
    --------
    >>> def test_our_clusters_are_those_of_r():
    ...     result = assert_reproduces("call-1.json", nmf, esGolub(), 3, seed=1)
    ...     assert_same("call-1-1.nmf", predict(result))
    """
    __tracebackhide__ = True
    kept = load(record)
    if not isinstance(kept, dict) or kept.keys() != {"function", "value"}:
        raise NMFValueError(f"{os.fspath(record)!r} is no value that pynmfr migrate recorded.")
    if found := difference_of(kept["function"], value, kept["value"]):
        raise AssertionError(f"{kept['function']} differs from R: {found}.")
