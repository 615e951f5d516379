import pytest

from pynmfr.io import blocks


@pytest.fixture(params=["pyarrow", "small blocks", "no pyarrow"])
def engine(request, monkeypatch):
    """Read text in each of the ways that must agree."""
    if request.param == "no pyarrow":
        monkeypatch.setattr(blocks, "find_spec", lambda name: None)
    if request.param == "small blocks":
        monkeypatch.setattr(blocks, "_LARGEST_BLOCK", 7)
