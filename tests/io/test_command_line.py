"""Choosing columns on the command line."""

import pytest

from pynmfr import read_matrix
from pynmfr.cli.commands import main


@pytest.mark.filterwarnings("default::pynmfr.errors.NMFWarning")
def test_the_command_chooses_columns_and_says_which_it_set_aside(tmp_path, capsys):
    (tmp_path / "v.csv").write_text("id,symbol,Length,a,b,3\ng1,MYC,90,1,2,7\ng2,KIT,75,3,4,1\n")
    command = ["fit", str(tmp_path / "v.csv"), "--rank", "1", "--no-plots", "--out"]
    assert main([*command, str(tmp_path / "out"), "--row-names", "symbol", "--drop", "3"]) == 0
    assert "'id', 'Length'. If one is a sample, pass --keep.\n" in capsys.readouterr().err
    assert list(read_matrix(tmp_path / "out" / "W.csv").index) == ["MYC", "KIT"]
    assert list(read_matrix(tmp_path / "out" / "H.csv").columns) == ["a", "b"]
