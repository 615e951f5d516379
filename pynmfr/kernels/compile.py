"""The decorators that compile this package, so that every kernel has the same settings.

=================  ================================================================
`kernel`           what Python calls; `kernel_taking` if its arrays are the user's
`inner`, `inline`  loops inside kernels, which allocate nothing
`portable`         runs in kernels and as plain Python; `spliced` if it is thin
`generic`          one name for each storage or rule; `extensible` if only Python varies
=================  ================================================================
"""

import functools
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# NumPy's error model divides without a test for zero, which would block vectorisation.
_SETTINGS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
_UNCOUNTED = _SETTINGS | {"_nrt": False}
_SOURCE_DIGEST = zlib.crc32(
    b"".join(
        path.read_bytes()
        for folder in ("kernels", "algorithms")
        for path in sorted(Path(__file__).parents[1].glob(f"{folder}/*.py"))
    )
)
MATRIX = numba.types.Array(numba.float64, 2, "A", readonly=True)  # any array of doubles


def kernel(function: F) -> F:
    """Compile on first use, keep the machine code on disk, and run without the GIL."""
    dispatcher, name = numba.njit(nogil=True, **_SETTINGS)(function), function.__qualname__
    # numba names its files after the function, and notices no change in the kernels that it calls.
    function.__qualname__ = f"{name}-{_SOURCE_DIGEST:08x}"
    with suppress(RuntimeError):  # nowhere to write, so each process compiles for itself
        dispatcher.enable_caching()
    function.__qualname__ = name
    return cast(F, dispatcher)


def kernel_taking(*signatures: tuple[Any, ...]) -> Callable[[F], Callable[[], F]]:
    """As `kernel`, for these types only, so that no new layout of an array compiles it again.

    The result is a function that returns the kernel.
    """

    def prepare(function: F) -> F:
        dispatcher: Any = kernel(function)
        for signature in signatures:
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(F, dispatcher)

    return lambda function: functools.cache(functools.partial(prepare, function))


def inner(function: F) -> F:
    """Compile a loop that only kernels call. It may not allocate, so it counts no references."""
    return cast(F, register_jitable(**_UNCOUNTED)(function))


def inline(function: F) -> F:
    """Compile into the caller's body, so that vectors stay in registers."""
    return cast(F, register_jitable(forceinline=True, **_UNCOUNTED)(function))


def portable(function: F) -> F:
    """Leave a function as plain Python, and let kernels call it as well.

    An algorithm written this way runs compiled on a target in memory, and interpreted on
    one that is on disk or on a cluster.
    """
    vars(function).update(py_func=function)  # as a kernel has
    return cast(F, register_jitable(**_SETTINGS)(function))


def spliced(function: F, body: Any = None) -> F:
    """As `portable`, but copy the body into the caller: each compiled layer recompiles all below.

    numba splices whatever has these two attributes, as its own inlined functions do.
    """
    vars(function).update(targetoptions={"inline": "always"}, py_func=body or function)
    overload(function, strict=False, jit_options=_SETTINGS)(lambda *_: body or function)
    return function


def generic(function: Callable[..., Any]) -> Any:
    """Dispatch on the class of the first argument, in Python and in kernels alike.

    Kernels can dispatch on named tuples only. An implementation that allocates is a `kernel`
    or `portable`, and any other is compiled as by `inner`.
    """
    dispatcher = functools.singledispatch(function)

    @overload(dispatcher, strict=False, jit_options=_SETTINGS)
    def counted(first: Any, *_: Any) -> Any:
        return getattr(dispatcher.dispatch(first.instance_class), "py_func", None)

    @overload(dispatcher, strict=False, jit_options=_UNCOUNTED | {"forceinline": True})
    def uncounted(first: Any, *_: Any) -> Any:
        chosen = dispatcher.dispatch(first.instance_class)
        return None if hasattr(chosen, "py_func") else chosen

    return dispatcher


def extensible(function: Callable[..., Any]) -> Any:
    """Compile a thin layer that Python code can replace for its own classes of first argument."""
    return spliced(functools.singledispatch(kernel(function)), function)
