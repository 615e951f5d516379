"""Calls from several threads, and from the children of a fork."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pynmfr as p
from pynmfr.engine import batch
from tests.matrices import X

FORKING = """
import multiprocessing, numpy as np, pynmfr as p
V = np.random.default_rng(0).random((3000, 60))
def fit(seed): return p.nmf(V, 2, seed=seed, maxIter=5).H.sum()
def in_children(seeds):
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return pool.map(fit, seeds, 1)
expected = fit(1)
seeded, first, second = in_children([1, None, None])
assert seeded == expected and first != second
p.set_seed(1)
assert in_children([None]) == [expected]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_draw_apart_unless_they_are_seeded():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)


def test_a_call_that_ends_does_not_undo_the_draws_of_another_thread(monkeypatch):
    fit_once, drawn = batch.fit_once, []

    def overtaken(*arguments):
        outcome = fit_once(*arguments)
        other = threading.Thread(target=lambda: drawn.append(p.runif(3)))
        other.start()
        other.join()
        return outcome

    monkeypatch.setattr(batch, "fit_once", overtaken)
    p.nmf(X, 2, maxIter=2)
    assert not np.array_equal(p.runif(3), drawn[0])


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("nrun", [1, 2])
@pytest.mark.parametrize(
    "call", [{"method": "brunet"}, {"method": "hals", "l1": 30}, {"method": "snmf/r", "beta": 1e6}]
)
def test_fits_in_threads_overlap_start_apart_and_record_their_generator(call, nrun, monkeypatch):
    together, fit_once = threading.Barrier(4, timeout=60), batch.fit_once
    call = call | {"x": X, "rank": 3, "maxIter": 20, "pbackend": 1}

    def meeting(*arguments):
        together.wait()
        return fit_once(*arguments)

    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(batch, "fit_once", meeting)
        fits = list(pool.map(lambda _: p.nmf(**call, nrun=nrun), range(12)))
    assert len({p.getRNG(fit).tobytes() for fit in fits}) == 12
    for fit in fits:
        np.testing.assert_array_equal(p.nmf(**call, rng=p.getRNG(fit)).W, fit.W)


def test_the_draws_of_a_start_a_callback_and_the_caller_follow_each_other():
    p.set_seed(1)
    expected, drawn = p.runif(2 * sum(X.shape) + 2)[-2:], []
    p.set_seed(1)
    p.nmf(X, 2, maxIter=1, callback=lambda run: drawn.extend(p.runif(1)))
    assert [*drawn, *p.runif(1)] == expected.tolist()
