import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pynmfr as p
from tests.matrices import BASELINE, LABELLED, X

A, B = X[:, :3], X[:3]
STEPS = [f"nmf_update_{loss}_{factor}" for loss in ("KL", "euclidean") for factor in "hw"]
# Around the edges of a group of columns, a strip, a panel and a band.
SIDES = st.sampled_from([1, 2, 3, 4, 5, 31, 32, 33, 70, 511, 513])


@pytest.mark.parametrize("name", STEPS)
@given(n=SIDES, columns=SIDES, rank=st.integers(1, 40), seed=st.integers(0, 99))
def test_the_kernels_equal_the_plain_formulas(name, n, columns, rank, seed):
    draw = np.random.default_rng(seed).random
    V = draw((n, columns)) * (draw((n, columns)) < 0.7)
    W, H = draw((n, rank)), draw((rank, columns))
    np.testing.assert_allclose(getattr(p, name)(V, W, H), getattr(p, f"{name}_R")(V, W, H), 1e-13)


@pytest.mark.parametrize("factor", "hw")
def test_the_offset_kernels_equal_the_plain_formulas(factor):
    name = f"nmf_update_euclidean_offset_{factor}"
    plain = getattr(p, f"{name}_R")(X, A, B, BASELINE)
    np.testing.assert_allclose(getattr(p, name)(X, A, B, BASELINE), plain, 1e-13)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("order", "CF")
def test_copy_false_writes_into_the_callers_own_array(name, order):
    w, h = np.array(A, order=order), np.array(B, order=order)
    expected = getattr(p, f"{name}_R")(X, A, B)
    own, other, untouched = (h, w, A) if name.endswith("h") else (w, h, B)
    assert getattr(p, name)(X, w, h, copy=False) is own
    np.testing.assert_allclose(own, expected, 1e-13)
    np.testing.assert_array_equal(other, untouched)


@pytest.mark.parametrize(
    ("h", "cause"),
    [
        (B, "read-only"),
        (B.astype(int), "int64"),
        (B.tolist(), "list"),
        (pd.DataFrame(B), "DataFrame"),
    ],
)
def test_an_array_that_cannot_be_written_in_place_is_an_error(h, cause):
    with pytest.raises(p.NMFValueError, match=cause):
        p.nmf_update_KL_h(X, A, h, copy=False)


def test_an_iteration_changes_its_model_only_when_asked():
    x = p.nmfModel(A, B)
    updated = p.nmf_update_lee(1, X, x)
    np.testing.assert_array_equal(x.W, A)
    assert p.nmf_update_lee(1, X, x, copy=False) is x
    np.testing.assert_array_equal(x.W, updated.W)


def test_a_labelled_factor_comes_back_labelled():
    h = LABELLED.iloc[:3]
    assert p.nmf_update_KL_h(LABELLED, A, h).columns.equals(h.columns)


@pytest.mark.parametrize("step", [p.nmf_update_KL_w, p.nmf_update_euclidean_w])
def test_f1_the_w_steps_keep_the_last_nbterms_columns(step):
    new = step(2 * X, A, B, nbterms=1)
    np.testing.assert_array_equal(new[:, 2], A[:, 2])
    assert (new[:, :2] != A[:, :2]).all()


@pytest.mark.parametrize("name", STEPS + [f"{name}_R" for name in STEPS])
@pytest.mark.parametrize(
    "operands",
    [
        (X, np.ones((3000, 3)), np.ones((3, 3000))),
        (X.T, A, B),
        (X, A, X[:2]),
        (X, A[:, :0], B[:0]),
    ],
)
def test_f12_an_update_checks_the_shapes_of_its_factors_first(name, operands):
    with pytest.raises(p.NMFValueError, match="shapes do not match"):
        getattr(p, name)(*operands)


def test_f12_an_update_checks_the_shapes_of_weight_offset_wh_and_target():
    with pytest.raises(p.NMFValueError, match="weight needs"):
        p.nmf_update_euclidean_w(X, A, B, weight=np.ones(500))
    with pytest.raises(p.NMFValueError, match="offset needs"):
        p.nmf_update_euclidean_offset_h(X, A, B, np.ones(500))
    with pytest.raises(p.NMFValueError, match="wh must have"):
        p.nmf_update_KL_h_R(X, A, B, wh=X.T)
    with pytest.raises(p.NMFValueError, match="shapes do not match"):
        p.nmf_update_offset(1, X.T, p.NMFOffset(A, B))


def test_f12_integer_factors_and_whole_floats_are_accepted():
    w, h = (2 * A).astype(int), (2 * B).astype(int)
    expected = p.nmf_update_euclidean_w_R(X * np.sqrt(2), w, h * np.sqrt(2))
    np.testing.assert_allclose(p.nmf_update_euclidean_w(X, w, h, weight=2, nbterms=0.0), expected)


def test_f6_a_missing_cell_is_not_hidden_by_the_floor():
    V = X.copy()
    V[0, 0] = np.nan
    with pytest.raises(p.NMFValueError, match=r"v has a missing value .* row 0, column 0"):
        p.nmf_update_euclidean_h(V, A, B)


def test_f13_an_update_refuses_a_model_of_another_class():
    with pytest.raises(p.NMFTypeError, match="NMFstd, not an NMFns"):
        p.nmf_update_brunet(1, X, p.NMFns(A, B))
