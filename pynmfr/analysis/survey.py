"""The result of a survey of ranks."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pynmfr.analysis.consensus import consensus
from pynmfr.data.labels import Matrix
from pynmfr.results.accessors import Fit, minfit
from pynmfr.results.display import html_table, text_table


@dataclass(eq=False, repr=False)
class NMFRank:
    """Fits at several ranks, with their measures.

    `nmf` returns one for a sequence of ranks. The property `consensus` has each rank's consensus
    matrix.

    Attributes
    ----------
    ranks : list of int
        The ranks that were tried, in increasing order.
    measures : DataFrame
        The `summary` of each rank, in that order. A rank that failed has a row of NaN,
        and a measure that failed is NaN; a warning gives the cause.
        Write ``measures["rank"]``, since ``measures.rank`` is a method of pandas.
    fit : dict
        The fit of each rank that succeeded.

    See Also
    --------
    nmfEstimateRank : Makes a survey.
    plot, consensusmap : Draw its measures, and its consensus matrices.

    Examples
    --------
    >>> survey = nmf(esGolub()[:200, :], range(2, 4), nrun=3, seed=1)
    >>> survey.measures["rank"].tolist(), survey.fit[3].shape, survey.consensus[2].shape
    ([2, 3], (200, 38, 3), (38, 38))
    """

    ranks: list[int]
    measures: pd.DataFrame
    fit: dict[int, Fit]

    @cached_property
    def consensus(self) -> dict[int, Matrix]:
        """The consensus matrix of each rank."""
        return {rank: consensus(runs) for rank, runs in self.fit.items()}

    @property
    def _first_fit(self) -> str | None:
        return next((f".fit[{rank}]" for rank in self.fit), None)

    def _repr_html_(self) -> str:
        method = minfit(next(iter(self.fit.values()))).method
        # The table is wider than a notebook, so what ranks are chosen by comes first.
        first = self.measures.filter(["rank", "cophenetic", "dispersion", "silhouette.consensus"])
        table = first.join(self.measures.drop(columns=first.columns))
        return html_table(f"Rank survey by {method}", table)

    def __repr__(self) -> str:
        return text_table("Object of class: NMF.rank ", self.measures)
