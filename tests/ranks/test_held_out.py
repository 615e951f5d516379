import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import X, planted


@pytest.mark.parametrize("method", ["hals", "lee", "poisson"])
@pytest.mark.parametrize("rank", [2, 4])
def test_a_planted_rank_is_recovered(method, rank):
    V = planted(90, 60, rank, noise=0.1)[0]
    V = np.random.default_rng(0).poisson(20 * V) if method == "poisson" else V * 5
    found = p.nmfCrossValidate(V, range(1, 8), method, seed=1)
    assert found.best == rank
    assert found.measures["train"].is_monotonic_decreasing


def test_pure_noise_is_tested_at_its_variance():
    V = np.random.default_rng(0).normal(10, 2, (200, 100))
    assert p.nmfCrossValidate(V, 1, seed=1).measures["test"][0] == pytest.approx(4, rel=0.05)


def test_sparse_and_dense_agree_with_cells_already_missing():
    V = planted(50, 40, 2)[0].round()
    V[::7, ::3] = np.nan
    sparse, dense = (
        p.nmfCrossValidate(f(V), [1, 2], seed=1, na_rm=True) for f in (sp.csr_array, np.array)
    )
    pd.testing.assert_frame_equal(sparse.errors, dense.errors)
    assert dense.errors.notna().all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"holdout": 0}, "no cell to test"),
        ({"holdout": 2}, "holdout must"),
        ({"method": "snmf/r"}, "missing cells"),
    ],
)
def test_what_cannot_be_validated_is_refused(arguments, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.nmfCrossValidate(X, [1, 2], **arguments)


@pytest.mark.parametrize("call", [p.nmfCrossValidate, p.nmfExtract, p.nmfEstimateRank])
@pytest.mark.parametrize("ranks", ["3", np.ones((len(X), 2))])
def test_text_or_a_factor_is_not_taken_for_ranks(call, ranks):
    with pytest.raises(p.NMFTypeError, match="rank must be a whole number"):
        call(X, ranks)


@pytest.mark.parametrize(("size", "metric"), [(5, "negative binomial"), (1e9, "KL")])
def test_counts_of_very_different_totals_are_judged_by_their_likelihood(size, metric):
    draw = np.random.default_rng(0)
    totals = draw.lognormal(6, 1.5, 60)
    mean = draw.dirichlet(np.full(50, 0.3), 4).T @ draw.dirichlet(np.full(4, 0.4), 60).T * totals
    V = draw.negative_binomial(size, size / (size + mean))
    found = [p.nmfCrossValidate(V, range(3, 6), seed=seed, repeats=2) for seed in (1, 2)]
    assert [(each.best, each.metric) for each in found] == [(4, metric)] * 2


def test_a_few_spikes_do_not_carry_the_error():
    V = np.random.default_rng(0).normal(10, 2, (300, 200))
    V.flat[::401] += 60  # they would treble the squared error
    assert p.nmfCrossValidate(V, 1, seed=1).measures["test"][0] == pytest.approx(4, rel=0.15)


def test_the_few_cells_that_are_not_zero_are_not_taken_for_spikes():
    V = sp.block_diag([np.ones((10, 10))] * 3 + [sp.csr_array((200, 200))]).tocsr()
    assert p.nmfCrossValidate(V * 1.5, [1, 3], seed=1, repeats=20).best == 3


def test_the_standard_error_is_the_spread_over_new_data():
    draw, population = np.random.default_rng(0), 5 + 5 * planted(40, 1500, 2, noise=0.1)[0]
    tables = [
        p.nmfCrossValidate(V, [1, 2], seed=1, repeats=1).measures
        for V in np.split(draw.permutation(population, axis=1), 25, axis=1)
    ]
    spread = np.std([table["test"][0] - table["test"][1] for table in tables])
    assert np.mean([table["test.se"][0] for table in tables]) == pytest.approx(spread, rel=0.5)


def test_the_standard_error_takes_in_fits_that_end_in_other_optima():
    def by_chance_merged(model, target):  # no step can part two components that are the same
        model.W, model.H = (1, 1) if p.runif(1)[0] < 0.5 else (p.rmatrix(40, model.shape[2]), 1)
        return model

    V, start = planted(40, 400, 2, noise=0.1)[0], p.NMFSeed("merged", by_chance_merged)
    found = p.nmfCrossValidate(V, [1, 2], "lee", seed=start, rng=1, repeats=8, maxIter=100)
    gains = found.errors.pivot(index="repeat", columns="rank", values="test").diff(axis=1)[2]
    assert gains.abs().min() < 0.1 * gains.abs().max()
    assert found.standard_errors(2)[1] == pytest.approx(gains.sem(), rel=0.2)


@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("scale", [1, 0.37], ids=["counts", "amounts"])
def test_copies_of_samples_change_neither_the_rank_nor_the_error(form, scale):
    V = scale * np.random.default_rng(0).poisson(20 * planted(200, 12, 2, noise=0)[0])
    once, often = (p.nmfCrossValidate(form(x), [2, 6], seed=1) for x in (V, np.tile(V, 4)))
    assert often.best == 2
    np.testing.assert_allclose(
        often.measures.loc[0, "train":"test"], once.measures.loc[0, "train":"test"], rtol=0.2
    )
