"""What `converged` promises, and what a fit says when it cannot keep the promise."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import LABELLED, X, planted


def worst_cosine(A, B):
    return ((A * B).sum(axis=0) / np.linalg.norm(A, axis=0) / np.linalg.norm(B, axis=0)).min()


def cells(seed):
    """Counts in which weak programs sit beside strong ones, on genes scaled to unit variance."""
    draw = np.random.default_rng(seed)
    programs = draw.gamma(0.2, 1, (300, 6)) * [8, 4, 2, 1, 0.5, 0.3]
    counts = draw.poisson(0.1 + 0.1 * programs @ draw.gamma(0.3, 1, (6, 250)))
    return sp.csr_array(counts / counts.std(axis=1, keepdims=True))


def noisy(seed):
    draw = np.random.default_rng(seed)
    V = draw.random((200, 4)) @ draw.random((4, 50))
    return V * (1 + 0.1 * draw.standard_normal(V.shape))


@pytest.mark.parametrize("method", ["hals", "poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_carrying_on_from_a_converged_fit_changes_no_component(method, seed):
    for V, rank in (cells(seed), 6), (noisy(seed), 4):
        res = p.nmf(V, rank, method, seed=seed)
        further = p.nmf(V, res, method, stop=1000)
        assert res.converged
        assert worst_cosine(res.W, further.W) > 0.995
        assert worst_cosine(res.H.T, further.H.T) > 0.995


def test_components_that_wander_in_noise_do_not_prolong_a_run():
    draw = np.random.default_rng(1)
    programs = 0.3 * (draw.gamma(0.3, 1, (400, 3)) + 0.3)
    counts = draw.poisson(programs[:, draw.integers(3, size=8000)])
    V = counts / counts.std(axis=1, keepdims=True)
    res = p.nmf(V, 8, "hals", seed=1, tol=1e-4, maxIter=400)  # the five extra ones move for longer
    assert res.converged
    assert p.deviance(p.nmf(V, res, "hals", stop=500)) > (1 - 1e-4) * p.deviance(res)


def test_carrying_on_from_a_converged_semi_fit_changes_no_component():
    V = planted(80, 40, 3)[1] @ np.random.default_rng(0).normal(size=(3, 40))
    res = p.nmf(V, 3, "semi", seed=1, sparsity=0.1)
    assert res.converged
    assert worst_cosine(res.W, p.nmf(V, res, "semi", sparsity=0.1, stop=2000).W) > 0.999


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_single_precision_stops_where_double_does(method):
    single, double = (p.nmf(noisy(2), 4, method, seed=1, dtype=t) for t in ("float32", "float64"))
    assert single.converged
    assert abs(single.W - double.W).max() < 0.01 * double.W.max()


@pytest.mark.filterwarnings("ignore:.*still changing")
@pytest.mark.parametrize("method", ["hals", "poisson"])
@pytest.mark.parametrize("spike", [1e5, 1e8])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_one_huge_cell_is_not_taken_for_convergence(method, spike, dtype):
    V = noisy(0)[:60, :30]
    V[3, 4] = spike
    res = p.nmf(V, 5, method, seed=1, dtype=dtype)
    assert not res.converged or p.deviance(res) < 1.05 * p.deviance(p.nmf(V, res, method, stop=300))


@pytest.mark.parametrize(("seed", "spike"), [(2, 1e4), (10, 1e4), (14, 1e3)])
def test_a_component_that_drifts_beside_a_huge_cell_is_not_taken_for_converged(seed, spike):
    draw = np.random.default_rng(seed)
    V = draw.poisson(5 * (draw.gamma(1, 1, (120, 4)) @ draw.gamma(1, 1, (4, 40)))).astype(float)
    V[draw.integers(120), draw.integers(40)] = spike
    res = p.nmf(V, 5, "hals", seed=seed)
    assert res.converged
    assert worst_cosine(res.H.T, p.nmf(V, res, "hals", stop=2000).H.T) > 0.995


@pytest.mark.parametrize("method", ["hals", "poisson"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_an_exact_fit_converges(method, storage):
    _, W, H = planted(40, 30, 3)
    res = p.nmf(storage(W @ H), 3, method, seed=1)
    assert res.converged
    np.testing.assert_allclose(p.fitted(res), W @ H, atol=1e-4)


@pytest.mark.parametrize("method", ["hals", "poisson", "semi"])
def test_ending_at_a_limit_warns_unless_the_user_set_it(method):
    short = p.NMFStrategy("short", method)
    short.max_iter = 15
    with pytest.warns(p.NMFWarning, match="3 of 3 runs at maxIter, 15"):
        assert not p.nmf(X, 3, short, seed=1, nrun=3).converged
    assert not p.nmf(X, 3, method, seed=1, maxIter=15).converged


@pytest.mark.parametrize("several", [{}, {"nrun": 2}, {"nrun": 2, "options": "k"}])
def test_a_printed_fit_says_whether_it_converged(several):
    assert "Converged: yes" in repr(p.nmf(X, 2, seed=1, **several))
    assert "Converged: no" in repr(p.nmf(X, 2, seed=1, maxIter=5, **several))
    assert "Converged: no" in repr(p.nmf(X, 2, "hals", seed=1, stop=5, **several))


def test_a_fit_that_was_given_up_has_not_converged():
    with pytest.warns(p.NMFWarning, match="given up|all zero"):
        res = p.nmf(np.outer(range(1, 21), range(1, 11)), 6, "snmf/l", seed=1, beta=1e4)
    assert not res.converged


@pytest.mark.parametrize(
    ("method", "penalty"),
    [("hals", {"l1": 1e4}), ("semi", {"sparsity": 1e4}), ("pe-nmf", {"alpha": 1e4, "beta": 1e4})],
)
def test_components_that_a_penalty_killed_are_named(method, penalty):
    with pytest.warns(p.NMFWarning, match=f"all zero: [12].*Lower {next(iter(penalty))}"):
        p.nmf(LABELLED, 2, method, seed=1, **penalty)


@pytest.mark.parametrize("start", ["nndsvd", p.nmfModel(X[:, :2], X[:2])])
def test_a_consensus_of_runs_from_one_start_is_named(start):
    with pytest.warns(p.NMFWarning, match="All 3 runs had the same start"):
        p.nmf(X, 2, seed=start, nrun=3)
