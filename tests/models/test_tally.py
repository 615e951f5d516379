import numpy as np
import pytest

from pynmfr.models.tally import Tally


@pytest.mark.parametrize("items", [7, 1200])
def test_the_consensus_is_the_mean_connectivity_however_it_is_kept(items):
    runs = np.random.default_rng(0).integers(1, 4, (7, items))
    tally = Tally(items)
    for labels in runs:
        tally.add(labels)
    expected = (runs[:, :, None] == runs[:, None, :]).mean(axis=0)
    np.testing.assert_array_equal(tally.matrix(), expected)
    np.testing.assert_array_equal(
        tally.subset(np.array([4, 1])).matrix(), expected[[4, 1]][:, [4, 1]]
    )


def test_labels_of_the_wrong_length_never_reach_the_kernel():
    with pytest.raises(ValueError, match="reshape"):
        Tally(5, 1, labels=[np.zeros(3, int)]).matrix()
