import numpy as np
import pandas as pd
import pytest

import pynmfr as p
from pynmfr.ranks.extraction import recommended


def validation(errors):
    """Ranks from 1, whose differences all have the standard error 1."""
    ranks = range(1, len(errors) + 1)
    table = pd.DataFrame({"rank": ranks, "repeat": 1, "train": 0.0, "test": errors})
    return p.CrossValidation(table, "mse", pd.DataFrame(np.eye(len(ranks)) / 2, ranks, ranks))


def test_the_best_of_a_cross_validation_is_the_lowest_within_a_standard_error():
    found = validation([20, 11.1, 10.9, 10, 10.5])
    assert found.best == 3
    np.testing.assert_allclose(found.measures["test.se"], [1, 1, 1, 0, 1])


def test_without_standard_errors_the_least_error_is_best():
    assert p.CrossValidation(validation([20, 10.1, 10]).errors, "mse").best == 3


@pytest.mark.parametrize(
    ("errors", "stable", "best", "source", "note"),
    [
        ([20, 15, 10, 10.5], [1, 2, 3, 4], 3, 3, "No rank is clearly best: 3, 4"),
        ([20, 15, 10, 16], [1, 2, 2, 1], 2, 2, "but have unstable components: 3."),
        ([20, 15, 10, 16], [1, 2, 2, 3], 3, 4, "the 3 stable components of rank 4"),
        ([20, 10, 15], [0, 0, 0], 2, 2, "Rank 2 predicts best, but has unstable"),
        ([20, 19.2, 21], [1, 2, 3], 1, 1, "no structure"),
    ],
)
def test_a_doubtful_choice_says_why(errors, stable, best, source, note):
    *chosen, (said,) = recommended(validation(errors), dict(enumerate(stable, 1)), 1)
    assert chosen == [best, source]
    assert note in said


def test_components_that_recur_on_other_samples_need_only_not_raise_the_error():
    errors, stable = validation([20, 10, 10.5, 14, 10.5]), {k: k for k in range(1, 6)}
    assert recommended(errors, stable, 1, allows_ties=True)[:2] == (3, 3)
