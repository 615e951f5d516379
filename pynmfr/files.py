"""Writing a file so that it is never seen half written."""

import os
import secrets
from pathlib import Path

from pynmfr.errors import NMFValueError


def write_atomically(path: str | os.PathLike[str], contents: bytes) -> None:
    """Replace the file at `path` in one step, or leave it as it was."""
    final = Path(path).expanduser().resolve()
    draft = final.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(contents)
        draft.replace(final)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise NMFValueError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from error
