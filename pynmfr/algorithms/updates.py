"""Single steps and single iterations, on the kernels that `nmf` itself runs."""

from typing import Any

import numpy as np

from pynmfr.algorithms import direct
from pynmfr.algorithms.brunet import EPSILON, Brunet
from pynmfr.algorithms.lee import DELTA, Lee, basis_step, sample_weights
from pynmfr.algorithms.nonsmooth import Nonsmooth
from pynmfr.algorithms.offset import Offset
from pynmfr.algorithms.solver import Run, Solver
from pynmfr.algorithms.weighted import paired_weight
from pynmfr.arguments import flag, number, whole_number
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import Floats, gram, scratch
from pynmfr.kernels.multiplicative import divergence_step, euclidean_step
from pynmfr.models.accessors import fit
from pynmfr.models.labels import Matrix, in_order
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.table import Table, as_table, open_table
from pynmfr.models.target import Target
from pynmfr.models.variants import NMFOffset

_DOUBLE = np.dtype(np.float64)


def require_writable(array: Any, name: str, remedy: str, dtype: type = np.float64) -> None:
    """Refuse an argument that cannot take a result in place."""
    if not isinstance(array, np.ndarray):
        problem = f"it is a {type(array).__name__}, not a NumPy array"
    elif not np.issubdtype(array.dtype, dtype):
        problem = f"it holds {array.dtype}, not float64"
    elif not array.flags.writeable:
        problem = "it is read-only"
    else:
        return
    raise NMFValueError(f"{name} cannot be updated in place: {problem}. Use {remedy}.")


def _require_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise NMFValueError("The update overflowed: the scale of the factors is out of range.")
    return values


def paired_operands(which: str, v: Any, w: Any, h: Any) -> tuple[Table, Table, Table]:
    """Put the factors in the order of `v`, and the components in that of the factor `which`."""
    V, W, H = open_table(v, "v"), as_table(w, "w"), as_table(h, "h")
    if which == "w":
        H = H.in_order(0, "components", W.columns)
    else:
        W = W.in_order(1, "components", H.rows)
    return V, W.following(V.rows, None), H.following(None, V.columns)


def as_given(values: Floats, paired: Table, given: Any) -> Matrix:
    """Return the new `values` of a `paired` factor, with the labels and order it was `given` in."""
    own = open_table(given, paired.name)
    result = Table(paired.name, values, paired.rows, paired.columns)
    return own.relabel(result.following(own.rows, own.columns).cells)


def _update(
    which: str,
    eps: float | None,
    v: Any,
    w: Any,
    h: Any,
    nbterms: int = 0,
    ncterms: int = 0,
    copy: bool = True,
    offset: Any = None,
    weight: Any = None,
) -> Matrix:
    """Return the factor `which` after a least-squares step, or a divergence step for no `eps`."""
    given, fixed = (w, nbterms) if which == "w" else (h, ncterms)
    if not (type(nbterms) is type(ncterms) is int and 0 <= nbterms | ncterms < 2**62):
        counts = whole_number(nbterms, "nbterms"), whole_number(ncterms, "ncterms")
        fixed = counts[which == "h"]
    if copy is not True and not flag(copy, "copy"):
        require_writable(given, which, "copy=True")
    if not type(v) is type(w) is type(h) is np.ndarray:
        v, w, h = paired_operands(which, v, w, h)
        offset = in_order(offset, "offset", "features", v.rows, w.rows)
        weight = paired_weight(Lee, weight, (v.rows, v.columns), (w.rows, h.columns))
    values = None
    if offset is weight is None and (arrays := _doubles(v, w, h)):
        if eps is None:
            values = direct.divergence()(*arrays, which == "w", fixed)
        else:
            values = direct.euclidean()(*arrays, which == "w", fixed, eps)
    if values is None or not len(values):
        values = _through_target(which, eps, v, w, h, fixed, offset, weight)
    if not copy:
        given[...] = values
        return given  # type: ignore[no-any-return]
    return (
        values if type(given) is np.ndarray else as_given(values, w if which == "w" else h, given)
    )


def _doubles(v: Any, w: Any, h: Any) -> tuple[Floats, Floats, Floats] | None:
    """Return the three as arrays of doubles, or None if `v` is not dense and in memory."""
    for x in v, w, h:
        if not (type(x) is np.ndarray and x.dtype is _DOUBLE and x.ndim == 2 and x.flags.aligned):
            break
    else:
        return v, w, h
    tables = open_table(v, "v"), as_table(w, "w"), as_table(h, "h")
    if tables[0].is_stored or tables[0].is_sparse:
        return None
    V, W, H = (np.require(table.numbers(), None, "A") for table in tables)
    return V, W, H


def _through_target(
    which: str, eps: float | None, v: Any, w: Any, h: Any, fixed: int, offset: Any, weight: Any
) -> Floats:
    target, factors = Target(v, "v"), (as_table(w, "w").checked(), as_table(h, "h").checked())
    rank = len(factors[1])
    if offset is not None:
        model = NMFOffset(*factors, offset=offset)
        model.check("the model")
        factors = model.as_product()
    V, (W, H) = target.storage(), target.factors(*factors)
    X, Y = (W, H) if which == "w" else (H, W)
    X.free[max(rank - fixed, 0) :] = False
    if eps is None:
        divergence_step(V, X, Y, False)
    elif weight is None:
        euclidean_step(V, X, Y, gram(Y), eps, False)
    else:
        basis_step(V, W, H, scratch(H), sample_weights(weight, H.length), eps, False)
    values = _require_finite(X.values[:rank, : X.length])
    return (values.T if which == "w" else values).copy()


def nmf_update_KL_h(
    v: Any, w: Any, h: Any, nbterms: int = 0, ncterms: int = 0, copy: bool = True
) -> Matrix:
    """Return ``h * (w' (v / wh)) / colsum(w)``: one Kullback-Leibler step for H.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    nbterms, ncterms : int
        How many last columns of `w`, and last rows of `h`, are fixed.
    copy : bool
        If False, write into `h`, which must be a writable float64 array, and return it.

    Examples
    --------
    >>> nmf_update_KL_h([[2, 4]], [[1]], [[1, 1]]).tolist()
    [[2.0, 4.0]]
    """
    return _update("h", None, v, w, h, nbterms, ncterms, copy)


def nmf_update_KL_w(
    v: Any, w: Any, h: Any, nbterms: int = 0, ncterms: int = 0, copy: bool = True
) -> Matrix:
    """Return ``w * ((v / wh) h') / rowsum(h)``: one Kullback-Leibler step for W.

    The parameters are those of `nmf_update_KL_h`; ``copy=False`` writes into `w`.

    Examples
    --------
    >>> nmf_update_KL_w([[2, 4]], [[1]], [[1, 1]]).tolist()
    [[3.0]]
    """
    return _update("w", None, v, w, h, nbterms, ncterms, copy)


def nmf_update_euclidean_h(
    v: Any,
    w: Any,
    h: Any,
    eps: float = DELTA,
    nbterms: int = 0,
    ncterms: int = 0,
    copy: bool = True,
) -> Matrix:
    """Return ``max(h * (w' v), eps) / (w' w h + eps)``: one least-squares step for H.

    The other parameters are those of `nmf_update_KL_h`.

    Examples
    --------
    >>> nmf_update_euclidean_h([[2, 4]], [[1]], [[1, 1]], eps=0).tolist()
    [[2.0, 4.0]]
    """
    return _update("h", number(eps, "eps"), v, w, h, nbterms, ncterms, copy)


def nmf_update_euclidean_w(
    v: Any,
    w: Any,
    h: Any,
    eps: float = DELTA,
    nbterms: int = 0,
    ncterms: int = 0,
    weight: Any = None,
    copy: bool = True,
) -> Matrix:
    """Return ``max(w * (v h'), eps) / (w h h' + eps)``: one least-squares step for W.

    `weight` gives each column of `v` a weight. The other parameters are those of
    `nmf_update_KL_w`.

    Examples
    --------
    >>> nmf_update_euclidean_w([[2, 4]], [[1]], [[1, 1]], eps=0, weight=[3, 1]).tolist()
    [[2.5]]
    """
    return _update("w", number(eps, "eps"), v, w, h, nbterms, ncterms, copy, weight=weight)


def nmf_update_euclidean_offset_h(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, copy: bool = True
) -> Matrix:
    """Do `nmf_update_euclidean_h` with `offset` added to each column of ``wh``.

    Examples
    --------
    >>> nmf_update_euclidean_offset_h([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.0, 2.0]]
    """
    return _update("h", number(eps, "eps"), v, w, h, copy=copy, offset=offset)


def nmf_update_euclidean_offset_w(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, copy: bool = True
) -> Matrix:
    """Do `nmf_update_euclidean_w` with `offset` added to each column of ``wh``.

    Examples
    --------
    >>> nmf_update_euclidean_offset_w([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.5]]
    """
    return _update("w", number(eps, "eps"), v, w, h, copy=copy, offset=offset)


def require_class(x: NMF, needed: type[NMFstd]) -> NMFstd:
    """Return the model of `x`, provided it is of exactly the class that an update fits."""
    model = fit(x)
    if type(model) is not needed:
        raise NMFTypeError(f"This update fits an {needed.__name__}, not an {type(model).__name__}.")
    return model


def _iterate(solver: type[Solver], i: int, v: Any, x: NMF, copy: bool, **arguments: Any) -> NMFstd:
    number_of_iteration = whole_number(i, "i")
    model = require_class(x, solver.model_class)
    model.check("x")
    target = Target(v, "v")
    labels = target.features, target.samples
    start = model.following("x", *labels)
    if "weight" in arguments:
        arguments["weight"] = paired_weight(solver, arguments["weight"], labels, start.labels)
    run = solver(Run(target, start, literal=True), **arguments)
    run.advance(number_of_iteration - 1, number_of_iteration)
    updated = run.model().following("x", model.features, model.samples)
    _require_finite(updated.w)
    _require_finite(updated.h)
    if flag(copy, "copy"):
        return updated
    model.w[...], model.h[...] = updated.w, updated.h
    if isinstance(model, NMFOffset) and isinstance(updated, NMFOffset):
        model.baseline = updated.baseline
    return model


def nmf_update_brunet(i: int, v: Any, x: NMF, copy: bool = True, eps: float = EPSILON) -> NMFstd:
    """Do one iteration of "brunet": a step for H, then one for W.

    Parameters
    ----------
    i : int
        The iteration's number. At multiples of 10, both factors are raised to `eps`.
    v : matrix
        The target.
    x : model
        Its fixed terms are kept.
    copy : bool
        If False, update `x` in place and return it.
    eps : float
        The floor.

    Examples
    --------
    >>> fitted(nmf_update_brunet(1, [[2, 4]], nmfModel([[1]], [[1, 1]]))).tolist()
    [[2.0, 4.0]]
    """
    return _iterate(Brunet, i, v, x, copy, eps=eps)


def nmf_update_lee(
    i: int,
    v: Any,
    x: NMF,
    rescale: bool = True,
    copy: bool = True,
    eps: float = DELTA,
    weight: Any = None,
) -> NMFstd:
    """Do one iteration of "lee"; with `rescale`, the columns of W then sum to 1.

    The other parameters are those of `nmf_update_brunet` and `nmf_update_euclidean_w`.

    Examples
    --------
    >>> x = nmf_update_lee(1, [[1], [3]], nmfModel([[1], [1]], [[1]]))
    >>> basis(x).round(6).tolist()
    [[0.25], [0.75]]
    """
    return _iterate(Lee, i, v, x, copy, rescale=rescale, eps=eps, weight=weight)


def nmf_update_ns(i: int, v: Any, x: NMF, copy: bool = True) -> NMFstd:
    """Do one iteration of "nsNMF" on an `NMFns`. See `nmf_update_brunet`.

    Examples
    --------
    >>> basis(nmf_update_ns(1, [[1], [3]], NMFns([[1], [1]], [[1]]))).tolist()
    [[0.25], [0.75]]
    """
    return _iterate(Nonsmooth, i, v, x, copy)


def nmf_update_offset(i: int, v: Any, x: NMF, copy: bool = True, eps: float = DELTA) -> NMFstd:
    """Do one iteration of "offset" on an `NMFOffset`. See `nmf_update_brunet`.

    Examples
    --------
    >>> x = nmf_update_offset(1, [[2, 2]], NMFOffset([[1]], [[1, 1]], offset=[1]), eps=0)
    >>> offset(x).tolist()
    [1.0]
    """
    return _iterate(Offset, i, v, x, copy, eps=eps)
