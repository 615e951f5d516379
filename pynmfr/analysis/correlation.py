"""Correlations between the columns of two matrices."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats

# Values that differ by less than this share of their size differ by rounding alone.
ROUNDING = 16 * np.finfo(float).eps


def in_fast_layout(values: Floats) -> Floats:
    """Make the longer side contiguous: NumPy's sums are slow over many short runs of memory."""
    return np.asarray(values, order="F" if len(values) > values.shape[1] else "C")


def spread(lowest: Floats, highest: Floats) -> Floats:
    """Return the width of each range, or NaN for values that are constant but for rounding."""
    width = highest - lowest
    return np.where(width > ROUNDING * np.maximum(np.abs(lowest), np.abs(highest)), width, np.nan)


def deviations(values: Floats) -> Floats:
    """Centre each column, on a scale whose squares cannot overflow. A constant one is NaN."""
    centred: Floats = values - values.mean(axis=0)
    centred /= spread(values.min(axis=0), values.max(axis=0))
    return centred


def correlations(left: Floats, right: Floats, method: Any = "pearson") -> Floats:
    """Correlate each column of `left` with each of `right`, over the rows where both are known."""
    is_complete = len(left) and np.isfinite(left).all() and np.isfinite(right).all()
    if method == "kendall" or not is_complete:
        both, width = pd.DataFrame(np.hstack([left, right])), left.shape[1]
        return both.corr(method).to_numpy()[:width, width:].copy()
    if method == "spearman":
        left, right = (pd.DataFrame(side).rank().to_numpy() for side in (left, right))
    a, b = deviations(in_fast_layout(left)), deviations(in_fast_layout(right))
    products: Floats = a.T @ b
    products /= np.sqrt(np.outer(np.einsum("ij,ij->j", a, a), np.einsum("ij,ij->j", b, b)))
    return np.clip(products, -1, 1, out=products)


def agreement(x: Floats, y: Floats) -> dict[str, float]:
    """Give the line that fits `y` to `x`, and Pearson's test of their correlation.

    `confint` is half the width of the 95% interval of R squared, by the large-sample standard error
    that R's `profplot` uses.
    """
    from scipy.special import betainc, ndtri  # slow to import

    n, rho = len(x), correlations(x[:, None], y[:, None])[0, 0]
    with np.errstate(all="ignore"):
        slope = rho * np.ptp(y) / np.ptp(x) * np.std(y / np.ptp(y)) / np.std(x / np.ptp(x))
        error = 2 * abs(rho) * (1 - rho**2) * (n - 2) / np.sqrt((n**2 - 1) * (n + 3))
    return {
        "intercept": y.mean() - slope * x.mean(),
        "alpha": slope,
        "rho": rho,
        "p.value": betainc(n / 2 - 1, 0.5, 1 - rho**2),
        "Rsq": rho**2,
        "confint": ndtri(0.975) * error,
    }
