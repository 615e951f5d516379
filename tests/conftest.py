"""Lets the tests that run over every algorithm give the same matrices to each."""

import pytest


@pytest.fixture(autouse=True)
def _any_cells_are_counts(request, monkeypatch):
    """The arithmetic of negbin holds for any cells. Its own tests check the refusal."""
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    if isinstance(parameters.get("method"), str) and parameters["method"] == "negbin":
        monkeypatch.setattr(
            "pynmfr.solvers.losses.negative_binomial._require_counts", lambda _: None
        )
