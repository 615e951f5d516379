"""Objectives as functions of a model and a matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pynmfr.algorithms.solver import distance
from pynmfr.arguments import bound, is_number, match_name
from pynmfr.errors import NMFTypeError
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF
from pynmfr.models.streaming import Mapper
from pynmfr.models.target import Target

DISTANCES = ("KL", "euclidean")


def score(
    method: Any, model: NMF, target: Target, arguments: dict[str, Any], mapper: Mapper = map
) -> float:
    """Evaluate a named distance, or a user's function of a model and a matrix."""
    if callable(method):
        value = bound(method, 2, arguments)(fit(model).unlabelled(), target.matrix)
        if not is_number(value):
            raise NMFTypeError(f"An objective must return a number, not {type(value).__name__}.")
        return float(value)
    W, H = target.factors(*fit(model).as_product())
    return distance(target, W, H, match_name(method, DISTANCES, "distance"), mapper)


def _named_distance(name: str, x: NMF, y: Any) -> float:
    target = Target(y, "y", signed=name != "KL")
    return score(name, fit(x).following("x", target.features, target.samples), target, {})


def nmfDistance(method: Any) -> Callable[..., float]:
    """Return the function ``(model, matrix)`` for "KL" or "euclidean".

    "euclidean" is half the sum of squared differences. A function is returned as it is.

    Examples
    --------
    >>> nmfDistance("euclidean")(nmfModel([[1]], [[1]]), [[4]])
    4.5
    """
    if callable(method):
        return method  # type: ignore[no-any-return]
    return partial(_named_distance, match_name(method, DISTANCES, "distance"))
