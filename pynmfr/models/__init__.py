"""The data that a fit works on, the models that it fits, and its results."""
