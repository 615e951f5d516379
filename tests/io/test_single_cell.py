"""The containers of single-cell data, laid out as their makers document them."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from pynmfr import load, read_matrix, save
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError, NMFWarning

CELLS = np.array([[9, 8], [0, 1], [2, 0]])
GENES, BARCODES = ["GA", "GB", "GC"], ["c1", "c2"]
TYPES = ["Gene Expression", "Antibody Capture", "Gene Expression"]


def assert_is(found, rows=slice(None), cells=CELLS):
    found = as_table(found, "x")
    assert (list(found.rows), list(found.columns)) == (GENES[rows], BARCODES)
    np.testing.assert_array_equal(found.block(), cells[rows])


def write(group, **arrays):
    for key, values in arrays.items():
        group[key] = np.array(values, "S") if isinstance(values, list) else values


def write_10x(group, **arrays):
    x = sp.csc_array(CELLS)
    write(group, data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape)
    write(group, barcodes=BARCODES, **arrays)


@pytest.fixture(params=["folder", "h5"])
def mixed(request, tmp_path):
    if request.param == "folder":
        scipy.io.mmwrite(tmp_path / "matrix.mtx", sp.coo_array(CELLS))
        lines = map("\t".join, zip(GENES, "abc", TYPES, strict=True))
        (tmp_path / "features.tsv").write_text("\n".join(lines))
        (tmp_path / "barcodes.tsv").write_text("\n".join(BARCODES))
        return tmp_path
    with h5py.File(tmp_path / "x.h5", "w") as file:
        write_10x(file.create_group("matrix"))
        features = file.create_group("matrix/features")
        write(features, id=GENES, name=list("abc"), feature_type=TYPES, _all_tag_keys=["genome"])
    return tmp_path / "x.h5"


def test_10x_gives_the_gene_expression_unless_told_otherwise(mixed):
    with pytest.warns(NMFWarning, match="Antibody Capture"):
        found = read_matrix(mixed)
    assert_is(found, slice(0, 3, 2))
    assert isinstance(found, Table)
    assert found.fData["name"].to_dict() == {"GA": "a", "GC": "c"}
    assert_is(read_matrix(mixed, name="Antibody Capture"), slice(1, 2))
    assert_is(read_matrix(mixed, name="all"))


def test_a_saved_table_keeps_what_its_file_said_about_the_features(mixed, tmp_path):
    save(read_matrix(mixed, name="all"), tmp_path / "table.nmf")
    assert_is(found := load(tmp_path / "table.nmf"))
    assert found.fData["feature_type"].to_dict() == dict(zip(GENES, TYPES, strict=True))


def test_an_old_10x_file_has_a_matrix_for_each_genome(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        for genome in "hg19", "mm10":
            write_10x(file.create_group(genome), genes=GENES, gene_names=list("abc"))
    assert_is(read_matrix(tmp_path / "x.h5", name="mm10"))
    with pytest.raises(NMFValueError, match=r"2 genomes, \['hg19', 'mm10'\]"):
        read_matrix(tmp_path / "x.h5")


@pytest.mark.parametrize("backed", [False, True])
def test_loom_has_genes_in_rows_and_layers(tmp_path, backed):
    with h5py.File(tmp_path / "x.loom", "w") as file:
        write(file, **{"matrix": CELLS, "layers/spliced": 2 * CELLS})
        write(file.create_group("row_attrs"), Gene=["GA", "G&#66;", "GC"], Accession=list("abc"))
        write(file.create_group("col_attrs"), CellID=BARCODES, Embedding=np.eye(2))
    assert_is(read_matrix(tmp_path / "x.loom", backed=backed))
    assert_is(read_matrix(tmp_path / "x.loom", name="spliced", backed=backed), cells=2 * CELLS)


@pytest.mark.filterwarnings("ignore:.*zarr v2")
@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_the_raw_matrix_of_an_anndata_file_has_its_own_genes(tmp_path, kind, backed):
    obs, var = (pd.DataFrame(index=pd.Index(names, object)) for names in (BARCODES, GENES))
    data, path = anndata.AnnData(sp.csr_matrix(CELLS.T), obs, var), tmp_path / f"x.{kind}"
    data.raw = data
    getattr(data[:, :2].copy(), f"write_{kind}")(path)
    assert_is(read_matrix(path, backed=backed), slice(2))
    assert_is(read_matrix(path, name="raw", backed=backed))


def test_an_h5ad_file_from_before_version_0_7_keeps_its_labels(tmp_path):
    with h5py.File(tmp_path / "x.h5ad", "w") as file:
        write(file, X=CELLS.T[:, :2], **{"uns/kind_categories": ["B", "T"]})
        file["obs"] = np.array([("c1", 1), ("c2", 0)], [("index", "S2"), ("kind", "i1")])
        for key, genes in ("var", GENES[:2]), ("raw.var", GENES):
            file[key] = np.array([(gene,) for gene in genes], [("index", "S2")])
        x, raw = sp.csr_array(CELLS.T), file.create_group("raw.X")
        write(raw, data=x.data, indices=x.indices, indptr=x.indptr)
        raw.attrs.update(h5sparse_format="csr", h5sparse_shape=x.shape)
    found = read_matrix(tmp_path / "x.h5ad", annotated=True)
    assert_is(found, slice(2))
    assert found.pData["kind"].tolist() == ["T", "B"]
    assert_is(read_matrix(tmp_path / "x.h5ad", name="raw"))


def test_a_foreign_hdf5_file_is_described(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        write(file, est_counts=CELLS)
    with pytest.raises(NMFValueError, match=r"holds \['est_counts'\]"):
        read_matrix(tmp_path / "x.h5")


@pytest.mark.parametrize("names_in", ["attribute", "array"])
def test_numbered_layers_are_found_by_their_names(names_in, tmp_path):
    """The layout is that of anndata 0.14 with compat="0.14", which earlier ones cannot write."""
    X, names = np.arange(6.0).reshape(2, 3), ["spliced/all", "counts"]
    anndata.AnnData(X, layers={"item_0": 2 * X, "item_1": 3 * X}).write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as file:
        file["layers"].attrs["encoding-version"] = "0.2.0"
        if names_in == "attribute":
            file["layers"].attrs["dict:keys"] = names
        else:
            anndata.io.write_elem(file["layers"], "keys", np.array(names, object))
    for factor, name in enumerate(names, 2):
        np.testing.assert_array_equal(read_matrix(tmp_path / "a.h5ad", name=name), factor * X.T)
