"""How often each pair of items shared a cluster, over many runs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.memory import require_matrix, row_blocks
from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFValueError

# Up to this many items the counts take 4 MB. Beyond it they would outweigh the fit, so
# the runs' labels are kept and nothing quadratic is built until it is asked for.
_MOST_COUNTED = 1000


def _compact(labels: Integers) -> Any:
    return labels.astype(np.min_scalar_type(labels.max(initial=0)), copy=False)


@dataclass(eq=False)
class ConsensusCounts:
    """What a consensus matrix is made from. The order of the runs does not matter.

    It holds either the `labels` of each run, counted from 0, or the `counts` of all pairs over
    so many `runs`.
    """

    items: int
    labels: list[Integers] = field(default_factory=list)
    counts: Any = None
    runs: int = 0

    def __post_init__(self) -> None:
        self.labels = [_compact(labels) for labels in self.labels]
        self.runs = self.runs or len(self.labels)
        if any(labels.shape != (self.items,) for labels in self.labels):  # from a damaged file
            raise NMFValueError(f"Each run needs a label for each of {self.items} items.")

    def add(self, labels: Integers) -> None:
        """Count one run."""
        if not self.runs and self.items <= _MOST_COUNTED:
            self.counts = np.zeros((self.items, self.items), np.int32)
        self.runs += 1
        if self.counts is None:
            self.labels.append(_compact(labels))
        else:
            self.counts += labels[:, None] == labels

    def subset(self, chosen: Integers) -> "ConsensusCounts":
        """Return the counts of the chosen items."""
        counts = None if self.counts is None else self.counts[np.ix_(chosen, chosen)]
        labels = [run[chosen] for run in self.labels]
        return ConsensusCounts(len(chosen), labels, counts, self.runs)

    def patterns(self) -> Integers:
        """Number the items from 0, alike where they are known to have the same label in every run.

        The numbers are in the order of their first appearance.
        """
        if not self.labels:
            return np.arange(self.items)
        numbers = np.zeros(self.items, np.int64)
        for labels in self.labels:
            numbers = pd.factorize(numbers + self.items * labels.astype(np.int64))[0]
        return numbers

    def together(self) -> Any:
        """Return the number of runs in which each pair was together."""
        if self.counts is not None:
            return self.counts
        counts = np.zeros((self.items, self.items), np.min_scalar_type(self.runs))
        for rows in row_blocks(*counts.shape):
            for labels in self.labels:
                counts[rows] += (labels[rows, None] == labels).view(np.uint8)
        return counts

    def matrix(self) -> Floats:
        """Return the share of runs in which each pair was together."""
        copies = 1 + np.min_scalar_type(self.runs).itemsize / 8
        require_matrix((self.items, self.items), "A consensus matrix", copies=copies)
        return np.asarray(self.together() / self.runs)
