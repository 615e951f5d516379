"""Run the same `nmf` call in R and here, and compare the answers."""

from pynmfr.parity.checking import assert_matches_r, assert_reproduces, assert_same, check
from pynmfr.parity.report import Report

__all__ = ["Report", "assert_matches_r", "assert_reproduces", "assert_same", "check"]
