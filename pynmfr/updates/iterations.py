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
    start = model.following("x", *labels)
    if "weight" in arguments:
        arguments["weight"] = paired_weight(solver, arguments["weight"], labels, start.labels)
    run = Run(target, start, literal=True)
    run.steps = solver.update(run, **arguments)
    run.advance(number_of_iteration - 1, number_of_iteration)
    updated = run.model().following("x", model.features, model.samples)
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
    """Do one iteration of "lee"; with `rescale`, the columns of W then sum to 1.

    The other parameters are those of `nmf_update_brunet` and `nmf_update_euclidean_w`.

    Examples
    --------
    >>> x = nmf_update_lee(1, [[1], [3]], nmfModel([[1], [1]], [[1]]))
    >>> basis(x).round(6).tolist()
    [[0.25], [0.75]]
    """
    return _iterate(LEE, NMFstd, i, v, x, copy, rescale=rescale, eps=eps, weight=weight)


def nmf_update_ns(i: int, v: Any, x: NMF, copy: bool = True) -> NMFstd:
    """Do one iteration of "nsNMF" on an `NMFns`. See `nmf_update_brunet`.

    Examples
    --------
    >>> basis(nmf_update_ns(1, [[1], [3]], NMFns([[1], [1]], [[1]]))).tolist()
    [[0.25], [0.75]]
    """
    return _iterate(NS_NMF, NMFns, i, v, x, copy)


def nmf_update_offset(i: int, v: Any, x: NMF, copy: bool = True, eps: float = DELTA) -> NMFstd:
    """Do one iteration of "offset" on an `NMFOffset`. See `nmf_update_brunet`.

    Examples
    --------
    >>> x = nmf_update_offset(1, [[2, 2]], NMFOffset([[1]], [[1, 1]], offset=[1]), eps=0)
    >>> offset(x).tolist()
    [1.0]
    """
    return _iterate(OFFSET, NMFOffset, i, v, x, copy, eps=eps)
