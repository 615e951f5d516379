"""States of the random generator, as R's rngtools reads, sets, compares and shows them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmfr.common.arguments import also_object
from pynmfr.rbase.generators import LEcuyer, stream_from
from pynmfr.rbase.random import current_stream, set_seed
from pynmfr.results.accessors import Fit, minfit
from pynmfr.results.fits import NMFfitX
from pynmfr.results.state_text import describe_state


@also_object
def getRNG(x: Any = None) -> NDArray[np.int32]:
    """Return the state of the random generator: before a run, or now.

    Parameters
    ----------
    x : fit, int or sequence of int, optional
        A fit gives the state before its best run, and a seed the state that it stands for. By
        default, it is that of the global generator.

    Returns
    -------
    ndarray of int32
        The state, laid out as R's ``.Random.seed``. As the `seed` of `nmf`, it repeats the run.

    See Also
    --------
    getRNG1 : The state before the first of several runs.
    setRNG : Go back to a state.
    showRNG : Print a state.

    Examples
    --------
    The best of several runs, repeated by itself:

    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=3, seed=1)
    >>> nmf_equal(nmf([[1, 2], [3, 5]], 1, seed=getRNG(runs)), minfit(runs))
    True
    """
    if isinstance(x, Fit):
        return minfit(x).rng.copy()
    return (current_stream() if x is None else stream_from(x, "x")).state


@also_object
def getRNG1(x: Any) -> NDArray[np.int32]:
    """Return the generator's state before the first run.

    Parameters
    ----------
    x : NMFfitX
        Several runs. Anything else is taken as by `getRNG`.

    Returns
    -------
    ndarray of int32
        The state, laid out as R's ``.Random.seed``.

    See Also
    --------
    getRNG : The state before the best run.
    rng1_equal : Compare two such states.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> len(getRNG1(runs))
    7
    """
    return x.rng1.copy() if isinstance(x, NMFfitX) else getRNG(x)


@also_object
def setRNG(x: Any) -> NDArray[np.int32]:
    """Put the global generator in a given state.

    Parameters
    ----------
    x : fit, int or sequence of int
        A fit, a seed or a state, as for `getRNG`.

    Returns
    -------
    ndarray of int32
        The state that it had, with which to put it back.

    See Also
    --------
    set_seed : Seed it, with a choice of the kind of generator.
    getRNG : Read a state.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1)
    >>> before = setRNG(res)
    >>> nmf_equal(nmf([[1, 2], [3, 5]], 1), res)
    True
    """
    before = getRNG()
    set_seed(getRNG(x))
    return before


def rng_equal(x: Any, y: Any = None) -> bool:
    """Tell whether two fits, seeds or states stand for one state of the generator.

    Parameters
    ----------
    x : fit, int or sequence of int
        As for `getRNG`, so several runs stand for the best of them.
    y : fit, int or sequence of int, optional
        By default, the global generator as it is now.

    Returns
    -------
    bool
        True if the two states are the same.

    See Also
    --------
    rng1_equal : Compare the first runs instead.
    nmf_equal : Compare the models.

    Examples
    --------
    >>> rng_equal(nmf([[1, 2], [3, 5]], 1, seed=7), 7)
    True
    """
    return np.array_equal(getRNG(x), getRNG(y))


def rng1_equal(x: Any, y: Any = None) -> bool:
    """Tell whether the first runs of two fits began from one state of the generator.

    Parameters
    ----------
    x : fit, int or sequence of int
        As for `getRNG1`.
    y : fit, int or sequence of int, optional
        By default, the global generator as it is now.

    Returns
    -------
    bool
        True if the two states are the same.

    See Also
    --------
    rng_equal : Compare the best runs instead.

    Examples
    --------
    >>> rng1_equal(*(nmf([[1, 2], [3, 5]], 1, nrun=n, seed=7) for n in (2, 3)))
    True
    """
    return rng_equal(getRNG1(x), getRNG1(y))


@also_object
def showRNG(x: Any = None, indent: str = "#") -> None:
    """Print the kind of a generator and its state, as R does.

    Parameters
    ----------
    x : fit, int or sequence of int, optional
        As for `getRNG`. By default, the global generator.
    indent : str, default "#"
        What each line begins with.

    See Also
    --------
    getRNG : The state as an array.

    Examples
    --------
    >>> showRNG([1, 2, 3, 4, 5, 6])
    # RNG kind:  L'Ecuyer-CMRG / Inversion / Rejection
    # RNG state: 10407L, 1L, 2L, 3L, 4L, 5L, 6L
    """
    state = getRNG(x)
    kind = "L'Ecuyer-CMRG" if state[0] == LEcuyer.code else "Mersenne-Twister"
    print(f"{indent} RNG kind:  {kind} / Inversion / Rejection")
    print(f"{indent} RNG state: {describe_state(state)}")
