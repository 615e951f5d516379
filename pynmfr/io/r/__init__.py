"""R's format, and its objects to and from ours. `pynmfr.io.rds` has the public functions."""
