"""Forms of call, from R's formals, help pages and tests, and from packages that use it.

Each line of calls.txt is a call in R and, after `=>`, the same call here; a line without one reads
the same in both. Each is followed by a draw, so that the generator must end where R's does.
"""

import contextlib
import functools
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.r_reference.bridge import RPackage
from tests.r_reference.harness import case

R_SET_UP = """
set.seed(1); V <- rmatrix(20, 10, max = 10); w <- rmatrix(20, 3); h <- rmatrix(3, 10)
a <- rnmf(3, 20, 10); g <- gl(2, 5); L <- V; dimnames(L) <- list(letters[1:20], LETTERS[1:10])
f <- nmf(V, 3, seed = 1)
runs <- nmf(V, 4, nrun = 4, seed = 1, maxIter = 30)
kept <- nmf(V, 4, nrun = 4, seed = 2, maxIter = 30, .options = "k")
fits <- nmf(V, 3, list("lee", "brunet", "lee"), seed = 1, maxIter = 9)
end <- function(x) c(basis(x), coef(x), deviance(x), niter(minfit(x)))
both <- function(x) c(dim(x), basis(x), coef(x))
idle <- function(y, x, theta = 0) {basis(x) <- basis(x) + theta; x}
step <- function(i, v, x, ...) nmf_update.lee_R(i, v, x)
refitted <- function(y, x) {fit(x) <- nmfModel(w, h); x}
doubled <- function(strategy, y, x, ...) {coef(x) <- 2 * coef(x); x}
"""


def flat(*parts):
    """Join values as R's `c` does, a matrix by its columns."""
    return np.concatenate([np.ravel(np.asarray(part), "F") for part in parts])


def printed(work):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        work()
    return text.getvalue().splitlines()


def fails(work):
    with pytest.raises(ZeroDivisionError):
        work()
    return 0


@functools.cache
def r_set_up(R):
    R.evaluate(f"set_up <- new.env(); evalq({{{R_SET_UP}}}, set_up); NULL")


@functools.cache
def python_set_up(m):
    def end(x):
        return flat(x.W, x.H, m.deviance(x), m.niter(x))

    def both(x):
        return flat(x.shape, x.W, x.H)

    def idle(y, x, theta=0):
        x.W = x.W + theta
        return x

    def refitted(y, x):
        x.fit = m.nmfModel(w, h)
        return x

    def doubled(strategy, y, x):
        x.H = 2 * x.H
        return x

    m.set_seed(1)
    V, w, h, a = m.rmatrix(20, 10, max=10), m.rmatrix(20, 3), m.rmatrix(3, 10), m.rnmf(3, 20, 10)
    g = pd.Categorical([1] * 5 + [2] * 5)
    L = pd.DataFrame(V, list("abcdefghijklmnopqrst"), list("ABCDEFGHIJ"))
    f = m.nmf(V, 3, seed=1)
    runs = m.nmf(V, 4, nrun=4, seed=1, maxIter=30)
    kept = m.nmf(V, 4, nrun=4, seed=2, maxIter=30, options="k")
    fits = m.nmf(V, 3, ["lee", "brunet", "lee"], seed=1, maxIter=9)
    step, TRUE, FALSE, NULL = m.nmf_update_lee_R, True, False, None
    return globals() | locals() | {name: getattr(m, name) for name in m.__all__}


CALLS = [
    line.partition("=>")[::2]
    for line in (Path(__file__).parent / "calls.txt").read_text(encoding="utf-8").splitlines()
    if line and not line.startswith("#")
]
IN_PYTHON = {r.strip(): python.strip() or r for r, python in CALLS}


@case(*IN_PYTHON)
def call(m, code):
    in_r = isinstance(m, RPackage)
    names = r_set_up(m) if in_r else python_set_up(m)
    m.set_seed(2)
    if in_r:
        quietly = f"capture.output(value <- {code}); as.vector(unlist(unclass(value)))"
        value = m.evaluate(f"local({{{quietly}}}, new.env(parent = set_up))")
    else:
        value = eval(IN_PYTHON[code], dict(names))
    return {"fit": flat(value), "draws": m.runif(1)}
