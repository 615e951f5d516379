"""The losses, by the names that fits record."""

from pynmfr.solvers.losses.beta import BETA_DIVERGENCE
from pynmfr.solvers.losses.divergence import KL
from pynmfr.solvers.losses.loss import Loss
from pynmfr.solvers.losses.negative_binomial import NEGATIVE_BINOMIAL
from pynmfr.solvers.losses.squares import EUCLIDEAN

LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (KL, EUCLIDEAN, NEGATIVE_BINOMIAL, BETA_DIVERGENCE)
}

__all__ = ["BETA_DIVERGENCE", "EUCLIDEAN", "KL", "LOSSES", "NEGATIVE_BINOMIAL", "Loss"]
