"""Sparse and missing data, over every registered algorithm."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import kl_div

import pynmfr as p
from tests.matrices import LABELLED, X, planted
from tests.solvers.catalogue import METHODS, needs

pytestmark = pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")


def supporting(need, does=True):
    return [method for method in METHODS if (need in p.nmfAlgorithm(method).supports) == does]


def thinned(shape, density, seed=0):
    draw = np.random.default_rng(seed)
    return draw.integers(1, 9, shape) * (draw.random(shape) < density)


def assert_same_fit(ours, theirs):
    for a, b in (ours.W, theirs.W), (ours.H, theirs.H), (p.deviance(ours), p.deviance(theirs)):
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-8 * np.abs(b).max())
    assert p.niter(ours) == p.niter(theirs)


@pytest.mark.parametrize("method", supporting("a sparse target"))
@settings(max_examples=10)
@given(
    shape=st.sampled_from([(40, 25), (25, 40), (600, 30), (30, 600)]),
    density=st.sampled_from([0.2, 0.6]),
    rank=st.sampled_from([1, 3, 9]),
    seed=st.integers(0, 99),
)
def test_sparse_and_dense_give_the_same_fit(method, shape, density, rank, seed):
    V = thinned(shape, density, seed)
    arguments = needs(method, V, rank) | {"method": method, "seed": seed, "maxIter": 14}
    assert_same_fit(p.nmf(sp.csr_array(V), **arguments), p.nmf(V, **arguments))


@pytest.mark.parametrize("method", ["brunet", "hals", "poisson"])
@pytest.mark.parametrize("shape", [(9000, 600), (600, 9000)])
def test_large_sparse_and_dense_data_with_missing_cells_fit_alike_on_any_threads(method, shape):
    V = np.where(thinned(shape, 0.17, 1), np.nan, thinned(shape, 0.24))
    arguments = {"method": method, "seed": 1, "maxIter": 12, "na_rm": True}
    alone, together = (p.nmf(sp.csc_array(V), 3, options=o, **arguments) for o in ("-p", "p2"))
    assert p.nmf_equal(alone, together)
    assert_same_fit(alone, p.nmf(V, 3, **arguments))


def with_duplicates(V):
    half = sp.coo_array(V / 2)
    return sp.coo_array((np.tile(half.data, 2), np.tile(half.coords, 2)), V.shape)


@pytest.mark.parametrize(
    "form",
    [
        *(sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array, sp.dok_array, sp.bsr_array),
        with_duplicates,
        lambda V: sp.csr_array(V.astype(np.uint8)),
        lambda V: pd.DataFrame.sparse.from_spmatrix(sp.csr_array(V)),
        lambda V: anndata.AnnData(sp.csr_array(V.T)),
    ],
)
def test_every_sparse_format_is_taken(form):
    V = thinned((30, 12), 0.4)
    assert_same_fit(p.nmf(form(V), 2, seed=1), p.nmf(V, 2, seed=1))


@pytest.mark.parametrize("rank", [3, 10])
def test_a_sparse_survey_from_nndsvd_has_the_measures_of_a_dense_one(rank):
    V = thinned((60, 20), 0.5)
    sparse, dense = (
        p.nmf(form(V), [rank], "lee", "nndsvd", nrun=2, maxIter=30).measures.drop(
            columns=["cpu", "cpu.all"]
        )
        for form in (sp.csr_array, np.asarray)
    )
    pd.testing.assert_frame_equal(sparse, dense, rtol=1e-7)


@pytest.mark.parametrize("method", supporting("a sparse target"))
def test_a_sparse_target_is_never_made_dense(method):
    # Some losses have a slope at every zero, so their time, unlike their memory, is a dense fit's.
    shape = (6000, 8000) if method in ("negbin", "beta") else (30_000, 40_000)
    V = sp.random_array(shape, density=1e-4, rng=0, format="csr") * 9
    arguments = needs(method, V, 2) | {"method": method, "maxIter": 11, "nrun": 2}
    arguments |= {"seed": "nndsvd"} if method == "lee" else {}
    arguments |= {"size": 5, "maxIter": 1} if method == "negbin" else {}
    arguments |= {"beta": 0.5, "maxIter": 1} if method == "beta" else {}
    # The working arrays of a run grow with the vectors: at the smaller shape, only one set fits.
    arguments |= {"options": "-p"} if method in ("negbin", "beta") else {}
    p.summary(p.minfit(p.nmf(V, **arguments)), target=V)  # compiling does not count
    tracemalloc.start()
    res = p.nmf(V, **arguments)
    measures = p.summary(p.minfit(res), target=V)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(measures["evar"])
    assert peak < 0.02 * 8 * V.shape[0] * V.shape[1]


def test_a_consensus_that_cannot_fit_is_refused_with_its_size():
    runs = p.nmf(sp.csr_array(np.tile(np.eye(2), 500_000)), 2, nrun=2, maxIter=1)
    with pytest.raises(p.NMFValueError, match=r"1,000,000 x 1,000,000 takes 8,000\.0 GB"):
        p.consensus(runs)


def test_a_bad_sparse_cell_is_named_and_a_corrupt_matrix_refused():
    V = sp.csr_array(X)
    V[3, 6] = -1
    with pytest.raises(p.NMFValueError, match="negative value, -1, at row 3, column 6"):
        p.nmf(V, 2)
    V.indices[0] = 10**6
    with pytest.raises(p.NMFValueError, match="not a valid sparse matrix"):
        p.nmf(V, 2)


@pytest.mark.parametrize(
    ("method", "V", "need"),
    [
        (method, sp.csr_array(X), "a sparse target")
        for method in supporting("a sparse target", False)
    ]
    + [
        (method, np.where(X == 3, np.nan, X), "missing cells")
        for method in supporting("missing cells", False)
    ],
)
def test_what_an_algorithm_cannot_do_is_refused_up_front(method, V, need):
    with pytest.raises(p.NMFValueError, match=f"does not support {need}"):
        p.nmf(V, method=method, na_rm=True, **needs(method, X, 2))


def test_the_error_on_a_missing_cell_names_na_rm():
    with pytest.raises(p.NMFValueError, match=r"row 'g1', column 's1'.*na_rm=True"):
        p.nmf(LABELLED.where(LABELLED > 1), 2)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("method", ["brunet", "lee"])
def test_the_masked_updates_are_the_textbook_ones(method, wide):
    V = X.T if wide else X
    M, start = p.rmatrix(V) > 0.3, p.rnmf(3, V)
    W, H = start.W, start.H
    for _ in range(5):
        if method == "brunet":
            H = H * (W.T @ (M * V / (W @ H))) / (W.T @ M)
            W = W * ((M * V / (W @ H)) @ H.T) / (M @ H.T)
        else:
            H = H * (W.T @ (M * V)) / (W.T @ (M * (W @ H)))
            W = W * ((M * V) @ H.T) / ((M * (W @ H)) @ H.T)
    own = {"rescale": False} if method == "lee" else {}
    res = p.nmf(np.where(M, V, np.nan), start, method, na_rm=True, stop=5, eps=0, **own)
    np.testing.assert_allclose(p.fitted(res), W @ H, 1e-11)
    cells = kl_div(V, W @ H) if method == "brunet" else (V - W @ H) ** 2 / 2
    assert p.deviance(res) == pytest.approx(cells[M].sum())


@pytest.mark.parametrize("method", supporting("missing cells"))
def test_missing_cells_are_imputed_and_left_out_of_the_measures(method):
    V = planted(80, 50, 3)[0] * 5
    hidden = p.rmatrix(V) < 0.2
    holed = np.where(hidden, np.nan, V)
    own = {"theta": 0.1} if "ns" in method else {}
    res = p.nmf(holed, method=method, seed=1, na_rm=True, nrun=2, **needs(method, V, 3), **own)
    assert np.corrcoef(p.fitted(res)[hidden], V[hidden])[0, 1] > 0.98
    errors = np.nansum((holed - p.fitted(res)) ** 2)
    assert p.summary(res, target=holed)["rss"] == pytest.approx(errors)
    assert p.rss(p.fitted(res), holed, na_rm=True) == pytest.approx(errors)
    assert p.evar(res, holed) == pytest.approx(1 - errors / np.nansum(holed**2))
    assert p.deviance(res, holed) == pytest.approx(p.deviance(res))


@pytest.mark.parametrize("method", supporting("missing cells"))
def test_a_row_and_a_column_that_are_wholly_missing_do_no_harm(method):
    V = X.copy()
    V[0], V[:, 0] = np.nan, np.nan
    assert p.evar(p.nmf(V, method=method, seed=1, na_rm=True, **needs(method, V, 3)), V) > 0.9


def test_a_sparse_frame_with_nan_for_its_zeros_is_told_how_to_mend_that():
    V = thinned((30, 12), 0.4)
    frame = pd.DataFrame(np.where(V, V, np.nan)).astype(pd.SparseDtype(float))
    with pytest.raises(p.NMFValueError, match=r"from_spmatrix.*fillna\(0\)"):
        p.nmf(frame, 2)
    assert_same_fit(p.nmf(frame.fillna(0), 2, seed=1), p.nmf(V, 2, seed=1))
