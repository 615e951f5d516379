"""Refusing at once what memory cannot hold."""

import psutil

from pynmfr.errors import NMFValueError

# Asking for the free memory is slow, so this many bytes pass without it.
_ALWAYS_FITS = 2**24


def fits_in_memory(size: float) -> bool:
    """Tell whether `size` bytes are free."""
    return size <= _ALWAYS_FITS or size <= psutil.virtual_memory().available


def require_memory(size: float, what: str, remedy: str, copies: float = 1) -> None:
    """Refuse `what`, of `size` bytes, unless so many `copies` of it fit."""
    if not fits_in_memory(size * copies):
        raise NMFValueError(
            f"{what} takes {size / 1e9:,.1f} GB, and only "
            f"{psutil.virtual_memory().available / 1e9:,.1f} GB of memory is free for it and its "
            f"working copies. {remedy}"
        )
