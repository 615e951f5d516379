"""Choosing a rank by the error on cells that the fit has not seen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.analysis.held_out import CrossValidation
from pynmfr.api.trials import Trials, trials_of
from pynmfr.common.arguments import number, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.selection import selected
from pynmfr.data.table import as_table
from pynmfr.engine.options import is_verbose
from pynmfr.engine.replicates import draw_seed
from pynmfr.engine.request import ranks_to_try
from pynmfr.errors import NMFValueError
from pynmfr.results.accessors import minfit
from pynmfr.solvers.losses import LOSSES
from pynmfr.target.cells import Cells, with_cells
from pynmfr.target.target import Target
from pynmfr.terminal import Progress

HOLDOUT, MOST_REPEATS = 0.1, 10_000
_TOL, _MAX_ITER = 1e-5, 1000  # looser than a single fit's, since only the errors are wanted
# The share of the held-out cells whose errors are cut to the next largest. It is a share of those
# that are not zero, or in a sparse matrix it would take in all of them.
_CAPPED = 0.02
_POOR = 1.02  # other hidden cells move a fit's own error by less than this factor


class _Errors(NamedTuple):
    """Those of one fit: the means of its own and of the hidden cells, and the latter's sums."""

    train: float
    test: float
    by_sample: np.ndarray


def _held_out(target: Target, share: float, seed: int) -> Cells:
    """Pick known cells at random: no more than V has non-zeros, so that sparse stays sparse."""
    n, p = target.shape
    draw = np.random.default_rng(seed)
    if target.known_cells is not None:
        chosen = draw.random(target.known_cells.nnz) < share
        rows, columns = (place[chosen] for place in target.known_cells.tocoo().coords)
    else:
        count = min(round(-np.log1p(-share) * n * p), target.nonzeros + target.missing)
        drawn = np.sort(draw.integers(n * p, size=count))
        rows, columns = np.divmod(drawn[np.diff(drawn, prepend=-1) > 0], p)  # np.unique is slower
        if target.missing and len(rows):
            known = ~target.missing_cells[rows, columns]
            rows, columns = rows[known], columns[known]
    if not len(rows):
        raise NMFValueError("There is no cell to test on: x is too small, or holdout too low.")
    # All at once: in small batches, SciPy scans whole rows.
    return Cells(rows, columns, target.matrix[rows, columns])


def _capped(errors: Floats, cells: Cells) -> Floats:
    """Limit what one cell can weigh: a handful may otherwise carry nearly all the error."""
    place = len(errors) - 1 - int(_CAPPED * np.count_nonzero(cells.values))
    return errors.clip(max=np.partition(errors, place)[place])


def _covariance(sums: dict[int, Floats], counts: Floats) -> pd.DataFrame:
    """Estimate that of the ranks' mean errors, from each sample's sum of errors and its cells.

    The samples are the independent units: the cells of one share its coefficients.
    """
    totals = np.array([*sums.values()])
    spread = (totals - np.outer(totals.sum(axis=1), counts / counts.sum())) / counts.sum()
    return pd.DataFrame(spread @ spread.T, list(sums), list(sums))


def _errors(
    trials: Trials, name: str, ranks: Sequence[int], cells: Cells, seed: int, **more: Any
) -> dict[int, _Errors]:
    """Hide the cells, and fit each rank to the rest."""
    target, found = trials.target, {}
    table = with_cells(target.table, cells._replace(values=np.full(len(cells.rows), np.nan)))
    fits, seen = trials.fits(name, table, ranks, seed, na_rm=True, **more)
    for rank, run in fits.items():
        loss = LOSSES[minfit(run).loss or "euclidean"].given(minfit(run).parameters)
        factors = run.fit.as_product()
        errors = _capped(loss.errors(cells.values, cells.estimates(*factors), target.mean), cells)
        by_sample = np.bincount(cells.columns, errors, target.shape[1])
        found[rank] = _Errors(loss.mean_error(seen, *factors), errors.mean(), by_sample)
    return found


def cross_validate(
    trials: Trials, ranks: Sequence[int], share: float, repeats: int
) -> CrossValidation:
    """Fit each rank to each set of hidden cells. One that ever fails is left out.

    One fit in a poor optimum would speak against its rank. So where there are two kinds of start,
    the repeats take turns with them, and a fit that is worse on its own cells than that of
    another repeat is tried again from the other kind.
    """
    target, seeds = trials.target, [draw_seed() for _ in range(repeats)]
    kinds, done, counts = trials.by_start(), [], np.zeros(target.shape[1])
    with Progress(repeats, unit="repeats") as progress:
        for i, seed in enumerate(seeds):
            cells = _held_out(target, share, seed)
            done.append(_errors(kinds[i % len(kinds)], f"repeat{i + 1}", ranks, cells, seed))
            ranks = list(done[-1])
            counts += np.bincount(cells.columns, minlength=len(counts))
            progress.update()
        usual = {rank: min(found[rank].train for found in done) for rank in ranks}
        for i, (seed, found) in enumerate(zip(seeds, done, strict=True)):
            poor = [rank for rank in ranks if found[rank].train > _POOR * usual[rank]]
            if poor and len(kinds) > 1:
                other, cells = kinds[(i + 1) % 2], _held_out(target, share, seed)
                again = _errors(other, f"repeat{i + 1}-again", poor, cells, seed, nrun=2)
                found |= {rank: new for rank, new in again.items() if new.train < found[rank].train}
    records = [
        (rank, repeat, found[rank].train, found[rank].test)
        for repeat, found in enumerate(done, 1)
        for rank in ranks
    ]
    sums = {rank: np.sum([found[rank].by_sample for found in done], axis=0) for rank in ranks}
    return CrossValidation(
        pd.DataFrame(records, columns=["rank", "repeat", "train", "test"]),
        trials.metric,
        _covariance(sums, counts),
    )


def nmfCrossValidate(
    x: Any,
    ranks: Any,
    method: Any = None,
    *,
    holdout: float = HOLDOUT,
    repeats: int = 3,
    seed: Any = None,
    rng: Any = None,
    na_rm: bool = False,
    absent: str = "zero",
    layer: str | None = None,
    mask_var: Any = None,
    **arguments: Any,
) -> CrossValidation:
    """Hide random cells, fit each rank to the rest, and measure the error on the hidden ones.

    The largest 2% of those errors are cut to the next one, so that no few cells decide.

    Parameters
    ----------
    x : matrix
        Features by samples, dense or sparse.
    ranks : sequence of int
        The ranks to compare.
    method : str or NMFStrategy, optional
        An algorithm that supports missing cells. Its loss is the measure of error. By default
        counts get "negbin", with one size for all ranks, or "poisson" if they are not
        overdispersed or are mostly zeros. Other data get "hals".
    holdout : float, default 0.1
        The share of cells to hide, though never more cells than `x` has non-zeros.
    repeats : int, default 3
        How many sets of cells to try. Every rank sees the same sets.
    seed, rng, na_rm, absent, layer, mask_var : optional
        As for `nmf`.
    **arguments
        For `nmf` too, such as `checkpoint`, `pbackend` and those of the method.

    Returns
    -------
    CrossValidation
        With the table `.measures`, and the `.best` rank: the lowest within a standard error of
        the least error.

    See Also
    --------
    nmfExtract : Also asks that the components be stable, and returns them.
    plot : Draws the errors.

    Examples
    --------
    >>> V = syntheticNMF(60, [10, 10, 10], noise=0.1, seed=1)
    >>> nmfCrossValidate(V, range(1, 6), seed=1).best
    3
    """
    share = number(holdout, "holdout", 0, 0.9)
    count = whole_number(repeats, "repeats", 1, MOST_REPEATS)
    sizes = ranks_to_try(ranks)
    with Progress(1, "nmfCrossValidate", verbose=is_verbose(arguments.get("options"))):
        table = as_table(selected(x, "x", layer, mask_var), "x")
        target = Target(table, signed=True, na_rm=na_rm, absent=absent)
        with trials_of(target, method, seed, rng, arguments) as trials:
            return cross_validate(trials.loosely(_TOL, _MAX_ITER), sizes, share, count)
