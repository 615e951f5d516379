"""`graph`: neighbouring samples get like coefficients."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData

import pynmfr as p
from pynmfr.solvers.neighbours import Laplacian
from pynmfr.solvers.smoothness import least_risky
from tests.slides import coefficient_error, grid, slide

# Each method with its arguments, and the variance of the noise that its loss suits.
METHODS = {
    "hals": ({}, lambda f: f**0),
    "poisson": ({}, lambda f: f),
    "negbin": ({"size": 50}, lambda f: f + f * f / 50),
    "beta": ({"beta": 1.5}, lambda f: f**0.5),
}
V, H = slide(side=24, features=60, level=0.6)
GRID = grid(24)
SMALL, SMALL_GRID = slide(side=6, features=20, level=20)[0] + 1, grid(6)
NAMES = [f"spot{j}" for j in range(36)]
ORDER = np.random.default_rng(0).permutation(36)


def laplacian(graph):
    return np.diag(graph.sum(axis=0)) - graph.toarray()


def slopes(method, V, W, H, graph, smoothness, weight):
    """Return the objective's slope in the fitted matrix, and the part of it that is a cost."""
    variance = METHODS[method][1]
    d = weight.mean(axis=1) / variance(V.mean(axis=1))
    of_penalty = smoothness * d[:, None] * (W @ H) @ laplacian(graph)
    scaled = weight / variance(W @ H)
    return scaled * (W @ H - V) + of_penalty, scaled * (W @ H)


def unmet(X, slope, cost):
    return np.abs(np.minimum(slope / cost, X / X.mean())).max()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, "weighted"])
@pytest.mark.parametrize("features", [20, 50])
@pytest.mark.parametrize("method", METHODS)
def test_fit_and_project_reach_a_minimum_of_the_documented_objective(method, features, form):
    V, given = slide(side=6, features=features, level=20)[0] + 1, {"graph": SMALL_GRID}
    weight, x = np.ones(V.shape), V if form == "weighted" else form(V)
    if form == "weighted":
        weight = given["weight"] = np.random.default_rng(0).lognormal(0, 0.5, V.shape)
    res = p.nmf(x, 3, method, seed=1, stop=3000, smoothness=0.5, **given, **METHODS[method][0])
    W = res.W
    slope, cost = slopes(method, V, W, res.H, SMALL_GRID, 0.5, weight)
    assert unmet(W, slope @ res.H.T, cost @ res.H.T) < 1e-3
    for H, tolerance in (res.H, 1e-3), (p.project(res, x, **given), 1e-5):
        slope, cost = slopes(method, V, W, H, SMALL_GRID, 0.5, weight)
        assert unmet(H, W.T @ slope, W.T @ cost) < tolerance


@pytest.mark.parametrize("method", METHODS)
def test_smoothing_halves_the_error_of_smooth_coefficients_under_heavy_noise(method):
    own = {"seed": 1, "tol": 1e-5} | METHODS[method][0]
    plain, smooth = p.nmf(V, 3, method, **own), p.nmf(V, 3, method, graph=GRID, **own)
    assert coefficient_error(smooth.H, H) < coefficient_error(plain.H, H) / 2


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_an_unrelated_or_empty_graph_changes_nothing(method):
    order, plain = np.random.default_rng(1).permutation(576), p.nmf(V, 3, method, seed=1)
    for graph in GRID[order][:, order], 0 * GRID:
        res = p.nmf(V, 3, method, seed=1, graph=graph)
        assert res.parameters["smoothness"] == 0
        assert coefficient_error(res.H, H) < 1.01 * coefficient_error(plain.H, H)


@pytest.mark.parametrize("smoothness", [5, 25])
@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_strong_smoothing_does_not_stall_and_fills_in_a_sample_of_zeros(method, smoothness):
    x = V * (np.arange(576) != 100)
    with pytest.warns(p.NMFWarning, match="all zero"):
        res = p.nmf(x, 3, method, seed=1, graph=GRID, smoothness=smoothness)
    assert coefficient_error(res.H, H) < 0.3
    for found in res.H, p.project(res, x, graph=GRID):
        np.testing.assert_allclose(found[:, 100].sum(), found[:, [99, 101]].sum() / 2, rtol=0.2)


def test_clear_differences_between_neighbours_are_not_taken_for_noise():
    draw = np.random.default_rng(0)
    rough = np.vstack([H[:2], draw.exponential(0.3, (1, 576))])
    clear = draw.poisson(draw.gamma(0.5, 100, (60, 3)) @ rough)
    plain, res = (p.nmf(clear, 3, "hals", seed=1, graph=graph) for graph in (None, GRID))
    assert coefficient_error(res.H, rough) < 1.1 * coefficient_error(plain.H, rough)


def test_the_smoothness_has_nearly_the_least_true_error():
    Z = H.T + np.random.default_rng(0).normal(0, 0.5, H.T.shape)
    values, vectors = np.linalg.eigh(laplacian(GRID))

    def error(smoothness):
        return np.square(vectors / (1 + smoothness * values) @ (vectors.T @ Z) - H.T).sum()

    least = min(map(error, np.geomspace(0.01, 100, 50)))
    assert error(least_risky(Laplacian(GRID), Z, noise=3 * 0.5**2)) < 1.1 * least


def test_the_smoothness_follows_no_unit_seed_or_number_of_threads():
    def found(V, graph=GRID, **arguments):
        return p.nmf(V, 3, "hals", graph=graph, maxIter=1, **arguments).parameters["smoothness"]

    usual = found(V, seed=1)
    assert (
        found(V * 1e-9)
        == found(V, weight=1e6)
        == found(V, weight=np.full(V.shape, 4))
        == found(V, nrun=3, pbackend=2)
        == usual
        > 0
    )
    assert found(V, GRID * 8) == pytest.approx(usual / 8)


def test_giving_the_smoothness_that_was_found_repeats_the_fit():
    res = p.nmf(V, 3, "hals", seed=1, graph=GRID)
    again = p.nmf(V, 3, "hals", seed=1, graph=GRID, smoothness=res.parameters["smoothness"])
    np.testing.assert_array_equal(again.H, res.H)


@pytest.mark.parametrize(
    "arguments",
    [
        {"robust": True},
        {"robust": True, "weight": 9},
        {"l1": 1e-3, "l2": 1e-3},
        {"na_rm": True},
        {"dtype": "float32"},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_smoothing_helps_beside_other_arguments_in_the_fit_and_in_project(method, arguments):
    x, draw = slide(side=24, features=60, level=2)[0], np.random.default_rng(0)
    if "robust" in arguments:
        x[draw.random(x.shape) < 0.002] = 300
    if "na_rm" in arguments:
        x[draw.random(x.shape) < 0.3] = np.nan
    res = p.nmf(x, 3, method, seed=1, tol=1e-5, graph=GRID, **arguments)
    alone = coefficient_error(p.project(res, x), H)
    for smooth in res.H, p.project(res, x, graph=GRID):
        assert coefficient_error(smooth, H) < 0.6 * alone


@pytest.mark.parametrize("method", ["hals", "poisson"])
def test_smoothed_shares_sum_to_one(method):
    shares = H / H.sum(axis=0)
    draw = np.random.default_rng(0)
    x = draw.poisson(draw.gamma(0.5, 2, (60, 3)) @ shares)
    res = p.nmf(x, 3, method, seed=1, graph=GRID, sum_to_one=True)
    alone = coefficient_error(p.project(res, x), shares)
    for smooth in res.H, p.project(res, x, graph=GRID):
        np.testing.assert_allclose(smooth.sum(axis=0), 1)
        assert coefficient_error(smooth, shares) < 0.6 * alone


def test_a_fixed_term_of_the_samples_is_not_smoothed():
    batch = np.random.default_rng(0).integers(0, 2, 576) * 1.0
    x = V + np.outer(np.arange(60) % 2 * 10, batch)
    res = p.nmf("V ~ batch", 3, "hals", data={"V": x, "batch": batch}, seed=1, graph=GRID)
    np.testing.assert_allclose(np.asarray(res.W)[1::2, 3], 10, rtol=0.1)
    np.testing.assert_allclose(np.asarray(p.project(res, x, graph=GRID))[3], batch, atol=0.15)
    assert coefficient_error(np.asarray(res.H)[:3], H) < 0.2


def test_a_graph_pairs_by_label_by_position_or_by_its_key():
    frame = pd.DataFrame(SMALL, columns=NAMES)
    named = pd.DataFrame(SMALL_GRID.toarray(), NAMES, NAMES)
    adata = AnnData(frame.T.rename(columns=str), obsp={"near": sp.csr_matrix(SMALL_GRID)})
    expected = p.nmf(SMALL, 3, "hals", seed=1, graph=SMALL_GRID, smoothness=1)
    for x, graph in [
        (frame, named.iloc[ORDER, ::-1]),
        (SMALL, named.iloc[:, ORDER]),
        (frame, named.to_numpy() + np.eye(36)),
        (adata, "near"),
    ]:
        res = p.nmf(x, 3, "hals", seed=1, graph=graph, smoothness=1)
        np.testing.assert_allclose(res.H, expected.H)
        np.testing.assert_allclose(
            p.project(res, x, graph=graph), p.project(expected, SMALL, graph=SMALL_GRID)
        )


def with_entry(value):
    graph = SMALL_GRID.toarray()
    graph[2, 5] = value
    return graph


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graph": with_entry(1)}, "not symmetric: it is 1 from the sample 'spot2' to 'spot5'"),
        ({"graph": with_entry(-1)}, "-1 between the samples 'spot2' and 'spot5'"),
        ({"graph": sp.csr_array(with_entry(np.inf))}, "inf between"),
        ({"graph": with_entry(np.nan)}, "nan between"),
        ({"graph": np.eye(20)}, "each of the 36 samples. Its shape is 20 x 20"),
        ({"graph": pd.DataFrame(0, NAMES[1:], NAMES[1:])}, "it lacks 'spot0'"),
        ({"graph": "near"}, "only an AnnData has graphs by name"),
        ({"smoothness": 1}, "smoothness= needs graph="),
        ({"graph": SMALL_GRID, "smoothness": -1}, "smoothness must be finite and at least 0"),
    ],
)
def test_a_bad_graph_is_refused_with_its_fault(arguments, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmf(pd.DataFrame(SMALL, columns=NAMES), 2, "hals", **arguments)


def test_a_key_that_obsp_lacks_gets_a_suggestion():
    with pytest.raises(p.NMFValueError, match="Did you mean 'near'"):
        p.nmf(AnnData(SMALL.T, obsp={"near": SMALL_GRID}), 2, "hals", graph="neer")


def test_project_takes_each_sample_alone_without_a_graph():
    res = p.nmf(SMALL, 3, "hals", seed=1, graph=SMALL_GRID, smoothness=1)
    np.testing.assert_allclose(
        p.project(res, SMALL[:, :5]), p.project(res.fit, SMALL[:, :5], "euclidean")
    )


def test_project_refuses_a_graph_if_the_fit_had_none():
    with pytest.raises(p.NMFValueError, match="needs a fit that was given a graph"):
        p.project(p.nmf(SMALL, 3, "hals", seed=1), SMALL, graph=SMALL_GRID)


@pytest.mark.parametrize("options", [None, "k"])
def test_a_saved_fit_keeps_its_graph_and_a_subset_moves_it(options, tmp_path):
    weight = np.random.default_rng(0).random(SMALL.shape)
    res = p.nmf(SMALL, 3, "hals", seed=1, nrun=2, options=options, graph=SMALL_GRID, weight=weight)
    p.save(res, tmp_path / "fit.nmf")
    part = p.load(tmp_path / "fit.nmf")[:, ORDER[:20]]
    kept = np.ix_(ORDER[:20], ORDER[:20])
    np.testing.assert_array_equal(part.parameters["graph"].toarray(), SMALL_GRID.toarray()[kept])
    np.testing.assert_array_equal(part.parameters["weight"], weight[:, ORDER[:20]])
    assert "graph" not in res.T.parameters


def test_advice_names_no_graph_and_no_constraint():
    with pytest.warns(p.NMFWarning, match=r"Lower l1 or the rank\."):
        p.nmf(SMALL, 3, "hals", l1=1e9, maxIter=50, graph=SMALL_GRID, sum_to_one=True)
