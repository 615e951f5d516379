"""`nmf`: from its arguments to a plan, the one loop, and many runs of it."""
