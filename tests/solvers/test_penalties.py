"""Penalties and constraints that a user writes: lowered under every loss, or refused."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.solvers import EUCLIDEAN, EVERYTHING, KL, Penalty, Scaling, Solver, Terms
from tests.matrices import counts

V = counts(30, 24, 3, level=20)[0] + 1
CHAIN = np.eye(24, k=1) + np.eye(24, k=-1)
LAPLACIAN = np.diag(CHAIN.sum(axis=0)) - CHAIN
MIXED = np.array([[2.0, -1, 0.5], [-1, 2, 0], [0.5, 0, 1]]) / 5
# Each method with its arguments, and the variance of the noise that its loss suits.
METHODS = {
    "hals": ({}, lambda f: f**0),
    "poisson": ({}, lambda f: f),
    "negbin": ({"size": 50}, lambda f: f + f * f / 50),
    "beta": ({"beta": 0.5}, lambda f: f**1.5),
}


class Smooth(Penalty):
    def value(self, X):
        return np.trace(X @ LAPLACIAN @ X.T) / 2

    def bound(self, X):
        diagonal = 2 * LAPLACIAN.diagonal()
        return Terms(X @ LAPLACIAN - diagonal * X, diagonal)


class OfMixedSigns(Penalty):
    def value(self, X):
        return np.trace(X.T @ MIXED @ X) / 2

    def bound(self, X):
        return Terms(quadratic=MIXED)


class Shares(Penalty):
    """The method of multipliers."""

    scaling, multipliers, stiffness = Scaling.CONSTRAINED, 0.0, 0.0

    def prepare(self, run, X):
        self.stiffness = (V * V / run.loss.variance(V)).sum(axis=0).mean()

    def value(self, X):
        return 0.0

    def bound(self, X):
        return Terms(self.multipliers - self.stiffness, None, np.full((3, 3), self.stiffness))

    def enforce(self, X):
        self.multipliers = self.multipliers + self.stiffness * (X.sum(axis=0) - 1) / 2
        X /= X.sum(axis=0)


SLOPES = {
    Smooth: lambda H: H @ LAPLACIAN,
    OfMixedSigns: lambda H: MIXED @ H,
    lambda: Smooth() + OfMixedSigns() + Penalty(l1=0.1): lambda H: H @ LAPLACIAN + MIXED @ H + 0.1,
}


@pytest.fixture
def with_penalties():
    def register(method, penalties):
        solver = p.nmfAlgorithm(method).solver
        p.setNMFMethod("mine", Solver(solver.loss, solver.update, penalties, solver.supports))
        return "mine"

    yield register
    p.removeNMFMethod("mine")


def slope_and_cost(method, W, H):
    variance = METHODS[method][1](W @ H)
    return W.T @ ((W @ H - V) / variance), W.T @ (W @ H / variance)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("penalty", SLOPES, ids=["smooth", "mixed signs", "a sum"])
@pytest.mark.parametrize("method", METHODS)
def test_a_subclass_of_penalty_is_lowered_by_the_fit_and_by_project(
    method, penalty, form, with_penalties
):
    name, own = with_penalties(method, lambda: (Penalty(l2=1), penalty())), METHODS[method][0]
    res = p.nmf(form(V), 3, name, seed=1, stop=1500, **own)
    plain = p.deviance(p.nmf(V, res.fit, method, maxIter=0, **own))
    assert p.deviance(res) == pytest.approx(plain + (res.W**2).sum() / 2 + penalty().value(res.H))
    for H, tolerance in (res.H, 2e-3), (p.project(res, form(V)), 1e-5):
        slope, cost = slope_and_cost(method, res.W, H)
        unmet = np.minimum((slope + SLOPES[penalty](H)) / cost, H / H.mean())
        assert np.abs(unmet).max() < tolerance


@pytest.mark.parametrize("method", METHODS)
def test_a_constraint_holds_and_the_fit_is_the_best_under_it(method, with_penalties):
    name = with_penalties(method, lambda: (Penalty(), Shares()))
    res = p.nmf(V, 3, name, seed=1, stop=1500, **METHODS[method][0])
    for H, tolerance in (res.H, 5e-3), (p.project(res, V), 1e-5):
        slope, cost = slope_and_cost(method, res.W, H)
        np.testing.assert_allclose(H.sum(axis=0), 1)
        # No move from one component to another may help.
        unmet = np.minimum((slope - (slope * H).sum(axis=0)) / cost, H)
        assert np.abs(unmet).max() < tolerance


def test_a_penalty_with_a_value_alone_is_refused(with_penalties):
    class Reported(Penalty):
        def value(self, X):
            return X.sum()

    with pytest.raises(p.NMFTypeError, match="No step can lower Reported"):
        p.nmf(V, 3, with_penalties("hals", lambda: (Penalty(), Reported())))


def test_a_penalty_that_no_step_asks_for_is_refused():
    def only_w(run):
        return KL.step(run, run.W, run.H, ahead=False)

    solver = Solver(KL, only_w, lambda: (Penalty(), Smooth()), EVERYTHING)
    with pytest.raises(p.NMFValueError, match="cannot honour a penalty on H"):
        p.nmf(V, 3, p.NMFStrategy("only W", solver))


def test_a_signed_factor_is_refused_by_steps_that_keep_it_non_negative():
    solver = Solver(
        EUCLIDEAN, p.nmfAlgorithm("hals").solver.update, lambda: (Penalty(), Penalty(signed=True))
    )
    with pytest.raises(p.NMFValueError, match="none can be signed"):
        p.nmf(V, 3, p.NMFStrategy("signed", solver))
