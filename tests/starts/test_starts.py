import numpy as np
import pytest

import pynmfr as p
from tests.matrices import BASELINE, GROUPS, X, explained


def test_f10_nndsvd_at_rank_one_is_the_leading_singular_pair():
    U, s, Vt = np.linalg.svd(X)
    np.testing.assert_allclose(p.fitted(p.seed(X, 1, "nndsvd")), s[0] * np.outer(U[:, 0], Vt[0]))


@pytest.mark.parametrize("method", ["nndsvd", "ica"])
def test_f10_a_rank_that_the_start_cannot_reach_is_named(method):
    with pytest.raises(p.NMFValueError, match=f"{method} cannot start rank 9"):
        p.nmf(X.T, 9, seed=method)


@pytest.mark.parametrize("method", ["random", "nndsvd", "ica", lambda model, target: p.rnmf(model)])
def test_f1_no_start_overwrites_a_fixed_term(method):
    res = p.nmf("V ~ g + b", 2, seed=method, data={"V": X, "g": GROUPS, "b": BASELINE})
    np.testing.assert_array_equal(res.W[:, 2], BASELINE)
    np.testing.assert_array_equal(res.H[3], GROUPS == "a")


def test_f10_an_offset_fit_from_nndsvd_can_be_tracked():
    assert p.hasTrack(p.nmf(X, 2, "offset", seed="nndsvd", options="t"), 0)


@pytest.mark.parametrize("method", ["brunet", "lee"])
def test_f3_nndsvd_starts_tiny_data(method):
    assert explained(p.nmf(X * 1e-30, 3, method, seed="nndsvd"), X * 1e-30) > 0.9


def test_a_partial_start_is_completed_by_the_chosen_method():
    start = p.nmf(X, X[:, :3], seed="nndsvd", maxIter=0)
    np.testing.assert_array_equal(start.W, X[:, :3])
    np.testing.assert_array_equal(start.H, p.seed(X, 3, "nndsvd").H)


@pytest.mark.parametrize(
    ("seed", "message"),
    [
        (["nndsvd", {"densfy": "average"}], "Did you mean 'densify'"),
        (["nndsvd", {"densify": "all"}], "Unknown densify"),
        (lambda model, target: None, "must return a model"),
        (lambda model, target: model, "W of the start has a missing value"),
        (lambda model, target: p.rnmf(2, 50), "shape and rank"),
        (lambda model, target: p.rnmf(5, target), "shape and rank"),
    ],
)
def test_a_bad_start_is_refused(seed, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmf(X, 2, seed=seed)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fun": "cube"}, "Unknown fun"),
        ({"alg_typ": "serial"}, "Unknown alg_typ"),
        ({"alpha": 3}, "between 1 and 2"),
        ({"w_init": np.ones((2, 2))}, "2 x 2 matrix of full rank"),
        ({"w_init": np.eye(3)}, "2 x 2 matrix of full rank"),
    ],
)
def test_ica_checks_its_arguments(given, message):
    with pytest.raises(p.NMFError, match=message):
        p.seed(X, 2, "ica", **given)


@pytest.mark.parametrize("version", ["C", "R"])
def test_f10_w_init_stands_in_for_the_draws_of_ica(version):
    p.set_seed(1)
    given = p.seed(X, 3, "ica", ica_method=version, w_init=p.rnorm(9).reshape(3, 3).T)
    p.set_seed(1)
    np.testing.assert_array_equal(given.H, p.seed(X, 3, "ica", ica_method=version).H)
