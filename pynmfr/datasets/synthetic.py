"""Simulated data with known groups of samples and of features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.common.arguments import is_number, whole_number
from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.draws import rmatrix
from pynmfr.models.standard import NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.rbase.counts import even_split
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import current_stream, drawing_from, rnorm


class Simulation(NamedTuple):
    """A simulated matrix, and the truth behind it."""

    V: Floats
    W: Floats
    H: Floats
    offset: Floats | None
    pData: pd.DataFrame
    fData: pd.DataFrame

    @property
    def fit(self) -> NMFstd:
        """The true model, through which `basis` and `coef` read the factors."""
        return _true_model(self.W, self.H, self.offset)


def _true_model(W: Floats, H: Floats, offset: Any) -> NMFstd:
    return NMFstd(W, H) if offset is None else NMFOffset(W, H, offset)


class Simulated(np.ndarray[Any, np.dtype[np.float64]]):
    """An array that knows its true model, `fit`, and its groups, `pData` and `fData`."""

    fit: NMFstd
    pData: pd.DataFrame
    fData: pd.DataFrame

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        return array[()] if scalar else np.asarray(array)  # results are ordinary arrays

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _groups(total: Any, count: int, name: str) -> Integers:
    """Return each item's group, from the groups' sizes or from a total to split at random."""
    if not np.iterable(total):
        sizes = even_split(current_stream(), whole_number(total, name, 1), count)
    elif len(sizes := [whole_number(size, name) for size in total]) != count:
        raise NMFValueError(f"{name} needs a size for each of {count} groups.")
    return np.repeat(np.arange(count), sizes)


def syntheticNMF(
    n: Any,
    r: Any,
    p: int | None = None,
    offset: Any = None,
    noise: Any = True,
    factors: bool = False,
    seed: int | None = None,
) -> Any:
    """Simulate a matrix in which each group of samples expresses its own group of features.

    The true H has a 1 for each sample's group. The true W has the absolute value of a normal draw
    with mean 1 for each feature's group. Both are 0 elsewhere.

    Parameters
    ----------
    n : int or sequence of int
        The number of features, which is split among the groups at random; or that of each group.
    r : int or sequence of int
        The number of groups, which is the true rank; or the number of samples in each.
    p : int, optional
        The number of samples, where `r` is one number. It is split at random.
    offset : float or vector, optional
        Added to every column; a number is the standard deviation from which to draw it.
    noise : bool, float or (mean, sd), default True
        Normal noise, after which negative values become zero. A number is its standard deviation.
        True stands for 1, which is about as large as the signal; False gives an exact product.
    factors : bool, default False
        Return the tuple ``(V, W, H, offset, pData, fData)``, whose fields have those names.
    seed : int, optional
        A seed that leaves the global generator as it was. By default, the draws come from that.

    Returns
    -------
    ndarray or tuple
        Features by samples. `basis` and `coef` give its true factors, and ``.pData["Group"]`` and
        ``.fData["Group"]`` the true groups of the samples and of the features.

    See Also
    --------
    rnmf, rmatrix : Simulate from random factors, without groups.
    purity, basiscor : Compare a fit with the true groups, and with the true W.
    esGolub : Real data with known groups.

    Examples
    --------
    >>> V = syntheticNMF(50, [4, 6], seed=1)
    >>> V.shape, coef(V).sum(axis=1).tolist()
    ((50, 10), [4.0, 6.0])
    """
    if seed is not None:
        with drawing_from(stream_from(seed)):
            return syntheticNMF(n, r, p, offset, noise, factors)
    if is_number(r) and p is None:
        raise NMFTypeError("syntheticNMF needs p, or the size of each group in r.")
    rank = whole_number(r if is_number(r) else len(r), "r", 1)
    of_samples, of_features = _groups(p if is_number(r) else r, rank, "p"), _groups(n, rank, "n")
    H = 1.0 * (np.arange(rank)[:, None] == of_samples)
    W = np.abs(rnorm(len(of_features), mean=1))[:, None] * (of_features[:, None] == np.arange(rank))
    offset = rnorm(len(W), sd=offset) if is_number(offset) else offset
    model = _true_model(W, H, offset)
    V = np.asarray(model.fitted())
    if noise is not False and noise is not None:
        if not isinstance(noise, Mapping):
            mean, sd = noise if np.iterable(noise) else (0, 1 * noise)
            noise = {"mean": mean, "sd": sd}
        V = np.maximum(V + rmatrix(V, dist=rnorm, **noise), 0)
    pData, fData = (
        pd.DataFrame({"Group": pd.Categorical(g + 1)}) for g in (of_samples, of_features)
    )
    if factors:
        return Simulation(V, W, H, getattr(model, "baseline", None), pData, fData)
    result = V.view(Simulated)
    result.fit, result.pData, result.fData = model, pData, fData
    return result
