"""How each feature goes with each component, whether or not it was fitted.

The regression is that of Kotliar et al. (2019), eLife 8, e43803.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pynmfr.analysis.correlation import ROUNDING
from pynmfr.common.arguments import on_best_fit
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix, labelled, pairing
from pynmfr.data.selection import selected
from pynmfr.data.stored import SLAB_CELLS
from pynmfr.data.table import Table, open_table, unusable
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import fit, icoef
from pynmfr.models.standard import NMF
from pynmfr.results.accessors import fit_parameters
from pynmfr.target.cells import nonzero_cells
from pynmfr.target.packing import pieces

_IF_MISSING = "Scores need every cell: drop that feature, or fill it in."


def _parts(table: Table) -> Iterator[tuple[int, int, Any]]:
    """Yield the matrix in parts, dense or sparse, with the first row and column of each."""
    if table.is_stored:
        axis = table.cells.axis
        for span in table.cells.spans(axis, SLAB_CELLS):
            for top, left, part in _parts(table.slab(axis, span)):
                yield (top, span.start, part) if axis else (span.start + top, left, part)
        table.cells.verify()
    elif table.is_sparse:
        yield 0, 0, table.cells
    else:
        yield from ((top, 0, part) for top, part in pieces(table))


def _moments(part: Any) -> tuple[Floats, Floats]:
    """Return the mean of each row, and the sum of the squared deviations from it."""
    if isinstance(part, np.ndarray):
        return part.mean(axis=1), part.var(axis=1) * part.shape[1]
    (n, p), cells = part.shape, part.tocoo()
    mean, zeros = part.sum(axis=1) / p, p - np.bincount(cells.row, minlength=n)
    return mean, np.bincount(cells.row, (cells.data - mean[cells.row]) ** 2, n) + zeros * mean**2


def _standardised_product(table: Table, weights: Floats) -> Floats:
    """Return ``Z @ weights`` for the rows' z-scores Z, in one pass and without forming them."""
    n, p = table.shape
    mean, squares, product = np.zeros(n), np.zeros(n), np.zeros((n, weights.shape[1]))
    with np.errstate(invalid="ignore", over="ignore"):
        for top, left, part in _parts(table):
            part = part.astype(np.float64, copy=False)
            rows, count = slice(top, top + part.shape[0]), part.shape[1]
            own_mean, own_squares = _moments(part)
            # Pool the moments of the m columns so far with those of k more, whose mean differs by
            # `gap`: the mean moves by gap k / (m + k), and the squares gain gap² m k / (m + k).
            gap, share = own_mean - mean[rows], count / (left + count)
            mean[rows] += gap * share
            squares[rows] += own_squares + gap**2 * left * share
            product[rows] += part @ weights[left : left + count]
    if not np.isfinite(squares).all():
        for rows_of, columns, values in nonzero_cells(table):
            for at in np.flatnonzero(unusable(values, True)):
                table.refuse(rows_of[at], columns[at], values[at], _IF_MISSING)
        raise NMFValueError("The scale of target is out of range. Divide it by a constant.")
    deviation = np.sqrt(squares / p)
    # Rounding in a sum of p terms can pass for the variation of a constant row.
    deviation[deviation <= ROUNDING * p * np.abs(mean)] = np.inf
    scores: Floats = (product - np.outer(mean, weights.sum(axis=0))) / deviation[:, None]
    return scores


@on_best_fit
def basisScores(x: NMF, target: Any, *, layer: str | None = None, mask_var: Any = None) -> Matrix:
    """Score how each feature of `target` goes with each component, as cNMF does.

    Each feature's z-scores are regressed on the rows of H, without an intercept. Loadings favour
    the features that are high everywhere; scores favour those that mark one component. They
    need only the same samples, so a fit of the variable genes can score all genes.

    Parameters
    ----------
    x : fit or model
        Its fixed coefficient terms, such as a batch, are allowed for but get no scores.
    target : matrix
        Any features, by the samples of the fit or some of them: dense, sparse or on disk, where
        it is read once. It may be on another scale than the fitted matrix, and signed.
    layer : str, optional
        The layer of an AnnData to score in place of its `X`, or "raw". Any may be scored, whichever
        was fitted.
    mask_var : str or sequence of bool, optional
        The features of an AnnData to score, as for `nmf`.

    Returns
    -------
    ndarray or DataFrame
        Features by components: the standard deviations by which the feature rises when the
        component rises by one of its own. A constant feature scores 0.

    See Also
    --------
    featureScore : R's score of the loadings.

    Examples
    --------
    >>> x = nmfModel(W=[[1, 1]], H=[[1, 1, 0, 0], [0, 0, 1, 1]])
    >>> basisScores(x, [[7, 7, 5, 5], [900, 900, 900, 900]]).round(9).tolist()
    [[0.5, -0.5], [0.0, 0.0]]
    """
    model, parameters = fit(x), fit_parameters(x)
    table = open_table(selected(target, "target", layer, mask_var), "target")
    if table.is_sparse and parameters.get("absent") == "missing":
        raise NMFValueError(f"For this fit, the cells that target lacks are missing. {_IF_MISSING}")
    order = pairing(model.samples, table.columns, "the fit", "samples of target", extra=True)
    H = model.h if order is None else model.h[:, order]
    if H.shape[1] != table.shape[1] or not H.size:
        raise NMFValueError(f"target has {table.shape[1]} samples, and the fit has {H.shape[1]}.")
    # Scale each row of H to a maximum of 1, or pinv would drop a small component as rounding.
    H = Table("H", H).checked(signed=True)
    peaks, free = np.abs(H).max(axis=1, keepdims=True), icoef(model)
    H = H / np.where(peaks > 0, peaks, 1)
    scores = _standardised_product(table, (np.linalg.pinv(H) * H.std(axis=1))[:, free])
    plain = table.rows is None and not model.is_labelled
    return scores if plain else labelled(scores, table.rows, model.component_labels[free])
