"""Checks of scalar arguments and of names, with errors that say what to write instead."""

import difflib
import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial, wraps
from numbers import Real
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from pynmfr.errors import NMFTypeError, NMFValueError

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_PARAMETERS: WeakKeyDictionary[Callable[..., Any], list[inspect.Parameter]] = WeakKeyDictionary()


def is_number(value: object) -> bool:
    """Tell whether `value` is one real number. True and False are not numbers."""
    return type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))


def _is_finite(value: Any) -> bool:
    """Tell whether a real number is finite as a double, which a huge integer is not."""
    try:
        return math.isfinite(value)
    except OverflowError:
        return False


def number(value: Any, name: str, low: float = 0.0, high: float = math.inf) -> float:
    """Return `value` as a float, provided it is finite and within the closed bounds."""
    if not is_number(value):
        raise NMFTypeError(f"{name} must be a number, not {value!r}.")
    if not (low <= value <= high and _is_finite(value)):
        bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise NMFValueError(f"{name} must be finite and {bounds}, not {value}.")
    return float(value)


def whole_number(value: Any, name: str, low: int = 0, high: int = 2**62) -> int:
    """Return `value` as an int. 3.0 passes, as R's numbers are doubles; 2.9 does not."""
    if not is_number(value):
        raise NMFTypeError(f"{name} must be a whole number, not {value!r}.")
    if not low <= value <= high or value != int(value):
        limit = f" and at most {high:,}" if value > high else ""
        raise NMFValueError(f"{name} must be a whole number, at least {low}{limit}, not {value}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    """Return `value` as a bool, provided it is one, or 0 or 1."""
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise NMFTypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def suggestion(name: object, known: Iterable[str]) -> str:
    """Offer the known name nearest to `name`, or else all of them."""
    spellings = {option.lower(): option for option in known}
    wanted = str(name).lower()
    near = starting_with(wanted, spellings) if wanted else []
    near += difflib.get_close_matches(wanted, spellings, n=1)
    if near:
        return f"Did you mean {spellings[near[0]]!r}?"
    return f"Choose from: {', '.join(spellings.values())}." if spellings else "There are none."


def starting_with(prefix: str, known: Iterable[str]) -> list[str]:
    """List the known names that start with `prefix`, in either case."""
    return [option for option in known if option.lower().startswith(prefix.lower())]


def register(registry: dict[str, T], name: str, entry: T, overwrite: bool) -> T:
    """Add `entry` to a registry, and return it."""
    if name in registry and not flag(overwrite, "overwrite"):
        raise NMFValueError(f"{name!r} is already registered. Use overwrite=True to replace it.")
    registry[name] = entry
    return entry


def match_name(name: Any, known: Collection[str], what: str) -> str:
    """Resolve a name as R does: exactly, else by a unique prefix, in either case."""
    if not isinstance(name, str):
        raise NMFTypeError(f"The {what} must be a name, not {name!r}. {suggestion('', known)}")
    if name in known:
        return name
    matches = [option for option in known if option.lower() == name.lower()]
    matches = matches or starting_with(name, known)
    if not matches:
        raise NMFValueError(f"Unknown {what} {name!r}. {suggestion(name, known)}")
    if len(matches) > 1:
        raise NMFValueError(f"The {what} {name!r} is ambiguous: {', '.join(matches)}.")
    return matches[0]


def refuse_unknown(names: Iterable[str], known: Collection[str], what: str) -> None:
    """Raise on the first of `names` that is not known. Argument names match exactly."""
    for name in names:
        if name not in known:
            raise NMFTypeError(f"Unknown {what}: {name!r}. {suggestion(name, known)}")


def as_fit(x: Any) -> Any:
    """Return the best fit of a result that stands for one, as an extraction does, and else `x`."""
    return x.best_fit if hasattr(type(x), "best_fit") else x


def on_best_fit(function: F) -> F:
    """Pass each argument through `as_fit`."""

    @wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        return function(*map(as_fit, positional), **{k: as_fit(v) for k, v in named.items()})

    return cast(F, call)


def also_object(function: F) -> F:
    """Do as `on_best_fit`, and let the first argument be ``object=``, which is R's name for it."""
    function = on_best_fit(function)

    @wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        first = [named.pop("object")] if "object" in named else []
        return function(*first, *positional, **named)

    return cast(F, call)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """List what `function` takes. Inspecting is slow and every run asks, so the answer is kept."""
    if not inspect.isfunction(function):  # another callable may be no valid key
        return list(inspect.signature(function).parameters.values())
    if function not in _PARAMETERS:
        _PARAMETERS[function] = list(inspect.signature(function).parameters.values())
    return _PARAMETERS[function]


def keywords(function: Callable[..., Any], skip: int = 0) -> dict[str, inspect.Parameter]:
    """Return the parameters that `function` takes by name, after its first `skip`."""
    parameters = parameters_of(function)[skip:]
    return {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def count_required(function: Callable[..., Any]) -> int:
    """Count the arguments without a default that `function` can take by position."""
    return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters_of(function))


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    """Tell whether `function` has ``**kwargs``."""
    return any(p.kind is p.VAR_KEYWORD for p in parameters_of(function))


def bound(
    function: Callable[..., Any], skip: int, offered: Mapping[str, Any]
) -> Callable[..., Any]:
    """Bind those of the `offered` arguments that `function` takes after its first `skip`."""
    taken = offered if takes_any_keyword(function) else keywords(function, skip)
    return partial(function, **{name: value for name, value in offered.items() if name in taken})
