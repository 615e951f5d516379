"""Optional libraries, and how to get them."""

from collections.abc import Iterator
from contextlib import contextmanager

from pynmfr.errors import NMFError


class MissingExtra(NMFError, ImportError):
    """A feature needs a library that is not installed."""


@contextmanager
def needs_extra() -> Iterator[None]:
    """Wrap the imports of an optional library, so that its absence names the remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'This needs {error.name}. In the pynmfr source folder, run: pip install ".[all]"'
        ) from error
