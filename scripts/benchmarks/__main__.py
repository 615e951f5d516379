"""Run the chosen jobs, or all, and print Markdown tables. The headline jobs redraw the chart."""

import sys
import warnings
from functools import partial
from statistics import geometric_mean

from benchmarks import (
    around,
    atlas,
    attribution,
    breadth,
    chart,
    constraints,
    extraction,
    interfaces,
    iterations,
    least_squares,
    noise,
    reading,
    resources,
    scale,
    sparse,
    tumours,
    unmixing,
    updates,
    weights,
    whole_fits,
)
from pynmfr import NMFWarning

JOBS = {
    "survey": whole_fits.survey,
    "algorithms": whole_fits.each_algorithm,
    "kl": partial(iterations.grid, "brunet"),
    "lee": partial(iterations.grid, "lee"),
    "low-ranks": iterations.low_ranks,
    "sparse": iterations.sparse,
    "hals": least_squares.hals,
    "hals-defaults": least_squares.defaults,
    "flops": iterations.flop_rate,
    "threads": iterations.threads,
    "float32": iterations.single_precision,
    "poisson": sparse.poisson,
    "noise": noise.jobs,
    "air": weights.air,
    "unmixing": unmixing.jobs,
    "constraints": constraints.jobs,
    "batches": weights.batches,
    "topics": weights.topics,
    "steps": updates.steps,
    "nnls": updates.least_squares,
    "disk": scale.on_disk,
    "cluster": scale.cluster,
    "growth": scale.growth,
    "breadth": breadth.jobs,
    "around": around.jobs,
    "extraction": extraction.truth,
    "extraction-liu": extraction.liu,
    "extraction-peers": extraction.peers,
    "atlas": atlas.jobs,
    "million": atlas.million,
    "attribution": attribution.jobs,
    "pcawg": tumours.pcawg,
    "jiang": tumours.jiang,
    "interfaces": interfaces.jobs,
    "csv": reading.csv,
    "cold": resources.first_answer,
    "resources": resources.memory_and_interrupt,
    "huge": sparse.huge,
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(JOBS):
        sys.exit(f"Unknown job: {', '.join(unknown)}. Choose from: {', '.join(JOBS)}.")
    warnings.simplefilter("ignore", NMFWarning)  # notes on the data would break up the tables
    ratios: dict[str, list[float]] = {}
    for name in sys.argv[1:] or JOBS:
        for index, row in enumerate(JOBS[name]()):
            if not index:
                print(
                    f"\n| {name} | pynmfr | Peer | Peer's figure | Ratio |\n|---|--:|---|--:|--:|"
                )
            print(row, flush=True)
            if row.theirs is not None:
                ratios.setdefault(name, []).append(row.theirs / row.ours)
        if name in (*chart.HEADLINES, "kl", "lee"):
            print(f"| Geometric mean | | | | {geometric_mean(ratios[name]):.3g} |", flush=True)
    if ratios.keys() >= chart.HEADLINES.keys():
        chart.draw(ratios)


if __name__ == "__main__":
    main()
