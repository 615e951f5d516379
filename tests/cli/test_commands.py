import csv
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import pynmfr as p
from pynmfr.cli import commands
from pynmfr.cli.commands import main
from tests.matrices import LABELLED, X

GENES = ["=cmd()", "007", "NA", "-1", "@x", "基因", "'q", *"abcde"]
DATA = LABELLED.set_axis(GENES).rename(columns={"s1": "+s1"})


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv")


def run(command):
    return main(command.split())


def files(folder="."):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()
    )


def test_fit_writes_what_the_python_call_gives():
    assert run("fit data.csv --rank 3 --nrun 4 --seed 7 --method ns --set theta=0.2 --out out") == 0
    expected = p.nmf(DATA, 3, "nsNMF", nrun=4, seed=7, theta=0.2)
    tables = ["H.csv", "W.csv", "clusters.csv", "measures.csv"]
    assert files("out") == sorted([*tables, "basis.png", "coef.png", "consensus.png", "fit.nmf"])
    assert p.nmf_equal(p.load("out/fit.nmf"), expected)
    W, H, clusters = (p.read_matrix(f"out/{name}.csv") for name in ("W", "H", "clusters"))
    np.testing.assert_allclose(W, expected.W, 1e-14)
    assert (list(W.index), list(H.columns)) == (GENES, list(DATA.columns))
    assert clusters["cluster"].tolist() == p.predict(expected).tolist()


def test_no_label_could_start_a_formula_in_a_spreadsheet():
    run("fit data.csv --rank 2 --no-plots --out out")
    for name in "W", "H", "clusters":
        with open(f"out/{name}.csv", encoding="utf-8-sig") as table:
            cells = {cell for row in csv.reader(table) for cell in row}
        assert not cells & {"=cmd()", "@x", "+s1"}
        assert cells >= ({"'=cmd()", "'@x", "007", "-1"} if name == "W" else {"'+s1"})


def test_a_survey_includes_both_ends_and_can_be_projected_on():
    assert run("survey data.csv --ranks 2:3,5 --nrun 3 --out out") == 0
    assert {"survey.png", "consensus.png", "rank-5/W.csv"} <= set(files("out"))
    expected = p.nmf(DATA, [2, 3, 5], nrun=3, seed=123456)
    np.testing.assert_allclose(pd.read_csv("out/measures.csv")["rss"], expected.measures["rss"])
    DATA.iloc[::-1].T.to_csv("new.csv")
    assert run("project out/survey.nmf new.csv --transpose --rank 3 --out H.csv") == 0
    np.testing.assert_allclose(p.read_matrix("H.csv"), p.project(expected.fit[3], DATA))


def test_an_unlabelled_matrix_is_numbered_from_one():
    np.save("data.npy", X)
    run("fit data.npy --rank 2 --no-plots --out out")
    assert p.read_matrix("out/W.csv").shape == (12, 2)
    assert p.read_matrix("out/H.csv").shape == (2, 8)
    assert list(p.load("out/fit.nmf").features) == list(range(1, 13))


def test_nothing_is_overwritten_unasked_and_nothing_stale_is_left(capsys):
    run("fit data.csv --rank 2 --nrun 2 --out out")
    Path("out/notes.txt").write_text("mine")
    assert run("fit data.csv --rank 3 --out out") == 2
    assert "--force" in capsys.readouterr().err
    assert p.nbasis(p.load("out/fit.nmf")) == 2
    assert run("fit data.csv --rank 3 --no-plots --force --out out") == 0
    assert files("out") == [
        "H.csv",
        "W.csv",
        "clusters.csv",
        "fit.nmf",
        "measures.csv",
        "notes.txt",
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --rank 2 --out out", "absent.csv"),
        ("fit data.csv --rank 0 --out out", "rank must be"),
        ("fit data.csv --rank two --out out", "--rank"),
        ("fit data.csv --out out", "--rank"),
        ("fit data.csv --rank 2 --out data.csv", "needs a folder"),
        ("fit data.csv --rank 2 --method le3 --out out", "Did you mean 'lee'"),
        ("fit data.csv --rank 2 --set theta --out out", "NAME=VALUE"),
        ("fit data.csv --rank 2 --set rank=3 --out out", "rank"),
        ("fit data.csv --rank 2 --read colour=red --out out", "after --read"),
        ("survey data.csv --ranks two --out out", "reads like 2:6"),
        ("project data.csv data.csv --out H.csv", "not written by pynmfr"),
        ("parity data.csv --rank 2 --method hals", "hals"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_to_a_command_gets_one_line_and_leaves_no_file(command, message, capsys):
    assert run(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_the_installed_command_explains_itself():
    command = Path(sys.executable).with_name("pynmfr")
    text = subprocess.check_output([command, "fit", "--help"], text=True)
    assert all(flag in text for flag in ("--rank", "--nrun", "--seed", "--out", "--transpose"))


def test_an_ambiguous_file_names_the_flag_that_settles_it(capsys):
    Path("ids.csv").write_text("entry,a,b\n11,1,2\n12,3,5\n13,2,2\n")
    assert run("fit ids.csv --rank 1 --no-plots --out out") == 2
    assert "--read row_names=True" in capsys.readouterr().err
    assert run("fit ids.csv --rank 1 --no-plots --read row_names=True --out out") == 0
    assert list(p.read_matrix("out/W.csv").index) == ["11", "12", "13"]


def test_a_fit_saved_for_r_can_be_projected_on():
    res = p.nmf(DATA, 2, "lee", seed=1)
    p.saveRDS(res, "fit.rds")
    assert run("project fit.rds data.csv --out H.csv") == 0
    np.testing.assert_allclose(p.read_matrix("H.csv"), p.project(res, DATA))


@pytest.mark.filterwarnings("default::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("command", ["fit --rank 2", "survey --ranks 2:3"])
def test_the_fits_are_written_though_measures_and_plots_run_out_of_memory(command, monkeypatch):
    for failing in "analysis.summaries.rss", "plots.maps.compose":
        monkeypatch.setattr(f"pynmfr.{failing}", Mock(side_effect=MemoryError))
    assert run(f"{command} data.csv --nrun 2 --out out") == 0
    assert f"{command.split()[0]}.nmf" in files("out")
    measures = pd.read_csv("out/measures.csv")
    assert measures["rss"].isna().all()
    assert measures["dispersion"].notna().all()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("name", ["W.csv", "fit.nmf", "measures.csv", "survey.nmf"])
def test_force_replaces_nothing_if_a_file_is_open_on_windows(name, monkeypatch, capsys):
    run("fit data.csv --rank 2 --no-plots --out out")
    before, replace = contents("out"), Path.replace

    def refusing(source, destination):
        if Path("out", name) in (source, destination):
            raise PermissionError(13, "It is being used by another process", name)
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", refusing)
    assert run("survey data.csv --ranks 2:3 --nrun 2 --no-plots --force --out out") == 2
    assert contents("out") == before
    (spare,) = Path().glob("out-*")
    assert str(spare) in capsys.readouterr().err
    assert p.load(spare / "survey.nmf").ranks == [2, 3]


@pytest.mark.parametrize(("flag", "status", "kept"), [("", 2, "survey"), ("--force", 0, "fit")])
def test_commands_that_start_together_leave_the_results_of_just_one(
    flag, status, kept, monkeypatch
):
    def overtaken(*arguments, **more):
        monkeypatch.setattr(commands, "nmf", p.nmf)
        assert run("survey data.csv --ranks 2:3 --nrun 2 --no-plots --out out") == 0
        return p.nmf(*arguments, **more)

    monkeypatch.setattr(commands, "nmf", overtaken)
    assert run(f"fit data.csv --rank 2 --no-plots --out out {flag}") == status
    assert [path.stem for path in Path("out").glob("*.nmf")] == [kept]
    assert Path("out/rank-2").exists() != Path("out/W.csv").exists()


@pytest.mark.filterwarnings("ignore:No rank predicts")
def test_extract_writes_what_the_python_call_gives_and_can_be_projected_on():
    DATA.iloc[:, :1].set_axis(["given"], axis=1)[::-1].to_csv("known.csv")
    assert run("extract data.csv --ranks 2 --nrun 3 --known known.csv --out out") == 0
    expected = p.nmfExtract(DATA, 2, nrun=3, known=DATA.iloc[:, 0], seed=123456)
    assert {"ranks.png", "components.png", "stability.csv", "rank-2/H.csv"} <= set(files("out"))
    np.testing.assert_allclose(p.read_matrix("out/W.csv"), expected.W, atol=1e-9)
    assert run("project out/extraction.nmf data.csv --out H.csv") == 0
    np.testing.assert_allclose(p.read_matrix("H.csv"), expected.H, atol=1e-9)
    assert run("fit data.csv --rank 2 --no-plots --force --out out") == 0
    assert files("out") == ["H.csv", "W.csv", "clusters.csv", "fit.nmf", "measures.csv"]


def test_a_lock_file_left_by_a_killed_job_does_not_stop_the_results():
    Path("out").mkdir()
    Path("out/.pynmfr.lock").touch()
    assert run("fit data.csv --rank 2 --no-plots --out out") == 0
    assert files("out") == ["H.csv", "W.csv", "clusters.csv", "fit.nmf", "measures.csv"]
