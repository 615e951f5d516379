"""R's samples, with equal weights or with given ones."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import flag, is_number, whole_number
from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.jit import Array, Value, Variable, kernel, loop, repeat_while, when, where
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.random import current_stream

_MOST_IN_A_POOL = 10**7  # of more items, R draws with replacement and discards the repeats
_MOST_TO_SEARCH = 200  # with more items of some weight, R uses Walker's method


def _position(draw: Any, words: Array, n: Value, bits: Variable) -> Value:
    """Draw a position below `n` by rejection, having lowered `bits` to as many as that takes."""
    with repeat_while(lambda: (1 << bits) >> 1 >= n):
        bits.set(bits - 1)
    position = Variable(n)
    with repeat_while(lambda: position >= n):
        for _ in loop(bits // 16 + 1):
            position.set((position << 16 | (draw(words) * 65536).as_int()) & ((1 << bits) - 1))
    return position.get()


@kernel
def _choose(draw: Any, words: Array, n: Value, pool: Array | None, out: Array) -> None:
    """Fill each row of `out` with a sample. `pool` holds the positions not yet taken, if any."""
    for row in loop(out.shape[0]):
        bits = Variable(31)
        if pool:
            for i in loop(n):
                pool[i] = i
        for place in loop(out.shape[1]):
            left = n - place if pool else n
            position = _position(draw, words, left, bits)
            out[row, place] = pool[position] if pool else position
            if pool:
                pool[position] = pool[left - 1]


def samples(stream: Stream, n: int, size: int, times: int, replace: bool = False) -> Integers:
    """Draw `times` samples of `size` positions below `n`, one a row."""
    if size > n and not (replace and n):
        raise NMFValueError(f"Cannot take {size} of {n} items without replace=True.")
    chosen = np.empty((times, size), np.int64)
    if not replace and n > _MOST_IN_A_POOL and size <= n / 2:
        for row in chosen:
            distinct = row[:0]
            while lacking := size - len(distinct):
                distinct = pd.unique(np.append(distinct, samples(stream, n, lacking, 1, True)))
            row[:] = distinct
    else:
        stream.feed(_choose, n, None if replace else np.empty(n, np.int64), chosen)
    return chosen


def weights_of(prob: Any) -> Floats:
    """Check what a user gives as `prob`."""
    try:
        weights = np.asarray(prob, float)
    except (TypeError, ValueError) as error:
        raise NMFTypeError(f"prob must hold numbers: {error}") from error
    if not (usable := (weights >= 0) & (weights < 1e290)).all():  # so that their sum is finite
        raise NMFValueError(f"prob must be finite and at least 0, not {weights[~usable][0]}.")
    return weights


def normalised(weights: Floats) -> Floats:
    """Divide each row by its sum. Unlike sum, cumsum adds from left to right, as R does."""
    return np.asarray(weights / weights.cumsum(axis=-1)[..., -1:])


@kernel
def _heaviest_first(weights: Array, order: Array) -> None:
    """Sort `order` by a heap, which leaves equal weights in the same order as in R."""
    n = order.shape[0]

    def sink(item: Value, start: Any, end: Value) -> None:
        place, child = Variable(start), Variable(2 * start + 1)
        with repeat_while(lambda: child < end):
            other = where(child + 1 < end, child + 1, child)
            lighter = where(weights[order[other]] < weights[order[child]], other, child)
            child.set(end)
            with when(weights[order[lighter]] < weights[item]):
                order[place] = order[lighter]
                child.set(2 * place.set(lighter) + 1)
        order[place] = item

    for done in loop(n // 2):
        parent = n // 2 - 1 - done
        sink(order[parent], parent, n)
    for done in loop(1, n):
        last, order[n - done] = order[n - done], order[0]
        sink(last, 0, n - done)


@kernel
def _take_by_weight(uniforms: Array, shares: Array, order: Array, out: Array) -> None:
    """Take each sampled item out of `order`, and its share out of the total."""
    total, target, reached, place = Variable(1.0), Variable(0.0), Variable(0.0), Variable(0)
    last = Variable(order.shape[0] - 1)
    for i in loop(out.shape[0]):
        target.set(total * uniforms[i])
        reached.set(shares[order[place.set(0)]])
        with repeat_while(lambda: (reached < target) & (place < last)):
            reached.set(reached + shares[order[place.set(place + 1)]])
        out[i] = order[place]
        total.set(total - shares[out[i]])
        for later in loop(place.get(), last):
            order[later] = order[later + 1]
        last.set(last - 1)


@kernel
def _owner_or_alias(draw: Any, words: Array, own: Array, alias: Array, out: Array) -> None:
    bits = Variable(31)
    for i in loop(out.shape[0]):
        slot = _position(draw, words, own.shape[0], bits)
        out[i] = where(draw(words) < own[slot], slot, alias[slot])


def _by_aliases(stream: Stream, shares: Floats, size: int) -> Integers:
    """Walker (1977), ACM Transactions on Mathematical Software 3(3), 253-256.

    Each item owns one of n equal slots. A light item's slot is filled up by a heavy one, its alias.
    """
    n, own = len(shares), (shares * len(shares)).tolist()
    queue = [i for i in range(n) if own[i] < 1]
    donors, alias = [i for i in range(n) if own[i] >= 1], np.arange(n)
    for item in queue:  # a donor that has become light joins the queue
        if donors:
            alias[item] = donor = donors[-1]
            own[donor] += own[item] - 1
            if own[donor] < 1:
                queue.append(donors.pop())
    stream.feed(_owner_or_alias, np.array(own), alias, chosen := np.empty(size, np.int64))
    return chosen


def _weighted(stream: Stream, weights: Floats, size: int, replace: bool) -> Integers:
    if not (usable := np.count_nonzero(weights)) or (size > usable and not replace):
        remedy = " without replace=True" if usable else ""
        raise NMFValueError(f"Cannot take {size} of {usable} items of positive prob{remedy}.")
    shares, n = normalised(weights), len(weights)
    if replace and np.count_nonzero(n * shares > 0.1) > _MOST_TO_SEARCH:
        return _by_aliases(stream, shares, size)
    _heaviest_first(shares, order := np.arange(n)).run()
    order, uniforms = order[:usable], stream.uniform(size)
    if replace:
        return order[np.searchsorted(shares[order].cumsum()[:-1], uniforms)]
    _take_by_weight(uniforms, shares, order, chosen := np.empty(size, np.int64)).run()
    return chosen


def sample(x: Any, size: int | None = None, replace: bool = False, prob: Any = None) -> Any:
    """Draw from `x` at random, as R's ``sample`` does.

    Parameters
    ----------
    x : int, sequence or matrix
        The values to draw from. An integer stands for the positions from 0 to ``x - 1``,
        so the result is R's minus one, ready to index with. An array or a DataFrame stands for
        its cells, column by column, as a matrix does in R.
    size : int, optional
        How many to draw; by default, all.
    replace : bool, default False
        Whether a value can be drawn again.
    prob : sequence of float, optional
        A weight for each value, in the same order. They need not sum to 1.

    Returns
    -------
    ndarray
        The values in the order in which they were drawn.

    See Also
    --------
    rmultinom : Draw only how often each value comes up.
    set_seed : Make the draws repeatable.

    Examples
    --------
    >>> set_seed(1)
    >>> sample(range(1, 6)).tolist()
    [1, 4, 3, 5, 2]
    >>> sample(["a", "b", "c"], 4, replace=True, prob=[8, 1, 1]).tolist()
    ['c', 'b', 'a', 'a']
    """
    values = np.asarray(x).ravel("F") if isinstance(x, np.ndarray | pd.DataFrame) else np.asarray(x)
    if not (values.ndim or is_number(x)):
        raise NMFTypeError(f"x must be a number or a sequence, not {type(x).__name__}.")
    n = len(values) if values.ndim else whole_number(x, "x", 0, 2**31 - 1)
    count, again = n if size is None else whole_number(size, "size"), flag(replace, "replace")
    if prob is None:
        (chosen,) = samples(current_stream(), n, count, 1, again)
    elif len(weights := weights_of(prob).ravel("F")) != n:
        raise NMFValueError(f"prob needs a weight for each of {n} items, not {len(weights)}.")
    else:
        chosen = _weighted(current_stream(), weights, count, again)
    return values[chosen] if values.ndim else chosen
