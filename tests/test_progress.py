"""What users see of work under way."""

import io
import multiprocessing
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest

import pynmfr as p
from pynmfr import terminal
from pynmfr.api import projection
from pynmfr.data import stored
from tests.matrices import X

COUNTS = np.round(20 * p.syntheticNMF(30, [8, 8], noise=0.1, seed=1))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def bars(monkeypatch):
    """Record the name of each bar, and how full it was."""
    seen = []

    class Bar(terminal._Bar):
        def __init__(self, name, verbose):
            super().__init__(name, verbose)
            self.shares = []
            seen.append((name, self.shares))

        def show(self, share, count):
            super().show(share, count)
            self.shares.append(self._share)

    monkeypatch.setattr(terminal, "is_watched", lambda: True)
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(terminal, "_Bar", Bar)
    return seen


def assert_one_bar_filled(bars, name, steps=4):
    ((title, shares),) = bars
    assert title == name
    assert shares[-1] == pytest.approx(1)
    assert np.diff([0, *shares]).max() <= 1 / steps + 1e-9


def test_a_survey_fills_one_bar(bars):
    p.nmf(X, [2, 3], ["lee", "brunet"], nrun=2)
    assert_one_bar_filled(bars, "nmf")


def test_a_cross_validation_fills_one_bar(bars):
    p.nmfCrossValidate(X, [1, 2, 3])
    assert_one_bar_filled(bars, "nmfCrossValidate")


@pytest.mark.parametrize(
    ("slow", "call"),
    [
        ("api.fitting.read_request", lambda: p.nmf(X, 2)),
        ("api.fitting.available_measures", lambda: p.nmf(X, [2], nrun=2)),
        ("ranks.methods._common_size", lambda: p.nmfCrossValidate(COUNTS, 2, "negbin", repeats=1)),
        (
            "ranks.methods._common_size",
            lambda: p.nmfExtract(COUNTS, 2, "negbin", nrun=2, repeats=1),
        ),
    ],
)
def test_the_bar_is_redrawn_in_work_that_counts_no_steps(slow, call, bars, monkeypatch):
    work = attrgetter(slow)(p)

    def until_redrawn(*arguments):
        ((_, shares),) = bars
        drawn, deadline = sys.stderr.tell(), time.monotonic() + 10
        while sys.stderr.tell() == drawn and time.monotonic() < deadline:
            time.sleep(0.001)
        assert drawn < sys.stderr.tell()
        assert shares[-1] < 1
        return work(*arguments)

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_TICKS", 0.01)
    monkeypatch.setattr(f"pynmfr.{slow}", until_redrawn)
    call()


def test_an_extraction_fills_one_bar(bars):
    p.nmfExtract(COUNTS, [1, 2, 3], nrun=3, seed=1)
    assert_one_bar_filled(bars, "nmfExtract", steps=3)


def test_a_robust_projection_fills_one_bar(bars):
    fit = p.nmf(X, 2, "hals", robust=True, seed=1, maxIter=50)
    bars.clear()
    p.project(fit, X)
    assert_one_bar_filled(bars, "project", steps=2)


def test_a_projection_from_disk_fills_one_bar(bars, tmp_path, monkeypatch):
    fit = p.nmf(X, 2, seed=1)
    bars.clear()
    np.save(tmp_path / "x.npy", np.asfortranarray(X))
    monkeypatch.setattr(stored.Stored, "is_small", False)
    monkeypatch.setattr(projection, "SLAB_CELLS", len(X))
    p.project(fit, np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert_one_bar_filled(bars, "project")


def test_a_call_after_an_error_has_its_own_progress_bar(bars):
    with pytest.raises(p.NMFError):
        p.nmfCrossValidate(X, [2], "hals", l1=-1)
    bars.clear()
    p.nmf(X, 2, nrun=5)
    assert_one_bar_filled(bars, "nmf")


@pytest.mark.parametrize(
    ("stream", "delay", "shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
@pytest.mark.parametrize("call", [{}, {"nrun": 8}, {"maxIter": np.inf}])
def test_only_long_work_shows_progress_and_only_on_a_terminal(
    monkeypatch, stream, delay, shown, call
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_BAR", delay)
    p.nmf(X, 2, **call)
    assert ("nmf:" in sys.stderr.getvalue()) == shown


def test_a_warning_does_not_share_the_line_of_the_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with warnings.catch_warnings(action="always"), terminal.Progress(1, "work", verbose=True):
        while "work:" not in sys.stderr.getvalue():
            time.sleep(0.001)
        warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
        p.nmf([[1, 2], [3, 5]], 3)
    assert "\rThe rank, 3, exceeds" in sys.stderr.getvalue()


def test_standard_error_needs_only_to_be_writable(monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=written.append))
    assert p.nmf(X, 2).shape == (*X.shape, 2)
    assert not written


def test_calls_in_a_pool_of_threads_have_no_bars(bars):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rank: p.nmf(X, rank, seed=1), [2, 3]))
    assert not bars


def test_a_call_in_a_callback_has_no_bar_of_its_own(bars):
    p.nmf(X, 2, nrun=5, callback=lambda _: p.nmf(X, 2, seed=1))
    assert_one_bar_filled(bars, "nmf")


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child_can_warn_while_its_parent_draws():
    def warned():
        with pytest.warns(p.NMFWarning, match="Unknown option"):
            p.nmf_getOption("nothing")

    child = multiprocessing.get_context("fork").Process(target=warned, daemon=True)
    lock = terminal._Line.get_lock()
    with ThreadPoolExecutor(1) as drawing:
        drawing.submit(lock.acquire).result()
        child.start()
        drawing.submit(lock.release)
    child.join(20)
    assert child.exitcode == 0


def test_neither_a_bar_nor_a_warning_leaves_a_trace_in_the_process():
    script = """
import multiprocessing, threading, pynmfr
pynmfr.nmf([[1, 2], [3, 5]], 3, options="v")
assert threading.active_count() == 1
multiprocessing.set_start_method("spawn")
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_ctrl_c_as_the_bar_begins_leaves_none_behind(bars, monkeypatch):
    start, clocks = threading.Thread.start, []

    def interrupted(thread):
        start(thread)
        clocks.append(thread)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(threading.Thread, "start", interrupted)
        p.nmf(X, 2)
    assert not clocks[0].is_alive()
    bars.clear()
    p.nmf(X, 2, nrun=5)
    assert_one_bar_filled(bars, "nmf")
