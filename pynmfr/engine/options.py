"""Options: the package's own, and those of one call."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pynmfr.common.arguments import flag, is_number, match_name, refuse_unknown, whole_number
from pynmfr.data.sources import is_instance
from pynmfr.errors import NMFTypeError, NMFValueError

_FACTORY: dict[str, Any] = {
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
_settings = dict(_FACTORY)

_LETTERS = {
    "k": "keep_all",
    "p": "parallel",
    "P": "parallel_required",
    "t": "track",
    "v": "verbose",
    "d": "debug",
    # These steer R's memory and plumbing. Scripts carry them, and they change no result.
    "m": "shared_memory",
    "g": "garbage_collect",
    "r": "restore_seed",
    "S": "simplifyCB",
}


def _python_names(options: Mapping[Any, Any], known: Any) -> dict[str, Any]:
    renamed = {str(name).replace(".", "_"): value for name, value in options.items()}
    refuse_unknown(renamed, known, "option")
    return renamed


def nmf_options(*names: Any, **values: Any) -> dict[str, Any]:
    """Read or set the package's options.

    Parameters
    ----------
    *names : str or dict
        Options to read, or a dict of options to set.
    **values
        Options to set: `default_algorithm`, `default_seed`, `maxIter`, `track`,
        `track_interval`, `pbackend`, `cores`, `verbose`, `debug`.

    Returns
    -------
    dict
        The values of the options named, before any change; all of them if none is named.

    Examples
    --------
    >>> before = nmf_options(default_algorithm="lee")
    >>> nmf_options(before)
    {'default_algorithm': 'lee'}
    """
    for given in names:
        values |= given if isinstance(given, Mapping) else {}
    changes = _python_names(values, _FACTORY)
    wanted = _python_names({name: None for name in names if isinstance(name, str)}, _FACTORY)
    previous = {name: _settings[name] for name in (wanted | changes or _settings)}
    _settings.update(changes)
    return previous


def nmf_getOption(x: str, default: Any = None) -> Any:
    """Return the value of one option, or `default` if it has none.

    Examples
    --------
    >>> nmf_getOption("default.seed")
    'random'
    """
    (value,) = nmf_options(x).values()
    return default if value is None else value


def nmf_resetOptions(*names: str) -> None:
    """Put the named options, or all of them, back to their defaults.

    Examples
    --------
    >>> _ = nmf_options(maxIter=10)
    >>> nmf_resetOptions()
    >>> nmf_options("maxIter")
    {'maxIter': None}
    """
    nmf_options({name: _FACTORY[name] for name in nmf_options(*names)})


def nmf_printOptions() -> None:
    """Print the package's options.

    Examples
    --------
    >>> nmf_printOptions()  # doctest: +ELLIPSIS
    default_algorithm: 'brunet'
    ...
    """
    print(*(f"{name}: {value!r}" for name, value in _settings.items()), sep="\n")


@dataclass(frozen=True)
class Options:
    """The options of one call, resolved."""

    keep_all: bool
    track_interval: int  # 0: no tracking
    verbose: bool
    threads: int | None  # None: as many as there are cores
    client: Any  # of a Dask cluster, or None
    checkpoint: Any  # a folder, or None


def available_cores() -> int:
    """Count the cores that this process may use, within a container's quota."""
    from joblib import cpu_count  # slow to import, and a single small fit never needs it

    return int(cpu_count())


def _allowed_threads() -> int | None:
    """Read OMP_NUM_THREADS, by which job scripts and joblib give a process its share of cores."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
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
    if wanted is None and _settings["cores"] is not None:
        wanted = whole_number(_settings["cores"], "The option cores", 1)
    if required and (wanted or 1) > available_cores():
        raise NMFValueError(
            f"The option P asks for {wanted} cores, but there are {available_cores()}. "
            "Use p to take as many as there are."
        )
    return _allowed_threads() if wanted is None else max(wanted, 1)


def resolve_options(options: Any, pbackend: Any, checkpoint: Any = None) -> Options:
    """Combine the `options` and `pbackend` of a call with the package's options."""
    if options is not None and not isinstance(options, str | Mapping):
        raise NMFTypeError(f'options must be a string such as "vkp4" or a dict, not {options!r}.')
    given = _parse(options) if isinstance(options, str) else options or {}
    given = _settings | _python_names(given, _LETTERS.values())
    interval = _level(given["track"], "track")
    if interval is None:
        interval = whole_number(given["track_interval"], "The option track_interval", 1)
    backend = _settings["pbackend"] if pbackend is None else pbackend
    client = backend if is_instance(backend, "distributed", "Client") else None
    if client is not None and (client.asynchronous or client.status != "running"):
        raise NMFValueError("pbackend must be a Dask client that is open, and not asynchronous.")
    return Options(
        keep_all=_level(given.get("keep_all", False), "keep_all") != 0,
        track_interval=interval,
        verbose=any(_level(given[name], name) != 0 for name in ("verbose", "debug")),
        threads=_threads(given, backend) if client is None else _allowed_threads(),
        client=client,
        checkpoint=checkpoint,
    )
