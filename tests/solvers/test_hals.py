import importlib.metadata
import importlib.util

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.decomposition import NMF

import pynmfr as p
from tests.matrices import X, explained, planted


@pytest.fixture(scope="module")
def stnmf_afhals():
    """The real package's function, loaded without the rest of stnmf and its dependencies."""
    path = importlib.metadata.distribution("stnmf").locate_file("stnmf/nnls.py")
    specification = importlib.util.spec_from_file_location("stnmf_nnls", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.afhals


@given(
    n=st.sampled_from([1, 7, 33, 1500]),
    rank=st.integers(1, 9),
    rho=st.sampled_from([0, 1.9, 2, 30]),
    eps=st.sampled_from([0, 0.1, 0.5]),
    lmbda=st.sampled_from([0, 0.3, 50]),
    seed=st.integers(0, 99),
)
def test_afhals_equals_stnmf_on_a_unit_diagonal(stnmf_afhals, n, rank, rho, eps, lmbda, seed):
    draw = np.random.default_rng(seed)
    H = draw.normal(size=(rank, 20)) + 0.5
    H /= np.linalg.norm(H, axis=1, keepdims=True)
    operands = draw.normal(size=(n, 20)) @ H.T, H @ H.T, draw.random((n, rank))
    settings = {"rho": rho, "eps": eps, "lmbda": lmbda}
    expected = stnmf_afhals(*operands, **settings)
    np.testing.assert_allclose(p.afhals(*operands, **settings), expected, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(p.afhals(*operands, **settings) == 1e-16, expected == 1e-16)


def test_afhals_takes_the_exact_step_on_any_other_diagonal():
    H = X[:3] * [[1], [10], [0.1]]
    W = p.afhals(X @ H.T, H @ H.T, np.ones((12, 3)), rho=20_000, eps=0)
    np.testing.assert_allclose(W, [nnls(H.T, row)[0] for row in X], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_afhals_writes_in_place_only_when_asked(dtype):
    H, W = X[:3], np.ones((12, 3), dtype, order="F")
    expected = p.afhals(X @ H.T, H @ H.T, W)
    assert (W == 1).all()
    assert p.afhals(X @ H.T, H @ H.T, W, inplace=True) is W
    np.testing.assert_array_equal(W, expected.astype(dtype))


def test_afhals_checks_its_shapes():
    with pytest.raises(p.NMFValueError, match="shapes do not match"):
        p.afhals(np.ones((5, 2)), np.eye(3), np.ones((5, 2)))


def test_semi_follows_the_iteration_of_stnmf(stnmf_afhals):
    V, start = X - 3, p.rnmf(3, 12, 8)

    def coefficients(W):
        H = np.linalg.pinv(W) @ V
        return H / np.linalg.norm(H, axis=1, keepdims=True)

    W = start.W
    for _ in range(15):
        H = coefficients(W)
        W = stnmf_afhals(V @ H.T, H @ H.T, W, rho=1 + (12 * 8 + 12 * 3) / (8 * 3 + 8), lmbda=0.4)
    res = p.nmf(V, start, "semi", sparsity=0.4, stop=15)
    np.testing.assert_allclose(res.W, W, atol=1e-9)
    np.testing.assert_allclose(res.H, coefficients(W), atol=1e-9)


def test_semi_recovers_signed_data():
    draw = np.random.default_rng(0)
    V = draw.random((60, 3)) ** 4 @ draw.normal(size=(3, 25))
    assert explained(p.nmf(V, 3, "semi", seed=1), V) > 0.9999


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), ((0.5, 2), (1, 3)), (1, 0.1)])
@pytest.mark.parametrize("V", [X, X.T])
def test_hals_ends_where_the_conditions_for_a_minimum_hold(V, l1, l2):
    res = p.nmf(V, 3, "hals", seed=1, l1=l1, l2=l2, stop=5000)
    (l1_w, l1_h), (l2_w, l2_h) = np.broadcast_to(l1, 2), np.broadcast_to(l2, 2)
    W, H = res.W, res.H
    for factor, slope in (
        (W, (W @ H - V) @ H.T + l1_w + l2_w * W),
        (H, W.T @ (W @ H - V) + l1_h + l2_h * H),
    ):
        assert np.abs(np.minimum(factor, slope)).max() < 1e-6
    penalty = l1_w * W.sum() + l1_h * H.sum() + (l2_w * np.sum(W**2) + l2_h * np.sum(H**2)) / 2
    assert p.deviance(res) == pytest.approx(np.sum((V - W @ H) ** 2) / 2 + penalty)


def test_hals_with_its_defaults_reaches_the_loss_of_scikit_learn():
    V = planted(200, 80, 5)[0]
    theirs = NMF(5, tol=1e-8, max_iter=5000, random_state=0).fit(V).reconstruction_err_ ** 2
    assert p.rss(p.nmf(V, 5, "hals", seed=1), V) < 1.001 * theirs


def test_a_smaller_tolerance_runs_longer_and_never_climbs():
    loose, tight = (p.nmf(X, 3, "hals", seed=1, tol=tol, options="t1") for tol in (1e-2, 1e-9))
    assert p.niter(loose) < p.niter(tight) < 2000
    assert (np.diff(p.residuals(tight, track=True)) < 1e-9).all()


def test_hals_revives_a_dead_component():
    V, W, H = planted(60, 40, 3)
    assert explained(p.nmf(V, p.nmfModel(W * [1, 1, 0], H * [[1], [1], [0]]), "hals"), V) > 0.98
