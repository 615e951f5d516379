"""What R's `summary` says of a vector, and of a silhouette."""

import shutil
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pynmfr.results.display import html_table


def vector_summary(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return the range, the quartiles and the mean of numbers, or the count of each label."""
    if values.dtype.kind not in "iuf":
        return values.value_counts().sort_index()
    found = values.describe()[["min", "25%", "50%", "mean", "75%", "max"]]
    return found.set_axis(["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."])


@dataclass(frozen=True, eq=False, repr=False)
class SilhouetteSummary:
    """The widths of a silhouette, by cluster and in all. ``x["avg.width"]`` works too."""

    avg_width: float
    clus_avg_widths: "pd.Series[float]"
    clus_sizes: "pd.Series[int]"
    si_summary: "pd.Series[float]"

    @classmethod
    def of(cls, silhouette: pd.DataFrame) -> Self:
        widths = silhouette["sil_width"]
        clusters = widths.groupby(silhouette["cluster"].to_numpy())
        return cls(float(widths.mean()), clusters.mean(), clusters.size(), vector_summary(widths))

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name.replace(".", "_")]

    @property
    def _title(self) -> str:
        return f"Silhouette of {self.clus_sizes.sum()} units in {len(self.clus_sizes)} clusters"

    def _repr_html_(self) -> str:
        clusters = pd.DataFrame({"size": self.clus_sizes, "mean width": self.clus_avg_widths})
        by_cluster = html_table(self._title, clusters.reset_index(names="cluster"))
        return by_cluster + html_table("Individual widths", self.si_summary.to_frame().T)

    def __repr__(self) -> str:
        by_size = self.clus_avg_widths.set_axis(self.clus_sizes.to_numpy())
        return (
            f"{self._title}:\n Cluster sizes and average silhouette widths:\n"
            f"{_across(by_size, 7)}\nIndividual silhouette widths:\n{_across(self.si_summary, 4)}"
        )


def _across(values: "pd.Series[float]", decimals: int) -> str:
    """Write the names above the values, as R prints a vector."""
    row, width = values.to_frame().T, shutil.get_terminal_size().columns
    return row.to_string(index=False, float_format=f"{{:.{decimals}f}}".format, line_width=width)
