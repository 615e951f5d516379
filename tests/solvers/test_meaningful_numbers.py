"""Scales, floors and fillings that would make a right fit tell a wrong story."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import X, planted
from tests.solvers.catalogue import METHODS, needs

pytestmark = pytest.mark.filterwarnings("ignore:These samples are all zero")


def catalogue():
    """Return counts, signatures that sum to 1, and exposures."""
    _, W, H = planted(60, 40, 3)
    W = W**4 / (W**4).sum(axis=0)
    return np.random.default_rng(0).poisson(W @ H * 1e5), W, H * 1e5


@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson"])
@pytest.mark.parametrize("size", [1, 100])
def test_a_new_component_has_its_true_share_beside_fixed_ones(method, size):
    V, W, H = catalogue()
    res = p.nmf(V, 1, method, seed=1, model={"bterms": W[:, 1:] * size}, stop=2000)
    assert p.scoef(res)[0].mean() == pytest.approx((H[0] / H.sum(axis=0)).mean(), abs=0.02)


@pytest.mark.parametrize(
    "method", [name for name in METHODS if "fixed terms" in p.nmfAlgorithm(name).supports]
)
def test_free_columns_have_the_mean_sum_of_the_fixed_ones(method):
    terms = {"bterms": {"a": X[:, 0] * 3, "b": X[:, 1]}}
    terms |= {"cterms": {"g": np.arange(8) % 2 == 0}} if "siNMF" in method else {}
    call = needs(method, X, 2) | {"rank": 2, "model": terms, "seed": 1, "maxIter": 30}
    res = p.nmf(X, method=method, **call)
    np.testing.assert_allclose(res.W[:, :2].sum(axis=0), (X[:, 0] * 3 + X[:, 1]).sum() / 2)
    assert p.deviance(res, X) == pytest.approx(p.deviance(res))


@pytest.mark.parametrize("method", ["brunet", "KL", "nsNMF", "poisson", "hals"])
def test_an_empty_sample_has_no_shares(method):
    res = p.nmf(np.column_stack([X, np.zeros(12)]), 2, method, seed=1)
    assert np.isnan(p.scoef(res)[:, -1]).all()


@pytest.mark.parametrize("floor", [0, 2.2e-16])
def test_features_that_the_fit_never_saw_do_not_move_a_projection(floor):
    res = p.nmf(np.vstack([X, np.zeros(8)]), 2, seed=1)
    res.W[-1] = floor  # as stored fits have it
    seen, unseen = (p.project(res, np.vstack([X, np.full(8, count)])) for count in (0, 50))
    np.testing.assert_allclose(unseen, seen, rtol=1e-9)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_nndsvd_does_not_take_missing_cells_for_zeros(storage):
    V = planted(150, 120, 3, noise=0.01)[0]
    holed = np.where(np.random.default_rng(0).random(V.shape) < 0.3, np.nan, V)
    whole, start = (p.nmf(x, 3, seed="nndsvd", maxIter=0, na_rm=True) for x in (V, storage(holed)))
    assert np.linalg.norm(p.fitted(start) - p.fitted(whole)) < 0.02 * np.linalg.norm(V)


def test_pe_nmf_survives_a_penalty_that_drives_a_factor_below_single_precision():
    call = {"seed": 1, "stop": 50, "alpha": 0.1, "beta": 1}
    single, double = (p.nmf(X * 1e-9, 1, "pe-nmf", dtype=t, **call) for t in ("float32", None))
    assert double.H.max() < 1e-19
    np.testing.assert_allclose(p.fitted(single), p.fitted(double), rtol=1e-4)
