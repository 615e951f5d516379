"""Runs of a user's Python functions, which see plain arrays and a plain model."""

from collections.abc import Callable
from typing import Any

from pynmfr.errors import NMFTypeError
from pynmfr.kernels.clusters import by_first_appearance
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.results.fits import sample_groups
from pynmfr.solvers.run import Run


class UsersRun(Run):
    """Keeps the model as an object, which each call of the user's function replaces."""

    update: Callable[[int, Any, NMFstd], Any]

    def load(self, w: Any, h: Any) -> None:
        self.current = self.start.copy()

    def accept(self, result: Any) -> None:
        """Take what the user's function returned as the current model."""
        if not isinstance(result, NMF):
            raise NMFTypeError(f"An algorithm must return a model, not {type(result).__name__}.")
        self.current = result.fit.in_place_of(self.start, "An algorithm")

    def advance(self, done: int, upto: int) -> None:
        for i in range(done + 1, upto + 1):
            self.threads.check_cancelled()
            self.accept(self.update(i, self.target.matrix, self.current))

    def model(self) -> NMFstd:
        return self.current.copy()

    def partition(self) -> bytes:
        return by_first_appearance(sample_groups(self.current)).tobytes()
