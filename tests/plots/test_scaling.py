import numpy as np
import pytest
from matplotlib.figure import Figure

import pynmfr as p

STEPS = np.arange(38.0)
Z_SCORES = (STEPS - STEPS.mean()) / STEPS.std(ddof=1)
CONSTANT = {
    "exactly": np.full(38, np.log2(20)),
    "zero": np.zeros(38),
    "but for rounding": (STEPS + 1) * 0.1 / (STEPS + 1),
    "where it is known": np.r_[np.nan, np.full(37, -0.1)],
}


def shown(rows, scale):
    by_row = scale in ("row", "r1")
    x = np.array(rows) if by_row else np.array(rows).T
    values = p.aheatmap(x, scale=scale, Rowv=None, Colv=None, figure=Figure()).values
    return values if by_row else values.T


@pytest.mark.parametrize("scale", ["row", "column"])
def test_only_rows_and_columns_that_vary_have_z_scores(scale):
    assert np.ptp(CONSTANT["but for rounding"]) > 0
    varying = [STEPS, 2.0**40 + STEPS, STEPS * 1e200, STEPS * 1e-200]
    values = shown([*varying, *CONSTANT.values()], scale)
    np.testing.assert_allclose(values[:4], [Z_SCORES] * 4, 1e-12)
    assert np.isnan(values[4:]).all()


def test_a_constant_matrix_is_drawn_blank():
    assert np.isnan(shown([CONSTANT["exactly"]] * 2, "row")).all()


@pytest.mark.parametrize("scale", ["r1", "c1"])
def test_a_row_or_column_that_sums_to_zero_has_no_shares(scale):
    values = shown([[1, 1, 2], [0, 0, 0], [1, -1, 0], [0.1, 0.2, -0.3]], scale)
    assert values[0].tolist() == [0.25, 0.25, 0.5]
    assert np.isnan(values[1:]).all()


def test_a_constant_profile_has_no_correlation():
    for profile in CONSTANT["exactly"], CONSTANT["but for rounding"]:
        assert np.isnan(p.profcor([STEPS], [profile])).all()
        assert "R² = nan" in p.profplot([STEPS], [profile], figure=Figure()).axes[0].get_title()
