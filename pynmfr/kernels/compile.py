"""The decorators that compile this package, so that every kernel has the same settings."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# NumPy's error model divides without a test for zero, which would block vectorisation.
_SETTINGS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile on first use, keep the machine code on disk, and run without the GIL."""
    return cast(F, numba.njit(cache=True, nogil=True, **_SETTINGS)(function))


def inner(function: F) -> F:
    """Compile a loop that only kernels call. It may not allocate, so it counts no references."""
    return cast(F, register_jitable(_nrt=False, **_SETTINGS)(function))


def inline(function: F) -> F:
    """Compile into the caller's body, so that vectors stay in registers."""
    return cast(F, register_jitable(_nrt=False, forceinline=True, **_SETTINGS)(function))


def portable(function: F) -> F:
    """Leave a function as plain Python, and let kernels call it as well.

    An algorithm written this way runs compiled on a small target, and interpreted on
    a large one, whose blocks are handed to threads.
    """
    return cast(F, register_jitable(**_SETTINGS)(function))


def generic(function: Callable[..., Any]) -> Any:
    """Dispatch on the class of the first argument, in Python and in kernels alike.

    Kernels can dispatch on named tuples only.
    """
    dispatcher = functools.singledispatch(function)

    @overload(dispatcher, strict=False, jit_options=_SETTINGS)
    def choose(first: Any, *_: Any) -> Any:
        chosen = dispatcher.dispatch(first.instance_class)
        return getattr(chosen, "py_func", chosen)

    return dispatcher
