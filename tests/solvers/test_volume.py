"""`volume`: of the fits that are about as good, the tightest. The truth is that of a simulation."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import approx_fprime

import pynmfr as p
from pynmfr.solvers.volume import Volume
from tests.matrices import worst_match

METHODS = {"hals": {}, "poisson": {}, "negbin": {"size": 1000}, "beta": {"beta": 1.5}}


def mixtures(purest=1.0):
    """Return exact mixtures and their W, which has no zeros, so that wider cones fit as well."""
    draw = np.random.default_rng(0)
    W, H = 100 * draw.gamma(3, 1, (50, 3)), draw.dirichlet([0.3] * 3, 300).T
    return W @ H[:, H.max(axis=0) <= purest], W


EXACT, TRUTH = mixtures()
V = np.random.default_rng(1).poisson(EXACT).astype(float)


def angle(res, truth=TRUTH):
    return np.degrees(np.arccos(min(worst_match(truth, res.W), 1)))


def test_the_bound_of_the_volume_has_its_slope():
    X, penalty = np.random.default_rng(0).random((3, 8)) * [[1], [5], [20]], Volume(2.0)
    slope = approx_fprime(X.ravel(), lambda x: penalty.value(x.reshape(3, 8)), 1e-7)
    linear, _, quadratic = penalty.bound(X)
    np.testing.assert_allclose((linear + quadratic @ X).ravel(), slope, atol=1e-6)


def test_the_objective_is_the_loss_plus_the_log_volume():
    res = p.nmf(V, 3, "hals", seed=1, volume=500, maxIter=5)
    unit = res.W / res.W.sum(axis=0)
    penalty = 500 * np.log(np.linalg.det(np.eye(3) + 10 * len(V) * unit.T @ unit)) / 2
    assert p.deviance(res) == pytest.approx(((V - p.fitted(res)) ** 2).sum() / 2 + penalty)


@pytest.mark.parametrize("seed", ["spa", 1])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("method", METHODS)
def test_the_least_volume_finds_the_components_that_a_plain_fit_misses(method, form, seed):
    res = p.nmf(form(V), 3, method, seed, volume=True, **METHODS[method])
    assert res.converged
    assert angle(res) < 1 < angle(p.nmf(V, 3, method, 1, **METHODS[method]))


def test_the_least_volume_needs_neither_noise_nor_pure_samples():
    mixed = mixtures(purest=0.85)[0]
    assert angle(p.nmf(mixed, 3, "hals", "spa", volume=True)) < 0.1
    assert angle(p.nmf(mixed, 3, "hals", "spa", maxIter=0)) > 2


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_the_least_volume_leaves_unique_components_alone(method):
    draw = np.random.default_rng(2)
    W, H = (draw.gamma(2, 5, size) * (draw.random(size) < 0.5) for size in [(80, 4), (4, 200)])
    H = H[:, H.any(axis=0)]
    counts = draw.poisson(W @ H)
    plain, tight = (angle(p.nmf(counts, 4, method, "spa", volume=x), W) for x in (False, True))
    assert tight < plain + 0.1


@pytest.mark.parametrize(("method", "size"), [("poisson", 1e9), ("negbin", 30)])
def test_the_least_volume_parts_flat_signatures_from_peaked_ones(method, size):
    draw = np.random.default_rng(3)
    W = np.hstack([draw.dirichlet([level] * 96, 2).T for level in (0.1, 5)])
    H = draw.gamma(2, 1000, (4, 200)) * (draw.random((4, 200)) < 0.6)
    mean = W @ H[:, H.any(axis=0)]
    counts = draw.poisson(mean * draw.gamma(size, 1 / size, mean.shape))
    plain, tight = (angle(p.nmf(counts, 4, method, 1, volume=x), W) for x in (False, True))
    assert tight < plain / 2


def test_the_strength_is_the_samples_times_the_variance_of_the_noise():
    noisy = np.abs(EXACT + np.random.default_rng(1).normal(0, 10, EXACT.shape))
    strength = p.nmf(noisy, 3, "hals", volume=True).parameters["volume"]
    assert strength == pytest.approx(300 * 10**2, rel=0.15)


def test_a_weak_component_is_not_pressed_into_the_others():
    """At a rank below that of the data, what is left out passes for much noise."""
    draw = np.random.default_rng(4)
    counts = draw.poisson(draw.gamma(2, 5, (60, 8)) @ draw.gamma(0.5, 5, (8, 200)))
    plain, tight = (p.rss(p.nmf(counts, 5, "hals", "spa", volume=x), counts) for x in (False, True))
    assert tight < (plain + p.rss(p.nmf(counts, 4, "hals", "spa"), counts)) / 2


def test_a_rare_signature_is_not_pressed_into_the_others():
    draw = np.random.default_rng(6)
    W, H = draw.dirichlet([0.5] * 96, 4).T, draw.gamma(1, 1000, (4, 1000))
    H[3] = 600 * (np.arange(1000) < 8)
    counts = draw.poisson(W @ H)
    res = p.nmf(counts, 4, "poisson", "spa", volume=True)
    full = p.nmf(counts, 4, "poisson", "spa", volume=1000)  # the samples times a variance of 1
    assert worst_match(W, res.W) > 0.9 > worst_match(W, full.W)


@pytest.mark.parametrize(("method", "power"), [("hals", 2), ("poisson", 1)])
def test_the_strength_follows_the_units_of_the_data_and_of_the_weights(method, power):
    def strength(V, **arguments):
        return p.nmf(V, 3, method, volume=True, maxIter=0, **arguments).parameters["volume"]

    assert strength(V * 1e-12) * 1e12**power == pytest.approx(strength(V), rel=0.01)
    assert strength(V, weight=np.full(V.shape, 1e6)) == pytest.approx(1e6 * strength(V), rel=0.01)


def test_all_runs_share_the_strength_whatever_their_starts_and_threads():
    runs = p.nmf(V, 3, "hals", 1, nrun=3, volume=True, options="kp2")
    alone = p.nmf(V, 3, "hals", "spa", volume=True, options="p1")
    assert {run.parameters["volume"] for run in runs} == {alone.parameters["volume"]}


def test_the_recorded_strength_repeats_the_fit(tmp_path):
    p.save(res := p.nmf(V, 3, "poisson", 1, volume=True), tmp_path / "fit.nmf")
    again = p.load(tmp_path / "fit.nmf")
    repeated = p.nmf(V, 3, "poisson", 1, volume=again.parameters["volume"])
    np.testing.assert_array_equal(repeated.W, res.W)
    assert p.deviance(again, V) == pytest.approx(p.deviance(res))
    np.testing.assert_allclose(p.project(again, V), res.H, atol=1e-3 * res.H.max())


@pytest.mark.parametrize(
    ("arguments", "spoiling"),
    [
        ({"robust": True}, 30),
        ({"na_rm": True}, np.nan),
        ({"l1": 1e-3, "l2": 1e-4}, 1),
        ({"sum_to_one": True}, 1),
        ({"weight": np.linspace(1, 3, 50)}, 1),
        ({"model": {"bterms": TRUTH[:, :1]}}, 1),
    ],
    ids=["outliers", "missing", "elastic net", "shares", "weights", "fixed terms"],
)
@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_the_least_volume_is_found_beside_other_arguments(method, arguments, spoiling):
    spoilt = np.where(np.random.default_rng(5).random(V.shape) < 0.005, spoiling * V, V)
    rank = 2 if "model" in arguments else 3
    assert angle(p.nmf(spoilt, rank, method, "spa", volume=True, **arguments)) < 1


def test_a_feature_of_zeros_may_fall_through_the_subnormal_numbers():
    """The penalty's pull keeps such a row of W from zero, so it shrinks by a ratio at each step."""
    counts = np.vstack([V, np.zeros(300)])
    for strength in np.geomspace(1, 1000, 30):
        assert not p.nmf(counts, 3, "poisson", "spa", volume=strength, stop=60).W[-1].any()


def test_extraction_finds_the_rank_and_the_components_of_least_volume():
    found = p.nmfExtract(V, range(2, 5), "hals", nrun=3, seed=1, repeats=2, volume=True)
    assert found.best == 3
    assert worst_match(TRUTH, p.basis(found)) > np.cos(np.radians(1))


@pytest.mark.parametrize("volume", [-1, np.inf, "least"])
def test_a_volume_that_is_no_strength_is_refused(volume):
    with pytest.raises((p.NMFTypeError, p.NMFValueError), match="volume must be"):
        p.nmf(V, 3, "hals", volume=volume)
