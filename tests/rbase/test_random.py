import numpy as np
import pytest

import pynmfr as p
from tests.matrices import X


def test_numpys_global_generator_is_never_touched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    p.set_seed(1)
    p.nmf(p.rmatrix(5, 4), 2, nrun=2)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize("nrun", [1, 4])
def test_the_recorded_state_repeats_the_best_run(nrun):
    p.runif(5)
    res = p.nmf(X, 3, nrun=nrun)
    np.testing.assert_array_equal(p.nmf(X, 3, seed=p.getRNG(res)).W, res.W)


@pytest.mark.parametrize(
    ("seed", "in_r"),
    [
        (1.5, 0.26550866314209998),
        (np.float32(-1.5), 0.48666717973537743),
        (-0.5, 0.8966972001362592),
        (2**31 - 0.5, 0.68966742674820125),
    ],
)
def test_a_seeds_fraction_is_dropped_as_in_r(seed, in_r):
    p.set_seed(seed)
    assert p.runif(1) == in_r


def test_an_interval_of_one_point_takes_no_draw_as_in_r():
    p.set_seed(1)
    assert p.runif(3, 2, 2).tolist() == [2, 2, 2]
    assert p.runif(1) == 0.26550866314209998


@pytest.mark.parametrize(
    "seed", [np.nan, np.inf, 2**31, True, "a", [1, 2], [0] * 6, [2**32 - 1] * 6, None]
)
def test_a_seed_that_r_cannot_take_is_refused(seed):
    with pytest.raises(p.NMFError, match="seed"):
        p.set_seed(seed)
