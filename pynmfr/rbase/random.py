"""The global generator, and R's draws from it."""

import math
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

from pynmfr.common.arguments import number, whole_number
from pynmfr.common.types import Floats
from pynmfr.rbase.generators import MersenneTwister, Stream, stream_from


def _unpredictable() -> Stream:
    stream = MersenneTwister([624, *np.frombuffer(secrets.token_bytes(4 * 624), np.uint32)])
    stream.unseeded = True
    return stream


_UNSEEDED = _unpredictable()
_reserved: dict[Stream, Stream] = {}  # each generator that a call is using, with that call's copy
if hasattr(os, "register_at_fork"):  # else the workers of a pool would all make the same draws
    os.register_at_fork(after_in_child=lambda: _UNSEEDED.restore(_unpredictable().state))
    os.register_at_fork(after_in_child=_reserved.clear)
# The generator in use is the one element of a list. A run sets a list of its own, so that
# a user's function inside it draws from that run's stream, whichever thread it is on.
_GLOBAL: list[Stream] = [_UNSEEDED]
_holder: ContextVar[list[Stream]] = ContextVar("stream", default=_GLOBAL)


def current_stream() -> Stream:
    """Return the generator of the run under way, or else the global one."""
    return _holder.get()[0]


@contextmanager
def drawing_from(stream: Stream) -> Iterator[None]:
    """Make `stream` the current generator of this thread for a while."""
    token = _holder.set([stream])
    try:
        yield
    finally:
        _holder.reset(token)


@contextmanager
def reserving(stream: Stream) -> Iterator[Stream]:
    """Provide a copy of `stream` that no other thread draws from, and then move `stream` on.

    If a call in another thread has reserved it, provide a new, unseeded generator instead: where
    that call's draws will end is not known yet, and waiting for it would serialise the threads.
    """
    own, outer = stream.copy(), _holder.get()
    is_first = _reserved.setdefault(stream, own) is own  # one atomic step
    if is_first:
        own.restore(stream.state)  # the previous call may have ended since the copy was made
        own.unseeded, own.is_global = stream.unseeded, True
    else:
        own = _unpredictable()
    before, inner = own.state, [own] if outer[0] is stream else outer
    token = _holder.set(inner)  # so that a callback's draws follow the call's
    try:
        yield own
    finally:
        _holder.reset(token)
        if inner[0] is not own:  # a callback may have called `set_seed`
            outer[0] = inner[0]
        if is_first:
            if np.array_equal(stream.state, before):  # never undo the draws of another thread
                stream.restore(own.state)
            del _reserved[stream]


def set_seed(seed: Any, kind: str = "Mersenne-Twister") -> None:
    """Seed the global generator as R's ``set.seed`` does. NumPy's own is not touched.

    `runif`, `rnorm`, `sample`, `rmatrix` and a call of `nmf` without a numeric seed all draw from
    it, so a script that begins with this repeats R's numbers.

    Parameters
    ----------
    seed : int, str or sequence of int
        One number seeds a generator of the given kind; as in R, it may be text from the command
        line, and a fraction is dropped. Six are the state of a L'Ecuyer-CMRG stream. A state from
        `getRNG` is restored as it is.
    kind : {"Mersenne-Twister", "L'Ecuyer-CMRG"}, default "Mersenne-Twister"
        What R's ``RNGkind`` would choose. Change it only if the R script does.

    See Also
    --------
    getRNG, setRNG : Keep the state, and go back to it.
    nmf : Its own `seed` repeats one call, and leaves this generator as it was.

    Examples
    --------
    >>> set_seed(1)
    >>> runif(2).round(7).tolist()
    [0.2655087, 0.3721239]
    """
    if isinstance(seed, str):
        with suppress(ValueError):
            seed = float(seed)
    _holder.get()[0] = stream_from(seed, kind=kind)


def runif(n: int, min: float = 0.0, max: float = 1.0) -> Floats:
    """Draw uniform numbers, the same as R's.

    Parameters
    ----------
    n : int
        How many to draw.
    min, max : float, default 0 and 1
        The ends of the interval, each a single number.

    Returns
    -------
    ndarray
        The `n` draws.

    See Also
    --------
    set_seed : Make the draws repeatable.
    rmatrix : Fill a matrix with them.

    Examples
    --------
    >>> set_seed(1)
    >>> runif(2, max=10).round(6).tolist()
    [2.655087, 3.721239]
    """
    low = number(min, "min", -math.inf)
    high, count = number(max, "max", low), whole_number(n, "n")
    if high == low:  # R makes no draw
        return np.full(count, low)
    return low + (high - low) * current_stream().uniform(count)


def rnorm(n: int, mean: float = 0.0, sd: float = 1.0) -> Floats:
    """Draw normal numbers, the same as R's to rounding.

    Parameters
    ----------
    n : int
        How many to draw.
    mean, sd : float, default 0 and 1
        The mean and the standard deviation, each a single number.

    Returns
    -------
    ndarray
        The `n` draws.

    See Also
    --------
    set_seed : Make the draws repeatable.
    rmatrix : Fill a matrix with them.

    Examples
    --------
    >>> set_seed(1)
    >>> rnorm(2).round(7).tolist()
    [-0.6264538, 0.1836433]
    """
    from scipy.special import ndtri  # slow to import, and most scripts never need it

    centre, spread, count = number(mean, "mean", -math.inf), number(sd, "sd"), whole_number(n, "n")
    if spread == 0:  # R makes no draw
        return np.full(count, centre)
    # One uniform has too few bits for the tails, so a second one refines it.
    coarse, fine = current_stream().uniform(2 * count).reshape(count, 2).T
    return centre + spread * ndtri((np.floor(2**27 * coarse) + fine) / 2**27)
