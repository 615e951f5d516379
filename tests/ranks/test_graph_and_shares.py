"""A graph and shares in the objective, in cross-validation and in extraction."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import pynmfr as p
from tests.slides import coefficient_error, grid, slide

V, H = slide(side=20, features=60, level=1.5)
GRID = grid(20)


def test_the_objective_has_the_penalty_of_the_graph_in_any_order_of_the_samples():
    frame = pd.DataFrame(V).add_prefix("spot")
    res = p.nmf(frame, 3, "poisson", seed=1, maxIter=50, graph=GRID, smoothness=2)
    F, (j, k) = np.asarray(res.fitted()), GRID.nonzero()
    penalty = 2 / 2 * (np.square(F[:, j] - F[:, k]).sum(axis=1) / V.mean(axis=1)).sum() / 2
    expected = pytest.approx(p.deviance(res, frame, "KL") + penalty)
    assert p.deviance(res) == expected
    assert p.deviance(res, frame.sample(frac=1, axis=1, random_state=0)) == expected


def test_a_graph_lowers_the_held_out_error():
    adata = AnnData(V.T, obsp={"near": GRID})
    plain, smooth = (
        p.nmfCrossValidate(adata, [3], "hals", seed=1, repeats=1, graph=graph)
        for graph in (None, "near")
    )
    assert smooth.test[3] < plain.test[3]


def test_extraction_with_a_graph_finds_the_rank_and_smooth_coefficients():
    found = p.nmfExtract(AnnData(V.T, obsp={"near": GRID}), [2, 3, 4], nrun=4, seed=1, graph="near")
    plain = p.nmfExtract(V, [3], nrun=4, seed=1)
    assert found.best == 3
    assert coefficient_error(p.coef(found), H) < 0.6 * coefficient_error(p.coef(plain), H)


def test_extraction_keeps_shares():
    draw, shares = np.random.default_rng(0), H / H.sum(axis=0)
    mixed = draw.poisson(draw.gamma(0.3, 100, (60, 3)) @ shares)
    found = p.nmfExtract(mixed, [2, 3, 4], nrun=4, seed=1, sum_to_one=True)
    assert found.best == 3
    np.testing.assert_allclose(p.coef(found).sum(axis=0), 1)
    assert coefficient_error(p.coef(found), shares) < 0.1
