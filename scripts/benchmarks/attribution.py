"""Simulated tumours against all of COSMIC, beside SigProfilerAssignment. Times are the processor's.

The peer runs in the Python that the variable SIGPROFILER_PYTHON names, or in this one. Where it is
not installed, its columns stay empty.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import cosmic
from benchmarks.measure import Row
from pynmfr import Attribution, nmfAttribute

PEER = "SigProfilerAssignment"
_PEERS_SCRIPT = """
import os
from SigProfilerAssignment import Analyzer
before = sum(os.times()[:4])
Analyzer.cosmic_fit("V.txt", "out", signature_database="catalogue.txt", cpu=1,
                    make_plots=False, export_probabilities=False)
open("seconds", "w").write(str(sum(os.times()[:4]) - before))
"""
# The cohorts that are pooled, the tumours and signatures in each, and the arguments of `_tumours`.
_KINDS: dict[str, tuple[int, int, int, dict[str, Any]]] = {
    "40 tumours, 4 signatures": (1, 40, 4, {}),
    "40 tumours, 7 signatures": (1, 40, 7, {}),
    "40 tumours, 10 signatures": (1, 40, 10, {}),
    "40 tumours, 7 signatures, size 10": (1, 40, 7, {"size": 10}),
    "40 tumours of 100,000 mutations": (1, 40, 7, {"total": 100_000}),
    "40 tumours of 50 mutations": (1, 40, 7, {"total": 50}),
    "40 tumours, each alone": (40, 1, 7, {}),
}


def _tumours(
    catalogue: pd.DataFrame, count: int, rank: int, draw: Any, size: int = 0, total: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return counts and exposures. All tumours hold SBS1 and SBS5, and 40% each of some others."""
    others = draw.choice(catalogue.columns.drop(["SBS1", "SBS5"]), rank - 2, replace=False)
    present = draw.random((rank, count)) < np.r_[1, 1, [0.4] * len(others)][:, None]
    amounts = present * draw.lognormal(np.log(700), 1, present.shape)
    H = pd.DataFrame(amounts, ["SBS1", "SBS5", *others]).reindex(catalogue.columns, fill_value=0)
    mean = catalogue @ (H := H * total / H.sum() if total else H)
    noise = draw.gamma(size, 1 / size, mean.shape) if size else 1
    return pd.DataFrame(draw.poisson(mean * noise), catalogue.index), H


def by_peer(V: pd.DataFrame, catalogue: pd.DataFrame) -> tuple[float, Any] | None:
    python = os.environ.get("SIGPROFILER_PYTHON", sys.executable)
    look = f"import importlib.util as u; raise SystemExit(not u.find_spec({PEER!r}))"
    if subprocess.run([python, "-c", look]).returncode:
        return None
    with tempfile.TemporaryDirectory() as name:
        folder, names = Path(name), [f"tumour{j}" for j in range(V.shape[1])]
        V.set_axis(names, axis=1).to_csv(folder / "V.txt", sep="\t")
        catalogue.to_csv(folder / "catalogue.txt", sep="\t")
        subprocess.run([python, "-c", _PEERS_SCRIPT], cwd=folder, check=True, capture_output=True)
        H = pd.read_csv(next(folder.rglob("*_Activities.txt")), sep="\t", index_col=0)
        return float((folder / "seconds").read_text()), H.loc[names, catalogue.columns].to_numpy().T


def timed_attributions(
    cohorts: Any, catalogue: Any, level: float | None
) -> tuple[float, list[Attribution]]:
    start = time.process_time()
    found = [nmfAttribute(V, catalogue, level=level, seed=1, options="-p") for V in cohorts]
    return time.process_time() - start, found


def _f1(H: Any, truth: Any) -> float:
    return float(2 * np.sum((H > 0) & (truth > 0)) / (np.sum(H > 0) + np.sum(truth > 0)))


def jobs() -> Iterator[Row]:
    catalogue, draw = cosmic(), np.random.default_rng(2027)
    nmfAttribute(1000 * catalogue.iloc[:, :2], catalogue, level=None)  # compiles
    for job, (repeats, count, rank, more) in _KINDS.items():
        drawn = [_tumours(catalogue, count, rank, draw, **more) for _ in range(repeats)]
        cohorts, truth = [V for V, _ in drawn], np.hstack([H for _, H in drawn])
        seconds = timed_attributions(cohorts, catalogue, None)[0]
        with_intervals, found = timed_attributions(cohorts, catalogue, 0.95)
        H, lower, upper = (
            np.hstack([getattr(each, name) for each in found]) for name in ("H", "lower", "upper")
        )
        # The peer takes each tumour by itself, so it can be given all of them at once.
        theirs = by_peer(pd.concat(cohorts, axis=1), catalogue)
        peer, covered = PEER if theirs else "", ((lower <= truth) & (truth <= upper))[truth > 0]
        yield Row(f"{job}: without intervals", seconds, peer, theirs and theirs[0])
        yield Row(f"{job}: F1", _f1(H, truth), peer, theirs and _f1(theirs[1], truth), "")
        yield Row(f"{job}: with intervals", with_intervals)
        yield Row(f"{job}: true amounts in their intervals", 100 * covered.mean(), unit="%")
