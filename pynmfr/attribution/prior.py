"""What the other samples say of each sample: which components it is likely to hold, and how much.

Each sample counts by its `worth` in independent samples, so a misfit that all of them share is
evidence only once. A sample's own prior leaves out one whole sample like it.
"""

from typing import NamedTuple

import numpy as np

from pynmfr.common.types import Flags, Floats

# Before any sample is seen, each is expected to hold this many components: Jiang's simulated
# tumours have 3.8 of indels and 4.5 of substitutions. If their shares are uniform on the simplex,
# each is Beta(1, number - 1), whose median is the usual share.
_USUAL_NUMBER = 4
_USUAL_SHARE = 1 - 0.5 ** (1 / (_USUAL_NUMBER - 1))
# That expectation weighs as much as this many samples. It is below 1 since most components of a
# catalogue are in hardly any sample of a cohort, and the others in many. Measured on simulated
# cohorts of ten signatures: at 1, F1 is up to 0.004 lower.
_PRIOR_SAMPLES = 0.3
# Small probabilities add up by chance, so m samples with a component are believed by the share
# m / (m + this). Measured on real tumours: at 1, there are twice the false calls.
_DOUBTED_SAMPLES = 2.0


class Prior(NamedTuple):
    """Components by samples."""

    odds: Floats  # that the component is present
    share: Floats  # the median of its share if so


def _usual_prevalence(rank: int) -> float:
    return min(_USUAL_NUMBER / rank, 0.5)


def _at_least_even(odds: Floats, required: Flags) -> Floats:
    return np.maximum(odds, required[:, None])


def first_prior(count: int, required: Flags) -> Prior:
    """Return that of `count` samples with no company. A `required` component has even odds."""
    usual, ones = _usual_prevalence(len(required)), np.ones((len(required), count))
    return Prior(_at_least_even(ones * usual / (1 - usual), required), ones * _USUAL_SHARE)


def log_share(shares: Floats) -> Floats:
    """Return the logarithm of each share over the usual one, or 0 where the component is absent."""
    return np.asarray(np.log(shares / _USUAL_SHARE, np.zeros(shares.shape), where=shares > 0))


def learnt_prior(
    probability: Floats, log_shares: Floats, worth: Floats, depth: Floats, required: Flags
) -> Prior:
    """Return it from the means, over each sample's draws, of presence and of `log_share`.

    Under a beta prior of weight a, the odds are ``(present + a * usual) / (absent + a * (1 -
    usual))``. The second part is for a component that no other sample has shown. No shared misfit
    hides such a one, but few counts do. So there a sample counts by its `depth`, in counts for each
    feature: half at a depth of 1, and in full at many.
    """

    def of_others(values: Floats, weights: Floats) -> Floats:
        return np.asarray((values * weights).sum(axis=1, keepdims=True) - values).clip(0)

    usual = _usual_prevalence(len(required))
    for_it, against = _PRIOR_SAMPLES * usual, _PRIOR_SAMPLES * (1 - usual)
    present, absent = of_others(probability, worth), of_others(1 - probability, worth)
    belief = present / (present + _DOUBTED_SAMPLES)
    odds = belief * present / (absent + against)
    odds += for_it / (of_others(1 - probability, depth / (1 + depth)) + against)
    # Never below the usual: a small share that recurs is just what a shared misfit looks like.
    share = _USUAL_SHARE * np.exp(of_others(log_shares, worth) / (present + _DOUBTED_SAMPLES))
    return Prior(_at_least_even(odds, required), share.clip(max=1))
