"""How often samples fall in the same cluster, and how clear-cut that is."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import also_object, match_name, starting_with
from pynmfr.common.memory import require_memory, row_blocks
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Matrix, as_factor, labelled
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError
from pynmfr.kernels.clusters import by_first_appearance, strongest
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF
from pynmfr.rbase.duplicates import average_linkage, with_duplicates
from pynmfr.rbase.extended import row_means
from pynmfr.rbase.hclust import Dendrogram, hclust, linkage_name
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.fits import NMFfitX, NMFfitXn, sample_groups

_NAME = "The consensus matrix"
_SOURCES = "consensus", "fit"


@also_object
def connectivity(x: Any, no_attrib: bool = False) -> Matrix:
    """Return 1 for each pair of samples in the same cluster, and 0 for the others.

    Parameters
    ----------
    x : model, fit or vector of labels
        The clusters. For a model or a fit they are those of `predict`, and so of the best run.
    no_attrib : bool, default False
        R's switch for attributes on the matrix. There are never any here.

    Returns
    -------
    ndarray or DataFrame
        Samples by samples.

    See Also
    --------
    consensus : The mean of this matrix over several runs.

    Examples
    --------
    >>> connectivity(["a", "b", "a"]).tolist()
    [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """
    if isinstance(x, NMF):
        return consensus(x.fit)
    groups, names = as_factor(x, "x").codes, x.index if isinstance(x, pd.Series) else None
    if (groups < 0).any():
        raise NMFValueError(f"The label at position {groups.argmin()} is missing.")
    return labelled(ConsensusCounts(len(groups), [groups]).matrix(), names, names)


def kept_runs(x: NMF, purpose: str) -> NMFfitXn:
    """Return `x`, provided it holds all of several runs."""
    if not isinstance(x, NMFfitXn):
        raise NMFValueError(f'{purpose} needs every run: give nmf() an nrun and options="k".')
    return x


@also_object
def consensus(x: NMF, what: str = "samples", *, no_attrib: bool = False) -> Matrix:
    """Return, for each pair of samples, the share of runs that clustered them together.

    Parameters
    ----------
    x : fit or model
        Usually of several runs. A single run gives its `connectivity`.
    what : {"samples", "features"}, default "samples"
        For the features of several runs, all must have been kept with ``options="k"``.
    no_attrib : bool, default False
        R's switch for attributes on the matrix. There are never any here.

    Returns
    -------
    ndarray or DataFrame
        A symmetric matrix of shares. Values far from both 0 and 1 mark pairs that runs disagree on.

    See Also
    --------
    consensusmap : Draws it.
    cophcor, dispersion : Sum up in one number how clear-cut it is.
    consensusBasis : Whether the components recur, rather than the clusters.

    Examples
    --------
    >>> consensus(nmf([[9, 8, 0], [0, 1, 7]], 2, nrun=5, seed=1)).tolist()
    [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    if match_name(what, ("samples", "features", "columns", "rows"), "what") in ("features", "rows"):
        runs = kept_runs(x, "The features' consensus") if isinstance(x, NMFfitX) else [x]
        groups = [strongest(fit(run).w.T, run.fit.free("W")) for run in runs]
        counts, names = ConsensusCounts(x.shape[0], groups), x.fit.features
    else:
        counts, names = _sample_counts(x), x.fit.samples
    return labelled(counts.matrix(), names, names)


def _sample_counts(x: NMF) -> ConsensusCounts:
    if isinstance(x, NMFfitX):
        return x.consensus_counts
    groups = sample_groups(fit(x))
    return ConsensusCounts(len(groups), [groups])


class Consensus:
    """A consensus with its tree, built once for all that is read from them.

    Samples with the same label in every run are interchangeable. So everything but `table` is
    computed on the distinct patterns of labels, which are often far fewer than the samples.

    Parameters
    ----------
    x : fit, model or consensus matrix
    linkage : str
        By R's name for it.
    """

    def __init__(self, x: Any, linkage: str = "average") -> None:
        self.source, self.linkage = x, linkage_name(linkage)
        if isinstance(x, NMF):
            self._counts, self.names = _sample_counts(x), x.fit.samples
            shape = self._counts.items, self._counts.items
        else:
            given = as_table(x, _NAME)
            shape, self.names = given.shape, given.rows
        if shape[0] != shape[1] or not shape[0]:
            raise NMFValueError(f"A consensus matrix is square; this one is {shape}.")
        if not isinstance(x, NMF):
            self.table = replace(given, cells=given.checked())
            self._counts = ConsensusCounts(shape[0], counts=self.table.cells, runs=1)
        # R's handling of duplicates is followed for average linkage alone.
        grouped = self.linkage == "average"
        self._pattern = self._counts.patterns() if grouped else np.arange(shape[0])
        self._sizes = np.bincount(self._pattern).astype(float)

    @cached_property
    def table(self) -> Table:
        """The whole matrix, samples by samples."""
        return Table(_NAME, self._counts.matrix(), self.names, self.names)

    def _require_bytes_a_cell(self, size: float) -> None:
        count = len(self._sizes)
        require_memory(
            size * count**2,
            f"The consensus of {count:,} distinct samples",
            "Subset the fit first, as in fit[:, :5000].",
        )

    @cached_property
    def _together(self) -> Any:
        """The number of runs in which each pair of patterns was together."""
        if self._counts.counts is not None:
            return self._counts.counts
        self._require_bytes_a_cell(np.min_scalar_type(self._counts.runs).itemsize)
        return self._counts.subset(np.unique(self._pattern, return_index=True)[1]).together()

    def _shares(self) -> Iterator[tuple[slice, Floats]]:
        """Yield the consensus of the patterns, a few rows at a time.

        Products with them use einsum: on a busy machine, waking BLAS's threads for each small
        block costs many times the arithmetic.
        """
        for rows in row_blocks(*self._together.shape):
            yield rows, self._together[rows] / self._counts.runs

    def _pairs(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield stretches of the patterns' condensed distances.

        Each comes as its place, the distances, and how many pairs of samples each stands for.
        """
        positions, done = np.arange(len(self._sizes)), 0
        for rows, shares in self._shares():
            later = positions > positions[rows, None]
            weights = np.outer(self._sizes[rows], self._sizes)[later]
            yield slice(done, done := done + len(weights)), 1 - shares[later], weights

    @cached_property
    def _tree_of_patterns(self) -> Dendrogram:
        count = len(self._together)
        self._require_bytes_a_cell(4)  # a double for each cell of one triangle
        distances = np.empty(count * (count - 1) // 2)
        for place, stretch, _ in self._pairs():
            distances[place] = stretch
        if count < len(self._pattern):
            return average_linkage(distances, self._pattern)
        return hclust(distances, self.linkage, overwrite=True)

    @cached_property
    def tree(self) -> Dendrogram:
        return replace(with_duplicates(self._tree_of_patterns, self._pattern), labels=self.names)

    @cached_property
    def order(self) -> Integers:
        """The positions of the samples as the heatmap shows them."""
        means = [
            row_means(shares[rows].take(self._pattern, axis=1))
            for _, shares in self._shares()
            for rows in row_blocks(len(shares), len(self._pattern))
        ]
        return self.tree.reordered(np.concatenate(means)[self._pattern]).order

    def clusters(self, kind: str) -> Integers:
        """Cut the tree at the rank, and number the clusters for "consensus" or for "chc"."""
        labels = self.tree.cut(min(self.source.shape[2], len(self.tree)))
        if kind == "consensus":
            labels[self.order] = by_first_appearance(labels[self.order])
        return labels

    def totals(self, members: Floats) -> Floats:
        """Return ``members @ C``, where C is the consensus matrix of the samples."""
        of_patterns = np.array([np.bincount(self._pattern, row) for row in members])
        blocks = row_blocks(*self._together.shape)
        counts = np.hstack(
            [np.einsum("cj,ij->ci", of_patterns, self._together[rows] * 1.0) for rows in blocks]
        )
        return np.asarray(counts / self._counts.runs)[:, self._pattern]

    def cophcor(self) -> float:
        heights = self._tree_of_patterns.cophenetic()
        duplicates = self._sizes @ (self._sizes - 1) / 2

        def points() -> Iterator[tuple[Floats, Floats]]:
            """Yield distances over the heights at which they are joined, and their weights."""
            if duplicates:
                yield np.zeros((2, 1)), np.array([duplicates])
            for place, distances, weights in self._pairs():
                if len(weights):
                    yield np.array([distances, heights[place]]), weights

        sums, total = np.zeros(2), 0.0
        lowest, highest = np.full(2, np.inf), np.full(2, -np.inf)
        for values, weights in points():
            sums, total = sums + (values * weights).sum(axis=1), total + weights.sum()
            lowest = np.minimum(lowest, values.min(axis=1))
            highest = np.maximum(highest, values.max(axis=1))
        if not (lowest < highest).all():
            apart = lowest[0] >= 1 >= highest[0] and np.ptp(self._together.diagonal()) == 0
            return 1.0 if apart else np.nan
        moments = np.zeros((2, 2))
        for values, weights in points():
            values -= sums[:, None] / total
            moments += np.einsum("ik,jk->ij", values * weights, values)
        (aa, ab), (_, bb) = moments
        return float(np.clip(ab / np.sqrt(aa * bb), -1, 1))

    def dispersion(self) -> float:
        sizes = self._sizes
        squares = sum(
            np.einsum("i,ij,j", sizes[rows], (shares - 0.5) ** 2, sizes)
            for rows, shares in self._shares()
        )
        return 4 * float(squares) / len(self._pattern) ** 2


def of_runs(x: NMF, kind: str) -> Consensus:
    """Return the consensus of several runs, which the clustering `kind` needs."""
    if not isinstance(x, NMFfitX):
        raise NMFValueError(f"what={kind!r} needs several runs; give nmf() an nrun above 1.")
    return Consensus(x)


@also_object
def consensushc(
    x: Any,
    *choices: str | bool,
    method: str = "average",
    what: str = "consensus",
    dendrogram: bool = True,
) -> Dendrogram:
    """Cluster the samples on one minus their consensus, breaking ties as R does.

    Parameters
    ----------
    x : fit or consensus matrix
        Usually a fit of several runs.
    *choices : str or bool
        Any of the three below, by position. R's order depends on `x`, so their values tell
        them apart.
    method : str, default "average"
        The linkage: "average", "complete", "single", "mcquitty", "median", "centroid", "ward.D" or
        "ward.D2".
    what : {"consensus", "fit"}, default "consensus"
        For several runs, use them all or the best alone.
    dendrogram : bool, default True
        R's choice between two classes of tree. A `Dendrogram` serves as both: it has the `merge`,
        `height`, `order` and `labels` of an ``hclust``.

    Returns
    -------
    Dendrogram
        The tree of the samples. `plot` draws it, and its method ``cut`` gives clusters.

    See Also
    --------
    predict : With ``what="chc"``, cuts the average-linkage tree at the rank.
    cophcor : How faithful the tree is to the consensus.

    Examples
    --------
    >>> consensushc([[1, 0.2, 0.9], [0.2, 1, 0.4], [0.9, 0.4, 1]]).merge.tolist()
    [[-1, -3], [-2, 1]]
    """
    for word in (choice for choice in choices if not isinstance(choice, bool)):
        is_what = isinstance(word, str) and starting_with(word, _SOURCES)
        method, what = (method, word) if is_what else (word, what)
    if match_name(what, _SOURCES, "what") == "fit":
        x = fit(x)
    return Consensus(x, method).tree


@also_object
def cophcor(x: Any, linkage: str = "average") -> float:
    """Return the correlation of the consensus distances with those of their tree.

    This cophenetic correlation tells whether the runs agree on a clustering of the samples. It says
    little where samples are mixtures of components, and form no clusters.

    Parameters
    ----------
    x : fit or consensus matrix
        Usually a fit of several runs.
    linkage : str, default "average"
        Of the tree, as `method` of `consensushc`.

    Returns
    -------
    float
        1 for stable clusters, and NaN where either set of distances is constant.

    See Also
    --------
    dispersion : Measures the consensus without a tree.
    nmfEstimateRank : Gives it for each of several ranks.
    nmfCrossValidate : Chooses a rank without assuming clusters.

    Examples
    --------
    >>> round(cophcor([[1, 0.2, 0.9], [0.2, 1, 0.4], [0.9, 0.4, 1]]), 4)
    0.9608
    """
    return Consensus(x, linkage).cophcor()


@also_object
def dispersion(x: Any) -> float:
    """Return 1 for a consensus of zeros and ones alone, falling to 0 for one of halves.

    Parameters
    ----------
    x : fit or consensus matrix
        Usually a fit of several runs.

    Returns
    -------
    float
        The mean of ``4 * (C - 0.5) ** 2`` over the cells of the consensus C.

    See Also
    --------
    cophcor : Measures how well a tree describes the consensus.
    consensus : The matrix itself.

    Examples
    --------
    >>> dispersion([[1, 0.5], [0.5, 1]])
    0.5
    """
    return Consensus(x).dispersion()
