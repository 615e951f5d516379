"""Penalties on a factor. Steps, objectives and `project` all read them from here."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from pynmfr.common.arguments import is_number, number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError


class Scaling(IntEnum):
    """What is done about the scale of W and H. Of several wishes, the highest wins."""

    FREE = 0  # nothing depends on it, so the columns of the result's W sum to 1
    KEPT = 1  # it stays as the steps leave it
    HELD = 2  # the columns of W sum to 1 after each iteration
    CONSTRAINED = 3  # a constraint sets it, and nothing else may


@dataclass(frozen=True)
class Penalty:
    """What each item's loadings x add to the objective: ``l1 * sum(x) + x @ quadratic @ x / 2``."""

    l1: float = 0.0
    l2: float = 0.0  # on the square of each loading
    overlap: float = 0.0  # on the product of each two
    signed: bool = False  # whether loadings may be negative

    def quadratic(self, rank: int) -> Floats | None:
        """Return what a least-squares step adds to its Gram matrix, unless that is zero."""
        if not (self.l2 or self.overlap):
            return None
        return np.where(np.eye(rank, dtype=bool), float(self.l2), float(self.overlap))

    def terms(self, gram: Floats, totals: Floats) -> list[tuple[float, Floats, Floats]]:
        """Write the penalty on a factor as a sum of terms ``c * vdot(a, b)``."""
        terms = [(float(self.l1), np.ones(len(totals)), totals)] if self.l1 else []
        quadratic = self.quadratic(len(totals))
        return terms if quadratic is None else [*terms, (0.5, quadratic, gram)]

    def value(self, X: Floats) -> float:
        """Return the penalty on a factor that has a row for each component."""
        if not self:
            return 0.0
        return float(sum(c * np.vdot(a, b) for c, a, b in self.terms(X @ X.T, X.sum(axis=1))))

    is_constant = True

    @property
    def scaling(self) -> Scaling:
        return Scaling.KEPT if self else Scaling.FREE

    def review(self, run: Any) -> None:
        """Learn from the fit so far."""

    def by_component(self, X: Floats) -> tuple[Floats, Floats]:
        return self.l1 * X.sum(axis=1), self.l2 * np.square(X).sum(axis=1)

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2 or self.overlap)


Penalties = tuple[Penalty, Penalty]  # on W and on H


def no_penalties() -> tuple[Penalty, Penalty]:
    return Penalty(), Penalty()


def elastic_net(l1: Any = 0, l2: Any = 0) -> tuple[Penalty, Penalty]:
    """Return the penalties on W and H. Each argument is a number, or a pair for (W, H)."""
    (l1_w, l1_h), (l2_w, l2_h) = _pair(l1, "l1"), _pair(l2, "l2")
    return Penalty(l1_w, l2_w), Penalty(l1_h, l2_h)


def _pair(value: Any, name: str) -> tuple[float, float]:
    values = (value, value) if is_number(value) else value
    if np.shape(values) != (2,):
        raise NMFValueError(f"{name} must be a number or a pair for (W, H), not {value!r}.")
    return number(values[0], name), number(values[1], name)
