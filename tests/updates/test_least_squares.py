import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

import pynmfr as p
from tests.matrices import GROUPS, LABELLED, X

A = X[:, :3]


@settings(max_examples=300)
@given(st.integers(1, 30), st.integers(1, 25), st.integers(0, 4), st.integers(0, 2**32))
def test_fcnnls_reaches_scipys_optimum_even_with_dependent_columns(n, rank, kind, seed):
    draw = np.random.default_rng(seed)
    x = draw.normal(size=(n, rank)) + seed % 2
    x = [
        x,
        x[:, draw.integers(rank, size=rank)],
        x * 10.0 ** draw.integers(-6, 6, rank),
        x.round(),
        x[:, :1] + 1e-4 * x,
    ][kind]
    y = draw.normal(size=(n, 5)) + x @ draw.random((rank, 5)) * (seed % 3)
    res = p.fcnnls(x, y)
    best = sum(np.sum((x @ nnls(x, column, maxiter=9999)[0] - column) ** 2) for column in y.T)
    assert (res.x >= 0).all()
    assert res.deviance <= best + 1e-10 * np.sum(y**2)


def test_f10_fcnnls_returns_a_solution_of_all_zeros():
    np.testing.assert_array_equal(p.fcnnls(A, -X[:, 0]).x, np.zeros((3, 1)))


def test_fcnnls_keeps_labels_and_refuses_what_it_cannot_solve():
    res = p.fcnnls(LABELLED.iloc[:, :3], LABELLED)
    assert (list(res.x.index), list(res.x.columns)) == (["s1", "s2", "s3"], list(LABELLED))
    with pytest.raises(p.NMFValueError, match="depend on each other"):
        p.fcnnls(A[:, [0, 0]], X, pseudo=False)
    with pytest.raises(p.NMFValueError, match="same rows"):
        p.fcnnls(A, X.T)


def test_f10_a_beta_that_is_too_large_for_snmf_is_named():
    with pytest.warns(p.NMFWarning, match="beta, 1e.06, or the rank is too large"):
        assert (p.nmf(np.outer(X[:, 0], X[0]), 3, "snmf/r", seed=1, beta=1e6).H >= 0).all()


@pytest.mark.parametrize("method", ["snmf/r", "snmf/l"])
def test_f11_the_objective_of_snmf_uses_the_resolved_eta(method):
    res = p.nmf(X, 3, method, seed=1, maxIter=20, options="t")
    sparse, small = (res.H, res.W) if method == "snmf/r" else (res.W.T, res.H)
    penalties = X.max() * np.sum(small**2) + 0.01 * np.sum(sparse.sum(axis=0) ** 2)
    expected = (np.sum((X - res.W @ res.H) ** 2) + penalties) / 2
    assert p.deviance(res) == pytest.approx(expected)
    assert p.deviance(res, X) == pytest.approx(expected)
    assert list(p.residuals(res, track=True).index) == [0, 20]


def test_f4_pe_nmf_reports_the_function_that_it_descends():
    res = p.nmf(X, 3, "pe-nmf", alpha=1, beta=0.5, seed=1, options="t1")
    overlap = res.W.T @ res.W
    expected = np.sum((X - res.W @ res.H) ** 2) / 2 + (overlap.sum() - overlap.trace()) / 2
    assert p.deviance(res) == pytest.approx(expected + 0.5 * res.H.sum())
    assert (np.diff(p.residuals(res, track=True)) < 1e-9).all()
    assert p.niter(p.nmf(X, 3, "pe-nmf", alpha=1, beta=0, seed=1)) > 10


def test_f10_ls_nmf_takes_its_documented_arguments():
    arguments = {"weight": 1, "seed": 1, "eps": 1e-8, "options": "t", "maxIter": 999}
    by_name, by_stop = (
        p.nmf(X, 3, "ls", **arguments, **{key: 1e-6}) for key in ("stationary_th", "stop")
    )
    assert p.niter(by_name) == p.niter(by_stop) < 999


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "ls-nmf"}, "needs the argument weight"),
        ({"method": "ls-nmf", "weight": np.arange(1, 9)}, "For one weight a sample"),
        ({"method": "ls-nmf", "weight": -X}, "weight has a negative value"),
        ({"method": "pe-nmf", "alpha": 1}, "needs the argument beta"),
        ({"method": "siNMF"}, "needs groups of samples"),
        ({"method": "snmf"}, "ambiguous: snmf/r, snmf/l"),
        ({"method": "snmf/r", "stop": 10}, "takes no stop"),
        ({"method": "snmf/r", "beta": 0}, "beta must be above 0"),
        ({"method": "snmf/r", "bi_conv": 1}, "bi_conv must be two numbers"),
    ],
)
def test_f13_each_algorithm_checks_its_own_arguments(arguments, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmf(X, 2, **arguments)


def test_f10_one_free_component_can_be_fitted_beside_fixed_terms():
    res = p.nmf("V ~ g", 1, data={"V": X, "g": GROUPS}, seed=1)
    assert p.predict(res).tolist() == [1] * 8
    assert p.cterms(res)["g"].tolist() == list(GROUPS)


def test_a_restart_of_snmf_is_recorded_and_repeatable():
    with pytest.warns(p.NMFWarning, match="died 10 times"):
        first, second = (p.nmf(X, 3, "snmf/r", seed=1, beta=2) for _ in range(2))
    assert p.misc(first)["restarts"] == 10
    assert p.nmf_equal(first, second)


def test_deviance_takes_the_result_of_fcnnls():
    assert p.deviance(p.fcnnls([[1, 0], [0, 1]], [3, -2])) == 4


def test_f15_fcnnls_stays_non_negative_with_more_columns_than_rows():
    p.set_seed(78)
    x, y = p.rmatrix(5, 8), p.rmatrix(5, 3)
    res = p.fcnnls(x, y)
    assert res.x.min() == 0
    assert res.deviance == pytest.approx(sum(nnls(x, column)[1] ** 2 for column in y.T))


def test_a_bound_on_small_coefficients_is_refused_with_its_replacement():
    with pytest.raises(p.NMFValueError, match=r"eps must be 0.*np\.where"):
        p.fcnnls([[1.0]], [1.0], eps=0.1)


def test_fcnnls_takes_the_largest_doubles():
    np.testing.assert_allclose(p.fcnnls([[1.5e308]], [3e307]).x, [[0.2]])


def test_afhals_refuses_a_result_that_overflows_and_writes_nothing():
    w0 = np.ones((1, 1))
    with pytest.raises(ValueError, match="overflowed"):
        p.afhals([[1e300]], [[1e-300]], w0, inplace=True)
    assert w0 == 1
