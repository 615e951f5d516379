import numpy as np
import pandas as pd
import pytest

import pynmfr as p

CATALOGUE = pd.DataFrame({"a": [30, 10, 0], "b": [2, 500, 900]}, index=["x", "y", "z"])


@pytest.mark.parametrize("n", [1, 3])
def test_a_table_is_resampled_as_by_a_loop_over_its_columns(n):
    p.set_seed(1)
    by_loop = pd.concat([p.rmultinom(n, c.sum(), c) for _, c in CATALOGUE.items()], axis=1)
    p.set_seed(1)
    at_once = p.rmultinom(n, CATALOGUE.sum()[::-1], CATALOGUE)
    np.testing.assert_array_equal(at_once, by_loop)
    assert list(at_once.index) == list(by_loop.index) == ["x", "y", "z"]
    assert list(at_once.columns) == ["a"] * n + ["b"] * n


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_a_matrix_is_sampled_cell_by_cell_as_in_r(form):
    p.set_seed(1)
    assert p.sample(form([[10, 40], [20, 50], [30, 60]])).tolist() == [10, 40, 30, 60, 20, 50]


def test_f14_huge_counts_have_the_variance_of_a_binomial():
    p.set_seed(1)
    assert p.rmultinom(100_000, 2e9, [1, 1])[0].var() == pytest.approx(2e9 / 4, rel=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: p.rmultinom(1, 5, [1, -1]), "at least 0, not -1"),
        (lambda: p.rmultinom(1, 5, [1, np.nan]), "finite"),
        (lambda: p.rmultinom(1, 5, ["a"]), "must hold numbers"),
        (lambda: p.rmultinom(1, 5, [0, 0]), "no positive weight"),
        (lambda: p.sample({"a", "b"}), "a number or a sequence, not set"),
        (lambda: p.rmultinom(1, 5, []), "no positive weight"),
        (lambda: p.rmultinom(1, [5, 5], CATALOGUE * [1, 0]), "Column 'b' of prob"),
        (lambda: p.rmultinom(1, [5, 6], [1, 2]), "a column for each of 2 sizes"),
        (lambda: p.rmultinom(1, pd.Series({"b": 5, "c": 6}), CATALOGUE), "lacks 'a'"),
        (lambda: p.rmultinom(1, 2.5, [1, 2]), "size must be a whole number"),
        (lambda: p.rmultinom(1, 2**31, [1, 2]), "at most"),
        (lambda: p.rmultinom(10**15, 2, [1, 2]), "Draw fewer"),
        (lambda: p.sample(3, 2, prob=[1, 2]), "each of 3 items"),
        (lambda: p.sample(3, 2, prob=[1, 0, 0]), "2 of 1 items of positive prob"),
        (lambda: p.sample(2, 1, True, [0, 0]), "1 of 0 items"),
    ],
)
def test_unusable_weights_and_sizes_are_refused_before_any_draw(call, message):
    before = p.getRNG()
    with pytest.raises(p.NMFError, match=message):
        call()
    np.testing.assert_array_equal(p.getRNG(), before)
