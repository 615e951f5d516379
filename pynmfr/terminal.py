"""Whether anybody is there to read about progress, and the one bar that shows it."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, Self

from tqdm import tqdm

_SECONDS_BEFORE_BAR, _SECONDS_BETWEEN_TICKS = 1.0, 0.25
_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
_ENDLESS = 2**53  # so many steps stand for no limit
_shown: "ContextVar[Progress | None]" = ContextVar("shown", default=None)


class _Line(tqdm):  # type: ignore[type-arg]
    """The line of a bar, without two traces that tqdm leaves in a process.

    Those are a thread that never ends, and a lock that settles how `multiprocessing` starts.
    """

    monitor_interval = 0


def _begin_process() -> None:
    """Own no bar and hold no lock. A forked child lacks the thread that draws its parent's."""
    _shown.set(None)
    _Line.set_lock(threading.RLock())


_begin_process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_begin_process)


def is_watched() -> bool:
    """Tell whether standard error is a terminal or a notebook's cell."""
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return True
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()  # a stand-in may only write


def _is_worker() -> bool:
    """Tell whether this is one of several threads or processes, whose bars would collide."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    return not is_main_thread or multiprocessing.parent_process() is not None


def above_bar() -> AbstractContextManager[Any]:
    """Take any bar off its line while other text is written."""
    return _Line.external_write_mode(sys.stderr)


def say(message: str) -> None:
    """Write a line to standard error, above any bar."""
    with above_bar():
        print(message, file=sys.stderr)


class _Bar:
    """It appears once the work has taken a while, and its clock runs even if no step ends.

    Only its own thread draws it, so Ctrl-C cannot leave it half drawn, or its lock held.
    """

    def __init__(self, name: str, verbose: bool) -> None:
        self._name, self._verbose = name, verbose
        self._due = time.monotonic() + (0 if verbose else _SECONDS_BEFORE_BAR)
        self._share, self._count = 0.0, ""
        self._closed = threading.Event()
        self.clock = threading.Thread(target=self._draw, name="pynmfr-progress", daemon=True)

    def _draw(self) -> None:
        if (delay := self._due - time.monotonic()) > 0 and self._closed.wait(delay):
            return
        style: dict[str, Any] = {"bar_format": _FORMAT, "leave": self._verbose, "smoothing": 0}
        with _Line(desc=self._name, total=1, initial=self._share, **style) as line:
            is_last = False
            while not is_last:
                is_last = self._closed.wait(_SECONDS_BETWEEN_TICKS)
                line.n = self._share
                line.set_postfix_str(self._count)

    def show(self, share: float, count: str) -> None:
        """Fill the bar up to `share`, and write any `count` of steps beside it."""
        self._share, self._count = max(share, self._share), count or self._count

    def close(self) -> None:
        self._closed.set()
        if time.monotonic() >= self._due and self.clock.is_alive():  # else nothing was drawn
            self.clock.join()


class Progress:
    """The steps of some work, counted inside a ``with`` block.

    Only the outermost work has a bar. Work inside it fills the step that is under way, so a
    function that fits many times counts its own steps, and its fits move the bar between them.

    Parameters
    ----------
    steps : int or sequence of float
        The number of equal steps, or the share of the time that each is expected to take.
    name : str
        Of the function. Work without a name never has a bar of its own.
    unit : str
        Of the steps. The bar counts those of the outermost work that has a unit.
    verbose : bool
        Show the bar at once and leave it, even in a log.
    """

    def __init__(
        self, steps: int | Sequence[float], name: str = "", unit: str = "", verbose: bool = False
    ) -> None:
        self.shares = steps if isinstance(steps, Sequence) else None
        self.total = len(steps) if isinstance(steps, Sequence) else steps
        self.name, self.unit, self.verbose = name, unit, verbose
        self.done = 0

    def __enter__(self) -> Self:
        self._outer: Progress | _Bar | None = _shown.get()
        if not self._outer and self.name and (self.verbose or (is_watched() and not _is_worker())):
            self._outer = _Bar(self.name, self.verbose)
        try:
            _shown.set(self if self._outer else None)
            self.update(0)
            if isinstance(self._outer, _Bar):
                self._outer.clock.start()
        except BaseException:  # Ctrl-C while the thread starts, after which nobody would stop it
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        _shown.set(self._outer if isinstance(self._outer, Progress) else None)
        if isinstance(self._outer, _Bar):
            self._outer.close()

    def update(self, steps: int = 1) -> None:
        """Count finished steps."""
        self.done += steps
        self.show(0, "")

    def show(self, share_of_step: float, count: str) -> None:
        """Pass on how far this work is, given that of the work inside it, and its `count`."""
        if not (self._outer and self.total):
            return
        if self.shares:
            under_way = sum(self.shares[self.done : self.done + 1])
            share = sum(self.shares[: self.done]) + share_of_step * under_way
        else:
            share = (self.done + share_of_step) / self.total
        has_end = self.total < _ENDLESS
        if self.unit:
            count = f"{self.done}{f'/{self.total}' * has_end} {self.unit}"
        self._outer.show(min(share, 1) if has_end else 0, count)
