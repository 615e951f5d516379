"""R's binomial and multinomial counts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import whole_number
from pynmfr.common.memory import require_memory, row_blocks
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import in_order
from pynmfr.errors import NMFValueError
from pynmfr.kernels.jit import (
    Array,
    Value,
    Variable,
    kernel,
    log,
    loop,
    maximum,
    minimum,
    repeat_while,
    sqrt,
    when,
    where,
)
from pynmfr.rbase.extended import extended, quotients, remainders
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.random import current_stream
from pynmfr.rbase.sampling import normalised, weights_of

MOST_TRIALS = 2**31 - 2  # beyond this, R's counts overflow
_LONGEST_SEARCH = 111


def _power(base: Value, exponent: Value) -> Value:
    result, square, rest = Variable(1.0), Variable(base), Variable(exponent)
    with repeat_while(lambda: rest > 0):
        result.set(where(rest & 1 == 1, result * square, result))
        square.set(square * square)
        rest.set(rest >> 1)
    return result.get()


def _mass_ratio(n: Value, p: Value, k: Value) -> Value:
    """Return the probability of k successes over that of one fewer."""
    odds = p / (1 - p)
    return odds * (n + 1) / k - odds


def _by_inversion(uniform: Callable[[], Value], n: Value, p: Value) -> Value:
    """Spend a uniform on the probabilities of 0, 1, 2 and so on."""
    count, of_none = Variable(_LONGEST_SEARCH + 1), _power(1 - p, n)
    with repeat_while(lambda: count > _LONGEST_SEARCH):
        rest, mass = Variable(uniform()), Variable(of_none)
        count.set(0)
        with repeat_while(lambda: (rest >= mass) & (count <= _LONGEST_SEARCH)):
            rest -= mass
            count += 1
            mass.set(mass * _mass_ratio(n, p, count))
    return count.get()


def _is_under_density(height: Value, k: Value, mode: Value, n: Value, p: Value) -> Value:
    """Tell whether `height` is at most the probability of k over that of the mode."""
    distance, variance, under = abs(k - mode), n * p * (1 - p), Variable(False)
    is_far = (distance > 20) & (distance < variance / 2 - 1)
    with when(~is_far):
        ratio = Variable(1.0)
        for between in loop(minimum(k, mode) + 1, maximum(k, mode) + 1):
            ratio.set(ratio * _mass_ratio(n, p, between))
        under.set(height <= where(k < mode, 1 / ratio, ratio))
    with when(is_far):
        # Stirling's series for the four factorials. The published test adds all four corrections,
        # where two should be subtracted, and R follows it.
        a, b, c, d = (x.as_double() + 1 for x in (mode, k, n - mode, n - k))
        exact = (a - 0.5) * log(a / b) + (c - 0.5) * log(c / d)
        exact += (k - mode) * log(d * p / (b * (1 - p)))
        for x in a, b, c, d:
            exact += (1 / 12 - 1 / (360 * x * x)) / x
        # Outside a band around the normal curve, that curve decides.
        normal = -distance * distance / (2 * variance)
        band = (
            distance / variance * ((distance * (distance / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
        )
        under.set(log(height) <= minimum(maximum(exact, normal - band), normal + band))
    return under.get()


def _by_rejection(uniform: Callable[[], Value], n: Value, p: Value) -> Value:
    """BTPE: Kachitvichyanukul and Schmeiser (1988), Communications of the ACM 31, 216-222.

    The hat over the density is a triangle, two parallelograms and two exponential tails.
    """
    q, peak = 1 - p, n * p + p
    mode, half_width = peak.as_int(), (2.195 * sqrt(n * p * q) - 4.6 * q).as_int() + 0.5
    middle, height = mode + 0.5, 0.134 + 20.5 / (15.3 + mode)
    left, right = middle - half_width, middle + half_width
    slopes = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = (slope * (1 + slope / 2) for slope in slopes)
    body = half_width * (1 + 2 * height)
    with_left_tail = body + height / left_rate
    count, accepted = Variable(0), Variable(False)
    with repeat_while(lambda: ~accepted):
        u, v = uniform() * (with_left_tail + height / right_rate), uniform()
        count.set((middle - half_width * v + u).as_int())
        accepted.set(u <= half_width)
        with when(~accepted):
            x = Variable(left + (u - half_width) / height)
            y = Variable(v * height + 1 - abs(middle - x) / half_width)
            with when(u > body):
                in_left = u <= with_left_tail
                rate = where(in_left, left_rate, right_rate)
                x.set(where(in_left, left + log(v) / rate, right - log(v) / rate))
                y.set(v * (u - where(in_left, body, with_left_tail)) * rate)
            count.set(x.as_int())
            with when((count >= 0) & (count <= n) & (y > 0) & ((y <= 1) | (u > body))):
                accepted.set(_is_under_density(y, count, mode, n, p))
    return count.get()


@kernel
def _share_out(draw: Any, words: Array, sizes: Array, chances: Array, out: Array) -> None:
    """Each group takes a binomial share of the items that those before it have left."""
    times, last = out.shape[1], out.shape[2] - 1
    for number in loop(out.shape[0] * times):
        row = number // times
        left, counts = Variable(sizes[row]), out[row, number % times]
        for group in loop(last):
            chance = chances[row, group]
            rarer, count = minimum(chance, 1 - chance), Variable(0)
            with when((left > 0) & (rarer > 0)):
                is_small = left * rarer < 30
                for applies, method in (is_small, _by_inversion), (~is_small, _by_rejection):
                    with when(applies):
                        count.set(method(partial(draw, words), left.get(), rarer))
            counts[group] = taken = where(chance > 0.5, left - count, count)
            left -= taken
        counts[last] = left


def _chances(weights: Floats) -> Floats:
    """Return each group's probability, given that an item is in none before it; a row each."""
    # R's extended precision decides on which side of one half a probability falls. If rounding
    # has spent more than there was, the chance is negative, and the group gets nothing.
    shares = normalised(weights)
    return np.where(weights > 0, quotients(extended(shares), remainders(shares)), 0)


def multinomials(stream: Stream, sizes: Integers, weights: Floats, times: int = 1) -> Integers:
    """Share out each of `sizes` so many `times` by its row of `weights`, with a row for each draw.

    The draws are those of R's ``rmultinom``, called for one size after another. Each row of
    `weights` must have a positive sum, and no size may exceed `MOST_TRIALS`.
    """
    counts = np.empty((len(sizes), times, weights.shape[1]), np.int64)
    for block in row_blocks(*weights.shape):
        own_sizes = np.array(sizes[block], np.int64)
        stream.feed(_share_out, own_sizes, _chances(weights[block]), counts[block])
    return counts.reshape(-1, weights.shape[1])


def even_split(stream: Stream, total: int, groups: int) -> list[int]:
    """Share `total` items among equally likely groups."""
    return list(multinomials(stream, np.array([total]), np.ones((1, groups)))[0].tolist())


def rmultinom(n: int, size: Any, prob: Any) -> Any:
    """Draw multinomial counts, the same as R's.

    Parameters
    ----------
    n : int
        How many vectors of counts to draw.
    size : int or sequence of int
        What each vector sums to. With a sequence, `prob` has a column for each size, and the
        result is that of one call for each column, side by side. That resamples a whole table of
        counts many times faster than a loop.
    prob : vector or matrix
        The weights of the categories, which need not sum to 1. With one `size`, a matrix is read
        column by column as one vector, as in R.

    Returns
    -------
    ndarray or DataFrame
        Integers, with a row for each category and a column for each draw. The rows keep the labels
        of `prob`.

    See Also
    --------
    sample : Draw the items themselves.
    set_seed : Make the draws repeatable.

    Examples
    --------
    >>> set_seed(1)
    >>> rmultinom(2, 10, [0.2, 0.3, 0.5]).tolist()
    [[1, 2], [3, 5], [6, 3]]

    A bootstrap sample of a catalogue keeps the total of each column:

    >>> catalogue = np.array([[30, 2], [10, 5], [0, 9]])
    >>> rmultinom(1, catalogue.sum(axis=0), catalogue).sum(axis=0).tolist()
    [40, 16]
    """
    times, weights = whole_number(n, "n"), weights_of(prob)
    several = np.iterable(size) and not isinstance(size, str)
    if isinstance(prob, pd.DataFrame) and isinstance(size, pd.Series):
        size = in_order(size, "size", "columns of prob", prob.columns)
    given = np.ravel(size).tolist() if several else [size]
    sizes = np.array([whole_number(each, "size", 0, MOST_TRIALS) for each in given], np.int64)
    rows = weights.reshape(1, -1, order="F") if len(sizes) == 1 else np.atleast_2d(weights.T)
    if rows.ndim != 2 or len(rows) != len(sizes):
        raise NMFValueError(
            f"prob needs a column for each of {len(sizes)} sizes, but its shape is {weights.shape}."
        )
    labelled = isinstance(prob, pd.Series | pd.DataFrame) and len(prob) == rows.shape[1]
    columns = getattr(prob, "columns", None) if labelled else None
    if not (usable := rows.any(axis=1)).all():
        first = int(usable.argmin())
        which = f"Column {first if columns is None else columns[first]!r} of prob"
        raise NMFValueError(f"{which if several else 'prob'} has no positive weight.")
    require_memory(8 * times * rows.size, f"{times:,} draws", "Draw fewer at a time.")
    counts = multinomials(current_stream(), sizes, rows, times).T
    if not labelled:
        return counts
    return pd.DataFrame(counts, prob.index, None if columns is None else columns.repeat(times))
