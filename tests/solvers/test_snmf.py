"""R's answers for snmf are in tests/r_reference. These are the ways in which we reach them."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.solvers.methods import snmf_control
from pynmfr.solvers.methods.snmf_replay import Replay
from tests.matrices import X

GOLUB = p.esGolub().exprs.to_numpy()[:50]
RESTARTING = {"rank": 6, "method": "snmf/r", "seed": 2}


@pytest.fixture
def replayed(monkeypatch):
    """The iterations that replays have been asked to reach."""
    asked, reach = [], Replay.reach
    monkeypatch.setattr(Replay, "reach", lambda self, i: asked.append(i) or reach(self, i))
    return asked


def test_a_seeded_snmf_takes_the_path_of_r_only_up_to_its_last_restart(replayed):
    assert p.nmf(GOLUB, 3, "snmf/r", seed=1).converged
    assert not replayed
    res = p.nmf(GOLUB, **RESTARTING)
    assert len(replayed) == p.misc(res)["restarts"]
    assert max(replayed) < res.niter / 4


def test_counting_rs_draws_does_not_change_a_bit_of_an_snmf_fit():
    p.set_seed(2)
    np.testing.assert_array_equal(p.nmf(GOLUB, 6, "snmf/r").W, p.nmf(GOLUB, **RESTARTING).W)


@pytest.mark.parametrize(
    ("V", "dtype"),
    [(sp.csr_array(GOLUB), None), (np.asfortranarray(GOLUB), None), (GOLUB, "float32")],
)
def test_every_form_of_a_target_restarts_from_the_same_draws(V, dtype):
    expected = p.nmf(GOLUB, **RESTARTING, maxIter=30).H
    found = p.nmf(V, **RESTARTING, maxIter=30, dtype=dtype).H
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


def test_a_sparse_target_beyond_the_size_of_r_is_never_replayed(replayed, monkeypatch):
    monkeypatch.setattr(snmf_control, "_MOST_CELLS_OF_R", GOLUB.size - 1)
    p.set_seed(2)
    assert p.nmf(sp.csr_array(GOLUB), 6, "snmf/r").converged
    assert not replayed


def test_an_empty_item_does_not_keep_snmf_from_stopping():
    p.set_seed(1)
    assert p.nmf(np.vstack([X, 0 * X[:2]]), 3, "snmf/r", maxIter=500).converged
