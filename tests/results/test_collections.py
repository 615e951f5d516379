import pytest

import pynmfr as p
from pynmfr.rbase.names import unique_names
from tests.matrices import X


def test_repeated_names_are_told_apart_as_by_rs_make_unique():
    assert unique_names(["a", "b", "a", "a"]) == ["a", "b", "a.1", "a.2"]
    assert unique_names(["a", "a", "a.1", "a.1"]) == ["a", "a.2", "a.1", "a.1.1"]


@pytest.mark.parametrize("options", ["k", "-k"])
def test_a_subset_of_several_runs_keeps_what_the_callback_returned(options):
    runs = p.nmf(X, 2, nrun=2, stop=7, options=options, callback=p.niter)
    assert runs[:3, :].callback == [7, 7]


def test_the_time_of_runs_that_were_not_kept_cannot_be_added_up():
    with pytest.raises(p.NMFTypeError, match='options="k"'):
        p.seqtime(p.nmf(X, 2, nrun=2, stop=7))
