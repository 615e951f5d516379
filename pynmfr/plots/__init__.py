"""Plots. matplotlib is imported only by the modules that draw, when they are first needed."""
