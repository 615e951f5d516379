"""Choosing a rank by the error on cells that the fit has not seen."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.held_out import CrossValidation
from pynmfr.arguments import number, whole_number
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.grid import fit_grid, is_several, survey_ranks
from pynmfr.engine.start import read_seed
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.kernels.factor import Floats, Integers
from pynmfr.kernels.sweep import DIVERGENCE, SQUARES
from pynmfr.models.fit_accessors import Fit, minfit
from pynmfr.models.table import Table, as_table
from pynmfr.models.target import Target
from pynmfr.rbase.random import drawing_from, reserving, runif

# A feature whose counts were all held out is fitted as zero, at an infinite divergence.
# Estimates are raised to this share of the mean, so that it cannot decide the matter alone.
_LEAST_ESTIMATE = 1e-3
_CELLS_AT_ONCE = 2**16


def _held_out(target: Target, share: float) -> tuple[Integers, Integers]:
    """Pick known cells at random: no more than V has non-zeros, so that sparse stays sparse."""
    n, p = target.shape
    draw = np.random.default_rng(int(runif(1)[0] * 2**32))
    count = min(round(-np.log1p(-share) * n * p), target.nonzeros + target.missing)
    rows, columns = np.divmod(np.unique(draw.integers(n * p, size=count)), p)
    if target.missing and len(rows):
        known = ~target.holes[rows, columns]
        rows, columns = rows[known], columns[known]
    if not len(rows):
        raise NMFValueError("holdout leaves no cell to test on: raise it.")
    return rows, columns


def _hiding(target: Target, rows: Integers, columns: Integers) -> Table:
    if target.sparse:
        cells = target.table.cells
        hidden = cells + type(cells)((np.full(len(rows), np.nan), (rows, columns)), cells.shape)
    else:
        hidden = target.table.numbers().copy()
        hidden[rows, columns] = np.nan
    return Table("x", hidden, target.features, target.samples)


def _test_error(run: Fit, target: Target, rows: Integers, columns: Integers) -> float:
    from scipy.special import kl_div  # slow to import

    (W, H), total = run.fit.as_product(), 0.0
    for first in range(0, len(rows), _CELLS_AT_ONCE):
        i, j = rows[first : first + _CELLS_AT_ONCE], columns[first : first + _CELLS_AT_ONCE]
        truth: Floats = target.matrix[i, j]
        estimate = np.einsum("ck,kc->c", W[i], H[:, j])
        if minfit(run).distance == "KL":
            total += kl_div(truth, np.maximum(estimate, _LEAST_ESTIMATE * target.mean)).sum()
        else:
            total += np.square(truth - estimate).sum()
    return total / len(rows)


def nmfCrossValidate(
    x: Any,
    ranks: Any,
    method: Any = "hals",
    *,
    holdout: float = 0.1,
    repeats: int = 3,
    seed: Any = None,
    rng: Any = None,
    na_rm: bool = False,
    **arguments: Any,
) -> CrossValidation:
    """Hide random cells, fit each rank to the rest, and measure the error on the hidden ones.

    Parameters
    ----------
    x : matrix
        Dense or sparse.
    ranks : sequence of int
    method : str or NMFStrategy
        An algorithm that supports missing cells. Its loss is the measure of error: use
        "poisson" for counts.
    holdout : float
        The share of cells to hide, though never more cells than `x` has non-zeros.
    repeats : int
        How many sets of cells to try. Every rank sees the same sets.
    seed, rng, na_rm, **arguments
        As for `nmf`.

    Returns
    -------
    CrossValidation
        With the table `.measures` and the `.best` rank.

    Examples
    --------
    >>> V = syntheticNMF(60, [10, 10, 10], noise=0.1, seed=1)
    >>> nmfCrossValidate(V, range(1, 6), seed=1).best
    3
    """
    if is_several(method):
        raise NMFTypeError("nmfCrossValidate takes one method.")
    folder = arguments.pop("checkpoint", None)
    share, count = number(holdout, "holdout", 0, 0.9), whole_number(repeats, "repeats", 1, 10_000)
    sizes = survey_ranks(ranks if np.iterable(ranks) else [ranks])
    target, seeding = Target(as_table(x, "x"), signed=True, na_rm=na_rm), read_seed(seed, rng)
    start, records = [seeding.method, seeding.arguments], []
    with reserving(seeding.stream) as stream, drawing_from(stream):
        if folder and stream.unseeded:  # a resumed call must hide the same cells
            Checkpoint(folder, target, [], stream, None)
        for repeat in range(1, count + 1):
            cells = _held_out(target, share)
            seen, fits = fit_grid(
                _hiding(target, *cells),
                sizes,
                method,
                start,
                na_rm=True,
                checkpoint=folder and Path(folder, f"repeat{repeat}"),
                **arguments,
            )
            (by_rank,) = fits.values()
            known = seen.shape[0] * seen.shape[1] - seen.missing
            for rank, run in by_rank.items():
                metric = "KL" if minfit(run).distance == "KL" else "mse"
                train = seen.loss(
                    *seen.factors(*run.fit.as_product()), DIVERGENCE if metric == "KL" else SQUARES
                )
                records.append((rank, repeat, train / known, _test_error(run, target, *cells)))
    return CrossValidation(
        pd.DataFrame(records, columns=["rank", "repeat", "train", "test"]), metric
    )
