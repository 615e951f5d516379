"""The method of the fits by which a rank is chosen, and what the data decide of its arguments."""

from typing import Any

import numpy as np

from pynmfr.api.fitting import request_of
from pynmfr.api.options import nmf_getOption
from pynmfr.common.arguments import bound, keywords
from pynmfr.engine.batch import run_request
from pynmfr.engine.request import choose_strategy
from pynmfr.errors import holding_warnings
from pynmfr.kernels.factor import TINY
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.search import SEARCHING_METHODS
from pynmfr.results.accessors import minfit
from pynmfr.solvers.losses import NEGATIVE_BINOMIAL
from pynmfr.solvers.penalties import no_penalties
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.stopping import Settled
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.cells import first_fraction
from pynmfr.target.target import LARGEST_SCALE, Target

_LARGEST_COUNT = 2**53  # beyond it every double is a whole number
# With fewer non-zeros than this share, the mean of a Poisson count is below -log(0.75) = 0.29: too
# small for dispersion to matter much. And negbin, which visits every zero, has four times the work.
_MOSTLY_ZEROS = 0.25
# Variance beyond Poisson's, as a share of it, that is not worth modelling: it widens a count's
# standard deviation by sqrt(1.1), or 5%.
_SLIGHT_EXCESS = 0.1
PILOT_RANK = 16  # of the fit that estimates the size; see `_pilot_rank`
# Looser than a single fit's limits: more steps would change a fit by less than the fits of one
# rank differ.
# Measured on Liu's simulations: runs to a tol of 1e-5 find the same signatures.
_TOL, _MAX_ITER = 1e-4, 500
# With fewer non-zeros, single precision saves less time than its kernels take to compile.
_MANY_CELLS = 300_000
_MARGIN = 1000  # by which a subset's largest cell may fall short of that of all samples


def holds_counts(target: Target) -> bool:
    """Tell whether all cells are whole numbers, and not ratings, of which most are absent."""
    if target.lowest < 0 or target.absent == "missing" or target.largest > _LARGEST_COUNT:
        return False
    return first_fraction(target.table) is None


def _pilot_rank(target: Target) -> int:
    """Choose a high rank, since at a low one the missing components would pass for noise.

    It is a third of the shorter side, or up to half if the samples have like totals. Otherwise the
    largest would each get a component, which would take up the very noise that shows the size.
    """
    totals, shorter = target.sums[1], min(target.shape)
    effective = totals.sum() ** 2 / ((totals**2).sum() + TINY)  # the samples, if all were alike
    return int(np.clip(max(shorter // 3, min(shorter // 2, round(effective / 2))), 1, PILOT_RANK))


def _common_size(target: Target, arguments: dict[str, Any]) -> float:
    """Estimate one size for all ranks, so that their deviances can be compared."""
    rank = _pilot_rank(target)
    given: dict[str, Any] = {
        name: arguments[name] for name in ("robust", "weight", "pbackend") if name in arguments
    }
    given |= {"options": [arguments.get("options"), "-v"], "maxIter": 0} | target.reading
    with holding_warnings():  # the runs give those that are true of x
        (fits,) = run_request(request_of(target.table, rank, "negbin", 1, **given)).values()
    # Rounded, so that a checkpoint is still this call's on another processor.
    return float(f"{minfit(fits[0]).parameters['size']:.2g}")


def _default_method(target: Target, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Choose the method that suits the data, with any size that was estimated for it.

    A count of mean m has the variance ``m * (1 + m / size)``, so m / size is the excess over
    Poisson's. It is taken at the mean cell, weighted by the counts.
    """
    if "size" in arguments:
        return "negbin", arguments
    if arguments.get("weight") is not None or not holds_counts(target):
        return "hals", arguments
    if target.nonzeros >= _MOSTLY_ZEROS * target.known:
        size = _common_size(target, arguments)
        if target.sum_of_squares / target.sums[0].sum() > _SLIGHT_EXCESS * size:
            return "negbin", arguments | {"size": size}
    return "poisson", arguments


def _is_plain(strategy: NMFStrategy, arguments: dict[str, Any]) -> bool:
    """Tell whether the objective is one of our losses, with no penalty and no outliers."""
    if not strategy.solver or strategy.model is not NMFstd or arguments.get("robust"):
        return False
    return strategy.solver.penalties in (no_penalties, requested_penalties) and not any(
        bound(strategy.solver.penalties, 0, strategy.defaults | arguments)()
    )


def suits_single_precision(
    target: Target, strategy: NMFStrategy, arguments: dict[str, Any]
) -> bool:
    """Tell whether it pays, and its rounding is far below the tolerance and far from its limits."""
    is_loose = strategy.Stop == Settled() and not arguments.keys() & {"tol", "stop", "dtype"}
    limit = LARGEST_SCALE[np.float32] / _MARGIN
    is_in_range = 1 / limit < target.largest < limit
    return (
        is_loose
        and is_in_range
        and target.nonzeros > _MANY_CELLS
        and _is_plain(strategy, arguments)
    )


def method_for(
    target: Target, method: Any, arguments: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Fill in what a call leaves open of its method and its arguments, from some of its samples."""
    if method is None:
        method, arguments = _default_method(target, arguments)
    strategy = choose_strategy(method, None, {})
    if strategy.loss is NEGATIVE_BINOMIAL and arguments.get("size") is None:
        arguments = arguments | {"size": _common_size(target, arguments)}
    # R's methods keep R's starts and stopping rules.
    if strategy.Stop == Settled() and "stop" not in arguments:
        arguments = {"tol": _TOL, "maxIter": nmf_getOption("maxIter", _MAX_ITER)} | arguments
    is_for_counts = strategy in map(as_strategy, SEARCHING_METHODS) and holds_counts(target)
    if is_for_counts and arguments.get("weight") is None and _is_plain(strategy, arguments):
        switched_off = keywords(requested_penalties, 0)
        kept = {name: value for name, value in arguments.items() if name not in switched_off}
        return SEARCHING_METHODS[strategy.name], kept
    return method, arguments
