"""R's functions for reading how a fit was found."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import also_object, number, whole_number
from pynmfr.errors import NMFTypeError
from pynmfr.models.accessors import Regression, wrong_kind
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitX, NMFfitXn, Timing

Fit = NMFfit | NMFfitX


@also_object
def minfit(x: Fit) -> NMFfit:
    """Return the best of several runs, or the only one.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`.

    Returns
    -------
    NMFfit
        The run with the lowest objective; of runs that tie to rounding, the first.

    See Also
    --------
    fit : Its model alone.
    which_best : Find the best of several fits.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> type(minfit(runs)).__name__
    'NMFfit'
    """
    if not isinstance(x, Fit):
        raise wrong_kind("A result of nmf()", x)
    return x.best if isinstance(x, NMFfitX) else x


@also_object
def isNMFfit(x: object, recursive: bool = True) -> Any:
    """Tell whether `x` is the result of one run or of several.

    Parameters
    ----------
    x : object
        Anything.
    recursive : bool, default True
        Answer for each element of a list, a tuple, a dict or an `NMFList`.

    Returns
    -------
    bool, list or Series
        A list of answers for a list or a tuple, and a Series for a dict or an `NMFList`.

    See Also
    --------
    is_nmf : True for a bare model too.

    Examples
    --------
    >>> isNMFfit(nmfModel(2))
    False
    """
    if recursive and isinstance(x, NMFList | Mapping):
        fits = x.fits if isinstance(x, NMFList) else x
        return pd.Series({name: isNMFfit(each) for name, each in fits.items()})
    if recursive and isinstance(x, list | tuple):
        return [isNMFfit(each) for each in x]
    return isinstance(x, Fit)


@also_object
def niter(x: Fit) -> int:
    """Return the number of iterations done.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`. Several runs stand for the best of them.

    Returns
    -------
    int
        The last iteration. ``x.converged`` tells whether the stopping rule was met.

    See Also
    --------
    nrun : The number of runs.
    NMFStop : Choose when a run stops.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> niter(res)
    420
    """
    return minfit(x).niter


@also_object
def nrun(x: Fit) -> int:
    """Return the number of runs.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`.

    Returns
    -------
    int
        The runs that were done, whether or not they were kept.

    See Also
    --------
    minfit : The best of them.
    consensus : How far they agree on the clusters.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> nrun(runs)
    2
    """
    if not isinstance(x, Fit):
        raise wrong_kind("A result of nmf()", x)
    return x.nrun if isinstance(x, NMFfitX) else 1


@also_object
def algorithm(x: Any, string: bool = False, unique: bool = True) -> Any:
    """Return the name of a fit's algorithm.

    Parameters
    ----------
    x : fit, NMFList, NMFSeed or NMFStrategy
        The last two give their function, which an algorithm has only if it was made from one.
    string : bool, default False
        For an `NMFList`, join the distinct names with commas.
    unique : bool, default True
        For an `NMFList`, drop repeated names.

    Returns
    -------
    str, list of str or callable
        A list for an `NMFList`, unless `string`.

    See Also
    --------
    nmfAlgorithm : The algorithm of that name.
    seeding : The name of the seeding method.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> algorithm(res)
    'brunet'
    """
    if isinstance(x, NMFList):
        names = [minfit(each).method for each in x]
        names = list(dict.fromkeys(names)) if unique or string else names
        return ", ".join(names) if string else names
    function = getattr(x, "function", None) or getattr(x, "method", None)
    return function if callable(function) else minfit(x).method


@also_object
def seeding(x: Fit) -> str:
    """Return the name of the seeding method that made a fit's start.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`. Several runs stand for the best of them.

    Returns
    -------
    str
        Such as "random" or "nndsvd". It is "NMF" if the start was a model.

    See Also
    --------
    getRNG : The state of the generator from which the start was drawn.
    nmfSeed : The seeding method of that name.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> seeding(res)
    'random'
    """
    return minfit(x).seed


@also_object
def residuals(x: Fit | Regression, track: bool = False, niter: int | None = None) -> Any:
    """Return the final value of the objective, as R does, and not a matrix.

    Parameters
    ----------
    x : fit or result of `fcnnls`
        Several runs stand for the best of them.
    track : bool, default False
        Return every recorded value, to see how the run converged. ``options="t"`` in `nmf` records
        them.
    niter : int, optional
        Return the value at this iteration, or NaN if none was recorded.

    Returns
    -------
    float, Series or matrix
        With `track`, a Series by iteration. Only `fcnnls` has a matrix of residuals.

    See Also
    --------
    deviance : The same value, also on another target.
    fitted : Subtract it from V for the residual of each cell.
    plot : Draw the track.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1, maxIter=70, options="t")
    >>> residuals(res, track=True).index.tolist()
    [0, 30, 60, 70]
    """
    if not isinstance(x, Fit) and isinstance(x, Regression):
        if track or niter is not None:
            raise NMFTypeError("A result of fcnnls has no track.")
        return x.residuals.copy()
    run = minfit(x)
    if niter is not None and not track:
        return run.track.get(niter, np.nan)
    return pd.Series(run.track).rename_axis("iteration") if track else run.residuals


@also_object
def hasTrack(x: Fit, niter: int | None = None) -> bool:
    """Tell whether the objective was recorded during the run, as with ``options="t"``.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`. Several runs stand for the best of them.
    niter : int, optional
        Ask about this iteration alone. The last one is always recorded.

    Returns
    -------
    bool
        Without `niter`, whether there is more than the final value.

    See Also
    --------
    residuals : Read the recorded values.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> hasTrack(res), hasTrack(res, 420)
    (False, True)
    """
    track = minfit(x).track
    return len(track) > 1 if niter is None else niter in track


@also_object
def trackError(x: NMFfit, value: float, niter: int, force: bool = False) -> NMFfit:
    """Record a value of the objective in a copy of a fit.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`. Several runs stand for the best of them.
    value : float
        The objective.
    niter : int
        The iteration that it belongs to.
    force : bool, default False
        Record it in any case. Otherwise it is recorded only if the fit was tracked, and `niter` is
        a multiple of its interval.

    Returns
    -------
    NMFfit
        The copy.

    See Also
    --------
    residuals, hasTrack : Read the recorded values.

    Examples
    --------
    >>> residuals(trackError(nmf([[1, 2], [3, 5]], 1), 2.5, 10, force=True), niter=10)
    2.5
    """
    run = minfit(x).copy()
    entry = {whole_number(niter, "niter"): number(value, "value", -np.inf)}
    if force or (run.options["track"] and niter % run.options["track_interval"] == 0):
        run.track = dict(sorted((run.track | entry).items()))
    return run


@also_object
def runtime(x: Fit | NMFList, all: bool = False) -> Any:
    """Return the time that a run took.

    Parameters
    ----------
    x : NMFfit, NMFfitX or NMFList
        Several runs stand for the best of them. An `NMFList` adds up all the runs of its fits.
    all : bool, default False
        For an `NMFList`, give a column for the best run of each fit instead.

    Returns
    -------
    Series or DataFrame
        The seconds of processor time, "cpu", and of clock time, "elapsed".

    See Also
    --------
    runtime_all : The time of all the runs.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> bool(runtime(res)["elapsed"] > 0)
    True
    """
    if not isinstance(x, NMFList):
        return minfit(x).runtime.series()
    return pd.DataFrame({k: runtime(v) for k, v in x.fits.items()}) if all else x.runtime.series()


@also_object
def runtime_all(x: Fit, null: bool = False, warning: bool = True) -> "pd.Series[float]":
    """Return the time that all the runs took together.

    Parameters
    ----------
    x : NMFfit or NMFfitX
        A result of `nmf`.
    null, warning : bool, default False and True
        R's switches for when the time is not known. Here it always is, so they have no effect.

    Returns
    -------
    Series
        The seconds of processor time, "cpu", and of clock time, "elapsed".

    See Also
    --------
    runtime : The time of the best run.
    seqtime : The time that the runs would take one after another.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> bool(runtime_all(runs)["elapsed"] >= runtime(runs)["elapsed"])
    True
    """
    return x.runtime_all.series() if isinstance(x, NMFfitX) else minfit(x).runtime.series()


@also_object
def seqtime(x: NMFfitXn | NMFList) -> "pd.Series[float]":
    """Add up the times of runs, as if they had been done one after another.

    Parameters
    ----------
    x : NMFfitXn or NMFList
        Runs that were all kept; or fits, of which each counts with its best run.

    Returns
    -------
    Series
        The seconds of processor time, "cpu", and of clock time, "elapsed".

    See Also
    --------
    runtime_all : The time that they did take.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, options="k")
    >>> bool(seqtime(runs)["elapsed"] > runtime(runs)["elapsed"])
    True
    """
    if not isinstance(x, Iterable):
        raise NMFTypeError('seqtime needs an NMFList, or runs that were kept with options="k".')
    return Timing.total(minfit(run).runtime for run in x).series()


def fit_parameters(x: Any) -> dict[str, Any]:
    """Return the `parameters` of a fit's best run. A bare model or a matrix has none."""
    return minfit(x).parameters if isinstance(x, Fit) else {}
