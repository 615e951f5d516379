"""R's functions for reading how a fit was found."""

from collections.abc import Mapping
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

    If `recursive`, a list gives an answer for each element, and a dict or an `NMFList` a Series.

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
        The last two give the function that they run.
    string, unique : bool
        For an `NMFList`: join the names with commas; drop repeats.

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
    """Return the name of the seeding method; it is "NMF" if the start was a model.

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
    x : fit
        Or a result of `fcnnls`, whose residuals are a matrix.
    track : bool
        Return every recorded value, as a Series by iteration. The option "t" records them.
    niter : int, optional
        Return the value at this iteration, or NaN if none was recorded.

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
    """Tell whether the objective was tracked, or recorded at the iteration `niter`.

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
    """Return a copy of the fit with `value` recorded as the objective at iteration `niter`.

    Without `force`, it is recorded only where the fit's own tracking would have done so.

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
    """Return the seconds that the best run took, as "cpu" and "elapsed".

    An `NMFList` gives those of all its fits together or, with `all`, a column for each.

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
    """Return the seconds that all the runs took together.

    `null` and `warning` tell R what to do if that is not known. Here it always is.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> bool(runtime_all(runs)["elapsed"] >= runtime(runs)["elapsed"])
    True
    """
    return x.runtime_all.series() if isinstance(x, NMFfitX) else minfit(x).runtime.series()


@also_object
def seqtime(x: NMFfitXn | NMFList) -> "pd.Series[float]":
    """Add up the times of runs that were all kept, or of the best runs of an `NMFList`.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, options="k")
    >>> bool(seqtime(runs)["elapsed"] > runtime(runs)["elapsed"])
    True
    """
    return Timing.total(minfit(run).runtime for run in x).series()
