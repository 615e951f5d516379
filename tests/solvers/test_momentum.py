"""The lift of small loadings, which the steps with momentum share."""

import numpy as np
import pytest

import pynmfr as p
from tests.matrices import planted

METHODS = [("poisson", {}), ("beta", {"beta": 0.5}), ("beta", {"beta": 1.5})]
KEPT = np.arange(30) % 5 != np.arange(3)[:, None]


@pytest.mark.parametrize(("method", "own"), METHODS)
def test_loadings_that_start_at_zero_come_back(method, own):
    _, W, H = planted(40, 30, 3)
    W, H = W + 0.1, H + 0.1
    start = p.nmfModel(W, np.where(KEPT, H, 0))
    res = p.nmf(W @ H, start, method, **own)
    np.testing.assert_allclose(p.fitted(res), W @ H, rtol=0.02)


@pytest.mark.parametrize(("method", "own"), METHODS)
def test_an_exact_start_with_zero_loadings_is_left_as_it_is(method, own):
    _, W, H = planted(40, 30, 3)
    W, H = W + 0.1, np.where(KEPT, H + 0.1, 0)
    res = p.nmf(W @ H, p.nmfModel(W, H), method, stop=20, **own)
    np.testing.assert_allclose(p.fitted(res), W @ H, rtol=1e-8)
