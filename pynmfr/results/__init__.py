"""Fits, collections of fits, and how they print."""
