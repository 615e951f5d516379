"""What a new process pays: compiling, importing, memory, and the wait after Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.measure import PEAK_MEMORY, Row, require_close, timed

# The README's example and then three more methods, as whole scripts.
_SCRIPTS = {
    "Import, and fit esGolub": ["brunet"],
    "Then lee, nsNMF and snmf/r too": ["brunet", "lee", "nsNMF", "snmf/r"],
}
_HERE = """
import sys
from pynmfr import deviance, esGolub, nmf
golub = esGolub()
print(*[deviance(nmf(golub, 3, method, seed=123456)) for method in sys.argv[1:]])
"""
_IN_R = """
suppressMessages(library(NMF)); options(digits = 15); data(esGolub)
for (method in commandArgs(TRUE)) cat(deviance(nmf(esGolub, 3, method, seed = 123456)), "")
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


def _printed(command: list[str], cache: str | None = None) -> list[float]:
    """Run a script, by default with an empty cache, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as empty:
        output = subprocess.check_output(command, env=os.environ | {"PYNMFR_CACHE": cache or empty})
    return [float(word) for word in output.split()]


def first_answer() -> Iterator[Row]:
    for job, methods in _SCRIPTS.items():
        in_r, answer = timed(partial(_printed, ["Rscript", "-e", _IN_R.strip(), *methods]))
        with tempfile.TemporaryDirectory() as kept:
            for state, cache in ("empty cache", None), ("compiled before", kept):
                ours, found = timed(
                    partial(_printed, [sys.executable, "-c", _HERE, *methods], cache)
                )
                require_close(found, answer, tolerance=1e-6)  # rounding decides where snmf stops
                yield Row(f"{job}: {state}", ours, "R's script", in_r)


def memory_and_interrupt() -> Iterator[Row]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PEAK_MEMORY + _LARGE], **pipes) as job:
        yield Row("Peak memory beyond a target of 400 MB", float(job.stdout.readline()), unit="MB")
        time.sleep(2)
        job.send_signal(signal.SIGINT)
        yield Row("From Ctrl-C to exit, ten runs on that target", timed(job.wait, 1)[0])
