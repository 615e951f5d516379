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

    Parameters
    ----------
    x : str or NMFStrategy
        The algorithm.
    runtime : bool, default False
        List only those that its functions get, without `maxIter`, `stop` and the model's.

    Returns
    -------
    dict
        The default of each argument. A required one has ``inspect.Parameter.empty``.

    See Also
    --------
    nmfArgs : The same, to print.
    nmfAlgorithm : Lists the algorithms.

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

    Parameters
    ----------
    x : str or NMFStrategy
        The algorithm.

    Returns
    -------
    inspect.Signature
        Its arguments, all keywords, with their defaults.

    See Also
    --------
    nmfFormals : The same, as a dict.

    Examples
    --------
    >>> print(nmfArgs("snmf/r"))
    (*, maxIter=20000, eta=-1, beta=0.01, bi_conv=(0, 10), eps_conv=0.0001, verbose=False)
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
        The algorithm.
    FIXED : bool or list of str, default False
        Which of the defaults a call cannot change: none, all, or those named. A value given for one
        is ignored, with a warning.
    **defaults
        Arguments for `nmf`.

    Returns
    -------
    callable
        It returns what `nmf` does.

    See Also
    --------
    setNMFMethod : Registers an algorithm, so that `nmf` takes it by name.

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
    """Try an algorithm on a small matrix, to see that it runs.

    Parameters
    ----------
    method : str, callable or NMFStrategy, optional
        The algorithm, as for `nmf`.
    rank : int, optional
        By default a fifth of the samples, and at least 3.
    x : matrix, optional
        By default a random one of 20 x 10.
    seed : int, str or model, default 1234
        As for `nmf`. A number serves the matrix and then the start.
    **arguments
        For `nmf`.

    Returns
    -------
    NMFfit
        Or whatever `nmf` returns for these arguments.

    See Also
    --------
    NMFStrategy : Defines an algorithm.
    syntheticNMF : Data with known factors, to see whether it finds them.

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

    Parameters
    ----------
    method : str, callable or NMFStrategy
        The algorithm.
    y : matrix
        Features by samples.
    x : model or fit
        The start, which is not changed.
    **arguments
        For `nmf`, such as `maxIter`.

    Returns
    -------
    NMFfit
        The result of ``nmf(y, x, method)``.

    See Also
    --------
    seed : Makes a start.
    nmf : Makes the start and runs from it.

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
        The target. Its missing cells are left out.
    model : int, model, dict or list
        The rank; a model whose class, parameters and fixed terms are kept; or arguments for
        `nmfModel`, as in ``["NMFns", 3, {"theta": 0.2}]``.
    method : int, str or callable, optional
        As `seed` of `nmf`; by default "random". But as in R, a number sets the global generator.
    rng : int, optional
        The seed of the generator, where `method` names a method.
    name : str, optional
        What `seeding` reports; by default the method's own name.
    **arguments
        For the seeding method.

    Returns
    -------
    NMFfit
        The start, for `run` or for the `seed` of `nmf`.

    See Also
    --------
    nmfSeed : Lists the seeding methods.
    rnmf : Draws a random model, also without a target.
    set_seed : Seeds the generator.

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
    """Return the name of an algorithm or of a seeding method.

    Parameters
    ----------
    x : NMFStrategy or NMFSeed
        As from `nmfAlgorithm` or `nmfSeed`.
    all : bool, default False
        Has no effect: each has only one name here.

    Returns
    -------
    str
        The full name.

    See Also
    --------
    algorithm, seeding : The names of those that made a fit.

    Examples
    --------
    >>> name(nmfSeed("nn"))
    'nndsvd'
    """
    return str(x.name)
