import numpy as np

import pynmfr as p
from pynmfr.ranks.narrowing import narrowed

DRAW = np.random.default_rng(0)
W = DRAW.dirichlet(np.ones(30), 3).T
W[:, 0] = (W[:, 0] + W[:, 1]) / 2  # so that some of the second can be taken out of the first
H = (DRAW.random((3, 200)) < 0.4) * DRAW.lognormal(12, 1, (3, 200))
WIDER = np.array([[1, 0, 0], [-0.4, 1, 0], [0, 0, 1]])


def test_a_share_that_was_taken_out_of_a_component_comes_back():
    wide = p.nmfModel(W @ WIDER, np.linalg.solve(WIDER, H))
    found = narrowed(wide)
    np.testing.assert_allclose(found.w / found.w.sum(axis=0), W, atol=1e-4)
    assert np.abs(found.fitted() - wide.fitted()).max() < 1e-3 * wide.fitted().max()


def test_a_background_is_not_mixed_into_the_others():
    model = p.nmfModel(W[:, 1:], np.vstack([H[1], H[1].max() + H[2]]))
    np.testing.assert_allclose(narrowed(model).w[:, 0], W[:, 1])


def test_a_fixed_component_stays_as_it_is():
    wide = p.nmfModel(W @ WIDER, np.linalg.solve(WIDER, H), ibterms=[0])
    np.testing.assert_array_equal(narrowed(wide).w[:, 0], wide.w[:, 0])
