"""Reading and setting the package's options."""

from collections.abc import Mapping
from typing import Any

from pynmfr.engine.options import DEFAULTS, SETTINGS, python_names
from pynmfr.errors import NMFTypeError, warn


def nmf_options(*names: Any, **values: Any) -> dict[str, Any]:
    """Read or set the package's options.

    They hold for the whole process, and an argument of a call overrides them.

    Parameters
    ----------
    *names : str or dict
        Options to read, or a dict of options to set.
    **values
        Options to set. `default_algorithm`, at first "brunet", and `default_seed`, "random", serve
        calls that name none. `maxIter` replaces the algorithms' own limits. `track`, False, records
        the objective at every `track_interval`, 30, iterations. `pbackend`, "par", is as for `nmf`,
        and `cores` is the number of threads. `verbose` or `debug` reports on each call. R's `gc`,
        `shared_memory` and `grid_patch` are kept, and have no effect.

    Returns
    -------
    dict
        The values of the options named, before any change; all of them if none is named. Pass it
        back to restore them.

    See Also
    --------
    nmf_getOption : Reads one.
    nmf_resetOptions : Restores the defaults.

    Examples
    --------
    >>> before = nmf_options(default_algorithm="lee")
    >>> nmf_options(before)
    {'default_algorithm': 'lee'}
    """
    wanted: dict[str, Any] = {}
    for given in names:
        if isinstance(given, Mapping):
            values |= given
        else:
            wanted |= python_names({str(given): None}, DEFAULTS)
    changes = python_names(values, DEFAULTS)
    previous = {name: SETTINGS[name] for name in (wanted | changes or SETTINGS)}
    SETTINGS.update(changes)
    return previous


def nmf_getOption(x: str, default: Any = None) -> Any:
    """Return the value of one option, or `default` if it has none.

    Parameters
    ----------
    x : str
        The option's name, with dots or underscores.
    default : object, optional
        For an option that is None or unknown. Without it, an unknown name gets a warning.

    Returns
    -------
    object
        The value.

    See Also
    --------
    nmf_options : Lists the options, and sets them.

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

    Parameters
    ----------
    *names : str
        The options to reset; by default all.
    ALL : bool, default False
        Has no effect. In R it also removes options of your own, and there are none here.

    See Also
    --------
    nmf_options : Lists the options, and sets them.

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

    See Also
    --------
    nmf_options : Returns them as a dict, and sets them.

    Examples
    --------
    >>> nmf_printOptions()  # doctest: +ELLIPSIS
    default_algorithm: 'brunet'
    ...
    """
    print(*(f"{name}: {value!r}" for name, value in SETTINGS.items()), sep="\n")
