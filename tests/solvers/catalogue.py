"""Every registered algorithm, with the arguments that it cannot do without."""

import numpy as np

import pynmfr as p

METHODS = p.nmfAlgorithm(all=True)
_REQUIRED = {
    "ls-nmf": {"weight": 1},
    "pe-nmf": {"alpha": 0.01, "beta": 0.01},
    "beta": {"beta": 1.5},
}


def needs(method, V, rank):
    if method.endswith("siNMF"):
        groups = {"g": np.arange(V.shape[1]) % 2 == 0}
        return {"rank": p.nmfModel(rank, V.shape, cterms=groups)}
    return {"rank": rank} | _REQUIRED.get(method, {})
