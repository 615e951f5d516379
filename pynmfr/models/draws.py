"""Random matrices and random models, drawn in R's order."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.arguments import is_number, match_name, refuse_unknown
from pynmfr.data.labels import Matrix, as_names, labelled, of_length
from pynmfr.data.table import as_table
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.factory import is_matrix, nmfModel, target_shape
from pynmfr.models.formula import is_formula
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import drawing_from, runif

Draw = Callable[[int, int], Any]


def rmatrix(
    x: Any,
    y: Any = None,
    dist: Any = runif,
    byrow: bool = False,
    dimnames: Any = None,
    **arguments: Any,
) -> Matrix:
    """Draw a random matrix, column by column, with R's numbers for the same seed.

    Parameters
    ----------
    x : int, pair of int, matrix or model
        The number of rows, the shape, or a matrix of that shape. For a model, the draws are added
        to its fitted matrix, which makes a noisy target with known factors.
    y : int, optional
        The number of columns; by default the matrix is square. After a matrix or a model, this
        place is that of `dist`.
    dist : callable or int, default `runif`
        A function of the number of draws, such as `rnorm`; or a seed for uniform draws, which
        leaves the global generator as it was.
    byrow : bool, default False
        Fill row by row.
    dimnames : pair, optional
        Labels for the rows and the columns.
    **arguments
        Passed to `dist`, such as `max` to `runif` or `sd` to `rnorm`.

    Returns
    -------
    ndarray or DataFrame
        A DataFrame if there are `dimnames`, or if `x` is a model with labels.

    See Also
    --------
    rnmf : Draw the factors of a model.
    syntheticNMF : Simulate a matrix with known groups.
    randomize : Shuffle a matrix, to take its structure away.

    Examples
    --------
    >>> set_seed(1)
    >>> rmatrix(2, 2, max=10).round(2).tolist()
    [[2.66, 5.73], [3.72, 9.08]]
    """
    if y is not None and (isinstance(x, NMF) or is_matrix(x)):
        y, dist = None, y
    dist = runif if dist is None else dist
    if isinstance(x, NMF):
        estimate, noise = x.fitted(), rmatrix(x.shape[:2], None, dist, byrow, dimnames, **arguments)
        return estimate + (np.asarray(noise) if x.fit.is_labelled else noise)
    if is_number(dist):
        with drawing_from(stream_from(dist, "dist")):
            return rmatrix(x, y, runif, byrow, dimnames, **arguments)
    if not callable(dist):
        raise NMFTypeError(f"dist must be a function such as runif, or a seed, not {dist!r}.")
    n, p = as_table(x, "x").shape if is_matrix(x) else target_shape(x, y)
    draws = np.asarray(dist(n * p, **arguments), float)
    if draws.size != n * p:
        raise NMFValueError(f"dist returned {draws.size} numbers when asked for {n * p}.")
    values = draws.reshape(n, p, order="C" if byrow else "F")
    dimnames = () if dimnames is None else dimnames
    sides = list(dimnames.values() if isinstance(dimnames, Mapping) else dimnames)
    rows, columns, *_ = *sides, None, None
    return labelled(values, as_names(rows, n, "rows"), as_names(columns, p, "columns"))


def rnmf(
    x: Any = None,
    target: Any = None,
    ncol: int | None = None,
    keep_names: bool = True,
    dist: Any = None,
    *,
    use_dimnames: bool = True,
    W: Any = None,
    H: Any = None,
    **arguments: Any,
) -> NMFstd:
    """Draw a random model: W first, then H, then any offset.

    It serves as a start for `nmf`, or as the truth of a simulation. After `set_seed`, the draws are
    R's.

    Parameters
    ----------
    x : int, str or model, optional
        The rank, a formula, or a model whose class, rank and fixed terms are kept. With only one of
        `W` and `H` and no target, it is the other factor's number of items.
    target : matrix, int or pair of int, optional
        The shape. With a matrix, the draws reach up to its largest value.
    ncol : int, optional
        The number of samples, where `target` is the number of features.
    keep_names : bool, default True
        Keep the labels of the model `x`.
    dist : callable, dict or {"basis", "coef"}, optional
        A distribution, arguments for `rmatrix`, a dict of these under "basis" and "coef", or the
        name of the only factor to draw. By default both are uniform.
    use_dimnames : bool, default True
        Take the labels of the matrix `target`.
    W, H : matrix, optional
        A factor to keep instead of drawing it.
    **arguments
        Passed to `nmfModel`, such as ``model="NMFns"``.

    Returns
    -------
    NMFstd
        A new model, of the class of `x` or of `model`.

    See Also
    --------
    nmfModel : Build a model from given factors.
    rmatrix : Add noise to a model's fitted matrix.
    seed : Make the start that a seeding method would.

    Examples
    --------
    >>> set_seed(1)
    >>> basis(rnmf(1, 2, 3)).round(4).tolist()
    [[0.2655], [0.3721]]
    """
    if is_formula(x):
        x, target, arguments = nmfModel(x, target, ncol, **arguments), None, {}
    table = as_table(target, "target") if is_matrix(target) else None
    if isinstance(x, NMF):
        refuse_unknown(arguments, (), "argument beside a model")
        wanted = map(of_length, (table.rows, table.columns), x.shape) if table else (None, None)
        model = x.fit.following("x", *wanted, as_in_r=True)
        model = model.copy() if keep_names else model.unlabelled()
        n, p = (
            table.shape if table else x.shape[:2] if target is None else target_shape(target, ncol)
        )
        if (n, p) != x.shape[:2] and n <= x.shape[0] and p <= x.shape[1]:
            model = model[:n, :p]
        elif (n, p) != x.shape[:2]:
            model.W, model.H = np.full((n, x.shape[2]), np.nan), np.full((x.shape[2], p), np.nan)
        for name, given in ("W", W), ("H", H):
            if given is not None:
                model.assign(given, name)
    elif target is None and (W is None) != (H is None):
        model = nmfModel(None, (0, x) if H is None else (x, 0), W=W, H=H, **arguments)
    elif target is None and W is None:
        raise NMFTypeError("rnmf needs a target, a model, or W or H, to know the shape.")
    else:
        arguments.setdefault("use_names", False)
        model = nmfModel(x, table or target, ncol, W=W, H=H, **arguments)
    largest = ceiling = np.inf
    if table:
        cells = np.append(table.cells.data, 0) if table.is_sparse else table.numbers()
        largest, ceiling = float(np.nanmax(cells)), float(np.nanmax(np.abs(cells)))
    if dist is None:
        dist = {"max": max(largest, 1)} if table else runif
    basis, coef = _drawer(dist, "basis"), _drawer(dist, "coef")
    draw_factors(model, basis if W is None else None, coef if H is None else None)
    clip(model, ceiling)
    if table and use_dimnames:
        model.features, model.samples = table.rows, table.columns
    return model


def _drawer(dist: Any, factor: str) -> Draw | None:
    """Return what draws the "basis" or the "coef", or None if that is to be kept."""
    if isinstance(dist, str):
        return rmatrix if match_name(dist, ("basis", "coef"), "factor") == factor else None
    if not isinstance(dist, Mapping):
        return partial(rmatrix, dist=dist)
    if "basis" in dist or "coef" in dist:
        return _drawer(dist[factor], factor) if factor in dist else None
    return partial(rmatrix, **dist)


def draw_factors(model: NMFstd, basis: Draw | None, coef: Draw | None) -> None:
    """Fill `model` in place. The draws for fixed terms are made, and thrown away."""
    n, p, rank = model.shape
    if basis:
        model.W = basis(n, rank)
    if coef:
        model.H = coef(rank, p)
    if isinstance(model, NMFOffset):
        model.baseline = runif(n, max=max(model.w.max(initial=0), model.h.max(initial=0)))


def clip(model: NMFstd, ceiling: float) -> None:
    """Lower, in place, the free entries of both factors to `ceiling`."""
    model.W, model.H = np.minimum(model.w, ceiling), np.minimum(model.h, ceiling)
