"""Matrices as people save them."""

import bz2
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from pynmfr import basis, nmf, readRDS, save
from pynmfr.errors import NMFValueError
from pynmfr.io.matrices import read_matrix

SAMPLES = Path(__file__).parent / "samples"
V = pd.DataFrame([[1.5, 2], [3, 4.25], [5, 6]], ["007", "NA", "g"], ["a", "b"])
CLEAN = ",a,b\n007,1.5,2\nNA,3,4.25\ng,5,6\n"
TABS = CLEAN.replace(",", "\t")


def saved(folder, name, text):
    data = text.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder / name


def assert_is(found, expected):
    assert list(found.index) == list(expected.index)
    assert list(found.columns) == list(expected.columns)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v.csv.gz", CLEAN),
        ("v.tsv", TABS),
        ("v.csv", CLEAN.replace(",", " , ")),
        ("v.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("v.csv", "My counts\n\n" + CLEAN + ",,\n"),
        ("v.csv", CLEAN.replace("\n", ",\n")),
        ("v.csv", CLEAN.replace(",", ";").replace(".", ",")),
        ("v.txt", '"a" "b"\n"007" 1.5 2\n"NA" 3 4.25\n"g" 5 6\n'),
        ("v.gct", "#1.2\n3\t2\nName\tD\ta\tb\n007\tx\t1.5\t2\nNA\t\t3\t4.25\ng\tx\t5\t6\n"),
    ],
)
def test_text_as_people_save_it_gives_the_clean_matrix(tmp_path, name, text):
    assert_is(read_matrix(saved(tmp_path, name, text)), V)


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "h,1\n", "line 5 there are 2 fields"),
        (CLEAN + "h,1,2,3\n", "line 5 there are 4 fields"),
        (CLEAN + "h,1,low\n", "line 5, field 3 is 'low'"),
        (CLEAN + '"h,1,2\n', "quotes on line 5"),
        ("x,1,2\ny,3,4\n", "header=True"),
        ("locus,a,b\n7157,1,2\n672,3,4\n", "row_names=True"),
        ("\ta\tb\ng\t1,234\t2\n", "thousands"),
        ("a,b,\ng,1,2\n", "no name on line 1"),
        ("", "no numbers"),
    ],
)
def test_bad_or_ambiguous_text_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(NMFValueError, match=message):
        read_matrix(saved(tmp_path, "v.csv", text))


def test_a_workbook_is_read_wherever_the_table_starts(tmp_path):
    V.to_excel(tmp_path / "v.xlsx", startrow=2, startcol=1)
    assert_is(read_matrix(tmp_path / "v.xlsx"), V)


def test_unlabelled_files_give_arrays(tmp_path):
    np.save(tmp_path / "v.npy", V)
    np.savez(tmp_path / "v.npz", V)
    np.savetxt(tmp_path / "v.txt", V)
    sp.save_npz(tmp_path / "s.npz", sp.csc_array(V.to_numpy()))
    for name in "v.npy", "v.npz", "v.txt":
        assert read_matrix(tmp_path / name).tolist() == V.to_numpy().tolist()
    np.testing.assert_array_equal(read_matrix(tmp_path / "s.npz").toarray(), V)


def test_single_cell_files_stay_sparse_and_keep_their_labels_in_a_fit(tmp_path):
    import anndata

    cells = sp.csc_array(V.to_numpy())
    scipy.io.mmwrite(tmp_path / "matrix.mtx", cells)
    saved(tmp_path, "features.tsv.gz", "007\tA\nNA\tB\ng\tC\n")
    saved(tmp_path, "barcodes.tsv", "a\nb\n")
    obs, var = (pd.DataFrame(index=axis.astype(object)) for axis in (V.columns, V.index))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(cells.T, obs, var).write_h5ad(tmp_path / "v.h5ad")
    for path in tmp_path, tmp_path / "v.h5ad":
        found = read_matrix(path)
        np.testing.assert_array_equal(found.cells.toarray(), V)
        assert list(basis(nmf(found, 1, seed=1, maxIter=2)).index) == list(V.index)


def test_impossible_sizes_and_pickles_are_refused(tmp_path):
    text = "%%MatrixMarket matrix coordinate real general\n2 2 9000000000000\n1 1 1\n"
    saved(tmp_path, "v.mtx", text)
    with (tmp_path / "v.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
        np.lib.format.write_array_header_1_0(file, header)
    np.save(tmp_path / "o.npy", np.array([[None]]))
    for name, message in ("v.mtx", "declares"), ("v.npy", "declares"), ("o.npy", "pickled"):
        with pytest.raises(NMFValueError, match=message):
            read_matrix(tmp_path / name)


@pytest.mark.parametrize(("field", "value"), [("real", "1,5"), ("integer", "1.5")])
def test_a_matrix_market_value_is_never_cut_short(tmp_path, field, value):
    text = f"%%MatrixMarket matrix coordinate {field} general\n% a, b\n2 2 1\n1 1 {value}\n"
    with pytest.raises(NMFValueError, match="line 4"):
        read_matrix(saved(tmp_path, "v.mtx.gz", text))


def test_gct_1_3_leaves_out_the_notes_on_rows_and_columns(tmp_path):
    lines = [
        "#1.3",
        "2\t2\t1\t1",
        "id\tsymbol\ta\tb",
        "batch\tna\tx\ty",
        "g1\tA\t1\t2",
        "g2\tB\t3\t4",
    ]
    (tmp_path / "x.gct").write_text("\n".join(lines))
    found = read_matrix(tmp_path / "x.gct")
    assert found.to_dict("index") == {"g1": {"a": 1, "b": 2}, "g2": {"a": 3, "b": 4}}


def test_a_layer_of_an_h5ad_file_is_chosen_by_name(tmp_path):
    import anndata

    counts = np.arange(6.0).reshape(2, 3)
    obs, var = (pd.DataFrame(index=pd.Index(list(names), object)) for names in ("ab", "xyz"))
    anndata.AnnData(counts + 1, obs, var, layers={"counts": counts}).write_h5ad(tmp_path / "x.h5ad")
    np.testing.assert_array_equal(read_matrix(tmp_path / "x.h5ad", name="counts"), counts.T)


def test_read_matrix_reads_the_files_of_r():
    path = SAMPLES / "counts.rds"
    np.testing.assert_array_equal(read_matrix(path), readRDS(path))


@pytest.mark.usefixtures("engine")
def test_empty_cells_are_missing_but_a_short_line_is_a_fault(tmp_path):
    path = tmp_path / "x.csv"
    for rest in "", ",,\n":
        path.write_text(f'gene,a,b\ng1,1,\n{rest}"g,2",,2\n')
        np.testing.assert_array_equal(read_matrix(path), [[1, np.nan], [np.nan, 2]])
    path.write_text('gene,a,b\ng1,1,\ng2,3,4\n"g,3",2\n')
    with pytest.raises(NMFValueError, match="line 4"):
        read_matrix(path)


@pytest.mark.parametrize(
    ("text", "side"),
    [
        ("gene,a,b\ng,1,2\nh,3,4\nTotal,4,6\n", "row"),
        ("gene,a,b\ng,1,2\nh,3,NA\nTotal,4,\n", "row"),
        ("gene,a,b,Sum\ng,1,2,3\nh,3,4,7\n", "column"),
    ],
)
def test_totals_are_not_taken_for_data(text, side, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(NMFValueError, match=f"The {side}.*adds up the others"):
        read_matrix(tmp_path / "x.csv")
    (tmp_path / "x.csv").write_text(text.replace("1,2", "9,9"))  # neither sum nor mean
    assert read_matrix(tmp_path / "x.csv").size == 6


@pytest.mark.parametrize(
    ("written", "name"), [('"a,b"', "a,b"), ('"a""b"', 'a"b'), (' "a"', "a"), ('"a\n1"', "a\n1")]
)
def test_quoted_names_and_every_digit_survive_a_text_file(tmp_path, written, name):
    path = saved(tmp_path, "V.csv", f",s\n{written},0.30000000000000004\ng,1e-320\n")
    assert_is(read_matrix(path), pd.DataFrame({"s": [0.1 + 0.2, 1e-320]}, [name, "g"]))


def test_a_matrix_market_file_may_compress_to_less_than_a_byte_a_value(tmp_path):
    text = "%%MatrixMarket matrix array real general\n30 20\n" + "1\n" * 600
    (tmp_path / "v.mtx.bz2").write_bytes(bz2.compress(text.encode()))
    np.testing.assert_array_equal(read_matrix(tmp_path / "v.mtx.bz2"), np.ones((30, 20)))


@pytest.mark.parametrize("name", ["v.rds.gz", "v.h5ad.gz", "v.loom.gz", "v.mtx.xz"])
def test_a_container_that_was_compressed_for_download_has_to_be_unpacked(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress((SAMPLES / "runs.rds").read_bytes()))
    with pytest.raises(NMFValueError, match="unpack"):
        read_matrix(tmp_path / name)


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(("encoding", "rows"), [("utf-16", 1), ("cp1252", 1), ("cp1252", 1500)])
def test_another_encoding_is_asked_for_and_never_guessed(tmp_path, encoding, rows):
    (tmp_path / "v.csv").write_text(",a,b\n" + "g,1,2\n" * rows + "é,3,4\n", encoding)
    with pytest.raises(NMFValueError, match="Pass encoding="):
        read_matrix(tmp_path / "v.csv")
    assert read_matrix(tmp_path / "v.csv", encoding=encoding).index[-1] == "é"


def as_hdf5(path):
    import h5py

    with h5py.File(path, "w") as file:
        file["observation/matrix/data"] = [1.0, 2.0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (as_hdf5, "HDF5 file, which is not supported.*biom convert"),
        (lambda path: path.write_text('{"id": null, "data": [[0, 0, 1.0]]}'), "JSON.*biom convert"),
        (lambda path: V.to_excel(path, engine="openpyxl"), "zip archive.*xlsx"),
        (lambda path: save(nmf(V, 1, seed=1), path), "Open it with load"),
        (lambda path: path.write_bytes((SAMPLES / "counts.rds").read_bytes()), "R saved"),
        (V.to_parquet, "Parquet"),
        (V.to_feather, "Feather"),
        (V.to_pickle, "pickle"),
    ],
)
def test_another_format_is_named_and_not_blamed_on_its_encoding(tmp_path, write, message, encoding):
    write(tmp_path / "v.dat")
    with pytest.raises(NMFValueError, match=message):
        read_matrix(tmp_path / "v.dat", encoding=encoding)
