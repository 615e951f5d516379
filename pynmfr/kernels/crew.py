"""Threads that share the blocks of one step, without leaving compiled code.

A step of a small fit lasts microseconds, far less than it takes to wake a thread. So helpers
watch a *board*, an array of integers on which the leader posts each job. Every thread begins
with its own share of the blocks, which keeps them in its cache, and then takes any that are
left, so nobody waits for a helper that is asleep or busy elsewhere.

numba's own ``prange`` is no substitute: its usual back ends end the process if they are called
from two threads, or after a fork.
"""

import ctypes
import sys
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from pynmfr.kernels.compile import inner, kernel
from pynmfr.kernels.simd import Typed

Board = NDArray[np.int64]
MOST_BLOCKS = 64
ALONE: Board = np.zeros(1, np.int64)  # the board of a thread without helpers

# The places on a board. Those that different threads write lie a cache line apart.
_HELPERS, _TICKET, _FUNCTION, _ARGUMENTS, _DISMISSED = 0, 16, 17, 18, 19
_DONE, _FAILED, _CLAIMS, _LINE = 32, 33, 48, 16
# A ticket numbers the job and counts its blocks in one word, so that both are read at once.
_JOB = 2 * MOST_BLOCKS
# A waiting thread offers its core after so many looks, and a helper leaves after so many offers.
_LOOKS, _PATIENCE = 2000, 5000

if sys.platform == "win32":
    _system = ctypes.windll.kernel32.SwitchToThread
else:
    _system = ctypes.CDLL(None).sched_yield
llvmlite.binding.add_symbol("pynmfr_yield", ctypes.cast(_system, ctypes.c_void_p).value)
_offer_core = types.ExternalFunction("pynmfr_yield", types.int32())


def new_board(helpers: int) -> Board:
    board = np.zeros(_CLAIMS + _LINE * MOST_BLOCKS, np.int64)
    board[_HELPERS] = helpers
    return board


def dismiss(board: Board) -> None:
    board[_DISMISSED] = 1


def _atomic(operation: str) -> Any:
    """Define ``(board, place, value)``, which returns what was there before."""

    @intrinsic
    def function(_: Any, board: Any, place: Any, value: Any) -> Typed:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(board)(context, builder, values[0]).data
            address = builder.gep(data, [values[1]])
            if operation == "load":
                return builder.load_atomic(address, "acquire", 8)
            return builder.atomic_rmw(operation, address, values[2], "acq_rel")

        return types.int64(board, types.int64, types.int64), codegen

    return function


_load, _add, _raise_to = map(_atomic, ("load", "add", "max"))
_ENTRY = types.none, (types.intp, types.intp)  # takes a block, and the address of the arguments


@intrinsic
def _fails(_: Any, entry: Any, block: Any, arguments: Any) -> Typed:
    """Call an entry point, and tell whether it raised."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(*_ENTRY).as_pointer()
        callee = builder.inttoptr(values[0], kind)
        return context.call_conv.call_function(builder, callee, *_ENTRY, values[1:])[0].is_error

    return types.boolean(types.intp, types.intp, types.intp), codegen


@inner
def _take_blocks(board: Board, ticket: int, member: int) -> None:
    count, done = ticket % _JOB, 0
    for turn in range(count):
        block = (member * count // (board[_HELPERS] + 1) + turn) % count
        place = _CLAIMS + _LINE * block
        # A claim succeeds only while its job is open, so what is read after it is that job's.
        if _load(board, place, 0) < ticket and _raise_to(board, place, ticket) < ticket:
            if _fails(board[_FUNCTION], block, board[_ARGUMENTS]):
                _add(board, _FAILED, 1)
            done += 1
    if done:
        _add(board, _DONE, done)


@inner
def _changes(board: Board, place: int, known: int) -> bool:
    for _ in range(_LOOKS):
        if _load(board, place, 0) != known:
            return True
    _offer_core()
    return False


@kernel
def assist(board: Board, member: int, seen: int) -> int:
    """Work as helper `member` until no job has come for a while; return the last one's ticket."""
    patience = 1
    while patience and not _load(board, _DISMISSED, 0):
        patience -= 1
        if _changes(board, _TICKET, seen):
            seen, patience = _load(board, _TICKET, 0), _PATIENCE
            _take_blocks(board, seen, member)
    return seen


@inner
def _lead(board: Board, count: int, entry: int, arguments: int) -> None:
    if count == 1 or not board[_HELPERS]:
        failed = False
        for block in range(count):
            failed |= _fails(entry, block, arguments)
    else:
        board[_FUNCTION], board[_ARGUMENTS], board[_DONE] = entry, arguments, 0
        ticket, done = (board[_TICKET] // _JOB + 1) * _JOB + count, 0
        _raise_to(board, _TICKET, ticket)
        _take_blocks(board, ticket, 0)
        while done < count:
            _changes(board, _DONE, done)
            done = _load(board, _DONE, 0)
        failed = board[_FAILED] > 0
    if failed:
        raise MemoryError("A kernel could not allocate its workspace.")


def _borrowed(builder: Any, kind: Any, value: Any) -> Any:
    """Strip the arrays in `value` of their reference counts, which threads would fight over."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    for i, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        value = builder.insert_value(
            value, _borrowed(builder, member, builder.extract_value(value, i)), i
        )
    return value


@intrinsic
def each_block(typing: Any, board: Any, cuts: Any, function: Any, arguments: Any) -> Typed:
    """Call ``function(*arguments, block, first, last)`` for each block between `cuts`.

    The calls go to whichever threads are at `board`, by way of an entry point that takes only
    the block and the place of the rest on this thread's stack.
    """
    lead, three = typing.resolve_value_type(_lead), [types.intp] * 3
    leading = lead.get_call_type(typing, (board, *three), {})
    call = function.get_call_type(typing, (*arguments, *three), {})

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, module = context.call_conv, builder.module
        edges = context.make_array(cuts)(context, builder, values[1])
        place = cgutils.alloca_once_value(
            builder,
            cgutils.make_anonymous_struct(
                builder, [edges.data, _borrowed(builder, arguments, values[3])]
            ),
        )
        name = module.get_unique_name(f"{builder.function.name}.block")
        entry = cgutils.get_or_insert_function(module, convention.get_function_type(*_ENTRY), name)
        entry.linkage, body = "internal", type(builder)(entry.append_basic_block())
        block, address = convention.get_arguments(entry)
        data, given = cgutils.unpack_tuple(body, body.load(body.inttoptr(address, place.type)))
        one = block.type(1)
        ends = [body.load(body.gep(data, [at])) for at in (block, body.add(block, one))]
        context.get_function(function, call)(
            body, [*cgutils.unpack_tuple(body, given), block, *ends]
        )
        convention.return_native_none(body)
        numbers = [builder.ptrtoint(pointer, block.type) for pointer in (entry, place)]
        count = builder.sub(edges.nitems, one)
        return context.get_function(lead, leading)(builder, [values[0], count, *numbers])

    return types.none(board, cuts, function, arguments), codegen
