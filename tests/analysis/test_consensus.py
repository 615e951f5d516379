"""Measures on the distinct patterns of labels are those of the whole consensus matrix."""

import tracemalloc

import numpy as np
import pytest
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_samples

import pynmfr as p
from pynmfr.rbase.extended import row_means
from tests.matrices import DECIDED_BY_A_NEIGHBOUR, runs_with_labels, tied_labels


@pytest.mark.parametrize("seeds", [range(150), DECIDED_BY_A_NEIGHBOUR])
def test_the_tree_of_duplicates_is_that_of_the_whole_matrix_to_the_last_bit(seeds):
    for seed in seeds:
        runs = runs_with_labels(tied_labels(seed))
        ours, whole = p.consensushc(runs), p.consensushc(p.consensus(runs))
        np.testing.assert_array_equal(ours.children, whole.children)
        np.testing.assert_array_equal(ours.height, whole.height)


@pytest.mark.parametrize("seed", range(12))
def test_measures_from_patterns_of_labels_equal_those_of_the_whole_consensus(seed):
    labels = tied_labels(seed)
    runs, C = runs_with_labels(labels), (labels[:, :, None] == labels[:, None, :]).mean(axis=0)
    tree, found = p.consensushc(C), p.summary(runs)
    clusters = tree.cut(runs.shape[2])
    expected = cophenet(tree.linkage, squareform(1 - C))[0]
    assert found["cophenetic"] == pytest.approx(expected, abs=1e-12)
    assert found["dispersion"] == pytest.approx(4 * np.mean((C - 0.5) ** 2), abs=1e-12)
    widths = silhouette_samples(1 - C, clusters, metric="precomputed")
    np.testing.assert_allclose(p.silhouette(runs, "chc")["sil_width"], widths, atol=1e-12)
    assert p.predict(runs, "chc").tolist() == clusters.tolist()
    order = tree.reordered(row_means(C)).order
    assert p.predict(runs, "consensus").attrs["iOrd"] == order.tolist()
    assert p.cophcor(runs, "complete") == p.cophcor(C, "complete")


def test_runs_that_agree_have_consensus_measures_of_exactly_one():
    found = p.summary(runs_with_labels(np.tile(np.arange(1001) % 7 % 3, (3, 1))))
    assert found[["cophenetic", "dispersion", "silhouette.consensus"]].tolist() == [1, 1, 1]


def test_samples_that_are_always_together_have_no_cophenetic_correlation():
    runs = runs_with_labels(np.zeros((2, 5), int))
    assert np.isnan(p.cophcor(runs))
    assert p.consensushc(runs).merge.tolist() == [[-1, -2], [-3, 1], [-4, 2], [-5, 3]]


def test_the_measures_of_many_samples_need_no_matrix_of_all_pairs():
    runs = runs_with_labels(np.random.default_rng(0).integers(3, size=(3, 10_000)))
    p.summary(runs[:, :50])  # loads the kernels
    tracemalloc.start()
    found = p.summary(runs), p.silhouette(runs, "consensus")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000**2 / 8
    # A pair is together in each run with chance 1/3, so C has that mean and the variance 2/27.
    assert found[0]["dispersion"] == pytest.approx(4 * (2 / 27 + 1 / 36), abs=1e-3)
