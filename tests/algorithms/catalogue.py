"""Every registered algorithm, with the arguments that it cannot do without."""

import pynmfr as p

METHODS = p.nmfAlgorithm(all=True)


def needs(method, V, rank):
    return {"rank": rank}
