"""Twins: components so alike that a sample's counts cannot tell which of them it holds.

A chain seldom passes from one to another, so they need an even start. And they split their
probability, so that none may be likely though the sample surely holds one.
"""

from collections.abc import Iterator

import numpy as np

from pynmfr.attribution.samples import Samples
from pynmfr.common.types import Flags, Floats
from pynmfr.kernels.jumps import STRAY


def exchanged(samples: Samples, H: Floats, count: int) -> Iterator[Floats]:
    """Yield `count` versions of H in which each amount goes to a twin at random, or stays.

    Moving an amount x from a to b costs a log-likelihood of about ``2x * sum((√a - √b)²)`` at most.
    The cost less Gumbel noise is lowest for each component in proportion to its likelihood.
    """
    roots = np.sqrt(samples.W)
    costs = (4 - 4 * (roots.T @ roots)).clip(0)
    np.fill_diagonal(costs, 0)
    for noise in np.random.default_rng(1).gumbel(size=(count, len(H))):
        moved = np.zeros(H.shape)
        for span in samples.spans(samples.rank):
            components, holders = H[:, span].nonzero()
            amounts = H[:, span][components, holders]
            twins = (amounts[:, None] * costs[components] - noise).argmin(axis=1)
            np.add.at(moved[:, span], (twins, holders), amounts)
        yield moved


def _log_likelihoods(samples: Samples, H: Floats, size: Floats) -> Floats:
    """Return each sample's, but for a constant."""
    logs = np.empty(samples.count)
    for span, counts, fitted in samples.beside_fit(H):
        fitted += STRAY / fitted.shape[1]
        own = size[span, None]
        logs[span] = (counts * np.log(fitted) - (counts + own) * np.log1p(fitted / own)).sum(axis=1)
    return logs


def _most_missed(samples: Samples, H: Floats, left_out: Floats) -> Flags:
    """Mark for each sample the amount, of those `left_out` of H, that would help its fit most."""
    gains = np.empty(H.shape)
    for span, counts, fitted in samples.beside_fit(H):
        slopes = counts / (fitted + STRAY / fitted.shape[1]) - 1
        gains[:, span] = left_out[:, span] * np.einsum("ic,ck->ki", slopes, samples.W)
    return np.asarray((gains == gains.max(axis=0)) & (gains > 0))


def completed(samples: Samples, chosen: Flags, mean: Floats, size: Floats) -> Floats:
    """Fit the chosen components, and such others of the draws' `mean` as they cannot do without.

    The price of one is that of the extended BIC (Chen and Chen 2008, Biometrika 95, 759-771), for
    a choice among all components of all samples.
    """
    price = np.log(chosen.size) + np.log1p(samples.totals) / 2
    H = samples.likeliest(chosen)
    while True:
        more = chosen | _most_missed(samples, H, mean * ~chosen)
        wider = samples.likeliest(more)
        pays = _log_likelihoods(samples, wider, size) - _log_likelihoods(samples, H, size) > price
        if not pays.any():
            return H
        chosen, H = np.where(pays, more, chosen), np.where(pays, wider, H)
