"""What a new process pays: compiling, importing, memory, and the wait after Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.measure import PEAK_MEMORY, Row, timed

_FIRST_FIT = """
from pynmfr import esGolub, niter, nmf
assert niter(nmf(esGolub(), 3, seed=123456)) == 480
"""
_LARGE = """
import signal, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)
from pynmfr import nmf
nmf(np.ones((2000, 1000)), 2, maxIter=1)
V = np.random.default_rng(0).random((20_000, 2500))
before = peak()
nmf(V, 10, seed=1, maxIter=20)
print((peak() - before) / 1e6, flush=True)
nmf(V, 10, nrun=10)
"""


def first_use_and_memory() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        fresh = os.environ | {"NUMBA_CACHE_DIR": cache}

        def first_fit() -> None:
            subprocess.run([sys.executable, "-c", _FIRST_FIT], env=fresh, check=True)

        yield Row("Import and fit esGolub, first time after installing", timed(first_fit, 1)[0])
        yield Row("Import and fit esGolub, later", timed(first_fit)[0])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PEAK_MEMORY + _LARGE], **pipes) as job:
        yield Row("Peak memory beyond a target of 400 MB", float(job.stdout.readline()), unit="MB")
        time.sleep(2)
        job.send_signal(signal.SIGINT)
        yield Row("From Ctrl-C to exit, ten runs on that target", timed(job.wait, 1)[0])
