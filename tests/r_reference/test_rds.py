"""Fits cross between R and pynmfr in .rds files, in both directions."""

import numpy as np
import pandas as pd
import pytest

from pynmfr import consensus, deviance, nmf, nmfModel
from pynmfr.io.rds import readRDS, saveRDS

SET_UP = """
X <- outer(1:12, 1:8, function(i, j) 1 + (3*i*i + 7*j + i*j*j) %% 11) / 2
dimnames(X) <- list(letters[1:12], LETTERS[1:8]); g <- gl(2, 4)
"""
i, j = np.ogrid[1:13, 1:9]
X = pd.DataFrame((1 + (3 * i * i + 7 * j + i * j * j) % 11) / 2, [*"abcdefghijkl"], [*"ABCDEFGH"])
PLAIN = ["brunet", "lee", "offset", "nsNMF", "snmf/r", "snmf/l"]
CALLS = {name: (f"X, 2, '{name}'", (X, 2, name), {}) for name in PLAIN} | {
    # By default these two stop at rounding level, which R reaches at another iteration.
    "KL": ("X, 2, 'KL', maxIter = 50", (X, 2, "KL"), {"maxIter": 50}),
    "Frobenius": ("X, 2, 'Frobenius', maxIter = 50", (X, 2, "Frobenius"), {"maxIter": 50}),
    "ls-nmf": ("X, 2, 'ls-nmf', weight = X", (X, 2, "ls-nmf"), {"weight": X}),
    "pe-nmf": ("X, 2, 'pe-nmf', alpha = 1, beta = .1", (X, 2, "pe-nmf"), {"alpha": 1, "beta": 0.1}),
    "tracked": ("X, 2, .options = 't'", (X, 2), {"options": "t"}),
    "runs": ("X, 2, nrun = 3", (X, 2), {"nrun": 3}),
    "kept": ("X, 2, nrun = 3, .options = 'k'", (X, 2), {"nrun": 3, "options": "k"}),
    "terms": ("X ~ g, 2", ("X ~ g", 2), {"data": {"X": X, "g": pd.Categorical([*"11112222"])}}),
}


@pytest.fixture
def holds(R, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda code: R.evaluate(f"local({{{SET_UP}; pdf(NULL); on.exit(dev.off()); {code}}})")


@pytest.mark.parametrize("case", CALLS)
def test_a_fit_goes_to_r_and_back_in_rds_files(holds, case):
    in_r, arguments, keywords = CALLS[case]
    ours = nmf(*arguments, seed=1, **keywords)
    saveRDS(ours, "ours.rds")
    assert holds(f"""
        r <- nmf({in_r}, seed = 1); saveRDS(r, "theirs.rds"); x <- readRDS("ours.rds")
        capture.output(show(x)); consensusmap(x)
        same <- function(f) isTRUE(all.equal(f(x), f(r), tolerance = 1e-6))
        measures <- function(y) summary(y, target = X)[c("rank", "rss", "niter", "nrun")]
        stopifnot(validObject(x, complete = TRUE), same(class), same(predict))
        stopifnot(same(function(y) consensus(y)[, ]))
        stopifnot(same(measures), same(getRNG1), same(function(y) fitted(fit(y)))); TRUE
    """)
    theirs = readRDS("theirs.rds")
    assert (type(theirs), type(theirs.fit)) == (type(ours), type(ours.fit))
    for name in "method", "seed", "distance", "niter", "converged":
        assert getattr(theirs, name) == getattr(ours, name)
    assert list(theirs.track) == list(ours.track)
    np.testing.assert_allclose(theirs.W, ours.W, atol=1e-6)
    assert list(theirs.W.index) == list(X.index)
    assert list(theirs.W) == ([1, 2, "g1", "g2"] if case == "terms" else [1, 2])
    pd.testing.assert_frame_equal(consensus(theirs), consensus(ours))
    assert holds(f"abs(deviance(readRDS('theirs.rds')) / {deviance(theirs)} - 1) < 1e-12")


def test_a_saved_survey_works_in_r(holds):
    saveRDS(nmf(X, [2, 3], nrun=2, seed=1), "ours.rds")
    assert holds("""
        x <- readRDS("ours.rds"); r <- nmf(X, 2:3, nrun = 2, seed = 1)
        consensusmap(x); print(plot(x))
        stopifnot(all.equal(x$consensus, r$consensus), all.equal(summary(x)$rss, summary(r)$rss))
        all(sapply(x$fit, validObject))
    """)


def test_a_list_of_fits_goes_to_r_and_back_in_rds_files(holds):
    saveRDS(nmf(X, 2, ["lee", "brunet"], seed=1), "ours.rds")
    assert holds("""
        x <- readRDS("ours.rds"); r <- nmf(X, 2, list("lee", "brunet"), seed = 1)
        saveRDS(r, "theirs.rds"); capture.output(show(x))
        validObject(x) && identical(summary(x)$niter, summary(r)$niter)
    """)
    assert readRDS("theirs.rds").names == ["lee", "brunet"]


@pytest.mark.parametrize("model", ["NMFstd", "NMFns", "NMFOffset"])
def test_an_empty_model_goes_to_r_and_back_in_rds_files(holds, model):
    saveRDS(nmfModel(2, X, model=model), "ours.rds")
    assert holds(f"""
        x <- readRDS("ours.rds"); saveRDS(nmfModel(2, X, model = "{model}"), "theirs.rds")
        validObject(x) && class(x) == "{model}" && all(dim(x) == c(12, 8, 2))
    """)
    assert type(readRDS("theirs.rds")).__name__ == model
