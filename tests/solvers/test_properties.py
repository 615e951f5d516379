"""What holds for every registered algorithm."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pynmfr as p
from tests.matrices import BASELINE, GROUPS, X, explained
from tests.solvers.catalogue import METHODS, needs

pytestmark = [
    pytest.mark.parametrize("method", METHODS),
    pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning"),
]


@st.composite
def problems(draw):
    n, columns = draw(st.integers(1, 40)), draw(st.integers(2, 40))
    random = np.random.default_rng(draw(st.integers(0, 2**32))).random
    V = 10 * random((n, columns)) * (random((n, columns)) < draw(st.sampled_from([0.3, 1])))
    V[0, :2] += 1
    return V, draw(st.integers(1, min(n, columns, 4))), draw(st.integers(0, 2**31 - 1))


@given(problems())
def test_a_fit_is_finite_repeatable_and_leaves_its_input(method, problem):
    V, rank, seed = problem
    before, arguments = V.copy(), needs(method, V, rank) | {"seed": seed, "maxIter": 12}
    res = p.nmf(V, method=method, **arguments)
    assert res.shape[:2] == V.shape
    assert np.isfinite(p.fitted(res)).all()
    assert (res.W >= 0).all()
    assert (res.H >= 0).all() or p.nmfAlgorithm(method).mixed
    np.testing.assert_array_equal(V, before)
    again = p.nmf(np.asfortranarray(V), method=method, **arguments)
    np.testing.assert_allclose(again.H, res.H, rtol=1e-9, atol=1e-12)


@given(problems())
def test_the_reported_objective_is_that_of_the_returned_model(method, problem):
    V, rank, seed = problem
    res = p.nmf(V, method=method, seed=seed, maxIter=7, **needs(method, V, rank))
    assert p.deviance(res, V) == pytest.approx(p.deviance(res), rel=1e-9, abs=1e-9)


@given(problems())
def test_tracking_does_not_change_the_fit(method, problem):
    V, rank, seed = problem
    arguments = needs(method, V, rank) | {"method": method, "seed": seed, "maxIter": 23}
    np.testing.assert_array_equal(p.nmf(V, options="t3", **arguments).H, p.nmf(V, **arguments).H)


def test_the_number_of_workers_never_changes_a_result(method):
    arguments = needs(method, X, 3) | {"method": method, "seed": 1, "nrun": 9, "maxIter": 40}
    alone, together = (p.nmf(X, options=options, **arguments) for options in ("-p", "p4"))
    np.testing.assert_array_equal(together.W, alone.W)
    np.testing.assert_array_equal(p.consensus(together), p.consensus(alone))


@pytest.mark.parametrize("shape", [(2100, 400), (400, 2100)])
def test_the_number_of_threads_inside_one_large_run_never_changes_a_result(method, shape):
    V = np.random.default_rng(0).random(shape) * 3
    arguments = needs(method, V, 3) | {"method": method, "seed": 1, "maxIter": 4}
    alone, together = (p.nmf(V, options=options, **arguments) for options in ("-p", "p4"))
    np.testing.assert_array_equal(together.W, alone.W)
    assert p.deviance(together) == p.deviance(alone)


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_f1_a_fixed_term_stays_exactly_fixed_or_is_refused(method, scale):
    cls = p.nmfAlgorithm(method).model
    blank = p.nmfModel(2, X, model=cls, bterms={"b": BASELINE}, cterms={"g": GROUPS})
    arguments = needs(method, X, 2) | {"rank": blank, "method": method, "seed": 1, "maxIter": 30}
    if "fixed terms" not in p.nmfAlgorithm(method).supports:
        with pytest.raises(p.NMFValueError, match="does not support fixed terms"):
            p.nmf(X * scale, **arguments)
        return
    res = p.nmf(X * scale, **arguments)
    np.testing.assert_array_equal(res.W[:, 2], BASELINE)
    np.testing.assert_array_equal(res.H[3:], [GROUPS == "a", GROUPS == "b"])


def test_f2_an_empty_row_gets_no_loadings(method):
    V = np.vstack([X, np.zeros(8)])
    res = p.nmf(V, method=method, seed=1, **needs(method, V, 2))
    assert np.abs(res.W[-1]).max() < 1e-9 * res.W.max()
    assert explained(res, V) > 0.8


def test_a_fit_survives_pickling(method):
    res = p.nmf(X, method=method, seed=1, nrun=2, maxIter=3, **needs(method, X, 2))
    back = pickle.loads(pickle.dumps(res))
    np.testing.assert_array_equal(p.fitted(back), p.fitted(res))
    assert repr(back) == repr(res)
