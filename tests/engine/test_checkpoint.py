import errno
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.data import stored
from pynmfr.engine import batch, checkpoint
from pynmfr.solvers.run import Run
from tests.matrices import LABELLED, X, assert_identical
from tests.solvers.catalogue import METHODS, needs


@pytest.fixture
def done(monkeypatch):
    """The ranks of the runs that were really done."""
    ranks, fit_once = [], batch.fit_once

    def counting(target, plan, *rest):
        ranks.append(plan.rank)
        return fit_once(target, plan, *rest)

    monkeypatch.setattr(batch, "fit_once", counting)
    return ranks


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", METHODS)
def test_every_algorithm_resumes_to_the_identical_result(method, tmp_path, done):
    call = needs(method, X, 2) | {"method": method, "seed": 1, "maxIter": 30}
    p.nmf(LABELLED, **call, nrun=2, checkpoint=tmp_path)
    resumed = p.nmf(LABELLED, **call, nrun=3, checkpoint=tmp_path, options="k")
    assert len(done) == 3 + 1  # one is done again, to check the code
    assert_identical(resumed, p.nmf(LABELLED, **call, nrun=3, options="k"))


def test_a_call_with_more_runs_and_ranks_reuses_the_stored_runs(tmp_path, done):
    p.nmf(X, 2, nrun=3, seed=1, checkpoint=tmp_path)
    done.clear()
    survey = p.nmf(np.asfortranarray(X), [2, 3], nrun=5, seed=1, checkpoint=tmp_path)
    assert sorted(done) == [2] * (2 + 1) + [3] * 5
    assert_identical(survey, p.nmf(X, [2, 3], nrun=5, seed=1))


def test_a_stored_lone_run_is_not_taken_for_the_first_of_several(tmp_path):
    for nrun in 1, 2, 1:
        results = []
        for folder in tmp_path, None:
            p.set_seed(3)
            results.append((p.nmf(X, 2, nrun=nrun, checkpoint=folder), p.runif(1)[0]))
        assert_identical(results[0][0], results[1][0])
        assert results[0][1] == results[1][1]


def stop_at(count):
    return lambda strategy, i, v, x: i == count


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({}, {"x": X + (X[3, 4] == X) * 1e-12}, "data"),
        ({}, {"x": LABELLED}, "data"),
        ({"x": sp.csr_array(X)}, {"x": sp.csr_array(X[::-1])}, "data"),
        ({}, {"seed": 2}, "seed"),
        ({}, {"method": "lee"}, "method"),
        ({}, {"maxIter": 9}, "maxIter"),
        ({}, {"eps": 1e-9}, "eps"),
        ({}, {"stopconv": 3}, "stop"),
        ({"stop": 1e-3}, {"stop": 1.001e-3}, "stop"),
        ({"stop": 5, "maxIter": 9}, {"stop": 6, "maxIter": 9}, "stop"),
        ({"method": "hals"}, {"method": "hals", "tol": 1e-3}, "tol"),
        ({}, {"options": "t"}, "tracking"),
        ({}, {"seed": "nndsvd", "rng": 1}, "start"),
        ({"method": "nsNMF"}, {"method": "nsNMF", "theta": 0.1}, "model"),
        ({"rank": X[:, :2]}, {"rank": X[:, 2:4]}, "start"),
        ({"method": "ls-nmf", "weight": X}, {"method": "ls-nmf", "weight": X + 1}, "weight"),
        ({"stop": stop_at(3)}, {"stop": stop_at(4)}, "stop"),
        ({"method": lambda v, x: x}, {"method": lambda v, x: x.copy()}, "method"),
        (
            {"x": "V ~ g", "data": {"V": X, "g": list("aaaabbbb")}},
            {"x": "V ~ g", "data": {"V": X, "g": list("aaabbbbb")}},
            "model",
        ),
    ],
)
def test_the_checkpoint_of_another_call_is_refused_and_left_unchanged(
    first, second, named, tmp_path
):
    call = {"x": X, "rank": 2, "nrun": 2, "seed": 1, "checkpoint": tmp_path}
    result = p.nmf(**call | first)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(p.NMFValueError, match=f"another call: it differs in .*{named}"):
        p.nmf(**call | second)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_identical(p.nmf(**call | first), result)


def test_a_run_copied_in_from_another_call_is_refused(tmp_path):
    for seed in 1, 2:
        p.nmf(X, 2, nrun=2, seed=seed, checkpoint=tmp_path / str(seed))
    shutil.copy(next((tmp_path / "2").glob("*run1.nmf")), tmp_path / "1")
    with pytest.raises(p.NMFValueError, match=r"run1\.nmf is not from this one"):
        p.nmf(X, 2, nrun=2, seed=1, checkpoint=tmp_path / "1")


def test_half_written_files_of_a_checkpoint_are_done_again_or_cleared(tmp_path, done):
    expected = p.nmf(X, 2, nrun=3, seed=1, checkpoint=tmp_path)
    (run,), draft = tmp_path.glob("*run2.nmf"), tmp_path / ".pynmfr-0123.tmp"
    draft.write_bytes(run.read_bytes()[:500])
    os.utime(draft, (0, 0))
    run.write_bytes(draft.read_bytes())
    with pytest.warns(p.NMFWarning, match="damaged.*done again"):
        assert_identical(p.nmf(X, 2, nrun=3, seed=1, checkpoint=tmp_path), expected)
    assert len(done) == 4 + 1
    assert not draft.exists()


def test_a_full_disk_stops_the_call_and_keeps_the_finished_runs(tmp_path, done):
    def fsync(_):
        if len(list(tmp_path.glob("*run*"))) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(p.NMFValueError, match=r"No space left.*saved so far are safe"):
            p.nmf(X, 2, nrun=6, seed=1, checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 4
    done.clear()
    resumed = p.nmf(X, 2, nrun=6, seed=1, checkpoint=tmp_path)
    assert len(done) == 3 + 1
    assert_identical(resumed, p.nmf(X, 2, nrun=6, seed=1))


JOB = """
import sys, pynmfr as p
V = p.rmatrix(300, 20, 1)
p.nmf(V, 2, seed=1, maxIter=1)
print(flush=True)
p.save(p.nmf(V, [2, 3], nrun=150, checkpoint=sys.argv[1]), sys.argv[2])
"""


def test_an_unseeded_job_killed_at_random_moments_ends_as_an_unbroken_one(tmp_path):
    command = [sys.executable, "-c", JOB, tmp_path / "runs", tmp_path / "survey.nmf"]
    moments, counts = random.Random(1), [0]
    for _ in range(4):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
            job.stdout.readline()
            wanted = counts[-1] + moments.randrange(1, 20)
            while len(list(tmp_path.glob("runs/*run*"))) < wanted and job.poll() is None:
                time.sleep(moments.random() / 200)
            job.kill()
        counts.append(len(list(tmp_path.glob("runs/*run*"))))
    assert 0 < counts[1] < counts[-1] < 300
    subprocess.run(command, check=True)
    state = p.load(tmp_path / "runs" / "checkpoint.nmf")["rng"]
    expected = p.nmf(p.rmatrix(300, 20, 1), [2, 3], nrun=150, seed=state)
    assert_identical(p.load(tmp_path / "survey.nmf"), expected)


@pytest.mark.parametrize("renamed", [False, True])
def test_a_checkpoint_of_format_1_is_reused(renamed, tmp_path, done, request):
    for ours in (
        p.nmfAlgorithm("brunet").solver.update,
        type(p.NMFStop("conn")),
        p.nmfSeed("ran").method,
    ):
        request.addfinalizer(partial(setattr, ours, "__name__", ours.__name__))
        ours.__name__ += "Renamed" * renamed
    shutil.copytree(Path(__file__).parent / "samples" / "checkpoint1", tmp_path / "runs")
    call = {"data": {"V": LABELLED, "g": list("aaaabbbb")}, "nrun": 2, "seed": 1, "stopconv": 5}
    resumed = p.nmf("V ~ g", 2, ["brunet", "offset"], **call, checkpoint=tmp_path / "runs")
    assert len(done) == 2  # one of each method
    for method in "brunet", "offset":
        expected = p.nmf("V ~ g", 2, method, **call)
        np.testing.assert_allclose(p.fitted(resumed[method]), p.fitted(expected), 1e-9)


@pytest.mark.parametrize("groups", ["aaaabbbb", "abababab"])
def test_a_checkpoint_of_format_2_is_reused_for_its_own_terms_alone(groups, tmp_path, done):
    shutil.copytree(Path(__file__).parent / "samples" / "checkpoint2", tmp_path / "runs")
    data = {"V": LABELLED, "g": pd.Series(list(groups), list("ABCDEFGH"))}
    call = partial(p.nmf, "V ~ g", 2, data=data, nrun=2, seed=1, stopconv=5)
    if groups == "abababab":
        with pytest.raises(p.NMFValueError, match="holds the runs of another call"):
            call(checkpoint=tmp_path / "runs")
        return
    resumed = call(checkpoint=tmp_path / "runs")
    assert len(done) == 1
    np.testing.assert_allclose(p.fitted(resumed), p.fitted(call()), 1e-9)


def test_a_checkpoint_that_is_no_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(p.NMFValueError, match="Cannot make"):
        p.nmf(X, 2, checkpoint=tmp_path / "file")
    with pytest.raises(p.NMFTypeError, match="name of a folder"):
        p.nmf(X, 2, checkpoint=True)


SCRIPT = """
import functools, logging, numpy as np
log = logging.getLogger("script")
class Limit:
    __slots__ = ("count",)
    def __init__(self, count): self.count = count
    def __call__(self): return self.count
limit, larger, rounded = Limit(3), functools.partial(max, 2), np.floor
def enclose():
    def stop(strategy, i, v, x):
        log.debug("%s", x.shape)
        return i >= rounded(larger(limit())) if i >= 0 else unset
    return stop
    unset = None
stop = enclose()
"""


def run_script(change, folder):
    script = {"__name__": "script"}
    exec(SCRIPT + change, script)
    return p.nmf(X, 2, seed=1, stop=script["stop"], checkpoint=folder)


@pytest.mark.parametrize("change", ["shape = 1", "logging.getLogger('script.other')"])
def test_a_checkpoint_survives_changes_that_a_users_function_does_not_read(change, tmp_path, done):
    assert_identical(run_script("", tmp_path), run_script(change, tmp_path))
    assert len(done) == 1 + 1


@pytest.mark.parametrize(
    "change", ["limit = Limit(4)", "larger = functools.partial(max, 5)", "rounded = np.exp"]
)
def test_a_change_to_a_callable_that_a_function_uses_is_refused(change, tmp_path):
    run_script("", tmp_path)
    with pytest.raises(p.NMFValueError, match="differs in the stop"):
        run_script(change, tmp_path)


def test_a_target_may_be_streamed_in_one_call_and_held_in_the_next(tmp_path, done, monkeypatch):
    monkeypatch.setattr(stored, "MOST_BYTES_HELD", 0)
    np.save(tmp_path / "V.npy", V := np.random.default_rng(0).random((600, 700)))
    for x in np.load(tmp_path / "V.npy", "r"), V:  # cut by rows, and by columns
        p.nmf(x, 2, seed=1, maxIter=2, checkpoint=tmp_path / "runs")
    assert len(done) == 1 + 1


def distort(monkeypatch, share):
    """Make brunet's results differ by this share, as other arithmetic would."""
    model = Run.model

    def distorted(self):
        result = model(self)
        result.w *= 1 + share
        return result

    monkeypatch.setattr(Run, "model", distorted)


def test_a_change_to_our_arithmetic_is_refused_unless_it_is_rounding(tmp_path, monkeypatch, done):
    call = {"x": X, "rank": [2, 3], "nrun": 3, "seed": 1, "checkpoint": tmp_path}
    first = p.nmf(**call)
    distort(monkeypatch, 1e-10)
    assert_identical(p.nmf(**call), first)
    assert len(done) == 6 + 1
    distort(monkeypatch, 1e-6)
    with pytest.raises(p.NMFValueError, match="pynmfr has changed"):
        p.nmf(**call)


def test_ranks_that_were_fitted_by_two_versions_are_not_mixed(tmp_path, monkeypatch):
    p.nmf(X, 2, nrun=2, seed=1, checkpoint=tmp_path)
    distort(monkeypatch, 1e-3)
    p.nmf(X, 3, nrun=2, seed=1, checkpoint=tmp_path)
    with pytest.raises(p.NMFValueError, match="at rank 2"):
        p.nmf(X, [2, 3], nrun=2, seed=1, checkpoint=tmp_path)


@pytest.mark.parametrize("rank", [2, 3])
def test_a_change_that_the_code_of_a_function_does_not_show_is_refused(rank, tmp_path):
    class Settings:
        iterations = dict.fromkeys([2, 3], 3)

    def stop(strategy, i, v, x):
        return i >= Settings.iterations[x.shape[2]]

    p.nmf(X, [2, 3], seed=1, nrun=2, stop=stop, checkpoint=tmp_path)
    Settings.iterations[rank] = 4
    with pytest.raises(p.NMFValueError, match=f"at rank {rank}"):
        p.nmf(X, [2, 3], seed=1, nrun=2, stop=stop, checkpoint=tmp_path)


def test_a_function_with_a_generator_of_its_own_resumes(tmp_path):
    def start(model, v):
        model.W, model.H = (np.random.default_rng().random(A.shape) for A in (model.W, model.H))
        return model

    call = {"x": X, "rank": 2, "nrun": 2, "seed": start, "rng": 1, "checkpoint": tmp_path}
    first = p.nmf(**call)
    with pytest.warns(p.NMFWarning, match="cannot be repeated"):
        assert_identical(p.nmf(**call), first)


@pytest.mark.usefixtures("unseeded")
@pytest.mark.parametrize(("seeds", "results"), [((None, None), 2), ((1, 2), 1)])
def test_jobs_that_start_one_checkpoint_together_leave_one_calls_runs(
    seeds, results, tmp_path, monkeypatch
):
    together, locking, fits = threading.Barrier(2, timeout=60), checkpoint.locking, {}

    def meeting(folder):
        together.wait()
        return locking(folder)

    def job(number):
        fits[number] = p.nmf(X, 2, nrun=4, seed=seeds[number], checkpoint=tmp_path)

    monkeypatch.setattr(checkpoint, "locking", meeting)
    with ThreadPoolExecutor(2) as pool:
        errors = [future.exception() for future in [pool.submit(job, i) for i in (0, 1)]]
    assert len(fits) == results
    assert all("differs in the seed" in str(error) for error in errors if error)
    for number, fit in fits.items():
        assert_identical(p.nmf(X, 2, nrun=4, seed=seeds[number], checkpoint=tmp_path), fit)


@pytest.mark.usefixtures("unseeded")
def test_an_unseeded_cross_validation_resumes(tmp_path):
    first, second = (p.nmfCrossValidate(X, [1, 2], checkpoint=tmp_path) for _ in range(2))
    assert first.errors.equals(second.errors)


@pytest.mark.parametrize("contents", ["", "1\nanother-machine\n", "\0\0"])
def test_a_lock_file_left_by_a_killed_job_does_not_block_a_checkpoint(tmp_path, contents):
    (tmp_path / ".pynmfr.lock").write_text(contents)
    assert_identical(*(p.nmf(X, 2, nrun=2, seed=1, checkpoint=at) for at in (tmp_path, None)))
