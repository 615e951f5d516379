"""What a method is made of, and the registry of methods."""

from pynmfr.solvers.losses import EUCLIDEAN, KL
from pynmfr.solvers.penalties import Penalty, elastic_net
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, FIXED, MISSING, SINGLE, SPARSE, STREAMED, Solver

__all__ = [
    "EUCLIDEAN",
    "EVERYTHING",
    "FIXED",
    "KL",
    "MISSING",
    "SINGLE",
    "SPARSE",
    "STREAMED",
    "Penalty",
    "Run",
    "Solver",
    "elastic_net",
]
