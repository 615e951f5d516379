"""The errors of each rank on cells that the fits did not see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pynmfr.results.display import html_table, text_table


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
        Of the ranks' mean "test" errors, over the samples. A result that the first release saved
        has none, and so no standard errors.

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
        excess over the least error, which is far smaller since all ranks see the same cells.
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
