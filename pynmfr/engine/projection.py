"""Coefficients for new samples, with the basis held as it was fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pynmfr.algorithms.objectives import DISTANCES
from pynmfr.algorithms.semi import Semi, unconstrained
from pynmfr.algorithms.strategy import ALGORITHMS
from pynmfr.arguments import match_name
from pynmfr.engine.options import Options, resolve_options
from pynmfr.engine.team import Team
from pynmfr.errors import NMFValueError, warn
from pynmfr.kernels.factor import NEGLIGIBLE, Factor, Floats, gram
from pynmfr.kernels.masked import hidden
from pynmfr.kernels.multiplicative import divergence_rule, divergence_step
from pynmfr.kernels.newton import descend
from pynmfr.kernels.nnls import Exact
from pynmfr.kernels.sweep import PLAIN, WEIGHTED, apply_to_all, product_for
from pynmfr.models.accessors import fit
from pynmfr.models.fit_accessors import Fit, minfit
from pynmfr.models.labels import Matrix, Names, labelled, listed, real_labels
from pynmfr.models.remote import client_for, on_workers
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.stored import SLAB_CELLS
from pynmfr.models.table import Table, as_columns, open_table
from pynmfr.models.target import Target
from pynmfr.models.variants import NMFns

_TOLERANCE = 1e-11  # on a step's change to a sample, as a share of its largest coefficient
_MOST_STEPS, _SWEEPS = 10_000, 2
Step = Callable[[], None]


def _matched(table: Table, features: Names, count: int) -> Table:
    """Put the rows of the new data in the order of the model's features."""
    wanted, given = real_labels(features), real_labels(table.rows)
    # Stricter than the rule for pairing: new data can have as many rows, but of other features.
    if wanted is not None and given is not None and not given.equals(wanted):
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


def _settle(step: Step, H: Factor) -> None:
    for _ in range(_MOST_STEPS):
        before = H.values.copy()
        step()
        if (np.abs(H.values - before) <= _TOLERANCE * np.abs(H.values).max(axis=0)).all():
            return
    warn(f"The projection had not settled after {_MOST_STEPS} steps: the basis is nearly singular.")


def _by_divergence(target: Target, W: Factor, H: Factor) -> None:
    V, cells = target.storage(), target.cells_by_item(H.long)
    divergence_step(V, H, W, False)  # brings each sample to its scale
    rule = divergence_rule(V, H, W)
    _settle(lambda: descend(cells, H, W, rule, _SWEEPS), H)


def _by_squares(
    target: Target, W: Factor, H: Factor, penalty: tuple[Any, float], signed: bool
) -> None:
    V, rank, whole = target.storage(), int(H.free.sum()), gram(W)
    system = whole[:rank, :rank] + penalty[0]
    known = product_for(V, H, W, PLAIN)[:rank] - whole[:rank, rank:] @ H.values[rank:] - penalty[1]

    def solve() -> None:
        # Missing cells stand at their fitted values, which is exact once these settle.
        product = known + hidden(V, H, W, WEIGHTED)[:rank] if target.missing else known
        if signed:
            H.values[:rank] = unconstrained(system, product)
        else:
            apply_to_all(Exact(PLAIN, system), H, product)

    if target.missing:
        _settle(solve, H)
    else:
        solve()


@dataclass(frozen=True)
class _Problem:
    """All that the coefficients of a sample depend on, besides the sample."""

    basis: Floats
    rank: int
    features: Names
    divergence: bool
    penalty: tuple[Any, float]
    signed: bool
    na_rm: bool

    def solve(self, table: Table, threads: int | None = 1) -> Floats:
        table = _matched(table, self.features, len(self.basis))
        target = Target(table, "newdata", signed=not self.divergence, na_rm=self.na_rm)
        start = np.ones((self.basis.shape[1], target.shape[1]))
        with Team(threads, 1, target.blocks(len(start))) as team:
            W, H = target.factors(self.basis, start, team.board)
            H.free[self.rank :] = False
            if self.divergence:
                _by_divergence(target, W, H)
            else:
                H.values[: self.rank] = 0
                _by_squares(target, W, H, self.penalty, self.signed)
        return H.values[: self.rank, : H.length].copy()


def _by_slabs(problem: _Problem, table: Table, options: Options) -> Floats:
    """Samples are independent, so those outside memory are read once, a slab at a time."""
    if client := client_for(table, options.client):
        return np.hstack(client.gather(on_workers(client, table, 1, problem.solve, 1)[1]))
    if table.cells.is_small:
        return problem.solve(table.loaded(), options.threads)
    spans = table.cells.spans(1, SLAB_CELLS, 1)
    with Team(options.threads, 1, len(spans), streamed=True) as team:
        return np.hstack(
            list(team.map_slabs(lambda span: problem.solve(table.slab(1, span)), spans))
        )


def _effective_basis(model: NMFstd) -> Floats:
    """Return what multiplies H, followed by any offset."""
    return model.w @ model.smoothing() if isinstance(model, NMFns) else model.as_product()[0]


def project(
    x: NMF, newdata: Any, loss: str | None = None, *, na_rm: bool = False, options: Any = None
) -> Matrix:
    """Return the coefficients that fit new samples best, under the fit's own model and loss.

    The algorithm's penalties on H apply. Fixed coefficient terms are not known for new
    samples, so their rows are estimated like the others.

    Parameters
    ----------
    x : fit or model
    newdata : matrix or vector
        Features by samples: dense, sparse, on disk or on a cluster. If it and the fit both
        have feature names, they are matched by name, and features that the fit does not have
        are ignored.
    loss : {"KL", "euclidean"}, optional
        By default the fit's own. A bare model needs it.
    na_rm : bool
        Leave NaN cells out, as is done anyway if the fit left some out.
    options : str or dict, optional
        As for `nmf`; they set the number of threads.

    Returns
    -------
    ndarray or DataFrame
        Components by new samples.

    Examples
    --------
    >>> project(nmfModel(W=[[1, 0], [1, 1]]), [[2], [5]], "euclidean").round(9).tolist()
    [[2.0], [3.0]]
    """
    model, solver = fit(x), None
    own, arguments = (
        (minfit(x).distance, minfit(x).parameters) if isinstance(x, Fit) else (None, {})
    )
    if loss is None:
        if not isinstance(own, str) or own not in (*DISTANCES, *ALGORITHMS):
            raise NMFValueError('x has no named loss of its own: give loss="KL" or "euclidean".')
        solver = ALGORITHMS[own].solver if own not in DISTANCES else None
        loss = "KL" if own == "KL" else "euclidean"
    divergence = match_name(loss, DISTANCES, "loss") == "KL"
    rank, basis = model.shape[2], _effective_basis(model)
    Table("The basis", basis, model.features).checked(signed=not divergence)
    # A feature that the fit never saw has at most a floor, whose proportions mean nothing.
    unseen = (np.abs(basis) <= NEGLIGIBLE * np.abs(basis).max(axis=0, initial=0)).all(axis=1)
    basis = np.where(unseen[:, None], 0, basis)
    penalty = solver.coef_penalty(rank, arguments) if solver else (0.0, 0.0)
    problem = _Problem(
        basis,
        rank,
        model.features,
        divergence,
        penalty,
        solver is Semi,
        na_rm or "na_rm" in arguments,
    )
    table, settings = as_columns(newdata, "newdata", open_table), resolve_options(options, None)
    values = (
        _by_slabs(problem, table, settings)
        if table.is_stored
        else problem.solve(table, settings.threads)
    )
    if table.is_stored:
        table.cells.verify()
    plain = table.columns is None and not model.is_labelled
    return values if plain else labelled(values, model.component_labels, table.columns)
