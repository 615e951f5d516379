"""A large V as a sequence of blocks, which threads can share.

The cuts depend on the matrix alone and the blocks' sums are added in their order, so the
number of threads never changes a result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pynmfr.kernels.factor import Flags, Floats, Integers
from pynmfr.kernels.sweep import PANEL, loss, sweep

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

_MOST_BLOCKS = 64


@dataclass(frozen=True)
class Blocks:
    """Storages that cover the long side in order, and a `map` that keeps that order."""

    parts: Sequence[Any]
    map: Mapper = map


def cuts(before: Integers, least: int) -> list[int]:
    """Return the items at which blocks start, and the end of the last panel.

    `before` counts the cells before each panel, and in all. Blocks get about equal shares
    of at least `least` cells.
    """
    panels = len(before) - 1
    wanted = max(min(int(before[-1]) // least, panels, _MOST_BLOCKS), 1)
    count = 1 << (wanted.bit_length() - 1)  # a power of two divides evenly among the cores
    shares = before[-1] * np.arange(1, count) / count
    inner = np.searchsorted((before[:-1] + before[1:]) / 2, shares).tolist()
    return [panel * PANEL for panel in sorted({0, *inner, panels})]


@sweep.register(Blocks)
def _sweep(
    V: Blocks, A: Floats, free: Flags, B: Floats, rule: Any, update: bool, ahead: bool, out: Floats
) -> None:
    def share_of(part: Any) -> Floats:
        share = np.empty_like(out) if ahead else out
        sweep(part, A, free, B, rule, update, ahead, share)
        return share

    if ahead:
        out.fill(0.0)
    for share in V.map(share_of, V.parts):
        if ahead:
            out += share


@loss.register(Blocks)
def _loss(V: Blocks, A: Floats, B: Floats, kind: int) -> float:
    return float(sum(V.map(lambda part: loss(part, A, B, kind), V.parts)))
