import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import pynmfr as p
from tests.matrices import X


def test_keeping_all_runs_changes_neither_the_best_nor_the_consensus():
    best, kept = (p.nmf(X, 4, nrun=7, seed=3, options=options) for options in ("-k", "k"))
    assert len(kept) == p.nrun(best) == 7
    np.testing.assert_array_equal(kept.W, best.W)
    np.testing.assert_array_equal(p.consensus(kept), p.consensus(best))


def test_the_first_run_wins_a_tie():
    with pytest.warns(p.NMFWarning, match="same start"):
        runs = p.nmf(X, p.rnmf(2, X), nrun=9)
    np.testing.assert_array_equal(p.getRNG(runs), p.getRNG1(runs))


def test_a_callback_sees_every_run_in_order_and_its_errors_lose_no_run():
    with pytest.warns(p.NMFWarning, match="callback failed on 1 of 3 runs: ZeroDivisionError"):
        runs = p.nmf(X, 2, nrun=3, callback=lambda run, number: 6 // (number - 2))
    assert runs.callback[::2] == [-6, 6]
    assert isinstance(runs.callback[1], ZeroDivisionError)
    assert p.nmf(X, 2, nrun=2, maxIter=4, callback=p.niter).callback == [4, 4]


def test_an_error_in_a_run_reaches_the_caller_and_leaves_no_thread():
    def broken(strategy, i, v, x):
        raise KeyError("boom")

    before = threading.active_count()
    with pytest.raises(KeyError, match="boom") as caught:
        p.nmf(X, 2, nrun=20, stop=broken)
    assert "at rank 2" in caught.value.__notes__[0]
    assert threading.active_count() == before


ENDLESS = """
import numpy as np, pynmfr as p
V = np.random.default_rng(0).random({shape}) + 1
p.nmf(V, 5, nrun={nrun}, maxIter=1)
print("running", flush=True)
p.nmf(V, 5, nrun={nrun}, stop=False, maxIter=np.inf)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(("shape", "nrun"), [((300, 30), 1), ((300, 30), 10), ((4000, 1000), 1)])
def test_ctrl_c_ends_endless_work(shape, nrun):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", script + ENDLESS.format(shape=shape, nrun=nrun)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            assert job.stdout.readline() == "running\n"
            time.sleep(0.5)
            job.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in job.communicate(timeout=10)[1]
        finally:
            job.kill()
