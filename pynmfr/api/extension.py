"""The parts of `nmf` on their own, for those who write algorithms."""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from pynmfr.api.fitting import nmf
from pynmfr.engine.start import Start, read_seed, wanted_class
from pynmfr.errors import warn
from pynmfr.models.draws import rmatrix
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import drawing_from
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.stopping import NMFStop
from pynmfr.target.target import Target


def nmfFormals(x: Any) -> dict[str, Any]:
    """Return the arguments that an algorithm adds to `nmf`, with their defaults.

    A required argument has ``inspect.Parameter.empty``.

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
    blank = strategy.model()
    return formals | own | {name: getattr(blank, name) for name in blank.slots} | strategy.defaults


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
    defaults["method"] = as_strategy(method)

    def wrapper(x: Any, rank: Any = None, **arguments: Any) -> Any:
        if overridden := sorted(fixed & arguments.keys()):
            warn(f"These arguments are fixed, and the values given are not used: {overridden}.")
        return nmf(x, rank, **defaults | {k: v for k, v in arguments.items() if k not in fixed})

    return wrapper


def nmfCheck(
    method: Any = None, rank: int = 3, x: Any = None, seed: Any = 1234, **arguments: Any
) -> Any:
    """Try an algorithm on `x`, by default a random 20 x 10 matrix, and return the fit.

    Examples
    --------
    >>> nmfCheck("lee").shape
    (20, 10, 3)
    """
    if x is None:
        with drawing_from(stream_from(1234)):
            x = rmatrix(20, 10)
    return nmf(x, rank, method, seed, **arguments)


def run(method: Any, y: Any, x: NMF, **arguments: Any) -> Any:
    """Run an algorithm on the target `y` from the model `x`.

    Examples
    --------
    >>> niter(run(nmfAlgorithm("lee"), [[1, 2], [3, 5]], rnmf(1, 2), maxIter=4))
    4
    """
    return nmf(y, x, method, **arguments)


def seed(x: Any, model: Any, method: Any = None, rng: Any = None, **arguments: Any) -> NMFstd:
    """Return the start that a seeding method makes for the target `x`.

    Parameters
    ----------
    x : matrix
    model : int or model
        The rank, or a model whose class, parameters and fixed terms are kept.
    method, rng
        As `seed` and `rng` of `nmf`.
    **arguments
        For the seeding method.

    Examples
    --------
    >>> basis(seed([[4, 0], [0, 1]], 2, "nndsvd")).tolist()
    [[2.0, 0.0], [0.0, 1.0]]
    """
    seeding = read_seed([method, arguments] if arguments else method, rng)
    if isinstance(model, NMF) and seeding.method.name != "none":
        model = model.fit.copy()
        model.W = model.H = float("nan")
    cls = wanted_class(model, seeding, None) or NMFstd
    target = Target(x, signed=True)
    start = Start(target, model, seeding, cls, {})
    with drawing_from(seeding.stream):
        return start.labelled(start.draw(target, signed=True))


def name(x: Any) -> str:
    """Return the name of an algorithm or of a seeding method.

    Examples
    --------
    >>> name(nmfSeed("nn"))
    'nndsvd'
    """
    return str(x.name)
