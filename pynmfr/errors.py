"""The exceptions and the warning that this package raises."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pynmfr.terminal import above_bar

_held: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class NMFError(Exception):
    """The root of every error raised here.

    See Also
    --------
    NMFValueError, NMFTypeError : Its two kinds, which are also Python's own.
    NMFWarning : For a call that went through.

    Examples
    --------
    >>> try:
    ...     nmf([[1, -2], [3, 5]], 1)
    ... except NMFError as error:
    ...     print(type(error).__name__)
    NMFValueError
    """


class NMFValueError(NMFError, ValueError):
    """An argument is of a usable kind, but its value cannot be used.

    See Also
    --------
    NMFError : Catch this and `NMFTypeError` at once.

    Examples
    --------
    >>> nmf([[1, 2], [3, 5]], 1, "nothing")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    pynmfr.errors.NMFValueError: Unknown algorithm 'nothing'...
    """


class NMFTypeError(NMFError, TypeError):
    """An argument is of the wrong kind, missing or unknown.

    See Also
    --------
    NMFError : Catch this and `NMFValueError` at once.

    Examples
    --------
    >>> nmf([[1, 2], [3, 5]], 1, "ls-nmf")
    Traceback (most recent call last):
    pynmfr.errors.NMFTypeError: ls-nmf needs the argument weight.
    """


class NoSuchKey(NMFValueError, KeyError):
    """A dict of results lacks the key. Unlike a plain KeyError, it prints as a sentence."""

    __str__ = NMFValueError.__str__


class NMFWarning(UserWarning):
    """The call went through, but its result needs care.

    See Also
    --------
    NMFError : For a call that cannot go through.
    warnings.simplefilter : Make these warnings errors, as in a CI job, or hide them.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=NMFWarning):
    ...     nmf([[1, 2], [3, 5]], 3)
    Traceback (most recent call last):
    pynmfr.errors.NMFWarning: The rank, 3, exceeds the 2 samples.
    """


def warn(message: str) -> None:
    """Issue an `NMFWarning` that points at the caller's own line."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    ours = "pynmfr.", "contextlib"  # the second is between a `with` of ours and its manager
    while frame is not None and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    with above_bar():
        warnings.warn(message, NMFWarning, stacklevel=level)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, so that a run on a worker can send them to the caller."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
