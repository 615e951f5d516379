"""Single calls: R's compiled updates, stnmf's AF-HALS, and R's NNLS."""

import importlib.metadata
import runpy
from collections.abc import Iterator
from functools import partial

import numpy as np

import pynmfr
from benchmarks.measure import Row, per_call, require_close, timed_in_r


def _in_r(call: str, seconds: float, answer: str = "result", **matrices: object) -> tuple:
    """Time an R call that takes us so many `seconds`, repeating it for R's coarse clock."""
    count = int(0.5 / seconds) + 1
    setup = f"job <- function() {{ for (i in 1:{count}) out <- {call}; out }}; invisible(job())"
    theirs, values = timed_in_r("job()", answer, setup, **matrices)
    return theirs / count, values


def steps() -> Iterator[Row]:
    draw = np.random.default_rng(0).random
    for n, p, rank in (
        (50, 20, 3),
        (5000, 38, 3),
        (317, 317, 2),
        (96, 1100, 10),
        (4000, 2500, 5),
    ):
        v, w, h = draw((n, p)), draw((n, rank)), draw((rank, p))
        for name in "KL_h", "KL_w", "euclidean_h":
            ours, found = per_call(partial(getattr(pynmfr, f"nmf_update_{name}"), v, w, h))
            call = f"nmf_update.{name.replace('_', '.')}(v, w, h)"
            theirs, answer = _in_r(call, ours, v=v, w=w, h=h)
            require_close(found, answer)
            yield Row(f"nmf_update_{name}, {n:,} x {p:,}, rank {rank}", ours, "R", theirs)


def least_squares() -> Iterator[Row]:
    source = importlib.metadata.distribution("stnmf").locate_file("stnmf/nnls.py")
    peer, draw = runpy.run_path(str(source))["afhals"], np.random.default_rng(0).random
    for n, rank, rho in (
        (400, 20, 0),
        (400, 20, 20),
        (5000, 5, 20),
        (50_000, 20, 0),
        (50_000, 50, 20),
    ):
        H = draw((rank, 200)) ** 4
        H /= np.linalg.norm(H, axis=1, keepdims=True)  # stnmf takes a unit diagonal for granted
        operands = draw((n, 200)) @ H.T, H @ H.T, draw((n, rank))
        (ours, found), (theirs, answer) = (
            per_call(partial(f, *operands, rho)) for f in (pynmfr.afhals, peer)
        )
        require_close(found, answer)
        yield Row(f"afhals, {n:,} x {rank}, rho {rho}", ours, "stnmf", theirs)
    for n, rank, count in (50, 3, 10), (200, 10, 5000), (5000, 5, 38), (500, 50, 500):
        x, y = draw((n, rank)), draw((n, count))
        ours, found = per_call(partial(pynmfr.fcnnls, x, y))
        theirs, answer = _in_r("fcnnls(x, y)", ours, "result$x", x=x, y=y)
        require_close(found.x, answer)
        yield Row(f"fcnnls, {n:,} x {rank}, {count:,} right-hand sides", ours, "R", theirs)
