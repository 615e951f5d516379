"""Kernels, and calls of them that can be made now or many times later.

Arrays, integers and floats reach the machine code at run time, inside tuples too. Anything else,
such as None, a bool, a function or a `Constant`, is fixed while tracing, so each value of it gets
its own code.
"""

import ctypes
import functools
import itertools
import os
import pkgutil
import struct
import threading
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pynmfr.errors import NMFError
from pynmfr.kernels.jit import machine
from pynmfr.kernels.jit.flow import NO_JUMPS, finish
from pynmfr.kernels.jit.values import (
    DOUBLE,
    FAULTS,
    INTEGER,
    INTERRUPTED,
    LISTING,
    OUT_OF_MEMORY,
    Array,
    Value,
    converted,
    emit,
)

# Every kernel takes the address of its arguments and the fields of a `Block`. ctypes releases the
# GIL for the call.
_SIGNATURE = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
_word_at, _HEADER = ctypes.c_size_t.from_address, object.__basicsize__
_TRACING = threading.Lock()
if hasattr(os, "register_at_fork"):  # else a child could inherit the lock of a thread that it lacks
    _before, _after = _TRACING.acquire, _TRACING.release
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)


class Constant(int):
    """An integer that a kernel is compiled for."""


class Block(NamedTuple):
    """The items that one call of a `block_kernel` works on."""

    number: Value  # of the block that they are in
    first: Value
    last: Value
    iteration: Value  # from 1


def address_of(x: np.ndarray[Any, Any]) -> int:
    """Return ``x.ctypes.data``, which takes ten times as long.

    As in NumPy's own C macro ``PyArray_DATA``, it is the word after the object's header.
    """
    return _word_at(id(x) + _HEADER).value


def _flatten(arguments: tuple[Any, ...], words: list[int], arrays: list[Any]) -> tuple[Any, ...]:
    """Add some arguments' run-time parts to `words` and `arrays`, and return what is fixed."""
    fixed: list[Any] = [type(arguments)]
    for x in arguments:
        if isinstance(x, np.ndarray):
            words.append(address_of(x))
            words += x.shape + x.strides
            contiguous = words[-1] == x.itemsize or x.shape[-1] < 2 or not x.size
            fixed.append((np.ndarray, x.dtype, x.ndim, contiguous, len(arrays)))
            arrays.append(x)
        elif isinstance(x, tuple):
            fixed.append(_flatten(x, words, arrays))
        elif isinstance(x, float):
            words += struct.unpack("q", struct.pack("d", x))
            fixed.append(float)
        elif type(x) is int or isinstance(x, np.integer):
            words.append(int(x))
            fixed.append(int)
        else:
            fixed.append(x)
    return tuple(fixed)


def _stand_in(fixed: Any, words: Iterator[Value]) -> Any:
    """Undo `_flatten` in a kernel."""
    if fixed is int:
        return next(words)
    if fixed is float:
        return emit(DOUBLE, f"bitcast {next(words)} to double")
    if not isinstance(fixed, tuple):
        return fixed
    cls, *members = fixed
    if cls is not np.ndarray:
        return tuple.__new__(cls, [_stand_in(member, words) for member in members])
    dtype, axes, contiguous, argument = members
    address, *sizes = itertools.islice(words, 1 + 2 * axes)
    strides = *sizes[axes:-1], dtype.itemsize if contiguous else sizes[-1]
    return Array(Array.at(address).start, dtype, tuple(sizes[:axes]), strides, argument)


def _traced(function: Callable[..., None], fixed: Any, on_block: bool) -> str:
    LISTING.begin()
    given = Array.at(Value(INTEGER, "%arguments"))
    block = Block(*(Value(INTEGER, f"%{name}") for name in Block._fields))
    function(*[block] * on_block, *_stand_in(fixed, (given[i] for i in itertools.count())))
    if len(LISTING.scopes) > 1:
        raise TypeError(NO_JUMPS)
    finish(0)
    head = f"define i64 @kernel(i64 %arguments, {', '.join(map(str, block))}) nounwind {{"
    ending = ["unreachable", "exit:", *LISTING.exit, "%result = load i64, ptr %status"]
    lines = [head, "%status = alloca i64", *LISTING.entry, *LISTING.body, *ending]
    return "\n".join([*LISTING.declarations, *lines, "ret i64 %result }"])


@functools.cache
def _entry(function: Callable[..., None], fixed: Any, on_block: bool) -> tuple[int, Any, set[Any]]:
    """Return the code's address, a function that runs it, and the arrays that it writes."""
    if address_of(probe := np.zeros(2)[1:]) != probe.ctypes.data:
        raise NMFError("pynmfr cannot find the cells of an array in this build of Python or NumPy.")
    with _TRACING:
        address = machine.load(_traced(function, fixed, on_block), function.__name__)
        return address, _SIGNATURE(address), LISTING.written - {None}


class Call:
    """A kernel with its arguments, which it keeps alive. Their cells may change between runs."""

    def __init__(self, kernel: "Kernel", arguments: tuple[Any, ...]) -> None:
        self.kernel, self.arguments = kernel, arguments
        words: list[int] = []
        arrays: list[Any] = []
        fixed = _flatten(arguments, words, arrays)
        self.entry, self._function, written = _entry(kernel.function, fixed, kernel.on_block)
        for place in written:
            if not arrays[place].flags.writeable:
                raise ValueError(f"{kernel.function.__name__} would write to a read-only array.")
        self._words = array("q", words)
        self.address = self._words.buffer_info()[0]

    def run(self) -> bool:
        """Make the call on this thread, and tell whether the kernel ran to its end."""
        status = self._function(self.address, 0, 0, 0, 1)
        if fault := status & ~(INTERRUPTED | OUT_OF_MEMORY):
            raise IndexError(f"An index is out of bounds: {FAULTS.get(fault, 'in several lines')}.")
        if status & OUT_OF_MEMORY:
            raise MemoryError("A kernel could not allocate its workspace.")
        return not status


class Kernel:
    """A function to trace. Calling it with arrays and numbers gives a `Call`."""

    def __init__(self, function: Callable[..., None], on_block: bool) -> None:
        self.function, self.on_block = function, on_block
        self.__doc__ = function.__doc__

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a cluster by name if it is ours, so that a worker traces it only once."""
        module, name = self.function.__module__, self.function.__qualname__
        if module.startswith("pynmfr."):
            return pkgutil.resolve_name, (f"{module}:{name}",)
        return Kernel, (self.function, self.on_block)

    def __call__(self, *arguments: Any) -> Call:
        return Call(self, arguments)


def kernel(function: Callable[..., None]) -> Kernel:
    """Mark a kernel that does its whole job in one call."""
    return Kernel(function, on_block=False)


def block_kernel(function: Callable[..., None]) -> Kernel:
    """Mark a kernel that threads can share. It is given a `Block` before its own arguments."""
    return Kernel(function, on_block=True)


def call_at(entry: Value, arguments: Value, block: Block) -> Value:
    """From one kernel, run the `Call` that has this `entry` and `address`; return its status."""
    fields = ", ".join(str(converted(field, INTEGER)) for field in block)
    return emit(INTEGER, f"call i64 {Array.at(entry).start.name}({arguments}, {fields})")
