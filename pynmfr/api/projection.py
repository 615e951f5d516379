"""Coefficients for new samples, with the basis held as it was fitted."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.arguments import bound, match_name, on_best_fit
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Matrix, Names, labelled, listed, real_labels, share_labels
from pynmfr.data.selection import as_projected
from pynmfr.data.stored import SLAB_CELLS
from pynmfr.data.table import Table, as_columns, is_sparse, open_table
from pynmfr.engine.options import Options, resolve_options
from pynmfr.engine.threads import ThreadPool
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import NEGLIGIBLE
from pynmfr.kernels.threads import Threads
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.terms import Terms
from pynmfr.models.variants import NMFns
from pynmfr.results.accessors import Fit, fit_parameters, minfit
from pynmfr.solvers.graphs import graph_by_name, paired_graph
from pynmfr.solvers.imputation import SamplePrior
from pynmfr.solvers.losses import KL, LOSSES, Loss
from pynmfr.solvers.methods.ls_nmf import LS_NMF, weight_matrix
from pynmfr.solvers.outliers import Screen
from pynmfr.solvers.penalties import Penalty, no_penalties
from pynmfr.solvers.registry import objective_of
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.robust import project_robustly
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import WEIGHTS, Solver
from pynmfr.target.cells import cells_where, with_cells
from pynmfr.target.remote import client_for, on_workers
from pynmfr.target.target import Target, read_like
from pynmfr.target.weights import paired_weights, weighted
from pynmfr.terminal import Progress


def _matched(table: Table, features: Names, count: int) -> Table:
    """Put the rows of the new data in the order of the model's features."""
    wanted, given = real_labels(features), real_labels(table.rows)
    # Stricter than the rule for pairing: new data can have as many rows, but of other features.
    if (
        wanted is not None
        and given is not None
        and not given.equals(wanted)
        and share_labels(given, wanted)
    ):
        absent = np.flatnonzero(~wanted.isin(given))
        if len(absent):
            raise NMFValueError(
                f"newdata lacks {len(absent)} of the fit's {count} features: "
                f"{listed(wanted, absent)}. Subset the fit, or add them as NaN with na_rm=True."
            )
    table = table.following(features, None, extra=True)
    if table.shape[0] != count:
        raise NMFValueError(
            f"newdata has {table.shape[0]} rows for {count} features. Features can be "
            "matched by name only if both the fit and newdata have names."
        )
    return table


@dataclass(frozen=True)
class _Problem:
    """All that the coefficients of a sample depend on, besides the sample."""

    basis: Floats
    rank: int
    features: Names
    loss: Loss
    penalty: Penalty
    prior: SamplePrior | None
    parameters: dict[str, Any]  # of the fit
    na_rm: bool
    weights: Any  # in the order of the basis and of the samples, or None
    terms: Integers  # the components whose coefficients were fixed terms
    linking: Penalty | None  # if the samples have a graph: `penalty`, and that of the graph

    def solve(self, table: Table, most_threads: int | None = 1) -> Floats:
        table = _matched(table, self.features, len(self.basis))
        reading = read_like(self.parameters, table, self.na_rm)
        target = Target(table, "newdata", signed=self.loss.signed, **reading)
        target = weighted(target, self.weights, bool(self.loss.of_zeros))
        self.loss.check(target)
        with ThreadPool(most_threads, 1, target.blocks(self.basis.shape[1])) as threads:
            if self.loss.screen:
                by_kl, by_own = (
                    partial(problem._best, basis=self.basis, threads=threads)
                    for problem in (replace(self, loss=KL, penalty=Penalty()), self)
                )
                H = project_robustly(target, self.basis, self.parameters, by_kl, by_own)
                if self.linking is None:
                    return H
                target = self._without_outliers(target, H)
            problem = replace(self, penalty=self.linking or self.penalty)
            return problem._best(target, self.basis, threads)

    def _without_outliers(self, target: Target, H: Floats) -> Target:
        """Give the outliers their fitted values. Each sample's own cells tell which they are."""
        screen = Screen(self.parameters["variance"], target.weight)
        cells = cells_where(target.table, lambda cells: screen.marks(cells, self.basis, H))
        table = with_cells(target.table, cells._replace(values=cells.estimates(self.basis, H)))
        cleaned = Target(table, signed=True, **target.reading)
        return weighted(cleaned, target.weight, target.item_weights is not None)

    def _best(self, target: Target, basis: Floats, threads: Threads) -> Floats:
        start = NMFstd().with_factors(basis, np.ones((basis.shape[1], target.shape[1])))
        start.cterms = Terms(positions=self.terms)  # so they are neither shares nor smoothed
        run = Run(target, start, threads)
        run.H.free[:] = np.arange(basis.shape[1]) < self.rank
        penalties = Penalty(), copy.deepcopy(self.penalty)  # it may learn, and threads share `self`
        run.penalties = lambda: penalties
        self.loss.screened(None).project(run, self.prior if target.missing else None)
        return run.H.items[: self.rank].copy()


def own_objective(x: NMF, graph: Any = None) -> tuple[Loss, Penalty]:
    """Return the loss that a fit records, and its method's penalty on an H with this `graph`."""
    if not isinstance(x, Fit) or (name := minfit(x).loss) is None:
        raise NMFValueError('x has no named loss of its own: give loss="KL" or "euclidean".')
    objective, parameters = objective_of(minfit(x).distance), minfit(x).parameters
    penalties = objective.penalties if isinstance(objective, Solver) else no_penalties
    if penalties is requested_penalties:  # the fit's own graph ends with its samples
        smoothness = None if graph is None else parameters.get("smoothness")
        parameters = parameters | {"graph": graph, "smoothness": smoothness}
    return LOSSES[name].given(parameters), bound(penalties, 0, parameters)()[1]


def _linking(x: NMF, loss: str | None, graph: Any, table: Table) -> Penalty:
    """Return the fit's penalty on the coefficients of new samples that have a graph."""
    if loss is not None or fit_parameters(x).get("smoothness") is None:
        raise NMFValueError(
            "graph= smooths new samples as the fit smoothed its own, so it needs a fit that was "
            "given a graph, and the fit's own loss."
        )
    return own_objective(x, paired_graph(graph, table.shape[1], table.columns))[1]


def _own_weights(x: NMF, is_penalised: bool) -> Floats | None:
    """Return the weights of a fit's features, as a column. Others end with its samples."""
    if not isinstance(x, Fit) or (weight := minfit(x).parameters.get("weight")) is None:
        return None
    solver = objective_of(minfit(x).distance)
    if not (isinstance(solver, Solver) and (solver == LS_NMF or WEIGHTS in solver.supports)):
        return None
    if not is_sparse(weight):
        Z = weight_matrix(weight, x.shape[:2])
        if (Z[:, :1] == Z).all():
            return Z[:, :1]
        if (Z[:1] == Z).all() and not is_penalised:  # a sample's own weight then changes nothing
            return None
    raise NMFValueError(
        "The fit weighed the cells of its own samples, which says nothing about new ones. Give "
        "their weights as weight=, or weight=1 to weigh them alike."
    )


def _new_weights(weight: Any, table: Table, model: NMFstd) -> Any:
    """Pair weights with the new data, and move their rows as its own are moved."""
    Z = open_table(paired_weights(weight, table.shape, table.rows, table.columns), "weight")
    if Z.shape[0] > 1:
        Z = _matched(Table("weight", Z.cells, table.rows), model.features, model.shape[0])
    return Z.cells if Z.is_sparse else Z.numbers()


def _joined(parts: Iterable[Floats], count: int) -> Floats:
    """Collect the coefficients of the slabs as they are solved."""
    solved = []
    with Progress(count) as progress:
        for part in parts:
            solved.append(part)
            progress.update()
    return np.hstack(solved)


def _by_slabs(problem: _Problem, table: Table, options: Options) -> Floats:
    """Samples are independent, so those outside memory are read once, a slab at a time."""
    if client := client_for(table, options.client):
        futures = on_workers(client, table, 1, problem.solve, 1)[1]
        return _joined((future.result() for future in futures), len(futures))
    if table.cells.is_small:
        return problem.solve(table.loaded(), options.threads)
    spans = table.cells.spans(1, SLAB_CELLS, 1)
    with ThreadPool(options.threads, 1, len(spans), streamed=True) as threads:
        parts = threads.map_slabs(lambda span: problem.solve(table.slab(1, span)), spans)
        return _joined(parts, len(spans))


def _effective_basis(model: NMFstd) -> Floats:
    """Return what multiplies H, followed by any offset."""
    return model.w @ model.smoothing() if isinstance(model, NMFns) else model.as_product()[0]


@on_best_fit
def project(
    x: NMF,
    newdata: Any,
    loss: str | None = None,
    *,
    weight: Any = None,
    graph: Any = None,
    na_rm: bool = False,
    layer: str | None = None,
    mask_var: Any = None,
    options: Any = None,
) -> Matrix:
    """Return the coefficients that fit new samples best, under the fit's own model and loss.

    The algorithm's penalties on H apply, and a robust fit sets outliers aside here too. Fixed
    coefficient terms are not known for new samples, so their rows are estimated like the others.

    Parameters
    ----------
    x : fit or model
        Its basis is used. Of several runs, or an extraction, that of the best fit.
    newdata : matrix or vector
        Features by samples: dense, sparse, on disk or on a cluster. If it and the fit both
        have feature names, they are matched by name, and features that the fit does not have
        are ignored.
    loss : {"KL", "euclidean"}, optional
        By default the fit's own. A bare model needs it.
    weight : number, vector or matrix, optional
        The weights of the new cells, as for `nmf`. A fit's own carry over if they belong to the
        features. If they belong to its cells, give the new ones, or 1 to weigh all alike.
    graph : matrix or str, optional
        The neighbours among the new samples, as for `nmf`, for a fit that had a graph. They are
        smoothed with the fit's `smoothness`. Without it, each sample is projected alone.
    na_rm : bool, default False
        Leave NaN cells out, as is done anyway if the fit left some out.
    layer, mask_var : optional
        As for `nmf`. By default the layer that was fitted; "X" asks for `X`. The features are found
        without a mask.
    options : str or dict, optional
        As for `nmf`; they set the number of threads.

    Returns
    -------
    ndarray or DataFrame
        Components by new samples.

    See Also
    --------
    nmfAttribute : Keeps only the components that each sample gives evidence for.
    scoef : Turns coefficients into shares.
    fcnnls : Non-negative least squares on plain matrices.

    Examples
    --------
    >>> project(nmfModel(W=[[1, 0], [1, 1]]), [[2], [5]], "euclidean").round(9).tolist()
    [[2.0], [3.0]]
    """
    model, basis = fit(x), _effective_basis(fit(x))
    parameters, prior = dict(fit_parameters(x)), None
    if loss is None:
        chosen, penalty = own_objective(x)
        if strength := parameters.get("prior_strength"):
            (n, p, rank), (w, h) = model.shape, model.as_product()
            means = w @ h.mean(axis=1)
            effects = means if means.min() >= 0 else np.ones(n)
            prior = SamplePrior(strength, effects, rank * (n + p - rank) / p)
    else:
        chosen = LOSSES[match_name(loss, LOSSES, "loss")].with_parameters(parameters)
        penalty = Penalty()
    Table("The basis", basis, model.features).checked(chosen.signed)
    # A feature that the fit never saw has at most a floor, whose proportions mean nothing.
    unseen = (np.abs(basis) <= NEGLIGIBLE * np.abs(basis).max(axis=0, initial=0)).all(axis=1)
    basis = np.where(unseen[:, None], 0, basis)
    graph = graph_by_name(graph, newdata)
    newdata = as_projected(newdata, "newdata", parameters, layer, mask_var)
    table, settings = as_columns(newdata, "newdata", open_table), resolve_options(options, None)
    if weight is not None:
        weight = _new_weights(weight, table, model)
        table = table.loaded() if weight.shape[1] > 1 else table
    elif loss is None:
        weight = _own_weights(x, bool(penalty))
    linking = None if graph is None else _linking(x, loss, graph, table)
    table = table if linking is None else table.loaded()
    problem = _Problem(
        basis,
        model.shape[2],
        model.features,
        chosen,
        penalty,
        prior,
        parameters,
        na_rm,
        weight,
        model.cterms.positions,
        linking,
    )
    with Progress(1, "project", verbose=settings.verbose) as progress:
        if table.is_stored:
            values = _by_slabs(problem, table, settings)
            table.cells.verify()
        else:
            values = problem.solve(table, settings.threads)
        progress.update()
    plain = table.columns is None and not model.is_labelled
    return values if plain else labelled(values, model.component_labels, table.columns)
