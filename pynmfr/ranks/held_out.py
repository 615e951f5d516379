"""The errors of each rank on cells that the fits did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFValueError
from pynmfr.io.store.encoding import CODECS
from pynmfr.io.store.values import attributes
from pynmfr.ranks.samples import draw_seed
from pynmfr.ranks.trials import Trials
from pynmfr.results.accessors import minfit
from pynmfr.results.display import html_table, text_table
from pynmfr.solvers.losses import LOSSES
from pynmfr.target.cells import Cells, with_cells
from pynmfr.target.target import Target
from pynmfr.target.weights import looked_up, of_samples, weighted
from pynmfr.terminal import Progress

HOLDOUT, REPEATS, MOST_REPEATS = 0.1, 3, 10_000  # a tenth, as in ten-fold cross-validation
# The share of the held-out cells whose errors are cut to the next largest. It is a share of those
# that are not zero, or in a sparse matrix it would take in all of them. Of normal noise, the cut
# takes 3.6% off the mean squared error.
_CAPPED = 0.02
# The mean squared error of so many cells has a relative standard error of sqrt(2 / 100,000), or
# 0.4%, under normal noise.
ENOUGH_HELD_OUT = 100_000
# At rank 20, a hidden cell costs a fit what some 20 non-zeros do. So where most cells are zero, and
# enough are hidden, there is one for so many non-zeros, which about doubles an iteration's time.
_NONZEROS_FOR_A_HIDDEN_ZERO = 16


@dataclass(eq=False, repr=False)
class CrossValidation:
    """The result of `nmfCrossValidate`.

    Attributes
    ----------
    errors : DataFrame
        The mean error of a "train" and of a "test" cell, for each "rank" and "repeat". Only the
        latter has a limit on what one cell weighs.
    metric : str
        "mse", the squared error, or else the name of the divergence, such as "KL".
    covariance : DataFrame or None
        Of the ranks' mean "test" errors, over the samples and the repeats. A result that the first
        release saved has none, and so no standard errors.

    See Also
    --------
    nmfCrossValidate : Makes one.

    Examples
    --------
    >>> list(nmfCrossValidate(rmatrix(20, 9), [1, 2]).measures)
    ['rank', 'train', 'test', 'test.sd', 'test.se']
    """

    errors: pd.DataFrame
    metric: str
    covariance: pd.DataFrame | None = None

    @property
    def test(self) -> "pd.Series[float]":
        """The mean error of a held-out cell, by rank."""
        return self.errors.groupby("rank")["test"].mean()

    def standard_errors(self, rank: int) -> "pd.Series[float]":
        """Return that of the difference between each rank's `test` error and this one's."""
        if self.covariance is None:
            return self.test * np.nan
        own = pd.Series(np.diag(self.covariance), self.covariance.index)
        variances: pd.Series[float] = own + own[rank] - 2 * self.covariance[rank]
        return variances.clip(lower=0) ** 0.5

    @property
    def measures(self) -> pd.DataFrame:
        """The errors of each rank, averaged over the repeats.

        "test.sd" is the spread among the repeats. "test.se" is the standard error of the rank's
        excess over the least error, over the samples and the repeats.
        """
        ranks = self.errors.groupby("rank")
        means = ranks[["train", "test"]].mean()
        spreads = {"test.sd": ranks["test"].std(), "test.se": self.standard_errors(self._least)}
        return means.assign(**spreads).reset_index()

    @property
    def _least(self) -> int:
        return int(self.test.index[int(self.test.argmin())])

    @property
    def best(self) -> int:
        """The lowest rank whose held-out error is within a standard error of the least."""
        margins = self.standard_errors(self._least).fillna(0)
        return int(self.test.index[self.test <= self.test.min() + margins][0])

    @property
    def _title(self) -> str:
        return f"Cross-validation by {self.metric}; best rank: {self.best}"

    def _repr_html_(self) -> str:
        return html_table(self._title, self.measures)

    def __repr__(self) -> str:
        return text_table(self._title, self.measures)


CODECS["cross-validation"] = attributes(CrossValidation, "errors metric covariance")


class _Errors(NamedTuple):
    """Those of one fit: the means of its own and of the hidden cells, and the latter's sums."""

    train: float
    test: float
    by_sample: np.ndarray


def _held_out(target: Target, share: float, seed: int) -> Cells:
    """Pick known cells at random: so few beside the non-zeros of V that sparse stays sparse."""
    n, p = target.shape
    draw = np.random.default_rng(seed)
    if target.known_cells is not None:
        chosen = draw.random(target.known_cells.nnz) < share
        rows, columns = (place[chosen] for place in target.known_cells.tocoo().coords)
    else:
        listed = target.nonzeros + target.missing
        most = max(min(listed, ENOUGH_HELD_OUT), listed // _NONZEROS_FOR_A_HIDDEN_ZERO)
        count = round(-np.log1p(-share) * n * p)
        count = min(count, listed if 2 * listed > n * p else most)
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


def _covariance(done: list[dict[int, _Errors]], counts: Floats) -> pd.DataFrame:
    """Estimate that of the ranks' mean errors, from each repeat's errors and each sample's cells.

    It has two parts. Other samples would give other errors, and they are the independent units,
    since the cells of one share its coefficients. And a fit in another optimum moves the errors of
    all samples together, which only the repeats show.
    """
    ranks = list(done[-1])
    totals = np.sum([[found[rank].by_sample for rank in ranks] for found in done], axis=0)
    spread = (totals - np.outer(totals.sum(axis=1), counts / counts.sum())) / counts.sum()
    means = pd.DataFrame([{rank: found[rank].test for rank in ranks} for found in done])
    of_repeats = means.cov(min_periods=2).fillna(0) / len(done)
    return of_repeats.add(spread @ spread.T)


def _errors(
    trials: Trials, name: str, positions: Integers, ranks: Sequence[int], share: float, seed: int
) -> tuple[dict[int, _Errors], Integers]:
    """Hide cells of these samples, and fit each rank to the rest. Return the cells' samples too."""
    target, given = trials.target_of(positions), of_samples(trials.weights, positions)
    cells, mean = _held_out(weighted(target, given), share, seed), target.mean
    table = with_cells(target.table, cells._replace(values=np.full(len(cells.rows), np.nan)))
    del target
    fits, seen = trials.fits(name, table, positions, ranks, seed, na_rm=True)
    weights, samples, found = looked_up(given, *cells[:2]), positions[cells.columns], {}
    for rank, run in fits.items():
        loss = LOSSES[minfit(run).loss or "euclidean"].given(minfit(run).parameters)
        factors, weighed = run.fit.as_product(), weighted(seen, given, bool(loss.of_zeros))
        errors = loss.errors(cells.values, cells.estimates(*factors), mean, weights)
        errors = _capped(errors, cells)
        by_sample = np.bincount(samples, errors, trials.samples.table.shape[1])
        found[rank] = _Errors(loss.mean_error(weighed, *factors), errors.mean(), by_sample)
    return found, samples


def cross_validate(
    trials: Trials, ranks: Sequence[int], share: float, repeats: int
) -> CrossValidation:
    """Fit each rank to each subset with its hidden cells. One that ever fails is left out."""
    samples, seeds = trials.samples, [draw_seed() for _ in range(repeats)]
    done, counts = [], np.zeros(samples.table.shape[1])
    with Progress(repeats, unit="repeats") as progress:
        for number, seed in enumerate(seeds, 1):
            positions = samples.drawn(samples.most, seed + 1)
            found, tested = _errors(trials, f"repeat{number}", positions, ranks, share, seed)
            done.append(found)
            ranks = list(found)
            counts += np.bincount(tested, minlength=len(counts))
            progress.update()
    records = [
        (rank, repeat, found[rank].train, found[rank].test)
        for repeat, found in enumerate(done, 1)
        for rank in ranks
    ]
    return CrossValidation(
        pd.DataFrame(records, columns=["rank", "repeat", "train", "test"]),
        trials.metric,
        _covariance(done, counts),
    )
