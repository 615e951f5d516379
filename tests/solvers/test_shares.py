"""`sum_to_one`: the coefficients are shares, and the best ones."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p

# Each method with its arguments, and the variance of the noise that its loss suits.
METHODS = {
    "hals": ({}, lambda f: f**0),
    "poisson": ({}, lambda f: f),
    "negbin": ({"size": 50}, lambda f: f + f * f / 50),
    "beta": ({"beta": 0.5}, lambda f: f**1.5),
}


def mixtures(features=40, samples=30):
    """Counts, and their shares. Each component has a pure sample and features of its own."""
    draw = np.random.default_rng(0)
    W = draw.gamma(1, 300, (features, 3)) * [1, 2, 4] + 5
    W[:9] = np.tile(np.eye(3), (3, 1)) * 2000
    H = np.hstack([np.eye(3), draw.dirichlet([0.7] * 3, samples - 3).T])
    return draw.poisson(W @ H) + 1.0, H


V, SHARES = mixtures()


def unmet(method, V, W, H, weight=1.0):
    """How much a move from one component to another could help, as a share of its cost."""
    scaled = weight / METHODS[method][1](W @ H)
    slope, cost = W.T @ (scaled * (W @ H - V)), W.T @ (scaled * (W @ H))
    return np.abs(np.minimum((slope - (slope * H).sum(axis=0)) / cost, H)).max()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("samples", [30, 90])
@pytest.mark.parametrize("method", METHODS)
def test_fit_and_project_find_the_best_shares(method, samples, form):
    V, truth = mixtures(samples=samples)
    res = p.nmf(form(V), 3, method, seed=1, sum_to_one=True, **METHODS[method][0])
    assert res.converged
    for H, tolerance in (res.H, 2e-3), (p.project(res, form(V)), 1e-6):
        np.testing.assert_allclose(H.sum(axis=0), 1)
        assert unmet(method, V, res.W, H) < tolerance
        assert np.sqrt(np.mean((H[H[:, :3].argmax(axis=0)] - truth) ** 2)) < 0.02


@pytest.mark.parametrize("method", METHODS)
def test_shares_are_the_best_under_weights(method):
    weight = np.random.default_rng(1).lognormal(0, 1, V.shape) * 1e-6
    res = p.nmf(V, 3, method, seed=1, sum_to_one=True, weight=weight, **METHODS[method][0])
    np.testing.assert_allclose(res.H.sum(axis=0), 1)
    assert unmet(method, V, res.W, res.H, weight) < 2e-3


@pytest.mark.parametrize("unit", [1e-20, 1e20])
@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_shares_do_not_depend_on_the_unit_of_the_data(method, unit):
    H = p.nmf(V * unit, 3, method, seed=1, sum_to_one=True).H
    assert np.sqrt(np.mean((H[H[:, :3].argmax(axis=0)] - SHARES) ** 2)) < 0.02


@pytest.mark.parametrize(
    ("arguments", "spoiling"),
    [({"robust": True}, 50), ({"l1": 0.1, "l2": 1e-4}, 1), ({"na_rm": True}, np.nan)],
)
@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_shares_are_found_beside_outliers_penalties_and_missing_cells(method, arguments, spoiling):
    spoilt = V.copy()
    spoilt[[12, 20, 33], [5, 9, 17]] *= spoiling
    res = p.nmf(spoilt, 3, method, seed=1, sum_to_one=True, **arguments)
    for H in res.H, p.project(res, spoilt):
        np.testing.assert_allclose(H.sum(axis=0), 1)
        assert np.abs(H[H[:, :3].argmax(axis=0)] - SHARES).max() < 0.06


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_samples_on_another_scale_are_projected_to_their_best_shares(method):
    res, new = p.nmf(V, 3, method, seed=1, sum_to_one=True), V[:, 3:7] * [0, 1e-3, 1, 100]
    H = p.project(res, new)
    np.testing.assert_allclose(H.sum(axis=0), 1)
    assert unmet(method, new, res.W, H) < 1e-5


def test_sum_to_one_must_be_a_flag():
    with pytest.raises(p.NMFTypeError, match="sum_to_one must be True or False"):
        p.nmf(V, 3, "hals", sum_to_one="rows")


def test_the_objective_is_named_for_its_loss_unless_there_is_a_constraint():
    distances = [p.nmf(V, 3, "hals", maxIter=1, sum_to_one=x).distance for x in (False, True)]
    assert distances == ["euclidean", "hals"]


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_fixed_terms_of_the_samples_are_no_shares(method):
    batch = (np.arange(V.shape[1]) >= 20) * 1.0
    shifted = V + np.outer(np.arange(len(V)) % 2 * 900, batch)
    data = {"V": shifted, "batch": batch}
    res = p.nmf("V ~ batch", 3, method, data=data, seed=1, sum_to_one=True)
    for H in res.H, p.project(res, shifted):
        np.testing.assert_allclose(np.asarray(H)[:3].sum(axis=0), 1)
        np.testing.assert_allclose(np.asarray(H)[3], batch, atol=0.1)


def test_known_components_have_shares_too_and_keep_their_scale():
    known = {"bterms": V[:, :1]}
    res = p.nmf(V, 2, "hals", model=known, seed=1, sum_to_one=True)
    np.testing.assert_allclose(np.asarray(res.H).sum(axis=0), 1)
    np.testing.assert_allclose(np.asarray(res.H)[2], SHARES[0], atol=0.06)
