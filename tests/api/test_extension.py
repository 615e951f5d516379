import numpy as np
import pytest

import pynmfr as p
from tests.matrices import GROUPS, LABELLED, X


def test_a_users_functions_give_the_same_fit_in_parallel():
    def noisy(i, v, x, spread=0.0):
        x = p.nmf_update_lee_R(i, v, x)
        x.H = x.H * (1 + spread * p.rmatrix(x.H))
        return x

    strategy = p.NMFStrategy(
        "noisy",
        Update=noisy,
        Stop=lambda strategy, i, v, x, after=3: i >= after,
        objective=lambda x, v, power=1: np.sum(np.abs(v - x.fitted()) ** power),
    )
    arguments = {
        "seed": lambda x, v: p.rnmf(x),
        "rng": 1,
        "nrun": 12,
        "spread": 0.1,
        "after": 9,
        "power": 3,
    }
    alone, together = (p.nmf(LABELLED, 2, strategy, options=o, **arguments) for o in ("-p", "p2"))
    assert p.nmf_equal(alone, together)
    assert p.niter(alone) == 9
    assert p.deviance(alone) == pytest.approx(np.sum(np.abs(X - p.fitted(alone).to_numpy()) ** 3))
    assert p.deviance(alone, LABELLED) == pytest.approx(p.deviance(alone))


def test_an_algorithm_of_the_numpy_updates_equals_the_compiled_one():
    plain = p.NMFStrategy("plain", "brunet", Update=p.nmf_update_brunet_R)
    ours, theirs = p.nmf(X, 3, seed=1), p.nmf(X, 3, plain, seed=1)
    assert p.niter(ours) == p.niter(theirs)
    assert p.nmf_equal(ours, theirs, tolerance=1e-12)


def test_the_hooks_of_a_strategy_run_before_and_after_the_iterations():
    def doubled(v, x):
        x.H = 2 * x.H
        return x

    strategy = p.NMFStrategy(
        "hooks", Update=lambda i, v, x: x, Stop=1, onInit=doubled, onReturn=p.scale
    )
    start = p.rnmf(2, X)
    res = p.nmf(X, start, strategy)
    np.testing.assert_allclose(p.fitted(res), 2 * p.fitted(start))
    np.testing.assert_allclose(res.W.sum(axis=0), 1)


def test_a_copied_algorithm_can_have_another_objective():
    res = p.nmf(X, 2, p.NMFStrategy("lee by KL", "lee", objective="KL"), seed=1)
    assert p.deviance(res) == p.deviance(p.nmf(X, 2, "lee", seed=1), X, "KL")


def test_a_users_function_cannot_change_the_target_or_a_fixed_term():
    with pytest.raises(ValueError, match="read-only"):
        p.nmf(X.copy(), 2, lambda v, x: v.fill(0))
    with pytest.raises(p.NMFValueError, match="changed a fixed term"):
        p.nmf("V ~ g", 2, lambda v, x: p.rnmf(4, v), data={"V": X, "g": GROUPS})


def test_only_a_mixed_algorithm_sees_negative_cells():
    with pytest.raises(p.NMFValueError, match="negative value"):
        p.nmf(-X, 2, lambda v, x: x)
    assert p.algorithm(p.nmf(-X, 2, lambda v, x: x, mixed=True, name="idle")) == "idle"


def test_a_registered_name_is_not_replaced_by_accident():
    with pytest.raises(p.NMFValueError, match="already registered"):
        p.setNMFMethod("lee", "brunet")
    with pytest.raises(p.NMFValueError, match="already registered"):
        p.setNMFSeed("random", lambda x, v: x)


def test_a_wrapper_holds_its_fixed_arguments():
    wrapper = p.nmfWrapper("lee", maxIter=4, seed=1, FIXED=["maxIter"])
    with pytest.warns(p.NMFWarning, match="maxIter"):
        res = wrapper(X, 2, maxIter=9, seed=2)
    assert p.nmf_equal(res, p.nmf(X, 2, "lee", maxIter=4, seed=2))
