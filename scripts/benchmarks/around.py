"""The work around a fit, beside the fit: projecting, cross-validating, frames and measures."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks import data
from benchmarks.measure import PEAK_MEMORY, Row, timed
from pynmfr import nmf, nmfCrossValidate, project


def cells() -> Any:
    """Return ten copies of pbmc3k's cells, on the 2,000 genes with most variance for their mean."""
    V = data.pbmc()
    means = V.mean(axis=1)
    dispersions = (V * V).mean(axis=1) / np.maximum(means, 1e-9) - means
    return sp.hstack([V[np.sort(np.argsort(-dispersions)[:2000])]] * 10, format="csc")


def _projections() -> Iterator[Row]:
    golub, breast = data.dense("esGolub"), data.dense("breast560_sbs96")
    for name, V, ranks in (
        ("esGolub", golub, (3, 10)),
        ("breast560", breast, (3, 10)),
        ("26,380 cells", cells(), (20,)),
    ):
        for rank in ranks:
            theirs, res = timed(partial(nmf, V, rank, seed=1, stop=100), 2)
            ours = timed(partial(project, res, V), 2)[0]
            yield Row(f"KL project, {name}, rank {rank}", ours, "100 iterations", theirs)
    res = nmf(cells()[:, :2638], 200, seed=1, stop=20)
    ours = timed(partial(project, res, cells()[:, :8]))[0]
    yield Row("KL project, 8 cells, rank 200", ours)


def _cross_validation() -> Iterator[Row]:
    V = cells()
    theirs = 10 * timed(partial(nmf, V, 10, "hals", seed=1, stop=10))[0]
    ours = timed(partial(nmfCrossValidate, V, [10], "hals", seed=1, stop=10), 2)[0]
    yield Row("Cross-validation, 26,380 cells, rank 10, 10 iterations", ours, "ten fits", theirs)


def _frames() -> Iterator[Row]:
    fit = partial(nmf, rank=5, seed=1, stop=10)
    for n, p in (4000, 4000), (100_000, 100), (500, 10_000):
        V = np.random.default_rng(0).poisson(0.1, (n, p)).astype(float)
        theirs = timed(partial(fit, V))[0]
        sparse = pd.DataFrame.sparse.from_spmatrix(sp.csc_array(V))
        for name, frame in {
            "Int64": pd.DataFrame(V).astype("Int64"),
            "sparse": sparse,
            "sparse and dense": pd.concat([pd.Series(V[:, 0]), sparse.iloc[:, 1:]], axis=1),
            "separate": pd.DataFrame(dict(enumerate(V.T.copy())), copy=False),
        }.items():
            job = f"10 iterations, frame of {n:,} x {p:,} with {name} columns"
            yield Row(job, timed(partial(fit, frame), 2)[0], "an array", theirs)


_SURVEY = """
from benchmarks.around import cells
from benchmarks.measure import timed
from pynmfr import nmf
V, call = cells(), {"nrun": 3, "seed": 1, "stop": 30}
nmf(V[:, :3000], [5, 10], **call)
runs = timed(lambda: [nmf(V, rank, **call) for rank in (5, 10)], 1)[0]
print(runs, timed(lambda: nmf(V, [5, 10], **call).measures, 1)[0] - runs, peak() / 1e9)
"""


def _survey() -> Iterator[Row]:
    output = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY + _SURVEY])
    runs, measures, memory = map(float, output.split())
    job = "26,380 cells, ranks 5 and 10, three runs of 30 iterations each"
    yield Row(f"A survey's measures, {job}", measures, "its runs", runs)
    yield Row("Peak memory of that survey", memory, unit="GB")


def jobs() -> Iterator[Row]:
    for rows in _projections, _cross_validation, _frames, _survey:
        yield from rows()
