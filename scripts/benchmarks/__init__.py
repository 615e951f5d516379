"""Benchmarks. A job yields rows; it checks each answer before it reports a time."""
