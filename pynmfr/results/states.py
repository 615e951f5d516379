"""States of the random generator, as R's rngtools reads, sets, compares and shows them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmfr.common.arguments import also_object
from pynmfr.rbase.generators import LEcuyer, stream_from
from pynmfr.rbase.random import current_stream, set_seed
from pynmfr.results.accessors import Fit, minfit
from pynmfr.results.fits import NMFfitX, describe_state


@also_object
def getRNG(x: Any = None) -> NDArray[np.int32]:
    """Return the generator's state before the best run, or else its state now.

    It is laid out as R's ``.Random.seed``, and can be passed as a seed. A seed or a state as
    `x` gives the state that it stands for.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, seed=1)
    >>> getRNG(res)[:2].tolist()
    [10403, 624]
    """
    if isinstance(x, Fit):
        return minfit(x).rng.copy()
    return (current_stream() if x is None else stream_from(x, "x")).state


@also_object
def getRNG1(x: Any) -> NDArray[np.int32]:
    """Return the generator's state before the first run.

    Examples
    --------
    >>> runs = nmf([[1, 2], [3, 5]], 1, nrun=2, seed=123456)
    >>> len(getRNG1(runs))
    7
    """
    return x.rng1.copy() if isinstance(x, NMFfitX) else getRNG(x)


@also_object
def setRNG(x: Any) -> NDArray[np.int32]:
    """Put the global generator in the state that `getRNG` gives for `x`, and return its old one.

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
    """Tell whether `getRNG` gives one state for `x` and `y`, by default the global generator.

    Examples
    --------
    >>> rng_equal(nmf([[1, 2], [3, 5]], 1, seed=7), 7)
    True
    """
    return np.array_equal(getRNG(x), getRNG(y))


def rng1_equal(x: Any, y: Any = None) -> bool:
    """Compare the states before the first runs, as `rng_equal` does those before the best.

    Examples
    --------
    >>> rng1_equal(*(nmf([[1, 2], [3, 5]], 1, nrun=n, seed=7) for n in (2, 3)))
    True
    """
    return rng_equal(getRNG1(x), getRNG1(y))


@also_object
def showRNG(x: Any = None, indent: str = "#") -> None:
    """Print the kind of generator and the state that `getRNG` gives, each after `indent`.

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
