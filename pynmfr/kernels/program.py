"""An iteration as a list of steps, which compiled code repeats without returning to Python.

Each kernel is compiled once, on its own, and called by its address. So a new method, which only
lists kernels in a new order, has nothing to compile.
"""

from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pynmfr.common.types import Integers
from pynmfr.kernels.jit import Array, Call, Variable, address_of, finish, kernel, loop, when
from pynmfr.kernels.threads import ADDRESSES, FLAGS, ONE_THREAD, Threads, lead

_ONE_BLOCK = np.arange(2)


class Stage(NamedTuple):
    """Calls for each block between `cuts`. Threads share the blocks, and wait for the last."""

    calls: Sequence[Call]
    cuts: Integers = _ONE_BLOCK
    panel: int = 2**40  # all the calls finish with so many items before they begin the next ones
    skipped_by: tuple[Integers, ...] = ()  # flags, each an array of one integer

    def words(self) -> "array[int]":
        """Describe the stage to compiled code, in the order that `threads` reads."""
        calls, cuts, panel, flags = self
        words = [address_of(cuts), len(cuts) - 1, panel, len(flags), len(calls)]
        words += map(address_of, flags)
        for call in calls:
            words += call.entry, call.address
        return array("q", words)


class InPython(NamedTuple):
    """A step that is not compiled: a function of the run's threads and the iteration's number."""

    function: Callable[[Threads, int], object]
    skipped_by: tuple[Integers, ...] = ()


Steps: TypeAlias = "Stage | InPython | Call | Iterable[Steps] | None"


def _flattened(steps: Steps) -> list[Stage | InPython]:
    if isinstance(steps, (Stage, InPython)):
        return [steps]
    if isinstance(steps, Call):
        return [Stage([steps])]
    flat = []
    for part in steps or ():
        flat += _flattened(part)
    return flat


def unless(flag: Integers, steps: Steps) -> Steps:
    """Skip the steps whenever `flag`, an array of one integer, is set."""
    return [step._replace(skipped_by=(flag, *step.skipped_by)) for step in _flattened(steps)]


@kernel
def set_flag(flag: Array, value: Any) -> None:
    flag[0] = value


@kernel
def _repeat(mailbox: Array, stages: Array, span: Array) -> None:
    for iteration in loop(span[0] + 1, span[1] + 1):
        span[0] = iteration
        for s in loop(stages.shape[0]):
            stage, flags = Array.at(stages[s]), Variable(0)
            for f in loop(stage[FLAGS]):
                flags |= Array.at(stage[ADDRESSES + f])[0]
            with when(flags == 0):
                status = lead(mailbox, stages[s], iteration)
                with when(status != 0):
                    finish(status)


class _Compiled:
    """Stages that follow each other with no Python between them."""

    def __init__(self, stages: Iterable[Any], threads: Threads) -> None:
        self.stages, self.span = list(stages), np.zeros(2, np.int64)
        self.words = [stage.words() for stage in self.stages]
        addresses = np.array([words.buffer_info()[0] for words in self.words], np.int64)
        self.call = _repeat(threads.mailbox, addresses, self.span)

    def run(self, done: int, upto: int) -> int | None:
        self.span[0], self.span[1] = done, upto
        return None if self.call.run() else int(self.span[0])


class Program:
    """Steps that are ready to be run, again and again."""

    def __init__(self, steps: Steps, threads: Threads = ONE_THREAD) -> None:
        self.threads = threads
        self.parts: list[Any] = []
        for kind, group in groupby(_flattened(steps), type):
            alike = list(group)
            self.parts += [_Compiled(alike, threads)] if kind is Stage else alike

    def run(self, done: int = 0, upto: int = 1) -> int | None:
        """Do the iterations from ``done + 1`` to `upto`. If a kernel interrupts one, return it."""
        if len(self.parts) == 1 and isinstance(self.parts[0], _Compiled):
            return self.parts[0].run(done, upto)
        for i in range(done + 1, upto + 1):
            for part in self.parts:
                if isinstance(part, _Compiled):
                    if part.run(i - 1, i) is not None:
                        return i
                elif not any(flag[0] for flag in part.skipped_by):
                    part.function(self.threads, i)
        return None
