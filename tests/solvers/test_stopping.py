"""Stopping rules as values. What they decide is compared with R in tests/r_reference."""

import pytest

import pynmfr as p
from tests.matrices import X


@pytest.mark.parametrize(
    "rule", [p.nmf_stop_connectivity, p.nmf_stop_stationary, p.nmf_stop_iteration(3)]
)
def test_calling_a_stopping_rule_as_in_r_is_an_error_that_gives_the_replacement(rule):
    with pytest.raises(p.NMFError, match="stop=nmf_stop_connectivity"):
        p.nmf(X, 2, stop=lambda strategy, i, y, x: rule(strategy, i, y, x))
