"""Refusing at once what this process has no memory for, before the system kills it."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from pynmfr.errors import NMFValueError

# Asking for the free memory is slow, so this many bytes pass without it.
_ALWAYS_FITS = 2**24
_CELLS_AT_ONCE = 2**16  # few enough to stay in the cache
_OWN_CGROUPS, _CGROUP_MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the files of a cgroup's limit and its usage, and
# the prefix of the statistics that include the groups inside it.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def _free_in_cgroup(folder: Path, limit_file: str, usage_file: str, prefix: str) -> float:
    """Return what one group has left. Cached files count as free, since they can be dropped."""
    try:
        limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
        lines = (folder / "memory.stat").read_text().splitlines()
        stat = {name: int(size) for name, size in map(str.split, lines)}
    except (OSError, ValueError):  # the group is out of sight, or its limit reads "max"
        return math.inf
    cache = sum(stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
    return min(limit, stat.get("hierarchical_memory_limit", limit)) - usage + cache


def _free_in_cgroups() -> Iterator[float]:
    """Yield the free bytes of the process's control group, and of each group that holds it.

    This is how containers and job schedulers such as Slurm limit memory.
    """
    with suppress(OSError):  # only Linux has them
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if files := _CGROUP_FILES.get(controller):
                own = Path(path.lstrip("/"))
                for group in own, *own.parents:
                    yield _free_in_cgroup(_CGROUP_MOUNT / controller / group, *files)


def _free_under_ulimits() -> Iterator[float]:
    """Yield the bytes that are free under ``ulimit -v`` and ``ulimit -d``."""
    if sys.platform != "linux":
        return
    process = psutil.Process()
    used = process.memory_info()
    for kind, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - size


def free_memory() -> float:
    """Return the bytes that this process can still take, under the tightest of its limits."""
    free = [psutil.virtual_memory().available, *_free_in_cgroups(), *_free_under_ulimits()]
    return max(min(free), 0)


def fits_in_memory(size: float) -> bool:
    """Tell whether `size` bytes are free."""
    return size <= _ALWAYS_FITS or size <= free_memory()


def _in_units(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def require_memory(size: float, what: str, remedy: str, copies: float = 1) -> None:
    """Refuse `what`, of `size` bytes, unless so many `copies` of it fit."""
    if not fits_in_memory(size * copies):
        in_all = f" ({_in_units(size * copies)} with its working copies)" * (copies > 1)
        raise NMFValueError(
            f"{what} takes {_in_units(size)}{in_all}, and only {_in_units(free_memory())} of "
            f"memory is free for this process. {remedy}"
        )


def require_matrix(
    shape: tuple[int, ...],
    what: str,
    remedy: str = "Subset the fit first, as in fit[:, :5000].",
    copies: float = 1,
) -> None:
    """Refuse `what`, a matrix of doubles, unless so many `copies` of it fit."""
    rows, columns = shape
    require_memory(8.0 * rows * columns, f"{what} of {rows:,} x {columns:,}", remedy, copies)


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Cut the rows of a matrix into blocks whose working copies are too small to matter."""
    step = max(_CELLS_AT_ONCE // max(columns, 1), 1)
    return (slice(top, top + step) for top in range(0, rows, step))
