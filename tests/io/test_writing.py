"""Tables as R, pandas and spreadsheets read them, and suffixes that keep their promise."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import pynmfr as p

ORDINARY = ["7157", "007", "2310009E13", "MARCH1", "-1", "+1.5e3", "+", "-", "+/-", "-80C", "Inf"]
ORDINARY += ["NA", "null", "TRUE", "#N/A", "'tis", "5'UTR", 'd,"e\nf', "a\tb", "A[C>A]A", "a=b"]
FORMULAS = ["=1+1", "+A1", "-2+3", "-A1", "@SUM(A1)", "-1*cmd|x", '="&"', " =A1", "\t=A1", "\r@A1"]
MODEL = p.nmfModel([[1], [2]], [[3, 4]])


def square(labels, corner=None):
    numbers = np.random.default_rng(0).random((len(labels), len(labels)))
    return pd.DataFrame(numbers, pd.Index(labels, name=corner), labels)


def assert_is(found, expected):
    assert list(found.index) == [*map(str, expected.index)]
    assert list(found.columns) == [*map(str, expected.columns)]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["w.csv", "w.TSV", "w.csv.gz", "w.tsv.bz2", "w.csv.xz"])
def test_ordinary_labels_reach_pandas_unchanged(tmp_path, name):
    labels = [*ORDINARY, "基因", " g", "h "]
    p.write_table(square(labels, "gene"), tmp_path / name)
    sep = "\t" if "tsv" in name.lower() else ","
    found = pd.read_csv(tmp_path / name, sep=sep, dtype=str, keep_default_na=False)
    assert list(found["gene"]) == list(found.columns[1:]) == labels


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_r_writes_the_same_file_and_joins_on_its_labels(tmp_path):
    labels = [label for label in ORDINARY if label != "NA"]  # which R reads as missing in any file
    p.write_table(pd.DataFrame({"1": np.arange(len(labels)) + 0.5}, labels), tmp_path / "ours.csv")
    p.write_table(pd.DataFrame({"a": [1, 2]}, pd.Index([7157, 672], name="id")), tmp_path / "e.csv")
    script = """
        write.csv(read.csv("ours.csv", row.names = 1, check.names = FALSE), "theirs.csv")
        cat(merge(read.csv("e.csv"), data.frame(id = c(672, 7157)), by = "id")$a)
    """
    (tmp_path / "join.R").write_text(script)
    assert subprocess.check_output(["Rscript", "join.R"], cwd=tmp_path, text=True) == "2 1"
    assert (tmp_path / "ours.csv").read_text() == (tmp_path / "theirs.csv").read_text()


@pytest.mark.parametrize("text", FORMULAS)
def test_a_formula_gets_an_apostrophe_wherever_it_stands(tmp_path, text):
    frame = pd.DataFrame({text: [text], "x": [-1.5]}, pd.Index([text], name=text))
    p.write_table(frame, tmp_path / "w.csv")
    found = pd.read_csv(tmp_path / "w.csv", header=None).to_numpy()
    assert found.tolist() == [[f"'{text}"] * 2 + [last] for last in ("x", "-1.5")]


def test_a_workbook_has_text_cells_and_numbers(tmp_path):
    labels = ORDINARY + FORMULAS[:-1]
    p.write_table(frame := square(labels, "=A1"), tmp_path / "w.XLSX")
    titles, *rows = load_workbook(tmp_path / "w.XLSX").active.rows
    edges = [*titles, *(row[0] for row in rows)]
    assert [cell.value for cell in edges] == ["=A1", *labels, *labels]
    assert {cell.data_type for cell in edges} == {"s"}
    assert [[cell.value for cell in row[1:]] for row in rows] == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(square(["a\x01"]), "control character"), (pd.DataFrame(np.ones((1, 2**14))), "16,385")],
)
def test_what_a_workbook_cannot_hold_is_refused(tmp_path, frame, cause):
    with pytest.raises(p.NMFValueError, match=f"{cause}.*as .csv"):
        p.write_table(frame, tmp_path / "w.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["w.csv", "w.tsv.gz", "w.xlsx"])
@pytest.mark.parametrize("corner", [None, "gene", "locus"])
@pytest.mark.parametrize(
    "labels",
    [[*ORDINARY, *FORMULAS[:7], "基因"], ["7157", "672", "MYC"], [7157, 672], [0.5, -1.5], [1]],
    ids=["mixed", "mostly numbers", "integers", "fractions", "one"],
)
def test_a_written_table_is_read_back_with_its_labels_digits_and_missing_cells(
    tmp_path, name, corner, labels
):
    frame = square(labels, corner)
    frame.iloc[1:2, -1] = np.nan
    frame.iloc[2:3, 0] = np.inf
    p.write_table(frame, tmp_path / name)
    assert_is(p.read_matrix(tmp_path / name), frame)


@pytest.mark.parametrize("sep", [",", "\t", " | "])
def test_doubles_of_every_magnitude_are_written_exactly(tmp_path, sep):
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, (50, 40)).view(float)
    numbers[0, :4] = 5e-324, 1e-7, 1e16, -0.0
    numbers[1, :3], numbers[2, 5] = np.finfo(float).max, -np.inf
    p.write_table(numbers, tmp_path / "w.txt", sep=sep, row_names=False, col_names=False, na="nan")
    lines = (tmp_path / "w.txt").read_text().splitlines()
    np.testing.assert_array_equal([[*map(float, line.split(sep))] for line in lines], numbers)


def test_a_labels_own_apostrophe_survives_writing_and_reading(tmp_path):
    p.write_table(frame := square(["'=x", "'007", "''+", *FORMULAS[7:]]), tmp_path / "w.csv")
    assert_is(p.read_matrix(tmp_path / "w.csv"), frame)


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("more", [[], ["007", "-1", "+", " g", "h ", "'7", "=A1"]])
def test_the_apostrophes_of_release_0_2_are_still_taken_off(tmp_path, more):
    labels = ["7157", "672", *more]
    lines = ['"locus","\'1"', *(f'"\'{label}",0.5' for label in labels)]
    (tmp_path / "w.csv").write_text("\n".join(lines), "utf-8-sig")
    assert_is(p.read_matrix(tmp_path / "w.csv"), pd.DataFrame({"1": 0.5}, labels))


@pytest.mark.parametrize(
    "text", ['"s1","s2"\n"1.5",2\n"3.5",4\n', '"a","b"\n"1.5","2"\n"3.5","4"\n']
)
def test_a_sample_in_quotes_is_not_taken_for_row_names(tmp_path, text):
    (tmp_path / "v.csv").write_text(text)
    np.testing.assert_array_equal(p.read_matrix(tmp_path / "v.csv"), [[1.5, 2], [3.5, 4]])


@pytest.mark.parametrize(
    ("writer", "name", "remedy"),
    [
        *((p.save, f"a.{end}", "saveRDS") for end in ("rds", "RDS")),
        (p.save, "a.csv.gz", "write_table"),
        (p.save, "a.h5ad", "annotate"),
        (p.save, "a.pkl", "End the name in .nmf"),
        (p.save, "a.nmf.gz", "Leave .gz off"),
        (p.saveRDS, "a.RData", "End the name in .rds"),
        (p.saveRDS, "a.nmf", r"save\(x"),
        (p.write_table, "a.parquet", "to_parquet"),
        (p.write_table, "a.xls", "name.xlsx"),
        (p.write_table, "a.csv.zip", "End the name in .csv"),
        (p.write_table, "a.csv.zst", "Leave .zst off"),
    ],
)
def test_the_suffix_of_another_format_is_refused(tmp_path, writer, name, remedy):
    with pytest.raises(p.NMFValueError, match=remedy):
        writer(square(["a"]) if writer is p.write_table else MODEL, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["fit", "fit.v2", "fit.zip"])
def test_a_suffix_that_promises_no_other_format_is_accepted(tmp_path, name):
    p.save(MODEL, tmp_path / name)
    assert p.nmf_equal(p.load(tmp_path / name), MODEL)


def test_a_result_that_release_0_2_saved_under_rs_suffix_still_opens(tmp_path):
    p.save(MODEL, tmp_path / "a.nmf")
    misnamed = (tmp_path / "a.nmf").rename(tmp_path / "a.RData")
    assert p.nmf_equal(p.load(misnamed), MODEL)
    with pytest.raises(p.NMFValueError, match=r"rename it to \.nmf"):
        p.readRDS(misnamed)


def test_text_that_release_0_2_wrote_under_a_workbooks_suffix_is_explained(tmp_path):
    (tmp_path / "w.xlsx").write_text('"","a"\n"g",0.5\n', "utf-8-sig")
    with pytest.raises(p.NMFValueError, match=r"rename it to end in \.csv"):
        p.read_matrix(tmp_path / "w.xlsx")


def test_documents_reports_and_records_refuse_the_suffix_of_another_format(tmp_path):
    with pytest.raises(p.NMFValueError, match=r"End the name in \.pdf"), p.pdf(tmp_path / "a.png"):
        pass
    with pytest.raises(p.NMFValueError, match=r"End the name in \.html"):
        p.nmfReport(np.eye(3), 2, output=tmp_path / "a.pdf")
    with pytest.raises(p.NMFValueError, match=r"End the name in \.json"):
        p.parity.check(np.eye(3), 2, record=tmp_path / "a.rds")


@pytest.mark.parametrize("sep", [",", "\t", " "])
def test_without_quotes_a_label_still_keeps_to_its_cell_and_is_no_formula(tmp_path, sep):
    labels = ["plain", f"a{sep}=B1", 'b"c', "d\n=B1", "=B1"]
    p.write_table(pd.Series(labels), tmp_path / "w.xls", sep=sep, quote=False, row_names=False)
    assert pd.read_csv(tmp_path / "w.xls", sep=sep)["x"].tolist() == [*labels[:-1], "'=B1"]


def test_a_missing_cell_alone_on_its_line_is_not_lost(tmp_path):
    p.write_table([1, np.nan, 3], tmp_path / "w.csv", row_names=False, quote=False)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "w.csv")["x"], [1, np.nan, 3])
