"""The exceptions and the warning that this package raises."""

import inspect
import warnings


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
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pynmfr."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, NMFWarning, stacklevel=level)
