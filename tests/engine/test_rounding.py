"""A fit says where rounding decides it. test_faults.py shows that R then differs from itself."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.target.target import Target
from tests.last_digits import nudged
from tests.matrices import LABELLED, X

KEY = "rounding_decides"
MIRRORED = np.array([[1, 0, 1], [0, 1, 1]]) + 0.1  # the last sample belongs to both components


def noise(seed):
    p.set_seed(seed)
    return p.rmatrix(60, 12)


def test_a_fastica_that_does_not_converge_says_so_on_the_fit():
    with pytest.warns(p.NMFWarning, match="FastICA did not converge.*rounding decides the start"):
        res = p.nmf(noise(2), 6, "nsNMF", seed="ica", maxIter=5)
    assert p.misc(res) == {"ica_converged": False, KEY: "start"}


def test_a_fastica_that_is_cut_short_on_purpose_is_only_recorded():
    assert p.misc(p.seed(noise(2), 6, "ica", maxit=3)) == {"ica_converged": False}


@pytest.mark.parametrize(
    ("V", "rank"),
    [(np.kron(np.eye(2), X) + 1, 3), (X[:, [0, 1, 0, 1]], 3), ([[3, 1], [1, 3]], 2)],
    ids=["tied values", "a zero value", "tied signs"],
)
def test_nndsvd_says_when_the_data_do_not_settle_it(V, rank):
    with pytest.warns(p.NMFWarning, match="rounding decides the start"):
        res = p.nmf(V, rank, "KL", seed=["nndsvd", {"densify": "average"}])
    assert p.misc(res)[KEY] == "start"


@pytest.mark.parametrize(
    "call",
    [
        {"rank": 1, "method": "KL"},
        {"rank": 1, "method": "Frobenius", "maxIter": 40},
        {"rank": 2, "method": "snmf/r", "eps_conv": 1e-16, "maxIter": 999},
        {"x": MIRRORED, "rank": p.NMFstd(np.eye(2) + 1, MIRRORED), "method": "lee"},
    ],
)
def test_a_stop_that_rounding_decides_is_recorded_for_that_fit_alone(call):
    call = {"x": X, "seed": 1} | call
    res = p.nmf(**call)
    assert p.misc(res)[KEY] == "stop"
    assert KEY not in p.misc(p.nmf(call["x"], res, maxIter=1))


@pytest.mark.parametrize(
    "call",
    [
        {},
        {"seed": "nndsvd"},
        {"seed": "ica", "rng": 1},
        {"method": "KL", "stop": 1e-5},
        {"method": "KL", "maxIter": 30},
        {"method": "snmf/r"},
    ],
)
def test_an_ordinary_fit_has_no_note_that_rounding_decided_it(call):
    assert not p.misc(p.nmf(X, 3, **{"seed": 1} | call))


def test_a_nudge_moves_only_the_last_digits_of_fractions_and_only_once():
    V = np.r_[noise(1).ravel(), 0, 3, np.nan]
    moved = nudged(V, 1)
    np.testing.assert_array_max_ulp(moved[:-3], V[:-3], 7)
    np.testing.assert_array_equal(moved[-3:], V[-3:])
    np.testing.assert_array_equal(nudged(moved, 1), moved)
    assert min(np.mean(moved != V), np.mean(moved != nudged(V, 2))) > 0.8  # 7 in 8 are expected


@pytest.mark.parametrize("V", [X, LABELLED, sp.csr_array(X)], ids=["array", "frame", "sparse"])
def test_a_fit_sees_nudged_cells_just_when_pytest_is_asked_for_them(V, pytestconfig):
    seed = pytestconfig.getoption("nudge")
    seen = sp.csr_array(Target(V).matrix).toarray()
    np.testing.assert_array_equal(seen, X if seed is None else nudged(X, seed))
