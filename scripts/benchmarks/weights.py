"""Weighted hals beside ESAT on air samples, and the manual's recipes for batches and for topics.

ESAT runs in the Python that the variable ESAT_PYTHON names, or in this one, and is left out if it
is not installed. Times are processor seconds.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import read_h5ad
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize, scale

from benchmarks import data
from benchmarks.extraction import _is_installed, _run_peer
from benchmarks.measure import Row
from pynmfr import annotate, fitted, nmf, nmfExtract
from pynmfr.text import factorize, word_matrix

_SOURCES = 7
_SEEDS = range(1, 6)

# ESAT at its defaults. It has days in rows.
_ESAT = {
    "python": os.environ.get("ESAT_PYTHON", sys.executable),
    "package": "esat",
    "imports": f"""
import time
import numpy as np
from esat.model.sa import SA
V, U = np.load("readings.npy")
def run(seed):
    start = time.process_time()
    model = SA(V.T, U.T, {_SOURCES}, seed=seed)
    model.initialize()
    model.train()
    return time.process_time() - start, (((V.T - model.W @ model.H) / U.T) ** 2).sum()
""",
    "call": f"np.save('runs.npy', [run(seed) for seed in {_SEEDS}])",
}


def _run_hals(V: np.ndarray, U: np.ndarray, seed: int) -> tuple[float, float]:
    start = time.process_time()
    fit = nmf(V, _SOURCES, "hals", weight=U**-2, seed=seed)
    return time.process_time() - start, (((V - fitted(fit)) / U) ** 2).sum()


def _run_esat(V: np.ndarray, U: np.ndarray) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "readings.npy"), [V, U])
        _run_peer(_ESAT, Path(folder))
        return np.load(Path(folder, "runs.npy"))


def air() -> Iterator[Row]:
    """Q is the sum of the squared errors, each in units of its uncertainty."""
    for city in "StLouis", "Baltimore":
        V, U = (
            pd.read_csv(data.path(f"pmf_{city}_{part}.csv.gz"), index_col=0).to_numpy().T
            for part in ("con", "unc")
        )
        _run_hals(V, U, 0)  # compiles
        ours = np.array([_run_hals(V, U, seed) for seed in _SEEDS])
        theirs = _run_esat(V, U) if _is_installed(_ESAT) else None
        for what, column, summary, unit in (
            ("one run: median time", 0, np.median, "s"),
            ("one run: median Q", 1, np.median, ""),
            (f"best of {len(_SEEDS)}: time", 0, np.sum, "s"),
            (f"best of {len(_SEEDS)}: Q", 1, np.min, ""),
        ):
            peer = ("", None) if theirs is None else ("ESAT", summary(theirs[:, column]))
            yield Row(f"{city}, rank {_SOURCES}, {what}", summary(ours[:, column]), *peer, unit)


def _mixing(cells: np.ndarray, kind: np.ndarray, batch: np.ndarray) -> float:
    """Return the share of 20 neighbours from other batches, over that share in the cell's type."""
    near = NearestNeighbors(n_neighbors=20).fit(cells).kneighbors(return_distance=False)
    alike = kind[:, None] == kind
    ideal = (alike & (batch[:, None] != batch)).sum(axis=1) / alike.sum(axis=1)
    can_mix = ideal > 0
    return (batch[near] != batch[:, None])[can_mix].mean() / ideal[can_mix].mean()


def batches() -> Iterator[Row]:
    """Score the recipe of docs/single-cells.md, and poisson on the counts at the rank it picks."""
    for name, ranks in ("kang", range(6, 15)), ("mixology_rnamix", range(2, 8)):
        adata = read_h5ad(data.path(f"{name}.h5ad"))
        kind, batch = (pd.factorize(adata.obs[column])[0] for column in ("type", "batch"))
        # The files hold only the variable genes, and each cell's depth over all genes as "total".
        shares = csr_array(adata.X) / adata.obs[["total"]].to_numpy()
        adata.layers["scaled"] = scale(shares.tocsr(), with_mean=False)
        found = nmfExtract("V ~ batch", ranks, "hals", data={"V": adata}, layer="scaled", seed=1)
        on_counts = nmf("V ~ batch", found.best, "poisson", data={"V": adata}, seed=1)
        for recipe, fit in ("hals on scaled shares", found), ("poisson on counts", on_counts):
            annotate(adata, fit)
            cells = normalize(scale(adata.obsm["X_nmf"], with_mean=False))
            clusters = KMeans(kind.max() + 1, n_init=5, random_state=0).fit_predict(cells)
            job = f"{name}, rank {found.best}, {recipe}"
            yield Row(f"{job}: adjusted Rand index", adjusted_rand_score(kind, clusters), unit="")
            yield Row(f"{job}: mixing", _mixing(cells, kind, batch), unit="")


def _agreement(classes: pd.Series, weights: Any) -> float:
    """Return the normalised mutual information of each article's class and its largest topic."""
    return normalized_mutual_info_score(classes, np.argmax(weights, axis=1))


def topics() -> Iterator[Row]:
    """Score the recipe of docs/beyond-r.md on the BBC's articles, beside scikit-learn's."""
    articles = pd.read_csv(data.path("bbc.tsv.gz"), sep="\t")
    counts, classes = word_matrix(articles["t"]), articles["y"]
    rank = classes.nunique()
    tfidf = TfidfTransformer().fit_transform(counts)
    peer = NMF(rank, solver="mu", beta_loss="kullback-leibler", max_iter=1000, random_state=1)
    theirs = _agreement(classes, peer.fit_transform(tfidf))
    for recipe, weights in (
        ("poisson, 10 runs", [nmf(counts, rank, "poisson", nrun=10, seed=s).W for s in _SEEDS]),
        ("factorize", [factorize(counts, rank, seed=s)[0] for s in _SEEDS]),
    ):
        scores = [_agreement(classes, each) for each in weights]
        job = f"BBC, {recipe}: mean agreement, from {min(scores):.2f} to {max(scores):.2f}"
        yield Row(job, np.mean(scores), "scikit-learn, KL on tf-idf", theirs, "")
