"""Of the factorisations that fit counts equally well, the one whose samples mix the least.

Take a share of component j out of component k, and give every sample that has k that much more of
j: the product is the same. Fits drift that way until W has zeros, since wider components also take
up more noise, and so lose the features that k has in common with j. The sign of it is that j, which
many samples lack, is present wherever k is. This moves that share back, in the spirit of NMF of
minimum volume.
"""

import itertools

import numpy as np

from pynmfr.models.standard import NMFstd

# A sample lacks a component if its share there is below this part of the mean share. One that few
# samples lack is a background, and says nothing by being present.
_LACKING, _FEWEST_LACKING = 0.2, 0.15
# An amount may be short by this many standard deviations of its sample's total. Else one small
# sample, in which noise has hidden j, would stop the move.
_SLACK = 0.3


def narrowed(model: NMFstd) -> NMFstd:
    """Return a model of counts with each free component given back what always comes with it."""
    sums, free = model.w.sum(axis=0), model.free("W")
    units = np.where(sums > 0, sums, 1)
    W, H = model.w / units, model.h * sums[:, None]
    totals = H.sum(axis=0)
    slack, filled = _SLACK * np.sqrt(totals), totals > 0

    def is_often_lacking(j: int) -> bool:
        shares = H[j, filled] / totals[filled]
        lacking = np.count_nonzero(shares < _LACKING * (shares.sum() / len(shares)))
        return bool(lacking / len(shares) >= _FEWEST_LACKING)

    for k, j in itertools.permutations(range(len(H)), 2):
        if not (free[k] and (having := H[k] > 0).any() and is_often_lacking(j)):
            continue
        moved = 1 / (H[k, having] / (H[j] + slack)[having]).max()
        W[:, k] = (W[:, k] + moved * W[:, j]) / (1 + moved)
        H[j], H[k] = np.maximum(H[j] - moved * H[k], 0), H[k] * (1 + moved)
    return model.with_factors(np.where(free, W * units, model.w), H / units[:, None])
