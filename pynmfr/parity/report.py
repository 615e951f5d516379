"""The comparison of two answers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.parity.answers import Answer
from pynmfr.parity.request import Request

_NOTES = {
    "pe-nmf": "The deviance is left out: for pe-nmf, R reports only the penalty on H.",
    "stop": "Some stopping rules are decided by rounding. To rule that out, fix the count with "
    "stop=500, or with maxIter for snmf.",
    "runs": "Runs that reach the same optimum tie. Here the first of them is the best, but R's "
    "choice among tied runs depends on its rounding.",
}


@dataclass(frozen=True, repr=False)
class Report:
    """How one fit here compares with R's. Print it for a table.

    Attributes
    ----------
    ok : bool
        Whether the iteration counts and labels are equal, and every difference is within
        the tolerance. It is also the report's truth value.
    versions : dict
        Those of "R", "NMF" and "pynmfr".
    iterations, seconds : dict
        For "R" and for "pynmfr".
    differences : dict
        The largest difference in W, H and the deviance, and in the offset and the consensus
        if there are any, as a share of R's largest entry.
    same_labels, samples : int
        How many samples are in the same cluster on both sides, and out of how many.
    recorded : bool
        Whether R's answer came from a record.

    Examples
    --------
    >>> report = Report(
    ...     {"R": "4.2.2", "NMF": "0.25", "pynmfr": "0.1.0"}, {"R": 480, "pynmfr": 480},
    ...     {"R": 2.0, "pynmfr": 0.1}, {"W": 1e-13, "H": 1e-3}, 38, 38, tolerance=1e-9,
    ... )
    >>> report.ok, report.mismatches
    (False, ['H'])
    """

    versions: dict[str, str]
    iterations: dict[str, int]
    seconds: dict[str, float]
    differences: dict[str, float]
    same_labels: int
    samples: int
    tolerance: float
    recorded: bool = False
    notes: tuple[str, ...] = ()

    @property
    def mismatches(self) -> list[str]:
        """The names of what differs."""
        same = {
            "iterations": self.iterations["R"] == self.iterations["pynmfr"],
            **{name: gap <= self.tolerance for name, gap in self.differences.items()},
            "labels": self.same_labels == self.samples,
        }
        return [name for name, agrees in same.items() if not agrees]

    @property
    def ok(self) -> bool:
        """Whether nothing differs."""
        return not self.mismatches

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        versions, wrong = self.versions, self.mismatches
        rows = {
            "versions": f"R {versions['R']} with NMF {versions['NMF']}"
            f"{' (recorded)' if self.recorded else ''}, pynmfr {versions['pynmfr']}",
            "iterations": f"{self.iterations['R']} in R, {self.iterations['pynmfr']} here",
            **{
                name: f"largest relative difference {gap:.2g} (allowed: {self.tolerance:g})"
                for name, gap in self.differences.items()
            },
            "labels": f"{self.same_labels} of {self.samples} samples agree",
            "time": f"{self.seconds['R']:.3g} s in R, {self.seconds['pynmfr']:.3g} s here",
        }
        verdict = f"pynmfr differs from R in: {', '.join(wrong)}." if wrong else "pynmfr matches R."
        lines = [f"{'!' if name in wrong else ' '} {name:<11}{row}" for name, row in rows.items()]
        return "\n".join([verdict, *lines, *self.notes])


def _difference(ours: Floats, theirs: Floats | None) -> float:
    if theirs is None or ours.shape != theirs.shape or not np.isfinite(theirs).all():
        return math.inf
    gap, largest = float(np.abs(ours - theirs).max()), float(np.abs(theirs).max())
    return gap / largest if largest else gap


def compare(
    request: Request, ours: Answer, theirs: Answer, tolerance: float, recorded: bool
) -> Report:
    """Measure how far `ours` is from `theirs`, which is R's."""
    penalised = request.arguments["method"] == "pe-nmf"
    differences = {
        name: _difference(values, theirs.values.get(name))
        for name, values in ours.values.items()
        if name != "labels" and not (penalised and name == "deviance")
    }
    labels, labels_in_r = ours.values["labels"], theirs.values.get("labels", np.empty(0))
    report = Report(
        versions=theirs.versions | ours.versions,
        iterations={"R": theirs.iterations, "pynmfr": ours.iterations},
        seconds={"R": theirs.seconds, "pynmfr": ours.seconds},
        differences=differences,
        same_labels=int((labels == labels_in_r).sum()) if labels.shape == labels_in_r.shape else 0,
        samples=len(labels),
        tolerance=tolerance,
        recorded=recorded,
    )
    same_runs = differences.get("consensus") == 0
    applies = {
        "pe-nmf": penalised,
        "stop": ours.iterations != theirs.iterations,
        "runs": (ours.has_ties and not report.ok) or (same_runs and "W" in report.mismatches),
    }
    return replace(report, notes=tuple(note for name, note in _NOTES.items() if applies[name]))
