"""The report of a comparison, and how it is shown."""

from dataclasses import dataclass, field, replace

import pandas as pd

from pynmfr.results.display import html_table


@dataclass(frozen=True, repr=False)
class Report:
    """How a call here compares with R's. Print it for a table.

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
    notes : tuple of str
        What was done about rounding, such as comparing at R's iteration count or with the same
        run as R's, and what was left out.
    parts : dict
        For several ranks or methods, a report on each fit, by a name such as "lee, rank 3".
        The counts above are then totals, and the differences the largest of all.

    See Also
    --------
    check : Makes one.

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
    parts: dict[str, "Report"] = field(default_factory=dict)

    @property
    def mismatches(self) -> list[str]:
        """The names of what differs."""
        if self.parts:
            return [
                f"{what} ({name})" for name, one in self.parts.items() for what in one.mismatches
            ]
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

    def _rows(self) -> list[tuple[str, bool, str]]:
        """Return the name, whether it differs and the text of each row that is judged."""
        if self.parts:
            return [(name, not part.ok, part._outline()) for name, part in self.parts.items()]
        rows = {
            "iterations": f"{self.iterations['R']} in R, {self.iterations['pynmfr']} here",
            **{
                name: f"largest relative difference {gap:.2g} (allowed: {self.tolerance:g})"
                for name, gap in self.differences.items()
            },
            "labels": f"{self.same_labels} of {self.samples} samples agree",
        }
        return [(name, name in self.mismatches, text) for name, text in rows.items()]

    def _outline(self) -> str:
        if not self.samples:
            return "fitted on one side only"
        return (
            f"{self.iterations['R']} iterations in R, {self.iterations['pynmfr']} here; largest "
            f"relative difference {max(self.differences.values()):.2g}; "
            f"{self.same_labels} of {self.samples} samples agree"
        )

    @property
    def times(self) -> str:
        """Both times, in words."""
        return f"{self.seconds['R']:.3g} s in R, {self.seconds['pynmfr']:.3g} s here"

    @property
    def _verdict(self) -> str:
        wrong = self.mismatches
        return f"pynmfr differs from R in: {', '.join(wrong)}." if wrong else "pynmfr matches R."

    def _all_rows(self) -> list[tuple[str, bool, str]]:
        versions = (
            f"R {self.versions['R']} with NMF {self.versions['NMF']}"
            f"{' (recorded)' if self.recorded else ''}, pynmfr {self.versions['pynmfr']}"
        )
        return [("versions", False, versions), *self._rows(), ("time", False, self.times)]

    def _repr_html_(self) -> str:
        rows = [*self._all_rows(), *(("note", False, note) for note in self.notes)]
        table = pd.DataFrame([("!" * differs, name, text) for name, differs, text in rows])
        return html_table(self._verdict, table, header=False)

    def __repr__(self) -> str:
        rows = self._all_rows()
        width = max(10, *(len(name) for name, _, _ in rows))
        lines = [
            f"{'!' if differs else ' '} {name:<{width}} {text}" for name, differs, text in rows
        ]
        return "\n".join([self._verdict, *lines, *self.notes])


def combined(parts: dict[str, Report]) -> Report:
    """Sum up the reports on the fits of one call."""
    reports = list(parts.values())
    names = dict.fromkeys(name for report in reports for name in report.differences)
    return replace(
        reports[0],
        iterations={side: sum(r.iterations[side] for r in reports) for side in ("R", "pynmfr")},
        differences={name: max(r.differences.get(name, 0) for r in reports) for name in names},
        same_labels=sum(report.same_labels for report in reports),
        samples=sum(report.samples for report in reports),
        notes=tuple(f"{name}: {note}" for name, part in parts.items() for note in part.notes),
        parts=parts,
    )
