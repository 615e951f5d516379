"""`pynmfr compile`."""

import os
import subprocess
import sys

import pytest

from pynmfr.cli.commands import main

COMMAND = "from pynmfr.cli.commands import main; exit(main(['compile', '--ranks', '3']))"
SCRIPT = """
import numpy as np, scipy.sparse as sp, pynmfr as p
from pynmfr.kernels.jit import machine
golub = p.esGolub()
counts = sp.csc_array(np.random.default_rng(0).poisson(0.5, (300, 900)))
runs = p.nmf(golub, 3, nrun=4, seed=1, maxIter=60)
p.summary(runs, golub.pData["Cell"], golub), p.predict(runs, "consensus"), p.extractFeatures(runs)
p.nmfEstimateRank(p.randomize(golub[:200, :]), [3], nrun=3, seed=1)
for method in "brunet", "lee", "nsNMF", "offset", "snmf/r", "hals", "poisson":
    for V in golub, golub.exprs.T, counts:
        p.project(p.nmf(V, 3, method, seed=1, maxIter=60), V)
p.nmf(golub.exprs.mask(golub.exprs > 2e4), 3, na_rm=True, dtype="float32", maxIter=60)
p.nmf(golub, 3, seed="nndsvd", maxIter=60, options="t")
p.nmfCrossValidate(golub[:200, :], [3], seed=1)
p.nmf_update_KL_h(golub, runs.W, runs.H)
print(machine._seconds_compiling)
"""


def test_a_typical_script_compiles_nothing_after_the_compile_command(tmp_path):
    def python(code):
        environment = os.environ | {"PYNMFR_CACHE": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)

    assert str(tmp_path) in python(COMMAND)
    files = set(tmp_path.iterdir())
    seconds = float(python(SCRIPT))
    assert (set(tmp_path.iterdir()) - files, seconds) == (set(), 0)


def test_compiling_into_a_folder_that_cannot_be_written_is_an_error(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()  # stops even root from making the folder
    monkeypatch.setenv("PYNMFR_CACHE", str(tmp_path / "file" / "cache"))
    assert main(["compile"]) == 2
    assert "Set PYNMFR_CACHE to a folder that can be written" in capsys.readouterr().err


def test_a_user_without_a_home_folder_is_told_to_name_a_cache(tmp_path, monkeypatch, capsys):
    pwd = pytest.importorskip("pwd")
    for name in "HOME", "XDG_CACHE_HOME", "PYNMFR_CACHE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert main(["compile"]) == 2
    assert "There is no home folder" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
