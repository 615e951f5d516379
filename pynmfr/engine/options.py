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
}
SETTINGS = dict(DEFAULTS)  # `nmf_options` changes them

_LETTERS = {
    "k": "keep_all",
    "p": "parallel",
    "P": "parallel_required",
    "t": "track",
    "v": "verbose",
    "d": "debug",
    # These tune R's use of memory and the like. They are accepted, and have no effect.
    "m": "shared_memory",
    "g": "garbage_collect",
    "r": "restore_seed",
    "S": "simplifyCB",
}


def python_names(options: Mapping[Any, Any], known: Any) -> dict[str, Any]:
    """Turn the dots in R's names into underscores, and refuse a name that is not `known`."""
    renamed = {str(name).replace(".", "_"): value for name, value in options.items()}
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


def _level(value: Any, name: str) -> int | None:
    """Read an option that is off (0), on (None) or a number."""
    if is_number(value):
        return whole_number(value, f"The option {name}")
    return None if flag(value, f"The option {name}") else 0


def _threads(given: dict[str, Any], backend: Any) -> int | None:
    required = given.get("parallel_required", False)
    wanted = _level(required or given.get("parallel", True), "parallel")
    if backend is False or (is_number(backend) and backend != backend):  # NaN is R's NA
        return 1
    if is_number(backend):
        wanted = whole_number(backend, "pbackend", 1) if wanted is None else wanted
    elif match_name(backend, ("par", "mc", "seq"), "pbackend") == "seq":
        return 1
    if wanted is None and SETTINGS["cores"] is not None:
        wanted = whole_number(SETTINGS["cores"], "The option cores", 1)
    if required and (wanted or 1) > available_cores():
        raise NMFValueError(
            f"The option P asks for {wanted} cores, but there are {available_cores()}. "
            "Use p to take as many as there are."
        )
    return _allowed_threads() if wanted is None else max(wanted, 1)


def resolve_options(options: Any, pbackend: Any) -> Options:
    """Combine the `options` and `pbackend` of a call with the package's options."""
    if options is not None and not isinstance(options, str | Mapping):
        raise NMFTypeError(f'options must be a string such as "vkp4" or a dict, not {options!r}.')
    given = _parse(options) if isinstance(options, str) else options or {}
    given = SETTINGS | python_names(given, _LETTERS.values())
    interval = _level(given["track"], "track")
    if interval is None:
        interval = whole_number(given["track_interval"], "The option track_interval", 1)
    backend = SETTINGS["pbackend"] if pbackend is None else pbackend
    client = backend if is_instance(backend, "distributed", "Client") else None
    if client is not None and (client.asynchronous or client.status != "running"):
        raise NMFValueError("pbackend must be a Dask client that is open, and not asynchronous.")
    return Options(
        keep_all=_level(given.get("keep_all", False), "keep_all") != 0,
        track_interval=interval,
        verbose=any(_level(given[name], name) != 0 for name in ("verbose", "debug")),
        threads=_threads(given, backend) if client is None else _allowed_threads(),
        client=client,
    )
