"""What a method is made of, and the registry of methods."""

from pynmfr.kernels.terms import Terms
from pynmfr.solvers.losses import EUCLIDEAN, KL
from pynmfr.solvers.penalties import Penalty, Scaling, elastic_net
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import (
    EVERYTHING,
    FIXED,
    MISSING,
    SINGLE,
    SPARSE,
    STREAMED,
    WEIGHTS,
    Solver,
)

__all__ = [
    "EUCLIDEAN",
    "EVERYTHING",
    "FIXED",
    "KL",
    "MISSING",
    "SINGLE",
    "SPARSE",
    "STREAMED",
    "WEIGHTS",
    "Penalty",
    "Run",
    "Scaling",
    "Solver",
    "Terms",
    "elastic_net",
]
