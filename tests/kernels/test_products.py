"""Every way of forming a product, against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from pynmfr.kernels.estimates import estimates_at
from pynmfr.kernels.factor import STRIP, strip
from pynmfr.kernels.jit import block_kernel, loop
from pynmfr.kernels.program import Program
from pynmfr.kernels.sweep import bind, over_fitted, product_for, step, times_fitted
from pynmfr.target.target import Target

STORAGES = {
    "dense": (np.asarray, None, 1e-13),
    "single": (np.asarray, "float32", 1e-5),
    "sparse": (sp.csr_array, None, 1e-13),
    "sparse and single": (sp.csr_array, "float32", 1e-5),
}
shapes = st.tuples(*[st.sampled_from([1, 3, 4, 31, 33, 130, 700])] * 2)


def problem(storage, shape, rank):
    draw = np.random.default_rng(rank).random
    V, W, H = draw(shape) * (draw(shape) < 0.6), draw((shape[0], rank)), draw((rank, shape[1]))
    V[0, 0] = 1
    convert, dtype, tolerance = STORAGES[storage]
    return Target(convert(V), dtype=dtype), V, W + 0.1, H + 0.1, tolerance


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("operand", [None, over_fitted, times_fitted])
@given(shapes, st.sampled_from([1, 2, 3, 7, 8, 15, 16, 71, 135]))
def test_the_products_of_v_with_either_factor_equal_numpys(storage, operand, shape, rank):
    target, V, w, h, tolerance = problem(storage, shape, rank)
    (W, H), Q = target.factors(w, h), operand(V, w @ h) if operand else V
    for X, Y, expected in (W, H, h @ Q.T), (H, W, w.T @ Q):
        product = product_for(target.storage, X, Y, operand)
        for _ in range(2):  # nothing is left over from the first time
            np.testing.assert_allclose(product.now()[:, : X.length], expected, tolerance)


@pytest.mark.parametrize("first", [0, 1e-300, 1e-75, 1e-65, 1e65])
@pytest.mark.parametrize("items", [slice(None), slice(5, 6)])
def test_a_first_component_of_any_size_leaves_the_products_exact(first, items):
    target, V, w, h, tolerance = problem("dense", (301, 33), 4)
    w[items, 0] = h[0, items] = first
    W, H = target.factors(w, h)
    for X, Y, expected in (W, H, h @ (V / (w @ h)).T), (H, W, w.T @ (V / (w @ h))):
        product = product_for(target.storage, X, Y, over_fitted).now()
        np.testing.assert_allclose(product[:, : X.length], expected, tolerance)


def two_terms(shift, cells, fitted):
    return cells / (fitted + shift), fitted * shift


@block_kernel
def _ratio_of_products(block, X, above, below):
    for k in loop(X.shape[0]):
        for i in loop(block.first, block.last, STRIP):
            X[k, i] = strip(above, k, i) / (strip(below, k, i) + 1)


@pytest.mark.parametrize("storage", ["dense", "single"])
@given(shapes, st.sampled_from([2, 5, 16]), st.floats(0.1, 10))
def test_a_step_can_take_two_products_with_a_parameter_from_one_pass(storage, shape, rank, shift):
    target, V, w, h, tolerance = problem(storage, shape, rank)
    (W, H), operand = target.factors(w, h), bind(two_terms, shift)
    for X, Y in (H, W), (W, H), (H, W):
        rule = _ratio_of_products(X.values, X.product(0), X.product(1))
        Program(step(target.storage, X, Y, rule, operand, ahead=True, terms=2)).run()
        above, below = operand(V, w @ h)
        if X is H:
            h = w.T @ above / (w.T @ below + 1)
        else:
            w = above @ h.T / (below @ h.T + 1)
    np.testing.assert_allclose(H.items, h, 10 * tolerance)


@pytest.mark.parametrize("count", [0, 1, 4, 7])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_the_estimates_at_listed_cells_are_those_of_the_whole_product(count, index):
    draw = np.random.default_rng(count)
    w, h = draw.random((9, 5)), draw.random((5, 6))
    rows, columns = (draw.integers(size, size=count, dtype=index) for size in (9, 6))
    np.testing.assert_allclose(estimates_at(rows, columns, w, h), (w @ h)[rows, columns], 1e-15)


@pytest.mark.parametrize("cell", [(3, 0), (0, 2), (-1, 0), (0, -1)])
def test_a_cell_outside_the_product_is_never_read(cell):
    with pytest.raises(IndexError, match="do not lie"):
        estimates_at(*np.array(cell)[:, None], np.ones((3, 1)), np.ones((1, 2)))
