"""What an algorithm must provide, and the state that one run of it owns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from pynmfr.kernels.crew import ALONE, Board
from pynmfr.kernels.factor import Factor, Floats, Integers, raise_to, strongest, totals
from pynmfr.kernels.sweep import DIVERGENCE, SQUARES
from pynmfr.models.standard import NMFstd
from pynmfr.models.streaming import Mapper
from pynmfr.models.target import Target

DEFAULT_MAX_ITER = 2000  # as in R
MAX_ITER_TO_SETTLE = 10_000  # for the methods that run until their components stand still
_LIFT = 1e-9  # of a factor's largest entry
# What an algorithm may support.
FIXED, SPARSE, MISSING = "fixed terms", "a sparse target", "missing cells"
STREAMED = "a target outside memory"  # without this, such a target is read whole


@dataclass(frozen=True)
class Run:
    """What a solver starts from."""

    target: Target
    start: NMFstd
    mapper: Mapper = map  # runs the slabs of a target on disk
    board: Board = field(default_factory=lambda: ALONE)  # of the threads that share the run
    pulse: Callable[[], None] = lambda: None  # raises once the user has interrupted
    literal: bool = False  # apply the formulas as written, even to tiny data and empty rows


def distance(target: Target, W: Factor, H: Factor, name: str, mapper: Mapper = map) -> float:
    """Return the "KL" divergence, or the "euclidean" objective: half the sum of squares."""
    if name == "KL":
        return target.loss(W, H, DIVERGENCE, mapper)
    return target.loss(W, H, SQUARES, mapper) / 2


def loss_size(target: Target, name: Any) -> float:
    """Return the size of the sums that make up an objective, leaving out any huge cells."""
    total = target.typical_total
    return total if name == "KL" else total**2 / max(target.nonzeros, 1)


class Solver(ABC):
    """One run of an algorithm: it sets up buffers, iterates, and scores the fit.

    The keyword arguments of a subclass's constructor are the algorithm's own arguments.
    """

    distance: ClassVar[str]  # "KL", "euclidean", or the name of the solver's own objective
    model_class: ClassVar[type[NMFstd]] = NMFstd
    stop: ClassVar[Any] = "connectivity"  # the default rule; None if only `watch` may decide
    max_iter: ClassVar[int] = DEFAULT_MAX_ITER
    signed: ClassVar[bool] = False  # whether V may have negative cells
    supports: ClassVar[frozenset[str]] = frozenset({FIXED, SPARSE, MISSING, STREAMED})

    def __init__(self, run: Run) -> None:
        self.run, self.target, self.start = run, run.target, run.start
        self.V = run.target.storage(run.mapper)
        self.W, self.H = run.target.factors(*self.initial_factors(), run.board)
        rank = run.start.shape[2]
        for factor, name in (self.W, "W"), (self.H, "H"):
            factor.free[:rank], factor.free[rank:] = run.start.free(name), False
        self.scale = 1.0  # the unit in which V is measured
        self.resolved: dict[str, Any] = {}  # arguments whose value depends on the data
        self.given_up = self.begun = False
        self.normalises = False  # whether the free columns of the final W sum to `column_sum`
        # Beside fixed columns of W, the free ones get the same sum, so that rows of H compare.
        fixed = run.start.w[:, ~run.start.free("W")]
        self.matches_fixed = fixed.any() and not run.literal
        self.column_sum = fixed.sum() / fixed.shape[1] if self.matches_fixed else 1.0

    def iterate(self, done: int, upto: int) -> None:
        """Do `advance`, keeping the free columns of W on the scale of any fixed ones."""
        self.begun = True
        if not self.matches_fixed:
            return self.advance(done, upto)
        W, H = self.W, self.H
        for i in range(done, upto):
            self.advance(i, i + 1)
            excess = totals(W) / self.column_sum
            chosen = W.free & H.free & (excess > 0)
            W.values[chosen] /= excess[chosen, None]
            H.values[chosen] *= excess[chosen, None]
            W.ready[0] = H.ready[0] = False

    @abstractmethod
    def advance(self, done: int, upto: int) -> None:
        """Do the iterations numbered from ``done + 1`` to `upto`."""

    def objective(self) -> float:
        """Score the current factors."""
        return distance(self.target, self.W, self.H, self.distance, self.run.mapper)

    @classmethod
    def coef_penalty(cls, rank: int, arguments: dict[str, Any]) -> tuple[Floats | float, float]:
        """Return Q and c of the penalty ``h @ Q @ h / 2 + c * sum(h)`` on each sample."""
        return 0.0, 0.0

    @property
    def loss_unit(self) -> float:
        """The unit in which the objective is measured."""
        return self.scale if self.distance == "KL" else self.scale**2

    def watch(self) -> Iterator[int]:
        """Decide when to stop, as a `StopRule` does, if `stop` is None."""
        raise NotImplementedError

    def initial_factors(self) -> tuple[Floats, Floats]:
        """Return W and H; components beyond the model's rank count as fixed."""
        return self.start.w, self.start.h

    def model(self) -> NMFstd:
        """Return a copy of the current model."""
        n, p, rank = self.start.shape
        W, H = self.W.values[:rank, :n].T.copy(), self.H.values[:rank, :p].copy()
        if self.normalises and self.begun:
            excess = W.sum(axis=0) / self.column_sum
            excess[~(self.W.free & self.H.free & (excess > 0))] = 1
            W, H = W / excess, H * excess[:, None]
        return self.start.with_factors(W, H)

    def groups(self) -> Integers:
        """Give each sample the position of its strongest free component."""
        return strongest(self.H.values, self.H.length, self.H.free)

    def call(self, iterations: Any, *arguments: Any) -> Any:
        """Run a kernel of whole iterations, interpreted unless V is in memory."""
        function = iterations.py_func if self.target.streamed else iterations
        return function(self.V, self.W, self.H, *arguments)

    def lift_zeros(self) -> None:
        """If zeros in the start leave a positive cell unfitted, as nndsvd's can, raise them.

        No multiplicative step could, and the divergence would stay infinite.
        """
        factors = self.W, self.H
        if self.run.literal or all(X.values[:, : X.length].all() for X in factors):
            return
        if self.objective() == np.inf:
            for X in factors:
                raise_to(X._replace(unit=np.ones(len(X.unit))), _LIFT * X.values.max())

    def measure_in(self, scale: float) -> None:
        """Take V to be measured in units of `scale`, so that no fixed floor swamps it.

        This is the same as fitting ``V / scale``, but needs no copy of V. H carries the
        unit, and W is brought near 1, except in components whose H is fixed.
        """
        if self.run.literal or not scale:
            return
        self.scale, W, H = scale, self.W, self.H
        H.unit[H.free], W.unit[~H.free] = scale, scale
        peaks = W.values.max(axis=1, keepdims=True)
        peaks[(peaks[:, 0] == 0) | ~W.free | ~H.free] = 1
        W.values[:] /= peaks
        H.values[:] *= peaks
