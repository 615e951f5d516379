"""A state of the random generator as text, the way R's rngtools writes it."""

import hashlib

import numpy as np
from numpy.typing import NDArray

_R_INTEGER_VECTOR = 13  # the code of the type in R's serialisation


def rng_digest(state: NDArray[np.int32]) -> str:
    """Return R's ``RNGdigest``: the MD5 sum of the state, serialised as an integer vector."""
    serialised = np.r_[_R_INTEGER_VECTOR, len(state), state].astype(">i4")
    return hashlib.md5(serialised.tobytes(), usedforsecurity=False).hexdigest()


def describe_state(state: NDArray[np.int32]) -> str:
    """Write a generator's state as R does: a short one whole, and a long one with its digest."""
    words = [f"{word}L" for word in state]
    if len(words) <= 7:
        return ", ".join(words)
    return f"{words[0]}, {words[1]}, ..., {words[-1]} [{rng_digest(state)}]"
