"""The errors of each rank on cells that the fits did not see."""

from dataclasses import dataclass

import pandas as pd

from pynmfr.results.display import html_table


@dataclass(eq=False, repr=False)
class CrossValidation:
    """The result of `nmfCrossValidate`.

    Attributes
    ----------
    errors : DataFrame
        The mean error of a "train" and of a "test" cell, for each "rank" and "repeat".
    metric : str
        "mse", the squared error, or "KL", the divergence.

    Examples
    --------
    >>> list(nmfCrossValidate(rmatrix(20, 9), [1, 2]).measures)
    ['rank', 'train', 'test', 'test.sd']
    """

    errors: pd.DataFrame
    metric: str

    @property
    def measures(self) -> pd.DataFrame:
        """The errors of each rank, averaged over the repeats."""
        ranks = self.errors.groupby("rank")
        means = ranks[["train", "test"]].mean()
        return means.assign(**{"test.sd": ranks["test"].std()}).reset_index()

    @property
    def best(self) -> int:
        """The rank with the lowest error on the held-out cells."""
        return int(self.measures["rank"].iloc[self.measures["test"].argmin()])

    @property
    def _title(self) -> str:
        return f"Cross-validation by {self.metric}; best rank: {self.best}"

    def _repr_html_(self) -> str:
        return html_table(self._title, self.measures)

    def __repr__(self) -> str:
        return f"<{self._title}>\n{self.measures.to_string(index=False)}"
