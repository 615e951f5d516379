"""Which components of several fits are the same one. Each fit is a matrix with one in each row."""

from collections.abc import Sequence

import numpy as np

from pynmfr.common.types import Floats, Integers

ABSENT = -1  # the position of a component in a fit that does not have it
_MOST_ROUNDS = 20  # a guard, since pairings by cosine and medians by cell could cycle
# Two components are alike within this share of the usual distance between those of one fit. A
# fixed cosine would not do, since components may share a baseline, and then all be similar.
_ALIKE = 0.5
# A run's component is outlying if its cosine distance from the median exceeds both this many times
# the median distance, and this least one. Normal noise in ten directions gives χ² distances, of
# which 0.2% are beyond three medians. Within the least one, runs agree at a cosine of 0.98.
_FAR, _LEAST_FAR = 3.0, 0.02


def unit_rows(values: Floats, order: int = 2) -> Floats:
    """Scale each row to a length of 1 or, with order 1, to a sum of 1."""
    sizes = np.linalg.norm(values, order, axis=-1, keepdims=True)
    return values / np.where(sizes > 0, sizes, 1)


def members(fits: Sequence[Floats], positions: Integers) -> Floats:
    """Collect one component from the fits that have it, each scaled to sum to 1."""
    chosen = [own[at] for own, at in zip(fits, positions, strict=True) if at != ABSENT]
    return unit_rows(np.array(chosen), 1)


def median(rows: Floats) -> Floats:
    """Sorting is vectorised, and several times as fast as the selection in `np.median`."""
    ordered, count = np.sort(rows, axis=0), len(rows)
    middle: Floats = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    return middle


def reaches(own: Floats) -> Floats:
    """Return the cosine distance within which another component is like each of a fit's own.

    For component k that is ``_ALIKE * median(1 - cos(k, j))``, over the fit's other components j.
    """
    if len(own) == 1:
        return np.array([_ALIKE])
    to_others = np.sort(1 - own @ own.T, axis=1)[:, 1:]
    return _ALIKE * median(to_others.T)


def matched(fits: Sequence[Floats], centres: Floats, only_alike: bool) -> Integers:
    """Pair each fit's components one to one with the centres, and move those to the medians.

    The components must have length 1. Return their positions, fits by centres, once nothing moves.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    limits = [reaches(own) if only_alike else np.inf for own in fits]
    centres, matches = unit_rows(centres), np.zeros(0, np.int64)
    for _ in range(_MOST_ROUNDS):
        previous, matches = matches, np.full((len(fits), len(centres)), ABSENT)
        for i, (own, limit) in enumerate(zip(fits, limits, strict=True)):
            distances = 1 - centres @ own.T
            # Pairs beyond the limit all cost the same, so that none displaces a real match.
            costs = np.minimum(distances / np.maximum(limit, 1e-9), 1) if only_alike else distances
            which, positions = linear_sum_assignment(costs)
            alike = (distances <= limit + 1e-9)[which, positions]
            matches[i, which[alike]] = positions[alike]
        if np.array_equal(matches, previous):
            break
        for k in np.flatnonzero((matches != ABSENT).any(axis=0)):
            centres[k] = unit_rows(median(members(fits, matches[:, k])))
    return matches


def without_outliers(fits: Sequence[Floats], matches: Integers) -> Integers:
    """Mark as absent the matches that lie far from the median. At least half of each stay."""
    kept = matches.copy()
    for k, positions in enumerate(matches.T):
        group = members(fits, positions)
        distances = 1 - unit_rows(group) @ unit_rows(median(group))
        far = distances > max(_FAR * np.median(distances), _LEAST_FAR)
        kept[np.flatnonzero(positions != ABSENT)[far], k] = ABSENT
    return kept


def recurring(fits: Sequence[Floats], fewest: int, most: int | None) -> Floats:
    """Pick the component that the other fits repeat best, set its repeats aside, and go on.

    Each needs to be in the `fewest` fits. The components must have length 1.
    """
    pool, limits = np.vstack(fits), np.concatenate([reaches(own) for own in fits])
    starts = np.cumsum([0, *map(len, fits)])
    likeness = np.maximum(1 - (1 - pool @ pool.T) / np.maximum(limits, 1e-9), 0)
    likeness[:, ~pool.any(axis=1)] = 0  # a component that has died is like no other
    chosen: list[int] = []
    while len(chosen) != most:
        by_fit = np.maximum.reduceat(likeness, starts[:-1], axis=1)
        scores = by_fit.sum(axis=1) * ((by_fit > 0).sum(axis=1) >= fewest)
        if not scores.any():
            break
        chosen.append(first := int(scores.argmax()))
        repeats = [
            starts[i] + likeness[first, starts[i] : starts[i + 1]].argmax()
            for i in np.flatnonzero(by_fit[first])
        ]
        likeness[repeats], likeness[:, repeats] = 0, 0
    return pool[chosen]
