"""Real worker processes, on loopback."""

import os
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
import zarr
from dask.sizeof import sizeof

import pynmfr as p
from pynmfr.cli.commands import main
from pynmfr.data import stored
from pynmfr.engine import cluster
from pynmfr.engine.options import resolve_options
from pynmfr.target import remote
from pynmfr.target.target import Target
from tests.clusters import local_client
from tests.matrices import LABELLED, X, assert_identical, planted

V = planted(1300, 40, 3, noise=0.1)[0]


@pytest.mark.parametrize(
    "arguments",
    [
        {"x": LABELLED, "rank": range(2, 5), "nrun": 6},
        {"x": X, "rank": 2, "nrun": 5, "options": "kt", "method": "offset"},
        {"x": sp.csr_array(V.round()), "rank": 3, "nrun": 3, "method": "hals"},
        {"x": np.where(X > 5.5, np.nan, X), "rank": 2, "nrun": 3, "na_rm": True},
        {"x": "V ~ g", "rank": 2, "data": {"V": X, "g": [True, False] * 4}},
        {"x": X, "rank": 2, "nrun": 3, "stop": lambda strategy, i, v, x: i == 7},
    ],
)
def test_a_cluster_gives_the_local_result(client, arguments):
    assert_identical(p.nmf(**arguments, seed=1, pbackend=client), p.nmf(**arguments, seed=1))


@pytest.mark.parametrize("nrun", [1, 3])
def test_a_fit_on_a_cluster_moves_the_global_generator_as_a_local_one_does(client, nrun):
    draws = []
    for backend in client, None:
        p.set_seed(5)
        p.nmf(X, 2, nrun=nrun, pbackend=backend)
        draws.append(p.runif(3).tolist())
    assert draws[0] == draws[1]


@pytest.mark.parametrize("killed", [1, 2])
def test_workers_killed_midway_change_nothing(own_client, killed):
    own_client.wait_for_workers(2)
    doomed = list(own_client.run(os.getpid).values())[:killed]
    seen = []

    def kill(run):
        seen.append(run)
        while len(seen) == 5 and doomed:
            psutil.Process(doomed.pop()).kill()

    call = {"x": V, "rank": [3, 4], "nrun": 30, "seed": 1}
    survey = p.nmf(**call, pbackend=own_client, callback=kill)
    assert not doomed
    assert len(seen) == 60
    assert_identical(survey, p.nmf(**call))


def failing_in(number):
    start = p.nmf(X, 3, nrun=4, seed=1, maxIter=0, options="k")[number - 1].W[0, 0]

    def method(v, x):
        if x.shape[2] == 3 and x.W[0, 0] == start:
            raise ZeroDivisionError("a slip")
        return x

    return method


def test_an_error_on_a_worker_reaches_the_caller_with_its_rank_and_run(client):
    with pytest.raises(ZeroDivisionError, match="In run 3 at rank 3"):
        p.nmf(X, 3, failing_in(3), nrun=4, seed=1, pbackend=client)
    with pytest.warns(p.NMFWarning, match="a slip In run 2 at rank 3"):
        survey = p.nmf(X, [2, 3], failing_in(2), nrun=4, seed=1, pbackend=client)
    assert list(survey.fit) == [2]


def test_a_warning_on_a_worker_reaches_the_caller(client):
    with pytest.warns(p.NMFWarning, match="was given up"):
        p.nmf(X, 3, "snmf/r", seed=1, beta=1e6, pbackend=client)


def test_each_worker_receives_and_packs_the_target_once(client):
    client.wait_for_workers(2)

    def where(v, x):
        x.misc["place"] = os.getpid(), id(v)
        return x

    def transfers(dask_worker):
        return dask_worker.state.transfer_incoming_count_total

    before = sum(client.run(transfers).values())
    runs = p.nmf(V, 2, where, nrun=300, options="k", pbackend=client)
    assert len({run.fit.misc["place"] for run in runs}) == 2
    assert sum(client.run(transfers).values()) - before == 1  # the first has it from the scheduler


def test_a_closed_client_is_refused(client):
    from distributed import Client

    with Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    with pytest.raises(p.NMFValueError, match="open"):
        p.nmf(X, 2, pbackend=closed)


def test_the_command_line_takes_a_scheduler_and_a_checkpoint(client, tmp_path):
    LABELLED.to_csv(tmp_path / "V.csv")
    command = ["survey", str(tmp_path / "V.csv"), "--ranks=2:3", "--nrun=4", "--no-plots"]
    command += [f"--out={tmp_path}/out", f"--checkpoint={tmp_path}/runs"]
    assert main([*command, f"--scheduler={client.scheduler.address}"]) == 0
    assert len(list((tmp_path / "runs").glob("*-run*.nmf"))) == 8
    expected = p.nmf(LABELLED, [2, 3], nrun=4, seed=123456)
    assert_identical(p.load(tmp_path / "out" / "survey.nmf"), expected)


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr(remote, "REMOTE_SLAB_CELLS", 1)


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "offset", "snmf/l"])
@pytest.mark.parametrize("form", ["tall", "wide", "sparse"])
def test_a_dask_array_gives_the_answer_of_one_in_memory(client, method, form):
    dense = V.T if form == "wide" else V
    array = da.from_array(dense, 300)
    array = array.map_blocks(sp.csr_array) if form == "sparse" else array
    ours = p.nmf(array, 3, method, seed=1, maxIter=6, pbackend=client)
    theirs = p.nmf(dense, 3, method, seed=1, maxIter=6)
    np.testing.assert_allclose(p.fitted(ours), p.fitted(theirs), 1e-10, 1e-12)
    assert p.deviance(ours) == pytest.approx(p.deviance(theirs), 1e-10)


@pytest.mark.usefixtures("small_slabs")
def test_the_cells_of_a_dask_array_never_leave_the_workers(client, tmp_path):
    here = os.getpid()

    def guarded(block):
        assert os.getpid() != here or not block.size
        return block

    def refuse(*_, **__):
        raise AssertionError("computed")

    array = da.from_array(V.T, 500).map_blocks(guarded, meta=np.zeros((0, 0)))
    with client.as_current(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(da.Array, "compute", refuse)
        survey = p.nmf(array, [2, 3], nrun=2, seed=1, maxIter=3, checkpoint=tmp_path)
        H = p.project(survey.fit[3], array)
    expected = p.nmf(V.T, [2, 3], nrun=2, seed=1, maxIter=3)
    columns = ["rss", "evar", "residuals"]
    pd.testing.assert_frame_equal(survey.measures[columns], expected.measures[columns], rtol=1e-10)
    np.testing.assert_allclose(H, p.project(expected.fit[3], V.T), atol=1e-8 * H.max())


@pytest.mark.usefixtures("small_slabs")
def test_a_dask_array_outlives_a_worker(own_client):
    own_client.wait_for_workers(2)
    doomed = list(own_client.run(os.getpid).values())[:1]

    def kill(run):
        while doomed:
            psutil.Process(doomed.pop()).kill()

    call = {"rank": 3, "nrun": 3, "seed": 1, "maxIter": 5}
    ours = p.nmf(da.from_array(V, 300), **call, pbackend=own_client, callback=kill)
    np.testing.assert_allclose(ours.W, p.nmf(V, **call).W, 1e-10)


ZARR_FORMS = {
    "zarr": lambda store: store,
    "dask": da.from_zarr,
    "inlined": lambda store: da.from_zarr(store, inline_array=True) * 1,
}


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A store by a relative path, which means nothing in the workers' directory."""
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", 0)
    monkeypatch.chdir(tmp_path)
    return zarr.create_array("V.zarr", data=V, chunks=(512, 40))


@pytest.mark.parametrize("form", ZARR_FORMS)
def test_workers_find_a_store_that_was_opened_by_a_relative_path(client, store, form):
    x, call = ZARR_FORMS[form](store), {"rank": 3, "nrun": 2, "seed": 1, "maxIter": 3}
    ours, theirs = p.nmf(x, **call, pbackend=client), p.nmf(V, **call)
    np.testing.assert_allclose(ours.W, theirs.W, 1e-10)
    with client.as_current():
        np.testing.assert_allclose(p.project(theirs, x), p.project(theirs, V), atol=1e-8)


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs a path private to a process")
@pytest.mark.parametrize("form", ZARR_FORMS)
@pytest.mark.parametrize("there", ["nothing", "no chunks"])
def test_a_store_that_workers_cannot_see_is_not_fitted_as_zeros(client, store, form, there):
    elsewhere, before = Path("elsewhere").absolute(), client.run(os.getcwd).popitem()[1]
    elsewhere.mkdir()
    if there == "no chunks":
        zarr.create_array(elsewhere / "V.zarr", shape=V.shape, dtype=V.dtype, chunks=store.chunks)
    x = ZARR_FORMS[form](zarr.open("/proc/self/cwd/V.zarr", mode="r"))
    client.run(os.chdir, elsewhere)
    try:
        with pytest.raises(p.NMFValueError, match=r"V\.zarr' is missing or incomplete"):
            p.nmf(x, [2, 3], nrun=2, maxIter=2, pbackend=client)
    finally:
        client.run(os.chdir, before)


def test_dask_is_told_the_memory_that_the_target_takes():
    assert 2 * V.nbytes <= sizeof(cluster._SharedData(Target(V), [])) < 2.2 * V.nbytes


def test_workers_paused_for_lack_of_memory_give_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CHECKS_OF_PAUSED_WORKERS", 1)
    with local_client(n_workers=1, processes=False, protocol="tcp", memory_limit="10MB") as client:
        while not all(client.run(cluster._is_stuck).values()):
            pass
        with pytest.raises(p.NMFValueError, match="lack of memory"):
            p.nmf(X, 2, pbackend=client)


THREADS_BEFORE_ANY_CLUSTER = resolve_options(None, None).threads


@pytest.mark.usefixtures("client")
def test_a_local_cluster_leaves_later_fits_their_threads():
    assert os.environ["OMP_NUM_THREADS"] == "1"  # Dask sets it here, for the workers to inherit
    assert resolve_options(None, None).threads == THREADS_BEFORE_ANY_CLUSTER


def test_a_fit_inside_a_worker_takes_one_thread(client):
    assert client.submit(resolve_options, None, None).result().threads == 1


def test_an_extraction_resamples_on_the_workers_as_it_does_locally(client):
    counts = np.random.default_rng(0).poisson(50 * p.syntheticNMF(40, [10, 10], noise=0.1, seed=1))
    there, here = (
        p.nmfExtract(counts, 2, nrun=3, repeats=1, seed=1, pbackend=backend)
        for backend in (client, None)
    )
    np.testing.assert_array_equal(there.H, here.H)


def test_the_cluster_of_the_tests_leaves_the_dashboards_port_alone(client):
    server = client.cluster.scheduler.http_server
    assert server.address == "127.0.0.1"
    assert server.port != 8787
