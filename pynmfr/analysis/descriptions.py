"""What R's `summary` says of a vector, and of a silhouette."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd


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

    def __repr__(self) -> str:
        clusters = pd.DataFrame({"size": self.clus_sizes, "width": self.clus_avg_widths})
        return (
            f"Silhouette of {self.clus_sizes.sum()} units in {len(clusters)} clusters\n"
            f"Cluster sizes and average silhouette widths:\n{clusters}\n"
            f"Individual silhouette widths:\n{self.si_summary.to_string()}"
        )
