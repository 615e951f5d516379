"""Choosing a rank by the error on cells that the fit has not seen."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.held_out import CrossValidation
from pynmfr.api.fitting import request_of
from pynmfr.api.options import nmf_getOption
from pynmfr.common.arguments import number, whole_number
from pynmfr.common.terminal import Progress
from pynmfr.data.selection import selected
from pynmfr.data.table import as_table
from pynmfr.engine.batch import run_request
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.request import choose_strategy, is_several, survey_ranks
from pynmfr.engine.start import read_seed
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.rbase.random import drawing_from, reserving, runif
from pynmfr.results.accessors import minfit
from pynmfr.solvers.losses import LOSSES
from pynmfr.solvers.stopping import Settled
from pynmfr.solvers.strategy import MAX_ITER_OF_R
from pynmfr.target.cells import Cells, with_cells
from pynmfr.target.target import Target


def _held_out(target: Target, share: float) -> Cells:
    """Pick known cells at random: no more than V has non-zeros, so that sparse stays sparse."""
    n, p = target.shape
    draw = np.random.default_rng(int(runif(1)[0] * 2**32))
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
        raise NMFValueError("holdout leaves no cell to test on: raise it.")
    # All at once: in small batches, SciPy scans whole rows.
    return Cells(rows, columns, target.matrix[rows, columns])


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
    absent: str = "zero",
    layer: str | None = None,
    mask_var: Any = None,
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
    seed, rng, na_rm, absent, layer, mask_var, **arguments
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
    x = selected(x, "x", layer, mask_var)
    target = Target(as_table(x, "x"), signed=True, na_rm=na_rm, absent=absent)
    seeding = read_seed(seed, rng)
    if "stop" not in arguments and choose_strategy(method, None, {}).Stop == Settled():
        # Only the error matters here, and at too high a rank the components never stand still.
        arguments = {"tol": 1e-5, "maxIter": nmf_getOption("maxIter", MAX_ITER_OF_R)} | arguments
    start, records = [seeding.method, seeding.arguments], []
    progress = Progress(count, "nmfCrossValidate", "repeats")
    with reserving(seeding.stream) as stream, drawing_from(stream), progress:
        if folder and stream.unseeded:  # a resumed call must hide the same cells
            Checkpoint(folder, target, [], stream)
        for repeat in range(1, count + 1):
            cells = _held_out(target, share)
            request = request_of(
                with_cells(target.table, cells._replace(values=np.full(len(cells.rows), np.nan))),
                sizes,
                method,
                start,
                na_rm=True,
                absent=absent,
                checkpoint=folder and Path(folder, f"repeat{repeat}"),
                **{"nrun": 1} | arguments,
            )
            (by_rank,) = run_request(request).values()
            for rank, run in by_rank.items():
                loss = LOSSES[minfit(run).loss or "euclidean"].given(minfit(run).parameters)
                train = loss.mean_error(request.target, *run.fit.as_product())
                estimates = cells.estimates(*run.fit.as_product())
                test = loss.errors(cells.values, estimates, target.mean).mean()
                records.append((rank, repeat, train, test))
            progress.update()
    return CrossValidation(
        pd.DataFrame(records, columns=["rank", "repeat", "train", "test"]), loss.metric
    )
