"""Calls from several threads, and from the children of a fork."""

import os
import subprocess
import sys
import threading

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
