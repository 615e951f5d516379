import numpy as np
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
