"""Our own file format for results."""
