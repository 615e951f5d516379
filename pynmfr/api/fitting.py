"""`nmf` and `nmfEstimateRank`."""

import inspect
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, overload

import numpy as np
import pandas as pd

from pynmfr.analysis.summaries import available_measures
from pynmfr.analysis.survey import NMFRank
from pynmfr.engine.batch import run_request
from pynmfr.engine.options import is_verbose
from pynmfr.engine.request import SURVEY_RUNS, Request, is_several, ranks_to_try, read_request
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMF
from pynmfr.results.accessors import Fit
from pynmfr.results.collections import NMFList
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.terminal import Progress

# An array is neither of the first two, as its type does not tell ranks from a factor.
OneRank = int | np.integer[Any] | NMF | pd.DataFrame | None
Ranks = Sequence[int] | Set[int]
OneMethod = str | Callable[..., Any] | NMFStrategy | None
Methods = list[Any] | tuple[Any, ...] | Mapping[str, Any]

_RUNS_AND_MEASURES = 0.9, 0.1  # their shares of a survey's progress bar


@overload
def nmf(
    x: Any,
    rank: OneRank = None,
    method: OneMethod = None,
    seed: Any = None,
    *more: Any,
    **arguments: Any,
) -> Fit: ...
@overload
def nmf(
    x: Any, rank: OneRank, method: Methods, seed: Any = None, *more: Any, **arguments: Any
) -> NMFList: ...
@overload
def nmf(
    x: Any, rank: Ranks, method: OneMethod = None, seed: Any = None, *more: Any, **arguments: Any
) -> NMFRank: ...
@overload
def nmf(
    x: Any, rank: Ranks, method: Methods, seed: Any = None, *more: Any, **arguments: Any
) -> dict[str, NMFRank]: ...
@overload
def nmf(
    x: Any, rank: Any = None, method: Any = None, seed: Any = None, *more: Any, **arguments: Any
) -> Any: ...
def nmf(
    x: Any,
    rank: Any = None,
    method: Any = None,
    seed: Any = None,
    rng: Any = None,
    nrun: int | None = None,
    model: Any = None,
    options: Any = None,
    pbackend: Any = None,
    callback: Any = None,
    *,
    checkpoint: Any = None,
    na_rm: bool = False,
    absent: str = "zero",
    dtype: Any = None,
    layer: str | None = None,
    mask_var: Any = None,
    data: Any = None,
    parameters: Mapping[str, dict[str, Any]] | None = None,
    **arguments: Any,
) -> Any:
    """Factorise a non-negative matrix, ``x ≈ W H``, with R's result for the same seed.

    Parameters
    ----------
    x : array, sparse matrix, DataFrame, nested lists, ExpressionSet, AnnData or formula
        Features by samples, except in an AnnData. A large memmap, Zarr array or backed
        AnnData is streamed from disk, and a dask array stays on its workers. A formula such as
        ``"V ~ g"`` adds fixed terms: to H for a variable with a value for each sample, and
        else to W.
    rank : int, sequence of int, model or matrix
        The number of components; several, for a survey; or a start: a model, a fit, or
        one factor (W if it has the rows of `x`, else H).
    method : str, callable, NMFStrategy or a list of these, optional
        A name from `nmfAlgorithm`, or a prefix of one. The default is "brunet", or the
        algorithm that belongs to the start's class of model. A function is taken as by
        `NMFStrategy`, with the arguments `name`, `objective` and `mixed`.
        The manual has a page on each method and its arguments. These are R's:

        - "brunet", "KL": the Kullback-Leibler divergence, by multiplicative steps
        - "lee", "Frobenius": least squares, by multiplicative steps
        - "nsNMF": the divergence, with sparser factors (`theta`)
        - "offset": least squares, with a baseline for each feature
        - "ls-nmf": least squares, with a `weight` for each cell
        - "pe-nmf": least squares, with components that overlap little (`alpha`, `beta`)
        - "siNMF": least squares over groups of samples that share W (`beta0`)
        - "snmf/r", "snmf/l": least squares, with a sparse H or a sparse W (`beta`, `eta`)

        And these are not in R. The first four take `l1`, `l2`, `robust` and the arguments
        that `**arguments` lists below:

        - "hals": least squares, fast
        - "poisson": the divergence, fast; for counts
        - "negbin": for counts that vary more than Poisson's (`size`)
        - "beta": the β-divergence, as for spectrograms (`beta`)
        - "semi": least squares for negative cells too, with H of any sign (`sparsity`)
    seed : int, str, callable or model, optional
        A seed for the random start, which leaves the global generator as it was; a name
        from `nmfSeed`, or ``["nndsvd", {"densify": "average"}]`` to give it arguments; a
        function, as for `NMFSeed`; or a model to start from. Without a
        number here or in `rng`, the draws come from the generator that `set_seed` sets.
        A list of states from `getRNG` has one for each run.
    rng : int, optional
        The seed of the generator, where `seed` chooses a method.
    nrun : int, optional
        The number of runs, each from its own random stream. The best is returned, with
        the consensus of all. The default is 1, or 30 in a survey.
    model : str, dict or model, optional
        The class of model; arguments for `nmfModel`; both, as in ``["NMFns", {"theta": 0.2}]``;
        or a model for the seeding method to fill. As in R, a class does not choose the method.
    options : str, dict or a list of these, optional
        Letters as in ``"kp4"``, or names as in ``{"keep_all": True}``: k keeps all runs,
        p4 uses four threads and -p one, t tracks the objective (t10 at every tenth
        iteration), v is verbose, and f returns the start. With -pR the runs are those of a
        loop of single fits. P4 refuses several runs on fewer than four cores.
    pbackend : {"par", "seq"}, int or dask.distributed.Client, optional
        All cores, one, that many, or the workers of a cluster. It never changes a result.
        "All" is OMP_NUM_THREADS where that is set, as it is inside joblib's workers.
    callback : callable, optional
        Called with each of several runs, and its number from 1 if it takes two arguments.
        The results, or the errors, are kept in ``.callback``.
    checkpoint : str or path, optional
        A folder in which each finished run is saved. The same call, also with more runs or
        other ranks, reuses them; any other call is refused.
    na_rm : bool
        Leave NaN cells out of the loss; `fitted` then imputes them.
    absent : {"zero", "missing"}
        What the cells are that a sparse `x` does not store. For ratings they are missing.
    dtype : {"float64", "float32"}, optional
        "float32" multiplies `x` in single precision, which nearly halves the time, and a dense
        one's memory. The result, still in doubles, is then R's to a few digits only.
    layer : str, optional
        The layer of an AnnData to fit in place of its `X`, or "raw" for its `raw`. The fit
        remembers it, for `project`, `basisScores` and the measures.
    mask_var : str or sequence of bool, optional
        The features of an AnnData to fit, or the column of its `var` that marks them.
    data : dict or DataFrame, optional
        The variables of a formula. The target's own annotations are searched too.
    parameters : dict, optional
        With several methods, the arguments for each by its name.
    **arguments
        `maxIter`; `stop`, as for `NMFStop`; and the arguments of the algorithm, of the
        stopping rule and of the model, such as `eps`, `stopconv` and `theta`. These are for
        hals, poisson, negbin and beta:

        - `weight`: a weight for each cell, feature or sample, such as ``1 / uncertainty**2``.
          semi takes it too.
        - `sum_to_one`: with True, each sample's coefficients are shares.
        - `volume`: of the fits that are about as good, take the one whose components span the
          least volume. True finds the strength, and a number sets it. Start it from ``seed="spa"``.
        - `graph`: a symmetric matrix of weights between samples, dense or sparse, or a key of an
          AnnData's `obsp`. Neighbours get like coefficients.
        - `smoothness`: the strength of that. By default it is found from the data.

    Returns
    -------
    NMFfit, NMFfitX1 or NMFfitXn
        For one run, for several, and for several that are all kept.
    NMFRank
        For several ranks.
    NMFList
        For several methods; with several ranks as well, a dict of surveys.

    See Also
    --------
    basis, coef, predict, summary : Read W, H, the clusters and the measures of a fit.
    nmfAlgorithm, nmfArgs : List the methods, and the arguments of one.
    nmfCrossValidate, nmfEstimateRank : Choose the rank.
    project : The coefficients of new samples.
    save : Keeps a result in a file.

    Examples
    --------
    >>> res = nmf(esGolub(), 3, seed=123456)
    >>> niter(res), round(deviance(res), 4)
    (480, 13806735.8249)
    """
    call = dict(locals())
    with Progress(1, "nmf", verbose=is_verbose(options)) as progress:
        request = read_request(call)
        results: dict[str, Any] = _surveys(request) if request.ranks else _fits(request)
        progress.update()
    if not is_several(method):
        return next(iter(results.values()))
    return results if request.ranks else NMFList(results)


def request_of(*positional: Any, **named: Any) -> Request:
    """Read a call as `nmf` would, for a caller that wants the bare fits and their target."""
    call = inspect.signature(nmf).bind(*positional, **named)
    call.apply_defaults()
    return read_request(call.arguments)


def _fits(request: Request) -> dict[str, Fit]:
    return {label: fits[0] for label, fits in run_request(request).items()}


def _surveys(request: Request) -> dict[str, NMFRank]:
    with Progress(_RUNS_AND_MEASURES) as progress:
        by_method = run_request(request)
        progress.update()
        with Progress(len(by_method) * len(request.ranks), unit="ranks measured") as measured:
            return {label: _survey(request, fits, measured) for label, fits in by_method.items()}


def _survey(request: Request, fits: dict[int, Fit], progress: Progress) -> NMFRank:
    rows = []
    for rank in request.ranks:
        rows.append(
            available_measures(fits[rank], request.target) if rank in fits else {"rank": rank}
        )
        progress.update()
    measures = pd.DataFrame(rows, columns=list(max(rows, key=len)))
    return NMFRank(request.ranks, measures.astype({"rank": int}), fits)


@overload
def nmfEstimateRank(
    x: Any,
    range: Any,
    method: OneMethod = None,
    nrun: int = ...,
    model: Any = None,
    **arguments: Any,
) -> NMFRank: ...
@overload
def nmfEstimateRank(
    x: Any, range: Any, method: Methods, nrun: int = ..., model: Any = None, **arguments: Any
) -> dict[str, NMFRank]: ...
def nmfEstimateRank(
    x: Any,
    range: Any,
    method: Any = None,
    nrun: int = SURVEY_RUNS,
    model: Any = None,
    *,
    verbose: bool = False,
    **arguments: Any,
) -> Any:
    """Fit each rank in `range`, from the same state of the generator, and measure the fits.

    This is `nmf` with several ranks. It suits samples that fall into clusters: look for the rank
    after which "cophenetic" falls.

    Parameters
    ----------
    x : matrix
        Features by samples, as for `nmf`.
    range : sequence of int
        The ranks to try.
    method : str, callable, NMFStrategy or a list of these, optional
        As for `nmf`; by default "brunet".
    nrun : int, default 30
        The runs at each rank. Fewer are quicker, and give a coarser consensus.
    model : str, dict or model, optional
        The class of model, as for `nmf`.
    verbose : bool, default False
        Report on the work, as ``options="v"`` does.
    **arguments
        For `nmf`, such as `seed`. A rank that fails is named in a warning and gets a row of NaN;
        with ``stop=True``, it is an error.

    Returns
    -------
    NMFRank
        The `measures` and the `fit` of each rank. Several methods give a dict of these.

    See Also
    --------
    nmfCrossValidate : Chooses a rank by held-out error, also where there are no clusters.
    plot, consensusmap : Draw a survey.
    randomize : Data without structure, to survey beside the real.

    Examples
    --------
    >>> survey = nmfEstimateRank(esGolub()[:200, :], [2, 3], nrun=5, seed=1)
    >>> survey.measures[["rank", "nrun"]].to_numpy().tolist()
    [[2.0, 5.0], [3.0, 5.0]]
    """
    strict = arguments.pop("stop") if isinstance(arguments.get("stop"), bool) else False
    if verbose:
        arguments["options"] = [arguments.get("options"), "v"]
    survey: Any = nmf(x, ranks_to_try(range), method, nrun=nrun, model=model, **arguments)
    surveys = survey.values() if isinstance(survey, dict) else [survey]
    failed = [rank for one in surveys for rank in one.ranks if rank not in one.fit]
    if strict and failed:
        raise NMFValueError(f"These ranks failed, as the warnings explain: {failed}.")
    return survey
