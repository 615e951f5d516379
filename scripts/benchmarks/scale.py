"""Past memory and past one process: a file of 4 GB, Dask's overhead, and growth with size."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measure import Row, per_iteration, require_close, timed
from pynmfr import esGolub, nmf

_ON_DISK = """
import sys, time, numpy as np
from pynmfr import nmf
V, times = np.load(sys.argv[1], "r"), []
for iterations in 1, 1, 11:
    start = time.perf_counter()
    res = nmf(V, 10, sys.argv[2], seed=1, stop=iterations)
    times.append(time.perf_counter() - start)
np.save(sys.argv[3], res.H)
print((times[2] - times[1]) / 10)
"""


def _own_memory(job: subprocess.Popen[bytes]) -> float:
    """Watch a job's peak resident memory, less the file's pages, which the system can drop."""
    peak, process = 0, psutil.Process(job.pid)
    while job.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.002)
    return peak / 1e6


def on_disk() -> Iterator[Row]:
    draw = np.random.default_rng(0).random
    with tempfile.TemporaryDirectory() as folder:
        path, answer = Path(folder, "V.npy"), Path(folder, "H.npy")
        V = np.lib.format.open_memmap(path, "w+", float, (250_000, 2000))
        for first in range(0, len(V), 10_000):
            V[first : first + 10_000] = draw((10_000, 2000))
        for method in "brunet", "lee", "hals":
            command = [sys.executable, "-c", _ON_DISK, path, method, answer]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
                memory, seconds = _own_memory(job), float(job.stdout.read())
            held = partial(nmf, np.asarray(V), 10, method, seed=1)
            require_close(np.load(answer), held(stop=11).H)
            in_memory = per_iteration(lambda count, held=held: held(stop=count), 10, repeats=1)
            yield Row(f"{method}, 4 GB on disk, rank 10: own memory", memory, unit="MB")
            yield Row(f"{method}, 4 GB on disk: an iteration", seconds, "in memory", in_memory)


def cluster() -> Iterator[Row]:
    import dask.array as da
    from distributed import Client

    survey = partial(nmf, esGolub(), range(2, 9), nrun=220, seed=1)
    survey(nrun=2)
    threads, expected = timed(survey, 1)
    with tempfile.TemporaryDirectory() as folder:
        saving = timed(partial(survey, checkpoint=folder), 1)[0]
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        survey(nrun=2, pbackend=client)
        workers, found = timed(partial(survey, pbackend=client), 1)
        require_close(found.measures["cophenetic"], expected.measures["cophenetic"], tolerance=0)
        job = "esGolub, ranks 2 to 8, 220 runs each"
        yield Row(f"{job}, on two Dask workers", workers, "two threads", threads)
        yield Row(f"{job}, with a checkpoint", saving, "without", threads)
        V = da.random.default_rng(0).random((131_072, 2000), chunks=(8192, -1))
        fits = [partial(nmf, V, 10, seed=1, pbackend=client), partial(nmf, V.compute(), 10, seed=1)]
        require_close(*(fit(stop=3).H for fit in fits))
        times = [
            per_iteration(lambda count, fit=fit: fit(stop=count), 40, repeats=1) for fit in fits
        ]
    job = "brunet iteration, rank 10, dask array of 2.1 GB in 16 chunks"
    yield Row(job, times[0], "in memory", times[1])


def growth() -> Iterator[Row]:
    draw = np.random.default_rng(0).random
    for n, p in (20_000, 500), (60_000, 500), (200_000, 500), (20_000, 5000):
        V = draw((n, p))
        seconds = timed(partial(nmf, V, 10, seed=1, stop=100), 2)[0]
        yield Row(
            f"brunet, {n:,} x {p:,}, rank 10, 100 iterations",
            seconds / V.size * 1e9,
            unit="ns a cell",
        )
