"""Whole calls, beside the same call in R."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, require_close, timed, timed_in_r
from pynmfr import (
    coef,
    consensus,
    consensusmap,
    cophcor,
    esGolub,
    fcnnls,
    nmf,
    rmatrix,
    rnmf,
    set_seed,
    summary,
    syntheticNMF,
)


def thirty_runs() -> Iterator[Row]:
    golub = esGolub()
    ours, runs = timed(lambda: nmf(golub, 4, nrun=30, seed=123456, options="p2"))
    theirs, answer = timed_in_r(
        'nmf(esGolub, 4, nrun = 30, seed = 123456, .opt = "p2")', "coef(result), consensus(result)"
    )
    require_close(coef(runs), answer[: 4 * 38])
    require_close(consensus(runs), answer[4 * 38 :], tolerance=0)
    yield Row("esGolub, rank 4, 30 runs, two cores", ours, "R", theirs)


def survey() -> Iterator[Row]:
    golub = esGolub()
    ours, found = timed(lambda: nmf(golub, range(2, 6), nrun=10, seed=123456, options="p2"))
    call = 'nmf(esGolub, 2:5, nrun = 10, seed = 123456, .opt = "p2")'
    theirs, answer = timed_in_r(call, "result$measures$cophenetic")
    require_close(found.measures["cophenetic"], answer)
    yield Row("esGolub, ranks 2 to 5, 10 runs each, all measures, two cores", ours, "R", theirs)


def each_algorithm() -> Iterator[Row]:
    golub, own = esGolub(), {"ls-nmf": {"weight": 1}, "pe-nmf": {"alpha": 0.01, "beta": 1}}
    names = "brunet KL lee Frobenius offset nsNMF ls-nmf pe-nmf siNMF snmf/r snmf/l"
    for method in names.split():
        given = own.get(method, {}) | {"seed": 1, "maxIter": 50 if "snmf/" in method else 400}
        x, data = ("x ~ ALL.AML", {"x": golub}) if method == "siNMF" else (golub, None)
        ours, res = timed(partial(nmf, x, 3, method, data=data, **given))
        listed = ", ".join(f"{name} = {value}" for name, value in given.items())
        target = "esGolub ~ ALL.AML" if data else "esGolub"
        theirs, answer = timed_in_r(f'nmf({target}, 3, "{method}", {listed})', "coef(result)")
        require_close(coef(res), answer)
        yield Row(f"{method}, esGolub, rank 3, {res.niter} iterations", ours, "R", theirs)


def measures() -> Iterator[Row]:
    set_seed(1)
    x, y = rmatrix(200, 10), rmatrix(200, 5000)
    ours, res = timed(lambda: fcnnls(x, y))
    theirs, answer = timed_in_r("fcnnls(x, y)", "result$x", x=x, y=y)
    require_close(res.x, answer)
    yield Row("fcnnls, 200 x 10, 5,000 right-hand sides", ours, "R", theirs)
    labels = (rmatrix(10, 3000) ** 4 * 4).astype(int)
    C = np.mean([run[:, None] == run for run in labels], axis=0)
    ours, correlation = timed(lambda: cophcor(C))
    theirs, answer = timed_in_r("cophcor(C)", "result", C=C)
    require_close(correlation, answer)
    yield Row("cophcor, 3,000 samples", ours, "R", theirs)
    model = rnmf(10, 60_000, 100)
    yield Row("summary, 60,000 features, rank 10", timed(lambda: summary(model))[0])


def consensus_map() -> Iterator[Row]:
    runs = nmf(syntheticNMF(100, 12, 2000, seed=1), 12, nrun=5, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.pdf")
        seconds = timed(lambda: consensusmap(runs, filename=path), 1)[0]
        size = path.stat().st_size / 1e6
    yield Row(f"consensusmap, 2,000 samples, to a PDF of {size:.1f} MB", seconds)
