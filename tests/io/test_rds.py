"""R's saved objects, from the files that scripts/make_rds_samples.R writes."""

import gzip
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pynmfr import consensus, nmf, read_matrix
from pynmfr.errors import NMFTypeError, NMFValueError, NMFWarning
from pynmfr.io.r.parsing import parse
from pynmfr.io.rds import readRDS, saveRDS

SAMPLES = Path(__file__).parent / "samples"
TABLES = SAMPLES / "tables.RData"
FACTS = {
    name: np.array(facts, float)
    for name, *facts in map(str.split, (SAMPLES / "rds_facts.txt").read_text().splitlines())
}
HEADER = b"X\n" + struct.pack(">3i", 2, 0x040200, 0x020300)


@pytest.fixture(params=["from R", "saved again"])
def sample(request, tmp_path):
    def read(name):
        x = readRDS(SAMPLES / f"{name}.rds")
        if request.param == "from R":
            return x
        saveRDS(x, tmp_path / "again.rds")
        return readRDS(tmp_path / "again.rds")

    return read


@pytest.mark.parametrize("name", FACTS)
def test_a_fit_from_r_has_the_numbers_that_r_finds_in_it(sample, name):
    x = sample(name)
    facts = [x.niter, x.residuals, getattr(x, "nrun", 1), x.rng[2]]
    found = np.r_[facts, np.ravel(x.fitted(), "F"), np.ravel(consensus(x))]
    np.testing.assert_allclose(found, FACTS[name], rtol=1e-13)


def test_a_fit_from_r_keeps_its_labels_terms_and_settings(sample):
    tracked, runs, terms = sample("tracked"), sample("runs"), sample("terms").fit
    assert list(tracked.W.index) == ["NA", "007", "é", "d", "e", "f"]
    assert len(tracked.track) > 10
    assert (tracked.converged, runs.converged) == (True, False)
    assert (runs.theta, runs.parameters, runs.distance) == (0.3, {"maxIter": 70}, "KL")
    assert terms.cterms.positions.tolist() == [2, 3]
    assert terms.cterms.variables["g"].tolist() == list("11122")


def test_an_objective_that_is_an_r_function_gets_our_name(sample):
    assert sample("snmf").distance == "snmf/r"


def test_a_survey_from_r_has_its_ranks_measures_and_fits(sample):
    survey = sample("survey")
    assert survey.ranks == survey.measures["rank"].tolist() == [2, 3]
    assert survey.measures["dispersion"].tolist() == pytest.approx([1, 0.84])
    assert survey.fit[3].shape == (6, 5, 3)


def test_an_integer_na_of_r_is_read_as_nan():
    expected = pd.DataFrame([[1.0, 3, 5], [np.nan, 4, 6]], list("ab"), list("xyz"), float)
    for found in readRDS(SAMPLES / "counts.rds"), read_matrix(SAMPLES / "one.RData"):
        pd.testing.assert_frame_equal(found, expected)


def test_numbers_used_as_names_are_spelled_as_in_r():
    x = read_matrix(TABLES, name="numbered")
    assert (list(x.index), list(x.columns)) == (["99999", "100000"], ["0.3", "1e+05"])
    assert (x + 1).isna().sum().tolist() == [1, 1]


def test_a_data_frame_from_r_keeps_its_factors():
    expected = pd.DataFrame({"n": [1, np.nan], "f": pd.Categorical(["u", "v"])}, list("ab"))
    pd.testing.assert_frame_equal(read_matrix(TABLES, name="frame"), expected)


def test_a_sparse_matrix_from_r_stays_sparse():
    bare, named = read_matrix(TABLES, name="sparse"), read_matrix(TABLES, name="named")
    assert bare.toarray().tolist() == named.cells.toarray().tolist() == [[5, 0, 0], [0, 0, 7]]
    assert (list(named.rows), list(named.columns)) == (["a", "b"], ["x", "y", "z"])


def test_an_expression_set_from_r_keeps_its_annotations():
    x = read_matrix(TABLES, name="eset")
    assert (x.shape, x.pData.loc["s4", "g"], x.fData.shape) == ((6, 5), "2", (6, 0))


@pytest.mark.parametrize("name", [None, "absent"])
def test_an_unclear_choice_in_a_workspace_lists_the_candidates(name):
    with pytest.raises(NMFValueError, match="'counts', 'numbered', 'frame', 'sparse', 'named'"):
        read_matrix(TABLES, name=name)


@pytest.mark.parametrize("compressed", [True, False])
def test_a_truncated_rds_file_is_refused(tmp_path, compressed):
    whole = (SAMPLES / "runs.rds").read_bytes()
    whole = whole if compressed else gzip.decompress(whole)
    for end in range(len(whole) - 1, 0, -97):
        (tmp_path / "cut.rds").write_bytes(whole[:end])
        with pytest.raises(NMFValueError, match=r"cut\.rds"):
            readRDS(tmp_path / "cut.rds")


@pytest.mark.parametrize("contents", [b"", b"a,b\n1,2\n", gzip.compress(b"a,b\n1,2\n", mtime=0)])
def test_readrds_of_a_file_in_another_format_is_refused(tmp_path, contents):
    (tmp_path / "x.rds").write_bytes(contents)
    with pytest.raises(NMFValueError, match=r"not an \.rds"):
        readRDS(tmp_path / "x.rds")


@pytest.mark.parametrize("type_code", [9, 13, 14, 16, 19, 21, 24])
@pytest.mark.parametrize("length", [2**31 - 1, 10**8, -5])
def test_an_impossible_size_is_refused_before_it_is_allocated(tmp_path, type_code, length):
    (tmp_path / "x.rds").write_bytes(HEADER + struct.pack(">2i", type_code, length))
    readRDS(SAMPLES / "counts.rds")  # so that imports are not measured
    tracemalloc.start()
    try:
        with pytest.raises(NMFValueError):
            readRDS(tmp_path / "x.rds")
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_a_refused_save_leaves_the_old_file(tmp_path):
    (tmp_path / "x.rds").write_text("old")
    with pytest.raises(NMFTypeError, match=r"x\['a'\]\[1\] is a builtin_function"):
        saveRDS({"a": [1, print]}, tmp_path / "x.rds")
    assert (tmp_path / "x.rds").read_text() == "old"


def test_a_value_that_r_cannot_hold_is_named(tmp_path):
    x = nmf([[1, 2], [3, 5]], 1, seed=1)
    x.fit.misc["hook"] = print
    with pytest.warns(NMFWarning, match="'hook'"):
        saveRDS(x, tmp_path / "x.rds")


@pytest.mark.parametrize(
    ("native", "mark", "stored", "label"),
    [
        (b"CP1252", 8, "é".encode(), "é"),
        (b"UTF-8", 4, b"\xe9", "é"),
        (b"CP1251", 0, "Рё".encode("cp1251"), "Рё"),
        (b"ANSI_X3.4-1968", 0, "é".encode(), "é"),
        (b"UTF-8", 0, b"caf\xe9", r"caf\xe9"),
    ],
)
def test_a_label_is_read_in_the_encoding_that_r_declares(tmp_path, native, mark, stored, label):
    header = b"X\n" + struct.pack(">4i", 3, 0x040200, 0x030500, len(native)) + native
    vector = struct.pack(">4i", 16, 1, mark << 12 | 9, len(stored)) + stored
    (tmp_path / "x.rds").write_bytes(header + vector)
    assert parse(tmp_path / "x.rds").data == [label]
