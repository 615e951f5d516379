"""The README's chart: every ratio of the headline jobs, with their geometric mean."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

PATH = Path(__file__).parents[2] / "docs" / "pictures" / "speed.png"
HEADLINES = {
    "algorithms": "Each of R's eleven algorithms\nagainst R",
    "survey": "Rank survey with all measures\nagainst R",
    "sparse": "KL iteration, sparse\nagainst scikit-learn",
    "low-ranks": "lee iteration, dense, ranks 2 to 30\nagainst scikit-learn",
    "hals": "hals to the same loss\nagainst RcppML and scikit-learn",
    "cold": "A whole script, cache empty or full\nagainst R",
}


def draw(ratios: dict[str, list[float]]) -> None:
    figure = Figure((8, 3.9), layout="constrained")
    axes = figure.subplots()
    for row, job in enumerate(HEADLINES):
        mean = geometric_mean(ratios[job])
        axes.barh(row, mean - 1, 0.6, left=1, color="#9ecae1")
        axes.plot(ratios[job], [row] * len(ratios[job]), "o", color="#08519c", ms=3.5, alpha=0.7)
        axes.text(
            1.01,
            row,
            f"{mean:.3g}\N{MULTIPLICATION SIGN}",
            transform=axes.get_yaxis_transform(),
            va="center",
            weight="bold",
        )
    ticks = [1, 2, 5, 10, 20, 50, 100]
    axes.set(
        xscale="log", xlabel="Times faster, on two cores (dots: each case; bars: geometric mean)"
    )
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yticks(range(len(HEADLINES)), HEADLINES.values())
    axes.set_xlim(left=1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PATH, dpi=130)
