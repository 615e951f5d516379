import numpy as np
import pandas as pd
import pytest

import pynmfr as p
from tests.matrices import BASELINE, GROUPS, LABELLED, X

A, B = X[:, :3], X[:3]


def test_f8_rows_of_h_are_matched_to_the_columns_of_w_by_name():
    W, H = pd.DataFrame(A, columns=list("abc")), pd.DataFrame(B, index=list("bca"))
    np.testing.assert_array_equal(p.nmfModel(W, H).H, H.loc[list("abc")])
    np.testing.assert_array_equal(p.nmfModel(W, H, order_basis=False).H, B)


def test_f9_an_offset_follows_its_rows():
    x = p.nmfModel(A, B, model="NMFOffset", offset=BASELINE)
    whole = A @ B + BASELINE[:, None]
    np.testing.assert_allclose(p.fitted(x[6:, :]), whole[6:])
    np.testing.assert_allclose(p.fitted(x, W=2 * A), whole + A @ B)
    with pytest.raises(p.NMFValueError, match="cannot be transposed"):
        _ = x.T


def test_f9_a_missing_offset_is_zero():
    np.testing.assert_allclose(p.fitted(p.nmfModel(A, B, model="NMFOffset")), A @ B)


def test_labelled_in_gives_labelled_out_with_components_from_one():
    res = p.nmf(LABELLED, 2, "offset", seed=1, nrun=2)
    assert p.basis(res).index.equals(LABELLED.index)
    assert list(p.basis(res).columns) == list(p.coef(res).index) == [1, 2]
    assert p.fitted(res).columns.equals(LABELLED.columns)
    assert p.offset(res).index.equals(LABELLED.index)
    assert p.consensus(res).index.equals(LABELLED.columns)
    assert isinstance(p.basis(p.nmf(X.tolist(), 2, seed=1)), np.ndarray)


def test_a_start_keeps_its_own_names_and_takes_the_targets_where_it_has_none():
    res = p.nmf(LABELLED, p.nmfModel(pd.DataFrame(A, index=list("abcdefghijkl")), B), maxIter=1)
    assert res.W.index[0] == "a"
    assert res.H.columns.equals(LABELLED.columns)


def test_subsets_by_name_mask_and_position_agree():
    x = p.rnmf(3, LABELLED)
    expected = p.fitted(x).iloc[[1, 4], :2]
    for rows in (["g2", "g5"], [1, 4], LABELLED.index.isin(["g2", "g5"])):
        pd.testing.assert_frame_equal(p.fitted(x[rows, :2]), expected)
    np.testing.assert_array_equal(x[0], p.basis(x)[1])
    assert x[1:].shape == (12, 8, 2)
    with pytest.raises(p.NMFValueError, match="no feature named 'zz'"):
        x[["zz"], :]
    with pytest.raises(p.NMFValueError, match="among 8 samples"):
        x[:, [8]]


def test_the_consensus_follows_a_subset_of_the_samples():
    for options in "k", "-k":
        runs = p.nmf(X, 3, nrun=4, seed=1, options=options)
        np.testing.assert_array_equal(p.consensus(runs[:, 2:5]), p.consensus(runs)[2:5, 2:5])


def test_a_model_shares_no_memory_with_what_goes_in_or_comes_out():
    w = A.copy()
    x = p.nmfModel(w, B)
    w[:] = p.basis(x)[:] = x[:, :].W[:] = x.T.H[:] = 0
    np.testing.assert_array_equal(x.W, A)


def test_assigning_a_bad_factor_or_theta_fails_and_leaves_the_model():
    x = p.nmfModel(A, B, model="NMFns")
    with pytest.raises(p.NMFValueError, match="W needs 3 columns"):
        x.W = A[:, :2]
    with pytest.raises(p.NMFValueError, match="theta must be"):
        x.theta = 1.5
    with pytest.raises(p.NMFTypeError, match="'a' at row 0, column 0"):
        x.H = [["a"] * 8] * 3
    np.testing.assert_array_equal(x.W, A)


def test_fixed_terms_survive_assignment_subsetting_and_transposition():
    x = p.nmfModel(2, X, bterms={"b": BASELINE}, cterms={"g": GROUPS})
    x.W, x.H = np.ones((12, 5)), np.ones((3, 8))
    np.testing.assert_array_equal(x.W[:, 2], BASELINE)
    assert p.icterms(x[:3, :, 1:]).tolist() == [2, 3]
    assert len(p.bterms(x[:3, :])) == 3
    assert (p.ibterms(x.T).tolist(), p.icterms(x.T).tolist()) == ([3, 4], [2])
    assert p.basis(x, all=False).shape == (12, 4)
    assert "fixed coef [2]:\n  g = <a, b>" in repr(x)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((A, X[:4]), {}, "3 columns but H has 4 rows"),
        ((4,), {"W": A}, "W has 3 columns, where the model needs 4"),
        ((2,), {"W": A, "force_dim": False}, "where the model needs 2"),
        ((2.5, 3), {}, "rank must be a whole number"),
        ((2, 3), {"model": "NMFxx"}, "Unknown model"),
        ((2, 3), {"model": "NMFns", "thet": 0.1}, "Did you mean 'theta'"),
        ((2, X), {"cterms": {"g": [1, 2]}}, "each of 8 samples"),
        ((2, X), {"cterms": {"g": GROUPS, "h": [1]}}, "cterms must be .* of one length"),
        ((2, X), {"bterms": {"b": -BASELINE}}, "negative value"),
    ],
)
def test_a_model_that_cannot_be_built_says_why(arguments, keywords, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmfModel(*arguments, **keywords)


def test_the_smoothing_matrix_is_read_from_a_fit():
    res = p.nmf(X, 2, "nsNMF", theta=0.2, seed=1)
    np.testing.assert_allclose(p.smoothing(res), [[0.9, 0.1], [0.1, 0.9]])
    assert res.theta == res.fit.theta == 0.2


def test_f8_numbered_components_are_matched_by_label():
    res = p.nmf(LABELLED, 3, seed=1)
    np.testing.assert_allclose(
        p.fitted(p.nmfModel(p.basis(res)[[2, 3, 1]], p.coef(res))), p.fitted(res)
    )
    x = res.copy()
    x.H = x.H.loc[[2, 3, 1]]
    assert p.nmf_equal(x, res)


@pytest.mark.parametrize(("nrun", "options"), [(1, None), (2, None), (2, "k")])
def test_a_parameter_set_on_a_fit_reaches_its_model(nrun, options):
    res = p.nmf(X, 2, "nsNMF", nrun=nrun, options=options)
    res.theta = 0.2
    assert p.smoothing(res)[0, 1] == 0.1
    assert res.residuals == p.deviance(res)
    with pytest.raises(AttributeError, match="offset"):
        res.offset = BASELINE


def test_a_random_matrix_takes_an_array_of_names_and_refuses_too_few_draws():
    assert list(p.rmatrix(2, dimnames=np.array([["a", "b"], ["c", "d"]]))) == ["c", "d"]
    with pytest.raises(p.NMFValueError, match="dist returned 2 numbers when asked for 6"):
        p.rmatrix(2, 3, lambda count: [1, 2])
