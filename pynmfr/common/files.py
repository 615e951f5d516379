"""Writing files so that they are never seen half written, and one job at a time."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pynmfr.errors import NMFValueError

_DRAFT = ".pynmfr-{}.tmp"
_SECONDS_TO_WRITE = 3600  # a younger draft may be another job's, and still growing
_SECONDS_TO_WAIT = 60  # for a lock; by then its job was probably killed, on another machine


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


@contextmanager
def locking(folder: Path) -> Iterator[None]:
    """Make `folder`, and keep other jobs that lock it waiting. It is meant for a moment's work."""
    from filelock import SoftFileLock, Timeout  # slow to import

    # This kind needs no support from a network disk, and leaves no file behind.
    lock = SoftFileLock(folder / ".pynmfr.lock", _SECONDS_TO_WAIT)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise NMFValueError(
            f"Another job holds {lock.lock_file}. If it has ended, delete that file."
        ) from None
    except OSError as error:
        raise NMFValueError(f"Cannot make files in {str(folder)!r}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def remove_stale_drafts(folder: Path) -> None:
    """Delete what `write_atomically` left behind in a process that was killed."""
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _SECONDS_TO_WRITE:
                draft.unlink()
