import os
import platform
import subprocess
import sys

import pytest

# With bounds checks on, every scalar access of the kernels is checked as well.
CHECK = """
import numpy as np, pynmfr as p
from pynmfr.kernels.simd import LANES
assert LANES == {lanes}
V = p.rmatrix(523, 7)
for V in V, V.T:
    ours = p.nmf(V, 3, seed=1, maxIter=0)
    plain = p.nmf_update_brunet_R(10, V, ours)
    ours = p.nmf_update_brunet(10, V, ours)
    np.testing.assert_allclose(p.fitted(ours), p.fitted(plain), 1e-13)
    F = p.fitted(ours)
    np.testing.assert_allclose(p.deviance(ours, V, "KL"), np.sum(V * np.log(V / F) - V + F), 1e-12)
"""


def _has_avx2():
    import llvmlite.binding

    return platform.machine() == "x86_64" and llvmlite.binding.get_host_cpu_features()["avx2"]


@pytest.mark.skipif(not _has_avx2(), reason="emulates older x86 processors")
@pytest.mark.parametrize(
    ("cpu", "features", "lanes"), [("haswell", "+avx,+avx2,+fma", 4), ("x86-64", "+sse2", 2)]
)
def test_narrower_vectors_give_the_same_answers(cpu, features, lanes, tmp_path):
    settings = {
        "CPU_NAME": cpu,
        "CPU_FEATURES": features,
        "CACHE_DIR": str(tmp_path),
        "BOUNDSCHECK": "1",
    }
    environment = os.environ | {f"NUMBA_{name}": value for name, value in settings.items()}
    command = [sys.executable, "-c", CHECK.format(lanes=lanes)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
