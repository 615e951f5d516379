"""`nmf`, the front door."""

from typing import Any

import numpy as np

from pynmfr.arguments import whole_number
from pynmfr.engine.batch import run_plans
from pynmfr.engine.options import resolve_options
from pynmfr.engine.plan import choose_strategy, make_plan
from pynmfr.engine.start import read_seed, wanted_class
from pynmfr.errors import NMFTypeError, warn
from pynmfr.models.labels import listed
from pynmfr.models.target import Target

MAX_RUNS = 1_000_000


def nmf(
    x: Any,
    rank: Any = None,
    method: Any = None,
    seed: Any = None,
    *,
    rng: Any = None,
    nrun: int | None = None,
    model: Any = None,
    options: Any = None,
    pbackend: Any = None,
    callback: Any = None,
    **arguments: Any,
) -> Any:
    """Factorise a non-negative matrix, ``x ≈ W H``, with R's result for the same seed.

    Parameters
    ----------
    x : array, DataFrame, nested lists or ExpressionSet
        Features by samples.
    rank : int, model or matrix
        The number of components, or a start: a model, a fit, or one factor (W if it has
        the rows of `x`, else H).
    method : str, callable or NMFStrategy, optional
        A name from `nmfAlgorithm`, or a prefix of one. The default is "brunet", or the
        algorithm that belongs to the start's class of model.
    seed : int, str, callable or model, optional
        A seed for the random start, which leaves the global generator as it was; a name
        from `nmfSeed`; a function, as for `NMFSeed`; or a model to start from. Without a
        number here or in `rng`, the draws come from the generator that `set_seed` sets.
    rng : int, optional
        The seed of the generator, where `seed` chooses a method.
    nrun : int, optional
        The number of runs, each from its own random stream. The best is returned, with
        the consensus of all.
    model : str or dict, optional
        The class of model, or arguments for `nmfModel`.
    options : str or dict, optional
        Letters as in ``"kp4"``, or names as in ``{"keep_all": True}``: k keeps all runs,
        p4 uses four threads and -p one, t tracks the objective (t10 at every tenth
        iteration), and v is verbose.
    pbackend : {"par", "seq"} or int, optional
        All cores, one, or that many. The number never changes a result.
    callback : callable, optional
        Called with each of several runs, and its number from 1 if it takes two arguments.
        The results, or the errors, are kept in ``.callback``.
    **arguments
        `maxIter`; `stop`, as for `NMFStop`; and the arguments of the algorithm, of the
        stopping rule and of the model, such as `eps`, `stopconv` and `theta`.

    Returns
    -------
    NMFfit, NMFfitX1 or NMFfitXn
        For one run, for several, and for several that are all kept.

    Examples
    --------
    >>> res = nmf(esGolub(), 3, seed=123456)
    >>> niter(res), round(deviance(res), 4)
    (480, 13806735.8249)
    """
    settings, seeding = resolve_options(options, pbackend), read_seed(seed, rng)
    runs = whole_number(1 if nrun is None else nrun, "nrun", 1, MAX_RUNS)
    if callback is not None and not callable(callback):
        raise NMFTypeError(f"callback must be a function, not {callback!r}.")
    strategy = choose_strategy(method, wanted_class(rank, seeding, model), arguments)
    target = Target(x, signed=strategy.mixed)
    plan = make_plan(target, rank, strategy, seeding, model, arguments)
    if not strategy.mixed and len(empty := np.flatnonzero(target.sums[1] == 0)):
        names = listed(target.samples, empty)
        warn(f"These samples are all zero, so their clusters mean nothing: {names}.")
    return run_plans([plan], seeding.stream, runs, settings, callback)[0]
