"""The many fits by which a rank is chosen: their method, their seeds and their checkpoints."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.api.fitting import request_of
from pynmfr.api.options import nmf_getOption
from pynmfr.common.arguments import bound, keywords
from pynmfr.common.types import Flags, Floats
from pynmfr.data.selection import selected
from pynmfr.data.table import as_table
from pynmfr.engine.batch import run_request
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.request import (
    choose_strategy,
    is_several,
    require_paired_weight,
    selected_terms,
)
from pynmfr.engine.start import read_model, read_seed
from pynmfr.errors import NMFTypeError, NMFValueError, holding_warnings, warn
from pynmfr.kernels.factor import TINY
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.replicates import copied_samples, emptied
from pynmfr.ranks.search import SEARCHING_METHODS
from pynmfr.rbase.random import drawing_from
from pynmfr.results.accessors import Fit, minfit
from pynmfr.solvers.graphs import graph_by_name, paired_graph
from pynmfr.solvers.losses import EUCLIDEAN, NEGATIVE_BINOMIAL
from pynmfr.solvers.methods.ls_nmf import LS_NMF, paired_weight, weight_matrix
from pynmfr.solvers.penalties import no_penalties
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.stopping import Settled
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.cells import first_fraction
from pynmfr.target.target import Target
from pynmfr.target.weights import paired_weights, weighted

_LARGEST_COUNT = 2**53  # beyond it every double is a whole number
# With fewer non-zeros than this share, the mean of a Poisson count is below -log(0.75) = 0.29: too
# small for dispersion to matter much. And negbin, which visits every zero, has four times the work.
_MOSTLY_ZEROS = 0.25
# Variance beyond Poisson's, as a share of it, that is not worth modelling: it widens a count's
# standard deviation by sqrt(1.1), or 5%.
_SLIGHT_EXCESS = 0.1
PILOT_RANK = 16  # of the fit that estimates the size; see `_pilot_rank`
# Looser than a single fit's limits: more steps would change a fit by less than the fits of one
# rank differ. At too high a rank the components never stand still, so many end at the second.
# Measured on Liu's simulations: runs to a tol of 1e-5 find the same signatures.
_TOL, _MAX_ITER = 1e-4, 500


def holds_counts(target: Target) -> bool:
    """Tell whether all cells are whole numbers, and not ratings, of which most are absent."""
    if target.lowest < 0 or target.absent == "missing" or target.largest > _LARGEST_COUNT:
        return False
    return first_fraction(target.table) is None


def read_target(
    x: Any,
    method: Any,
    arguments: dict[str, Any],
    data: Any,
    layer: str | None,
    mask_var: Any,
    **reading: Any,
) -> Target:
    """Read the matrix of a call. A formula's terms go into the `arguments`, as their "model"."""
    formula = read_formula(x, data, None) if is_formula(x) else None
    if formula is None and data is not None:
        raise NMFTypeError('data= goes with a formula, such as "V ~ g".')
    if formula and formula.rank is not None:
        raise NMFValueError("The ranks to try are an argument of their own, and no part of x.")
    table = as_table(selected(formula.target if formula else x, "x", layer, mask_var), "x")
    if formula:
        bterms = formula.bterms
        if len(bterms) and (layer is not None or mask_var is not None):
            bterms = selected_terms(bterms, formula.target, table, mask_var)
        arguments["model"] = [arguments.get("model"), {"bterms": bterms, "cterms": formula.cterms}]
    # Without a method, only weights allow negative cells: they are more often scaled by mistake.
    strategy = choose_strategy("hals" if method is None or is_several(method) else method, None, {})
    if (graph := strategy.graph_in(arguments)) is not None:
        graph = graph_by_name(graph, formula.target if formula else x)
        arguments["graph"] = paired_graph(graph, table.shape[1], table.columns)
    return Target(table, signed=strategy.takes_negative_cells(arguments), **reading)


def _weights(strategy: NMFStrategy, target: Target, arguments: dict[str, Any]) -> Any:
    """Return the weights that the method gives to the cells, if any."""
    labels, weight = (target.features, target.samples), arguments.get("weight")
    if strategy.weights_in(arguments) is not None:
        return paired_weights(weight, target.shape, *labels)
    require_paired_weight(strategy, arguments, target.table)
    if strategy.solver != LS_NMF or weight is None:
        return None
    return weight_matrix(paired_weight(LS_NMF, weight, labels), target.shape)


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


def _ignores_empty_samples(
    strategy: NMFStrategy, target: Target, arguments: dict[str, Any]
) -> bool:
    """Tell whether W would be the same without them. A fixed term of H would be fitted to them."""
    terms = read_model(arguments.get("model"))[1].get("cterms")
    has_terms = terms is not None and len(terms) > 0
    return _is_plain(strategy, arguments) and not has_terms and target.absent == "zero"


@dataclass
class Trials:
    """What the fits of one call share. `arguments` are for `nmf`."""

    target: Target
    method: Any
    start: list[Any]
    folder: Any  # of the checkpoint, or None
    arguments: dict[str, Any]
    metric: str  # the name of the error of a cell
    weights: Any  # of the cells, as a matrix in the order of the target, or None
    can_leave_out: bool  # whether a sample is as good as gone once it is all zero
    copies: Flags  # the samples that were left out of the target, since they repeat others

    @property
    def scales(self) -> Floats:
        """For each feature, what puts its values in units of their uncertainty."""
        rows = weighted(self.target, self.weights).typical_weights[0]
        return np.sqrt(np.where(rows > 0, rows, rows.max()))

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
            is_variant = table is not self.target.table or self.copies.any()
            with holding_warnings() if is_variant else nullcontext():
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
    target: Target, highest: int, method: Any, seed: Any, rng: Any, arguments: dict[str, Any]
) -> Iterator[Trials]:
    """Fill in from the data what a call leaves open, and draw from its generator meanwhile.

    `highest` is the highest rank that will be tried.
    """
    if is_several(method):
        raise NMFTypeError("Give one method: the errors of different ones cannot be compared.")
    arguments = {"nrun": 1} | arguments
    seeding, folder = read_seed(seed, rng), arguments.pop("checkpoint", None)
    if seeding.model is not None or seeding.of_runs:
        raise NMFValueError("seed must be one number, or a seeding method: each fit draws its own.")
    with seeding.reserved() as stream, drawing_from(stream), _each_warning_once():
        if folder is not None:  # a resumed call must draw the same, even if nobody seeded it
            Checkpoint(folder, target, [], stream)
        asked = choose_strategy("hals" if method is None else method, None, {})
        can_leave_out = _ignores_empty_samples(asked, target, arguments)
        if (copies := copied_samples(target, highest) & can_leave_out).any():
            target = emptied(target, copies)
        if method is None:
            method, arguments = _default_method(target, arguments)
        strategy = choose_strategy(method, None, {})
        loss, start = strategy.loss or EUCLIDEAN, [seeding.method, seeding.arguments]
        if loss is NEGATIVE_BINOMIAL and arguments.get("size") is None:
            arguments["size"] = _common_size(target, arguments)
        weights = _weights(strategy, target, arguments)
        # R's methods keep R's starts and stopping rules.
        if strategy.Stop == Settled() and "stop" not in arguments:
            arguments = {"tol": _TOL, "maxIter": nmf_getOption("maxIter", _MAX_ITER)} | arguments
        is_for_counts = strategy in map(as_strategy, SEARCHING_METHODS) and holds_counts(target)
        if is_for_counts and weights is None and _is_plain(strategy, arguments):
            method, switched_off = (
                SEARCHING_METHODS[strategy.name],
                keywords(requested_penalties, 0),
            )
            arguments = {k: v for k, v in arguments.items() if k not in switched_off}
        yield Trials(
            target, method, start, folder, arguments, loss.metric, weights, can_leave_out, copies
        )
