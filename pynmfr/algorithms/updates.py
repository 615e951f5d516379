"""Single steps and single iterations, on the kernels that `nmf` itself runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pynmfr.algorithms.brunet import EPSILON, Brunet
from pynmfr.algorithms.lee import DELTA, Lee, basis_step, sample_weights
from pynmfr.algorithms.nonsmooth import Nonsmooth
from pynmfr.algorithms.offset import Offset
from pynmfr.algorithms.solver import Run, Solver
from pynmfr.arguments import flag, number, whole_number
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import Factor, Floats, gram, scratch
from pynmfr.kernels.multiplicative import divergence_step, euclidean_step
from pynmfr.models.accessors import fit
from pynmfr.models.labels import Matrix
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.table import as_table
from pynmfr.models.target import Target
from pynmfr.models.variants import NMFOffset

Step = Callable[[Any, Factor, Factor], None]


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


def _update(
    which: str,
    step: Step,
    v: Any,
    w: Any,
    h: Any,
    nbterms: int = 0,
    ncterms: int = 0,
    copy: bool = True,
    offset: Any = None,
) -> Matrix:
    """Check and pack the arguments, run `step`, and return the factor `which`."""
    fixed = {"w": whole_number(nbterms, "nbterms"), "h": whole_number(ncterms, "ncterms")}[which]
    given = w if which == "w" else h
    if not flag(copy, "copy"):
        require_writable(given, which, "copy=True")
    target, basis, coef = Target(v, "v"), as_table(w, "w"), as_table(h, "h")
    factors = basis.checked(), coef.checked()
    if offset is not None:
        model = NMFOffset(*factors, offset=offset)
        model.check("the model")
        factors = model.as_product()
    W, H = target.factors(*factors)
    X, rank = W if which == "w" else H, coef.shape[0]
    X.free[max(rank - fixed, 0) :] = False
    step(target.storage(), W, H)
    values = _require_finite(X.values[:rank, : X.length])
    values = values.T if which == "w" else values
    if copy:
        return (basis if which == "w" else coef).relabel(values.copy())
    given[...] = values
    return given  # type: ignore[no-any-return]


def _euclidean_h(eps: float) -> Step:
    floor = number(eps, "eps")
    return lambda V, W, H: euclidean_step(V, H, W, gram(W), floor, False)


def _euclidean_w(eps: float, weight: Any = None) -> Step:
    floor = number(eps, "eps")
    return lambda V, W, H: basis_step(
        V, W, H, scratch(H), sample_weights(weight, H.length), floor, False
    )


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
    return _update(
        "h", lambda V, W, H: divergence_step(V, H, W, False), v, w, h, nbterms, ncterms, copy
    )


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
    return _update(
        "w", lambda V, W, H: divergence_step(V, W, H, False), v, w, h, nbterms, ncterms, copy
    )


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
    return _update("h", _euclidean_h(eps), v, w, h, nbterms, ncterms, copy)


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
    return _update("w", _euclidean_w(eps, weight), v, w, h, nbterms, ncterms, copy)


def nmf_update_euclidean_offset_h(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, copy: bool = True
) -> Matrix:
    """Do `nmf_update_euclidean_h` with `offset` added to each column of ``wh``.

    Examples
    --------
    >>> nmf_update_euclidean_offset_h([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.0, 2.0]]
    """
    return _update("h", _euclidean_h(eps), v, w, h, copy=copy, offset=offset)


def nmf_update_euclidean_offset_w(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, copy: bool = True
) -> Matrix:
    """Do `nmf_update_euclidean_w` with `offset` added to each column of ``wh``.

    Examples
    --------
    >>> nmf_update_euclidean_offset_w([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.5]]
    """
    return _update("w", _euclidean_w(eps), v, w, h, copy=copy, offset=offset)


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
    run = solver(Run(Target(v, "v"), model, literal=True), **arguments)
    run.advance(number_of_iteration - 1, number_of_iteration)
    updated = run.model()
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
