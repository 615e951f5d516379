"""What targets on disk and on a cluster share: V is swept one slab at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.blocks import cuts, padded
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.program import InPython, Program, Steps
from pynmfr.kernels.sweep import CellLoss, Pass
from pynmfr.kernels.threads import ONE_THREAD, Threads


def _for_one_slab(slab: Any, A: Factor, B: Factor) -> tuple[Factor, Factor]:
    return A.recut(slab.start, padded(slab.stop)), B.recut(0, padded(B.length))


def sweep_slab(slab: Any, A: Factor, B: Factor, job: Pass, iteration: int) -> list[Floats]:
    """Do `job` for the items of a slab in memory, and return its shares of the products for B."""
    A, B = _for_one_slab(slab, A, B)
    shares = B.products(len(job.for_short))
    Program(slab.sweep(A, B, job._replace(for_short=shares))).run(iteration - 1, iteration)
    return list(shares)


def loss_of_slab(slab: Any, A: Factor, B: Factor, cell_loss: CellLoss) -> float:
    """Return the share of a slab in memory in the loss."""
    return float(slab.loss(*_for_one_slab(slab, A, B), cell_loss, ONE_THREAD))


@dataclass(frozen=True)
class InSlabs(ABC):
    """A storage that is not in this process's memory. Its slabs' shares are added in order."""

    spans: Sequence[slice]

    @abstractmethod
    def sweep_slabs(
        self, A: Factor, B: Factor, job: Pass, iteration: int, threads: Threads
    ) -> Iterable[list[Floats]]:
        """Yield the result of `sweep_slab` for each slab."""

    @abstractmethod
    def losses(
        self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads
    ) -> Iterable[float]:
        """Yield the result of `loss_of_slab` for each slab."""

    def cuts(self, rank: int) -> Integers:
        return cuts(self.spans[-1].stop, rank, most=1)

    def sweep(self, A: Factor, B: Factor, job: Pass) -> Steps:
        def one_pass(threads: Threads, iteration: int) -> None:
            for product in job.for_short:
                product.fill(0.0)
            for shares in self.sweep_slabs(A, B, job, iteration, threads):
                for product, share in zip(job.for_short, shares, strict=True):
                    np.add(product, share, out=product)

        return InPython(one_pass)

    def loss(self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads) -> float:
        return sum(self.losses(A, B, cell_loss, threads))
