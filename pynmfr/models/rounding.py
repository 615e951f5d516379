"""How a fit says that R may give another answer: rounding decided, or its values are small."""

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.errors import warn
from pynmfr.models.standard import NMFstd

# The entry of a model's `misc`. It is "start" where the whole result can differ, and "stop" where
# only the number of iterations can.
ROUNDING = "rounding_decides"
# Another entry. It is True where the start or the floors were scaled to small values, on which
# R's own spoil the fit.
SMALL_VALUES = "small_values"
# Rounding turns a singular vector by about 1e-16 over the gap between its value and the next.
_LEAST_GAP = 1e-9


def has_ties(values: Floats) -> bool:
    """Tell whether two falling singular values are too close to tell their vectors apart."""
    return bool((-np.diff(values) <= _LEAST_GAP * values[0]).any())


def warn_of_unsure_start(model: NMFstd, cause: str, remedy: str) -> None:
    """Record that the last bits of the arithmetic decide a start, and warn."""
    model.misc[ROUNDING] = "start"
    warn(
        f"{cause} So rounding decides the start, and R or another machine may give another fit "
        f"from the same seed. {remedy}"
    )
