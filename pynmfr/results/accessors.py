"""R's functions for reading how a fit was found."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pynmfr.common.arguments import number, whole_number
from pynmfr.errors import NMFTypeError
from pynmfr.models.accessors import Regression, wrong_kind
from pynmfr.rbase.random import current_stream
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitX, NMFfitXn

Fit = NMFfit | NMFfitX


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


def isNMFfit(x: object) -> bool:
    """Tell whether `x` is the result of one run or of several.

    Examples
    --------
    >>> isNMFfit(nmfModel(2))
    False
    """
    return isinstance(x, Fit)


def niter(x: Fit) -> int:
    """Return the number of iterations done.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> niter(res)
    420
    """
    return minfit(x).niter


def nrun(x: Fit) -> int:
    """Return the number of runs.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> nrun(runs)
    2
    """
    return x.nrun if isinstance(x, NMFfitX) else 1


def algorithm(x: Fit | NMFList) -> Any:
    """Return the name of the algorithm; for a list of fits, the name of each.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> algorithm(res)
    'brunet'
    """
    return [algorithm(each) for each in x] if isinstance(x, NMFList) else minfit(x).method


def seeding(x: Fit) -> str:
    """Return the name of the seeding method; it is "NMF" if the start was a model.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> seeding(res)
    'random'
    """
    return minfit(x).seed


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
    if niter is not None:
        return run.track.get(niter, np.nan)
    return pd.Series(run.track).rename_axis("iteration") if track else run.residuals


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


def trackError(x: NMFfit, value: float, niter: int) -> NMFfit:
    """Return a copy of the fit with `value` recorded as the objective at iteration `niter`.

    Examples
    --------
    >>> residuals(trackError(nmf([[1, 2], [3, 5]], 1), 2.5, 10), niter=10)
    2.5
    """
    run = minfit(x).copy()
    entry = whole_number(niter, "niter"), number(value, "value", -np.inf)
    run.track = dict(sorted(dict([*run.track.items(), entry]).items()))
    return run


def runtime(x: Fit) -> "pd.Series[float]":
    """Return the seconds that the best run took, as "cpu" and "elapsed".

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> bool(runtime(res)["elapsed"] > 0)
    True
    """
    return minfit(x).runtime.series()


def runtime_all(x: Fit) -> "pd.Series[float]":
    """Return the seconds that all the runs took together.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> bool(runtime_all(runs)["elapsed"] >= runtime(runs)["elapsed"])
    True
    """
    return x.runtime_all.series() if isinstance(x, NMFfitX) else runtime(x)


def seqtime(x: NMFfitXn) -> "pd.Series[float]":
    """Add up the times of runs that were all kept.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, options="k")
    >>> bool(seqtime(runs)["elapsed"] > runtime(runs)["elapsed"])
    True
    """
    return pd.DataFrame([minfit(run).runtime for run in x]).sum()


def getRNG(x: Fit | None = None) -> NDArray[np.int32]:
    """Return the generator's state before the best run, or else its state now.

    It is laid out as R's ``.Random.seed``, and can be passed as a seed.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> getRNG(res)[:2].tolist()
    [10403, 624]
    """
    return current_stream().state if x is None else minfit(x).rng.copy()


def getRNG1(x: Fit) -> NDArray[np.int32]:
    """Return the generator's state before the first run.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> len(getRNG1(runs))
    7
    """
    return x.rng1.copy() if isinstance(x, NMFfitX) else getRNG(x)
