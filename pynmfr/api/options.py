"""Reading and setting the package's options."""

from collections.abc import Mapping
from typing import Any

from pynmfr.engine.options import DEFAULTS, SETTINGS, python_names
from pynmfr.errors import NMFTypeError, warn


def nmf_options(*names: Any, **values: Any) -> dict[str, Any]:
    """Read or set the package's options.

    Parameters
    ----------
    *names : str or dict
        Options to read, or a dict of options to set.
    **values
        Options to set: `default_algorithm`, `default_seed`, `maxIter`, `track`,
        `track_interval`, `pbackend`, `cores`, `verbose`, `debug`. R's `gc`, `shared_memory` and
        `grid_patch` are kept, and have no effect.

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
    changes = python_names(values, DEFAULTS)
    wanted = python_names({name: None for name in names if isinstance(name, str)}, DEFAULTS)
    previous = {name: SETTINGS[name] for name in (wanted | changes or SETTINGS)}
    SETTINGS.update(changes)
    return previous


def nmf_getOption(x: str, default: Any = None) -> Any:
    """Return the value of one option, or `default` if it has none.

    Examples
    --------
    >>> nmf_getOption("default.seed")
    'random'
    """
    try:
        (value,) = nmf_options(x).values()
    except NMFTypeError as error:  # without a default, the name is more likely misspelt
        if default is None:
            warn(str(error))
        return default
    return default if value is None else value


def nmf_resetOptions(*names: str, ALL: bool = False) -> None:
    """Put the named options, or all of them, back to their defaults.

    In R, `ALL` also removes options of your own. There are none here.

    Examples
    --------
    >>> _ = nmf_options(maxIter=10)
    >>> nmf_resetOptions()
    >>> nmf_options("maxIter")
    {'maxIter': None}
    """
    nmf_options({name: DEFAULTS[name] for name in nmf_options(*names)})


def nmf_printOptions() -> None:
    """Print the package's options.

    Examples
    --------
    >>> nmf_printOptions()  # doctest: +ELLIPSIS
    default_algorithm: 'brunet'
    ...
    """
    print(*(f"{name}: {value!r}" for name, value in SETTINGS.items()), sep="\n")
