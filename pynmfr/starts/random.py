"""R's default start: uniform draws on the scale of the data."""

from functools import partial

import numpy as np

from pynmfr.models.draws import clip, draw_factors, rmatrix
from pynmfr.models.rounding import SMALL_VALUES
from pynmfr.models.standard import NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.target.target import Target


def random_start(model: NMFstd, target: Target) -> NMFstd:
    """Draw both factors up to ``max(max(V), 1)``, and clip them at ``max(V)``.

    On small data the clip can make components identical, and no update would ever part
    them. The draws are then scaled down instead.
    """
    draw = partial(rmatrix, max=max(target.maximum, 1))
    draw_factors(model, draw, draw)
    if target.maximum >= 1:
        return model
    clipped = model.copy()
    clip(clipped, target.maximum)
    distinct = {component.tobytes() for component in np.hstack([clipped.w.T, clipped.h])}
    if len(distinct) == len(model.h):
        return clipped
    model.misc[SMALL_VALUES] = True
    model.h[model.free("H")] *= target.maximum
    model.w[:, ~model.free("H")] *= target.maximum
    if isinstance(model, NMFOffset) and model.baseline is not None:
        model.baseline *= target.maximum
    return model
