"""A component as a mixture of a few known ones, or as something new.

Three columns of a large catalogue add up to something near almost any component, above all a flat
one. So a mixture is judged by what it explains beyond a flat profile, and pays for each part.

The constants were chosen on every other signature of COSMIC 3.4, and on components extracted from
the substitutions that Liu et al. (2022) simulated.
"""

from collections.abc import Iterator

import numpy as np

from pynmfr.common.types import Floats, Integers

# A further part must divide the misfit by this. For a signature that is taken out of the catalogue,
# the best second part gains less than that by chance in 9 cases of 10.
_PRICE_OF_A_PART = 1.75
# Above this misfit, times the price of its parts, a component is new. Of 44 extracted signatures it
# calls 2 new, and names 4 after others once their own is taken out of the catalogue.
_MOST_MISFIT = 0.4
# A misfit too small to be worth explaining: about the noise of 5,000 counts in 96 features.
_SLACK = 0.02
_KEPT = 100  # the mixtures of each size from which those of the next size are built


def _best_of_each_size(x: Floats, known: Floats) -> Iterator[tuple[Integers, Floats]]:
    """Yield the columns and the amounts of the best least-squares mixture of 1, 2, ... parts."""
    count, products, gram = known.shape[1], known.T @ x, known.T @ known
    gram += np.diag(1e-12 * gram.diagonal() + 1e-100)  # columns may repeat, or be all zero
    sets = np.zeros((1, 0), np.int64)
    while len(sets):
        sets = np.column_stack([sets.repeat(count, axis=0), np.tile(np.arange(count), len(sets))])
        sets = sets[(sets[:, :-1] != sets[:, -1:]).all(axis=1)]
        grams = gram[sets[:, :, None], sets[:, None, :]]
        amounts = np.linalg.solve(grams, products[sets][..., None])[..., 0]
        is_mixture = (amounts > 0).all(axis=1)
        sets, amounts = sets[is_mixture], amounts[is_mixture]
        best = np.argsort(-(amounts * products[sets]).sum(axis=1), kind="stable")[:_KEPT]
        if len(best):
            yield sets[best[0]], amounts[best[0]]
        sets = np.unique(np.sort(sets[best]), axis=0)


def best_mixture(x: Floats, known: Floats, most: int) -> tuple[Floats, bool]:
    """Return the amount of each known column in the best mixture, and whether `x` is new.

    Errors are weighed as those of counts are, so that one tall peak does not decide alone. The mean
    is added to each variance, since the small entries of a fitted component are not that exact.
    """
    weights = (np.abs(x) + np.abs(x).mean()) ** -0.5
    x, known = x * weights, known * weights[:, None]
    flat = weights * (weights @ x) / (weights @ weights)
    to_explain = np.sum((x - flat) ** 2) + _SLACK * (x @ x)
    best, least = np.zeros(known.shape[1]), np.inf
    # As many parts as there are features would fit anything.
    sizes = range(1, min(most, max(len(x) - 1, 1)) + 1)
    for size, (parts, amounts) in zip(sizes, _best_of_each_size(x, known), strict=False):
        misfit = np.sum((x - known[:, parts] @ amounts) ** 2) / to_explain
        price = _PRICE_OF_A_PART ** (size - 1)
        if (cost := (misfit + _SLACK) * price) < least:
            best, least = np.bincount(parts, amounts, len(best)).astype(float), cost
        if _SLACK * price * _PRICE_OF_A_PART >= least:  # not even a perfect fit could pay for more
            break
    return best, bool(least > _MOST_MISFIT)
