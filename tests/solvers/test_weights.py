"""A weight for each cell, feature or sample, under the methods that are not R's."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls

import pynmfr as p
from tests.matrices import counts, planted, worst_match

V = counts(30, 22, 3, level=6, size=8)[0]
DRAW = np.random.default_rng(0)
Z = DRAW.lognormal(0, 1, V.shape)
# Each method with its arguments, and the variance of the noise that its loss suits.
METHODS = {
    "hals": ({}, lambda f: f**0),
    "poisson": ({}, lambda f: f),
    "negbin": ({"size": 8}, lambda f: f + f * f / 8),
    "beta": ({"beta": 1.5}, lambda f: f**0.5),
}
ALL = {name: own for name, (own, _) in METHODS.items()} | {"semi": {"sparsity": 0.1}}
KINDS = {
    "cells": (Z, Z),
    "features": (Z[:, 0], Z[:, :1]),
    "samples": (Z[0], Z[:1]),
    "sparse": (sp.csr_array(Z), Z),
}


def unmet(method, weights, W, H, l1):
    """Return how far H is from the conditions for a minimum."""
    F = W @ H + 1e-300
    precisions = weights / METHODS[method][1](F)
    slopes = 1 - W.T @ (precisions * V) / (W.T @ (precisions * F) + l1)
    return np.abs(np.minimum(slopes, H / H.mean())).max()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_a_weighted_fit_and_its_projection_are_at_a_minimum(method, kind, form):
    (weight, weights), own = KINDS[kind], METHODS[method][0]
    res = p.nmf(form(V), 3, method, seed=1, weight=weight, l1=0.2, tol=1e-10, **own)
    assert unmet(method, weights, res.W, res.H, 0.2) < 2e-3
    assert unmet(method, weights, res.W, p.project(res, form(V), weight=weight), 0.2) < 1e-7


@pytest.mark.parametrize("method", METHODS)
def test_a_whole_weight_counts_as_so_many_copies_of_a_sample(method):
    times, own = np.arange(22) % 3 + 1, METHODS[method][0]
    res = p.nmf(V, 3, method, seed=1, weight=times, maxIter=20, **own)
    copies = p.nmfModel(res.W, res.H.repeat(times, axis=1))
    expected = p.deviance(p.nmf(V.repeat(times, axis=1), copies, method, maxIter=0, **own))
    assert p.deviance(res) == pytest.approx(expected)
    assert p.deviance(res, V) == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("share", [0.2, 0.6])
@pytest.mark.parametrize("method", ALL)
def test_a_weight_of_zero_is_a_missing_cell(method, share, form):
    known, call = p.rmatrix(V) > share, {"seed": 1, "stop": 35, **ALL[method]}
    holed = np.where(known, V, np.nan)
    ours = p.nmf(form(np.where(known, V, 9999)), 3, method, weight=1.0 * known, **call)
    theirs = p.nmf(holed, 3, method, na_rm=True, **call)
    np.testing.assert_allclose(p.fitted(ours), p.fitted(theirs), atol=1e-6)
    np.testing.assert_allclose(
        p.project(theirs, form(V), weight=1.0 * known), p.project(theirs, holed), atol=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_the_unit_of_the_weights_changes_no_estimate(method):
    holed = np.where(p.rmatrix(V) > 0.15, V, np.nan)
    call = {"seed": 1, "na_rm": True, "stop": 35, **METHODS[method][0]}
    small, large = (p.nmf(holed, 3, method, weight=Z * unit, **call) for unit in (2**-40, 2**40))
    np.testing.assert_allclose(p.fitted(small), p.fitted(large), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(
        p.project(small, holed, weight=Z * 2**-40),
        p.project(large, holed, weight=Z * 2**40),
        1e-5,
        1e-5,
    )


@pytest.mark.parametrize("kind", ["features", "samples"])
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_weights_of_items_give_one_fit_whether_or_not_the_cells_are_listed(method, robust, kind):
    holed, (weight, of_cells) = np.where(p.rmatrix(V) > 0.1, V, np.nan), KINDS[kind]
    call, of_cells = {"seed": 1, "stop": 25, "na_rm": True, "robust": robust}, of_cells + 0 * V
    listed = p.nmf(holed, 3, method, weight=of_cells, **call)
    expected = p.project(listed, holed, weight=of_cells)
    for x in holed, sp.csr_array(holed):
        res = p.nmf(x, 3, method, weight=weight, **call)
        np.testing.assert_allclose(p.fitted(res), p.fitted(listed), atol=1e-6)
        assert p.deviance(res) == pytest.approx(p.deviance(listed))
        np.testing.assert_allclose(p.project(listed, x, weight=weight), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["hals", "poisson", "semi"])
@pytest.mark.parametrize("axis", [0, 1])
def test_weights_of_items_keep_a_sparse_target_sparse(method, axis):
    x = sp.random_array((20_000, 30_000), density=1e-4, rng=0, format="csr")
    weight = 1 + np.arange(x.shape[axis]) % 3

    def fit_and_project():
        with warnings.catch_warnings(action="ignore"):  # some samples are empty
            p.project(p.nmf(x, 2, method, seed=1, weight=weight, maxIter=3), x, weight=weight)

    fit_and_project()  # compiling does not count
    tracemalloc.start()
    fit_and_project()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.01 * 8 * x.shape[0] * x.shape[1]


def test_uncertainties_recover_sources_that_plain_squares_lose_among_negative_readings():
    _, W, H = planted(20, 200, 3)
    deviations = np.random.default_rng(1).choice([0.02, 2], (20, 200), p=[0.8, 0.2])
    readings = W @ H + deviations * np.random.default_rng(2).normal(size=deviations.shape)
    res = p.nmf(readings, 3, "hals", seed=1, weight=deviations**-2)
    assert worst_match(W, res.W) > 0.99 > worst_match(W, p.nmf(readings.clip(0), 3, "hals", 1).W)
    # Twice the loss is chi-squared, with a degree of freedom for each cell beyond the parameters.
    assert 2 * p.deviance(res) == pytest.approx(20 * 200 - 3 * 220, rel=0.1)
    with pytest.raises(p.NMFValueError, match="negative value"):
        p.nmf(readings, 3, "poisson", weight=deviations**-2)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_robust_fit_judges_each_cell_by_its_own_uncertainty(unit, form):
    (_, W, H), draw = planted(40, 100, 3), np.random.default_rng(1)
    deviations = draw.choice([0.01, 1], (40, 100), p=[0.7, 0.3])
    spikes = (draw.random(deviations.shape) < 0.01) & (deviations < 1)
    readings = form(W @ H + deviations * draw.normal(size=spikes.shape) + 0.5 * spikes)
    weight = unit / deviations**2
    res = p.nmf(readings, 3, "hals", seed=1, weight=weight, robust=True)
    np.testing.assert_array_equal(sp.csr_array(p.misc(res)["outliers"]).toarray(), spikes)
    np.testing.assert_allclose(p.fitted(res), W @ H, atol=0.03)
    np.testing.assert_allclose(res.W @ p.project(res, readings, weight=weight), W @ H, atol=0.03)


def relative_readings():
    """Return readings of 12 features on scales from 1 to 300, their truth and their weights."""
    draw = np.random.default_rng(3)
    truth = (draw.gamma(1, 1, (12, 3)) * np.geomspace(1, 300, 12)[:, None]) @ draw.gamma(
        1, 1, (3, 60)
    )
    deviations = 0.1 * truth + 0.3
    return truth + deviations * draw.normal(size=truth.shape), truth, deviations**-2


@pytest.mark.parametrize("row", range(4))
def test_a_robust_fit_finds_a_spike_in_a_feature_of_small_values(row):
    readings, truth, weight = relative_readings()
    readings[row, 5] = 50 * truth[row, 5]
    res = p.nmf(readings, 3, "hals", seed=1, weight=weight, robust=True)
    assert np.argwhere(p.misc(res)["outliers"]).tolist() == [[row, 5]]


@pytest.mark.filterwarnings("ignore:.*still changing")
def test_weighted_semi_fits_features_of_any_scale_as_well_as_the_truth_does():
    readings, truth, weight = relative_readings()
    res = p.nmf(readings, 3, "semi", seed=1, weight=weight)
    assert 2 * p.deviance(res) < (weight * (readings - truth) ** 2).sum()


def test_weighted_semi_solves_each_samples_weighted_least_squares():
    signed = V - V.mean(axis=1, keepdims=True)
    res = p.nmf(signed, 3, "semi", seed=1, weight=Z, sparsity=1)
    roots = np.sqrt(Z)
    best = [
        np.linalg.lstsq(res.W * r[:, None], v * r)[0]
        for v, r in zip(signed.T, roots.T, strict=True)
    ]
    np.testing.assert_allclose(p.project(res, signed, weight=Z).T, best, atol=1e-9)
    np.testing.assert_allclose(res.H.T, best / np.linalg.norm(best, axis=0), atol=0.01)
    slopes = (Z * (p.fitted(res) - signed)) @ res.H.T + 1
    assert np.abs(np.minimum(slopes, res.W)).max() < 0.01


def test_labelled_weights_follow_their_cells_through_a_fit_a_subset_and_a_file(tmp_path):
    frame = pd.DataFrame(V).add_prefix("s").add_prefix("g", axis=0)
    weight = pd.DataFrame(Z, frame.index, frame.columns).iloc[::-1, ::-1]
    p.save(p.nmf(frame, 3, "hals", seed=1, weight=weight), tmp_path / "fit.nmf")
    res = p.load(tmp_path / "fit.nmf")
    errors = Z * (V - p.fitted(res).to_numpy()) ** 2 / 2
    assert p.deviance(res) == pytest.approx(errors.sum())
    assert p.deviance(res[:9, 3:], frame.iloc[:9, 3:]) == pytest.approx(errors[:9, 3:].sum())
    expected = p.project(res, frame, weight=weight)
    for given in weight, Z[::-1]:  # weights without labels are in the order of the new data
        np.testing.assert_allclose(p.project(res, frame[::-1], weight=given), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["hals", "ls-nmf"])
def test_project_asks_for_the_weights_of_new_cells_and_keeps_those_of_features(method):
    with pytest.raises(p.NMFValueError, match="weight=1 to weigh them alike"):
        p.project(p.nmf(V, 3, method, seed=1, weight=Z, maxIter=5), V)
    res, roots = p.nmf(V, 3, method, seed=1, weight=Z[:, 0], maxIter=50), np.sqrt(Z[:, 0])
    expected = [nnls(res.W * roots[:, None], sample * roots)[0] for sample in V.T]
    np.testing.assert_allclose(p.project(res, V).T, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (np.where(np.eye(30, 22, 2), -1, Z), "weight is -1 at row 0, column 2"),
        (np.where(np.eye(30, 22, 2), np.inf, Z), "weight is inf at row 0, column 2"),
        (np.where(np.eye(30, 22, 2), np.nan, Z), "weight is nan at row 0, column 2"),
        (Z.T, "Its shape is 22 x 30"),
        (0, "zero at every known cell"),
    ],
)
def test_weights_that_are_none_are_refused(weight, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.nmf(V, 3, "hals", weight=weight)


def test_a_method_that_takes_no_weights_names_those_that_do():
    with pytest.raises(p.NMFTypeError, match=r"brunet: 'weight'. It goes with .*hals, poisson"):
        p.nmf(V, 3, weight=Z)


def test_ls_nmf_says_when_rs_best_run_is_not_the_best_by_its_own_loss():
    warned, is_worse = [], []
    for seed in range(5):
        with warnings.catch_warnings(record=True, action="always") as caught:
            runs = p.nmf(V, 3, "ls-nmf", seed, weight=Z**3, nrun=8, maxIter=20, options="k")
        chosen, *losses = ((Z**3 * (V - p.fitted(run)) ** 2).sum() for run in [runs, *runs])
        warned.append(any("weights squared" in str(one.message) for one in caught))
        is_worse.append(chosen > min(losses))
    assert any(is_worse)
    assert warned == is_worse
