"""Sparse counts: the pbmc3k matrix beside the peers, and a matrix of 60 million non-zeros."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import data
from benchmarks.iterations import against_scikit_learn
from benchmarks.measure import PEAK_MEMORY, Row, timed
from pynmfr import deviance, nmf, residuals

SEEDS = 1, 2, 3


def iteration() -> Iterator[Row]:
    yield against_scikit_learn("pbmc3k", data.pbmc(), 10, "brunet", 10)


def poisson() -> Iterator[Row]:
    V = data.pbmc()
    nmf(V, 10, "poisson", maxIter=11), nmf(V, 10, maxIter=1)
    for seed in range(1, 6):
        theirs, res = timed(lambda: nmf(V, 10, seed=seed, stop=2000), 1)  # noqa: B023
        track = residuals(nmf(V, 10, "poisson", seed=seed, stop=300, options="t1"), track=True)
        needed = int(track.index[track <= deviance(res)][0])
        ours = timed(partial(nmf, V, 10, "poisson", seed=seed, stop=needed), 1)[0]
        job = f"poisson to brunet's loss, pbmc3k, rank 10, seed {seed}: {needed} iterations"
        yield Row(job, ours, "2,000 of our brunet", theirs)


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
