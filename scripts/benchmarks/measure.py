"""Timing here and in R, and a row of the table."""

import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

# Defines peak(), in bytes, for a script run in a process of its own. Linux only.
PEAK_MEMORY = """
import re
def peak():
    return int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) * 1024
"""


@dataclass
class Row:
    job: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    unit: str = "s"

    def _shown(self, value: float) -> str:
        if self.unit == "s" and value < 1e-4:
            return f"{value * 1e6:.3g} µs"
        if self.unit == "s" and value < 0.1:
            return f"{value * 1000:.3g} ms"
        return f"{value:.3g} {self.unit}" if value < 1000 else f"{value:.0f} {self.unit}"

    def __str__(self) -> str:
        compared = ["", ""]
        if self.theirs is not None:
            compared = [self._shown(self.theirs), f"{self.theirs / self.ours:.3g}"]
        return "| " + " | ".join([self.job, self._shown(self.ours), self.peer, *compared]) + " |"


def timed(call: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the shortest time of a few calls, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def per_call(call: Callable[[], Any]) -> tuple[float, Any]:
    """Do as `timed`, for a call too short to time alone."""
    seconds, result = timed(call)
    count = int(0.05 / seconds) + 1
    return min(timeit.repeat(call, number=count, repeat=3)) / count, result


def per_iteration(fit: Callable[[int], Any], count: int, repeats: int = 3) -> float:
    """Take the difference of a long and a short fit, so that set-up counts for neither side."""
    short, long = (timed(partial(fit, 1 + more), repeats)[0] for more in (0, count))
    if long <= short:  # noise has outweighed the iterations
        return per_iteration(fit, 2 * count, repeats)
    return (long - short) / count


_R_FRAME = """
suppressMessages(library(NMF)); options(warn = -1); data(esGolub)
load_matrix <- function(name, n, p) matrix(readBin(name, "double", n * p), n, p)
{setup}
seconds <- system.time(result <- {call})[["elapsed"]]
writeBin(as.double(c(seconds, {answer})), "answer")
"""


def timed_in_r(call: str, answer: str, setup: str = "", **matrices: Any) -> tuple[float, Any]:
    """Time the R expression `call` in a process of its own, and evaluate `answer`.

    `answer` refers to the call's value as ``result``. The matrices exist under their names.
    """
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in matrices.items():
            np.asarray(matrix, float).ravel(order="F").tofile(Path(folder, name))
            setup = f'{name} <- load_matrix("{name}", {len(matrix)}, {matrix.shape[1]})\n{setup}'
        Path(folder, "job.R").write_text(_R_FRAME.format(setup=setup, call=call, answer=answer))
        subprocess.run(["Rscript", "job.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        numbers = np.fromfile(Path(folder, "answer"))
    return numbers[0], numbers[1:]


def require_close(ours: Any, theirs: Any, tolerance: float = 1e-9) -> None:
    """Stop the benchmark unless the answers agree; R's is flat, column by column."""
    ours, theirs = np.ravel(ours, order="F"), np.ravel(theirs, order="F")
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())
