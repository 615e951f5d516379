"""Pattern-expression NMF: penalties for overlap between the columns of W, and for dense H.

Zhang, Wei, Feng, Ma and Wang (2008), Computational Intelligence and Neuroscience, 168769.
"""

from typing import Any

import numpy as np

from pynmfr.algorithms.solver import Run, Solver, distance
from pynmfr.arguments import number
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import Factor, gram, totals
from pynmfr.kernels.multiplicative import penalised_step


@kernel
def _iterations(V: Any, W: Factor, H: Factor, count: int, alpha: float, beta: float) -> None:
    for _ in range(count):
        penalised_step(V, H, W, gram(W), beta)
        overlapping = gram(H)
        for k in range(len(overlapping)):
            for m in range(len(overlapping)):
                overlapping[k, m] += alpha * (k != m)
        penalised_step(V, W, H, overlapping, 0.0)


class PatternExpression(Solver):
    """Lowers ``RSS / 2 + alpha / 2 * (off-diagonal sum of W'W) + beta * sum(H)``."""

    distance = "pe-nmf"
    stop = "stationary"

    def __init__(self, run: Run, alpha: float, beta: float) -> None:
        super().__init__(run)
        self.alpha, self.beta = number(alpha, "alpha"), number(beta, "beta")
        self.scale = min(self.target.mean, 1)  # for the stopping rule alone: there is no floor

    @classmethod
    def coef_penalty(cls, rank: int, arguments: dict[str, Any]) -> tuple[float, float]:
        return 0.0, arguments["beta"]

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, upto - done, self.alpha, self.beta)

    def objective(self) -> float:
        overlap = np.triu(gram(self.W), 1).sum()
        penalty = self.alpha * overlap + self.beta * totals(self.H).sum()
        return distance(self.target, self.W, self.H, "euclidean", self.run.mapper) + float(penalty)
