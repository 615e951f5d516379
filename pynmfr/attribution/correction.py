"""The cohort's own version of each component.

Without it, other components would be called to make up for the catalogue's error in every sample.
Each cell of W has a factor, under a gamma prior with a mean of 1. Its variance follows the misfit
that the samples share, so a catalogue that is right stays as it is.
"""

import numpy as np

from pynmfr.attribution.misfit import Misfit
from pynmfr.attribution.samples import Samples
from pynmfr.common.types import Floats
from pynmfr.kernels.jumps import STRAY

# The variance of a factor over that of the shared misfit. A count averages the errors of about
# three components. And the fit hides most of what is left, since errors are smooth as components
# are: in 11 cohorts of PCAWG, their variance along absent signatures is 2.8 to 4.4 times that at
# one feature. Half of this gives real tumours about the same calls.
_UNSEEN = 10


def corrected(samples: Samples, own: Samples, H: Floats, misfit: Misfit) -> Samples:
    """Take a step of expectation maximisation from the `own` version so far, and return the next.

    With a prior of shape a, a factor is ``(a + observed) / (a + expected)``, in counts that are
    weighted for their dispersion.
    """
    if not (variance := _UNSEEN * misfit.shared_variance):
        return samples
    observed, expected = np.zeros((2, *samples.W.shape))
    for span, counts, fitted in own.beside_fit(H):
        weights = 1 / (1 + fitted / misfit.size[span, None])
        ratios = counts / (fitted + STRAY / fitted.shape[1])
        observed += own.W * own.summed(H, span, weights * ratios)
        expected += samples.W * own.summed(H, span, weights)
    W = samples.W * (1 + variance * observed) / (1 + variance * expected)
    return samples.with_basis(W / W.sum(axis=0))
