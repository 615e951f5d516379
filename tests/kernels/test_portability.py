"""Vectors of every width run on any processor, since LLVM splits or joins them as it must."""

import os
import subprocess
import sys
from pathlib import Path

from pynmfr.kernels.jit import LANES

TESTS = [
    "tests/r_reference/test_parity.py",
    "tests/solvers/test_storages.py",
    "tests/solvers/test_single_precision.py",
    "tests/engine/test_ties.py",
    "tests/kernels/test_products.py",
    "tests/updates",
]


def at_width(width, *arguments):
    environment = os.environ | {"PYNMFR_VECTOR_WIDTH": str(width)}
    root = Path(__file__).parents[2]
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)


def test_another_vector_width_gives_the_answers_of_r_on_every_storage():
    width = 4 if LANES == 2 else 2  # the second pass of .ci/run takes the third width
    lanes = at_width(width, "-c", "from pynmfr.kernels.jit import LANES; print(LANES)")
    assert lanes.stdout.strip() == str(width)
    # Plots draw the same trees at any width, and take the longest.
    done = at_width(width, "-m", "pytest", "-q", "--recorded", "-k", "not heatmaps", *TESTS)
    assert done.returncode == 0, done.stdout[-3000:]


def test_an_impossible_vector_width_is_named():
    assert "must be 2, 4 or 8, not '3'" in at_width(3, "-c", "import pynmfr").stderr
