"""How often samples fall in the same cluster, and how clear-cut that is."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.arguments import match_name
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import strongest
from pynmfr.models.accessors import fit
from pynmfr.models.fits import NMFfitX, NMFfitXn, sample_groups
from pynmfr.models.labels import Matrix, as_factor, labelled
from pynmfr.models.standard import NMF
from pynmfr.models.table import Table, as_table
from pynmfr.models.tally import Tally, require_room
from pynmfr.rbase.hclust import Dendrogram, condensed, hclust, row_means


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
    if not isinstance(x, NMFfitX):
        return connectivity(fit(x))
    return labelled(x.tally.matrix(), x.fit.samples, x.fit.samples)


def consensus_table(x: Any) -> Table:
    """Accept a fit, or a consensus matrix itself."""
    if isinstance(x, NMF):
        require_room(x.shape[1], copies=3.5)
    table = as_table(consensus(x) if isinstance(x, NMF) else x, "The consensus matrix")
    if table.shape[0] != table.shape[1] or not table.shape[0]:
        raise NMFValueError(f"A consensus matrix is square; this one is {table.shape}.")
    return Table(table.name, table.checked(), table.rows, table.columns)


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
    table = consensus_table(x)
    return hclust(1 - condensed(table.cells), method, table.rows)


def cophcor(x: Any, linkage: str = "average") -> float:
    """Return the correlation of the consensus distances with those of their tree.

    It is 1 for stable clusters, and NaN where either set of distances is constant.

    Examples
    --------
    >>> round(cophcor([[1, 0.2, 0.9], [0.2, 1, 0.4], [0.9, 0.4, 1]]), 4)
    0.9608
    """
    C = consensus_table(x).cells
    direct = 1 - condensed(C)
    if (direct == 1).all() and np.ptp(C.diagonal()) == 0:
        return 1.0
    if np.ptp(direct) == 0:
        return np.nan
    through_tree = hclust(direct, linkage).cophenetic()
    return float(np.corrcoef(direct, through_tree)[0, 1]) if np.ptp(through_tree) else np.nan


def dispersion(x: Any) -> float:
    """Return 1 for a consensus of zeros and ones alone, falling to 0 for one of halves.

    Examples
    --------
    >>> dispersion([[1, 0.5], [0.5, 1]])
    0.5
    """
    centred = consensus_table(x).cells - 0.5
    return 4 * float(np.vdot(centred, centred)) / int(centred.size)


def display_tree(table: Table) -> Dendrogram:
    """Return the tree of a consensus matrix in the order that its heatmap shows."""
    return consensushc(table).reordered(row_means(table.cells))
