"""Loops, branches and working memory at run time."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from pynmfr.kernels.jit.values import (
    BOOL,
    INTEGER,
    INTERRUPTED,
    LISTING,
    OUT_OF_MEMORY,
    POINTER,
    Array,
    Value,
    Variable,
    call,
    converted,
    emit,
)

CACHE_LINE = 64
_MOST_ON_STACK = 1024  # bytes
NO_JUMPS = "`break`, `continue` and `return` act while tracing: use `repeat_while` or `finish`."


def _begin(label: str) -> None:
    LISTING.body.append(f"{label[1:]}:")


@contextmanager
def _scope(condition: Callable[[], Any], repeats: bool) -> Iterator[None]:
    inside, after = LISTING.name(), LISTING.name()

    def branch(taken: Any) -> None:
        LISTING.body.append(f"br {converted(taken, BOOL)}, label {inside}, label {after}")

    branch(condition())
    _begin(inside)
    LISTING.scopes.append(inside)
    yield
    if LISTING.body[-1] == f"{inside[1:]}:" and not repeats:
        raise TypeError(NO_JUMPS)
    branch(condition()) if repeats else LISTING.body.append(f"br label {after}")
    LISTING.scopes.pop()
    _begin(after)


def when(condition: Any) -> AbstractContextManager[None]:
    """Run the body of the ``with`` only if `condition` holds."""
    return _scope(lambda: condition, repeats=False)


def repeat_while(condition: Callable[[], Value]) -> AbstractContextManager[None]:
    """Repeat the body of the ``with`` for as long as `condition` holds."""
    return _scope(condition, repeats=True)


def loop(start: Any, stop: Any = None, step: Any = 1) -> Iterator[Value]:
    """Count upward as `range` does. Python itself goes through the body once, to trace it."""
    if not isinstance(step, Value) and step <= 0:
        raise ValueError(f"A loop counts upward, so its step cannot be {step}.")
    start, stop = (0, start) if stop is None else (start, stop)
    counter, end = Variable(start), stop.get() if isinstance(stop, Variable) else stop
    with repeat_while(lambda: counter < end):
        yield counter.get()
        counter += step


def each(count: Any) -> Iterator[Any]:
    """Count to a `Constant` while tracing, which unrolls the loop, and to any other at run time."""
    return loop(count) if isinstance(count, Value) else iter(range(count))


def finish(status: Any = INTERRUPTED) -> None:
    """Leave the kernel. By default this ends the program that it is in, so that Python can act."""
    LISTING.body += [f"store {converted(status, INTEGER)}, ptr %status", "br label %exit"]
    _begin(LISTING.name())


def scratch(*shape: Any, dtype: Any = np.float64) -> Array:
    """Return uninitialised memory that lasts until the kernel ends. Do not call this in a loop.

    A small array of a fixed size stays in registers, provided that its indices are fixed too.
    """
    dtype = np.dtype(dtype)
    size = math.prod(shape) * dtype.itemsize
    strides = tuple(math.prod(shape[i + 1 :]) * dtype.itemsize for i in range(len(shape)))
    if isinstance(size, int) and size <= _MOST_ON_STACK:
        # One array, and not a count of bytes, which LLVM would never move to registers.
        LISTING.entry.append(f"{(name := LISTING.name())} = alloca [{size} x i8], align 16")
        return Array(Value(POINTER, name), dtype, shape, strides)
    size = converted(size + CACHE_LINE, INTEGER)
    memory, place, owned = call(POINTER, "pynmfr_allocate", size), LISTING.name(), LISTING.name()
    LISTING.declarations["declare void @pynmfr_free(ptr)"] = None
    LISTING.entry += [f"{place} = alloca ptr", f"store ptr null, ptr {place}"]
    LISTING.body.append(f"store {memory}, ptr {place}")
    LISTING.exit += [f"{owned} = load ptr, ptr {place}", f"call void @pynmfr_free(ptr {owned})"]
    address = emit(INTEGER, f"ptrtoint {memory} to i64")
    with when(address == 0):
        finish(OUT_OF_MEMORY)
    start = emit(POINTER, f"getelementptr i8, {memory}, {-address & (CACHE_LINE - 1)}")
    return Array(start, dtype, shape, strides)
