"""How often each pair of items shared a cluster, over many runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pynmfr.kernels.compile import kernel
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


@kernel
def _count_pairs(runs: Any, counts: Any) -> None:
    """Add to `counts` how many rows of `runs` give each pair of items the same label."""
    for i in range(len(counts)):
        row = counts[i]
        for run in range(len(runs)):
            labels = runs[run]
            own = labels[i]
            for j in range(len(row)):
                row[j] += labels[j] == own


@dataclass(eq=False)
class Tally:
    """A consensus matrix in the making. The order of the runs does not matter.

    It holds either the `counts` of all pairs, or the `labels` of each run.
    """

    items: int
    runs: int = 0
    counts: Any = None
    labels: list[Integers] = field(default_factory=list)

    @classmethod
    def of(cls, runs: Sequence[Any]) -> "Tally":
        """Take these runs, each a vector of labels from 0."""
        return cls(len(runs[0]), len(runs), labels=list(runs))

    @classmethod
    def from_consensus(cls, matrix: Floats, runs: int) -> "Tally":
        """Recover the counts behind the consensus matrix of so many runs."""
        return cls(len(matrix), runs, np.rint(matrix * runs).astype(np.int32, order="C"))

    def add(self, labels: Integers) -> None:
        """Count one run."""
        if not self.runs and self.items <= _MOST_COUNTED:
            self.counts = np.zeros((self.items, self.items), np.int32)
        self.runs += 1
        if self.counts is None:
            self.labels.append(labels.astype(np.min_scalar_type(labels.max())))
        else:
            self._count([labels], self.counts)

    def _count(self, runs: list[Integers], counts: Any) -> Any:
        # The kernel checks no bounds, and a tally may come from a damaged file.
        _count_pairs(np.array(runs, np.int32).reshape(len(runs), len(counts)), counts)
        return counts

    def subset(self, chosen: Integers) -> "Tally":
        """Return the tally of the chosen items."""
        counts = None if self.counts is None else self.counts[np.ix_(chosen, chosen)]
        return Tally(len(chosen), self.runs, counts, [labels[chosen] for labels in self.labels])

    def matrix(self) -> Floats:
        """Return the share of runs in which each pair was together."""
        if self.counts is not None:
            return np.asarray(self.counts / self.runs)
        require_room(self.items)
        shares: Floats = self._count(self.labels, np.zeros((self.items, self.items)))
        shares /= self.runs
        return shares
