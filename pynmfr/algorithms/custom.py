"""Solvers made of a user's Python functions, which see plain arrays and a plain model."""

from collections.abc import Callable, Iterator
from typing import Any

from pynmfr.algorithms.solver import Run, Solver
from pynmfr.arguments import bound
from pynmfr.errors import NMFTypeError
from pynmfr.kernels.factor import Integers
from pynmfr.models.fits import sample_groups
from pynmfr.models.standard import NMF, NMFstd

Function = Callable[..., Any]


class Custom(Solver):
    """Keeps the model as an object, which each call of the user's function replaces."""

    distance = "euclidean"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.current, self.matches_fixed = run.start.copy(), False

    def accept(self, result: Any) -> None:
        """Take what the user's function returned as the current model."""
        if not isinstance(result, NMF):
            raise NMFTypeError(f"An algorithm must return a model, not {type(result).__name__}.")
        self.current = result.fit.in_place_of(self.start, "An algorithm")

    def model(self) -> NMFstd:
        return self.current.copy()

    def groups(self) -> Integers:
        return sample_groups(self.current)


class WholeFunction(Custom):
    """``function(target, start)`` does the whole fit, which counts as one iteration."""

    def __init__(self, run: Run, function: Function, arguments: dict[str, Any]) -> None:
        super().__init__(run)
        self.function = bound(function, 2, arguments)

    def advance(self, done: int, upto: int) -> None:
        self.accept(self.function(self.target.matrix, self.current))

    def watch(self) -> Iterator[int]:
        yield 1


class Iterative(Custom):
    """``update(i, target, model)`` does one iteration."""

    def __init__(
        self, run: Run, update: Function, on_init: Function | None, arguments: dict[str, Any]
    ) -> None:
        super().__init__(run)
        self.update = bound(update, 3, arguments)
        if on_init:
            self.accept(bound(on_init, 2, arguments)(self.target.matrix, self.current))

    def advance(self, done: int, upto: int) -> None:
        for i in range(done + 1, upto + 1):
            self.run.pulse()
            self.accept(self.update(i, self.target.matrix, self.current))
