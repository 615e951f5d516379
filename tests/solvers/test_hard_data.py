"""Data on which R's multiplicative updates fail (F2, F3), and that they must descend."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.special import kl_div

import pynmfr as p
from tests.matrices import X, explained
from tests.solvers.catalogue import needs

METHODS = ["brunet", "KL", "lee", "Frobenius", "nsNMF", "offset"]


@pytest.mark.parametrize("method", METHODS)
def test_f2_block_diagonal_data_are_split_into_their_blocks(method):
    V = np.kron(np.eye(2), [[1, 3], [2, 4]])
    together = p.consensus(p.nmf(V, 2, method, seed=1, nrun=3, options="k").best)
    np.testing.assert_array_equal(together, np.kron(np.eye(2), np.ones((2, 2))))


@pytest.mark.parametrize("method", ["brunet", "KL", "nsNMF"])
def test_f2_an_empty_sample_is_named_once_and_gets_no_loadings(method):
    with pytest.warns(p.NMFWarning, match="all zero.*: 8") as caught:
        res = p.nmf(np.column_stack([X, np.zeros(12)]), 2, method, seed=1, nrun=3)
    assert [warning.filename for warning in caught] == [__file__]
    assert res.H[:, -1].max() <= np.finfo(float).eps


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("density", [0.005, 0])
def test_f2_very_sparse_data_fit(method, density):
    V = 5.0 * (np.random.default_rng(0).random((200, 60)) < density)
    start, end = (p.nmf(V, 3, method, seed=1, maxIter=count) for count in (2, 2000))
    assert p.deviance(end) <= p.deviance(start) + 1e-9
    assert np.abs(p.fitted(end)[V.sum(axis=1) == 0]).max() < 1e-6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-3, 1e-5, 1e-12, 1e-60, 1e60])
@pytest.mark.parametrize("rank", [1, 3])
def test_f3_the_scale_of_the_data_does_not_spoil_the_fit(method, scale, rank):
    best, scaled = (p.nmf(X * s, rank, method, seed=1, nrun=4) for s in (1, scale))
    assert explained(scaled, X * scale) == pytest.approx(explained(best, X), abs=0.005)


@pytest.mark.parametrize("scale", [1e-300, 1e150, 1e300])
def test_f3_a_scale_out_of_range_is_named(scale):
    with pytest.raises(p.NMFValueError, match="scale of x is out of range"):
        p.nmf(X * scale, 2, "lee", seed=1)


def test_f6_a_non_finite_objective_is_a_failure():
    start = p.nmfModel(np.full((12, 2), 1e200), np.full((2, 8), 1e200))
    with pytest.raises(p.NMFValueError, match="not finite"):
        p.nmf(X, start, "Frobenius")


@pytest.mark.parametrize(
    ("method", "arguments"), [("brunet", {}), ("lee", {"rescale": False}), ("offset", {})]
)
def test_the_objective_never_rises(method, arguments):
    track = p.residuals(p.nmf(X, 3, method, seed=2, options="t1", **arguments), track=True)
    assert (np.diff(track) <= 1e-9).all()


def test_the_divergence_is_scipys_over_the_whole_range_of_ratios():
    V = np.append(0, np.logspace(-60, 60, 999))[None]
    for cell in [*V[0, ::37], 1.0]:
        found = p.deviance(p.nmfModel([[1.3]], [[1]]), [[cell]], "KL")
        assert found == pytest.approx(kl_div(cell, 1.3), rel=1e-14)
    assert p.deviance(p.nmfModel([[0]], [[1]]), [[1]], "KL") == np.inf


@pytest.mark.parametrize("method", ["brunet", "nsNMF", "poisson"])
def test_f2_the_zeros_of_nndsvd_leave_no_block_unfitted(method):
    V = np.kron(np.eye(3), [[1, 3], [2, 4]]) * np.arange(1, 7)
    assert (p.fitted(p.nmf(V, 2, method, seed="nndsvd", maxIter=5))[V > 0] > 0).all()


def test_f2_an_empty_sample_among_small_values_gets_no_loadings():
    with pytest.warns(p.NMFWarning):
        res = p.nmf(np.column_stack([X, np.zeros(12)]) / 1000, 2, "lee", seed=1)
    assert not res.H[:, -1].any()
    assert np.isfinite(p.summary(res)["silhouette.coef"])


@pytest.mark.parametrize(
    ("scale", "arguments"),
    [
        (1e-12, {"method": "pe-nmf", "alpha": 0, "beta": 0}),
        (1, {"method": "ls-nmf", "weight": 1e-10}),
        (1e-12, {"method": "ls-nmf", "weight": 1e-10}),
        (1e-40, {"method": "hals"}),
        (1e-40, {"method": "poisson"}),
        (1e40, {"method": "semi"}),
    ],
)
def test_f3_extreme_scales_do_not_spoil_the_fits_of_any_kind_of_algorithm(scale, arguments):
    assert explained(p.nmf(X * scale, 3, seed=1, nrun=3, **arguments), X * scale) > 0.935


@pytest.mark.parametrize("scale", [1e-8, 1e-20, 1e-60])
@pytest.mark.parametrize("rank", [8, 20])
@pytest.mark.filterwarnings("ignore:The rank")
def test_semi_with_spare_components_fits_small_data(scale, rank):
    assert explained(p.nmf(X * scale, rank, "semi", seed=1), X * scale) > 0.99


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", [m for m in p.nmfAlgorithm() if m != "siNMF"])
def test_degenerate_targets_give_fits_that_beat_zero_and_pickle(method):
    shapes = [[2.0]], X[:1], X[:, :1], np.ones((6, 5)), X[:, [0, 0, 1, 1]], X[::-2, ::-1]
    for V, rank in itertools.product(map(np.asarray, shapes), (1, 3)):
        res = p.nmf(V, method=method, seed=1, maxIter=25, **needs(method, V, rank))
        assert np.sum((p.fitted(res) - V) ** 2) < np.sum(V**2)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(res)).H, res.H)
