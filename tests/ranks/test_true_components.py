"""Extraction from counts whose components are hard to find: flat, rare, or in few samples."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.ranks.sparseness import SPARSE_METHODS
from tests.matrices import worst_match

pytestmark = pytest.mark.filterwarnings("ignore:No rank is clearly best", "ignore:The best rank")
QUICK = {"nrun": 6, "repeats": 2, "seed": 1}


def cohort(rank, samples, present, seed=1):
    """Return the generator, peaked signatures, and the amounts of each in some of the samples."""
    draw = np.random.default_rng(seed)
    H = (draw.random((rank, samples)) < present) * draw.lognormal(6.5, 0.5, (rank, samples))
    H[0] += 500 * ~H.any(axis=0)
    return draw, draw.dirichlet([0.2] * 96, rank).T, H


def test_a_flat_signature_keeps_the_features_that_it_shares_with_peaked_ones():
    draw, W, H = cohort(5, 150, 0.4)
    W[:, 0] = (W[:, 1:].sum(axis=1) + 4 * draw.dirichlet([5] * 96)) / 8
    V = draw.negative_binomial(20, 20 / (20 + W @ H))
    assert worst_match(W, p.nmf(V, 5, "negbin", seed=1, maxIter=500).W) < 0.97
    assert worst_match(W, p.nmfExtract(V, 5, **QUICK).W) > 0.99


def test_signatures_that_all_samples_have_are_not_drawn_together():
    draw, W, H = cohort(3, 150, 1)
    assert worst_match(W, p.nmfExtract(draw.poisson(W @ H), 3, **QUICK).W) > 0.98


def test_a_signature_that_occurs_only_beside_another_stays_itself():
    draw, W, H = cohort(3, 150, np.array([[1], [0.7], [0.3]]))
    H[2] *= H[1] > 0
    assert worst_match(W, p.nmfExtract(draw.poisson(W @ H), 3, **QUICK).W) > 0.9


def test_a_signature_of_three_tumours_in_500_is_found():
    draw, W, H = cohort(4, 500, 0.7)
    H[0] += 100
    H[3] = 800 * (np.arange(500) < 3)
    found = p.nmfExtract(draw.negative_binomial(30, 30 / (30 + W @ H)), [3, 4, 5], **QUICK)
    assert found.best == 4
    assert worst_match(W, found.W) > 0.9


def test_a_type_of_one_cell_in_a_hundred_is_found():
    draw, programs = np.random.default_rng(1), 0.2 + 3 * np.eye(4).repeat(20, axis=0)
    kinds = np.where(np.arange(600) < 6, 3, np.arange(600) % 3)
    found = p.nmfExtract(sp.csr_array(draw.poisson(2 * programs[:, kinds])), [3, 4, 5], **QUICK)
    assert found.best == 4
    assert worst_match(programs, found.W) > 0.9


def test_a_few_deep_samples_have_structure():
    draw, W, _ = cohort(3, 6, 1)
    V = draw.poisson(20_000 * W @ draw.dirichlet([1] * 3, 6).T)
    assert p.nmfExtract(V, range(1, 5), seed=1).best == 3


def test_copies_of_a_sample_do_not_become_a_component():
    draw, W, H = cohort(3, 30, 0.7)
    V = draw.negative_binomial(5, 5 / (5 + W @ H))[:, [*range(30), *[0] * 20]]
    found = p.nmfExtract(V, [3, 4, 5], **QUICK)
    assert found.best == 3
    np.testing.assert_allclose(found.H[:, -1], found.H[:, 0])
    assert p.consensus(found)[0, -1] == 1


@pytest.mark.parametrize("known", [0, 1])
def test_the_stable_components_of_too_high_a_rank_are_kept(known, tmp_path):
    draw, W, H = cohort(3 + known, 100, 0.6)
    V, fixed = draw.poisson(W @ H), W[:, 3:] if known else None
    with pytest.warns(p.NMFWarning, match="the 3 stable components of rank 4"):
        found = p.nmfExtract(V, [1, 4], known=fixed, seed=1)
    assert (found.best, list(found.fit), found.stability.index[2]) == (3, [1, 3, 4], 3)
    assert worst_match(W, found.W) > 0.98
    np.testing.assert_allclose(np.sum(found.H, axis=0), V.sum(axis=0), rtol=1e-6)
    np.testing.assert_allclose(np.mean(found.spreads[3], axis=0), found.W, atol=0.01)
    p.save(found, tmp_path / "found.nmf")
    assert repr(p.load(tmp_path / "found.nmf")) == repr(found)


def test_a_run_ends_where_the_slope_of_the_prior_balances_that_of_the_loss():
    draw, W, H = cohort(3, 40, 0.6)
    V = draw.poisson(W @ H) + 1
    fit = p.nmf(V, 3, SPARSE_METHODS["poisson"], sparseness=1.5, seed=1, tol=1e-10)
    least, F = np.sqrt(V.sum(axis=0)), fit.W @ fit.H
    slopes = fit.W.T @ (1 - V / F) + 1.5 / (fit.H + least)
    assert np.abs(slopes[fit.H > 1]).max() < 1e-3
    prior = 1.5 * np.log1p(fit.H / least).sum()
    assert fit.residuals == pytest.approx(p.nmfDistance("KL")(fit, V) + prior)
