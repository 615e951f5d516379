"""Layers and masks of an AnnData, annotating one, and the scores of its genes."""

import tracemalloc
import warnings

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


def lazy(folder):
    anndata.AnnData(sp.csr_array(COUNTS), OBS, VAR).write_h5ad(folder / "cells.h5ad")
    return anndata.experimental.read_lazy(folder / "cells.h5ad")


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


def few_cells():
    return cells()[:30, :20].copy()


def test_a_lazy_anndata_gives_its_terms_and_its_mask(tmp_path):
    adata, expected = lazy(tmp_path), p.nmf("V ~ batch", 2, data={"V": V, **OBS}, **QUICK)
    for mask in "variable", adata.var["variable"]:
        ours = p.nmf("V ~ batch", 2, data={"V": adata}, mask_var=mask, **QUICK)
        pd.testing.assert_frame_equal(ours.W, expected.W, check_names=False)


@pytest.mark.parametrize(
    "call",
    [
        p.project,
        p.rss,
        p.evar,
        p.deviance,
        p.nmfDistance("KL"),
        lambda x, y: p.summary(x, target=y)["rss"],
        lambda x, y: p.nmfAttribute(y, x, level=None).H,
    ],
)
def test_a_fit_is_applied_to_the_layer_that_it_was_of(call):
    adata = few_cells()
    res = p.nmf(adata, 2, layer="counts", **QUICK)
    np.testing.assert_allclose(call(res, adata), call(res, ALL.iloc[:20, :30]), 1e-6, 1e-9)
    del adata.layers["counts"]
    with pytest.raises(p.NMFValueError, match=r"the layer 'counts', which \w+ lacks"):
        call(res, adata)


def test_x_can_be_asked_for_in_place_of_the_fitted_layer():
    adata = few_cells()
    res = p.nmf(adata, 2, layer="counts", **QUICK)
    for call in p.project, p.basisScores:
        pd.testing.assert_frame_equal(call(res, adata, layer="X"), call(res, adata.to_df().T))


def test_basis_scores_are_of_x_whichever_layer_was_fitted():
    adata = few_cells()
    res = p.nmf(adata, 2, layer="counts", **QUICK)
    expected = regression(res.fit.h, adata.to_df().T.to_numpy())
    np.testing.assert_allclose(p.basisScores(res, adata), expected, atol=1e-6)


def test_each_compared_fit_is_measured_on_its_own_layer():
    adata = few_cells()
    fits = {layer: p.nmf(adata, 2, "lee", layer=layer, **QUICK) for layer in ("X", "counts")}
    table = p.compare(fits, target=adata)
    np.testing.assert_allclose(table["rss"], 2 * table["residuals"])


@pytest.mark.parametrize(
    "fitting",
    [
        lambda x, **how: p.nmf(x, [2, 3], nrun=2, options="k", **how).fit[2][:5, :],
        lambda x, **how: p.nmf("x ~ batch", 2, data={"x": x}, **how),
        lambda x, **how: p.nmfExtract(x, 2, nrun=2, **how),
    ],
    ids=["survey", "formula", "extraction"],
)
def test_every_kind_of_result_remembers_its_layer_in_a_file(fitting, tmp_path):
    adata = few_cells()
    with warnings.catch_warnings(action="ignore", category=p.NMFWarning):
        p.save(fitting(adata, layer="counts", **QUICK), tmp_path / "fit.nmf")
    res = p.load(tmp_path / "fit.nmf")
    pd.testing.assert_frame_equal(p.project(res, adata), p.project(res, adata, layer="counts"))


def scaled():
    adata = few_cells()
    adata.raw = anndata.AnnData(COUNTS[:30, :40], OBS[:30], VAR[:40])
    adata.X = adata.X - adata.X.mean(axis=0)
    return adata


def test_the_raw_of_an_anndata_is_fitted_with_its_own_genes_and_remembered():
    adata, counts = scaled(), ALL.iloc[:40, :30][VAR["variable"][:40]]
    expected = p.nmf(counts, 2, **QUICK)
    for x, layer in (adata, "raw"), (adata.raw, None):
        res = p.nmf(x, 2, layer=layer, mask_var="variable", **QUICK)
        pd.testing.assert_frame_equal(res.W, expected.W)
        pd.testing.assert_frame_equal(p.project(res, adata), p.project(res, counts))


def test_a_layer_called_raw_is_never_taken_for_the_attribute():
    adata = scaled()
    adata.layers["raw"] = adata.layers["counts"]
    res = p.nmf(adata, 2, layer="raw", **QUICK)
    assert (len(res.W), len(p.nmf(adata, 2, layer=".raw", **QUICK).W)) == (20, 40)
    with pytest.raises(p.NMFValueError, match="the layer 'raw', which newdata lacks"):
        p.project(res, scaled())


@pytest.mark.parametrize("mask", [None, "variable"])
def test_the_error_on_scaled_data_suggests_the_other_layers(mask):
    with pytest.raises(p.NMFValueError, match=r"scaled.*layer='counts' or layer='\.raw'"):
        p.nmf(scaled(), 2, mask_var=mask)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("dropped", [0, 1])
def test_a_fit_tells_apart_genes_of_one_name_by_its_mask(dropped, tmp_path):
    adata, mask = few_cells(), np.arange(20) != dropped
    adata.var_names = ["g1", *adata.var_names[1:]]
    p.save(p.nmf(adata, 2, mask_var=mask, **QUICK), tmp_path / "fit.nmf")
    p.annotate(adata, res := p.load(tmp_path / "fit.nmf"))
    np.testing.assert_array_equal(adata.varm["nmf"][mask], res.W)
    assert not adata.varm["nmf"][dropped].any()
    np.testing.assert_allclose(p.project(res, adata), p.project(res, adata.X.T[mask]))
    with pytest.raises(p.NMFValueError, match="'g1' repeats"):
        p.annotate(adata[:, ::-1].copy(), res)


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


def test_annotate_writes_nothing_from_a_fit_of_other_cells_or_genes(fit):
    adata = cells()
    with pytest.raises(p.NMFValueError, match="lacks 'c1099'"):
        p.annotate(adata, fit[:, :-1])
    with pytest.raises(p.NMFValueError, match="adata has 1200 features"):
        p.annotate(adata, p.nmfModel(fit.fit.w, fit.fit.h))
    assert [*adata.obsm, *adata.varm, *adata.uns] == []


def test_basis_scores_allow_for_fixed_terms_and_leave_them_out():
    res = p.nmf("V ~ batch", 2, data={"V": V, **OBS}, **QUICK)
    np.testing.assert_allclose(p.basisScores(res, V), regression(res.fit.h, V.to_numpy())[:, :2])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_basis_scores_ignore_a_features_level_and_are_zero_for_a_constant_one(layout, fit):
    gene = V.to_numpy()[0]
    found = p.basisScores(fit, layout(np.array([gene, gene + 1e8, gene * 0 + 0.1, gene * 0])))
    np.testing.assert_allclose(found.iloc[1], found.iloc[0], atol=1e-6)
    assert not found.iloc[2:].to_numpy().any()


def test_basis_scores_name_a_missing_cell_and_do_not_score_it(fit):
    target = ALL.copy()
    target.loc["g3", "c5"] = np.nan
    with pytest.raises(p.NMFValueError, match="row 'g3', column 'c5'"):
        p.basisScores(fit, target)


@pytest.mark.parametrize("as_accessors", [False, True])
def test_a_layer_and_a_mask_may_be_written_as_in_scanpy_1_13(as_accessors):
    adata = anndata.AnnData(COUNTS * 0, OBS, VAR, layers={"counts": COUNTS})
    chosen = {"layer": "layers.counts", "mask_var": "var.variable"}
    if as_accessors:
        A = pytest.importorskip("anndata.acc").A
        chosen = {"layer": A.layers["counts"], "mask_var": A.var["variable"]}
        assert not selected(adata, "x", A.X, None).cells.any()
    fit = p.nmf(adata, 2, **chosen, **QUICK)
    assert fit.parameters["layer"] == "counts"
    np.testing.assert_allclose(fit.W, p.nmf(V, 2, **QUICK).W, rtol=1e-9)
