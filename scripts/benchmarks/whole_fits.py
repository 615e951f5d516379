"""Whole calls, beside the same call in R."""

from collections.abc import Iterator

from benchmarks.measure import Row, require_close, timed, timed_in_r
from pynmfr import coef, consensus, esGolub, nmf


def thirty_runs() -> Iterator[Row]:
    golub = esGolub()
    ours, runs = timed(lambda: nmf(golub, 4, nrun=30, seed=123456, options="p2"))
    theirs, answer = timed_in_r(
        'nmf(esGolub, 4, nrun = 30, seed = 123456, .opt = "p2")', "coef(result), consensus(result)"
    )
    require_close(coef(runs), answer[: 4 * 38])
    require_close(consensus(runs), answer[4 * 38 :], tolerance=0)
    yield Row("esGolub, rank 4, 30 runs, two cores", ours, "R", theirs)
