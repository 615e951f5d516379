"""Counts: poisson beside brunet, and a matrix of 60 million non-zeros."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import data
from benchmarks.measure import PEAK_MEMORY, Row, timed
from pynmfr import deviance, nmf, residuals


def poisson() -> Iterator[Row]:
    for name, V, rank in (
        ("pbmc3k", data.pbmc(), 10),
        ("breast560", data.dense("breast560_sbs96"), 10),
    ):
        nmf(V, rank, "poisson", maxIter=11), nmf(V, rank, maxIter=1)
        for seed in range(1, 6):
            theirs, res = timed(partial(nmf, V, rank, seed=seed, stop=2000), 1)
            fit = partial(nmf, V, rank, "poisson", seed=seed)
            track = residuals(fit(stop=600, options="t1"), track=True)
            job, reached = (
                f"poisson, {name}, rank {rank}, seed {seed}",
                track[track <= deviance(res)],
            )
            if len(reached):
                ours = timed(partial(fit, stop=int(reached.index[0])), 2)[0]
                yield Row(f"{job}: {reached.index[0]} iterations", ours, "2,000 of brunet", theirs)
            else:
                yield Row(
                    f"{job}: ends above it by", 100 * (track.min() / deviance(res) - 1), unit="%"
                )


_HUGE = """
import sys, numpy as np, scipy.sparse as sp
from pynmfr import nmf
n, p, each, draw = 30_000, 200_000, 300, np.random.default_rng(0)
rows = draw.integers(100, size=(p, each), dtype=np.int32)
rows += np.arange(0, n, 100, dtype=np.int32)
V = sp.csc_array((draw.random(p * each), rows.ravel(), np.arange(p + 1, dtype=np.int32) * each))
V.data += 1
nmf(V[:, :9000], 20, sys.argv[1], maxIter=12)
before = peak()
track = nmf(V, 20, sys.argv[1], seed=1, stop=12, options="t2").track
assert track[12] < track[2]
print((peak() - before) / (V.data.nbytes + V.indices.nbytes + V.indptr.nbytes))
"""


def huge() -> Iterator[Row]:
    for method in "brunet", "hals", "poisson":
        share = float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY + _HUGE, method]))
        job = f"Memory that {method} adds, 30,000 x 200,000, 60 million non-zeros, rank 20"
        yield Row(job, share, unit="x the matrix")
