"""Whether anybody is there to read about progress, and the one bar that shows it."""

import sys
from contextvars import ContextVar
from typing import Any, Self

from tqdm import tqdm

_SECONDS_BEFORE_BAR = 1.0
_BAR = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
_WITHOUT_END = "{desc}: [{elapsed}{postfix}]"


def is_watched() -> bool:
    """Tell whether this process runs in a notebook or a terminal."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


_shown: "ContextVar[Progress | None]" = ContextVar("shown", default=None)


class Progress:
    """The steps of some work, counted inside a ``with`` block.

    Only the outermost work has a bar. Work inside it fills the step that is under way, so a
    function that fits many times counts its own steps, and its fits move the bar between them.

    Parameters
    ----------
    total : int
        The number of steps.
    name, unit : str
        Of the function and of its steps. Work without a name never has a bar of its own.
    verbose : bool
        Show the bar at once and leave it, even in a log.
    """

    def __init__(self, total: int, name: str = "", unit: str = "", verbose: bool = False) -> None:
        self.total, self.name, self.unit, self.verbose = total, name, unit, verbose
        self.done = 0
        self._bar: tqdm[Any] | None = None

    def __enter__(self) -> Self:
        self._outer = _shown.get()
        if not self._outer and self.name and self.total and (self.verbose or is_watched()):
            has_end = self.total < 2**53
            self._bar = tqdm(
                total=self.total if has_end else None,
                desc=self.name,
                bar_format=_BAR if has_end else _WITHOUT_END,
                delay=0 if self.verbose else _SECONDS_BEFORE_BAR,
                leave=self.verbose,
                miniters=0,
                smoothing=0,
            )
        self._token = _shown.set(self if self._outer or self._bar is not None else None)
        return self

    def __exit__(self, *_: object) -> None:
        _shown.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def update(self, steps: int = 1) -> None:
        """Count finished steps. With 0, only the clock moves."""
        self.done += steps
        self._show(0)

    def _show(self, share_of_step: float) -> None:
        position = min(self.done + share_of_step, self.total)
        if self._outer:
            self._outer._show(position / max(self.total, 1))
        elif self._bar is not None:
            if self.unit:
                of_total = f"/{self.total}" * bool(self._bar.total)
                self._bar.set_postfix_str(f"{self.done}{of_total} {self.unit}", refresh=False)
            self._bar.update(max(position - self._bar.n, 0))
