"""Run the chosen jobs, or all, and print a Markdown table."""

import sys

from benchmarks import (
    breadth,
    iterations,
    least_squares,
    reading,
    resources,
    scale,
    sparse,
    updates,
    whole_fits,
)

JOBS = {
    "survey": whole_fits.survey,
    "algorithms": whole_fits.each_algorithm,
    "csv": reading.csv,
    "iterations": iterations.dense,
    "resources": resources.first_use_and_memory,
    "sparse": sparse.iteration,
    "hals": least_squares.hals,
    "poisson": sparse.poisson,
    "huge": sparse.huge,
    "disk": scale.on_disk,
    "cluster": scale.cluster,
    "steps": updates.steps,
    "nnls": updates.least_squares,
    "breadth": breadth.jobs,
    "growth": scale.growth,
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(JOBS):
        sys.exit(f"Unknown job: {', '.join(unknown)}. Choose from: {', '.join(JOBS)}.")
    print("| Job | pynmfr | Peer | Peer's figure | Ratio |\n|---|--:|---|--:|--:|")
    for name in sys.argv[1:] or JOBS:
        for row in JOBS[name]():
            print(row, flush=True)


if __name__ == "__main__":
    main()
