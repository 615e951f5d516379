import numpy as np
import pytest
from sklearn.decomposition import NMF

import pynmfr as p
from tests.matrices import planted

pytestmark = [
    pytest.mark.parametrize("depth", [0.15, 30], ids=["sparse counts", "dense counts"]),
    pytest.mark.filterwarnings("ignore:These samples are all zero"),
]


def counts(depth):
    V = planted(300, 200, 3)[0]
    return np.random.default_rng(0).poisson(depth * V / V.mean())


def test_poisson_ends_where_the_conditions_for_a_minimum_hold(depth):
    V = counts(depth)
    res = p.nmf(V, 3, "poisson", seed=1, stop=10_000)
    W, H = res.W / res.W.sum(axis=0), res.H * res.W.sum(axis=0)[:, None]
    excess = 1 - np.divide(V, W @ H, out=np.zeros(V.shape), where=V > 0)
    for factor, slope in (H / H.mean(), W.T @ excess), (W / W.mean(), excess @ H.T / H.sum(axis=1)):
        assert np.abs(np.minimum(factor, slope)).max() < 1e-4


def test_poisson_with_its_defaults_reaches_the_loss_of_scikit_learn(depth):
    V = counts(depth)
    theirs = NMF(
        3, solver="mu", beta_loss="kullback-leibler", tol=1e-7, max_iter=3000, random_state=0
    )
    assert (
        p.deviance(p.nmf(V, 3, "poisson", seed=1))
        < 1.001 * theirs.fit(V).reconstruction_err_ ** 2 / 2
    )


def test_one_huge_count_does_not_flatten_the_start(depth):
    V = counts(depth)
    V[0, 0] = 10**5
    assert p.deviance(p.nmf(V, 3, "poisson", seed=1)) < 1.01 * p.deviance(
        p.nmf(V, 3, seed=1, stop=2000)
    )
