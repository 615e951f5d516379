"""Threads that share the blocks of one stage, without leaving compiled code.

A stage of a small fit lasts microseconds, far less than it takes to wake a thread. So helper
threads watch a *mailbox*, an array of integers in which the leading thread posts each stage. Every
thread begins with its own share of the blocks, which keeps them in its cache, and then takes any
that are left, so nobody waits for a helper that is asleep or busy elsewhere.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    Variable,
    kernel,
    loop,
    minimum,
    repeat_while,
    when,
)
from pynmfr.kernels.jit.calls import call_at
from pynmfr.kernels.jit.values import call

R = TypeVar("R")
MOST_BLOCKS = 64

# The words that describe a stage. The addresses of its flags follow, and then those of its calls.
CUTS, BLOCKS, PANEL, FLAGS, CALLS, ADDRESSES = range(6)
# The places in a mailbox. Those that different threads write lie a cache line apart.
_HELPERS, _TICKET, _STAGE, _ITERATION, _DISMISSED = 0, 16, 17, 18, 19
_DONE, _STATUS, _CLAIMS, _LINE = 32, 33, 48, 16
# A ticket numbers the stage and counts its blocks in one word, so that both are read at once.
_TICKET_STEP = 2 * MOST_BLOCKS
# A waiting thread offers its core after so many looks, and a helper leaves after so many offers.
_LOOKS, _PATIENCE = 2000, 5000


class Threads:
    """The threads that work on one run. This class is the calling thread alone."""

    def __init__(self, helpers: int = 0) -> None:
        self.mailbox = np.zeros(_CLAIMS + _LINE * MOST_BLOCKS, np.int64)
        self.mailbox[_HELPERS] = helpers

    def map_slabs(self, work: Callable[[Any], R], slabs: Sequence[Any]) -> Iterator[R]:
        """Yield the result for each slab of a target on disk, in order."""
        for slab in slabs:
            self.check_cancelled()
            yield work(slab)

    def check_cancelled(self) -> None:
        """Raise if the call that this thread works for is over."""

    def dismiss(self) -> None:
        """Tell the helpers to stop watching."""
        self.mailbox[_DISMISSED] = 1


ONE_THREAD = Threads()


def _do_block(stage: Array, number: Value, iteration: Value) -> Value:
    """Make all of a stage's calls on one panel after another, and return their status."""
    cuts, status = Array.at(stage[CUTS]), Variable(0)
    calls, last = stage.starting_at(ADDRESSES + stage[FLAGS]), cuts[number + 1]
    for first in loop(cuts[number], last, stage[PANEL]):
        block = Block(number, first, minimum(first + stage[PANEL], last), iteration)
        for c in loop(stage[CALLS]):
            status |= call_at(calls[2 * c], calls[2 * c + 1], block)
    return status


def _take_blocks(mailbox: Array, ticket: Value, member: Any) -> None:
    count, done = ticket % _TICKET_STEP, Variable(0)
    for turn in loop(count):
        number = (member * count // (mailbox[_HELPERS] + 1) + turn) % count
        claim = _CLAIMS + _LINE * number
        # A claim succeeds only while its stage is open, so what is read after it is that stage's.
        with (
            when(mailbox.atomically("load", claim) < ticket),
            when(mailbox.atomically("max", claim, ticket) < ticket),
        ):
            status = _do_block(Array.at(mailbox[_STAGE]), number, mailbox[_ITERATION])
            with when(status != 0):
                mailbox.atomically("or", _STATUS, status)
            done += 1
    with when(done > 0):
        mailbox.atomically("add", _DONE, done)


def _watch(mailbox: Array, place: int, known: Value) -> Value:
    """Wait a little for a word to change, and return it."""
    looks, now = Variable(0), Variable(mailbox.atomically("load", place))
    with repeat_while(lambda: (now == known) & (looks < _LOOKS)):
        now.set(mailbox.atomically("load", place))
        looks += 1
    with when(now == known):
        call(None, "pynmfr_yield")
    return now.get()


@kernel
def assist(mailbox: Array, member: Value, seen: Array) -> None:
    """Work as helper `member` until no stage has come for a while. `seen` keeps the last ticket."""
    patience = Variable(1)
    with repeat_while(lambda: (patience > 0) & (mailbox.atomically("load", _DISMISSED) == 0)):
        patience -= 1
        ticket = _watch(mailbox, _TICKET, seen[0])
        with when(ticket != seen[0]):
            seen[0] = ticket
            patience.set(_PATIENCE)
            _take_blocks(mailbox, ticket, member)


def lead(mailbox: Array, address: Value, iteration: Value) -> Value:
    """Do the stage at `address`, with any helpers, and return its status."""
    stage, status = Array.at(address), Variable(0)
    count = stage[BLOCKS]
    alone = (count == 1) | (mailbox[_HELPERS] == 0)
    with when(alone):
        for number in loop(count):
            status |= _do_block(stage, number, iteration)
    with when(~alone):
        mailbox[_STAGE], mailbox[_ITERATION] = address, iteration
        mailbox[_DONE] = mailbox[_STATUS] = 0
        ticket, done = (mailbox[_TICKET] // _TICKET_STEP + 1) * _TICKET_STEP + count, Variable(0)
        mailbox.atomically("max", _TICKET, ticket)
        _take_blocks(mailbox, ticket, 0)
        with repeat_while(lambda: done < count):
            done.set(_watch(mailbox, _DONE, done.get()))
        status.set(mailbox[_STATUS])
    return status
