"""The chain draws from the posterior that integration gives."""

import itertools

import numpy as np
import pytest
from scipy.stats import fisk, nbinom

from pynmfr.kernels.jumps import DRAWS_A_TURN, Chains, advance
from pynmfr.kernels.newton_any_loss import Problem
from pynmfr.kernels.program import Program, Stage
from pynmfr.kernels.sparse import Rows

W = np.array([[6, 3, 1, 0, 0], [4, 3, 2, 1, 0], [0, 1, 2, 3, 4]]).T / 10
ODDS, TYPICAL, SWEEPS = np.array([1.0, 0.3, 0.02]), np.array([8.0, 5, 12]), 200_000


def by_integration(counts, size):
    """Return each component's probability and mean, on a grid of the prior's logarithm."""
    logs, width = np.linspace(-5, 6, 45, retstep=True)
    grid = np.exp(logs)
    narrow, broad = (fisk.pdf(grid, shape, 0, TYPICAL[:, None]) for shape in (2, 1))
    priors = ODDS[:, None] * (0.8 * narrow + 0.2 * broad) * grid * width
    places = np.array(list(itertools.product(range(len(grid) + 1), repeat=3)))
    amounts = np.append(0, grid)[places]
    weights = np.prod([np.append(1, prior)[places[:, k]] for k, prior in enumerate(priors)], 0)
    weights *= nbinom.pmf(counts, size, size / (size + amounts @ W.T + 0.1 / 5)).prod(axis=1)
    return np.average(amounts > 0, 0, weights), np.average(amounts, 0, weights)


@pytest.mark.parametrize(("counts", "size"), [([14, 9, 4, 2, 1], 1e6), ([20, 3, 5, 0, 1], 3.0)])
def test_the_chains_draws_have_the_probabilities_and_means_of_the_posterior(counts, size):
    basis = np.ascontiguousarray(np.pad(W, [(0, 0), (0, 5)]))
    problem = Problem(Rows.of_dense(np.array([counts], float)), basis, np.zeros(3), None)
    uniform = np.random.default_rng(1).random(SWEEPS * 3 * DRAWS_A_TURN)
    start, draws = np.full((3, 1), 10.0), np.empty((SWEEPS, 3, 1))
    settings = ODDS[:, None], TYPICAL[:, None], np.array([size]), np.array([0]), uniform
    Program(Stage([advance(problem, Chains(start.copy(), start, *settings), draws)])).run()
    probability, mean = by_integration(counts, size)
    np.testing.assert_allclose((draws > 0).mean(axis=(0, 2)), probability, atol=0.015)
    np.testing.assert_allclose(draws.mean(axis=(0, 2)), mean, atol=0.4)
