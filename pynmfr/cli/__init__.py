"""The pynmfr command."""
