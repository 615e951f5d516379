"""The losses, by the names that fits record."""

from pynmfr.solvers.losses.divergence import KL
from pynmfr.solvers.losses.loss import Loss
from pynmfr.solvers.losses.squares import EUCLIDEAN

LOSSES: dict[str, Loss] = {loss.name: loss for loss in (KL, EUCLIDEAN)}

__all__ = ["EUCLIDEAN", "KL", "LOSSES", "Loss"]
