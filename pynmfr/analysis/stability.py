"""Components matched across runs, or across any fits: what recurs, and how reliably."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.consensus import kept_runs
from pynmfr.analysis.matching import (
    ABSENT,
    matched,
    median,
    members,
    recurring,
    unit_rows,
    without_outliers,
)
from pynmfr.analysis.silhouette import cosine_widths
from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import flag, whole_number
from pynmfr.common.memory import require_memory
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Matrix, Names, labelled, preferred, real_labels, share_labels
from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError, warn
from pynmfr.models.accessors import fit
from pynmfr.results.display import html_table, text_table
from pynmfr.results.fits import NMFfitXn

_RECURRING_SHARE = 0.25  # of the fits, which must have a component unless `n` is given


@dataclass(eq=False)
class ConsensusBasis:
    """The result of `consensusBasis`.

    Attributes
    ----------
    basis : ndarray or DataFrame
        The median of each component over the fits that have it, scaled to sum to 1.
    stability : Series
        Each component's mean silhouette width by cosine distance: near 1 if those fits agree on
        it, and near 0 if they mix it with another. For a lone component, the mean cosine.
    matches : ndarray
        Fits by components: the position, from 0, of each component in each fit, or -1 where the
        fit does not have it.

    See Also
    --------
    consensusBasis : Makes one.

    Examples
    --------
    >>> consensusBasis(nmf(rmatrix(9, 6), 2, nrun=4, options="k")).matches.shape
    (4, 2)
    """

    basis: Matrix
    stability: "pd.Series[float]"
    matches: np.ndarray

    @property
    def support(self) -> "pd.Series[float]":
        """The share of the fits that have each component."""
        shares = (self.matches != ABSENT).mean(axis=0)
        return pd.Series(shares, self.stability.index, name="support")

    def _overview(self) -> tuple[str, pd.DataFrame]:
        title = f"Consensus basis of {len(self.matches):,} fits and {len(self.basis):,} features"
        table = pd.DataFrame({"stability": self.stability, "support": self.support})
        return title, table.reset_index(names="component")

    def _repr_html_(self) -> str:
        return html_table(*self._overview())

    def __repr__(self) -> str:
        return text_table(*self._overview())


def _stabilities(groups: Sequence[Floats]) -> Floats:
    directions = unit_rows(np.vstack(groups))
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    if len(groups) == 1:
        scores = directions @ unit_rows(median(groups[0]))
    else:
        scores = cosine_widths(labels, directions.T).width
    return np.bincount(labels, scores) / np.bincount(labels)


def _on_shared_features(fits: Sequence[Any]) -> tuple[list[Floats], Names]:
    """Return the bases, without fixed terms of H, on the features that all of them have."""
    models = [fit(each) for each in fits]
    names = [real_labels(model.features) for model in models]
    features = reduce(preferred, [model.features for model in models])
    if all(own is not None and own.is_unique and share_labels(own, features) for own in names):
        features = reduce(pd.Index.intersection, names)  # type: ignore[arg-type]
        if features is None or len(features) < 2:
            raise NMFValueError("The fits share fewer than two features, so cannot be compared.")
    bases = [
        Table(f"W of fit {number}", model.w[:, model.free("H")], model.features)
        .following(features, None, extra=True)
        .checked()
        for number, model in enumerate(models, 1)
    ]
    if len(sizes := {len(basis) for basis in bases}) > 1:
        raise NMFValueError(
            f"The fits have from {min(sizes)} to {max(sizes)} features. Name the features of "
            "all of them, so that they can be matched."
        )
    return [unit_rows(basis.T) for basis in bases], features


def _across_fits(bases: Sequence[Floats], n: int | None) -> Integers:
    """Match the components that recur, with those that most fits have first."""
    count = sum(map(len, bases))
    require_memory(24 * count**2, f"Comparing {count:,} components", "Give fewer fits.")
    fewest = 2 if n else max(2, math.ceil(_RECURRING_SHARE * len(bases)))
    matches = matched(bases, recurring(bases, fewest, n), only_alike=True)
    counts = (matches != ABSENT).sum(axis=0)
    matches = matches[:, np.argsort(-counts, kind="stable")[: (counts >= fewest).sum()]]
    if not matches.size:
        raise NMFValueError(f"No component recurs in {fewest} of the {len(bases)} fits.")
    if n and matches.shape[1] < n:
        warn(f"Only {matches.shape[1]} components recur, of the {n} that were asked for.")
    return matches


def consensusBasis(x: Any, n: int | None = None, *, trim: bool = False) -> ConsensusBasis:
    """Match the components of several runs or fits by cosine, and take the median of each.

    Parameters
    ----------
    x : NMFfitXn, or a list, dict or survey of fits
        The runs of one call, kept with ``options="k"``, are matched one to one, in the order of
        the best run. Other fits may be of any samples and ranks, and are compared on the
        features that they all have. A fit then has a component only if one of its own is less
        than half as far from it as from the rest of that fit. Those that most fits have come first.
    n : int, optional
        How many components to find, of those that two fits or more have. By default, all that
        a quarter of the fits have. With `n`, kept runs are treated as other fits are.
    trim : bool, default False
        Leave out the matches that are far from the median, such as those of runs that ended in
        a poor optimum: beyond three times the usual cosine distance, and beyond 0.02.

    Returns
    -------
    ConsensusBasis
        The `basis`, with the `stability` and the `support` of each component.

    See Also
    --------
    nmfExtract : Does the runs, takes their consensus, and chooses the rank.

    Examples
    --------
    >>> V = syntheticNMF(30, [5, 5], noise=0.05, seed=1)
    >>> found = consensusBasis(nmf(V, 2, nrun=5, seed=1, options="k"))
    >>> found.basis.shape, bool((found.stability > 0.99).all())
    ((30, 2), True)
    >>> fits = [nmf(V[:, ::2], 2, seed=1), nmf(V[:, 1::2], 3, seed=1)]
    >>> consensusBasis(fits, n=2).support.tolist()
    [1.0, 1.0]
    """
    x = x.fit if isinstance(x, NMFRank) else x
    x = list(x.values()) if isinstance(x, Mapping) else x
    if not isinstance(x, Sequence) or (isinstance(x, NMFfitXn) and n is None):
        model = (runs := kept_runs(x, "consensusBasis")).fit
        bases, features = [unit_rows(run.fit.w.T) for run in runs], model.features
        matches, names = matched(bases, model.w.T, only_alike=False), model.component_labels
        is_labelled = model.is_labelled
    else:
        if len(x) < 2:
            raise NMFValueError(f"consensusBasis needs two fits or more, not {len(x)}.")
        bases, features = _on_shared_features(x)
        matches = _across_fits(bases, None if n is None else whole_number(n, "n", 1))
        names, is_labelled = pd.RangeIndex(1, matches.shape[1] + 1), features is not None
    matches = without_outliers(bases, matches) if flag(trim, "trim") else matches
    groups = [members(bases, positions) for positions in matches.T]
    basis = unit_rows(np.array([median(group) for group in groups]), 1).T
    return ConsensusBasis(
        labelled(basis, features, names) if is_labelled else basis,
        pd.Series(_stabilities(groups), names, name="stability"),
        matches,
    )
