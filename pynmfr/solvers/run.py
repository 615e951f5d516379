"""The state of one run: what a method builds its steps from, and what the loop advances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.clusters import find_strongest, renumber
from pynmfr.kernels.factor import Factor, divide, multiply, rescale
from pynmfr.kernels.jit import Call
from pynmfr.kernels.multiplicative import Attraction
from pynmfr.kernels.program import Program, Steps, set_flag
from pynmfr.kernels.sums import NO_SUMS, Sums, totals
from pynmfr.kernels.sweep import Operand, product_for
from pynmfr.kernels.threads import ONE_THREAD, Threads
from pynmfr.models.standard import NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.solvers.imputation import Prior
from pynmfr.solvers.penalties import Penalty, no_penalties
from pynmfr.target.target import Target

if TYPE_CHECKING:
    from pynmfr.solvers.losses import Loss


@dataclass
class Hooks:
    """What a method may ask for beside its steps."""

    before_first: Callable[[], object] | None = None  # not called if there is no iteration
    # For a kernel that interrupts the iteration i: returns how many then count as done.
    on_interruption: Callable[[int], int] = lambda i: i
    # Decides when to stop, as a `StopRule` does, for a method that takes no other rule.
    watch: Callable[[], Iterator[int]] | None = None
    # Each is called with the iterations done, at the end of every `stretch`. It may change
    # settings that the steps read, and the scale of components.
    reviews: list[Callable[[int], object]] = field(default_factory=list)
    after_last: list[Callable[[], object]] = field(default_factory=list)
    resolved: dict[str, Any] = field(default_factory=dict)  # arguments that the data decide
    misc: dict[str, Any] = field(default_factory=dict)  # for the model
    normalise: bool = False  # whether the result's free columns of W are to sum to `column_sum`
    rescale: bool = False  # whether they are scaled so after each iteration too
    given_up: bool = False


def stretch(done: int, shortest: int = 10) -> int:
    """Return the iterations until the next look at a run. They grow, so that looking is cheap."""
    return max(shortest, done // 8)


class Run:
    """One run of a method on a target.

    Parameters
    ----------
    target, start
        V, and the model to start from.
    threads : Threads
        Those that share the run.
    literal : bool
        Apply the formulas as written, even to tiny data, empty rows and fixed terms.

    Attributes
    ----------
    V : Storage
    W, H : Factor
    unit, loss_unit : float
        The units in which V and the objective are measured; see `scale`.
    column_sum : float
        What free columns of W are scaled to: beside fixed ones their mean sum, so that the rows
        of H can be compared, and otherwise 1.
    prior : Prior or None
        What holds the estimates of missing cells; see `imputation`.
    penalties, score, loss_size, steps
        What `NMFStrategy.begin` fills in from the method.
    """

    def __init__(
        self, target: Target, start: NMFstd, threads: Threads = ONE_THREAD, literal: bool = False
    ) -> None:
        self.target, self.start, self.threads, self.literal = target, start, threads, literal
        self.V, self.hooks = target.storage, Hooks()
        self.unit = self.loss_unit = 1.0
        self.penalties: Callable[[], tuple[Penalty, Penalty]] = no_penalties
        self.score: Callable[[NMFstd], float] = lambda _: np.nan
        self.loss_size = 0.0
        self.prior: Prior | None = None
        self.steps: Steps = None
        self.done, self._next_review = 0, stretch(0)
        fixed = start.w[:, start.bterms.positions]
        self._beside_fixed = bool(fixed.any()) and not literal
        self.column_sum = float(fixed.sum()) / fixed.shape[1] if self._beside_fixed else 1.0
        self.load(start.w, start.h)

    def load(self, w: Floats, h: Floats) -> None:
        """Lay out the factors. A component beyond the model's rank is its offset, and is fixed."""
        self.W, self.H = self.target.factors(w, h)
        rank = self.start.shape[2]
        for factor, name in (self.W, "W"), (self.H, "H"):
            factor.free[:rank], factor.free[rank:] = self.start.free(name), False

    def penalty_on(self, X: Factor) -> Penalty:
        return self.penalties()[X is not self.W]

    def longer_first(self) -> tuple[Factor, Factor]:
        """Return the factors in the order in which their two steps share one pass over V."""
        return (self.W, self.H) if self.W.length >= self.H.length else (self.H, self.W)

    def over_missing(self, X: Factor, Y: Factor, operand: Operand) -> Sums:
        """Form the product for X over the missing cells, taken as ones, if they are listed."""
        pattern = self.target.missing_storage
        return NO_SUMS if pattern is None else product_for(pattern, X, Y, operand, "missing")

    def over_known(self, X: Factor, Y: Factor, operand: Operand) -> Sums:
        """Do the same over the known cells, if those are listed instead."""
        pattern = self.target.known_storage
        return NO_SUMS if pattern is None else product_for(pattern, X, Y, operand, "known")

    def attraction(self, X: Factor, Y: Factor, loss: "Loss") -> tuple[Steps, Attraction | None]:
        """Return the steps to the prior's slope in X, and that slope, if there is a prior."""
        if not (prior := self.prior):
            return None, None
        pull, push = (part(X, Y, X is not self.W, loss) for part in (prior.pull, prior.push))
        return (pull, push), Attraction(prior.strength, pull.out, push.out)

    def forget_products(self) -> Steps:
        """Return the steps that must follow any change to a factor other than by a `step`."""
        return set_flag((self.H if self.W.long else self.W).ready, 0)

    @cached_property
    def _program(self) -> Program:
        if not (self._beside_fixed or self.hooks.rescale):
            return Program(self.steps, self.threads)
        sums, chosen = totals(self.W), self.W.free & self.H.free
        rescaling = [
            rescale(X, sums.out, chosen, how, self.column_sum)
            for X, how in ((self.W, divide), (self.H, multiply))
        ]
        return Program((self.steps, sums, rescaling, self.forget_products()), self.threads)

    def advance(self, done: int, upto: int) -> None:
        """Do the iterations numbered from ``done + 1`` to `upto`."""
        if not self.done and self.hooks.before_first:
            self.hooks.before_first()
        self.done = upto
        while done < upto:
            pause = min(upto, self._next_review) if self.hooks.reviews else upto
            while (interrupted := self._program.run(done, pause)) is not None:
                done = self.hooks.on_interruption(interrupted)
            if (done := pause) == self._next_review:
                self._next_review += stretch(done)
                for review in self.hooks.reviews:
                    review(done)

    def go_to(self, iteration: int) -> None:
        """Advance a run that only prepares another, a little at a time so that Ctrl-C is heard."""
        while self.done < iteration:
            self.threads.check_cancelled()
            self.advance(self.done, min(self.done + 5, iteration))

    @property
    def parameters(self) -> int:
        """The number of loadings that the fit is free to choose."""
        (n, p), W, H = self.target.shape, self.W.free, self.H.free
        return int(n * W.sum() + p * H.sum() - (W & H).sum() ** 2)

    @property
    def freedom(self) -> float:
        """The share of the noise that is left in the residuals: the parameters take up the rest."""
        return 1 - self.parameters / self.target.known

    def as_product(self) -> tuple[Floats, Floats]:
        """Return W and H as they stand, each with an item's loadings side by side in memory."""
        return np.ascontiguousarray(self.W.items.T), np.asfortranarray(self.H.items)

    def finish(self) -> bool:
        """Do what is left after the last iteration, and tell whether there was anything."""
        for task in self.hooks.after_last:
            task()
        return bool(self.hooks.after_last)

    def model(self) -> NMFstd:
        """Return a copy of the current model."""
        rank = self.start.shape[2]
        W, H = self.W.items[:rank].T.copy(), self.H.items[:rank].copy()
        if self.hooks.normalise and self.done:
            excess = self.W.values.sum(axis=1) / self.column_sum
            excess[~(self.W.free & self.H.free & (excess > 0))] = 1
            W, H = W / excess, H * excess[:, None]
        model = self.start.with_factors(W, H)
        model.misc.pop("outliers", None)  # those of a start say nothing about this run
        model.misc |= self.hooks.misc
        if isinstance(model, NMFOffset) and self.W.rank > rank:
            model.baseline = self.W.items[rank].copy()
        return model

    def objective(self) -> float:
        """Score the current model."""
        return self.score(self.model())

    @cached_property
    def _clustering(self) -> tuple[list[Call], Integers]:
        labels, numbers = np.zeros(self.H.length, np.int64), np.zeros(self.H.rank, np.int64)
        calls = (
            find_strongest(self.H.values, self.H.free, labels),
            renumber(labels, numbers, labels),
        )
        return list(calls), labels

    def partition(self) -> bytes:
        """Cluster the samples by their strongest free component. Equal partitions compare equal."""
        calls, labels = self._clustering
        for call in calls:
            call.run()
        return labels.tobytes()
