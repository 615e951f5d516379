"""Stopping rules.

A rule watches a run as a generator: it yields the next iteration that it wants to see,
checks the run once the loop has got there, and returns when the run should stop.
What it remembers is local to that generator, and so to that run.
"""

import inspect
import itertools
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from numbers import Integral
from typing import Any, NoReturn, Self, cast

import numpy as np

from pynmfr.common.arguments import F, bound, is_number, keywords, match_name, number, whole_number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import NEGLIGIBLE, TINY
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.run import Run, stretch

EPSILON = sys.float_info.epsilon
# The objective of an exact fit goes on shrinking by the same share. So its fall is measured against
# ``objective + _NEARLY_EXACT * size``, for the size of the sums that make it up. At the default
# `tol`, a fall of 1e-12 of that size then counts as none: some thousands of times their rounding.
_NEARLY_EXACT = 1e-5
_NOT_CALLED = (
    "A stopping rule remembers its run, so it is not called with (object, i, y, x). Pass it to "
    "nmf, as in stop=nmf_stop_connectivity(stopconv=9), and cap the iterations with maxIter=."
)
# A move that does not slow down is taken to go on for one stretch, but for at least and at most so
# many iterations. A short run has not yet shown its slow drifts, and a long one has only those.
# These are tuned, not derived: tests/solvers/test_convergence.py has the drifts that they catch.
_HORIZON = 240, 500


@dataclass(frozen=True)
class StopRule(ABC):
    """A rule with its settings. Its fields can also be given as arguments of `nmf`."""

    @abstractmethod
    def watch(self, run: Run) -> Iterator[int]:
        """Yield iteration numbers, in increasing order, until the run should stop."""

    def argument_names(self) -> list[str]:
        """List the arguments of `nmf` that this rule takes."""
        return [entry.name for entry in fields(self)]

    def configured(self, arguments: Mapping[str, Any], strategy: Any) -> Self:
        """Return the rule with those of `arguments` that it takes."""
        return replace(self, **{k: v for k, v in arguments.items() if k in self.argument_names()})

    def __call__(self, *state: Any, **named: Any) -> NoReturn:
        raise NMFTypeError(_NOT_CALLED)


@dataclass(frozen=True)
class Connectivity(StopRule):
    stopconv: int
    check_interval: int

    def __post_init__(self) -> None:
        whole_number(self.stopconv, "stopconv")
        whole_number(self.check_interval, "check_interval", 1)

    def watch(self, run: Run) -> Iterator[int]:
        previous, unchanged, interval = b"", 0, int(self.check_interval)
        for i in itertools.count(interval, interval):
            yield i
            groups = run.partition()
            previous, unchanged = groups, unchanged + 1 if groups == previous else 0
            if unchanged > self.stopconv:
                return


@dataclass(frozen=True)
class Stationary(StopRule):
    stationary_th: float
    check_interval: int | None
    check_niter: int

    def __post_init__(self) -> None:
        number(self.stationary_th, "stationary_th")
        length = whole_number(self.check_niter, "check_niter", 1)
        interval = length if self.check_interval is None else self.check_interval
        if whole_number(interval, "check_interval", 1) < length:
            raise NMFValueError(
                f"check_interval, {interval}, must be at least check_niter, {length}."
            )

    def watch(self, run: Run) -> Iterator[int]:
        length = int(self.check_niter)
        interval = int(self.check_interval or 5 * length)
        threshold = self.stationary_th
        if threshold == EPSILON:  # the default would take tiny data for converged at once
            threshold *= run.loss_unit
        for opening in itertools.count(0, (length // interval + 1) * interval):
            low, high = math.inf, -math.inf
            for i in range(opening, opening + length + 1):
                yield i
                value = run.objective()
                low, high = min(low, value), max(high, value)
                if not (math.isfinite(value) and (high - low) / length <= threshold):
                    break  # the rest of the window cannot narrow the range
            else:
                return


@dataclass(frozen=True)
class Settled(StopRule):
    """Stop once neither the objective nor any component still changes.

    The objective alone stands almost still on a plateau, while a weak component is still
    turning into another. The components alone seem still beside one huge cell. So over two
    stretches in a row, each an eighth of the run so far, the objective must fall by at most the
    share `tol` an iteration, and no component may move by more than ``10 * sqrt(tol)`` of its
    length, with the moves to come included. So a slow drift along a valley, which does not slow
    down, is followed to its end. The root is there because near a minimum the objective changes
    with the square of a move.

    In place of the first stretch, it is enough that every component's speed has halved: the moves
    to come then add up to less than the last one.

    A component that only fits noise may wander for ever at no gain. So a run also ends once its
    last three quarters together have changed the objective by less than the share `tol`. The last
    half is too short for that: on pbmc3k it took one plateau in twelve runs for the end.
    """

    tol: float = 1e-7
    check_interval: int = 10  # the shortest stretch

    def __post_init__(self) -> None:
        number(self.tol, "tol")
        whole_number(self.check_interval, "check_interval", 1)

    def watch(self, run: Run) -> Iterator[int]:
        i, settled_checks, lowest, before = 0, 0, math.inf, None
        exact, speeds = _NEARLY_EXACT * run.loss_size, np.full(run.start.shape[2], np.inf)
        history = {0: math.inf}  # the objective at each check
        while settled_checks < 2:
            length = stretch(i, int(self.check_interval))
            i += length
            yield i
            value, now = run.objective(), _components(run.model())
            history[i], at_a_quarter = value, history[max(k for k in history if 4 * k <= i)]
            if abs(at_a_quarter - value) < self.tol * value:
                return
            falls = lowest - value > length * self.tol * (value + exact)
            earlier = speeds
            speeds = speeds if before is None else _relative_moves(before, now) / length
            moves = _moves_to_come(speeds, earlier, length).max() > 10 * self.tol**0.5
            is_closing_in = np.isfinite(earlier).all() and (2 * speeds <= earlier).all()
            settled_checks = int(is_closing_in) if falls or moves else settled_checks + 1
            lowest, before = min(lowest, value), now


def _components(model: NMFstd) -> tuple[Floats, Floats]:
    """Return W transposed, with rows of length 1, and H to match: their scale is arbitrary."""
    lengths = np.linalg.norm(model.w, axis=0)[:, None]
    return model.w.T / (lengths + TINY), model.h * lengths


def _relative_moves(before: tuple[Floats, Floats], now: tuple[Floats, Floats]) -> Floats:
    """Return the relative change of each component, or 0 where it is too faint to matter."""
    w, h = (np.linalg.norm(a - b, axis=1) for a, b in zip(before, now, strict=True))
    sizes = np.linalg.norm(now[1], axis=1)
    visible = sizes > NEGLIGIBLE * sizes.max()
    return np.where(visible, np.maximum(w, h / np.where(visible, sizes, 1)), 0)


def _moves_to_come(speeds: Floats, earlier: Floats, length: int) -> Floats:
    """Sum the geometric series ``speed * length / (1 - speed / earlier)``, up to the horizon."""
    slowing = 1 - np.minimum(speeds, earlier) / (np.minimum(earlier, 1) + TINY)
    moves: Floats = speeds * length / np.maximum(slowing, length / np.clip(length, *_HORIZON))
    return moves


@dataclass(frozen=True)
class Iterations(StopRule):
    count: int | None  # None: never

    def argument_names(self) -> list[str]:
        return []

    def watch(self, run: Run) -> Iterator[int]:
        yield 2**62 if self.count is None else self.count


@dataclass(frozen=True)
class SolversOwn(StopRule):
    def watch(self, run: Run) -> Iterator[int]:
        assert run.hooks.watch
        return run.hooks.watch()


@dataclass(frozen=True)
class UsersRule(StopRule):
    function: Callable[..., Any]
    strategy: Any = field(default=None, repr=False)

    def argument_names(self) -> list[str]:
        return list(keywords(self.function, 4))

    def configured(self, arguments: Mapping[str, Any], strategy: Any) -> Self:
        return replace(self, function=bound(self.function, 4, arguments), strategy=strategy)

    def watch(self, run: Run) -> Iterator[int]:
        for i in itertools.count():
            yield i
            if self.function(self.strategy, i, run.target.matrix, run.model()):
                return


def _takes_no_state(make_rule: F) -> F:
    """Explain the mistake of calling `make_rule` as R calls its rules."""

    @wraps(make_rule)
    def call(*positional: Any, **named: Any) -> Any:
        if len(positional) > 3 or named.keys() & {"object", "i", "y", "x"}:
            raise NMFTypeError(_NOT_CALLED)
        return make_rule(*positional, **named)

    return cast(F, call)


@_takes_no_state
def nmf_stop_connectivity(stopconv: int = 40, check_interval: int = 10) -> StopRule:
    """Make the rule that stops a run once the clusters of the samples stand still.

    A sample's cluster is its strongest component. This is the default of "brunet", "lee", "nsNMF",
    "offset" and "siNMF". It suits clustering, but the factors may still be moving.

    Parameters
    ----------
    stopconv : int, default 40
        The run stops once more than this many checks in a row have found no change. Raise it if the
        clusters change again after long pauses.
    check_interval : int, default 10
        The number of iterations from one check to the next.

    Returns
    -------
    StopRule
        A value for `stop` in `nmf`, which also takes these arguments by itself.

    See Also
    --------
    nmf_stop_stationary : Watch the objective instead.
    NMFStop : All the forms of `stop`.

    Examples
    --------
    >>> niter(nmf([[1, 2], [3, 5]], 1, stop=nmf_stop_connectivity(stopconv=2)))
    40
    """
    return Connectivity(stopconv, check_interval)


@_takes_no_state
def nmf_stop_stationary(
    stationary_th: float = EPSILON, check_interval: int | None = None, check_niter: int = 10
) -> StopRule:
    """Make the rule that stops a run once the objective stands still.

    That is when its range over a window of iterations is at most `stationary_th` times their
    number. This is the default of "KL", "Frobenius", "ls-nmf" and "pe-nmf".

    Parameters
    ----------
    stationary_th : float, default 2.2e-16
        The largest change for each iteration that counts as none. It is absolute, in the units of
        the objective. R's default is at the level of rounding, so raise it to stop sooner.
    check_interval : int, optional
        Windows open at multiples of this. It is at least `check_niter`, and by default 5 times
        that.
    check_niter : int, default 10
        The number of iterations in a window.

    Returns
    -------
    StopRule
        A value for `stop` in `nmf`, which also takes these arguments by itself.

    See Also
    --------
    nmf_stop_connectivity : Watch the clusters instead.
    NMFStop : All the forms of `stop`.

    Examples
    --------
    >>> niter(nmf([[1, 2], [3, 5]], 1, stop=nmf_stop_stationary(1e-9)))
    60
    """
    return Stationary(stationary_th, check_interval, check_niter)


def nmf_stop_threshold(threshold: float) -> StopRule:
    """Make the rule that ``stop=threshold`` stands for, as in ``stop=1e-6``.

    Parameters
    ----------
    threshold : float
        The largest change of the objective for each iteration that counts as none. It is absolute.

    Returns
    -------
    StopRule
        A value for `stop` in `nmf`.

    See Also
    --------
    nmf_stop_stationary : The same rule, with a choice of its windows.

    Examples
    --------
    >>> nmf_stop_threshold(1e-6) == NMFStop(1e-6)
    True
    """
    return nmf_stop_stationary(threshold)


def nmf_stop_iteration(n: int) -> StopRule:
    """Make the rule that ``stop=n`` stands for: a fixed number of iterations.

    Parameters
    ----------
    n : int
        The number of iterations. It may exceed the default `maxIter`, but one that is given still
        ends the run.

    Returns
    -------
    StopRule
        A value for `stop` in `nmf`.

    See Also
    --------
    NMFStop : All the forms of `stop`.

    Examples
    --------
    >>> niter(nmf([[1, 2], [3, 5]], 1, stop=nmf_stop_iteration(7)))
    7
    """
    return Iterations(whole_number(n, "stop"))


_NAMED: dict[str, Callable[[], StopRule]] = {
    "connectivity": nmf_stop_connectivity,
    "stationary": nmf_stop_stationary,
}


def NMFStop(s: Any, check: bool = True) -> StopRule:
    """Make a stopping rule from anything that `stop=` accepts.

    Parameters
    ----------
    s : int, float, False, str, callable or rule
        A number of iterations; a stationarity threshold; never, so that the run goes on to
        `maxIter`; "connectivity" or "stationary"; a function ``(strategy, i, target, model)`` that
        returns True to stop, and is asked before the first iteration and after each; or a function
        without required arguments that returns one of these.
    check : bool, default True
        R's switch for checking a function's arguments. They are always checked here.

    Returns
    -------
    StopRule
        A value for `stop` in `nmf`, or for `Stop` in `NMFStrategy`. Unlike R's, it is not a
        function to call.

    See Also
    --------
    nmf_stop_connectivity, nmf_stop_stationary : The two named rules, with their settings.
    niter : The iteration at which a run stopped.

    Examples
    --------
    >>> niter(nmf([[1, 2], [3, 5]], 1, stop=NMFStop(lambda strategy, i, v, x: i == 3)))
    3
    """
    if isinstance(s, StopRule):
        return s
    if s is False:
        return Iterations(None)
    if is_number(s):
        return nmf_stop_iteration(int(s)) if isinstance(s, Integral) else nmf_stop_threshold(s)
    if isinstance(s, str):
        return _NAMED[match_name(s, _NAMED, "stopping rule")]()
    if callable(s) and _can_call(s, 0) and not _can_call(s, 4):
        return NMFStop(s())
    if callable(s) and _can_call(s, 4, partly=True):
        return UsersRule(s)
    raise NMFTypeError(
        "stop must be a number of iterations, a threshold, False, a rule's name or a function "
        f"of (strategy, i, target, model), not {s!r}."
    )


def _can_call(function: Callable[..., Any], arguments: int, partly: bool = False) -> bool:
    signature = inspect.signature(function)
    try:
        (signature.bind_partial if partly else signature.bind)(*[None] * arguments)
    except TypeError:
        return False
    return True
