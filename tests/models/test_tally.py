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
