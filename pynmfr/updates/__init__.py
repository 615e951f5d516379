"""R's functions for a single step."""
