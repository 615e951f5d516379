"""Penalties and constraints on a factor: objects that steps, objectives and `project` all ask."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from pynmfr.common.arguments import is_number, number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.program import InPython, Steps
from pynmfr.kernels.sums import plus
from pynmfr.kernels.terms import Terms

if TYPE_CHECKING:
    from pynmfr.models.standard import NMFstd
    from pynmfr.solvers.losses import Loss
    from pynmfr.solvers.run import Run
    from pynmfr.target.target import Target


class Scaling(IntEnum):
    """What is done about the scale of W and H. Of several wishes, the highest wins."""

    FREE = 0  # nothing depends on it, so the columns of the result's W sum to 1
    KEPT = 1  # it stays as the steps leave it
    HELD = 2  # the columns of W sum to 1 after each iteration
    CONSTRAINED = 3  # a constraint sets it, and nothing else may


@dataclass(frozen=True)
class Penalty:
    """What a factor adds to the objective. Penalties add up with ``+``.

    This class is the elastic net. For another, subclass it and define `value` and `bound`; for a
    constraint, `enforce` too. Their X has a row for each component: it is H, or W transposed.
    """

    l1: float = 0.0  # on each loading
    l2: float = 0.0  # on half its square
    overlap: float = 0.0  # on the product of each two of an item
    signed: bool = False  # whether loadings may be negative

    def value(self, X: Floats) -> float:
        """Return the penalty."""
        if not self:
            return 0.0
        squares, sums = np.square(X).sum(), X.sum(axis=0)
        overlaps = self.overlap * (np.square(sums).sum() - squares) if self.overlap else 0.0
        return float(self.l1 * sums.sum() + (self.l2 * squares + overlaps) / 2)

    def joint_value(self, model: "NMFstd", target: "Target", loss: "Loss") -> float:
        """Return, of a penalty on H, any part that depends on W or on the data too."""
        return 0.0

    def bound(self, X: Floats) -> Terms:
        """Return terms that have the penalty's slope at X, and rise at least as steeply from it.

        Their `linear` and `diagonal` may be anything that broadcasts to X.
        """
        raise NMFTypeError(f"No step can lower {type(self).__name__}: give it a method `bound`.")

    def enforce(self, X: Floats) -> None:
        """Move X, in place, to where a constraint allows it. This follows each step."""

    def prepare(self, run: "Run", X: Factor) -> None:
        """Learn what is needed of a run before its first step, or refuse it."""

    def review(self, run: "Run") -> None:
        """Learn from the fit so far, at each of the run's reviews."""

    @property
    def scaling(self) -> Scaling:
        """What it needs. On one factor alone, a penalty is escaped unless the scale is `HELD`."""
        return Scaling.KEPT if self else Scaling.FREE

    @property
    def is_constant(self) -> bool:
        """Whether it is an elastic net, whose terms are the penalty itself and never change."""
        return type(self) is Penalty

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        """Return the steps that find the `bound` at the present X, and the arrays that they fill.

        A subclass may define this in place of `bound`, with compiled steps.
        """
        if self.is_constant:
            l1, l2 = (np.full(X.rank, float(x)) if x else None for x in (self.l1, self.l2))
            return None, Terms(
                l1, l2, self.overlap * (1 - np.eye(X.rank)) if self.overlap else None
            )
        *by_loading, quadratic = self.bound(X.items)
        linear, diagonal = (None if x is None else np.zeros(X.values.shape) for x in by_loading)
        out = Terms(linear, diagonal, None if quadratic is None else np.zeros((X.rank, X.rank)))

        def fill(*_: object) -> None:
            widths = X.length, X.length, X.rank
            for array, part, width in zip(out, self.bound(X.items), widths, strict=True):
                if array is not None:
                    array[:, :width] = part

        return InPython(fill), out

    def after(self, X: Factor) -> Steps:
        """Return the steps that follow each update of X: `enforce`, if there is a constraint."""
        if type(self).enforce is Penalty.enforce:
            return None

        def enforce(*_: object) -> None:
            fixed = X.values[~X.free]
            self.enforce(X.items)
            X.values[~X.free] = fixed

        return InPython(enforce)

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2 or self.overlap or not self.is_constant)

    def __add__(self, other: "Penalty") -> "Penalty":
        return _Sum(self, other) if self and other else self or other


class _Sum(Penalty):
    def __init__(self, *parts: Penalty) -> None:
        self.parts = parts

    def value(self, X: Floats) -> float:
        return sum(part.value(X) for part in self.parts)

    def joint_value(self, model: "NMFstd", target: "Target", loss: "Loss") -> float:
        return sum(part.joint_value(model, target, loss) for part in self.parts)

    def prepare(self, run: "Run", X: Factor) -> None:
        for part in self.parts:
            part.prepare(run, X)

    def review(self, run: "Run") -> None:
        for part in self.parts:
            part.review(run)

    @property
    def scaling(self) -> Scaling:
        return max(part.scaling for part in self.parts)

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        (first, a), (second, b) = (part.terms(X) for part in self.parts)
        linear, diagonal = (
            tuple(x for x in both if x is not None) for both in zip(a[:2], b[:2], strict=True)
        )
        quadratic = plus(a.quadratic, b.quadratic)
        return (first, second, quadratic), Terms(linear or None, diagonal or None, quadratic.out)

    def after(self, X: Factor) -> Steps:
        return [steps for part in self.parts if (steps := part.after(X))] or None


Penalties = tuple[Penalty, Penalty]  # on W and on H


def spread_out(part: Any, X: Factor) -> Floats:
    """Return `linear` or `diagonal` of some terms as one column, or a column for each item."""
    if part is None:
        return np.zeros((X.rank, 1))
    if isinstance(part, tuple):
        return np.asarray(sum(spread_out(one, X) for one in part))
    return np.asarray(part[:, None] if part.ndim == 1 else part[:, : X.length])


def matrix_of(terms: Terms, X: Factor) -> Floats:
    """Return `quadratic` and `diagonal` as one matrix, for terms that all items share."""
    return plus(np.diag(spread_out(terms.diagonal, X)[:, 0]), terms.quadratic).now()


def no_penalties() -> Penalties:
    return Penalty(), Penalty()


def elastic_net(l1: Any = 0, l2: Any = 0) -> Penalties:
    """Return the penalties on W and H. Each argument is a number, or a pair for (W, H)."""
    (l1_w, l1_h), (l2_w, l2_h) = _pair(l1, "l1"), _pair(l2, "l2")
    return Penalty(l1_w, l2_w), Penalty(l1_h, l2_h)


def _pair(value: Any, name: str) -> tuple[float, float]:
    values = (value, value) if is_number(value) else value
    if np.shape(values) != (2,):
        raise NMFValueError(f"{name} must be a number or a pair for (W, H), not {value!r}.")
    return number(values[0], name), number(values[1], name)
