"""The exceptions and the warning that this package raises."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_held: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class NMFError(Exception):
    """The root of every error raised here."""


class NMFValueError(NMFError, ValueError):
    """An argument is of a usable kind, but its value cannot be used."""


class NMFTypeError(NMFError, TypeError):
    """An argument is of the wrong kind, missing or unknown."""


class NMFWarning(UserWarning):
    """The call went through, but its result needs care."""


def warn(message: str) -> None:
    """Issue an `NMFWarning` that points at the caller's own line."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pynmfr."):
        frame, level = frame.f_back, level + 1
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
