"""Missing cells: left out exactly, marked by their absence, and never imputed wildly."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.special import kl_div

import pynmfr as p
from tests.matrices import counts, planted
from tests.solvers.catalogue import needs
from tests.solvers.test_storages import supporting

pytestmark = pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
WITH_MISSING = [name for name in supporting("missing cells") if not name.startswith(".")]


def only(V, known):
    """Return a sparse matrix that stores the known cells, zeros included."""
    return sp.csr_array((V[known], np.nonzero(known)), V.shape)


def row_by_column_means(V):
    return np.outer(np.nanmean(V, axis=1), np.nanmean(V, axis=0)) / np.nanmean(V)


@pytest.mark.parametrize("method", WITH_MISSING)
@pytest.mark.parametrize(("share", "rank"), [(0.15, 8), (0.45, 12), (0.7, 4), (0.85, 8)])
def test_no_estimate_runs_away_at_too_high_a_rank(method, share, rank):
    """Without the prior, most of these fits exceed the largest cell a hundredfold."""
    for seed in range(3):
        V = counts(50, 40 + seed, 4, level=5, size=0.5)[0]
        most = 3 * V.max()
        V[p.rmatrix(V) < share] = np.nan
        res = p.nmf(V, method=method, seed=seed, maxIter=500, na_rm=True, **needs(method, V, rank))
        assert p.fitted(res)[np.isnan(V)].max() < most
        if type(res.fit) is p.NMFstd:
            assert (res.W @ p.project(res, V))[np.isnan(V)].max() < most


@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson", "negbin"])
def test_known_cells_are_fitted_as_well_when_the_largest_cells_are_missing(method):
    draw = np.random.default_rng(5)
    W, H = draw.lognormal(0, 1.6, (200, 3)), draw.gamma(0.6, 40, (3, 50))
    whole = draw.poisson(W @ H).astype(float)
    known = whole < np.sort(whole, axis=None)[-10]
    complete, gapped = (
        np.square(p.fitted(p.nmf(V, 3, method, seed=1, nrun=2, na_rm=True)) - whole)[known].sum()
        for V in (whole, np.where(known, whole, np.nan))
    )
    assert gapped < 1.2 * complete


@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson", "negbin"])
@pytest.mark.parametrize("rank", [4, 8])
def test_sparse_counts_are_imputed_better_than_by_row_by_column_means(method, rank):
    draw = np.random.default_rng(2)
    W = draw.lognormal(-1.5, 1.2, (200, 1)) * draw.gamma(0.5, 2, (200, 4))
    V = draw.poisson(W[:, np.arange(150) % 4] * draw.gamma(4, 0.25, (200, 150))).astype(float)
    hidden = draw.random(V.shape) < 0.1
    holed = np.where(hidden, np.nan, V)
    estimates = p.fitted(p.nmf(holed, rank, method, seed=1, na_rm=True, maxIter=500))
    ours, of_means = (
        np.square(F - V)[hidden].mean() for F in (estimates, row_by_column_means(holed))
    )
    assert ours < of_means


@pytest.mark.parametrize("rank", [5, 10])
def test_the_prior_on_missing_cells_barely_changes_the_fit_of_large_counts(rank):
    """A spare component would make matters far worse by reproducing the guesses."""
    draw = np.random.default_rng(3)
    truth = draw.dirichlet([0.2] * 96, 5).T @ draw.lognormal(6, 1.5, (5, 150))
    hidden = draw.random(truth.shape) < 0.1
    V = np.where(hidden, np.nan, draw.poisson(truth))
    F = p.fitted(p.nmf(V, rank, "poisson", seed=1, nrun=2, na_rm=True, maxIter=500))
    # The estimates of maximum likelihood are off by half a unit of KL for each parameter.
    assert kl_div(truth, F)[hidden].mean() < 3 * 0.5 * rank * (96 + 150) / (~hidden).sum()


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_a_sample_with_few_known_cells_among_complete_ones_keeps_its_own_profile(method):
    V, W = counts(600, 40, 3, level=2)
    V[:, 0], holed = np.round(20 * W[:, 0]), V.copy()
    holed[:, 0] = np.where(np.arange(600) < 120, V[:, 0], np.nan)
    estimates = p.fitted(p.nmf(holed, 3, method, seed=1, na_rm=True))[120:, 0]
    assert np.corrcoef(estimates, W[120:, 0])[0, 1] > 0.95


def test_ls_nmf_imputes_alike_whatever_the_unit_of_its_weights():
    V = counts(40, 30, 3, level=5, size=1)[0]
    V[p.rmatrix(V) < 0.2] = np.nan
    call = {"seed": 1, "na_rm": True, "stop": 100, "eps": 0}
    small, large = (
        p.nmf(V, 5, "ls-nmf", weight=scale * np.arange(1, 41), **call) for scale in (1, 1e4)
    )
    np.testing.assert_allclose(p.fitted(small), p.fitted(large), rtol=1e-6, atol=1e-6)


def test_one_high_cell_does_not_change_the_rank_that_cross_validation_picks():
    draw = np.random.default_rng(4)
    W, H = draw.gamma(0.5, 1, (60, 3)), draw.gamma(0.5, 1, (3, 80))
    W[5] = H[:, 7] = 50
    V = draw.poisson(40 * W @ H)
    picks = [p.nmfCrossValidate(V, [2, 3, 4, 5], "poisson", seed=seed).best for seed in range(8)]
    assert picks.count(3) >= 7


@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson"])
@pytest.mark.parametrize("last", [3, 10])
def test_data_without_noise_are_completed_exactly_however_large_the_cell(method, last):
    V = np.outer([1, 2, 1.5, last], [1, 2, last])
    V[-1, -1] = np.nan
    res = p.nmf(V, 1, method, seed=1, na_rm=True)
    assert p.fitted(res)[-1, -1] == pytest.approx(last**2, rel=1e-5)


def test_hals_completes_an_exact_matrix_from_a_tenth_of_its_cells():
    _, W, H = planted(400, 300, 3)
    res = p.nmf(only(W @ H, p.rmatrix(400, 300) < 0.1), 3, "hals", seed=1, absent="missing")
    assert res.converged
    np.testing.assert_allclose(p.fitted(res), W @ H, atol=1e-3)


@pytest.mark.parametrize("share", [0.1, 0.8])
def test_each_sample_of_hals_solves_its_own_least_squares(share):
    V = planted(300, 200, 3, noise=0.01)[0]
    known = p.rmatrix(V) > share
    res = p.nmf(np.where(known, V, np.nan), 3, "hals", seed=1, na_rm=True)
    exact = np.transpose([nnls(res.W[rows], V[rows, j])[0] for j, rows in enumerate(known.T)])
    np.testing.assert_allclose(res.H, exact, atol=1e-3 * exact.max())
    np.testing.assert_allclose(
        p.project(res, np.where(known, V, np.nan)), res.H, atol=1e-4 * exact.max()
    )


def test_with_few_ratings_for_each_item_hals_still_beats_the_means():
    draw = np.random.default_rng(0)
    truth = draw.gamma(2, 0.5, (600, 4)) @ draw.gamma(2, 0.5, (4, 200))
    V, known = np.abs(truth + draw.normal(0, 0.5, truth.shape)), draw.random(truth.shape) < 0.05
    known[np.arange(600), np.arange(600) % 200] = True
    holed = np.where(known, V, np.nan)
    means = row_by_column_means(holed)
    res = p.nmf(only(V, known), 8, "hals", seed=1, absent="missing", maxIter=200)
    assert np.std(p.fitted(res) - truth) < np.std(means - truth)


@pytest.mark.parametrize("method", [m for m in WITH_MISSING if m != "ls-nmf"])
@pytest.mark.parametrize("shape", [(70, 40), (40, 70)])
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_absent_cells_give_the_fit_of_missing_ones(method, shape, share):
    V = counts(*shape, 3, level=4)[0]
    known = p.rmatrix(V) > share
    arguments = needs(method, V, 3) | {"method": method, "seed": 1, "maxIter": 12}
    arguments |= {"size": 5} if method == "negbin" else {}
    ours = p.nmf(only(V, known), absent="missing", **arguments)
    theirs = p.nmf(sp.csc_array(np.where(known, V, np.nan)), na_rm=True, **arguments)
    np.testing.assert_allclose(p.fitted(ours), p.fitted(theirs), rtol=1e-7, atol=1e-7)
    assert p.deviance(ours, only(V, known)) == pytest.approx(p.deviance(theirs))
    assert p.rss(ours, only(V, known)) == pytest.approx(((V - p.fitted(ours))[known] ** 2).sum())


@pytest.mark.parametrize(
    ("name", "seed"), [("hals", "nndsvd"), ("poisson", 1), ("negbin", 1), ("lee", 1)]
)
def test_a_vast_matrix_of_ratings_takes_the_memory_of_its_known_cells(name, seed):
    V = sp.random_array((50_000, 60_000), density=1e-4, rng=0, format="csr")
    V.data = np.ceil(5 * V.data)
    arguments = {"absent": "missing", "maxIter": 2} | ({"size": 9} if name == "negbin" else {})
    p.nmf(V[:99, :99] + sp.eye_array(99), 2, name, seed, **arguments)  # compiling does not count
    tracemalloc.start()
    res = p.nmf(V, 2, name, seed, **arguments)
    p.project(res, V[:, :500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * V.nnz


@pytest.mark.parametrize("shape", [(7, 40), (130, 110)])
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_nndsvd_starts_absent_cells_as_it_does_missing_ones(shape, share):
    V = planted(*shape, 4)[0]
    known = p.rmatrix(V) > share
    ours = p.nmf(only(V, known), 4, seed="nndsvd", maxIter=0, absent="missing")
    theirs = p.nmf(np.where(known, V, np.nan), 4, seed="nndsvd", maxIter=0, na_rm=True)
    np.testing.assert_allclose(p.fitted(ours), p.fitted(theirs), atol=1e-7)


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_nndsvd_at_too_high_a_rank_still_estimates_missing_cells_better_than_their_mean(share):
    V = counts(150, 90, 5, level=0.5)[0]
    hidden = np.random.default_rng(0).random(V.shape) < share
    start = p.nmf(np.where(hidden, np.nan, V), 10, seed="nndsvd", maxIter=0, na_rm=True)
    assert np.square(p.fitted(start) - V)[hidden].mean() < V[hidden].var()


def test_cross_validation_hides_only_known_cells():
    V = planted(150, 100, 3)[0]
    given = only(V, p.rmatrix(V) < 0.3)
    assert p.nmfCrossValidate(given, range(1, 6), seed=1, absent="missing").best == 3


def test_a_dense_matrix_has_no_absent_cells():
    with pytest.raises(p.NMFValueError, match=r"is for a sparse matrix.*na_rm=True"):
        p.nmf(np.eye(3), 1, absent="missing")
