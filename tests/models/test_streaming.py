"""Targets on disk, in slabs so small that every test has several."""

import tracemalloc

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr

import pynmfr as p
from pynmfr import memory
from pynmfr.cli.commands import main
from pynmfr.engine import projection
from pynmfr.kernels import dense, tiling
from pynmfr.models import stored, streaming
from tests.algorithms.catalogue import METHODS, needs
from tests.matrices import planted

TALL = planted(1300, 600, 3, noise=0.3)[0].round(1)


@pytest.fixture(autouse=True)
def _always_stream(monkeypatch):
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", 0)
    for module in stored, streaming, projection:
        monkeypatch.setattr(module, "SLAB_CELLS", 2**16)


def memmap(V, folder):
    np.save(folder / "V.npy", V)
    return np.load(folder / "V.npy", "r")


def in_zarr(V, folder, chunks=(700, 100)):
    array = zarr.open_array(folder / "V.zarr", mode="w", shape=V.shape, chunks=chunks, dtype="f8")
    array[:] = V
    return array


def backed(layout):
    def write(V, folder):
        var, obs = (pd.DataFrame(index=pd.Index(map(str, range(n)), object)) for n in V.shape)
        anndata.AnnData(layout(V.T), obs, var).write_h5ad(folder / "V.h5ad")
        return anndata.read_h5ad(folder / "V.h5ad", backed="r")

    return write


FORMS = {
    "memmap": memmap,
    "memmap by columns": lambda V, folder: memmap(np.asfortranarray(V), folder),
    "zarr": in_zarr,
    "dask without a cluster": lambda V, _: da.from_array(V, 400),
    "dense h5ad": backed(np.ascontiguousarray),
    "CSR h5ad": backed(sp.csr_matrix),
    "CSC h5ad": backed(sp.csc_matrix),
}


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(theirs).max())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("V", [TALL, TALL.T], ids=["tall", "wide"])
def test_a_streamed_target_gives_the_answers_of_one_in_memory(form, V, tmp_path):
    x = FORMS[form](V, tmp_path)
    for method in "brunet", "lee", "hals":
        ours, theirs = (p.nmf(target, 3, method, seed=1, maxIter=12) for target in (x, V))
        assert_same(ours.W, theirs.W)
        assert_same(ours.H, theirs.H)
        assert_same(p.deviance(ours), p.deviance(theirs))
        assert_same(p.evar(ours, x), p.evar(theirs, V))
        assert_same(p.project(ours, x), p.project(theirs, V))


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", METHODS)
def test_every_algorithm_takes_a_target_on_disk(method, tmp_path):
    V = TALL[:, :30]
    call = needs(method, V, 2) | {"method": method, "seed": 1, "maxIter": 5}
    assert_same(p.fitted(p.nmf(memmap(V, tmp_path), **call)), p.fitted(p.nmf(V, **call)))


@pytest.mark.parametrize(("method", "extra"), [("brunet", 2), ("lee", 0), ("hals", 0)])
def test_an_iteration_is_one_pass(method, extra, tmp_path, monkeypatch):
    x, reads, read = memmap(TALL, tmp_path), [], streaming.Slabs.read
    monkeypatch.setattr(
        streaming.Slabs, "read", lambda V, span: reads.append(span) or read(V, span)
    )
    passes = []
    for iterations in 5, 25:
        reads.clear()
        p.nmf(x, 3, method, seed=1, stop=iterations)
        passes.append(sum(span.start == 0 for span in reads))
    assert passes[1] - passes[0] == 20 + extra  # brunet's floor costs one in ten more


def test_memory_stays_far_below_the_size_of_the_target(tmp_path):
    x = memmap(np.tile(TALL, (16, 1)), tmp_path)
    p.project(p.nmf(x, 3, maxIter=1), x[:, :2])
    tracemalloc.start()
    p.project(p.nmf(x, 3, "lee", maxIter=2), x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5


@pytest.mark.parametrize("form", ["memmap", "zarr", "CSR h5ad"])
@pytest.mark.parametrize(("value", "word"), [(-1, "negative"), (np.nan, "missing")])
def test_a_bad_cell_is_named_by_its_place_in_the_whole(form, value, word, tmp_path):
    V = TALL.copy()
    V[1200, 550] = value
    with pytest.raises(p.NMFValueError, match=f"{word}.*row '?1200'?, column '?550"):
        p.nmf(FORMS[form](V, tmp_path), 2)


def test_what_needs_the_whole_target_reads_it_if_there_is_room(tmp_path, monkeypatch):
    x = in_zarr(TALL, tmp_path)
    calls = [
        {"method": "ls-nmf", "weight": 1, "seed": 1},
        {"seed": "nndsvd"},
        {"na_rm": True, "seed": 1},
    ]
    for call in calls:
        assert_same(p.nmf(x, 2, **call, maxIter=3).H, p.nmf(TALL, 2, **call, maxIter=3).H)
    monkeypatch.setattr(memory, "fits_in_memory", lambda size: size < TALL.nbytes)
    for call in calls:
        with pytest.raises(p.NMFValueError, match=r"needs all of x in memory.*brunet, lee or hals"):
            p.nmf(x, 2, **call)


@pytest.mark.parametrize(("form", "name"), [("memmap", "V.npy"), ("CSR h5ad", "V.h5ad")])
def test_files_are_streamed_from_the_command_line(form, name, tmp_path):
    FORMS[form](TALL, tmp_path)
    command = ["fit", str(tmp_path / name), "--rank=2", "--max-iter=5", "--no-plots"]
    assert main([*command, "--read", "backed=True", f"--out={tmp_path}/out"]) == 0
    H = pd.read_csv(tmp_path / "out" / "H.csv", index_col=0)
    assert_same(H, p.nmf(TALL, 2, seed=123456, maxIter=5).H)


def test_tiles_from_a_host_with_other_vectors_are_packed_anew():
    V = TALL[:40, :4]
    expected = tiling.room_for_tiles(40, 4)
    tiling.pack(V, expected)
    foreign = dense.Tiles(V.reshape(10, 4, 4).transpose(0, 2, 1), 0)
    np.testing.assert_array_equal(tiling.for_this_host(foreign).cells, expected)


@pytest.mark.parametrize("held", [0, 2**28], ids=["streamed", "held"])
@pytest.mark.parametrize("change", [lambda b: b[:, :5], lambda b: np.tile(b, (1, 3))])
def test_chunks_of_another_shape_than_declared_reach_no_kernel(change, held, monkeypatch):
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", held)
    x = da.from_array(TALL, (512, -1)).map_blocks(change, dtype=float)
    with pytest.raises(p.NMFValueError, match="declared wrongly"):
        p.nmf(x, 2, seed=1)
