"""The negative binomial, the beta-divergence and the penalties, against SciPy and scikit-learn."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import kl_div
from scipy.stats import nbinom
from sklearn.decomposition._nmf import _beta_divergence

import pynmfr as p
from pynmfr.solvers.methods import negbin
from tests.matrices import LABELLED, counts, worst_match
from tests.solvers import prior

# Each method with its arguments, and the variance of the noise that its loss suits.
FAMILIES = {
    "poisson": ("poisson", {}, lambda f: f),
    "negbin": ("negbin", {"size": 4}, lambda f: f + f * f / 4),
    "beta 0": ("beta", {"beta": 0}, lambda f: f * f),
    "beta 0.5": ("beta", {"beta": 0.5}, lambda f: f**1.5),
    "beta 0.8": ("beta", {"beta": 0.8}, lambda f: f**1.2),
    "beta 1.5": ("beta", {"beta": 1.5}, lambda f: f**0.5),
    "beta 2": ("beta", {"beta": 2}, lambda f: f**0),
}


def nb_loss(V, F, size):
    best, fitted = (nbinom.logpmf(V, size, size / (size + mean)) for mean in (V, F))
    return best - fitted


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("size", [0.1, 3, 1e4])
def test_the_negative_binomial_loss_is_half_scipys_deviance(size, storage):
    V = counts(40, 70, 3, level=3)[0]
    res = p.nmf(storage(V), 3, "negbin", seed=1, size=size, maxIter=9)
    assert p.deviance(res) == pytest.approx(nb_loss(V, p.fitted(res), size).sum(), rel=1e-9)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("beta", [0, 0.01, 0.5, 0.999, 1, 1.3, 2])
def test_the_beta_divergence_is_scikit_learns(beta, storage):
    V = counts(70, 40, 3, level=3)[0] + (beta == 0)
    res = p.nmf(storage(V), 3, "beta", seed=1, beta=beta, maxIter=3)
    assert p.deviance(res) == pytest.approx(_beta_divergence(V, res.W, res.H, beta), rel=1e-9)


@pytest.mark.parametrize("missing", [0, 0.2, 0.6])
@pytest.mark.parametrize("penalty", [{}, {"l1": (0.5, 2), "l2": 0.1}])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_converged_fit_meets_the_conditions_for_a_minimum(family, penalty, missing):
    (method, own, variance), V = FAMILIES[family], counts(50, 60, 2, size=8)[0] + 1
    known = p.rmatrix(V) >= missing
    res = p.nmf(np.where(known, V, np.nan), 2, method, 1, na_rm=True, tol=1e-11, **own, **penalty)
    (pull, cost), l1 = prior.slopes_of_a_fit(res, V, known, variance), penalty.get("l1", (0, 0))
    assert res.converged
    for X, up, down in (
        (res.W, pull @ res.H.T, cost @ res.H.T + l1[0]),
        (res.H.T, pull.T @ res.W, cost.T @ res.W + l1[1]),
    ):
        slopes = 1 - up / (down + penalty.get("l2", 0) * X)
        assert np.abs(np.minimum(slopes, X / X.mean(axis=0))).max() < 1e-3


def test_the_objective_has_the_penalties_of_hals():
    V = counts(30, 20, 2)[0]
    res = p.nmf(V, 2, "poisson", seed=1, l1=(1, 2), l2=(3, 4), maxIter=30)
    penalty = res.W.sum() + 2 * res.H.sum() + (3 * (res.W**2).sum() + 4 * (res.H**2).sum()) / 2
    assert p.deviance(res) == pytest.approx(kl_div(V, p.fitted(res)).sum() + penalty)
    assert (res.distance, p.nmf(V, 2, "poisson", maxIter=1).distance) == ("poisson", "KL")


@pytest.mark.parametrize("size", [0.7, 3, 20])
@pytest.mark.parametrize("level", [5, 300])
def test_negbin_estimates_the_true_size(size, level):
    res = p.nmf(counts(90, 150, 4, level, size)[0], 4, "negbin", seed=1, maxIter=1)
    assert res.parameters["size"] == pytest.approx(size, rel=0.3)


@pytest.mark.filterwarnings("ignore:.*all zero")
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, np.transpose])
def test_negbin_estimates_the_size_from_part_of_a_large_matrix(storage, monkeypatch):
    monkeypatch.setattr(negbin, "_ENOUGH_NONZEROS", 20_000)
    V = counts(1000, 80, 3, 100, size=4)[0]
    V[::4] = 0  # all that every fourth row would hold
    V[1, :9] = np.nan
    res = p.nmf(storage(V), 3, "negbin", seed=1, maxIter=1, na_rm=True)
    assert res.parameters["size"] == pytest.approx(4, rel=0.1)


def test_negbin_estimates_the_size_of_a_matrix_streamed_along_its_short_side(monkeypatch):
    monkeypatch.setattr(negbin, "_ENOUGH_NONZEROS", 20_000)
    monkeypatch.setattr("pynmfr.data.stored.Stored.is_small", False)
    V = da.from_array(counts(80, 1000, 3, 100, size=4)[0], chunks=(40, -1))
    res = p.nmf(V, 3, "negbin", seed=1, maxIter=1)
    assert res.parameters["size"] == pytest.approx(4, rel=0.1)


def test_the_part_of_a_sparse_matrix_that_gives_the_size_is_sparse(monkeypatch):
    monkeypatch.setattr(negbin, "_ENOUGH_NONZEROS", 20_000)
    targets = []
    monkeypatch.setattr(negbin, "_size_from_pilot", lambda part, *_: targets.append(part) or 1.0)
    p.nmf(sp.csr_array(counts(1000, 80, 3)[0]), 3, "negbin", seed=1, maxIter=1)
    assert {(part.sparse, part.shape[0] < 1000) for part in targets} == {(True, True)}


def test_all_runs_of_negbin_share_one_size_so_that_their_deviances_compare():
    runs = p.nmf(counts(40, 30, 3, size=3)[0], 3, "negbin", seed=1, nrun=3, options="k", maxIter=5)
    assert len({run.parameters["size"] for run in runs}) == 1


@pytest.mark.parametrize("size", [None, np.inf])
def test_on_poisson_counts_negbin_gives_the_fit_of_poisson(size):
    V = counts(60, 80, 3, level=100)[0]
    ours, theirs = p.nmf(V, 3, "negbin", seed=1, size=size), p.nmf(V, 3, "poisson", seed=1)
    np.testing.assert_allclose(p.fitted(ours), p.fitted(theirs), rtol=0.02, atol=0.1)


def test_on_overdispersed_counts_negbin_is_nearer_the_truth_than_poisson():
    V, W = counts(90, 150, 4, level=300, size=1.5)
    negbin, poisson = (worst_match(W, p.nmf(V, 4, m, seed=1).W) for m in ("negbin", "poisson"))
    assert negbin > max(poisson, 0.95)


def test_itakura_saito_fits_small_cells_as_well_as_large_ones():
    V = counts(40, 50, 3, size=5)[0] + 1
    loudness = np.outer(np.logspace(0, -9, 40), np.logspace(0, -6, 50))
    even, uneven = (p.nmf(M, 3, "beta", seed=1, beta=0, nrun=3) for M in (V, V * loudness))
    assert p.deviance(uneven) == pytest.approx(p.deviance(even), rel=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_a_spectrogram_of_wide_dynamic_range_is_fitted_down_to_its_noise_floor(storage):
    draw = np.random.default_rng(0)
    W, H = 10 ** draw.uniform(-14, 0, (60, 3)), 10 ** draw.uniform(-10, 0, (3, 80))
    V = W @ H * draw.exponential(size=(60, 80))
    res = p.nmf(storage(V), 3, "beta", seed=1, beta=0, nrun=3)
    ratio = V / (W @ H)
    assert res.converged
    assert p.deviance(res) < (ratio - np.log(ratio) - 1).sum()


@pytest.mark.parametrize("form", ["dense", "sparse", "missing", "absent"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_projection_is_as_good_as_scipys_minimum(family, form):
    (method, own, variance), V = FAMILIES[family], counts(40, 30, 3, level=9, size=4)[0]
    V = V + (own.get("beta", 1) < 1)
    known = p.rmatrix(V) > {"missing": 0.3, "absent": 0.6}.get(form, 0)
    given = {
        "sparse": sp.csr_array(V),
        "absent": sp.csr_array((V[known], np.nonzero(known)), V.shape),
    }.get(form, np.where(known, V, np.nan))
    reading = {"absent": "missing"} if form == "absent" else {"na_rm": True}
    res = p.nmf(given, 3, method, seed=1, maxIter=40, l1=0.1, l2=0.01, **own, **reading)
    H = p.project(res, given)
    guesses, weights = prior.of_new_samples(res, V, known, variance)
    for j in range(4):
        v, W = V[known[:, j], j], res.W[known[:, j]]

        def objective(h, v=v, W=W, j=j):
            f, misses = W @ h, res.W @ h - guesses[:, j]
            if method == "negbin":
                loss = nb_loss(v, f, 4).sum()
            else:
                loss = _beta_divergence(v[:, None], W, h[:, None], own.get("beta", 1))
            slope = W.T @ ((f - v) / variance(f)) + res.W.T @ (weights[:, j] * misses)
            loss += weights[:, j] @ misses**2 / 2
            return loss + 0.1 * h.sum() + 0.005 * h @ h, slope + 0.1 + h / 100

        best = minimize(
            objective, res.H[:, j] + 0.1, jac=True, bounds=[(1e-9, None)] * 3, tol=1e-14
        )
        assert objective(H[:, j])[0] <= best.fun + 1e-7


@pytest.mark.parametrize(
    ("V", "arguments", "message"),
    [
        (LABELLED, {"method": "negbin"}, r"for counts, but x has 2\.5 at row 'g1', column 's4'"),
        (sp.csr_array([[1, 0.25]]), {"method": "negbin", "size": 2}, "0.25 at row 0, column 1"),
        ([[1, 2]], {"method": "negbin", "size": -1}, "size must be a positive number.*-1"),
        ([[1, 2]], {"method": "negbin", "size": 0}, "size must be a positive number"),
        ([[1, 2], [0, 3]], {"method": "beta", "beta": 0}, "beta=0.*1 zeros, the first in row 1"),
        (sp.eye_array(3), {"method": "beta", "beta": 0}, "beta=0.*6 zeros"),
        ([[1, 2]], {"method": "beta", "beta": 2.5}, "beta.*2"),
        ([[1, 2]], {"method": "beta"}, "needs the argument beta"),
        ([[1, 2]], {"method": "poisson", "l1": -1}, "l1"),
    ],
)
def test_data_and_parameters_outside_the_domain_of_a_loss_are_refused(V, arguments, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmf(V, 1, **arguments)


@pytest.mark.filterwarnings("ignore:.*all zero")
def test_a_projection_settles_in_few_steps_though_zeros_have_a_concave_loss(monkeypatch):
    V = counts(600, 60, 6, level=0.3)[0]
    res = p.nmf(V, 6, "beta", seed=1, beta=0.5, maxIter=30)
    monkeypatch.setattr("pynmfr.solvers.losses.loss._MOST_STEPS", 20)
    H = p.project(res, V)
    F = res.W @ H + 1e-300
    slopes, costs = res.W.T @ ((F - V) / F / np.sqrt(F)), res.W.T @ F**-0.5
    assert np.abs(slopes / costs)[H > 0].max() < 1e-9


@pytest.mark.filterwarnings("ignore:.*all zero")
def test_a_projection_takes_no_part_of_a_vast_step_that_goes_uphill():
    draw = np.random.default_rng(17)
    mean = draw.gamma(0.3, 1, (200, 5)) @ draw.gamma(0.4, 1, (5, 40))
    V = draw.poisson(mean * 10 ** draw.uniform(-0.5, 2.5) * draw.gamma(1, 1, mean.shape))
    res = p.nmf(V, 5, "beta", seed=17, beta=0.9, maxIter=60)
    ours, fits = (_beta_divergence(V, res.W, H, 0.9) for H in (p.project(res, V), res.H))
    assert ours <= fits


def test_samples_projected_on_a_negbin_fit_must_be_counts():
    with pytest.raises(p.NMFValueError, match=r"newdata has 0\.5"):
        p.project(p.nmf([[1, 2], [3, 4]], 1, "negbin", size=2), [1, 0.5])


@pytest.mark.parametrize("beta", [0, 0.1])
def test_a_penalty_that_outweighs_a_low_beta_still_lets_the_fit_converge(beta):
    V = (counts(40, 30, 3, level=3)[0] + (beta == 0)) * 1e8
    res = p.nmf(V, 1, "beta", seed=1, beta=beta, l1=5)
    F = p.fitted(res)
    # At a minimum, no change of the scale of W helps.
    assert ((V - F) * F ** (beta - 1)).sum() == pytest.approx(5 * res.W.sum(), rel=1e-3)


@pytest.mark.filterwarnings("ignore:.*all zero")
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("beta", [0.001, 0.02])
@pytest.mark.parametrize("seed", [4, 8])
def test_a_beta_near_zero_descends_to_the_end_among_many_zeros(seed, beta, missing):
    draw = np.random.default_rng(seed)
    V = draw.gamma(1, 5, (40, 30)) * (draw.random((40, 30)) < 0.05)
    V[draw.random(V.shape) < missing] = np.nan
    res = p.nmf(V, 4, "beta", seed=seed, beta=beta, na_rm=True, options="t50")
    F = p.fitted(res)
    cells = V**beta + (beta - 1) * F**beta - beta * V * np.where(V > 0, F, 1) ** (beta - 1)
    assert res.converged
    assert p.deviance(res) == pytest.approx(np.nansum(cells) / (beta * (beta - 1)), rel=1e-6)
    assert p.deviance(res) <= (1 + 1e-3) * min(p.residuals(res, track=True))


@pytest.mark.filterwarnings("ignore:.*all zero")
@pytest.mark.parametrize("seed", [20, 28, 38])
def test_a_low_beta_on_zeros_and_missing_cells_overflows_no_factor(seed):
    draw = np.random.default_rng(seed)
    V = draw.gamma(1, 5, (40, 30)) * (draw.random((40, 30)) < 0.03)
    V[draw.random(V.shape) < 0.6] = np.nan
    res = p.nmf(V, 7, "beta", seed=seed, beta=0.2, na_rm=True, maxIter=600)
    assert res.H.max() < 100 * np.nansum(V)  # the columns of W sum to 1


def test_a_loss_that_needs_a_parameter_is_no_distance():
    with pytest.raises(p.NMFValueError, match="KL, euclidean"):
        p.nmfDistance("beta")


@pytest.mark.parametrize("size", [None, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_component_that_is_slow_to_find_does_not_pass_for_noise(seed, size):
    draw = np.random.default_rng(seed)
    W = draw.dirichlet(np.full(96, 0.05), 4).T
    W[:, 0], W[:, 1] = draw.dirichlet(np.ones(96)), 0.8 * W[:, 2] + 0.2 * W[:, 1]
    mean = W @ (draw.lognormal(6.5, 1, (4, 200)) * (draw.random((4, 200)) < 0.4) + 20)
    V = draw.poisson(mean * (draw.gamma(size, 1 / size, mean.shape) if size else 1))
    found = p.nmf(V, 4, "negbin", seed=1, maxIter=1).parameters["size"]
    assert found == pytest.approx(size, rel=0.3) if size else found > 1000
