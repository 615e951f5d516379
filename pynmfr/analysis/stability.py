"""Components matched across runs: what recurs, and how reliably."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pynmfr.analysis.consensus import kept_runs
from pynmfr.analysis.silhouette import cosine_widths
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix, labelled
from pynmfr.models.standard import NMF

_MOST_ROUNDS = 20


@dataclass(eq=False)
class ConsensusBasis:
    """The result of `consensusBasis`. Components keep the order of the best run.

    Attributes
    ----------
    basis : ndarray or DataFrame
        The median of each component over the runs, scaled to sum to 1.
    stability : Series
        Each component's mean silhouette width by cosine distance: near 1 if every run
        finds it, and near 0 if runs mix it with another. At rank 1, the mean cosine.
    matches : ndarray
        Runs by components: the position, from 0, of each component in each run.

    Examples
    --------
    >>> consensusBasis(nmf(rmatrix(9, 6), 2, nrun=4, options="k")).matches.shape
    (4, 2)
    """

    basis: Matrix
    stability: "pd.Series[float]"
    matches: np.ndarray


def _unit_rows(values: Floats, order: int) -> Floats:
    sizes = np.linalg.norm(values, order, axis=-1, keepdims=True)
    return values / np.where(sizes > 0, sizes, 1)


def consensusBasis(x: NMF) -> ConsensusBasis:
    """Match the components of all runs one to one, and take the median of each.

    Runs are matched by cosine to the best run, and then to the median until nothing moves.

    Parameters
    ----------
    x : NMFfitXn
        Several runs, kept with ``options="k"``.

    Examples
    --------
    >>> V = syntheticNMF(30, [5, 5], noise=0.05, seed=1)
    >>> found = consensusBasis(nmf(V, 2, nrun=5, seed=1, options="k"))
    >>> found.basis.shape, bool((found.stability > 0.99).all())
    ((30, 2), True)
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    runs = kept_runs(x, "consensusBasis")
    model, count = runs.fit, len(runs)
    directions = _unit_rows(np.array([run.fit.w.T for run in runs]), 2)
    median, matches = model.w.T, np.zeros(0, int)
    for _ in range(_MOST_ROUNDS):
        centres, previous = _unit_rows(median, 2), matches
        matches = np.array(
            [linear_sum_assignment(centres @ own.T, maximize=True)[1] for own in directions]
        )
        if np.array_equal(matches, previous):
            break
        aligned = directions[np.arange(count)[:, None], matches]
        # Sorting is vectorised, and several times as fast as the selection in np.median.
        ordered = np.sort(_unit_rows(aligned, 1), axis=0)
        median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    rank = len(median)
    if rank == 1:
        scores = aligned[:, 0] @ _unit_rows(median, 2).T
    else:
        labels, components = np.tile(np.arange(rank), count), aligned.reshape(count * rank, -1)
        scores = cosine_widths(labels, components.T).width.reshape(count, rank)
    basis = _unit_rows(median, 1).T
    names = model.component_labels
    return ConsensusBasis(
        labelled(basis, model.features, names) if model.is_labelled else basis,
        pd.Series(scores.mean(axis=0), names, name="stability"),
        matches,
    )
