"""Each item's strongest component, and partitions that can be compared."""

import numpy as np

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.kernels.jit import Array, Variable, kernel, loop, when, where


@kernel
def find_strongest(values: Array, free: Array, labels: Array) -> None:
    """Label each item with its first free component of the largest absolute value."""
    for i in loop(labels.shape[0]):
        label, largest = Variable(0), Variable(-1.0)
        for k in loop(free.shape[0]):
            wins = free[k] & (abs(values[k, i]) > largest)
            label.set(where(wins, k, label))
            largest.set(where(wins, abs(values[k, i]), largest))
        labels[i] = label


@kernel
def renumber(labels: Array, numbers: Array, out: Array) -> None:
    """Number labels from 1 as they appear. `numbers` is room for one of each label."""
    for label in loop(numbers.shape[0]):
        numbers[label] = 0
    seen = Variable(0)
    for i in loop(labels.shape[0]):
        label = labels[i]
        with when(numbers[label] == 0):
            seen += 1
            numbers[label] = seen
        out[i] = numbers[label]


def strongest(values: Floats, free: Flags) -> Integers:
    """Return the position of each item's strongest free component; `values` has a row for each."""
    labels = np.zeros(values.shape[1], np.int64)
    find_strongest(np.asarray(values, np.float64), free, labels).run()
    return labels


def by_first_appearance(labels: Integers) -> Integers:
    """Renumber labels from 1, so that equal partitions give equal arrays."""
    numbers, out = np.empty(labels.max(initial=0) + 1, np.int64), np.empty(len(labels), np.int64)
    renumber(labels, numbers, out).run()
    return out
