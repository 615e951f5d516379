"""Fits under real noise: overdispersion, spikes, other losses and missing cells."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import NMF
from sklearn.decomposition._nmf import _beta_divergence

from benchmarks import data
from benchmarks.measure import Row, per_iteration, timed
from pynmfr import deviance, fitted, nmf, nmfModel

_SEEDS = range(101, 106)
_WITH_MISSING: dict[str, dict[str, Any]] = {
    **{method: {} for method in ("brunet", "lee", "nsNMF", "offset", "hals", "poisson", "negbin")},
    "beta": {"beta": 1.5},
}


def _recovered(signatures: Any, fit: Any) -> int:
    """Count the true signatures that a component of their own matches at a cosine of 0.9."""
    truth, found = (M / np.linalg.norm(M, axis=0) for M in (signatures, fit.fit.w))
    cosines = truth.T @ found
    return int((cosines[linear_sum_assignment(-cosines)] > 0.9).sum())


def _size() -> Iterator[Row]:
    for size in 2, 10, 50:
        fits = [nmf(data.catalogue(seed, size)[0], 7, "negbin", seed=seed) for seed in _SEEDS]
        worst = max(abs(fit.parameters["size"] / size - 1) for fit in fits)
        yield Row(f"Worst error in a size of {size}, five catalogues", 100 * worst, unit="%")


def _spikes() -> Iterator[Row]:
    for method, share in product(("hals", "poisson", "negbin"), (0.005, 0)):
        found: dict[bool, list[int]] = {True: [], False: []}
        for seed, robust in product(_SEEDS, found):
            V, signatures = data.catalogue(seed)
            V = V + (np.random.default_rng(seed).random(V.shape) < share) * (V.sum(axis=0) // 2)
            found[robust].append(_recovered(signatures, nmf(V, 7, method, seed, robust=robust)))
        job = f"Signatures of 7 found by robust {method}, {share:.1%} spikes"
        yield Row(job, np.mean(found[True]), "not robust", np.mean(found[False]), unit="")


def _imputation() -> Iterator[Row]:
    """Each error is a multiple of that of row-by-column means."""
    cells = data.pbmc()[:, -400:]
    by_count = np.argsort(-cells.sum(axis=1))
    for name, V, rank in (
        ("pbmc3k, its 300 commonest genes", cells[by_count[:300]].toarray(), 6),
        ("pbmc3k, a fifth of its 3,000 commonest", cells[by_count[:3000:5]].toarray(), 4),
        ("catalogue", data.catalogue(101, 10)[0], 7),
    ):
        errors: dict[str, list[float]] = {method: [] for method in _WITH_MISSING}
        largest = 0.0
        for (method, own), times, seed in product(_WITH_MISSING.items(), (1, 2), _SEEDS[:2]):
            hidden = np.random.default_rng(seed).random(V.shape) < 0.1
            holed = np.where(hidden, np.nan, V)
            means = np.outer(np.nanmean(holed, 1), np.nanmean(holed, 0)) / np.nanmean(holed)
            F = fitted(nmf(holed, times * rank, method, seed, na_rm=True, maxIter=1000, **own))
            errors[method].append(((F - V)[hidden] ** 2).sum() / ((means - V)[hidden] ** 2).sum())
            largest = max(largest, F.max() / V.max())
        for method in "poisson", "hals":
            yield Row(f"Worst squared error of {method}, {name}", max(errors[method]), unit="")
        yield Row(f"Worst of any method, {name}", max(map(max, errors.values())), unit="")
        yield Row(f"Largest estimate over the largest cell, {name}", largest, unit="")


def _beta() -> Iterator[Row]:
    for (name, rank), beta in product((("esGolub", 5), ("breast560_sbs96", 8)), (0, 0.5, 1.5)):
        V = data.dense(name).to_numpy(float) + (beta == 0)
        draw = np.random.default_rng(0).standard_normal
        W, H = (np.sqrt(V.mean() / rank) * abs(draw(s)) for s in ((len(V), rank), (rank, len(V.T))))
        peer = NMF(rank, init="custom", solver="mu", beta_loss=beta, max_iter=500, tol=0)
        theirs, basis = timed(partial(peer.fit_transform, V, W=W.copy(), H=H.copy()), 1)
        loss = _beta_divergence(V, basis, peer.components_, beta)
        fit = partial(nmf, V, nmfModel(W, H), "beta", beta=beta)
        needed = next(i for i in range(10, 5000, 10) if deviance(fit(stop=i)) <= loss)
        job = f"beta={beta} to the loss of 500 of the peer's iterations, {name}"
        yield Row(job, timed(partial(fit, stop=needed))[0], "scikit-learn", theirs)


def _negbin() -> Iterator[Row]:
    V = np.random.default_rng(0).negative_binomial(2, 0.3, (4000, 500)).astype(float)

    def iteration(rank: int, method: str, **own: Any) -> float:
        return per_iteration(lambda count: nmf(V, rank, method, 1, stop=count, **own), 60)

    for rank in 2, 5, 10, 30:
        ours, theirs = iteration(rank, "negbin", size=2), iteration(rank, "brunet")
        yield Row(f"negbin iteration, 4,000 x 500, rank {rank}", ours, "brunet's", theirs)


def _ratings() -> Iterator[Row]:
    draw = np.random.default_rng(0)
    taste = draw.gamma(2, 1, (3867, 10)) @ draw.gamma(2, 1, (10, 610))
    stars = (
        np.clip(np.round(7 * taste / taste.mean() + draw.normal(0, 1.5, taste.shape)), 1, 10) / 2
    )
    popularity = np.outer(draw.lognormal(0, 0.8, 3867), draw.lognormal(0, 0.8, 610))
    known = draw.random(taste.shape) < 0.03 * popularity / popularity.mean()
    for form, V, reading in (
        ("NaN", np.where(known, stars, np.nan), {"na_rm": True}),
        ("absent", sp.csr_array(known * stars), {"absent": "missing"}),
    ):
        seconds, fit = timed(partial(nmf, V, 10, "hals", seed=1, **reading))
        assert fit.converged
        yield Row(f"hals to convergence, 3,867 x 610 ratings, 97% {form}, rank 10", seconds)


def jobs() -> Iterator[Row]:
    for job in _size, _spikes, _imputation, _beta, _negbin, _ratings:
        yield from job()
