"""Writing a file so that it is never seen half written."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from pynmfr.errors import NMFValueError

_DRAFT = ".pynmfr-{}.tmp"
_SECONDS_TO_WRITE = 3600  # a younger draft may be another job's, and still growing


def write_atomically(path: str | os.PathLike[str], contents: bytes) -> None:
    """Replace the file at `path` in one step, or leave it as it was, even if the power fails."""
    final = Path(path).expanduser().resolve()
    draft = final.with_name(_DRAFT.format(secrets.token_hex(8)))
    try:
        with draft.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        raise NMFValueError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_stale_drafts(folder: Path) -> None:
    """Delete what `write_atomically` left behind in a process that was killed."""
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _SECONDS_TO_WRITE:
                draft.unlink()
