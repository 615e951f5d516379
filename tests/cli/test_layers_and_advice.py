"""The layer that a command's fit remembers, and advice that can be typed as it is given."""

import anndata
import numpy as np
import pytest

import pynmfr as p
from pynmfr.cli.commands import main
from pynmfr.cli.flags import with_flags
from tests.matrices import LABELLED

COUNTS = (100 * LABELLED).round()
FIT = "--rank 2 --max-iter 5 --no-plots --out out"


@pytest.fixture(autouse=True)
def in_a_folder_with_cells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = anndata.AnnData(np.log(COUNTS.T + 1))
    adata.write_h5ad("plain.h5ad")
    adata.layers["counts"], adata.raw = COUNTS.T, anndata.AnnData(2 * COUNTS.T)
    adata.X = adata.X - adata.X.mean()
    adata.write_h5ad("cells.h5ad")


@pytest.fixture
def error_of(capsys):
    def run(command):
        assert main(command.split()) == 2
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(("layer", "values"), [("counts", COUNTS), ("raw", 2 * COUNTS)])
def test_project_reads_the_layer_that_was_fitted(layer, values, error_of):
    assert main(f"fit cells.h5ad --read name={layer} {FIT}".split()) == 0
    assert main(["project", "out/fit.nmf", "cells.h5ad", "--out", "H.csv"]) == 0
    res = p.load("out/fit.nmf")
    for H in p.read_matrix("H.csv"), p.project(res, anndata.read_h5ad("cells.h5ad")):
        np.testing.assert_allclose(H, p.project(res, values))
    command = "project out/fit.nmf plain.h5ad --out plain.csv"
    assert "pass --read name=X" in error_of(command)
    assert main(f"{command} --read name=X".split()) == 0


def test_the_error_on_a_scaled_file_suggests_its_other_layers(error_of):
    advice = "--read name=counts or --read name=.raw; or fit signed data with --method semi."
    assert advice in error_of(f"fit cells.h5ad {FIT}")
    assert main(f"fit cells.h5ad --read name=.raw {FIT}".split()) == 0


def test_the_error_on_missing_cells_names_the_flag(error_of):
    COUNTS.mask(np.eye(*COUNTS.shape, dtype=bool)).to_csv("gaps.csv")
    assert "pass --na-rm to leave missing cells out." in error_of(f"fit gaps.csv {FIT}")


def test_attribute_asks_what_the_features_are_that_the_counts_lack(error_of):
    COUNTS[2:].to_csv("counts.csv")
    COUNTS.iloc[:, :3].to_csv("known.csv")
    command = "attribute counts.csv known.csv --no-intervals --out out"
    assert "Pass --absent zero if" in error_of(command)
    assert main(f"{command} --absent zero".split()) == 0
    expected = p.nmfAttribute(COUNTS[2:].reindex(COUNTS.index, fill_value=0), COUNTS.iloc[:, :3])
    np.testing.assert_allclose(p.read_matrix("out/H.csv"), expected.H)


@pytest.mark.parametrize(
    ("message", "spelt"),
    [
        ("The fit's run ended. Raise maxIter.", "The fit's run ended. Raise --max-iter."),
        ("Use method='nsNMF', or nrun=3.", "Use --method nsNMF, or --nrun 3."),
        ("Use read_matrix(path, backed=True).", "Use --read backed=True."),
        ("See 'nrun=3' in runs/nrun or nrun.csv.", None),
        ("Pass --read backed=True, or theta=1.", None),
    ],
)
def test_a_message_spells_as_flags_only_the_arguments_that_have_one(message, spelt):
    assert with_flags(message, {"max_iter", "method", "nrun", "read"}) == (spelt or message)
