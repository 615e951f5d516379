"""Matrices within R's containers, from the files that scripts/make_rds_samples.R writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pynmfr import deviance, read_matrix, readRDS
from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError, NMFWarning
from pynmfr.io.r.matrices import as_matrix
from pynmfr.io.r.parsing import parse
from pynmfr.io.r.values import NULL, RValue, matrix_parts, r_numbers, r_strings

SAMPLES = Path(__file__).parent / "samples"
WORKSPACE = SAMPLES / "containers.RData"
M = pd.DataFrame([[9.0, 8], [0, 1], [2, 0]], ["GA", "GB", "GC"], ["S1", "S2"], float)


@pytest.mark.parametrize("name", ["se", "ranged", "dge", "study", "data", "study$data$counts"])
def test_a_matrix_is_found_within_its_container(name):
    pd.testing.assert_frame_equal(read_matrix(WORKSPACE, name=name), M)


@pytest.mark.parametrize("file", ["study.rds", "many.RData"])
def test_the_only_matrix_needs_no_name_under_zstd_or_among_2000_objects(file):
    pd.testing.assert_frame_equal(read_matrix(SAMPLES / file), M)


@pytest.mark.parametrize("name", ["se", "ranged", "dge", "sce$counts", "doubled"])
def test_a_container_gives_its_annotations(name):
    x = read_matrix(WORKSPACE, name=name, annotated=True)
    assert x.fData["symbol"].to_dict() == {"GA": "a", "GB": "b", "GC": "c"}
    assert x.pData["group"].to_dict() == {"S1": "u", "S2": "v"}


@pytest.mark.parametrize("name", ["se", "ranged"])
def test_a_container_names_an_assay_that_is_a_data_frame(name):
    stale = {"names": r_strings(["S2", "S1"]), "row.names": r_strings(["1", "2", "3"])}
    columns = [r_numbers(M[sample].to_numpy()) for sample in M]
    assay = RValue("list", columns, stale | {"class": r_strings(["data.frame"])})
    table = as_matrix(assay, parse(WORKSPACE)[name])
    pd.testing.assert_frame_equal(table.relabel(table.cells), M)


def test_a_sparse_assay_is_a_table():
    x = read_matrix(WORKSPACE, name="sce$counts")
    assert isinstance(x, Table)
    pd.testing.assert_frame_equal(x.relabel(x.cells.toarray()), M)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sce", r"among 'sce\$counts', 'sce\$doubled'\."),
        ("absent", r"only 'se\$counts', .*'study\$data\$counts'"),
        ("days", "class 'Date', not numbers"),
    ],
)
def test_an_error_on_an_r_file_lists_the_objects_in_it(name, message):
    with pytest.raises(NMFValueError, match=message):
        read_matrix(WORKSPACE, name=name)


def test_each_class_of_the_package_matrix_has_the_cells_that_r_finds_in_it():
    classes, plain = parse(SAMPLES / "classes.rds").data
    assert len(classes.data) == 49
    for x, expected in zip(classes.data, plain.data, strict=True):
        np.testing.assert_array_equal(as_matrix(x, NULL).block(), matrix_parts(expected)[0])


def test_the_columns_that_describe_a_data_frames_rows_are_set_aside():
    with pytest.warns(NMFWarning, match="'Entrez_Gene_Id', 'seen'"):
        found = read_matrix(WORKSPACE, name="framed")
    pd.testing.assert_frame_equal(found, M.rename_axis("gene"))
    assert readRDS(WORKSPACE, "framed").shape == (3, 5)


def test_large_integers_and_times_from_r_keep_their_meaning():
    np.testing.assert_array_equal(
        read_matrix(WORKSPACE, name="wide"), [[9, 8], [0, 1], [2, np.nan]]
    )
    assert readRDS(WORKSPACE, "times").iloc[0].tolist() == [
        pd.Timestamp("2024-02-29"),
        pd.Timestamp("2024-02-29 12:30", tz="UTC"),
        pd.Timedelta(hours=2),
        2**53 + 1,
    ]


def test_the_only_fit_of_a_workspace_needs_no_name():
    assert deviance(readRDS(WORKSPACE)) == readRDS(WORKSPACE, "deviance").item()


def test_read_matrix_points_to_readrds_for_a_fit():
    with pytest.raises(NMFValueError, match="Read a fit with readRDS"):
        read_matrix(SAMPLES / "runs.rds")
