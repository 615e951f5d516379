import numpy as np
import pytest

from pynmfr.results.consensus_counts import ConsensusCounts


@pytest.mark.parametrize("items", [7, 1200])
def test_the_consensus_is_the_mean_connectivity_however_it_is_kept(items):
    runs = np.random.default_rng(0).integers(1, 4, (7, items))
    counts = ConsensusCounts(items)
    for labels in runs:
        counts.add(labels)
    expected = (runs[:, :, None] == runs[:, None, :]).mean(axis=0)
    np.testing.assert_array_equal(counts.matrix(), expected)
    np.testing.assert_array_equal(
        counts.subset(np.array([4, 1])).matrix(), expected[[4, 1]][:, [4, 1]]
    )


def test_consensus_labels_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="each of 5 items"):
        ConsensusCounts(5, [np.zeros(3, int)])
