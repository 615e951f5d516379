"""The parts of `nmf` on their own, for those who write algorithms."""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from pynmfr.api.fitting import nmf
from pynmfr.common.arguments import also_object, is_number
from pynmfr.data.table import open_table
from pynmfr.engine.start import Start, read_model, read_seed, template
from pynmfr.errors import warn
from pynmfr.models.draws import rmatrix
from pynmfr.models.factory import is_matrix, nmfModel
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import drawing_from, set_seed
from pynmfr.results.fits import NMFfit, Timing
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.stopping import NMFStop
from pynmfr.target.target import Target


def nmfFormals(x: Any, runtime: bool = False) -> dict[str, Any]:
    """Return the arguments that an algorithm adds to `nmf`, with their defaults.

    A required argument has ``inspect.Parameter.empty``. With `runtime`, only those are listed
    that its functions get, without `maxIter` and `stop`.

    Examples
    --------
    >>> list(nmfFormals("brunet"))
    ['maxIter', 'stop', 'eps', 'stopconv', 'check_interval']
    """
    strategy = as_strategy(x)
    own = {name: parameter.default for name, parameter in strategy.parameters.items()}
    formals: dict[str, Any] = {"maxIter": strategy.max_iter}
    if strategy.Stop is not None:
        rule = NMFStop(strategy.Stop)
        own |= {k: v for k, v in asdict(rule).items() if k in rule.argument_names()}
        formals["stop"] = None
    if runtime:
        return own | strategy.defaults
    empty = strategy.model()
    return formals | own | {name: getattr(empty, name) for name in empty.slots} | strategy.defaults


def nmfArgs(x: Any) -> inspect.Signature:
    """Return `nmfFormals` as a signature.

    Examples
    --------
    >>> print(nmfArgs("snmf/r"))
    (*, maxIter=20000, eta=-1, beta=0.01, bi_conv=(0, 10), eps_conv=0.0001)
    """
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature(
        [inspect.Parameter(k, kind, default=v) for k, v in nmfFormals(x).items()]
    )


def nmfWrapper(method: Any, FIXED: Any = False, **defaults: Any) -> Callable[..., Any]:
    """Return a function ``(x, rank, **arguments)`` that calls `nmf` with one algorithm.

    Parameters
    ----------
    method : str or NMFStrategy
    FIXED : bool or list of str
        Which of the defaults a call cannot change: none, all, or those named.
    **defaults
        Arguments for `nmf`.

    Examples
    --------
    >>> quick = nmfWrapper("lee", maxIter=5)
    >>> niter(quick([[1, 2], [3, 5]], 1))
    5
    """
    names = [FIXED] if isinstance(FIXED, str) else FIXED or []
    fixed = {"method", *(defaults if FIXED is True else names)}
    strategy = as_strategy(method)

    def wrapper(x: Any, rank: Any = None, *more: Any, **arguments: Any) -> Any:
        if overridden := sorted(fixed & arguments.keys()):
            warn(f"These arguments are fixed, and the values given are not used: {overridden}.")
        free = {k: v for k, v in arguments.items() if k not in fixed}
        return nmf(x, rank, strategy, *more, **defaults | free)

    return wrapper


def nmfCheck(
    method: Any = None, rank: Any = None, x: Any = None, seed: Any = 1234, **arguments: Any
) -> Any:
    """Try an algorithm on `x`, by default a random 20 x 10 matrix, and return the fit.

    The rank is by default a fifth of the samples, and at least 3. A numeric `seed` serves the
    matrix and then the start.

    Examples
    --------
    >>> nmfCheck("lee").shape
    (20, 10, 3)
    """
    if is_number(seed):
        with drawing_from(stream_from(seed)):
            return nmfCheck(method, rank, x, None, **arguments)
    if x is None:
        x = rmatrix(20, 10)
        x = np.floor(20 * x) if method == "negbin" else x  # which takes only counts
    rank = max(open_table(x, "x").shape[1] // 5, 3) if rank is None else rank
    return nmf(x, rank, method, seed, **arguments)


@also_object
def run(method: Any, y: Any, x: NMF, **arguments: Any) -> Any:
    """Run an algorithm on the target `y` from the model `x`.

    Examples
    --------
    >>> niter(run(nmfAlgorithm("lee"), [[1, 2], [3, 5]], rnmf(1, 2), maxIter=4))
    4
    """
    return nmf(y, x, method, **arguments)


def seed(
    x: Any,
    model: Any,
    method: Any = None,
    rng: Any = None,
    *,
    name: str | None = None,
    **arguments: Any,
) -> NMFfit:
    """Return the start that a seeding method makes for the target `x`, as a fit of no iterations.

    Parameters
    ----------
    x : matrix
        Its missing cells are left out.
    model : int, model, dict or list
        The rank; a model whose class, parameters and fixed terms are kept; or arguments for
        `nmfModel`, as in ``["NMFns", 3, {"theta": 0.2}]``.
    method, rng
        As `seed` and `rng` of `nmf`. But as in R, a number as `method` sets the global generator.
    name : str, optional
        What `seeding` reports; by default the method's own name.
    **arguments
        For the seeding method.

    Examples
    --------
    >>> basis(seed([[4, 0], [0, 1]], 2, "nndsvd")).tolist()
    [[2.0, 0.0], [0.0, 1.0]]
    """
    if is_number(method):
        set_seed(method)
        method = "random"
    seeding = read_seed([method, arguments] if arguments else method, rng)
    cls, slots = read_model(None)
    if isinstance(model, NMF):
        model = template(model, seeding)
    elif not is_matrix(model):
        cls, slots = read_model(model)
        model = slots.pop("rank", None)
    state = seeding.stream.state
    if seeding.method.name == "none" and not is_matrix(model):
        drawn = model.fit if isinstance(model, NMF) else nmfModel(model, model=cls, **slots)
    else:
        target = Target(x, signed=True, na_rm=True)
        start = Start(target, model, seeding, cls or NMFstd, slots)
        with drawing_from(seeding.stream):
            drawn = start.labelled(start.draw(target, signed=True))
    reported, track = name or seeding.method.name, {0: float("nan")}
    return NMFfit(drawn, "", reported, state, "", track, False, {}, Timing(), loss=None)


@also_object
def name(x: Any, all: bool = False) -> str:
    """Return the name of an algorithm or of a seeding method. It has only one, even with `all`.

    Examples
    --------
    >>> name(nmfSeed("nn"))
    'nndsvd'
    """
    return str(x.name)
