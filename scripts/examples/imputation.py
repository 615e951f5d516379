"""
Missing cells
=============

A fit needs only some of the cells to find its components, and their product then estimates the
rest. To learn how far to trust such estimates, hide cells whose values are known, and compare.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pynmfr as nm

golub = nm.esGolub()[:300, :]
V = np.log2(golub.exprs)

# %%
# On the whole matrix, the choice of algorithm hardly matters: each explains the same share of it
# to within 0.002. Least squares is the usual loss for logarithms, so the fits below use that.

fits = nm.nmf(V, 3, ["brunet", "lee", "nsNMF", "offset"], seed=222)
ranking = nm.compare(fits, class_=golub.pData["Cell"], target=V, sort_by="evar")
print(ranking[["evar", "purity", "niter"]].round(4))

# %%
# Hide a tenth of the cells
# -------------------------
# R counts a matrix's cells down its columns, so ``order="F"`` hides the same ones as R does. The
# map shows the first 40 genes, with the hidden cells in pale grey.

nm.set_seed(3)
hidden = np.isin(np.arange(V.size), nm.sample(V.size, V.size // 10)).reshape(V.shape, order="F")
known = V.mask(hidden)
nm.aheatmap(known[:40], ["steelblue", "navy"], Rowv=None, Colv=None, labRow=None, labCol=None)

# %%
# Estimate them
# -------------
# ``na_rm=True`` leaves the missing cells out of the loss, and ``fitted`` gives every cell. R lacks
# that argument: there one fills the holes with anything, and gives them no weight. Each gene's
# mean is the estimate to beat, and filling the holes with zeros is the mistake to avoid.

estimates = {
    "mean of the gene": known.mean(axis=1).to_numpy()[:, None],
    "na_rm": nm.fitted(nm.nmf(known, 3, "hals", na_rm=True, seed=1)),
    "ls-nmf": nm.fitted(nm.nmf(known.fillna(0), 3, "ls-nmf", weight=1.0 - hidden, seed=1)),
    "holes as zeros": nm.fitted(nm.nmf(known.fillna(0), 3, "hals", seed=1)),
}
misses = pd.DataFrame({name: (V - guess).to_numpy()[hidden] for name, guess in estimates.items()})
errors = (misses**2).mean() ** 0.5
print("Root mean squared error on the hidden cells:", errors.round(3).to_string(), sep="\n")

# %%
# The two ways of leaving cells out agree, and gain only 5% on the mean: three components say little
# about how most of these genes vary. Zeros pull the estimates below the diagonal, and do far worse
# than the mean. The column of points on the left is the floor of the data, which are cut off at 20.

truth = V.to_numpy()[hidden]
_, panels = plt.subplots(1, 2, figsize=(7, 3.5), sharex=True, sharey=True, layout="constrained")
for axes, name in zip(panels, ["na_rm", "holes as zeros"], strict=True):
    axes.plot(truth, truth - misses[name], ".", markersize=3)
    axes.axline((8, 8), slope=1, color="0.4", linestyle="--")
    axes.set(title=name, xlabel="Hidden value", ylabel="Estimate")

# %%
# Which rank estimates best?
# --------------------------
# Your own missing cells have no known values, but cross-validation can hide some of the others.

validation = nm.nmfCrossValidate(known, range(1, 9), "hals", na_rm=True, seed=1)
nm.plot(validation)
plt.show()

# %%
# The error on the fitted cells falls with every component. That on the held-out cells levels
# off, as further components describe noise. The best rank is the lowest whose error is within a
# standard error of the least.
# :doc:`/noise` has more on missing cells.
