import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

import pynmfr as p
from tests.matrices import LABELLED, X, planted


def test_the_consensus_of_features_is_their_mean_connectivity():
    runs = p.nmf(LABELLED, 4, nrun=6, seed=1, options="k")
    labels = np.array([np.asarray(run.W).argmax(axis=1) for run in runs])
    found = p.consensus(runs, what="features")
    np.testing.assert_array_equal(found, (labels[:, :, None] == labels[:, None]).mean(axis=0))
    assert found.index.equals(LABELLED.index)


@pytest.mark.parametrize("call", [p.consensusBasis, lambda x: p.consensus(x, "features")])
def test_runs_that_were_not_kept_are_asked_for(call):
    with pytest.raises(p.NMFValueError, match='options="k"'):
        call(p.nmf(X, 2, nrun=2))


@pytest.mark.parametrize("method", ["brunet", "hals", "poisson"])
def test_planted_components_are_recovered_and_stable(method):
    V, W, _ = planted(120, 60, 4, noise=0.02)
    found = p.consensusBasis(p.nmf(5 * V, 4, method, nrun=8, seed=1, options="k"))
    assert (p.basiscor(W, found.basis).max(axis=1) > 0.99).all()
    assert (found.stability > 0.95).all()
    np.testing.assert_allclose(found.basis.sum(axis=0), 1)


def test_stability_is_the_silhouette_of_the_matched_components():
    runs = p.nmf(p.rmatrix(40, 30), 5, nrun=7, seed=1, options="k")
    found = p.consensusBasis(runs)
    matched = np.vstack([run.W.T[order] for run, order in zip(runs, found.matches, strict=True)])
    expected = silhouette_samples(matched, np.tile(np.arange(5), 7), metric="cosine")
    np.testing.assert_allclose(found.stability, expected.reshape(7, 5).mean(axis=0))
    assert found.stability.max() < 0.9


def test_one_component_is_as_stable_as_its_runs_are_alike():
    assert p.consensusBasis(p.nmf(X, 1, nrun=3, options="k")).stability[1] == pytest.approx(1)


def patients(baseline, seed):
    """Fit twelve patients, each with three to five of five programs, and one of their own."""
    draw, genes = np.random.default_rng(seed), [f"g{i}" for i in range(300)]
    programs = draw.gamma(0.15, 1, (300, 17)) + baseline * draw.gamma(2, 0.5, (300, 1))
    has = np.array([draw.permutation(5) < draw.integers(3, 6) for _ in range(12)])
    fits = []
    for i, shared in enumerate(has):
        own = programs[:, [*np.flatnonzero(shared), 5 + i]]
        V = pd.DataFrame(draw.poisson(10 * own @ draw.gamma(0.3, 1, (own.shape[1], 80))), genes)
        V = V.sample(frac=0.97, random_state=i)  # in another order, and without a few genes
        fits.append(p.nmf(V, own.shape[1] + i % 2, "poisson", seed=1, maxIter=150))
    return fits, pd.DataFrame(programs[:, :5], genes), has


@pytest.mark.parametrize(("baseline", "n"), [(0, 5), (0, None), (0.5, 5), (0.5, None)])
def test_programs_that_patients_share_are_found_and_their_own_are_not(baseline, n):
    fits, truth, has = patients(baseline, 1)
    found = p.consensusBasis(fits, n=n)
    likeness = np.asarray(p.basiscor(truth.loc[found.basis.index], found.basis))
    assert likeness.shape == (5, 5)
    alone = [np.asarray(p.basiscor(fit, truth)).max(axis=0) for fit in fits]
    assert (likeness.max(axis=1) > np.average(alone, axis=0, weights=has)).all()
    np.testing.assert_array_equal(found.matches[:, likeness.argmax(axis=1)] >= 0, has)
    np.testing.assert_allclose(found.support, np.sort(has.mean(axis=0))[::-1])


def test_the_ranks_of_a_survey_share_its_planted_components():
    V, W, _ = planted(120, 60, 3, noise=0.02)
    found = p.consensusBasis(p.nmf(V, [3, 4, 5], "hals", nrun=1, seed=1, maxIter=200), 3)
    assert (p.basiscor(W, found.basis).max(axis=1) > 0.95).all()


def test_no_more_components_are_returned_than_recur():
    one, other = (p.nmfModel(W=np.eye(6)[:, chosen]) for chosen in ([0, 1, 2], [3, 1, 0, 4]))
    with pytest.warns(p.NMFWarning, match="Only 2 components recur"):
        assert p.consensusBasis([one, other], n=4).matches.tolist() == [[0, 1], [2, 1]]


@pytest.mark.parametrize(
    ("bases", "message"),
    [
        ([np.eye(4)], "two fits or more"),
        ([np.eye(4), np.eye(5)], "from 4 to 5 features"),
        ([np.eye(4)[:, :2], np.eye(4)[:, 2:]], "No component recurs"),
        ([pd.DataFrame(np.eye(2), list(names)) for names in ("ab", "bc")], "fewer than two"),
        ([pd.DataFrame(np.eye(2), list(names)) for names in ("ab", "cd")], "no label is in both"),
    ],
)
def test_fits_that_cannot_be_compared_are_refused(bases, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.consensusBasis([p.nmfModel(W=W) for W in bases])


def test_trimming_leaves_out_only_the_component_that_went_astray():
    runs = p.nmf(planted(60, 40, 3, noise=0.02)[0], 3, "hals", nrun=6, seed=1, options="k")
    astray = next(i for i, run in enumerate(runs) if run is not runs.best)
    runs[astray].W[:, 0] += runs[astray].W[:, 1] * 0.6
    found = p.consensusBasis(runs, trim=True)
    assert np.argwhere(found.matches < 0)[:, 0].tolist() == [astray]
    assert found.stability.min() > 0.99
