from pynmfr.cli.commands import main
from tests.matrices import LABELLED


def test_the_parity_command_records_replays_and_fails_on_a_mismatch(
    R, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    LABELLED.to_csv("data.csv")
    command = ["parity", "data.csv", "--rank", "3", "--seed", "1"]
    assert main([*command, "--record", "r.json"]) == 0
    assert "pynmfr matches R" in capsys.readouterr().out
    assert main([*command, "--record", "r.json"]) == 2
    assert main([*command, "--against", "r.json"]) == 0
    assert main([*command, "--against", "r.json", "--tolerance", "0"]) == 1


def test_the_parity_command_takes_several_ranks_and_methods(R, tmp_path, capsys):
    LABELLED.to_csv(tmp_path / "data.csv")
    flags = "--ranks 2:3 --method lee,ns --nrun 1 --max-iter 20"
    assert main(["parity", str(tmp_path / "data.csv"), *flags.split()]) == 0
    assert "nsNMF, rank 3" in capsys.readouterr().out
