import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core import event

import pynmfr as p


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson"])
def test_no_rank_shape_or_layout_compiles_anything_again(method):
    draw = np.random.default_rng(0).random
    p.summary(p.nmf(draw((9, 8)), 2, method, maxIter=12, nrun=2))
    p.nmf(draw((900, 500)), 2, method, maxIter=12)
    p.nmf_update_KL_h(draw((3, 2)), draw((3, 1)), draw((1, 2)))
    frozen = draw((30, 20))
    frozen.flags.writeable = False
    matrices = draw((1, 1)), draw((5, 700)), draw((700, 90)).T, draw((40, 40))[::2, ::3], frozen
    with event.install_recorder("numba:compile") as compiled:
        for V in *matrices, np.arange(1, 21).reshape(4, 5):
            for rank in 1, 7:
                res = p.nmf(V, rank, method, maxIter=12)
                p.nmf_update_KL_w(V, res.W, np.asfortranarray(res.H))
    assert not compiled.buffer


def run_copy(folder, code, **settings):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | settings
    command = [sys.executable, "-B", "-c", f"import pynmfr as p; {code}"]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(p.__file__).parent, tmp_path / "pynmfr", ignore=ignored)


def test_an_install_with_nowhere_to_write_still_works(package):
    for folder in package, *(path for path in package.iterdir() if path.is_dir()):
        (folder / "__pycache__").touch()  # a file, which stops even root from making the folder
    nowhere = str(package / "__pycache__")
    code = "print(p.__file__, p.niter(p.nmf(p.esGolub(), 3, seed=123456)))"
    answer = run_copy(package.parent, code, HOME=nowhere, XDG_CACHE_HOME=nowhere)
    assert answer == f"{package / '__init__.py'} 480"
    assert not list(package.rglob("*.nbi"))


def test_a_change_to_any_kernel_outdates_the_cached_ones(package):
    code = "p.set_seed([1] * 6); p.runif(1); from pynmfr.rbase.generators import _combined_draws"
    code += "; print(len(_combined_draws.stats.cache_hits))"
    hits = [run_copy(package.parent, code) for _ in range(2)]
    with (package / "kernels" / "simd.py").open("a") as file:
        file.write("\n")
    assert [*hits, run_copy(package.parent, code)] == ["0", "1", "0"]
