"""The many fits by which a rank is chosen: their method, their seeds and their checkpoints."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pynmfr.api.fitting import request_of
from pynmfr.api.options import nmf_getOption
from pynmfr.engine.batch import run_request
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.request import choose_strategy, is_several, require_paired_weight
from pynmfr.engine.start import read_seed
from pynmfr.errors import NMFTypeError, NMFValueError, holding_warnings, warn
from pynmfr.ranks.replicates import LEAST_SQUARES_START
from pynmfr.rbase.random import drawing_from
from pynmfr.results.accessors import Fit, minfit
from pynmfr.solvers.losses import EUCLIDEAN, KL, NEGATIVE_BINOMIAL
from pynmfr.solvers.stopping import Settled
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.cells import first_fraction
from pynmfr.target.target import Target

_LARGEST_COUNT = 2**53  # beyond it every double is a whole number
# With fewer non-zeros than this share, counts are too small for their dispersion to matter much,
# and negbin, which visits every zero, would take many times as long as poisson.
_MOSTLY_ZEROS = 0.25
_SLIGHT_EXCESS = 0.1  # variance beyond Poisson's, as a share of it, that is not worth modelling
PILOT_RANK = 16
# With fewer non-zeros, a look at a run costs more than ten iterations, so looks are spaced wider.
_SMALL, _SELDOM = 10**5, 30


def holds_counts(target: Target) -> bool:
    """Tell whether all cells are whole numbers, and not ratings, of which most are absent."""
    if target.lowest < 0 or target.absent == "missing" or target.largest > _LARGEST_COUNT:
        return False
    return first_fraction(target.table) is None


def _strategy(method: Any) -> NMFStrategy:
    return choose_strategy(method, None, {})


def _settles(method: Any) -> bool:
    return bool(_strategy(method).Stop == Settled())


def _common_size(target: Target, arguments: dict[str, Any]) -> float:
    """Estimate one size for all ranks, so that their deviances can be compared.

    The pilot's rank is high, since at a low one the missing components would pass for noise. It
    does not depend on the ranks that are tried, and neither do their results.
    """
    rank = max(min(min(target.shape) // 3, PILOT_RANK), 1)
    given: dict[str, Any] = {
        name: arguments[name] for name in ("robust", "pbackend") if name in arguments
    }
    given |= {"options": [arguments.get("options"), "-v"], "maxIter": 0} | target.reading
    (fits,) = run_request(request_of(target.table, rank, "negbin", 1, **given)).values()
    # Rounded, so that a checkpoint is still this call's on another processor.
    return float(f"{minfit(fits[0]).parameters['size']:.2g}")


def _suited(target: Target, method: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Choose the method if none is given, and settle the size of a negative binomial."""
    if method is None and "size" not in arguments:
        if not holds_counts(target):
            return "hals", {}
        if target.nonzeros < _MOSTLY_ZEROS * target.known:
            return "poisson", {}
        size = _common_size(target, arguments)
        usual_count = target.sum_of_squares / target.sums[0].sum()
        is_overdispersed = usual_count > _SLIGHT_EXCESS * size
        return ("negbin", {"size": size}) if is_overdispersed else ("poisson", {})
    method = "negbin" if method is None else method
    if _strategy(method).loss is NEGATIVE_BINOMIAL and arguments.get("size") is None:
        return method, {"size": _common_size(target, arguments)}
    return method, {}


@dataclass
class Trials:
    """What the fits of one call share. `arguments` are for `nmf`."""

    target: Target
    method: Any
    start: list[Any]
    folder: Any  # of the checkpoint, or None
    arguments: dict[str, Any]

    @property
    def metric(self) -> str:
        """The name of the error of a cell."""
        return (_strategy(self.method).loss or EUCLIDEAN).metric

    def by_start(self) -> list["Trials"]:
        """Return these trials, and the same from random starts if they have those of hals."""
        has_other = self.start == [LEAST_SQUARES_START]
        return [self, replace(self, start=["random"])] if has_other else [self]

    def loosely(self, tol: float, max_iter: int) -> "Trials":
        """Stop at these, unless the call says how to stop or the method has no `tol`.

        At too high a rank the components never stand still, so many runs end at `max_iter`.
        """
        if "stop" in self.arguments or not _settles(self.method):
            return self
        limits = {"tol": tol, "maxIter": nmf_getOption("maxIter", max_iter)}
        if self.target.nonzeros < _SMALL:
            limits["check_interval"] = _SELDOM
        return replace(self, arguments=limits | self.arguments)

    def fits(
        self,
        name: str,
        table: Any,
        ranks: Sequence[int],
        seed: int,
        resample: Callable[[Target], Target] | None = None,
        **more: Any,
    ) -> tuple[dict[int, Fit], Target]:
        """Fit the ranks to a variant of the target, and return that too. `name` is for its folder.

        The rank 0 is that of fixed terms alone, which a survey does not take.
        """
        given = self.target.reading | self.arguments | more
        given |= {"rng": seed, "checkpoint": self.folder and Path(self.folder, name)}
        fits: dict[int, Fit] = {}
        parts: list[int | list[int]] = [0] if 0 in ranks else []
        if surveyed := [rank for rank in ranks if rank]:
            parts.append(surveyed)
        for part in parts:
            # What a variant is warned of, such as a sample that is all zero, is not true of x.
            with nullcontext() if table is self.target.table else holding_warnings():
                request = request_of(table, part, self.method, self.start, **given)
            plans = {key: replace(plan, resample=resample) for key, plan in request.plans.items()}
            fits |= next(iter(run_request(request._replace(plans=plans)).values()))
        return fits, request.target


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Issue the warnings at the end, also before an error, which they may explain."""
    try:
        with holding_warnings() as warnings:
            yield
    finally:
        for message in dict.fromkeys(warnings):
            warn(message)


@contextmanager
def trials_of(
    target: Target, method: Any, seed: Any, rng: Any, arguments: dict[str, Any]
) -> Iterator[Trials]:
    """Fill in from the data what a call leaves open, and draw from its generator meanwhile."""
    if is_several(method):
        raise NMFTypeError("Give one method: the errors of different ones cannot be compared.")
    arguments = {"nrun": 1} | arguments
    seeding, folder = read_seed(seed, rng), arguments.pop("checkpoint", None)
    if seeding.model is not None or seeding.of_runs:
        raise NMFValueError("seed must be one number, or a seeding method: each fit draws its own.")
    with seeding.reserved() as stream, drawing_from(stream), _each_warning_once():
        if folder is not None:  # a resumed call must draw the same, even if nobody seeded it
            Checkpoint(folder, target, [], stream)
        method, settled = _suited(target, method, arguments)
        require_paired_weight(method, arguments, target.table)
        start, loss = [seeding.method, seeding.arguments], _strategy(method).loss
        is_plain = seeding.method.name == "random" and not arguments.get("robust")
        if is_plain and loss in (KL, NEGATIVE_BINOMIAL) and _settles(method):
            start = [LEAST_SQUARES_START]
        yield Trials(target, method, start, folder, arguments | settled)
