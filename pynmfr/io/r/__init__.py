"""R's saved files."""
