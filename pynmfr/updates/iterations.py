"""Single iterations of R's methods, on the kernels that `nmf` itself runs."""

from typing import Any

from pynmfr.common.arguments import flag, whole_number
from pynmfr.errors import NMFTypeError
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.variants import NMFns, NMFOffset
from pynmfr.solvers.methods.brunet import BRUNET
from pynmfr.solvers.methods.lee import DELTA, LEE
from pynmfr.solvers.methods.ls_nmf import paired_weight
from pynmfr.solvers.methods.ns_nmf import NS_NMF
from pynmfr.solvers.methods.offset import OFFSET
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import Solver
from pynmfr.solvers.stopping import EPSILON
from pynmfr.target.target import Target
from pynmfr.updates.compiled import require_finite


def require_class(x: NMF, needed: type[NMFstd]) -> NMFstd:
    """Return the model of `x`, provided it is of exactly the class that an update fits."""
    model = fit(x)
    if type(model) is not needed:
        raise NMFTypeError(f"This update fits an {needed.__name__}, not an {type(model).__name__}.")
    return model


def _iterate(
    solver: Solver, cls: type[NMFstd], i: int, v: Any, x: NMF, copy: bool, **arguments: Any
) -> NMFstd:
    number_of_iteration = whole_number(i, "i")
    model = require_class(x, cls)
    model.check("x")
    target = Target(v, "v")
    labels = target.features, target.samples
    start = model.following("x", *labels, as_in_r=True)
    if "weight" in arguments:
        arguments["weight"] = paired_weight(
            solver, arguments["weight"], labels, start.labels, as_in_r=True
        )
    run = Run(target, start, literal=True)
    run.steps = solver.update(run, **arguments)
    run.advance(number_of_iteration - 1, number_of_iteration)
    updated = run.model().following("x", model.features, model.samples, as_in_r=True)
    require_finite(updated.w, updated.h)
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
        The iteration's number. At multiples of 10, both factors are raised to at least `eps`.
    v : matrix
        The target.
    x : NMFstd or a fit of one
        The model so far. Its fixed terms are kept.
    copy : bool, default True
        If False, update the model of `x` in place and return it.
    eps : float, default 2.2e-16
        The floor, from which an entry can grow again.

    Returns
    -------
    NMFstd
        The model after the iteration.

    See Also
    --------
    nmf_update_KL_h, nmf_update_KL_w : Its two steps.
    NMFStrategy : It takes such a function as `Update`.

    Examples
    --------
    >>> fitted(nmf_update_brunet(1, [[2, 4]], nmfModel([[1]], [[1, 1]]))).tolist()
    [[2.0, 4.0]]
    """
    return _iterate(BRUNET, NMFstd, i, v, x, copy, eps=eps)


def nmf_update_lee(
    i: int,
    v: Any,
    x: NMF,
    rescale: bool = True,
    copy: bool = True,
    eps: float = DELTA,
    weight: Any = None,
) -> NMFstd:
    """Do one iteration of "lee": a step for H, then one for W.

    Parameters
    ----------
    i : int
        The iteration's number, which makes no difference to this method.
    v : matrix
        The target.
    x : NMFstd or a fit of one
        The model so far. Its fixed terms are kept.
    rescale : bool, default True
        Scale the columns of W to sum to 1 afterwards. H makes up for it an iteration later.
    copy : bool, default True
        If False, update the model of `x` in place and return it.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    weight : vector, optional
        A weight for each sample in the step for W. By default they count alike.

    Returns
    -------
    NMFstd
        The model after the iteration.

    See Also
    --------
    nmf_update_euclidean_h, nmf_update_euclidean_w : Its two steps.
    NMFStrategy : It takes such a function as `Update`.

    Examples
    --------
    >>> x = nmf_update_lee(1, [[1], [3]], nmfModel([[1], [1]], [[1]]))
    >>> basis(x).round(6).tolist()
    [[0.25], [0.75]]
    """
    return _iterate(LEE, NMFstd, i, v, x, copy, rescale=rescale, eps=eps, weight=weight)


def nmf_update_ns(i: int, v: Any, x: NMF, copy: bool = True) -> NMFstd:
    """Do one iteration of "nsNMF".

    H takes a Kullback-Leibler step against ``W S``, and W one against ``S H``. The columns of W are
    then scaled to sum to 1.

    Parameters
    ----------
    i : int
        The iteration's number, which makes no difference to this method.
    v : matrix
        The target.
    x : NMFns or a fit of one
        The model so far, which supplies `theta`. Its fixed terms are kept.
    copy : bool, default True
        If False, update the model of `x` in place and return it.

    Returns
    -------
    NMFns
        The model after the iteration.

    See Also
    --------
    smoothing : The matrix S.
    nmf_update_KL_h, nmf_update_KL_w : Its two steps.

    Examples
    --------
    >>> basis(nmf_update_ns(1, [[1], [3]], NMFns([[1], [1]], [[1]]))).tolist()
    [[0.25], [0.75]]
    """
    return _iterate(NS_NMF, NMFns, i, v, x, copy)


def nmf_update_offset(i: int, v: Any, x: NMF, copy: bool = True, eps: float = DELTA) -> NMFstd:
    """Do one iteration of "offset": a step for H, one for W, and one for the offset.

    Parameters
    ----------
    i : int
        The iteration's number, which makes no difference to this method.
    v : matrix
        The target.
    x : NMFOffset or a fit of one
        The model so far. Without an offset, it starts from the means of the rows of `v`.
    copy : bool, default True
        If False, update the model of `x` in place and return it.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.

    Returns
    -------
    NMFOffset
        The model after the iteration.

    See Also
    --------
    nmf_update_euclidean_offset_h, nmf_update_euclidean_offset_w : Its first two steps.

    Examples
    --------
    >>> x = nmf_update_offset(1, [[2, 2]], NMFOffset([[1]], [[1, 1]], offset=[1]), eps=0)
    >>> offset(x).tolist()
    [1.0]
    """
    return _iterate(OFFSET, NMFOffset, i, v, x, copy, eps=eps)
