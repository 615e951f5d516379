"""V, checked and packed: in memory, on disk or on a cluster."""
