"""The memory and the threads that a process may use are its own, and not the machine's."""

import subprocess
import sys
import tracemalloc

import joblib
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import pynmfr as p
from pynmfr.common import memory
from pynmfr.engine.options import resolve_options
from tests.matrices import runs_with_labels

MB = 10**6


def version_1(limit, usage, cache=0, inherited=2**63):
    stat = f"inactive_file 0\ntotal_inactive_file {cache}\nhierarchical_memory_limit {inherited}"
    return {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": usage, "memory.stat": stat}


def version_2(limit, usage, cache=0):
    stat = f"shmem 7\nactive_file {cache // 2}\ninactive_file {cache // 2}"
    return {"memory.max": limit, "memory.current": usage, "memory.stat": stat}


@pytest.mark.parametrize(
    ("own", "groups", "free"),
    [
        ("0::/", {"": version_2(900, 500, cache=100)}, 500),
        ("0::/job/step", {"job": version_2(900, 700), "job/step": version_2("max", 10)}, 200),
        ("0::/job/step", {"job": version_2(900, 700), "job/step": version_2(50, 10)}, 40),
        ("0::/", {"": version_2(900, 950)}, 0),
        ("5:cpu:/\n4:memory:/job\n0::/", {"memory/job": version_1(900, 500, cache=100)}, 500),
        # A container sees its own group at the top, under the name that the host gives it.
        ("4:memory:/docker/abc", {"memory": version_1(900, 500)}, 400),
        ("4:memory:/docker/abc", {"memory": version_1(2**63, 500, inherited=600)}, 100),
    ],
)
def test_the_tightest_control_group_decides_the_free_memory(
    own, groups, free, tmp_path, monkeypatch
):
    (tmp_path / "own").write_text(own)
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / group / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_MOUNT", tmp_path)
    assert memory.free_memory() == free


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
def test_the_memory_reported_free_under_a_ulimit_can_be_had_and_no_more():
    code = """if True:
    import resource, numpy as np, psutil, pytest
    from pynmfr.common.memory import free_memory
    for kind, used in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
        before = resource.getrlimit(kind)
        limit = getattr(psutil.Process().memory_info(), used) + 10**8
        resource.setrlimit(kind, (limit, before[1]))
        free = free_memory()
        np.empty(int(0.9 * free), "u1")
        pytest.raises(MemoryError, np.empty, int(1.1 * free), "u1")
        resource.setrlimit(kind, before)
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Calls that each take some 20 to 100 MB."""
    folder, draw = tmp_path_factory.mktemp("limits"), np.random.default_rng(0)
    runs = runs_with_labels(draw.integers(4, size=(12, 3500)))
    some, tall = runs[:, :2000], draw.random((20_000, 200))
    cells = sp.coo_array(tall[:5000])
    scipy.io.mmwrite(folder / "x.mtx", cells)
    sp.save_npz(folder / "x.npz", cells, compressed=False)
    return {
        "consensus": lambda: p.consensus(some),
        "cophcor": lambda: p.cophcor(runs),
        "silhouette": lambda: p.silhouette(runs, "consensus"),
        "dmatrix": lambda: p.predict(some, dmatrix=True),
        "consensusmap": lambda: p.consensusmap(runs[:, :1000], filename=folder / "x.png"),
        "fitted": lambda: p.fitted(p.nmfModel(tall[:, :2], tall[:2])),
        "packed target": lambda: p.nmf(tall, 2, maxIter=1),
        "high rank": lambda: p.nmf(tall[:, :50], 50, maxIter=1),
        "kept runs": lambda: p.nmf(tall[:, :8], 8, maxIter=1, nrun=40, options="k-p"),
        "mtx": lambda: p.read_matrix(folder / "x.mtx"),
        "npz": lambda: p.read_matrix(folder / "x.npz"),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("consensus", "cophcor", "silhouette", "dmatrix", "consensusmap", "fitted"),
        *("packed target", "high rank", "kept runs", "mtx", "npz"),
    ],
)
def test_a_check_of_memory_asks_for_about_what_the_call_takes(name, calls, monkeypatch):
    calls[name]()  # compiling and importing do not count
    asked = [0]

    def note(size):
        asked.append(tracemalloc.get_traced_memory()[0] + size)
        return True

    with monkeypatch.context() as patch:
        patch.setattr(memory, "fits_in_memory", note)
        tracemalloc.start()
        calls[name]()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak - 8 * MB < max(asked) < 1.3 * peak
    monkeypatch.setattr(memory, "free_memory", lambda: MB)
    with pytest.raises(p.NMFValueError, match="only 1 MB of memory is free"):
        calls[name]()


@pytest.mark.parametrize(
    ("allowed", "options", "pbackend", "threads"),
    [
        ("3", None, None, 3),
        ("3,2", "p", "par", 3),
        ("1", "p4", None, 4),
        ("1", None, 4, 4),
        ("3", "-p", None, 1),
        *((unusable, None, None, None) for unusable in ("", "0", "-1", "many")),
    ],
)
def test_omp_num_threads_is_the_default_number_of_threads(
    allowed, options, pbackend, threads, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert resolve_options(options, pbackend).threads == threads


def test_a_joblib_worker_takes_its_share_of_the_cores():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        (options,) = joblib.Parallel(2)([joblib.delayed(resolve_options)(None, None)])
    assert options.threads == 1
