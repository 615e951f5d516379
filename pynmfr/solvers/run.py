"""The state of one run: what a method builds its steps from, and what the loop advances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFValueError
from pynmfr.kernels.clusters import find_strongest, renumber
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.jit import Call
from pynmfr.kernels.multiplicative import Attraction
from pynmfr.kernels.program import Program, Steps, set_flag
from pynmfr.kernels.rank_one import RankOne
from pynmfr.kernels.sums import NO_SUMS, Sums
from pynmfr.kernels.sweep import Operand, product_for, step
from pynmfr.kernels.terms import Terms
from pynmfr.kernels.threads import ONE_THREAD, Threads
from pynmfr.models.standard import NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.solvers.imputation import Prior
from pynmfr.solvers.penalties import Penalties, Penalty, no_penalties
from pynmfr.solvers.scale import Scale
from pynmfr.target.target import Target

if TYPE_CHECKING:
    from pynmfr.solvers.losses import Loss
    from pynmfr.solvers.strategy import NMFStrategy


@dataclass
class Hooks:
    """What a method may ask for beside its steps, in the order in which a run comes to them."""

    before_first: Callable[[], object] | None = None  # not called if there is no iteration
    # For a kernel that interrupts the iteration i: returns how many then count as done.
    on_interruption: Callable[[int], int] = lambda i: i
    review: Callable[[], object] | None = None  # comes first in each of `Run._review`
    # Decides when to stop, as a `StopRule` does, for a method that takes no other rule.
    watch: Callable[[], Iterator[int]] | None = None
    after_last: Callable[[], object] | None = None


def stretch(done: int, shortest: int = 10) -> int:
    """Return the iterations until a run is next checked. They grow, so that checks cost little."""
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
        The units in which V and the objective are measured; see `units`.
    scale : Scale
        How each component's size is shared between W and H.
    resolved, misc : dict
        The arguments that the data decide, for the fit's `parameters`; and notes for its model.
    changed : ndarray
        A flag that each review sets, since it may change the objective. A step may clear it.
    prior : Prior or None
        What holds the estimates of missing cells; see `imputation`.
    strategy, arguments, loss, penalties, score, loss_size, steps
        What `NMFStrategy.begin` and the method fill in.
    """

    strategy: "NMFStrategy"
    arguments: dict[str, Any]
    loss: "Loss"

    def __init__(
        self, target: Target, start: NMFstd, threads: Threads = ONE_THREAD, literal: bool = False
    ) -> None:
        self.target, self.start, self.threads, self.literal = target, start, threads, literal
        self.V, self.hooks = target.storage, Hooks()
        self.unit = self.loss_unit = 1.0
        self.penalties: Callable[[], Penalties] = no_penalties
        self.score: Callable[[NMFstd], float] = lambda _: np.nan
        self.loss_size = 0.0
        self.prior: Prior | None = None
        self.steps: Steps = None
        self._asked: list[Factor] = []  # the factors whose penalties some step has asked for
        self.done, self._next_review = 0, stretch(0)
        self.resolved: dict[str, Any] = {}
        self.misc: dict[str, Any] = {}
        self.given_up, self.changed = False, np.zeros(1, np.int64)
        self.scale = Scale(start.w[:, [] if literal else start.bterms.positions])
        self.load(start.w, start.h)

    def load(self, w: Floats, h: Floats) -> None:
        """Lay out the factors. A component beyond the model's rank is its offset, and is fixed."""
        self.W, self.H = self.target.factors(w, h)
        rank = self.start.shape[2]
        for factor, name in (self.W, "W"), (self.H, "H"):
            factor.free[:rank], factor.free[rank:] = self.start.free(name), False

    def close(self) -> None:
        """Let go of the target now. The steps refer back to the run, so Python would wait."""
        vars(self).clear()

    def penalty_on(self, X: Factor) -> Penalty:
        return self.penalties()[X is not self.W]

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        """Return the steps to the penalty's terms, and those, for a step that keeps X >= 0."""
        if (penalty := self.penalty_on(X)).signed:
            raise NMFValueError(
                "This method keeps its factors non-negative, so none can be signed."
            )
        if X not in self._asked:
            self._asked.append(X)
            penalty.prepare(self, X)
        return penalty.terms(X)

    def step(
        self, X: Factor, Y: Factor, rule: Call, operand: Operand, ahead: bool, terms: int = 1
    ) -> Steps:
        """Update X as `kernels.sweep.step` does, and then enforce any constraint on it."""
        after = self.penalty_on(X).after(X)
        return step(self.V, X, Y, rule, operand, ahead and not after, terms), after

    def require_penalties_used(self, method: str) -> None:
        """Refuse steps that have not asked for a penalty, and so would not lower it."""
        for X, name in (self.W, "W"), (self.H, "H"):
            if self.penalty_on(X) and X not in self._asked:
                raise NMFValueError(f"The steps of {method} cannot honour a penalty on {name}.")

    def longer_first(self) -> tuple[Factor, Factor]:
        """Return the factors in the order in which their two steps share one pass over V."""
        return (self.W, self.H) if self.W.length >= self.H.length else (self.H, self.W)

    def over_missing(self, X: Factor, Y: Factor, operand: Operand) -> Sums:
        """Form the product for X over the missing cells, taken as ones, if they are listed."""
        pattern = self.target.missing_storage
        return NO_SUMS if pattern is None else product_for(pattern, X, Y, operand, "missing")

    def over_known(self, X: Factor, Y: Factor, operand: Operand) -> Sums:
        """Do the same over the known cells, if those are listed instead."""
        if weights := self.target.item_weights:  # then over all cells
            return RankOne.along(X is not self.W, *weights).product(X, Y, operand, "known")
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
        holding = self.scale.steps(self.W, self.H, self.penalties())
        return Program((self.steps, holding and (holding, self.forget_products())), self.threads)

    def advance(self, done: int, upto: int) -> None:
        """Do the iterations numbered from ``done + 1`` to `upto`."""
        if not self.done and self.hooks.before_first:
            self.hooks.before_first()
        self.done = upto
        while done < upto:
            pause = min(upto, self._next_review) if self._is_reviewed else upto
            while (interrupted := self._program.run(done, pause)) is not None:
                done = self.hooks.on_interruption(interrupted)
            if (done := pause) == self._next_review:
                self._next_review += stretch(done)
                self._review()

    @cached_property
    def _is_reviewed(self) -> bool:
        return bool(self.hooks.review or self.prior or any(self.penalties()))

    def _review(self) -> None:
        """Learn from the fit so far. Each part may depend on those before it."""
        if not self._is_reviewed:
            return
        if self.hooks.review:
            self.hooks.review()
        if self.prior:
            self.prior.review(self.loss, *self.model().as_product(), self.freedom, self.threads)
            self.resolved["prior_strength"] = float(self.prior.strength[0])
        for penalty in self.penalties():
            penalty.review(self)
        self.scale.balance(self.W, self.H, self.penalties())
        self.changed[0] = True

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
        if self.hooks.after_last:
            self.hooks.after_last()
        return bool(self.hooks.after_last)

    def model(self) -> NMFstd:
        """Return a copy of the current model."""
        rank = self.start.shape[2]
        W, H = self.W.items[:rank].T.copy(), self.H.items[:rank].copy()
        if (
            self.done
            and (excess := self.scale.excess(self.W, self.H, self.penalties())) is not None
        ):
            W, H = W / excess, H * excess[:, None]
        model = self.start.with_factors(W, H)
        model.misc.pop("outliers", None)  # those of a start say nothing about this run
        model.misc |= self.misc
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
