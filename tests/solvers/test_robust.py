"""Fits that set outlying cells aside."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.estimator import NMFEstimator
from tests.matrices import counts, planted, worst_match

METHODS = {"hals": {}, "poisson": {}, "negbin": {}, "beta": {"beta": 0.5}}
CLEAN, TRUTH = counts(80, 120, 4, level=60)
SPIKES = np.random.default_rng(0).random(CLEAN.shape) < 0.005
SPIKED = CLEAN + SPIKES * 3 * CLEAN.max()


@pytest.mark.parametrize("name", METHODS)
def test_spikes_are_found_and_do_not_bend_the_components(name):
    res = p.nmf(SPIKED, 4, name, seed=1, robust=True, tol=1e-5, **METHODS[name])
    found = p.misc(res)["outliers"]
    assert worst_match(TRUTH, res.W) > 0.98
    assert found[SPIKES].all()
    assert found[~SPIKES].mean() < 0.002
    assert p.deviance(res, SPIKED) == pytest.approx(p.deviance(res))


@pytest.mark.parametrize("seed", range(3))
def test_spare_components_do_not_take_up_the_spikes(seed):
    res = p.nmf(SPIKED, 7, "poisson", seed=seed, robust=True, tol=1e-5)
    assert p.misc(res)["outliers"][SPIKES].all()


def test_two_rare_components_of_one_size_are_both_found():
    (V, W), draw = counts(96, 400, 4), np.random.default_rng(0)
    rare = np.zeros((96, 2))
    rare[:5, 0], rare[5:10, 1] = draw.gamma(4, 1, (2, 5))
    V[:, :12] += draw.poisson(rare.repeat(6, axis=1) * draw.gamma(8, 12, 12))
    res = p.nmf(V, 6, "poisson", seed=1, robust=True, tol=1e-5)
    assert worst_match(np.c_[W, rare], res.W) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_block_of_outliers_becomes_the_rare_component_that_it_is(seed):
    (V, W), draw = counts(96, 1200, 4), np.random.default_rng(seed)
    rare = np.r_[draw.gamma(2, 1, 10), np.zeros(86)]
    V[:, :12] += draw.poisson(np.outer(rare, draw.gamma(4, 30, 12)))
    spikes = draw.random(V.shape) < 0.003
    res = p.nmf(V + 2000 * spikes, 5, "poisson", seed=seed, robust=True, tol=1e-5)
    assert worst_match(np.c_[W, rare], res.W) > 0.98
    assert p.misc(res)["outliers"][spikes].all()


def test_spikes_bend_the_components_of_a_fit_that_is_not_robust():
    assert worst_match(TRUTH, p.nmf(SPIKED, 4, "poisson", seed=1).W) < 0.9


@pytest.mark.parametrize("name", METHODS)
def test_a_robust_fit_of_clean_data_recovers_as_much_as_a_plain_one(name):
    plain, robust = (
        p.nmf(CLEAN, 4, name, seed=1, robust=flag, tol=1e-5, **METHODS[name])
        for flag in (False, True)
    )
    assert worst_match(TRUTH, robust.W) > worst_match(TRUTH, plain.W) - 0.005


def test_a_robust_fit_is_the_best_for_the_cells_that_are_no_outliers():
    res = p.nmf(SPIKED, 4, "poisson", seed=1, robust=True)
    kept, W, H = ~p.misc(res)["outliers"], res.W, res.H
    for _ in range(200):
        H = H * (W.T @ (kept * SPIKED / (W @ H + 1e-300))) / (W.T @ kept)
        W = W * ((kept * SPIKED / (W @ H + 1e-300)) @ H.T) / (kept @ H.T)
    np.testing.assert_allclose(W @ H, p.fitted(res), rtol=0.01, atol=0.1)
    assert "outliers" not in p.misc(p.nmf(SPIKED, res, "poisson", maxIter=1))


@pytest.mark.parametrize("name", ["hals", "poisson"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_exact_data_of_any_scale_stay_exact_beside_a_huge_cell(name, scale):
    _, W, H = planted(40, 30, 3)
    V = W @ H * scale
    V[3, 4] = 1e6 * scale
    res = p.nmf(V, 3, name, seed=1, robust=True)
    assert np.argwhere(p.misc(res)["outliers"]).tolist() == [[3, 4]]
    np.testing.assert_allclose(p.fitted(res) / scale, W @ H, atol=1e-3)


@pytest.mark.filterwarnings("ignore:These samples are all zero")
def test_the_ordinary_cells_of_sparse_counts_are_no_outliers():
    V = sp.csr_array(counts(200, 300, 3, level=0.1)[0])
    assert p.misc(p.nmf(V, 3, "poisson", seed=1, robust=True))["outliers"].nnz < 0.003 * V.nnz


@pytest.mark.parametrize("name", ["hals", "negbin"])
@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array, da.from_array])
def test_every_storage_gives_the_same_robust_fit(name, storage, monkeypatch):
    monkeypatch.setattr("pynmfr.data.stored.Stored.is_small", False)
    dense, other = (
        p.nmf(
            V, 4, name, seed=1, robust=True, maxIter=12, **{"size": 50} if name == "negbin" else {}
        )
        for V in (SPIKED, storage(SPIKED))
    )
    np.testing.assert_allclose(p.fitted(other), p.fitted(dense), rtol=1e-6, atol=1e-6)
    np.testing.assert_array_equal(p.misc(other)["outliers"].toarray(), p.misc(dense)["outliers"])


def test_missing_cells_are_no_outliers():
    hidden = p.rmatrix(SPIKED) < 0.2
    res = p.nmf(np.where(hidden, np.nan, SPIKED), 4, "hals", seed=1, robust=True, na_rm=True)
    found = p.misc(res)["outliers"]
    assert not found[hidden].any()
    assert found[SPIKES & ~hidden].all()


@pytest.mark.parametrize("storage", [pd.DataFrame, sp.csr_array])
def test_a_saved_fit_keeps_its_outliers_and_projects_around_them(storage, tmp_path):
    res = p.nmf(storage(SPIKED), 4, "poisson", seed=1, robust=True, nrun=2, tol=1e-5)
    p.save(res, tmp_path / "fit.nmf")
    back = p.load(tmp_path / "fit.nmf")
    marks = p.misc(back)["outliers"]
    assert isinstance(marks, storage)
    assert (marks != p.misc(res)["outliers"]).sum().sum() == 0
    ours, clean = p.project(back, storage(SPIKED)), p.project(back, CLEAN, "KL")
    assert np.abs(np.asarray(ours - clean)).sum() < 0.01 * np.asarray(clean).sum()


def test_the_estimator_surveys_and_cross_validation_can_be_robust():
    own = {"robust": True, "tol": 1e-4}
    estimator = NMFEstimator(4, "poisson", arguments=own, random_state=1).fit(SPIKED.T)
    assert worst_match(TRUTH, estimator.components_.T) > 0.98
    assert list(p.nmf(SPIKED, [2, 3], "hals", seed=1, nrun=2, **own).fit) == [2, 3]
    assert p.nmfCrossValidate(SPIKED, [2, 4, 8], "poisson", seed=1, repeats=2, **own).best == 4


def test_a_robust_fit_is_refused_if_the_model_could_fit_any_cell():
    with pytest.raises(p.NMFValueError, match=r"At rank 4.*cannot tell which are outliers"):
        p.nmf(CLEAN[:, :4], 4, "poisson", robust=True)


@pytest.mark.parametrize("storage", [np.asarray, pd.DataFrame, sp.csr_array])
def test_the_outliers_move_with_the_features_and_samples(storage):
    res = p.nmf(storage(SPIKED), 4, "poisson", seed=1, robust=True, maxIter=5)
    whole, part, turned = (
        sp.csr_array(p.misc(x)["outliers"]) for x in (res, res[::-1, :50], res.T)
    )
    np.testing.assert_array_equal(part.toarray(), whole.toarray()[::-1, :50])
    np.testing.assert_array_equal(turned.toarray(), whole.toarray().T)


@pytest.mark.parametrize("name", METHODS)
def test_a_spike_that_is_alone_in_its_row_leaves_that_row_empty(name):
    V = CLEAN.copy()
    V[5], V[5, 9] = 0, 1e5
    res = p.nmf(V, 4, name, seed=1, robust=True, stop=300, **METHODS[name])
    assert p.misc(res)["outliers"][5, 9]
    assert p.fitted(res)[5].max() < 1e-3


@pytest.mark.parametrize("name", ["hals", "poisson"])
def test_a_spike_does_not_raise_the_estimates_of_missing_cells(name):
    V = counts(80, 60, 4, level=5, size=0.5)[0]
    V[np.random.default_rng(0).random(V.shape) < 0.7] = np.nan
    largest, V[0, 0] = np.nanmax(V), 1e6
    res = p.nmf(V, 6, name, seed=1, robust=True, na_rm=True, stop=600)
    assert p.fitted(res).max() <= 2 * largest


@pytest.mark.parametrize("seed", range(3))
def test_a_peaked_component_of_a_few_samples_is_no_outlier(seed):
    draw = np.random.default_rng(seed)
    W, H = draw.dirichlet(np.full(96, 0.5), 6).T, draw.lognormal(6.5, 1, (6, 150))
    W[:, 0], H[0] = 0.001, 0
    W[:3, 0], H[0, :4] = (0.5, 0.3, 0.1), 4000
    res = p.nmf(draw.poisson(W @ H), 6, "poisson", seed=1, robust=True, tol=1e-5)
    assert worst_match(W, res.W) > 0.95


@pytest.mark.parametrize("name", ["hals", "poisson"])
def test_a_robust_projection_keeps_a_sample_far_larger_than_the_bulk(name):
    res = p.nmf(SPIKED, 4, name, seed=1, robust=True, tol=1e-5)
    truth = res.W @ [[1e6], [10], [0], [500]]
    new = np.random.default_rng(0).poisson(truth)
    np.testing.assert_allclose(res.W @ p.project(res, new), truth, atol=0.01 * truth.max())
