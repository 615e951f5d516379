"""Whether anybody is there to read about progress, and the one bar that shows it."""

import sys
import threading
import time
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self

from tqdm import tqdm

_SECONDS_BEFORE_BAR, _SECONDS_BETWEEN_TICKS = 1.0, 0.25
_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
_ENDLESS = 2**53  # so many steps stand for no limit


def is_watched() -> bool:
    """Tell whether this process runs in a notebook or a terminal."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class _Bar:
    """It appears once the work has taken a while, and its clock runs even if no step ends."""

    def __init__(self, name: str, verbose: bool) -> None:
        self._name, self._verbose = name, verbose
        self._due = time.monotonic() + (0 if verbose else _SECONDS_BEFORE_BAR)
        self._share, self._count = 0.0, ""
        self._line: tqdm[Any] | None = None
        self._drawing, self._closed = threading.Lock(), threading.Event()
        self._draw()
        self._clock = threading.Thread(target=self._tick, name="pynmfr-progress", daemon=True)
        self._clock.start()

    def _tick(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_TICKS):
            self._draw()

    def _draw(self) -> None:
        if time.monotonic() < self._due:
            return
        with self._drawing:
            if self._line is None:
                self._line = tqdm(
                    total=1,
                    initial=self._share,
                    desc=self._name,
                    bar_format=_FORMAT,
                    leave=self._verbose,
                    miniters=0,
                    smoothing=0,
                )
            self._line.set_postfix_str(self._count, refresh=False)
            self._line.update(max(self._share - self._line.n, 0))

    def show(self, share: float, count: str) -> None:
        """Fill the bar up to `share`, and write any `count` of steps beside it."""
        self._share, self._count = max(share, self._share), count or self._count
        self._draw()

    def close(self) -> None:
        self._closed.set()
        self._clock.join()
        if self._line is not None:
            self._line.close()


_shown: "ContextVar[Progress | None]" = ContextVar("shown", default=None)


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
        if not self._outer and self.name and (self.verbose or is_watched()):
            self._outer = _Bar(self.name, self.verbose)
        self._token = _shown.set(self if self._outer else None)
        self.update(0)
        return self

    def __exit__(self, *_: object) -> None:
        _shown.reset(self._token)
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
