"""Targets on disk, in slabs so small that every test has several."""

import os
import shutil
import sys
import tracemalloc

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr

import pynmfr as p
from pynmfr.api import projection
from pynmfr.cli.commands import main
from pynmfr.common import memory
from pynmfr.data import sources, stored
from pynmfr.kernels.dense import Tiles
from pynmfr.target import streaming
from tests.matrices import planted
from tests.solvers.catalogue import METHODS, needs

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
def test_an_iteration_reads_a_streamed_target_once(method, extra, tmp_path, monkeypatch):
    x, reads, read = memmap(TALL, tmp_path), [], streaming.OnDisk.read
    monkeypatch.setattr(
        streaming.OnDisk, "read", lambda V, span, *more: reads.append(span) or read(V, span, *more)
    )
    passes = []
    for iterations in 5, 25:
        reads.clear()
        p.nmf(x, 3, method, seed=1, stop=iterations)
        passes.append(sum(span.start == 0 for span in reads))
    assert passes[1] - passes[0] == 20 + extra  # brunet's floor costs one in ten more


def test_a_streamed_fit_takes_far_less_memory_than_its_target(tmp_path):
    x = memmap(np.tile(TALL, (16, 1)), tmp_path)
    p.project(p.nmf(x, 3, maxIter=1), x[:, :2])
    tracemalloc.start()
    p.project(p.nmf(x, 3, "lee", maxIter=2), x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5


@pytest.mark.parametrize("form", ["memmap", "zarr", "CSR h5ad"])
@pytest.mark.parametrize(("value", "word"), [(-1, "negative"), (np.nan, "missing")])
def test_a_bad_cell_of_a_slab_is_named_by_its_place_in_the_whole_target(
    form, value, word, tmp_path
):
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
    expected = Tiles.blank(40, 4)
    expected.fill(V)
    tiles = np.vstack([V, np.zeros((24, 4))]).reshape(4, 16, 4).transpose(0, 2, 1)
    foreign = Tiles(tiles.reshape(4, -1), 0, 40, 4)
    np.testing.assert_array_equal(foreign.for_this_processor().cells, expected.cells)


@pytest.mark.parametrize("held", [0, 2**28], ids=["streamed", "held"])
@pytest.mark.parametrize("change", [lambda b: b[:, :5], lambda b: np.tile(b, (1, 3))])
def test_chunks_of_another_shape_than_declared_reach_no_kernel(change, held, monkeypatch):
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", held)
    x = da.from_array(TALL, (512, -1)).map_blocks(change, dtype=float)
    with pytest.raises(p.NMFValueError, match="declared wrongly"):
        p.nmf(x, 2, seed=1)


def in_hdf5(V, folder):
    return h5py.File(folder / "V.h5", "w").create_dataset("V", data=V)


def cut_short(x, folder):
    os.truncate(next(folder.glob("V.*")), 200)


def overwrite(x, folder):
    x[5, 5] = 99


def delete(x, folder):
    shutil.rmtree(folder / "V.zarr")


CHANGES = {
    "memmap, rewritten": (memmap, lambda x, folder: np.save(folder / "V.npy", TALL * 2)),
    "memmap, cut short": (memmap, cut_short),
    "memmap, written to": (lambda V, folder: np.load(memmap(V, folder).filename, "r+"), overwrite),
    "h5ad, cut short": (FORMS["CSR h5ad"], cut_short),
    "HDF5, written to": (in_hdf5, overwrite),
    "zarr, written to": (in_zarr, overwrite),
    "zarr, deleted": (in_zarr, delete),
    "dask, deleted": (
        lambda V, folder: da.from_zarr(in_zarr(V, folder), inline_array=True),
        delete,
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_changed_file_ends_the_call_and_no_run_on_it_is_kept(case, tmp_path):
    if os.name == "nt" and not case.startswith(("zarr", "dask")):
        pytest.skip("Windows does not cut a file that is in use, and dates a write to it late")
    make, change = CHANGES[case]
    x = make(TALL, tmp_path)
    call = {"seed": 1, "nrun": 2, "stop": 2, "pbackend": 1, "checkpoint": tmp_path / "runs"}
    with pytest.raises(p.NMFValueError, match=r"V\.\w+' was changed or deleted"):
        p.nmf(x, [2, 3], callback=lambda run: change(x, tmp_path), **call)
    assert len(list(tmp_path.glob("runs/*-run*"))) == 1


def test_a_write_that_leaves_the_files_time_alone_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(sources.Source, "current_stamps", lambda source: {})
    x = np.load(memmap(TALL, tmp_path).filename, "r+")
    with pytest.raises(p.NMFValueError, match=r"V\.npy"):
        p.nmf(x, 2, nrun=2, stop=2, pbackend=1, callback=lambda run: overwrite(x, tmp_path))


@pytest.mark.skipif(os.name == "nt", reason="Windows does not cut a mapped file short")
def test_a_file_that_is_gone_before_the_call_is_not_read_as_zeros(tmp_path):
    fit, store, mapped = p.nmf(TALL, 2, stop=1), in_zarr(TALL, tmp_path), memmap(TALL, tmp_path)
    lazy = da.from_zarr(store) + 0
    delete(store, tmp_path)
    cut_short(mapped, tmp_path)
    for x in store, lazy, mapped:
        with pytest.raises(p.NMFValueError, match=r"V\.(zarr|npy)"):
            p.project(fit, x)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the map itself is read")
def test_a_file_cut_short_just_after_its_check_does_not_kill_the_process(tmp_path, monkeypatch):
    source = sources.MappedSource(x := memmap(TALL, tmp_path))
    monkeypatch.setattr(source, "verify", lambda: cut_short(x, tmp_path))
    with pytest.raises(p.NMFValueError, match=r"V\.npy"):
        source.read(x)


@pytest.mark.parametrize("mode", ["r", "c"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[700:, 9:], np.s_[::-1], np.s_[::2, ::3]])
def test_any_view_of_a_memmap_is_read_as_numpy_shows_it(mode, view, tmp_path):
    x = np.load(memmap(TALL, tmp_path).filename, mode)[view]
    if mode == "c":
        x[0] = 7
    for part in x, x.T:
        np.testing.assert_array_equal(stored.Stored.of(part).whole("x"), part)


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace a mapped file")
def test_a_memmap_keeps_its_cells_when_another_file_takes_its_name(tmp_path):
    x = memmap(TALL, tmp_path)
    np.save(tmp_path / "new.npy", TALL * 2)
    (tmp_path / "new.npy").replace(tmp_path / "V.npy")
    np.testing.assert_array_equal(stored.Stored.of(x).whole("x"), TALL)
