"""Attribution on data that others made: PCAWG's genomes, and the simulations of Jiang et al.

Two repair defects also leave indels, which the fit never sees. So a tumour's indels say whether a
call of SBS3, or of a signature of mismatch repair, is true. Unclear tumours are left out.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.attribution import PEER, by_peer, timed_attributions
from benchmarks.measure import Row
from pynmfr import nmfAttribute

_MISMATCH_REPAIR = [f"SBS{number}" for number in (6, 14, 15, 20, 21, 26, 44)]


def _calls(H: pd.DataFrame) -> tuple[Any, Any]:
    """Return whether a defect is called, for the tumours that have one and for the others."""
    total, flanked, slipped = data.dense("pcawg_indels").loc[H.columns].to_numpy().T
    mismatch, breaks = (
        (H.loc[names] > 0).any().to_numpy() for names in (_MISMATCH_REPAIR, ["SBS3"])
    )
    having = (
        mismatch[slipped > (0.3 * total).clip(4500)],
        breaks[(flanked >= 100) & (flanked > total / 4)],
    )
    lacking = mismatch[slipped < 1000], breaks[flanked < (0.15 * total).clip(50)]
    return np.concatenate(having), np.concatenate(lacking)


def _f1(H: pd.DataFrame) -> float:
    having, lacking = _calls(H)
    return float(2 * having.sum() / (having.sum() + lacking.sum() + len(having)))


def pcawg() -> Iterator[Row]:
    """All of COSMIC is offered, to one type of cancer at a time."""
    V, catalogue = data.dense("pcawg_counts"), data.cosmic()
    cohorts = [V[names] for names in V.columns.groupby(V.columns.str.split("::").str[0]).values()]
    V = pd.concat(cohorts, axis=1)
    timed_attributions(cohorts[:1], catalogue, None)  # compiles
    seconds = timed_attributions(cohorts, catalogue, None)[0]
    with_intervals, found = timed_attributions(cohorts, catalogue, 0.95)
    H, lower = (pd.concat([getattr(one, x) for one in found], axis=1) for x in ("H", "lower"))
    theirs = by_peer(V, catalogue)
    peer, their_f1 = (
        (PEER, _f1(pd.DataFrame(theirs[1], H.index, H.columns))) if theirs else ("", None)
    )
    yield Row(f"{V.shape[1]} tumours: without intervals", seconds, peer, theirs and theirs[0])
    yield Row("With intervals", with_intervals)
    yield Row("F1 of the repair defects", _f1(H), peer, their_f1, "")
    yield Row("Sure calls among the negatives", 100 * _calls(lower)[1].mean(), unit="%")


def jiang() -> Iterator[Row]:
    """The score is precision + recall + 1 - scaled Manhattan distance, so at most 3."""
    for kind in "sbs", "id":
        parts = "counts", "signatures", "exposures", "universe"
        V, W, truth, offered = (data.dense(f"jiang_{kind}_{part}") for part in parts)
        truth, offered = (x.reindex(W.columns, fill_value=0)[V.columns] for x in (truth, offered))
        truth, H = truth * offered, truth * 0.0
        cohorts = [(name.split("::")[0], *offered[name]) for name in V]
        for names in V.columns.groupby(pd.factorize(pd.Series(cohorts))[0]).values():
            own = W.columns[offered[names[0]] == 1]
            H.loc[own, names] = nmfAttribute(V[names], W[own], level=None).H
        called, real = H >= 0.5, truth > 0
        right, distance = (called & real).sum(), (H - truth).abs().sum() / truth.sum()
        scores = (right / called.sum()).fillna(1) + right / real.sum() + 1 - distance
        yield Row(f"{kind}: mean score", scores.mean(), unit="")
