"""The contract of a compiled method: a loss, penalties and an update."""

from collections.abc import Callable
from dataclasses import dataclass

from pynmfr.kernels.program import Steps
from pynmfr.solvers.losses.loss import Loss
from pynmfr.solvers.penalties import Penalty, no_penalties

# What a method may support. Without one of the first three, such a call is refused.
FIXED, SPARSE, MISSING = "fixed terms", "a sparse target", "missing cells"
STREAMED = "a target outside memory"  # without this, such a target is read whole
SINGLE = "single precision"  # without this, the fit is in double precision
EVERYTHING = frozenset({FIXED, SPARSE, MISSING, STREAMED, SINGLE})  # that a target or model has
WEIGHTS = "weights"  # with this, the method takes the argument `weight`, which its target then has


@dataclass(frozen=True)
class Solver:
    """A method whose iterations run in compiled code.

    The keyword arguments of `update` and `penalties` become arguments of `nmf`.

    Attributes
    ----------
    loss : Loss
        What it lowers. `project`, `deviance`, cross-validation and stopping rules ask this.
    update : callable
        Takes a `Run`, and returns the steps of one iteration.
    penalties : callable
        Returns the `Penalty` on W and that on H.
    supports : frozenset
        What it has been made to handle. By default, only a dense target in memory.
    reported : callable, optional
        A function of ``(model, target, threads)`` that stands in for the loss plus the penalties,
        where R reports something else.
    """

    loss: Loss
    update: Callable[..., Steps]
    penalties: Callable[..., tuple[Penalty, Penalty]] = no_penalties
    supports: frozenset[str] = frozenset()
    reported: Callable[..., float] | None = None
