"""The result of a survey of ranks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from pynmfr.analysis.consensus import consensus
from pynmfr.data.labels import Matrix
from pynmfr.errors import NoSuchKey
from pynmfr.results.accessors import Fit, minfit
from pynmfr.results.display import html_table, text_table

T = TypeVar("T")
_PARTS = "measures", "consensus", "fit"  # in R's order


class ByRank(dict[int, T]):
    """A dict by rank, which may be spelt as text, as R's names are."""

    def __missing__(self, key: Any) -> T:
        if isinstance(key, str) and key.isdecimal():
            return self[int(key)]
        raise NoSuchKey(
            f"The survey has no fit of rank {key!r}, only of {', '.join(map(str, self))}. The keys "
            "are ranks, not positions: R's sv$fit[[1]] is sv.fit[sv.ranks[0]]."
        )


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
        The fit of each rank that succeeded. ``fit[3]`` and ``fit["3"]`` are of rank 3, while R's
        ``fit[[3]]`` is the third.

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

    __iter__ = None  # or Python would iterate by __getitem__

    def __post_init__(self) -> None:
        self.fit = ByRank(self.fit)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key in _PARTS:
            return getattr(self, key)
        raise NoSuchKey(
            f"A survey has no part {key!r}. R's sv[[1]], sv[[2]] and sv[[3]] are sv.measures, "
            "sv.consensus and sv.fit, and the fit of rank 3 is sv.fit[3]."
        )

    @cached_property
    def consensus(self) -> dict[int, Matrix]:
        """The consensus matrix of each rank."""
        return ByRank({rank: consensus(runs) for rank, runs in self.fit.items()})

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
