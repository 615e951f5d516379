from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import pynmfr as p
from pynmfr.engine import team
from pynmfr.kernels.compile import inner, portable
from pynmfr.kernels.crew import each_block
from tests.algorithms.catalogue import METHODS, needs
from tests.matrices import assert_identical, planted


@pytest.fixture(autouse=True)
def _many_cores(monkeypatch):
    monkeypatch.setattr(team, "available_cores", lambda: 5)


@inner
def _count(counts, block, first, last):
    for i in range(first, last):
        counts[i] += 1


@portable
def _fail(size, block, first, last):
    np.empty(size if block == 2 else 1)[0] = 0


def test_every_block_of_every_job_is_done_exactly_once():
    @numba.njit(nogil=True)
    def jobs(board, counts):
        for job in range(50_000):
            each_block(board, np.arange(0, 65, 1 << job % 6), _count, (counts,))

    counts = np.zeros(64, np.int64)
    with team.Team(None, 1, 64) as crew:
        jobs(crew.board, counts)
    assert crew.size == 5
    assert (counts == 50_000).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_block_that_cannot_allocate_is_an_error(threads):
    @numba.njit(nogil=True)
    def job(board):
        each_block(board, np.arange(5), _fail, (2**55,))

    with team.Team(threads, 1, 4) as crew, pytest.raises(MemoryError):
        job(crew.board)


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2100, 400), (400, 2100)])
def test_the_number_of_threads_changes_no_bit(method, shape):
    V = planted(*shape, 5, noise=0.1)[0]
    call = needs(method, V, 17) | {"method": method, "seed": 1, "maxIter": 11}
    assert_identical(p.nmf(V, **call, options="p4"), p.nmf(V, **call, options="-p"))


def test_calls_from_several_threads_keep_to_their_own_crews():
    V = planted(2100, 100, 5, noise=0.1)[0]
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda seed: p.nmf(V, 9, seed=seed, maxIter=50), range(8)))
    for seed, fit in enumerate(fits):
        assert_identical(fit, p.nmf(V, 9, seed=seed, maxIter=50, options="-p"))
