"""R's NA, by which an argument of a plot is left out or turned off."""

from typing import Any

import numpy as np
import pandas as pd


def is_na(value: Any) -> bool:
    """Tell whether `value` is one of Python's spellings of R's NA."""
    return value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value))


def is_off(value: Any) -> bool:
    """Tell whether an argument that takes many forms is False or NA."""
    return is_na(value) or value is False or value is np.False_


def is_on(switch: Any) -> bool:
    """Tell whether an argument that is only a switch is true, which NA is not."""
    return not is_na(switch) and bool(switch)
