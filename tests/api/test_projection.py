import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls

import pynmfr as p
from pynmfr.solvers.losses import KL
from pynmfr.solvers.losses.beta import BetaDivergence
from pynmfr.solvers.penalties import Penalty
from tests.matrices import LABELLED, X, planted
from tests.solvers.catalogue import METHODS, needs

NEW = np.random.default_rng(0).random((12, 40)) ** 3 * 9


@pytest.mark.parametrize("method", [method for method in METHODS if "siNMF" not in method])
def test_the_training_samples_project_near_their_own_fit(method):
    V = planted(40, 30, 3)[0] * 5
    res = p.nmf(V, method=method, seed=1, **needs(method, V, 3))
    np.testing.assert_allclose(
        p.fitted(res, H=p.project(res, V)), p.fitted(res), atol=0.02 * V.max()
    )


@pytest.mark.parametrize("method", ["lee", "offset"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("holes", [0, 0.3])
def test_least_squares_projection_is_scipys_nnls(method, form, holes):
    res, seen = p.nmf(X, 3, method, seed=1), p.rmatrix(NEW) > holes
    baseline = np.zeros(12) if method == "lee" else p.offset(res)
    expected = np.array(
        [nnls(res.W[m], (v - baseline)[m])[0] for v, m in zip(NEW.T, seen.T, strict=True)]
    ).T
    found = p.project(res, form(np.where(seen, NEW, np.nan)), na_rm=True)
    np.testing.assert_allclose(found, expected, atol=1e-7 * expected.max())


@pytest.mark.parametrize("method", ["brunet", "nsNMF", "poisson"])
@pytest.mark.parametrize("holes", [0, 0.3])
def test_divergence_projection_meets_the_conditions_for_a_minimum(method, holes):
    res, seen = p.nmf(X, 3, method, seed=1), p.rmatrix(NEW) > holes
    H = p.project(res, np.where(seen, NEW, np.nan), na_rm=True)
    W = res.W @ res.smoothing() if method == "nsNMF" else res.W
    slope = W.T @ (seen * (1 - NEW / (W @ H))) / W.sum(axis=0)[:, None]
    assert np.abs(np.minimum(H / H.mean(), slope)).max() < 1e-8


def test_the_fits_penalty_applies_to_new_samples():
    res = p.nmf(X, 3, "hals", seed=1, l1=(0, 2), l2=(1, 3))
    H = p.project(res, NEW)
    assert np.abs(np.minimum(H, res.W.T @ (res.W @ H - NEW) + 2 + 3 * H)).max() < 1e-9


def test_the_fits_penalty_applies_around_missing_cells():
    res, seen = p.nmf(X, 3, "hals", seed=1, l1=(0, 2), l2=(1, 3)), NEW[::-1] > 0.3
    H = p.project(res, np.where(seen, NEW, np.nan), na_rm=True)
    assert np.abs(np.minimum(H, res.W.T @ (seen * (res.W @ H - NEW)) + 2 + 3 * H)).max() < 1e-9


def test_semi_projects_without_a_sign():
    res = p.nmf(X - 3, 3, "semi", seed=1, maxIter=100)
    np.testing.assert_allclose(
        p.project(res, NEW - 3), np.linalg.pinv(res.W) @ (NEW - 3), atol=1e-9
    )


def test_features_are_matched_by_name():
    res = p.nmf(LABELLED, 3, seed=1)
    shuffled = pd.concat([LABELLED.iloc[::-1], LABELLED.iloc[:2].set_axis(["other", "other"])])
    expected = p.project(res, LABELLED)
    pd.testing.assert_frame_equal(p.project(res, shuffled), expected)
    pd.testing.assert_frame_equal(p.project(res, shuffled["s2"]), expected[["s2"]])
    assert list(expected.index) == [1, 2, 3]


@pytest.mark.parametrize(
    ("newdata", "message"),
    [
        (LABELLED.drop(["g3", "g9"]), "lacks 2 of the fit's 12 features: 'g3', 'g9'"),
        (pd.concat([LABELLED, LABELLED.iloc[:1]]), "'g1' repeats"),
        (X[:5], "5 rows for 12 features"),
        (-LABELLED, "negative value"),
    ],
)
def test_data_that_cannot_be_projected_are_refused(newdata, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.project(p.nmf(LABELLED, 2, seed=1), newdata)


def test_an_empty_sample_projects_to_zero():
    for method in "brunet", "lee":
        assert not p.project(p.nmf(X, 2, method, seed=1), np.zeros(12)).any()


def hard_problem(kind, seed=0, samples=60):
    draw = np.random.default_rng(seed)
    W = draw.random((40, 21)) ** 3
    if isinstance(kind, float):  # three copies of each component, which differ by so much
        W = np.tile(W[:, :7], 3) * (1 + kind * draw.random(W.shape))
    V = draw.poisson(W @ draw.random((21, samples)) * (0.02 if kind == "few counts" else 1)) * 1.0
    if kind == "empty parts":
        W[:5], W[:, 3], V[:, 7] = 0, 0, 0
    if kind == "many magnitudes":
        W, V = (
            1e-10 ** draw.random(W.shape) * (draw.random(W.shape) < 0.4),
            draw.random(V.shape) ** 40,
        )
    return W, V


HARD = [0.0, 1e-9, 1e-6, 1e-3, "few counts", "empty parts", "many magnitudes"]


def assert_least_divergence(W, V, holes):
    seen = np.random.default_rng(1).random(V.shape) >= holes
    H = p.project(p.nmfModel(W=W), np.where(seen, V, np.nan), "KL", na_rm=True)
    V, costs = V * seen * W.any(axis=1)[:, None], W.T @ seen + 1e-300
    slopes = 1 - W.T @ (V / np.where(V > 0, W @ H, 1)) / costs
    assert np.abs(np.minimum(H * costs / (V.sum(axis=0) + 1e-300), slopes)).max() < 1e-9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("holes", [0, 0.8])
def test_hard_divergence_projections_reach_the_minimum(kind, holes):
    assert_least_divergence(*hard_problem(kind), holes)


@pytest.mark.parametrize("seed", range(3))
def test_components_that_repeat_each_other_at_the_known_cells_leave_no_sample_unsettled(seed):
    # About one sample in some thousands needs a very weak pivot to be undone accurately.
    assert_least_divergence(*hard_problem("many magnitudes", seed, samples=10_000), holes=0.8)


def test_a_loss_that_is_not_convex_gives_finite_coefficients(monkeypatch):
    objective = BetaDivergence(0.5), Penalty()
    monkeypatch.setattr("pynmfr.api.projection.own_objective", lambda _: objective)
    W, V = hard_problem("many magnitudes", samples=10_000)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* had not settled")  # a rare sample is slow
        assert np.isfinite(p.project(p.nmfModel(W=W), V)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("holes", [0.1, 0.5, 0.9])
def test_least_squares_with_many_missing_cells_fits_as_well_as_scipys_nnls(kind, holes):
    W, V = hard_problem(kind)
    seen = np.random.default_rng(1).random(V.shape) >= holes
    H = p.project(p.nmfModel(W=W), np.where(seen, V, np.nan), "euclidean", na_rm=True)
    assert H.min() >= 0
    for v, h, m in zip(V.T, H.T, seen.T, strict=True):
        best = nnls(W * m[:, None], v * m, maxiter=1000)[1]
        assert np.sum((v - W @ h)[m] ** 2) <= best**2 + 1e-9 * (v @ v)


@pytest.mark.parametrize("loss", ["KL", "euclidean"])
def test_a_component_with_only_a_floor_at_the_known_cells_is_left_out(loss):
    model = p.nmfModel(W=[[1, 1e-16], [2, 1e-16], [0, 1]])
    H = p.project(model, [2, 3, np.nan], loss, na_rm=True)
    np.testing.assert_allclose(H.ravel(), [5 / 3 if loss == "KL" else 8 / 5, 0], atol=1e-12)


def test_semi_projects_without_a_sign_around_missing_cells():
    res, seen = p.nmf(X - 3, 3, "semi", seed=1, maxIter=100), np.arange(12) % 3 > 0
    H = p.project(res, np.where(seen[:, None], NEW - 3, np.nan), na_rm=True)
    np.testing.assert_allclose(H, np.linalg.pinv(res.W[seen]) @ (NEW - 3)[seen], atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array])
def test_a_samples_divergence_coefficients_depend_on_that_sample_alone(form):
    W, V = hard_problem(1e-3)
    model = p.nmfModel(W=W)
    among_many = p.project(model, form(np.tile(V, 40)), "KL", options="p2")
    np.testing.assert_array_equal(among_many[:, -3:], p.project(model, V[:, -3:], "KL"))


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_divergence_coefficients_follow_the_scale_of_each_component_and_sample(scale):
    W, of_w, of_v = p.nmf(X, 3, seed=1).W, np.array([1e-90, 1, 1e90]), scale * 1e-4 ** np.arange(40)
    H = p.project(p.nmfModel(W=W * of_w), NEW * of_v, "KL")
    expected = p.project(p.nmfModel(W=W), NEW, "KL")
    np.testing.assert_allclose(H * of_w[:, None] / of_v, expected, atol=1e-9 * expected.max())


@pytest.mark.parametrize(
    "penalty", [Penalty(3), Penalty(0, 1e6), Penalty(1, 2, 2), Penalty(0, 0, 5)]
)
def test_divergence_projection_is_stationary_under_each_kind_of_penalty(penalty, monkeypatch):
    monkeypatch.setattr("pynmfr.api.projection.own_objective", lambda _: (KL, penalty))
    W, V = hard_problem(1e-3)
    W[:, :2] *= 1e-250, 1e-105  # components that the penalty has all but killed
    H = p.project(p.nmfModel(W=W), V)
    others = H.sum(axis=0) - H
    costs = W.sum(axis=0)[:, None] + penalty.l1 + penalty.l2 * H + penalty.overlap * others
    assert H[:2].max() < 1e-90
    assert np.abs(np.minimum(H / H.mean(), 1 - W.T @ (V / (W @ H)) / costs))[2:].max() < 1e-8


def test_an_offset_stays_fixed_under_the_divergence():
    res = p.nmf(X, 3, "offset", seed=1)
    H = p.project(res, NEW, "KL")
    slope = res.W.T @ (1 - NEW / p.fitted(res, H=H)) / res.W.sum(axis=0)[:, None]
    assert np.abs(np.minimum(H / H.mean(), slope)).max() < 1e-8


@pytest.mark.parametrize("loss", ["KL", "euclidean"])
def test_samples_that_do_not_settle_are_counted_in_a_warning(loss, monkeypatch):
    monkeypatch.setattr("pynmfr.solvers.losses.loss._MOST_STEPS", 1)
    newdata = np.c_[NEW[:, :2], np.full(12, np.nan)]
    with pytest.warns(p.NMFWarning, match="2 of 3 samples had not settled"):
        p.project(p.nmf(X, 3, seed=1), newdata, loss, na_rm=True)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_weights_of_features_carry_over(form):
    weights = np.arange(12.0) ** 2
    res, roots = p.nmf(X, 3, "ls-nmf", weight=weights, seed=1), np.sqrt(weights)
    expected = [nnls(res.W * roots[:, None], sample * roots)[0] for sample in NEW.T]
    np.testing.assert_allclose(p.project(res, form(NEW)).T, expected, atol=1e-9)


def test_a_sparse_vector_is_one_sample():
    res = p.nmf(X, 2, seed=1)
    np.testing.assert_allclose(p.project(res, sp.coo_array(X[:, 0])), p.project(res, X[:, :1]))
