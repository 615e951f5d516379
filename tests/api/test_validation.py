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
        ({"method": "semi"}, "missing cells"),
    ],
)
def test_what_cannot_be_validated_is_refused(arguments, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.nmfCrossValidate(X, [1, 2], **arguments)
