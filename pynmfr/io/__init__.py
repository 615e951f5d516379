"""Files: matrices as users save them, R's saved fits, and our own format."""
