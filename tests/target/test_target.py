import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import LABELLED, X

COUNTS = (2 * X).astype(int)


@pytest.mark.parametrize(
    "V",
    [
        COUNTS,
        COUNTS.tolist(),
        COUNTS.astype(np.uint8),
        COUNTS.astype(np.float32, order="F"),
        COUNTS.astype(object),
        COUNTS.astype(">f8"),
        np.repeat(COUNTS, 2, axis=1)[:, ::2],
        np.ma.masked_array(COUNTS),
        pd.DataFrame(COUNTS),
        pd.DataFrame(COUNTS).astype({0: "Int64", 1: "Float64", 2: object}),
    ],
)
def test_every_spelling_of_a_matrix_gives_the_same_fit(V):
    np.testing.assert_array_equal(p.nmf(V, 2, seed=1).W, p.nmf(2 * X, 2, seed=1).W)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-1.5, "negative value, -1.5,"),
        (np.nan, "missing value"),
        (None, "missing value"),
        (pd.NA, "missing value"),
        (np.inf, "infinite value"),
        (-np.inf, "infinite value"),
        ("n/a", "'n/a'"),
        (1j, "1j"),
    ],
)
def test_f6_a_bad_cell_is_named_with_its_cause(value, cause):
    V = LABELLED.astype(object)
    V.loc["g4", "s7"] = value
    with pytest.raises(p.NMFError, match=f"{cause}.* at row 'g4', column 's7'"):
        p.nmf(V, 2)
    with pytest.raises(p.NMFError, match=f"{cause}.* at row 3, column 6"):
        p.nmf(V.to_numpy().tolist(), 2)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(9000, 70), (70, 9000)])
def test_a_bad_cell_is_found_in_a_large_matrix(shape, order):
    V = np.ones(shape, order=order)
    V[-2, -3] = -1
    with pytest.raises(p.NMFValueError, match=f"row {shape[0] - 2}, column {shape[1] - 3}"):
        p.nmf(V, 2)


def test_a_masked_cell_is_missing():
    V = np.ma.masked_greater(X, 5)
    for x in V, list(V):
        with pytest.raises(p.NMFValueError, match="missing value"):
            p.nmf(x, 2)
    with pytest.raises(p.NMFValueError, match="missing value"):
        p.project(p.nmf(X, 2, seed=1), np.ma.array(X[:, 0], mask=np.arange(12) == 3))


@pytest.mark.parametrize(
    "dtype",
    ["Int64", "Float32", "category", pd.SparseDtype(float, pd.NA), pd.SparseDtype(object, 0)],
    ids=str,
)
def test_the_type_of_a_frames_columns_does_not_change_the_fit(dtype):
    fits = [p.nmf(x, 2, seed=1) for x in (LABELLED.round(), LABELLED.round().astype(dtype))]
    np.testing.assert_array_equal(fits[0].H, fits[1].H)


@pytest.mark.parametrize(
    ("V", "message"),
    [
        ([1, 2, 3], "two dimensions"),
        (np.ones((2, 2, 2)), "two dimensions"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((0, 3)), "empty"),
        (None, "must be a matrix"),
        (np.ones((2, 2), "m8[ns]"), "holds times"),
        ([[1, 2], [3, 10**400]], "infinite value at row 1, column 1"),
        (LABELLED.reset_index(), "'g1' at row 0, column 'index'.* to the index"),
    ],
)
def test_what_is_no_matrix_is_refused(V, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmf(V, 1)


def peak_of(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    "form", [np.asarray, np.transpose, lambda V: pd.DataFrame(dict(enumerate(V.T)))]
)
def test_a_fit_needs_one_packed_copy_of_the_target(form):
    V = form(np.random.default_rng(0).integers(1, 9, (20_000, 500)))
    assert peak_of(lambda: p.nmf(V, 3, seed=1, maxIter=2)) < 1.1 * 8 * V.size


def test_memory_does_not_grow_with_the_number_of_runs():
    V = np.random.default_rng(0).random((3000, 40))
    few, many = (
        peak_of(lambda n=n: p.nmf(V, 3, seed=1, nrun=n, maxIter=2, options="-p")) for n in (10, 300)
    )
    one_basis = 3000 * 3 * 8
    assert many - few < 5 * one_basis  # not 290 of them


@pytest.mark.parametrize("shape", [(40_000, 9), (9, 50)])
@pytest.mark.parametrize(
    "dtype",
    ["Int64", "Float64", "boolean", *(pd.SparseDtype(float, x) for x in (0, np.nan, pd.NA))],
)
def test_a_frame_of_unlike_columns_is_read_as_its_array_with_na_as_missing(shape, dtype):
    V = np.random.default_rng(0).integers(2, size=shape).astype(float)
    V[-2, 4] = np.nan
    frame = pd.DataFrame(V).astype(dict.fromkeys(range(1, 9), dtype))
    ours, expected = (p.nmf(x, 2, "hals", seed=1, stop=2, na_rm=True) for x in (frame, V))
    np.testing.assert_array_equal(ours.W, expected.W)
    with pytest.raises(p.NMFValueError, match=f"missing value .* row {len(V) - 2}, column 4"):
        p.nmf(frame, 2)


def test_a_table_made_by_hand_is_checked_like_any_sparse_matrix():
    from_one = sp.csr_array(([1.0, 2.0], [1, 2], [0, 1, 2]), (2, 2))  # as R counts
    with pytest.raises(p.NMFValueError, match="not a valid sparse matrix"):
        p.nmf(p.Table("x", from_one), 1)
    repeated = sp.coo_array(([1.0, 2.0, 4.0], ([0, 0, 1], [0, 0, 1])))
    assert p.rss(p.nmfModel([[0], [0]], [[0, 0]]), p.Table("x", repeated)) == 3**2 + 4**2
