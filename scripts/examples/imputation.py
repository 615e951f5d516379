"""Compare algorithms on one matrix, then hide a tenth of its cells and estimate them."""

import numpy as np
import pandas as pd

import pynmfr as nm

golub = nm.esGolub()[:300, :]
V = np.log2(golub.exprs)

fits = nm.nmf(V, 3, ["brunet", "lee", "nsNMF", "offset"], seed=222)
ranking = nm.compare(fits, class_=golub.pData["Cell"], target=V, sort_by="evar")
print(ranking[["evar", "purity", "niter"]].round(4), end="\n\n")

# R counts a matrix's cells down its columns, so order="F" hides the same ones as R does.
nm.set_seed(3)
hidden = np.isin(np.arange(V.size), nm.sample(V.size, V.size // 10)).reshape(V.shape, order="F")
known = V.mask(hidden)

estimates = {
    "mean of the gene": known.mean(axis=1).to_numpy()[:, None],
    # R's way: fill the holes with anything, and give them no weight.
    "ls-nmf": nm.fitted(nm.nmf(known.fillna(0), 3, "ls-nmf", weight=1.0 - hidden, seed=1)),
    # The short way, which R lacks.
    "na_rm": nm.fitted(nm.nmf(known, 3, "hals", na_rm=True, seed=1)),
}
misses = pd.DataFrame({name: (V - guess).to_numpy()[hidden] for name, guess in estimates.items()})
errors = (misses**2).mean() ** 0.5
print("Root mean squared error on the hidden cells:", errors.round(3).to_string(), sep="\n")
