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
_SECONDS_TO_WAIT = 60  # for a lock, which a job that is not stuck holds for a moment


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
    """Make `folder`, and keep other jobs that lock it waiting. It is meant for a moment's work.

    The lock is the operating system's, and ends with its process. So a file that a killed job left
    behind holds nobody up.
    """
    from filelock import FileLock, Timeout  # slow to import

    lock = FileLock(file := folder / ".pynmfr.lock", _SECONDS_TO_WAIT)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise NMFValueError(
            f"Another job has held {file} for {_SECONDS_TO_WAIT} seconds. Let it finish, or end "
            "it. If no job is running, delete that file."
        ) from None
    except OSError as error:
        raise NMFValueError(
            f"Cannot make and lock {str(file)!r}: {error.strerror}. Name another folder."
        ) from error
    try:
        yield
    finally:
        # Deleted while it is still held: filelock starts again if the file it has locked is gone.
        with suppress(OSError):
            file.unlink()
        lock.release()


def remove_stale_drafts(folder: Path) -> None:
    """Delete what `write_atomically` left behind in a process that was killed."""
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _SECONDS_TO_WRITE:
                draft.unlink()
