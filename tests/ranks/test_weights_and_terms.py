"""Choosing a rank with weights, beside fixed terms, and for signed data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import counts, planted, worst_match

pytestmark = pytest.mark.filterwarnings("ignore:No rank is clearly best")
QUICK = {"nrun": 5, "seed": 1}


def readings(W, H, seed=1):
    """Return noisy readings, a fifth of them very uncertain, and their weights."""
    draw = np.random.default_rng(seed)
    deviations = draw.choice([0.05, 3], (len(W), H.shape[1]), p=[0.8, 0.2])
    return W @ H + deviations * draw.normal(size=deviations.shape), deviations**-2


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_weights_give_the_true_rank_and_a_fit_as_good_as_the_noise(form):
    _, W, H = planted(30, 100, 3)
    V, weight = readings(W, H)
    validation = p.nmfCrossValidate(form(V), range(1, 6), weight=weight, seed=1)
    assert validation.best == 3
    assert validation.test[3] < 2  # in units of the variance
    found = p.nmfExtract(form(V), range(1, 6), weight=weight, **QUICK)
    assert found.best == 3
    assert worst_match(W, found.W) > 0.98
    assert (weight * (V - p.fitted(found)) ** 2).sum() == pytest.approx(3000 - 3 * 127, rel=0.1)


def test_the_last_step_of_an_extraction_by_ls_nmf_keeps_the_weights():
    _, W, H = planted(30, 100, 3)
    V, weight = readings(W, H + 2)
    found = p.nmfExtract(V.clip(0), 3, "ls-nmf", weight=weight, **QUICK)
    np.testing.assert_allclose(found.H, p.project(found, V.clip(0), weight=weight), atol=1e-8)
    assert (weight * (V.clip(0) - p.fitted(found)) ** 2).mean() < 2


def test_sources_that_each_show_in_one_feature_are_found_by_their_uncertainties():
    draw = np.random.default_rng(1)
    W = np.vstack([np.eye(4), draw.random((8, 1)) * [1, 0, 0, 0]])
    truth = W @ draw.lognormal(0, 1, (4, 300))
    deviations = 0.02 + 0.1 * truth
    V = truth + deviations * draw.normal(size=truth.shape)
    found = p.nmfExtract(V, range(1, 7), weight=deviations**-2, **QUICK)
    assert (found.best, found.notes) == (4, [])
    assert worst_match(W, found.W) > 0.98


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_weighted_noise_shows_no_structure_in_any_unit(unit):
    draw = np.random.default_rng(2)
    V, weight = readings(1 + draw.random((40, 1)), 1 + draw.random((1, 60)))
    with pytest.warns(p.NMFWarning, match="no structure"):
        assert p.nmfExtract(V, range(1, 5), weight=weight * unit, **QUICK).best == 1


@pytest.mark.parametrize("are_counts", [False, True])
def test_a_batch_term_keeps_the_batches_out_of_the_rank_and_the_components(are_counts):
    (_, W, H), draw, batch = planted(60, 120, 3), np.random.default_rng(1), np.arange(120) // 40
    mean = W @ H + draw.gamma(0.5, 1, (60, 3))[:, batch]
    V = draw.poisson(50 * mean) if are_counts else np.abs(mean + draw.normal(0, 0.05, mean.shape))
    data = {"V": V, "batch": pd.Categorical(batch)}
    assert p.nmfCrossValidate("V ~ batch", range(1, 7), data=data, seed=1).best == 3
    found = p.nmfExtract("V ~ batch", range(2, 6), data=data, **QUICK)
    assert found.best == 3
    np.testing.assert_array_equal(np.asarray(found.H)[3:], np.eye(3)[:, batch])
    assert np.corrcoef(H, np.asarray(found.H)[:3])[:3, 3:].max(axis=1).min() > 0.9
    assert p.evar(found.best_fit, V) > 0.98
    if are_counts:  # a term's coefficients are fixed, so only a whole batch adds up
        totals = [
            np.asarray(x).sum(axis=0).reshape(3, 40).sum(axis=1) for x in (p.fitted(found), V)
        ]
        np.testing.assert_allclose(*totals, rtol=1e-3)


def test_known_components_go_beside_the_terms_of_a_formula():
    V, W = counts(50, 80, 3, level=50)
    data = {"V": V, "batch": pd.Categorical(np.arange(80) % 2), "flat": np.ones(50)}
    found = p.nmfExtract("V ~ batch + flat", 2, data=data, known=W[:, :1], **QUICK)
    assert (len(found.best_fit.fit.bterms), len(found.best_fit.fit.cterms)) == (2, 2)
    assert worst_match(W, found.W) > 0.95


def test_semi_gives_the_rank_and_the_components_of_signed_data():
    draw, W = np.random.default_rng(1), 1.0 * (np.arange(60)[:, None] // 20 == np.arange(3))
    V = W @ draw.normal(size=(3, 80)) + draw.normal(0, 0.3, (60, 80))
    assert p.nmfCrossValidate(V, range(1, 6), "semi", sparsity=0.3, seed=1).best == 3
    found = p.nmfExtract(V, range(1, 6), "semi", sparsity=0.3, **QUICK)
    assert found.best == 3
    assert worst_match(W, found.W) > 0.98


def test_a_formula_with_a_rank_of_its_own_is_refused():
    with pytest.raises(p.NMFValueError, match="argument of their own"):
        p.nmfCrossValidate("V ~ 2", [2, 3], data={"V": np.ones((4, 4))})
