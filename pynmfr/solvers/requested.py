"""The penalties and constraints that the arguments of `nmf` ask for."""

from typing import Any

from pynmfr.common.arguments import flag, number
from pynmfr.errors import NMFTypeError
from pynmfr.solvers.neighbours import Neighbours, NeighboursInBasis
from pynmfr.solvers.penalties import Penalties, elastic_net
from pynmfr.solvers.shares import Shares
from pynmfr.solvers.volume import volume_penalty


def requested_penalties(
    l1: Any = 0,
    l2: Any = 0,
    volume: Any = False,
    sum_to_one: bool = False,
    graph: Any = None,
    smoothness: float | None = None,
) -> Penalties:
    """Return the penalties on W and H of hals, poisson, negbin and beta."""
    on_w, on_h = elastic_net(l1, l2)
    on_w += volume_penalty(volume)
    neighbours = None
    if graph is not None:
        strength = None if smoothness is None else number(smoothness, "smoothness")
        neighbours = Neighbours(graph, strength)
        on_w, on_h = on_w + NeighboursInBasis(neighbours), on_h + neighbours
    elif smoothness is not None:
        raise NMFTypeError("smoothness= needs graph=, which says which samples are neighbours.")
    if flag(sum_to_one, "sum_to_one"):
        on_h += Shares(neighbours)
    return on_w, on_h
