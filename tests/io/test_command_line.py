"""Reading files on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pynmfr import basis, read_matrix, readRDS
from pynmfr.cli.commands import main


@pytest.mark.filterwarnings("default::pynmfr.errors.NMFWarning")
def test_the_command_chooses_columns_and_says_which_it_set_aside(tmp_path, capsys):
    (tmp_path / "v.csv").write_text("id,symbol,Length,a,b,3\ng1,MYC,90,1,2,7\ng2,KIT,75,3,4,1\n")
    command = ["fit", str(tmp_path / "v.csv"), "--rank", "1", "--no-plots", "--out"]
    assert main([*command, str(tmp_path / "out"), "--row-names", "symbol", "--drop", "3"]) == 0
    assert "'id', 'Length'. If one is a sample, pass --keep.\n" in capsys.readouterr().err
    assert list(read_matrix(tmp_path / "out" / "W.csv").index) == ["MYC", "KIT"]
    assert list(read_matrix(tmp_path / "out" / "H.csv").columns) == ["a", "b"]


def test_project_finds_the_fit_in_a_workspace(tmp_path):
    workspace = Path(__file__).parent / "samples" / "containers.RData"
    H = np.array([[1, 2, 5], [3, 1, 2]])
    W = pd.DataFrame(basis(readRDS(workspace)))
    (W @ H).set_axis(["a", "b", "c"], axis=1).to_parquet(new := tmp_path / "new.parquet")
    assert main(["project", str(workspace), str(new), "--out", str(tmp_path / "H.csv")]) == 0
    np.testing.assert_allclose(read_matrix(tmp_path / "H.csv"), H, rtol=1e-6)
