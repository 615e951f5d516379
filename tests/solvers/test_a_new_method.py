"""A penalised KL method, written as the manual describes, gets all the rest from its loss."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import kl_div

import pynmfr as p
from pynmfr.data import stored
from pynmfr.solvers import EVERYTHING, KL, Solver, elastic_net
from tests.matrices import planted
from tests.solvers import prior


def update(run):
    return [KL.step(run, run.H, run.W, ahead=True), KL.step(run, run.W, run.H, ahead=True)]


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", 0)
    p.setNMFMethod("sparse-KL", Solver(KL, update, elastic_net, EVERYTHING))
    yield
    p.removeNMFMethod("sparse-KL")


V = np.random.default_rng(0).poisson(8 * planted(60, 30, 3)[0]).astype(float)
MISSING = np.random.default_rng(1).random(V.shape) < 0.1
CALL = {"method": "sparse-KL", "seed": 1, "l1": 2, "l2": 0.5}
STORAGES = {
    "dense": lambda _: V,
    "sparse": lambda _: sp.csr_array(V),
    "missing": lambda _: np.where(MISSING, np.nan, V),
    "streamed": lambda folder: np.save(folder / "V.npy", V) or np.load(folder / "V.npy", "r"),
}


@pytest.mark.parametrize("storage", STORAGES)
def test_a_users_compiled_method_fits_projects_and_cross_validates_by_its_own_objective(
    storage, tmp_path
):
    x, seen = STORAGES[storage](tmp_path), ~MISSING | (storage != "missing")
    res = p.nmf(x, 3, na_rm=storage == "missing", stop=3000, **CALL)
    W, H = res.W, res.H
    penalty = sum(2 * X.sum() + 0.25 * (X**2).sum() for X in (W, H))
    assert res.loss == "KL"
    assert p.deviance(res) == pytest.approx(kl_div(V, W @ H)[seen].sum() + penalty)
    assert p.deviance(res, x) == pytest.approx(p.deviance(res))

    def unmet(H, slopes):
        return np.abs(np.minimum(H, W.T @ slopes + 2 + 0.5 * H)).max()

    def variance(mean):
        return mean + 1e-300  # a cell of zero may be fitted as exactly zero

    pull, cost = prior.slopes_of_a_fit(res, V, seen, variance)
    assert unmet(H, cost - pull) < 0.05
    (guesses, weights), H = prior.of_new_samples(res, V, seen, variance), p.project(res, x)
    assert unmet(H, seen * (1 - V / variance(W @ H)) + weights * (W @ H - guesses)) < 1e-8
    errors = p.nmfCrossValidate(x, [1, 3], na_rm=True, repeats=1, **CALL)
    assert (errors.metric, errors.best) == ("KL", 3)


def test_a_method_supports_only_what_it_declares(tmp_path):
    plain = p.NMFStrategy("plain", Solver(KL, update))
    with pytest.raises(p.NMFValueError, match="does not support a sparse target"):
        p.nmf(sp.csr_array(V), 3, plain)
    read_whole = p.nmf(STORAGES["streamed"](tmp_path), 3, plain, seed=1, stop=9, dtype="float32")
    np.testing.assert_array_equal(read_whole.W, p.nmf(V, 3, seed=1, stop=9).W)


def test_a_fit_whose_method_is_no_longer_registered_is_not_projected_without_its_penalty():
    res = p.nmf(V, 3, stop=5, **CALL)
    p.removeNMFMethod("sparse-KL")
    with pytest.raises(p.NMFValueError, match="'sparse-KL', which is not registered"):
        p.project(res, V)
