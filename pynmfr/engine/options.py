"""Options: the package's own, and those of one call."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import psutil

from pynmfr.common.arguments import flag, is_number, match_name, refuse_unknown, whole_number
from pynmfr.data.sources import is_instance
from pynmfr.errors import NMFTypeError, NMFValueError

DEFAULTS: dict[str, Any] = {
    "default_algorithm": "brunet",
    "default_seed": "random",
    "maxIter": None,
    "track": False,
    "track_interval": 30,
    "pbackend": "par",
    "cores": None,
    "verbose": False,
    "debug": False,
    # These tune R's memory and graphics. They can be set and read, and have no effect.
    "gc": 50,
    "shared_memory": True,
    "grid_patch": False,
}
_OTHER_NAMES = {"error_track": "track", "parallel_backend": "pbackend"}
SETTINGS = dict(DEFAULTS)  # `nmf_options` changes them

_LETTERS = {
    "k": "keep_all",
    "p": "parallel",
    "P": "parallel_required",
    "t": "track",
    "v": "verbose",
    "d": "debug",
    "R": "RNGstream",
    "f": "dry_run",
    # These tune R's use of memory and the like. They are accepted, and have no effect.
    "m": "shared_memory",
    "g": "garbage_collect",
    "r": "restore_seed",
    "c": "cleanup",
    "S": "simplifyCB",
}
# R's names for the foreach back ends on one machine. All but "seq" mean threads here.
_BACKENDS = "par", "seq", "mc", "parallel", "psock", "snow"


def python_names(options: Mapping[Any, Any], known: Any) -> dict[str, Any]:
    """Turn the dots in R's names into underscores, and refuse a name that is not `known`."""
    renamed = {str(name).replace(".", "_"): value for name, value in options.items()}
    renamed = {_OTHER_NAMES.get(name, name): value for name, value in renamed.items()}
    refuse_unknown(renamed, known, "option")
    return renamed


@dataclass(frozen=True)
class Options:
    """The options of one call, resolved."""

    keep_all: bool
    track_interval: int  # 0: no tracking
    verbose: bool
    threads: int | None  # None: as many as there are cores
    client: Any  # of a Dask cluster, or None
    one_stream: bool  # whether each run draws on from where the one before it stopped
    dry_run: bool


def available_cores() -> int:
    """Count the cores that this process may use, within a container's quota."""
    from joblib import cpu_count  # slow to import, and a single small fit never needs it

    return int(cpu_count())


def _is_overwritten_by_dask() -> bool:
    """Tell whether a local cluster has left its workers' settings in this process's environment."""
    has_marks = "distributed" in sys.modules and "MALLOC_TRIM_THRESHOLD_" in os.environ
    return has_marks and os.environ.get("OMP_NUM_THREADS") == "1"


# If a cluster was started before this import, psutil still sees what the process began with.
_BEFORE_DASK = psutil.Process().environ() if _is_overwritten_by_dask() else dict(os.environ)


def _allowed_threads() -> int | None:
    """Read OMP_NUM_THREADS, by which job scripts and joblib give a process its share of cores."""
    environment = _BEFORE_DASK if _is_overwritten_by_dask() else os.environ
    outermost = environment.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(outermost) or None) if outermost.isdecimal() else None


def _parse(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    on = True
    for letter, digits in re.findall(r"(\S)([0-9]{0,9})", text):
        if letter in "+-" and not digits:
            on = letter == "+"
        elif letter in _LETTERS:
            options[_LETTERS[letter]] = on and (int(digits) if digits else True)
        else:
            known = ", ".join(f"{key} ({name})" for key, name in list(_LETTERS.items())[:5])
            raise NMFValueError(
                f"Unknown option {letter + digits!r} in options={text!r}. Use {known}."
            )
    return options


def _by_name(options: Any) -> dict[str, Any]:
    """Read letters, names with their values, or a list of these."""
    if isinstance(options, list | tuple):
        return {name: value for part in options for name, value in _by_name(part).items()}
    if options is not None and not isinstance(options, str | Mapping):
        raise NMFTypeError(f'options must be a string such as "vkp4" or a dict, not {options!r}.')
    given = _parse(options) if isinstance(options, str) else options or {}
    return python_names(given, [*_LETTERS.values(), "track_interval"])


def _level(value: Any, name: str) -> int | None:
    """Read an option that is off (0), on (None) or a number."""
    if is_number(value):
        return whole_number(value, f"The option {name}")
    return None if flag(value, f"The option {name}") else 0


def _threads(given: dict[str, Any], backend: Any, nrun: int) -> int | None:
    """Return how many threads are asked for: None for all, and 0 for runs that are not parallel."""
    required = given.get("parallel_required", False)
    wanted = _level(required or given.get("parallel", True), "parallel")
    if backend is False or (is_number(backend) and backend != backend):  # NaN is R's NA
        return 0
    if is_number(backend):
        wanted = whole_number(backend, "pbackend", 1) if wanted != 0 else 0
    elif match_name(str(backend).removeprefix("do"), _BACKENDS, "pbackend") == "seq":
        return 0
    if wanted is None and SETTINGS["cores"] is not None:
        wanted = whole_number(SETTINGS["cores"], "The option cores", 1)
    if required and nrun > 1 and (wanted or 1) > available_cores():
        raise NMFValueError(
            f"The option P asks for {wanted} cores, but there are {available_cores()}. "
            "Use p to take as many as there are."
        )
    return wanted


def is_verbose(options: Any) -> bool:
    """Tell whether a call with these `options` is to report on its work."""
    given = SETTINGS | _by_name(options)
    return any(_level(given[name], name) != 0 for name in ("verbose", "debug"))


def resolve_options(options: Any, pbackend: Any, nrun: int = 1) -> Options:
    """Combine the `options` and `pbackend` of a call with the package's options."""
    given = {"keep_all": False, "RNGstream": True, "dry_run": False} | SETTINGS | _by_name(options)
    interval = _level(given["track"], "track")
    if interval is None:
        interval = whole_number(given["track_interval"], "The option track_interval", 1)
    backend = SETTINGS["pbackend"] if pbackend is None else pbackend
    client = backend if is_instance(backend, "distributed", "Client") else None
    if client is not None and (client.asynchronous or client.status != "running"):
        raise NMFValueError("pbackend must be a Dask client that is open, and not asynchronous.")
    threads = None if client else _threads(given, "par" if backend is None else backend, nrun)

    def is_on(name: str) -> bool:
        return _level(given[name], name) != 0

    return Options(
        keep_all=is_on("keep_all"),
        track_interval=interval,
        verbose=is_verbose(options),
        threads=_allowed_threads() if threads is None else max(threads, 1),
        client=client,
        one_stream=not is_on("RNGstream") and threads == 0,  # as in R, parallel runs ignore it
        dry_run=is_on("dry_run"),
    )
