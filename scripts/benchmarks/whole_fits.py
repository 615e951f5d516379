"""Whole calls, beside the same call in R."""

from collections.abc import Iterator
from functools import partial

from benchmarks import data
from benchmarks.measure import Row, require_close, timed, timed_in_r
from pynmfr import (
    coef,
    esGolub,
    nmf,
)


def survey() -> Iterator[Row]:
    for name, ranks in (
        ("esGolub", (2, 5)),
        ("medulloblastoma", (2, 6)),
        ("breast560_sbs96", (2, 10)),
    ):
        V, (low, high) = data.dense(name), ranks
        ours, found = timed(
            partial(nmf, V, range(low, high + 1), nrun=10, seed=123456, options="p2")
        )
        call = f'nmf(V, {low}:{high}, nrun = 10, seed = 123456, .opt = "p2")'
        theirs, answer = timed_in_r(call, "result$measures$cophenetic, result$measures$niter", V=V)
        require_close(found.measures["cophenetic"], answer[: len(found.ranks)])
        require_close(found.measures["niter"], answer[len(found.ranks) :], tolerance=0)
        job = f"Survey of {name.split('_')[0]}, ranks {low} to {high}, 10 runs each"
        yield Row(job, ours, "R", theirs)


def each_algorithm() -> Iterator[Row]:
    golub, own = esGolub(), {"ls-nmf": {"weight": 1}, "pe-nmf": {"alpha": 0.01, "beta": 1}}
    names = "brunet KL lee Frobenius offset nsNMF ls-nmf pe-nmf siNMF snmf/r snmf/l"
    for method in names.split():
        given = own.get(method, {}) | {"seed": 1, "maxIter": 50 if "snmf/" in method else 400}
        x, variables = ("x ~ ALL.AML", {"x": golub}) if method == "siNMF" else (golub, None)
        ours, res = timed(partial(nmf, x, 3, method, data=variables, **given))
        listed = ", ".join(f"{name} = {value}" for name, value in given.items())
        target = "esGolub ~ ALL.AML" if variables else "esGolub"
        theirs, answer = timed_in_r(f'nmf({target}, 3, "{method}", {listed})', "coef(result)")
        require_close(coef(res), answer)
        yield Row(f"{method}, esGolub, rank 3, {res.niter} iterations", ours, "R", theirs)
