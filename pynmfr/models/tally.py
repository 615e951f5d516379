"""How often each pair of items shared a cluster, over many runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pynmfr.kernels.factor import Floats, Integers
from pynmfr.memory import require_memory

# Up to this many items the counts take 4 MB. Beyond it they would outweigh the fit, so
# the runs' labels are kept and nothing quadratic is built until it is asked for.
_MOST_COUNTED = 1000


def require_room(
    items: int,
    copies: float = 1,
    what: str = "A consensus matrix",
    remedy: str = "Subset the fit first, as in fit[:, :5000].",
) -> None:
    """Refuse at once a square matrix that, with its working copies, cannot fit in memory."""
    require_memory(8.0 * items * items, f"{what} of {items:,} x {items:,}", remedy, copies)


class Tally:
    """A consensus matrix in the making. The order of the runs does not matter."""

    def __init__(self, items: int) -> None:
        self.items, self.runs = items, 0
        self.counts = np.zeros((items, items), np.int32) if items <= _MOST_COUNTED else None
        self.labels: list[Integers] = []

    @classmethod
    def of(cls, runs: Sequence[Any]) -> "Tally":
        """Count these runs, each a vector of labels from 0."""
        tally = cls(len(runs[0]))
        for labels in runs:
            tally.add(labels)
        return tally

    @classmethod
    def from_consensus(cls, matrix: Floats, runs: int) -> "Tally":
        """Recover the counts behind the consensus matrix of so many runs."""
        tally = cls(0)
        tally.items, tally.runs = len(matrix), runs
        tally.counts = np.rint(matrix * runs).astype(np.int32)
        return tally

    def add(self, labels: Integers) -> None:
        """Count one run."""
        self.runs += 1
        if self.counts is None:
            self.labels.append(labels.astype(np.min_scalar_type(labels.max())))
        else:
            self.counts += labels[:, None] == labels

    def subset(self, chosen: Integers) -> "Tally":
        """Return the tally of the chosen items."""
        part = Tally(0)
        part.items, part.runs = len(chosen), self.runs
        part.counts = None if self.counts is None else self.counts[np.ix_(chosen, chosen)]
        part.labels = [labels[chosen] for labels in self.labels]
        return part

    def matrix(self) -> Floats:
        """Return the share of runs in which each pair was together."""
        if self.counts is not None:
            return self.counts / self.runs
        require_room(self.items)
        # Sums of zeros and ones are exact, so the product counts as the loop above does.
        members = np.vstack([labels == np.unique(labels)[:, None] for labels in self.labels])
        indicators = members.astype(np.float64)
        counts = indicators.T @ indicators
        counts /= self.runs
        return counts
