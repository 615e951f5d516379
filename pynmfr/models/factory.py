"""`nmfModel`: a model from a rank, a shape, factors or fixed terms, in any of R's forms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, match_name, refuse_unknown, whole_number
from pynmfr.data.labels import Names, in_order, pick, preferred, real_labels
from pynmfr.data.table import Table, as_columns, as_table, open_table
from pynmfr.errors import NMFTypeError, NMFValueError, warn
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.standard import NMFstd
from pynmfr.models.terms import Terms, coded, marked, term_table
from pynmfr.models.variants import NMFns, NMFOffset

MAX_RANK = 10_000
MODELS: dict[str, type[NMFstd]] = {cls.__name__: cls for cls in (NMFstd, NMFOffset, NMFns)}


def nmfModels(builtin_only: bool = False) -> list[str]:
    """List the package's classes of model.

    Parameters
    ----------
    builtin_only : bool, default False
        R's switch for leaving out the classes of users. It has no effect, as a class of your own is
        passed as itself and not by name.

    Returns
    -------
    list of str
        The names that `model` takes, in `nmf` and in `nmfModel`.

    See Also
    --------
    NMFstd, NMFns, NMFOffset : The classes.
    nmfAlgorithm : List the methods that fit them.

    Examples
    --------
    >>> nmfModels()
    ['NMFstd', 'NMFOffset', 'NMFns']
    """
    return list(MODELS)


def model_class(model: Any) -> type[NMFstd]:
    """Accept a class of model or its name."""
    if isinstance(model, type) and issubclass(model, NMFstd):
        return model
    return MODELS[match_name(model, MODELS, "model")]


def is_matrix(x: Any) -> bool:
    """Tell a matrix from a number or a vector, without converting it."""
    if isinstance(x, list | tuple):
        return len(x) > 0 and np.iterable(x[0]) and not isinstance(x[0], str)
    return len(getattr(x, "shape", ())) == 2


def nmfModel(
    rank: Any = None,
    target: Any = None,
    ncol: int | None = None,
    model: Any = "NMFstd",
    W: Any = None,
    H: Any = None,
    *,
    data: Any = None,
    bterms: Any = None,
    cterms: Any = None,
    force_dim: bool = True,
    order_basis: bool = True,
    use_names: bool = True,
    ibterms: Any = None,
    icterms: Any = None,
    misc: Mapping[str, Any] | None = None,
    no_attrib: bool = False,
    **slots: Any,
) -> NMFstd:
    """Build a model from a rank, a shape, factors or fixed terms.

    Use it to wrap factors that were found elsewhere, so that the measures and plots take them, or
    to make a start for `nmf`. A factor that is not given is filled with NaN.

    Parameters
    ----------
    rank : int, matrix or str, optional
        The number of free components; by default that of the factors. ``nmfModel(w, h)`` wraps two
        factors, ``nmfModel(V, rank)`` is ``nmfModel(rank, V)``, and ``nmfModel("V ~ g", rank)``
        reads a formula, as `nmf` does.
    target : matrix, int or pair of int, optional
        The matrix to fit, whose shape and labels are taken, or that shape. One number is the side
        of a square, unless `ncol` or `H` gives the columns.
    ncol : int, optional
        The number of samples, where `target` is the number of features.
    model : {"NMFstd", "NMFns", "NMFOffset"} or class, default "NMFstd"
        The class of model.
    W, H : matrix, vector or float, optional
        The factors, which follow the labels of `target`. A number fills the whole factor, and a
        vector is repeated down its columns.
    data : dict or DataFrame, optional
        The variables of a formula.
    bterms, cterms : DataFrame or dict, optional
        Fixed basis terms, such as known signatures, with a row for each feature; and fixed
        coefficient terms, such as batches, with a row for each sample. Each adds components after
        the free ones. Labelled terms follow the labels of `target`, or else of the factors, and may
        hold more of them.
    force_dim : bool, default True
        Cut down factors that are larger than the rank or the target: by label, or else to their
        first items, with a warning. If False, they are an error.
    order_basis : bool, default True
        Match the rows of H to the columns of W by name. If False, they match by position.
    use_names : bool, default True
        Take the labels of `target`.
    ibterms, icterms : sequence of int, optional
        The columns of `W`, or the rows of `H`, that are fixed, counted from 0.
    misc : dict, optional
        Anything to keep with the model, for the function `misc` to return.
    no_attrib : bool, default False
        R's switch for attaching the formula to the model. It is never attached here.
    **slots
        The model's own parameters: `theta` for NMFns, `offset` for NMFOffset.

    Returns
    -------
    NMFstd
        A model of the class `model`, with copies of the factors.

    See Also
    --------
    rnmf : A model with random factors.
    nmf : Fit a model, which it takes as `rank`, `seed` or `model`.
    basis, coef, fitted : Read a model.

    Examples
    --------
    >>> nmfModel(3, (20, 10), model="NMFns", theta=0.2)
    <Object of class:NMFns>
    features: 20
    basis/rank: 3
    samples: 10
    theta: 0.2
    >>> nmfModel([[1, 2]], [[3], [4]]).shape
    (1, 1, 2)

    A known component is kept as it is, while two more are fitted:

    >>> V = syntheticNMF(20, [5, 5], seed=1)
    >>> res = nmf(V, 2, seed=1, model={"bterms": {"flat": np.ones(20)}})
    >>> nbasis(res), bool((basis(res)[:, 2] == 1).all())
    (3, True)
    """
    cls = model_class("NMFstd" if model is None else model)
    refuse_unknown(slots, cls.slots, f"parameter of {cls.__name__}")
    if has_formula := is_formula(rank):
        if data is None and isinstance(target, Mapping | pd.DataFrame) and rank.strip()[0] != "~":
            data, target = target, None
        if is_number(target) or target is None:
            formula = read_formula(rank, data, target)
        else:
            matrix = open_table(target, "target") if is_matrix(target) else None
            shape = matrix.shape if matrix else target_shape(target, ncol)
            formula = read_formula(rank, data, None, target, shape)
        if bterms is not None or cterms is not None:
            raise NMFTypeError("A formula gives the fixed terms; it takes no bterms= or cterms=.")
        rank, target, bterms, cterms = formula
    elif data is not None:
        raise NMFTypeError('data= goes with a formula, such as "V ~ g".')
    elif is_matrix(rank) and is_matrix(target):
        if W is not None or H is not None:
            raise NMFTypeError("nmfModel(w, h) takes no W= or H= besides.")
        rank, target, W, H = None, None, rank, target
    elif is_matrix(rank):
        rank, target = target, rank
    table = open_table(target, "target") if is_matrix(target) else None
    ncol = 0 if ncol is None and is_matrix(H) else ncol  # any number: that of H
    n, p = table.shape if table else target_shape(target, ncol)
    rank = 0 if rank is None else whole_number(rank, "rank", 0, MAX_RANK)
    basis, coef = (
        None if given is None or _is_filling(given) else as_table(given, name)
        for given, name in ((W, "W"), (H, "H"))
    )
    features, samples = (table.rows, table.columns) if table else (None, None)
    basis = basis and basis.following(features, None, extra=force_dim, as_in_r=True)
    coef = coef and coef.following(None, samples, extra=force_dim, as_in_r=True)
    if basis and coef and not order_basis:
        coef = Table("H", coef.cells, basis.columns, coef.columns)
    if basis and coef and (not rank or basis.shape[1] == coef.shape[0]):
        matched = NMFstd(basis, coef)
        basis = Table("W", matched.w, matched.features, matched.components)
        coef = Table("H", matched.h, matched.components, matched.samples)
    rank = rank or (basis.shape[1] if basis else coef.shape[0] if coef else 0)
    basis = _cut(basis, n, rank, force_dim) if basis else _filled("W", W, n, rank)
    coef = _cut(coef, rank, p, force_dim) if coef else _filled("H", H, rank, p)
    if "offset" in slots:
        slots["offset"] = in_order(slots["offset"], "offset", "features", features, as_in_r=True)
    result = cls(basis, coef, **slots)
    result.misc |= misc or {}
    components = result.component_labels
    if ibterms is not None:
        result.bterms = marked(result.w, result.features, components, ibterms)
    if icterms is not None:
        result.cterms = marked(result.h.T, result.samples, components, icterms)
    for variables, factor, wanted in (bterms, "W", features), (cterms, "H", samples):
        if variables is not None:  # R has no bterms= or cterms=, but only the formula
            added = _append_terms(result, variables, factor, wanted, as_in_r=has_formula)
            components = components.append(added) if len(added) else components
    if table:  # only a model without a target keeps the labels of its offset or its terms
        result.features = preferred(features if use_names else None, basis.rows)
        result.samples = preferred(samples if use_names else None, coef.columns)
    if result.is_labelled and len(components) > rank:
        result.components = components
    return result


def target_shape(target: Any, ncol: int | None) -> tuple[int, int]:
    """Read a shape given as a pair, as two numbers, or as the side of a square."""
    sides = list(target) if np.iterable(target) and not isinstance(target, str) else [target]
    if len(sides) == 1:
        sides.append(sides[0] if ncol is None else ncol)
    if len(sides) != 2:
        raise NMFValueError(f"target must be a matrix, or one or two sizes, not {len(sides)}.")
    n, p = (0 if side is None else whole_number(side, "target") for side in sides)
    return n, p


def _is_filling(given: Any) -> bool:
    """Tell whether a factor is given as a number, or as a plain vector."""
    is_plain = isinstance(given, list | tuple | range | np.ndarray)
    return is_number(given) or (is_plain and not is_matrix(given) and np.ndim(given) == 1)


def _filled(name: str, filling: Any, rows: int, columns: int) -> Table:
    """Repeat numbers down the columns of a factor, as R does. None stands for NaN."""
    if filling is None or is_number(filling):
        return Table(name, np.full((rows, columns), filling, float))
    values, cells = as_columns(np.asarray(filling), name).numbers()[:, 0], rows * columns
    if not 0 < len(values) <= cells or cells % len(values):
        raise NMFValueError(f"{len(values)} values do not fill {name}, of {rows} x {columns}.")
    return Table(name, np.resize(values, (columns, rows)).T.copy())


def _cut(factor: Table, rows: int, columns: int, force: bool) -> Table:
    """Reduce a factor to the wanted shape, in which 0 stands for any size."""
    wanted = rows or factor.shape[0], columns or factor.shape[1]
    for have, want, side in zip(factor.shape, wanted, ("rows", "columns"), strict=True):
        message = f"{factor.name} has {have} {side}, where the model needs {want}"
        if have < want or (have > want and not force):
            raise NMFValueError(f"{message}.")
        if have > want:
            warn(f"{message}; the first {want} are used.")
    names = pick(factor.rows, np.arange(wanted[0])), pick(factor.columns, np.arange(wanted[1]))
    return Table(factor.name, factor.numbers()[: wanted[0], : wanted[1]], *names)


def _append_terms(
    model: NMFstd, variables: Any, factor: str, wanted: Names, as_in_r: bool
) -> "pd.Index[Any]":
    """Give `model` more components, whose share of "W" or "H" is the coded variables.

    The variables follow the model's labels and the `wanted` ones. Return the components' names.
    """
    n, p, rank = model.shape
    name, count, items = ("bterms", n, "features") if factor == "W" else ("cterms", p, "samples")
    frame = term_table(variables, name, items, getattr(model, items), wanted, as_in_r=as_in_r)
    if frame.columns.empty:
        return frame.columns
    if len(frame) != count:
        raise NMFValueError(f"{name} needs a row for each of {count} {items}; it has {len(frame)}.")
    design = coded(frame)
    values = as_table(design, name).checked()
    added = values.shape[1]
    if len(getattr(model, name)):
        raise NMFTypeError(f"Give either {name}, which adds terms, or i{name}, which marks them.")
    terms = Terms(frame, np.arange(rank, rank + added))
    if factor == "W":
        model.bterms, basis, coef = terms, values, np.full((added, p), np.nan)
    else:
        model.cterms, basis, coef = terms, np.full((n, added), np.nan), values.T
    model.w, model.h = np.hstack([model.w, basis]), np.vstack([model.h, coef])
    setattr(model, items, preferred(getattr(model, items), real_labels(frame.index)))
    return design.columns
