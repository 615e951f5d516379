"""Kernels and values that `pynmfr compile` does not reach, so that the bounds check sees them."""

import numpy as np
import pytest

import pynmfr as p
from pynmfr.kernels.factor import copy_transposed
from pynmfr.kernels.sweep import apply
from pynmfr.solvers.losses.beta import BetaDivergence


@pytest.mark.parametrize("shape", [(9, 601), (601, 9), (64, 128)])
def test_a_large_matrix_is_transposed_up_to_its_edges(shape):
    X = np.random.default_rng(0).random(shape)
    copy_transposed(X, out := np.zeros(shape[::-1]))
    np.testing.assert_array_equal(out, X.T)


@pytest.mark.parametrize(("items", "replace"), [(10, False), (10, True), (1000, True)])
def test_a_weighted_sample_holds_just_the_items_of_positive_weight(items, replace):
    weights = np.arange(items) % 2
    p.set_seed(1)
    drawn = p.sample(np.arange(items), 40 * items if replace else items // 2, replace, weights)
    np.testing.assert_array_equal(np.unique(drawn), np.flatnonzero(weights))


def test_the_beta_divergence_of_a_cell_whose_power_underflows_is_that_of_zero():
    loss = apply(BetaDivergence(1.9).of_cells, np.array([1e-170]), np.array([2.0]))
    np.testing.assert_allclose(loss, 2**1.9 / 1.9, rtol=1e-14)
