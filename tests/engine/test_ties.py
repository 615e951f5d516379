"""Runs that reach one optimum: the first wins, whatever the rounding."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from tests.matrices import X, assert_identical, planted

V = planted(30, 12, 2, noise=0.3)[0] * 10


@pytest.mark.parametrize("method", ["brunet", "hals", "poisson"])
def test_the_first_of_tied_runs_wins_however_the_sums_are_rounded(method):
    # At rank 1 there is one optimum, so all runs tie. Each storage adds up in another order.
    for target in V, sp.csr_array(V), V * (1 + 2e-16):
        best = p.nmf(target, 1, method, seed=1, nrun=8)
        assert best.tied == list(range(8))
        np.testing.assert_array_equal(p.getRNG(best), p.getRNG1(best))


def scored(objectives, **arguments):
    """Return runs of an algorithm whose objective is given for each of them."""
    starts = p.nmf(X, 2, seed=1, nrun=len(objectives), maxIter=0, options="k")
    by_start = {run.W[0, 0]: value for run, value in zip(starts, objectives, strict=True)}
    method = p.NMFStrategy("given", lambda v, x: x, objective=lambda x, v: by_start[x.W[0, 0]])
    return p.nmf(X, 2, method, seed=1, nrun=len(objectives), **arguments)


@pytest.mark.parametrize(
    ("excess", "tied"),
    [([1, 2e-15, 0, 1e-15], [1, 2, 3]), ([1e-13, 0, 1], [1]), ([15e-15, 8e-15, 0], [1, 2])],
)
def test_only_differences_of_rounding_are_ties(excess, tied):
    objectives = 1 + np.array(excess)
    best, kept = scored(objectives), scored(objectives, options="k")
    assert best.tied == kept.tied == tied
    assert p.which_best(kept) == tied[0]
    assert_identical(best.best, kept[tied[0]])
    assert p.minfit(kept[:5, :]).residuals == p.deviance(kept.T) == objectives[tied[0]]


@pytest.mark.parametrize("options", ["", "k"])
def test_the_list_of_tied_runs_is_saved(options, tmp_path):
    runs = scored(1 + np.array([1, 2e-15, 0]), options=options)
    with pytest.warns(p.NMFWarning, match="is not data"):
        p.save(runs, tmp_path / "runs.nmf")
    back = p.load(tmp_path / "runs.nmf")
    assert (back.tied, p.deviance(back)) == ([1, 2], 1 + 2e-15)


@pytest.mark.parametrize("options", ["", "k"])
@pytest.mark.parametrize(("excess", "tied"), [([1, 2e-15, 0], [1, 2]), ([1, 0, 1], [1])])
def test_the_list_of_tied_runs_survives_an_rds_file(excess, tied, options, tmp_path):
    p.saveRDS(scored(1 + np.array(excess), options=options), tmp_path / "runs.rds")
    back = p.readRDS(tmp_path / "runs.rds")
    assert (back.tied, p.deviance(back)) == (tied, 1 + excess[1])


def test_asking_for_the_best_of_no_fits_is_an_error():
    with pytest.raises(p.NMFValueError, match="no best fit"):
        p.which_best([])
