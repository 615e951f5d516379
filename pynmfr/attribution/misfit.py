"""How far the counts are from their fit, and how much of that the samples share.

A catalogue is never quite the cohort's, so the same misfit recurs in many samples. Their evidence
is then not independent: by the design effect of Kish, a sample whose residuals have correlations
with all the samples that add up to d is worth 1 / d of an independent one.
"""

from typing import NamedTuple

import numpy as np

from pynmfr.attribution.samples import Samples
from pynmfr.common.types import Flags, Floats
from pynmfr.kernels.jumps import STRAY

# The sizes that a sample's negative binomial may have. The last is as good as Poisson's.
_SIZES = 2.0 ** np.array([*range(-1, 13), 14, 17, 27])
# A sample is unexplained if its misfit, 1 / sqrt(size) of each count, is over twice that of the
# best quarter of the cohort, and over a tenth. Or if its cosine is below 0.9, which against COSMIC
# is so of 0.2% of PCAWG's tumours of over 1,000 mutations.
_WORSE, _LEAST_MISFIT, _LEAST_COSINE = 2, 0.1, 0.9


class Misfit(NamedTuple):
    """For each sample, what a fit leaves unexplained."""

    chances: Floats  # the probability of each size, by samples
    size: Floats  # of the negative binomial, whose variance is mean + mean**2 / size
    copies: Floats  # the sum of its residuals' correlations with those of all, itself included

    @property
    def worth(self) -> Floats:
        """In independent samples."""
        return np.asarray(1 / self.copies.clip(1))

    @property
    def shared_variance(self) -> float:
        """That part of ``1 / size`` which the typical sample has in common with the others."""
        correlations = (self.copies.clip(1) - 1) / max(len(self.copies) - 1, 1)
        return float(np.median(correlations / self.size))


def _directions(counts: Floats, fitted: Floats, size: Floats) -> Floats:
    """Return each sample's standardised residuals, scaled to a length of 1."""
    fitted = fitted + STRAY / fitted.shape[1]
    residuals = (counts - fitted) / np.sqrt(fitted * (1 + fitted / size[:, None]))
    # Counting noise gives a length of sqrt(features), so one below 1 is an exact fit.
    return np.asarray(residuals / np.linalg.norm(residuals, axis=1, keepdims=True).clip(1))


class Residuals:
    """Measures the misfit of some samples."""

    def __init__(self, samples: Samples) -> None:
        from scipy.special import gammaln  # slow to import

        self.samples, V = samples, samples.V
        counts, places = np.unique(V.data, return_inverse=True)
        # Those terms of each sample's log-likelihood at each size that no fit changes.
        terms = (gammaln(counts + size) - gammaln(size) - counts * np.log(size) for size in _SIZES)
        self._constants = np.array([np.add.reduceat(term[places], V.indptr[:-1]) for term in terms])

    def _likelihoods(self, span: slice, counts: Floats, fitted: Floats) -> Floats:
        """Return those of each size for each sample, whose highest is 1."""
        terms = fitted / _SIZES[:, None, None]
        np.log1p(terms, out=terms)
        logs = self._constants[:, span] - np.einsum("ic,sic->si", counts, terms)
        logs -= _SIZES[:, None] * np.einsum("sic->si", terms)
        return np.asarray(np.exp(logs - logs.max(axis=0)))

    def misfit(self, H: Floats, before: Misfit | None = None) -> Misfit:
        """Measure it at H. The prior of a sample's size is what the other samples had `before`."""
        chances, size = np.full(self._constants.shape, 1 / len(_SIZES)), np.empty(H.shape[1])
        if before is not None:
            chances += (before.chances.sum(axis=1, keepdims=True) - before.chances).clip(0)
        directions = np.empty(self.samples.V.shape)
        for span, counts, fitted in self.samples.beside_fit(H):
            chances[:, span] *= self._likelihoods(span, counts, fitted)
            chances[:, span] /= chances[:, span].sum(axis=0)
            size[span] = 1 / (chances[:, span] / _SIZES[:, None]).sum(axis=0)
            directions[span] = _directions(counts, fitted, size[span])
        return Misfit(chances, size, np.einsum("ic,c->i", directions, directions.sum(axis=0)))

    def _is_far(self, counts: Floats, fitted: Floats) -> Flags:
        """Tell whether the cosine is too low, by three deviations of the noise of counting."""
        total = fitted.sum(axis=1)
        of_counting = total + 3 * np.sqrt(total + 2 * (fitted**2).sum(axis=1))
        excess = ((counts - fitted) ** 2).sum(axis=1) - of_counting
        return np.asarray(excess > (1 - _LEAST_COSINE**2) * (counts**2).sum(axis=1))

    def unexplained(self, H: Floats, misfit: Misfit) -> Flags:
        """Mark the samples that fit badly, or whose own counts rule out the cohort's usual size.

        That takes a likelihood ratio of 20 for each sample, so that a cohort seldom has a false
        mark: by Markov's inequality, a wrong size reaches a ratio of r with a chance of 1 / r.
        """
        usual = np.quantile(misfit.size, 0.75)
        likelihoods = np.hstack([self._likelihoods(*part) for part in self.samples.beside_fit(H)])
        is_worse = _SIZES[likelihoods.argmax(axis=0)] < min(usual / _WORSE**2, _LEAST_MISFIT**-2)
        of_usual = likelihoods[np.abs(np.log(_SIZES / usual)).argmin()]
        is_far = [self._is_far(counts, fitted) for _, counts, fitted in self.samples.beside_fit(H)]
        return np.asarray(is_worse & (of_usual < 0.05 / len(of_usual)) | np.concatenate(is_far))
