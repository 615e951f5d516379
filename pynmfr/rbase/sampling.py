"""R's discrete draws: samples by rejection, and binomial and multinomial counts."""

import math
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, is_number, whole_number
from pynmfr.common.types import Integers
from pynmfr.errors import NMFValueError
from pynmfr.kernels.jit import Array, Value, Variable, kernel, loop, repeat_while
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.random import current_stream


@kernel
def _choose(draw: Any, words: Array, n: Value, pool: Array | None, out: Array) -> None:
    """Fill each row of `out` with a sample. `pool` holds the positions not yet taken, if any."""
    bits, left, position = Variable(0), Variable(n), Variable(n)
    for row in loop(out.shape[0]):
        bits.set(31)
        if pool:
            for i in loop(n):
                pool[i] = i
        for place in loop(out.shape[1]):
            position.set(left.set(n - place if pool else n))
            with repeat_while(lambda: (1 << bits) >> 1 >= left):
                bits.set(bits - 1)
            with repeat_while(lambda: position >= left):
                for _ in loop(bits // 16 + 1):
                    fresh = (draw(words) * 65536).as_int()
                    position.set((position << 16 | fresh) & ((1 << bits) - 1))
            out[row, place] = pool[position] if pool else position
            if pool:
                pool[position] = pool[left - 1]


def samples(stream: Stream, n: int, size: int, times: int, replace: bool = False) -> Integers:
    """Draw `times` samples of `size` positions below `n`, one a row."""
    if size > n and not (replace and n):
        raise NMFValueError(f"Cannot take {size} of {n} items without replace=True.")
    chosen = np.empty((times, size), np.int64)
    stream.feed(_choose, n, None if replace else np.empty(n, np.int64), chosen)
    return chosen


def sample(x: Any, size: int | None = None, replace: bool = False) -> Any:
    """Draw from `x` at random, as R's ``sample`` does.

    Parameters
    ----------
    x : int or sequence
        The values to draw from. An integer stands for the positions from 0 to ``x - 1``,
        so the result is R's minus one, ready to index with.
    size : int, optional
        How many to draw; by default, all.
    replace : bool
        Whether a value can be drawn again.

    Examples
    --------
    >>> set_seed(1)
    >>> sample(range(1, 6)).tolist()
    [1, 4, 3, 5, 2]
    """
    n = whole_number(x, "x", 0, 2**31 - 1) if is_number(x) else len(x)
    count = n if size is None else whole_number(size, "size")
    (chosen,) = samples(current_stream(), n, count, 1, flag(replace, "replace"))
    return chosen if is_number(x) else np.asarray(x)[chosen]


def _binomial_by_inversion(stream: Stream, n: int, p: float) -> int:
    while True:
        rest, mass = stream.uniform(1)[0], (1 - p) ** n
        for count in range(112):
            if rest < mass:
                return count
            rest -= mass
            mass *= p / (1 - p) * (n - count) / (count + 1)


def _binomial_by_rejection(stream: Stream, n: int, p: float) -> int:
    """BTPE: Kachitvichyanukul and Schmeiser (1988), Communications of the ACM 31, 216-222.

    The hat over the density is a triangle, two parallelograms and two exponential tails.
    """
    q, peak = 1 - p, n * p + p
    mode, variance = int(peak), n * p * q
    half_width = int(2.195 * math.sqrt(variance) - 4.6 * q) + 0.5
    middle, height = mode + 0.5, 0.134 + 20.5 / (15.3 + mode)
    left, right = middle - half_width, middle + half_width
    slopes = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = (slope * (1 + slope / 2) for slope in slopes)
    body = half_width * (1 + 2 * height)
    with_left_tail = body + height / left_rate

    def log_density(k: int) -> float:
        return k * math.log(p / q) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    while True:
        u, v = stream.uniform(2)
        u *= with_left_tail + height / right_rate
        if u <= half_width:
            return int(middle - half_width * v + u)
        if u <= body:
            x = left + (u - half_width) / height
            v = v * height + 1 - abs(middle - x) / half_width
        elif u <= with_left_tail:
            x, v = left + math.log(v) / left_rate, v * (u - body) * left_rate
        else:
            x, v = right - math.log(v) / right_rate, v * (u - with_left_tail) * right_rate
        k = int(x)
        if not (0 <= k <= n and 0 < v <= 1):
            continue
        bound = log_density(k) - log_density(mode)
        if 20 < abs(k - mode) < variance / 2 - 1:
            # Here the published test has two of Stirling's corrections with the wrong sign.
            bound += (1 / (k + 1) + 1 / (n - k + 1)) / 6
        if math.log(v) <= bound:
            return k


def binomial(stream: Stream, n: int, p: float) -> int:
    """Draw one count, as R's ``rbinom`` does."""
    rarer = min(p, 1 - p)
    if n == 0 or rarer <= 0:
        return n if p >= 1 else 0
    count = (_binomial_by_inversion if n * rarer < 30 else _binomial_by_rejection)(stream, n, rarer)
    return n - count if p > 0.5 else count


def even_split(stream: Stream, total: int, groups: int) -> list[int]:
    """Share `total` items among equally likely groups, as R's ``rmultinom`` does."""
    # R's extended precision decides on which side of one half a probability falls.
    share = np.longdouble(1 / groups)
    unspent = np.full(groups, share).cumsum()[-1]
    sizes: list[int] = []
    for _ in range(groups - 1):
        sizes.append(binomial(stream, total - sum(sizes), float(share / unspent)))
        unspent -= share
    return [*sizes, total - sum(sizes)]
