"""Making data fit to factorise: removing signs, putting them back, and shuffling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pynmfr.common.arguments import also_object, flag, match_name, number
from pynmfr.common.types import Floats, Integers
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import in_order, labelled, pick
from pynmfr.data.table import as_table, is_anndata
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMF
from pynmfr.rbase.random import current_stream
from pynmfr.rbase.sampling import sample, samples

_CELLS_AT_ONCE = 2**20


def _transformed(x: Any, change: Callable[[Floats], Floats]) -> Any:
    """Change a matrix, or a model's basis. Rows beyond the old ones repeat their labels."""
    table = as_table(x.fit.W if isinstance(x, NMF) else x, "x")
    values = change(table.numbers())
    rows: Integers = np.arange(len(values)) % max(table.shape[0], 1)
    matrix: Any = labelled(values, pick(table.rows, rows), table.columns)
    if isinstance(x, NMF):
        result = x[rows, :]
        result.W = matrix
        return result
    if is_anndata(x):
        annotated = x[:, rows].copy()
        annotated.X = values.T
        return annotated
    if isinstance(x, ExpressionSet):
        return ExpressionSet(matrix, x.pData, x.fData.iloc[rows])
    return matrix


_UNSIGNED: dict[str, Callable[[Floats], Floats]] = {
    "pmax": lambda V: V,
    "posneg": lambda V: np.vstack([V, -V]),
    "absolute": np.abs,
    "min": lambda V: V - np.nanmin(V, initial=0),
}


@also_object
def nneg(x: Any, method: str = "pmax", threshold: float = 0, shift: bool = True) -> Any:
    """Make signed data, or a model's basis, non-negative.

    Parameters
    ----------
    x : matrix or model
        Missing cells stay missing.
    method : {"pmax", "posneg", "absolute", "min"}, default "pmax"
        Drop the negative part; stack it, negated, under the positive part; take absolute values; or
        subtract the minimum, if that is negative. Only "posneg" and "min" keep the differences
        between all cells.
    threshold : float, default 0
        After that, values up to this are replaced.
    shift : bool, default True
        Replace them by zero; or, if False, by the threshold.

    Returns
    -------
    matrix or model
        A copy of `x` with its labels. Under "posneg" it has twice the rows.

    See Also
    --------
    posneg, rposneg : Stack the two signs, and undo that.
    nmf : Its method "semi" fits signed data as they are.

    Examples
    --------
    >>> nneg([[-2, 3]]).tolist(), nneg([[-2, 3]], "min").tolist()
    ([[0.0, 3.0]], [[0.0, 5.0]])
    """
    unsigned = _UNSIGNED[match_name(method, _UNSIGNED, "method")]
    least = number(threshold, "threshold")
    filling = 0.0 if flag(shift, "shift") else least

    def change(V: Floats) -> Floats:
        values = unsigned(V)
        return np.where(values <= least, filling, values)

    return _transformed(x, change)


@also_object
def posneg(x: Any, threshold: float = 0, shift: bool = True) -> Any:
    """Stack the positive part of `x` on its negative part, so that signed data can be fitted.

    Parameters
    ----------
    x : matrix or model
        Of a model, the basis is stacked.
    threshold : float, default 0
        Sizes up to this are replaced.
    shift : bool, default True
        Replace them by zero; or, if False, by the threshold.

    Returns
    -------
    matrix or model
        With twice the rows. The lower half repeats the labels of the upper.

    See Also
    --------
    rposneg : Undoes it, also on the basis of a fit.
    nneg : Other ways to remove signs.

    Examples
    --------
    >>> posneg([[-2, 3]]).tolist()
    [[0.0, 3.0], [2.0, 0.0]]
    """
    return nneg(x, "posneg", threshold, shift)


@also_object
def rposneg(x: Any, unstack: bool = True) -> Any:
    """Undo `posneg` on a matrix or a model's basis.

    Parameters
    ----------
    x : matrix or model
        With an even number of rows: the positive parts, and then the negative.
    unstack : bool, default True
        Subtract the lower half from the upper. If False, only give the lower half its sign back.

    Returns
    -------
    matrix or model
        A signed copy of `x`, with half the rows if they are unstacked.

    See Also
    --------
    posneg : Stacks the two signs.

    Examples
    --------
    >>> rposneg([[0, 3], [2, 0]]).tolist()
    [[-2.0, 3.0]]
    """

    def change(V: Floats) -> Floats:
        if len(V) % 2:
            raise NMFValueError(f"x must have an even number of rows, not {len(V)}.")
        positive, negative = np.split(V, 2)
        return (
            positive - negative if flag(unstack, "unstack") else np.vstack([positive, 0 - negative])
        )

    return _transformed(x, change)


def randomize(x: Any, replace: bool = False, prob: Any = None) -> Any:
    """Shuffle each column on its own, with R's draws.

    The result has each sample's values and no structure, so a survey of it shows what each measure
    is worth by chance.

    Parameters
    ----------
    x : matrix
        Features by samples.
    replace : bool, default False
        Draw each column's values with replacement.
    prob : vector, optional
        A weight for each row, as for `sample`. By default all are equal.

    Returns
    -------
    ndarray, DataFrame or sparse matrix
        The features lose their names. A sparse matrix stays sparse, and loses all its labels.

    See Also
    --------
    plot : Lays a survey of shuffled data over that of the real data.
    set_seed : Makes the shuffle repeatable.

    Examples
    --------
    >>> set_seed(1)
    >>> randomize([[1], [2], [3], [4], [5]]).ravel().tolist()
    [1.0, 4.0, 3.0, 5.0, 2.0]
    """
    table = as_table(x, "x")
    (n, p), prob = table.shape, in_order(prob, "prob", "features", table.rows, as_in_r=True)
    blocks: list[Any] = []
    width = max(_CELLS_AT_ONCE // max(n, 1), 1)
    for left in range(0, max(p, 1), width):
        block = table.block(columns=slice(left, left + width))
        if prob is None:
            orders = samples(current_stream(), n, n, block.shape[1], flag(replace, "replace"))
        else:
            orders = np.array([sample(n, n, replace, prob) for _ in block.T])
        shuffled = np.take_along_axis(block, orders.T, axis=0).astype(float)
        blocks.append(type(table.cells)(shuffled) if table.is_sparse else shuffled)
    if table.is_sparse:
        from scipy.sparse import hstack

        return hstack(blocks)
    return labelled(np.hstack(blocks), None, table.columns)
