"""The argument `weight` of a fit, which has to move with the fit's features and samples."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.types import Integers
from pynmfr.data.labels import pick, real_labels
from pynmfr.data.table import as_table, is_sparse
from pynmfr.models.factory import is_matrix
from pynmfr.models.standard import NMFstd


def as_matrix(weight: Any, shape: tuple[int, int], by_sample: bool) -> Any:
    """Return the weights as an array or a DataFrame, in which one row or column stands for all.

    A vector has a weight for each feature, or for each sample if `by_sample`, or for each cell.
    """
    if is_sparse(weight):
        return weight
    if is_matrix(weight):
        table = as_table(weight, "weight")
        return table.relabel(table.numbers())
    if np.size(weight) == shape[0] * shape[1]:
        return np.reshape(np.asarray(weight), shape, "F")
    column = weight.to_frame() if isinstance(weight, pd.Series) else np.reshape(weight, (-1, 1))
    return column.T if by_sample else column


def subset(matrix: Any, model: NMFstd, features: Integers, samples: Integers) -> Any:
    """Choose among the weights on each side that has one for every item. None stays None."""
    for axis, chosen in enumerate((features, samples)):
        if matrix is None or matrix.shape[axis] != model.shape[axis]:
            continue
        is_numbered = isinstance(matrix, pd.DataFrame) and real_labels(matrix.axes[axis]) is None
        key = (slice(None), chosen) if axis else chosen
        matrix = getattr(matrix, "iloc", matrix)[key]
        if is_numbered:  # in another order, pandas' default numbers would pass for labels
            names = pick(model.labels[axis], chosen)
            matrix = matrix.set_axis(range(len(chosen)) if names is None else names, axis=axis)
    return matrix
