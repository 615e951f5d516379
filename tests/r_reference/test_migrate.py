"""`pynmfr migrate`. R takes seconds to start, so one script makes calls of every kind."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import pynmfr
from pynmfr.cli.commands import main

NAME = "my 'odd' análysis.R"
LABELS = ['a"b', "c\nd", "é基", "e\\", "'''", '"""', "007", "\r", "x", "x", "", "NA"]
SETUP = r"""
V <- outer(1:12, 1:8, function(i, j) 1 + (3 * i * i + 7 * j + i * j * j) %% 11) / 2
stopifnot(identical(ls(all.names = TRUE), "V"), identical(commandArgs(TRUE), c("a b", "--c")))
stopifnot(getOption("from.profile"))
extract <- function(m) nmf(x = m, rank = 2, .opt = "P1", seed = 123456)
environment(extract) <- loadNamespace("NMF")  # as a package that imports NMF has it
suppressMessages(library(NMF))
nmf.options(pbackend = NA)
rm(list = setdiff(ls(all.names = TRUE), c("V", "extract")))
setwd(tempdir())
L <- V
rownames(L) <- c('a"b', "c\nd", "é基", "e\\", "'''", strrep('"', 3), "007", "\r", "x", "x", "", NA)
`lambda` <- as.data.frame(V)
g <- gl(2, 4)
data(esGolub)
"""
# Each line of the script, and the Python calls or the reasons that it must lead to.
LINES = {
    "extract(V)": ['nmf(m, 2, options="P1", seed=123456)'],
    "set.seed(1); for (k in 2:3) NMF::nmf(V, k)": [
        "set_seed(1); nmf(V, 2)",
        "set_seed(state); nmf(V, 3)",
    ],
    "nmfEstimateRank(randomize(V), 2:3, nrun = 2, maxIter = 20, stop = TRUE)": [
        "set_seed(state); nmfEstimateRank(x, range(2, 4), nrun=2, maxIter=20)"
    ],
    'nmf(V, 2, "ls-nmf", weight = matrix(runif(96), 12), .stop = 20L)': [
        'set_seed(state); nmf(V, 2, "ls-nmf", weight=weight, stop=20)'
    ],
    'cat("Next draw:", sprintf("%.15f", runif(1)), "\\n")': [],
    'nmf(L, 2, "lee", 7, .stop = 1, maxI = 30)': ['nmf(L, 2, "lee", seed=7, stop=1.0, maxIter=30)'],
    'nmf(V, 2, nrun = 2, seed = 1, .opt = "-R")': [
        'nmf(V, 2, nrun=2, seed=1, options="-R", pbackend="seq")'
    ],
    "tryCatch(nmf(-V, 2), error = identity)": ["it failed in R"],
    "parallel::mclapply(1:2, function(i) if (i > 1) nmf(V, 2, seed = i), mc.cores = 2)": [
        "nmf(V, 2, seed=2)"
    ],
    'nmf(V, nmf(V, 2, "ns", seed = 1, theta = 0.1))': [
        'nmf(V, 2, "ns", seed=1, theta=0.1)',
        "nmf(V, start)",
    ],
    "nmf(V, 2, function(x, seed) seed)": ["method is an R function"],
    "nmf(V ~ 2 + g + log(d), model = list(d = 2:9), seed = 1)": [
        'nmf("V ~ 2 + g + `log(d)`", seed=1, data={"V": V, "g": g, "log(d)": term})'
    ],
    "nmf(esGolub[1:20, ] ~ ALL.AML, 2, seed = 1)": [
        'nmf("V ~ ALL.AML", 2, seed=1, data={"V": x, "ALL.AML": ALL_AML})'
    ],
    'nmf(lambda, 2, c("lee", "KL"), seed = list("nndsvd", densify = "average"))': [
        'nmf(lambda_2, 2, ["lee", "KL"], seed=["nndsvd", {"densify": "average"}])'
    ],
    "nmf(V / 1000, 3, seed = 1)": ["nmf(x, 3, seed=1)"],  # a known fault of R's
    'nmf.options(maxIter = 20); RNGkind("L\'Ecuyer-CMRG"); nmf(V, 2, seed = 3, nrun = 2)': [
        'set_seed(3, "L\'Ecuyer-CMRG"); nmf(V, 2, nrun=2, maxIter=20)'
    ],
    "nmf(V, 2, .stop = function(object, i, y, x, ...) quit(status = 3))": [
        "the script ended during this call"
    ],
}
EXPECTED = [said for line in LINES.values() for said in line]
DIFFERING = EXPECTED.index("nmf(x, 3, seed=1)") + 1


def python(code, *arguments, **more):
    environment = os.environ | {"PYTHONPATH": str(Path(pynmfr.__file__).parents[1])}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment, **more)


@pytest.fixture(scope="module")
def migrated(R_if_present, tmp_path_factory):
    if R_if_present is None:
        pytest.skip("R is not installed")
    folder = tmp_path_factory.mktemp("migrate")
    (folder / NAME).write_text(SETUP + "".join(f"invisible({{{x}}})\n" for x in LINES), "utf-8")
    (folder / ".Rprofile").write_text("options(from.profile = TRUE)\n")
    code = "import sys; sys.modules['rpy2'] = None; from pynmfr.cli.commands import main"
    arguments = ["migrate", NAME, "--out", 'o"\nut', "--", "a b", "--c"]
    done = python(f"{code}; sys.exit(main())", *arguments, cwd=folder)
    accounts = re.split(r"\nCall \d+", done.stdout)[1:]
    assert len(accounts) == len(EXPECTED), done.stdout + done.stderr
    return SimpleNamespace(folder=folder, out=folder / 'o"\nut', done=done, accounts=accounts)


def test_each_call_is_ported_as_a_person_would_or_listed_with_the_reason(migrated):
    for number, (account, said) in enumerate(zip(migrated.accounts, EXPECTED, strict=True), 1):
        if "(" in said:
            assert f"Python: {said}\n" in account
            assert re.search(r"\d s in R, \S+ s here", account)
            assert ("Matches R" in account) == (number != DIFFERING)
            assert "generator ends" not in account
        else:
            assert said in account
    assert migrated.accounts[0].startswith(", inside NMF")


def test_a_script_that_ends_badly_keeps_its_calls_and_fails_the_command(migrated):
    assert migrated.done.returncode == 1
    assert "The script ended with status 3. Calls: 14 matching R" in migrated.done.stdout


def test_a_migrated_script_draws_the_numbers_that_it_would_alone(migrated, R):
    lines = list(LINES)[1:5]
    alone = R.evaluate(f"local({{{SETUP.splitlines()[1]}; capture.output({{{';'.join(lines)}}})}})")
    assert alone in migrated.done.stdout


def test_the_labels_of_a_migrated_script_stay_text(migrated):
    assert list(pynmfr.load(migrated.out / "my_odd_an_lysis_calls/L.nmf").index) == LABELS


def test_written_tests_pass_elsewhere_without_r_except_that_of_a_mismatch(migrated, tmp_path):
    moved = shutil.copytree(migrated.out, tmp_path / "moved")
    code = "import os, sys, pytest; os.environ['PATH'] = ''; sys.modules['rpy2'] = None"
    flags = "-q", "-p", "no:cacheprovider", "--disable-plugin-autoload"
    said = python(f"{code}; pytest.main()", moved, *flags, cwd=tmp_path).stdout
    assert "1 failed, 14 passed, 3 skipped" in said
    (failure,) = (line for line in said.splitlines() if line.startswith("FAILED "))
    assert f"::test_call_{DIFFERING} " in failure


def test_migrate_replaces_earlier_tests_only_on_request(migrated, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    out = shutil.copytree(migrated.out, tmp_path / "out")
    (out / "mine.py").touch()
    Path(NAME).write_text("invisible(NMF::nmf(matrix(1:6, 2), 1, seed = 1))")
    assert main(["migrate", NAME, "--out", "out"]) == 2
    assert "--force" in capsys.readouterr().err
    assert main(["migrate", NAME, "--out", "out", "--force"]) == 0
    files = sorted(path.name for path in out.rglob("*.*"))
    assert files == [
        "call-1.json",
        "mine.py",
        "my_odd_an_lysis.py",
        "test_my_odd_an_lysis.py",
        "x.nmf",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.R", "no script"),
        ("empty.R --rscript absent", "Install R"),
        (f"empty.R --rscript {sys.executable}", "no call of nmf"),
    ],
)
def test_migrate_writes_nothing_for_a_script_without_a_call_of_nmf(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("empty.R").touch()
    assert main(["migrate", *arguments.split(), "--out", "out"]) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == ["empty.R"]
