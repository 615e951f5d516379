from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pynmfr as p
from pynmfr.engine import threads
from pynmfr.kernels.jit import block_kernel, finish, loop, scratch, when, where
from pynmfr.kernels.program import Program, Stage
from tests.matrices import assert_identical, planted
from tests.solvers.catalogue import METHODS, needs


@pytest.fixture(autouse=True)
def _many_cores(monkeypatch):
    monkeypatch.setattr(threads, "available_cores", lambda: 5)


@block_kernel
def _count(block, counts):
    for i in loop(block.first, block.last):
        counts[i] = counts[i] + 1


@block_kernel
def _allocate(block, size):
    scratch(where(block.number == 2, size, 1))[0] = 0


@block_kernel
def _interrupt(block, iteration):
    with when((block.number == 2) & (block.iteration == iteration)):
        finish()


def test_every_block_of_every_stage_is_done_exactly_once():
    counts = np.zeros(64, np.int64)
    stages = [Stage([_count(counts)], np.arange(0, 65, 1 << size), 3) for size in range(6)]
    with threads.ThreadPool(None, 1, 64) as pool:
        Program(stages, pool).run(0, 10_000)
    assert pool.size == 5
    assert (counts == 60_000).all()


@pytest.mark.parametrize("size", [1, 3])
def test_a_block_that_cannot_allocate_is_an_error(size):
    with threads.ThreadPool(size, 1, 4) as pool, pytest.raises(MemoryError):
        Program(Stage([_allocate(2**55)], np.arange(5)), pool).run()


@pytest.mark.parametrize("size", [1, 3])
def test_an_interrupted_program_stops_at_once_and_can_go_on(size):
    counts = np.zeros(1, np.int64)
    with threads.ThreadPool(size, 1, 4) as pool:
        program = Program([Stage([_interrupt(7)], np.arange(5)), _count(counts)], pool)
        assert (program.run(0, 20), counts[0]) == (7, 6)
        assert (program.run(7, 20), counts[0]) == (None, 19)


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2100, 400), (400, 2100)])
def test_the_number_of_threads_changes_no_bit(method, shape):
    V = planted(*shape, 5, noise=0.1)[0]
    call = needs(method, V, 17) | {"method": method, "seed": 1, "maxIter": 11}
    assert_identical(p.nmf(V, **call, options="p4"), p.nmf(V, **call, options="-p"))


def test_calls_from_several_threads_keep_to_their_own_pools():
    V = planted(2100, 100, 5, noise=0.1)[0]
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda seed: p.nmf(V, 9, seed=seed, maxIter=50), range(8)))
    for seed, fit in enumerate(fits):
        assert_identical(fit, p.nmf(V, 9, seed=seed, maxIter=50, options="-p"))
