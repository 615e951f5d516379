"""How often samples fall in the same cluster, and how clear-cut that is."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.arguments import match_name
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import Floats, Integers, by_first_appearance, strongest
from pynmfr.models.accessors import fit
from pynmfr.models.fits import NMFfitX, NMFfitXn, sample_groups
from pynmfr.models.labels import Matrix, as_factor, labelled
from pynmfr.models.standard import NMF
from pynmfr.models.table import Table, as_table
from pynmfr.models.tally import Tally, require_room
from pynmfr.rbase.hclust import Dendrogram, condensed, hclust, row_means

_NAME = "The consensus matrix"


def connectivity(x: Any) -> Matrix:
    """Return 1 for each pair of samples in the same cluster, and 0 for the others.

    Parameters
    ----------
    x : model, fit or vector of labels

    Examples
    --------
    >>> connectivity(["a", "b", "a"]).tolist()
    [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """
    if isinstance(x, NMF):
        groups, names = sample_groups(x.fit), x.fit.samples
    else:
        groups, names = as_factor(x, "x").codes, x.index if isinstance(x, pd.Series) else None
        if (groups < 0).any():
            raise NMFValueError(f"The label at position {groups.argmin()} is missing.")
    return labelled(Tally.of([groups]).matrix(), names, names)


def kept_runs(x: NMF, purpose: str) -> NMFfitXn:
    """Return `x`, provided it holds all of several runs."""
    if not isinstance(x, NMFfitXn):
        raise NMFValueError(f'{purpose} needs every run: give nmf() an nrun and options="k".')
    return x


def consensus(x: NMF, what: str = "samples") -> Matrix:
    """Return, for each pair of samples, the share of runs that clustered them together.

    Parameters
    ----------
    x : fit or model
    what : {"samples", "features"}
        For the features of several runs, all must have been kept with ``options="k"``.

    Examples
    --------
    >>> consensus(nmf([[9, 8, 0], [0, 1, 7]], 2, nrun=5, seed=1)).tolist()
    [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    if match_name(what, ("samples", "features", "columns", "rows"), "what") in ("features", "rows"):
        runs = kept_runs(x, "The features' consensus") if isinstance(x, NMFfitX) else [x]
        groups = [strongest(fit(run).w.T.copy(), run.shape[0], run.fit.free("W")) for run in runs]
        return labelled(Tally.of(groups).matrix(), x.fit.features, x.fit.features)
    return labelled(_sample_tally(x).matrix(), x.fit.samples, x.fit.samples)


def _sample_tally(x: NMF) -> Tally:
    return x.tally if isinstance(x, NMFfitX) else Tally.of([sample_groups(fit(x))])


class Consensus:
    """A consensus matrix with its tree, built once for all that is read from them.

    Parameters
    ----------
    x : fit, model or consensus matrix
    linkage : str
        By R's name for it.
    """

    def __init__(self, x: Any, linkage: str = "average") -> None:
        self.source, self.linkage = x, linkage
        if isinstance(x, NMF):
            require_room(x.shape[1], copies=3.5)
            x = Table(_NAME, _sample_tally(x).matrix(), x.fit.samples, x.fit.samples)
        table = as_table(x, _NAME)
        if table.shape[0] != table.shape[1] or not table.shape[0]:
            raise NMFValueError(f"A consensus matrix is square; this one is {table.shape}.")
        self.table = replace(table, cells=table.checked())

    @cached_property
    def distances(self) -> Floats:
        distances = condensed(self.table.cells)
        return np.subtract(1, distances, out=distances)

    @cached_property
    def tree(self) -> Dendrogram:
        return hclust(self.distances, self.linkage, self.table.rows)

    @cached_property
    def order(self) -> Integers:
        """The positions of the samples as the heatmap shows them."""
        return self.tree.reordered(row_means(self.table.cells)).order

    def clusters(self, kind: str) -> Integers:
        """Cut the tree at the rank, and number the clusters for "consensus" or for "chc"."""
        labels = self.tree.cut(min(self.source.shape[2], len(self.tree)))
        if kind == "consensus":
            labels[self.order] = by_first_appearance(labels[self.order], len(labels) + 1)
        return labels

    def cophcor(self) -> float:
        lowest, highest = self.distances.min(initial=np.inf), self.distances.max(initial=-np.inf)
        if not lowest < highest:
            apart = (self.distances == 1).all() and np.ptp(self.table.cells.diagonal()) == 0
            return 1.0 if apart else np.nan
        if not np.ptp(self.tree.height):
            return np.nan
        a, b = self.distances - self.distances.mean(), self.tree.cophenetic()
        b -= b.mean()
        return float(np.clip(a @ b / np.sqrt((a @ a) * (b @ b)), -1, 1))

    def dispersion(self) -> float:
        centred = self.table.cells - 0.5
        return 4 * float(np.vdot(centred, centred)) / int(centred.size)


def of_runs(x: NMF, kind: str) -> Consensus:
    """Return the consensus of several runs, which the clustering `kind` needs."""
    if not isinstance(x, NMFfitX):
        raise NMFValueError(f"what={kind!r} needs several runs; give nmf() an nrun above 1.")
    return Consensus(x)


def consensushc(x: Any, method: str = "average", what: str = "consensus") -> Dendrogram:
    """Cluster the samples on one minus their consensus, breaking ties as R does.

    Parameters
    ----------
    x : fit or consensus matrix
    method : str
        The linkage, by R's name for it.
    what : {"consensus", "fit"}
        For several runs, use them all or the best alone.

    Examples
    --------
    >>> consensushc([[1, 0.2, 0.9], [0.2, 1, 0.4], [0.9, 0.4, 1]]).merge.tolist()
    [[-1, -3], [-2, 1]]
    """
    if match_name(what, ("consensus", "fit"), "what") == "fit":
        x = fit(x)
    return Consensus(x, method).tree


def cophcor(x: Any, linkage: str = "average") -> float:
    """Return the correlation of the consensus distances with those of their tree.

    It is 1 for stable clusters, and NaN where either set of distances is constant.

    Examples
    --------
    >>> round(cophcor([[1, 0.2, 0.9], [0.2, 1, 0.4], [0.9, 0.4, 1]]), 4)
    0.9608
    """
    return Consensus(x, linkage).cophcor()


def dispersion(x: Any) -> float:
    """Return 1 for a consensus of zeros and ones alone, falling to 0 for one of halves.

    Examples
    --------
    >>> dispersion([[1, 0.5], [0.5, 1]])
    0.5
    """
    return Consensus(x).dispersion()
