"""The many fits by which a rank is chosen: their samples, their seeds and their checkpoints."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.api.fitting import request_of
from pynmfr.common.arguments import is_number
from pynmfr.common.types import Floats, Integers
from pynmfr.data.selection import selected
from pynmfr.data.table import Table, is_sparse, open_table
from pynmfr.engine.batch import run_request
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.options import resolve_options
from pynmfr.engine.plan import Plan
from pynmfr.engine.request import (
    Request,
    choose_strategy,
    is_several,
    require_paired_weight,
    selected_terms,
)
from pynmfr.engine.start import read_model, read_seed
from pynmfr.errors import NMFTypeError, NMFValueError, holding_warnings, warn
from pynmfr.models.factory import nmfModel
from pynmfr.models.formula import is_formula, read_formula
from pynmfr.models.terms import coded
from pynmfr.ranks.methods import holds_counts, method_for, suits_single_precision
from pynmfr.ranks.samples import Samples, draw_seed
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import drawing_from
from pynmfr.results.accessors import Fit
from pynmfr.results.fits import NMFfit
from pynmfr.solvers.graphs import graph_by_name, paired_graph
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.methods.ls_nmf import LS_NMF, paired_weight, weight_matrix
from pynmfr.solvers.penalties import elastic_net
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.target import Target
from pynmfr.target.weights import of_samples, paired_weights, weighted

_READING = threading.Lock()  # so that threads that want one subset wait for the first to read it


def _can_stay_on_disk(table: Table, arguments: dict[str, Any]) -> bool:
    """Tell whether this process can read a file a few samples at a time, and needs no more."""
    if not table.is_stored or table.cells.kind == "dask" or table.cells.axis != 1:
        return False
    client = resolve_options(arguments.get("options"), arguments.get("pbackend")).client
    return all(each is None for each in (client, arguments.get("weight"), arguments.get("graph")))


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
    table = open_table(selected(formula.target if formula else x, "x", layer, mask_var), "x")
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
    if not _can_stay_on_disk(table, arguments):
        table = table.loaded()
    return Target(table, signed=strategy.takes_negative_cells(arguments), **reading)


def _weights(strategy: NMFStrategy, target: Target, arguments: dict[str, Any]) -> Any:
    """Return the weights that the method gives to the cells, if any, once they are checked."""
    labels, weight = (target.features, target.samples), arguments.get("weight")
    if strategy.weights_in(arguments) is not None:
        weight = paired_weights(weight, target.shape, *labels)
        strategy.weighed(target, {"weight": weight})
        return weight if is_sparse(weight) else np.asarray(weight)
    require_paired_weight(strategy, arguments, target.table)
    if strategy.solver != LS_NMF or weight is None:
        return None
    return weight_matrix(paired_weight(LS_NMF, weight, labels), target.shape)


def _terms(target: Target, arguments: dict[str, Any]) -> pd.DataFrame | None:
    """Return the variables of any fixed terms of H, in the order of the samples."""
    if (given := read_model(arguments.get("model"))[1].get("cterms")) is None:
        return None
    terms = nmfModel(0, target.table, cterms=given).cterms
    return terms.variables if terms else None


def penalties_for(share: float, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the strengths that hold W as firmly against the loss of this share of the samples."""
    on_w, on_h = elastic_net(arguments.get("l1", 0), arguments.get("l2", 0))
    changed = {"l1": (share * on_w.l1, on_h.l1), "l2": (share * on_w.l2, on_h.l2)}
    strengths: dict[str, Any] = {name: pair for name, pair in changed.items() if any(pair)}
    if is_number(volume := arguments.get("volume", False)) and not isinstance(volume, bool):
        strengths["volume"] = share * volume
    return strengths


@dataclass
class Trials:
    """What the fits of one call share. `arguments` are for `nmf`, and those of all the samples.

    Attributes
    ----------
    weights, graph, terms : matrix or None
        What else describes the samples, in their order: the weights of the cells, the neighbours,
        and the variables of the fixed terms of H.
    totals : array
        The sum of each feature.
    scales : array
        For each feature, what puts its values in units of their uncertainty.
    """

    samples: Samples
    method: Any
    start: list[Any]
    folder: Any  # of the checkpoint, or None
    arguments: dict[str, Any]
    reading: dict[str, Any]  # for `Target`
    weights: Any
    graph: Any
    terms: pd.DataFrame | None
    totals: Floats
    scales: Floats = field(init=False)

    @property
    def strategy(self) -> NMFStrategy:
        return choose_strategy(self.method, None, {})

    @property
    def metric(self) -> str:
        """The name of the error of a cell."""
        return (self.strategy.loss or EUCLIDEAN).metric

    def share_of(self, count: int) -> float:
        return count / len(self.samples.usable)

    def target_of(self, positions: Integers) -> Target:
        return Target(self.samples.subset(positions), signed=True, **self.reading)

    def arguments_of(self, positions: Integers) -> dict[str, Any]:
        """Return the arguments under which some samples stand for all."""
        share = self.share_of(len(positions))
        given = self.arguments | penalties_for(share, self.arguments)
        if self.weights is not None:
            given["weight"] = of_samples(self.weights, positions)
        if self.graph is not None:  # each sample keeps only that share of its neighbours
            given["graph"] = self.graph[positions][:, positions] / share
        if self.terms is not None:  # coded first, so that a level that is not drawn keeps its row
            cls, slots = read_model(given["model"])
            rows = coded(self.terms).iloc[positions].reset_index(drop=True)
            given["model"] = slots | {"cterms": rows, "model": cls}
        return self.reading | given

    def request(self, table: Table, positions: Integers, ranks: list[int], **more: Any) -> Request:
        """Read the call that fits the ranks to the `table` of these samples."""
        given = self.arguments_of(positions) | more
        # What a subset is warned of, such as a sample that is all zero, need not be true of x.
        with holding_warnings():
            return request_of(table, ranks if any(ranks) else 0, self.method, self.start, **given)

    def fits(
        self,
        name: str,
        table: Table,
        positions: Integers,
        ranks: Sequence[int],
        seed: int,
        resamples: bool = False,
        **more: Any,
    ) -> tuple[dict[int, Fit], Target]:
        """Fit the ranks to some samples, and return their target too. `name` is for its folder.

        If it `resamples`, each run draws as many others in their place. The rank 0 is that of fixed
        terms alone, which a survey does not take.
        """
        given = more | {"rng": seed, "checkpoint": self.folder and Path(self.folder, name)}
        fits: dict[int, Fit] = {}
        if resamples and table.columns is not None:  # the runs get these labels, and are of others
            table = replace(table, columns=pd.RangeIndex(len(positions)))
        for part in filter(None, ([0] * (0 in ranks), [rank for rank in ranks if rank])):
            request = self.request(table, positions, part, **given)
            if resamples:
                draw = _Resampling(self, part, len(positions))
                plans = {key: replace(plan, resample=draw) for key, plan in request.plans.items()}
                request = request._replace(plans=plans)
            fits |= next(iter(run_request(request).values()))
        return fits, request.target

    def samples_of(self, run: NMFfit) -> Integers:
        """Return the positions of the samples that a run drew."""
        with drawing_from(stream_from(run.rng)):
            return self.samples.drawn(run.shape[1], draw_seed())


class _Resampling:
    """Gives a run its own samples. The same run of each rank has the same, which are read once."""

    def __init__(self, trials: Trials, ranks: list[int], count: int) -> None:
        local = {"options": None, "pbackend": None}  # a client cannot travel
        self._trials = replace(trials, arguments=trials.arguments | local)
        self._ranks, self._count = ranks, count
        self._last: tuple[int, Request] | None = None
        self.settings = [count, trials.weights, trials.graph, trials.terms]

    def __call__(self, plan: Plan) -> tuple[Target, Plan]:
        seed, trials = draw_seed(), self._trials
        with _READING:
            if self._last is None or self._last[0] != seed:
                self._last, positions = None, trials.samples.drawn(self._count, seed)
                table = trials.samples.subset(positions)
                self._last = seed, trials.request(table, positions, self._ranks, rng=seed)
            request = self._last[1]
        own = next(own for own in request.plans.values() if own.rank == plan.rank)
        return request.target, replace(plan, start=own.start, arguments=own.arguments)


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
    target: Target,
    highest: int,
    method: Any,
    seed: Any,
    rng: Any,
    arguments: dict[str, Any],
    evens: bool = False,
) -> Iterator[Trials]:
    """Fill in from the data what a call leaves open, and draw from its generator meanwhile.

    `highest` is the highest rank that will be tried, and `evens` says to scale huge samples down.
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
        if asked.loss:  # here, where a message can name the sample
            asked.loss.check(target)
        graph, weights = asked.graph_in(arguments), _weights(asked, target, arguments)
        # Weights, and signs, say that the noise is not that of counts, nor grows with a total.
        is_unweighted = arguments.get("weight") is None and target.lowest >= 0
        are_counts = is_unweighted and holds_counts(target)
        samples = Samples.of(
            target, highest, are_counts, evens and is_unweighted, graph is not None
        )
        start, terms = [seeding.method, seeding.arguments], _terms(target, arguments)
        trials = Trials(
            samples,
            method,
            start,
            folder,
            arguments,
            target.reading,
            weights,
            graph,
            terms,
            target.sums[0],
        )
        if suits_single_precision(target, asked, arguments):
            arguments["dtype"] = "float32"
        del target  # its packed copy is larger than x, and is not needed again
        yield _completed(trials)


def _completed(trials: Trials) -> Trials:
    """Settle the method by one subset, which is the same whatever the seed."""
    positions = trials.samples.drawn(trials.samples.most, 0)
    target = trials.target_of(positions)
    given = trials.arguments_of(positions)
    trials.method, filled = method_for(target, trials.method, given)
    kept = {name: value for name, value in trials.arguments.items() if name in filled}
    trials.arguments = {name: value for name, value in filled.items() if name not in given} | kept
    rows = weighted(target, of_samples(trials.weights, positions)).typical_weights[0]
    trials.scales = np.sqrt(np.where(rows > 0, rows, rows.max()))
    return trials
