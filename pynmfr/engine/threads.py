"""The threads of one call, which share out either its runs or the blocks of its target."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, Self, TypeVar

import numpy as np

from pynmfr.engine.options import available_cores
from pynmfr.kernels.threads import Threads, assist

T = TypeVar("T")
R = TypeVar("R")
_IDLE_SECONDS = 0.001  # how long a helper thread sleeps when it has found no work


class ThreadPool(Threads):
    """A pool that lives for one call, and is gone when that call returns or is interrupted.

    Parameters
    ----------
    threads : int or None
        The most to use; None for all the cores.
    runs, blocks : int
        How many runs there are to do, and how many blocks the target has.
    streamed : bool
        Whether the blocks are slabs that Python reads, and not a kernel's own.
    """

    def __init__(self, threads: int | None, runs: int, blocks: int, streamed: bool = False) -> None:
        cores = available_cores() if max(runs, blocks) > 1 and threads != 1 else 1
        self.size = min(threads or cores, cores, max(runs, blocks))
        # Whole runs need no waiting between threads, so threads take runs if there are enough.
        self.shares_runs = self.size > 1 and (
            runs >= 4 * self.size or runs % self.size == 0 or blocks < self.size
        )
        self._pool = ThreadPoolExecutor(self.size, "pynmfr")
        self._closed = threading.Event()
        self._helpers = 0 if self.shares_runs or streamed else self.size - 1
        super().__init__(self._helpers)

    def _assist(self, helper: int) -> None:
        watch = assist(self.mailbox, helper, np.zeros(1, np.int64))
        while not self._closed.is_set():
            watch.run()
            self._closed.wait(_IDLE_SECONDS)

    def __enter__(self) -> Self:
        for helper in range(1, self._helpers + 1):
            self._pool.submit(self._assist, helper)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self.dismiss()
        self._pool.shutdown(cancel_futures=True)

    def check_cancelled(self) -> None:
        if self._closed.is_set():
            raise CancelledError

    def cpu_time(self) -> float:
        """Read the processor clock that covers one run."""
        return time.thread_time() if self.shares_runs or self.size == 1 else time.process_time()

    def map_slabs(self, work: Callable[[Any], R], slabs: Sequence[Any]) -> Iterator[R]:
        if self.size > 1 and not self.shares_runs:
            return self._pool.map(work, slabs)
        return super().map_slabs(work, slabs)

    def map_runs(self, work: Callable[[T], R], runs: Iterable[T]) -> Iterator[R]:
        """Yield results as they arrive.

        Only a few runs are under way or waiting, so memory does not grow with their number.
        """
        waiting = iter(runs)
        pending: set[Future[R]] = set()
        while True:
            room = 2 * self.size - len(pending)
            pending |= {self._pool.submit(work, run) for run in islice(waiting, room)}
            if not pending:
                return
            # On Windows, Ctrl-C cannot interrupt a wait without a limit.
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_COMPLETED)
            while done:
                yield done.pop().result()
