"""Layers and masks of an AnnData, annotating one, and the scores of its genes."""

import tracemalloc

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from scipy.stats import zscore

import pynmfr as p
from pynmfr.analysis import scores
from pynmfr.api import projection
from pynmfr.data import stored
from pynmfr.data.selection import selected
from pynmfr.target import streaming

_DRAW = np.random.default_rng(1)
COUNTS = _DRAW.poisson(_DRAW.gamma(0.6, 1, (1100, 3)) @ _DRAW.gamma(0.6, 1, (3, 1200))) * 1.0
OBS = pd.DataFrame({"batch": pd.Categorical(list("ab") * 550)}, [f"c{i}" for i in range(1100)])
VAR = pd.DataFrame(
    {"variable": _DRAW.random(1200) < 0.6, "length": _DRAW.random(1200) + 1},
    [f"g{i}" for i in range(1200)],
)
ALL = pd.DataFrame(COUNTS, OBS.index, VAR.index).T
V = ALL[VAR["variable"]]
QUICK = {"seed": 1, "maxIter": 3}


@pytest.fixture(autouse=True)
def _always_stream(monkeypatch):
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", 0)
    for module in stored, streaming, projection, scores:
        monkeypatch.setattr(module, "SLAB_CELLS", 2**16)


@pytest.fixture(scope="module")
def fit():
    return p.nmf(V, 3, "lee", **QUICK)


def cells(X=None):
    X = np.log1p(COUNTS) if X is None else X
    return anndata.AnnData(X, OBS.copy(), VAR.copy(), layers={"counts": sp.csr_array(COUNTS)})


def backed(layout):
    def write(folder):
        anndata.AnnData(layout(COUNTS), OBS, VAR).write_h5ad(folder / "cells.h5ad")
        return anndata.read_h5ad(folder / "cells.h5ad", backed="r")

    return write


def mapped(folder):
    np.save(folder / "X.npy", COUNTS)
    return cells(np.load(folder / "X.npy", "r"))


FORMS = {
    "dense": lambda folder: cells(COUNTS),
    "sparse": lambda folder: cells(sp.csr_matrix(COUNTS)),
    "backed dense": backed(np.asarray),
    "backed by rows": backed(sp.csr_array),
    "backed by columns": backed(sp.csc_array),
    "memmap": mapped,
    "zarr": lambda folder: cells(zarr.create_array(folder / "X", data=COUNTS, chunks=(1100, 200))),
    "dask": lambda folder: cells(da.from_array(COUNTS, (600, 500))),
}


def regression(H, target):
    return np.linalg.lstsq(np.transpose(H), zscore(target, axis=1).T)[0].T * np.std(H, axis=1)


@pytest.mark.parametrize("form", FORMS)
def test_a_mask_gives_the_answers_of_the_chosen_genes_in_every_storage(form, fit, tmp_path):
    adata = FORMS[form](tmp_path)
    pd.testing.assert_frame_equal(p.nmf(adata, 3, "lee", mask_var="variable", **QUICK).W, fit.W)
    pd.testing.assert_frame_equal(p.project(fit, adata, mask_var="variable"), p.project(fit, V))
    expected = pd.DataFrame(regression(fit.fit.h, COUNTS.T), VAR.index, fit.W.columns)
    pd.testing.assert_frame_equal(p.basisScores(fit, adata), expected)
    masked = p.basisScores(fit, adata, mask_var="variable")
    pd.testing.assert_frame_equal(masked, expected[VAR["variable"]])


def test_the_genes_outside_a_mask_are_never_all_read_into_memory(tmp_path):
    table = selected(backed(np.asarray)(tmp_path), "x", None, np.arange(1200) % 100 == 0)
    tracemalloc.start()
    loaded, (_, peak) = table.loaded(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(loaded.cells, COUNTS.T[::100])
    assert peak < COUNTS.nbytes


@pytest.mark.parametrize("mask", ["variable", VAR["variable"][::-1], list(VAR["variable"])])
def test_a_layer_is_fitted_in_place_of_x(mask, fit):
    found = p.nmf(cells(), 3, "lee", layer="counts", mask_var=mask, **QUICK)
    pd.testing.assert_frame_equal(found.H, fit.H)


def test_projection_and_cross_validation_take_the_layer(fit):
    adata = cells()[:40, :60].copy()
    part = V.iloc[: adata.var["variable"].sum(), :40]
    small = fit[: len(part), :]
    pd.testing.assert_frame_equal(p.project(small, adata, layer="counts"), p.project(small, part))
    ours = p.nmfCrossValidate(adata, [2], layer="counts", mask_var="variable", seed=1)
    chosen = adata[:, adata.var["variable"]].layers["counts"].T
    pd.testing.assert_frame_equal(ours.errors, p.nmfCrossValidate(chosen, [2], seed=1).errors)


def test_the_terms_of_a_formula_follow_the_mask():
    formula, chosen = "V ~ batch + length", {"layer": "counts", "mask_var": "variable"}
    ours = p.nmf(formula, 2, data={"V": cells()}, **chosen, **QUICK)
    expected = p.nmf(formula, 2, data={"V": V, **OBS, **VAR}, **QUICK)
    pd.testing.assert_frame_equal(ours.W, expected.W)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layer": "count"}, "not in .layers. Did you mean 'counts'"),
        ({"mask_var": "varable"}, "not in .var. Did you mean 'variable'"),
        ({"mask_var": "length"}, "True or False for each of the 1200"),
        ({"mask_var": [True, False]}, "True or False for each"),
        ({"mask_var": pd.array([True, None] * 600)}, "True or False for each"),
        ({"mask_var": [False] * 1200}, "False for every feature"),
    ],
)
def test_a_bad_layer_or_mask_is_named(arguments, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.nmf(cells(), 2, **arguments)


def test_only_an_anndata_has_layers():
    with pytest.raises(p.NMFTypeError, match="x is DataFrame"):
        p.nmf(V, 2, layer="counts")


def test_an_annotated_object_is_written_and_read_with_its_items_paired(fit, tmp_path):
    adata = cells()[::-7, :50][:, ::-1].copy()
    p.annotate(adata, fit, "programs")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    read = anndata.read_h5ad(tmp_path / "cells.h5ad")
    np.testing.assert_array_equal(read.obsm["X_programs"], fit.H[adata.obs_names].T)
    np.testing.assert_array_equal(read.varm["programs"], fit.W.reindex(adata.var_names).fillna(0))
    assert list(read.uns["programs"]["components"]) == ["1", "2", "3"]
    assert read.uns["programs"]["params"] == {"rank": 3, "method": "lee", "nrun": 1}


def test_a_fit_of_other_cells_or_genes_writes_nothing(fit):
    adata = cells()
    with pytest.raises(p.NMFValueError, match="lacks 'c1099'"):
        p.annotate(adata, fit[:, :-1])
    with pytest.raises(p.NMFValueError, match="adata has 1200 features"):
        p.annotate(adata, p.nmfModel(fit.fit.w, fit.fit.h))
    assert [*adata.obsm, *adata.varm, *adata.uns] == []


def test_scores_allow_for_fixed_terms_and_leave_them_out():
    res = p.nmf("V ~ batch", 2, data={"V": V, **OBS}, **QUICK)
    np.testing.assert_allclose(p.basisScores(res, V), regression(res.fit.h, V.to_numpy())[:, :2])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_scores_ignore_a_features_level_and_a_constant_one_scores_zero(layout, fit):
    gene = V.to_numpy()[0]
    found = p.basisScores(fit, layout(np.array([gene, gene + 1e8, gene * 0 + 0.1, gene * 0])))
    np.testing.assert_allclose(found.iloc[1], found.iloc[0], atol=1e-6)
    assert not found.iloc[2:].to_numpy().any()


def test_a_missing_cell_is_named_and_not_scored(fit):
    target = ALL.copy()
    target.loc["g3", "c5"] = np.nan
    with pytest.raises(p.NMFValueError, match="row 'g3', column 'c5'"):
        p.basisScores(fit, target)
