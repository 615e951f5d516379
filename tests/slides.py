"""Simulated spots on a square slide, whose coefficients vary smoothly."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment


def grid(side):
    """Return the graph that links each spot to the four beside it."""
    chain, same = sp.eye_array(side, k=1) + sp.eye_array(side, k=-1), sp.eye_array(side)
    return sp.csr_array(sp.kron(chain, same) + sp.kron(same, chain))


def slide(side, features, level):
    """Return Poisson counts of this mean `level`, and their three true rows of H."""
    draw, places = np.random.default_rng(0), np.indices((side, side)).reshape(2, -1).T / side
    centres = np.array([[0.15, 0.2], [0.85, 0.3], [0.4, 0.85]])
    H = np.exp(-np.square(places - centres[:, None]).sum(axis=2) / 0.12)
    mean = draw.exponential(1, (features, 3)) @ H
    return draw.poisson(mean * level / mean.mean()).astype(float), H


def coefficient_error(found, truth):
    """Return the root mean square of the sines between matched rows, whatever their scale."""
    found, truth = (X / np.linalg.norm(X, axis=1)[:, None] for X in (np.asarray(found), truth))
    cosines = truth @ found.T
    return np.sqrt(np.mean(1 - cosines[linear_sum_assignment(-cosines)] ** 2))
