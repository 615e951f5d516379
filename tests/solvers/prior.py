"""The prior of missing cells as the manual states it, in dense NumPy."""

import numpy as np


def _precisions(rows, columns, variance):
    mean = rows.mean()
    return variance(mean) / np.outer(variance(rows), variance(mean * columns))


def slopes_of_a_fit(res, V, known, variance):
    """Return the pull and the cost of each cell, under the loss and the prior together."""
    F, (n, p, rank), V = res.W @ res.H, res.fit.shape, np.where(known, V, 0)
    rows = V.sum(axis=1) / known.sum(axis=1)
    columns = V.sum(axis=0) / (rows @ known)
    rows = V.sum(axis=1) / (known @ columns)
    guesses, parameters, missing = np.outer(rows, columns), rank * (n + p - rank), ~known
    if missing.mean() > 0.5:
        down = up = min(parameters / missing.sum(), 1) * _precisions(rows, columns, variance)
    else:
        crowding = np.maximum.outer(n * missing.sum(axis=1), p * missing.sum(axis=0))
        weights = missing * parameters / np.maximum(crowding, parameters)
        down, up = weights / variance(guesses), weights / variance(F)
    strength = res.parameters.get("prior_strength", 0)
    return V / variance(F) + strength * up * guesses, F * (known / variance(F) + strength * down)


def of_new_samples(res, V, known, variance):
    """Return the guess of each cell in a projection, and the weight of its squared error."""
    (n, p, rank), rows = res.fit.shape, res.W @ res.H.mean(axis=1)
    columns, parameters = np.where(known, V, 0).sum(axis=0) / (rows @ known), rank * (n + p - rank)
    weights = ~known * parameters / np.maximum(p * (~known).sum(axis=0), parameters)
    weights *= res.parameters.get("prior_strength", 0) * _precisions(rows, columns, variance)
    return np.outer(rows, columns), weights
