"""Choosing a rank: the errors on held-out cells, and the components that many runs agree on."""
