"""The start from the purest samples. Expected values are the truth of a simulation."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import worst_match

NEAR = np.cos(np.radians(2))


def mixtures(noise=0.0, pure=1, features=60):
    """Return V and W. The first samples are pure, and all differ in brightness."""
    draw = np.random.default_rng(0)
    W = draw.gamma(2, 1, (features, 4))
    H = np.hstack([np.tile(np.eye(4), pure), draw.dirichlet([2] * 4, 200).T])
    V = W @ (H * draw.lognormal(0, 0.5, H.shape[1]))
    return np.abs(V + draw.normal(0, noise, V.shape)), W


def start(V, rank=4, method="hals", **arguments):
    return p.nmf(V, rank, method, "spa", maxIter=0, **arguments)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("features", [60, 400])
def test_spa_finds_the_pure_samples_of_exact_mixtures(features, form, unit):
    V, W = mixtures(features=features)
    res = start(form(V * unit))
    assert worst_match(W, res.W) > 1 - 1e-6
    np.testing.assert_allclose(p.fitted(res) / unit, V, atol=0.01 * V.max())


def test_spa_is_nearer_the_truth_than_a_typical_pure_sample():
    V, W = mixtures(noise=0.3, pure=30)
    assert worst_match(W, start(V).W) > NEAR > worst_match(W, V[:, :4])


def test_spa_does_not_take_dark_or_empty_samples_for_pure_ones():
    V, W = mixtures(noise=0.02, pure=3)
    dark = np.random.default_rng(1).normal(0, 0.02, (60, 50)).clip(0)
    assert worst_match(W, start(np.hstack([V, dark])).W) > NEAR
    with pytest.warns(p.NMFWarning, match="all zero"):
        assert worst_match(W, start(np.hstack([V, 0 * dark])).W) > NEAR


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_spa_leaves_missing_cells_out(share):
    V, W = mixtures(pure=3)
    hidden = np.random.default_rng(1).random(V.shape) < share
    assert worst_match(W, start(np.where(hidden, np.nan, V), na_rm=True).W) > NEAR
    assert worst_match(W, start(sp.csr_array(V * ~hidden), absent="missing").W) > NEAR


def test_spa_is_not_misled_by_cells_of_little_weight():
    V, W = mixtures(pure=3)
    draw = np.random.default_rng(1)
    spread = np.where(draw.random(V.shape) < 0.1, 20, 0.01)
    noisy = V + draw.normal(0, spread)
    assert worst_match(W, start(noisy, weight=spread**-2.0).W) > NEAR
    assert worst_match(W, start(noisy.clip(0)).W) < NEAR


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("weight", [0, 1e-12])
def test_spa_passes_over_samples_and_features_of_no_weight(weight, form):
    V, W = mixtures()
    junk = 100 * np.random.default_rng(1).random(V.shape) ** 8
    by_sample, by_feature = (np.repeat([1, weight], length) for length in V.shape[::-1])
    assert worst_match(W, start(form(np.hstack([V, junk])), weight=by_sample).W) > NEAR
    assert worst_match(W, start(form(np.vstack([V, junk])), weight=by_feature).W[:60]) > NEAR


def test_spa_seeks_only_the_components_that_are_not_fixed():
    V, W = mixtures()
    res = start(V[:, 1:], 3, model={"bterms": W[:, :1]})  # no sample is purely the fixed one
    assert worst_match(W, res.W) > NEAR


def test_spa_does_not_take_a_batch_for_a_component():
    V, W = mixtures()
    effect, batch = np.random.default_rng(1).gamma(1, 5, (60, 1)), np.repeat([0.0, 1], V.shape[1])
    res = start(np.hstack([V, V + effect]), model={"cterms": batch[:, None]})
    assert worst_match(np.hstack([W, effect]), res.W) > NEAR


def test_spa_does_not_make_a_sparse_target_dense():
    V = sp.random_array((20_000, 20_000), density=5e-4, rng=0) + sp.eye_array(20_000)
    tracemalloc.start()
    start(V)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 4  # a thirtieth of the dense matrix


@pytest.mark.parametrize("method", ["brunet", "lee", "nsNMF", "offset", "snmf/r", "semi"])
def test_other_methods_start_from_spa(method):
    V, _ = mixtures(noise=0.05)
    res = p.nmf(V, 4, method, "spa", maxIter=100)
    assert p.seeding(res) == "spa"
    assert p.evar(res, V) > 0.95


def test_spa_refuses_more_components_than_dimensions():
    with pytest.raises(p.NMFValueError, match="spa cannot start rank 4"):
        p.seed(mixtures()[0][:3], 4, "spa")
