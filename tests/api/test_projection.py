import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls

import pynmfr as p
from tests.matrices import LABELLED, X, planted
from tests.solvers.catalogue import METHODS, needs

NEW = np.random.default_rng(0).random((12, 40)) ** 3 * 9


@pytest.mark.parametrize("method", [method for method in METHODS if "siNMF" not in method])
def test_the_training_samples_project_near_their_own_fit(method):
    V = planted(40, 30, 3)[0] * 5
    res = p.nmf(V, method=method, seed=1, **needs(method, V, 3))
    np.testing.assert_allclose(
        p.fitted(res, H=p.project(res, V)), p.fitted(res), atol=0.02 * V.max()
    )


@pytest.mark.parametrize("method", ["lee", "offset"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("holes", [0, 0.3])
def test_least_squares_projection_is_scipys_nnls(method, form, holes):
    res, seen = p.nmf(X, 3, method, seed=1), p.rmatrix(NEW) > holes
    baseline = np.zeros(12) if method == "lee" else p.offset(res)
    expected = np.array(
        [nnls(res.W[m], (v - baseline)[m])[0] for v, m in zip(NEW.T, seen.T, strict=True)]
    ).T
    found = p.project(res, form(np.where(seen, NEW, np.nan)), na_rm=True)
    np.testing.assert_allclose(found, expected, atol=1e-7 * expected.max())


@pytest.mark.parametrize("method", ["brunet", "nsNMF", "poisson"])
@pytest.mark.parametrize("holes", [0, 0.3])
def test_divergence_projection_meets_the_conditions_for_a_minimum(method, holes):
    res, seen = p.nmf(X, 3, method, seed=1), p.rmatrix(NEW) > holes
    H = p.project(res, np.where(seen, NEW, np.nan), na_rm=True)
    W = res.W @ res.smoothing() if method == "nsNMF" else res.W
    slope = W.T @ (seen * (1 - NEW / (W @ H))) / W.sum(axis=0)[:, None]
    assert np.abs(np.minimum(H / H.mean(), slope)).max() < 1e-8


def test_the_fits_penalty_applies_to_new_samples():
    res = p.nmf(X, 3, "hals", seed=1, l1=(0, 2), l2=(1, 3))
    H = p.project(res, NEW)
    assert np.abs(np.minimum(H, res.W.T @ (res.W @ H - NEW) + 2 + 3 * H)).max() < 1e-9


def test_semi_projects_without_a_sign():
    res = p.nmf(X - 3, 3, "semi", seed=1, maxIter=100)
    np.testing.assert_allclose(
        p.project(res, NEW - 3), np.linalg.pinv(res.W) @ (NEW - 3), atol=1e-9
    )


def test_features_are_matched_by_name():
    res = p.nmf(LABELLED, 3, seed=1)
    shuffled = pd.concat([LABELLED.iloc[::-1], LABELLED.iloc[:2].set_axis(["other", "other"])])
    expected = p.project(res, LABELLED)
    pd.testing.assert_frame_equal(p.project(res, shuffled), expected)
    pd.testing.assert_frame_equal(p.project(res, shuffled["s2"]), expected[["s2"]])
    assert list(expected.index) == [1, 2, 3]


@pytest.mark.parametrize(
    ("newdata", "message"),
    [
        (LABELLED.drop(["g3", "g9"]), "lacks 2 of the fit's 12 features: 'g3', 'g9'"),
        (pd.concat([LABELLED, LABELLED.iloc[:1]]), "'g1' repeats"),
        (X[:5], "5 rows for 12 features"),
        (-LABELLED, "negative value"),
    ],
)
def test_data_that_cannot_be_projected_are_refused(newdata, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.project(p.nmf(LABELLED, 2, seed=1), newdata)


def test_an_empty_sample_projects_to_zero():
    for method in "brunet", "lee":
        assert not p.project(p.nmf(X, 2, method, seed=1), np.zeros(12)).any()
