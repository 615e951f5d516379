"""
Mutational signatures
=====================

Each cause of mutations, such as sunlight or a broken repair enzyme, leaves its own pattern among
the 96 kinds of base change. A tumour's counts are a sum of a few such signatures. Which are at work
in this cohort, are they known, and how many mutations did each cause in each tumour?
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pynmfr as nm

# %%
# Simulate 30 signatures, and 120 tumours that each hold some of the first four. As in real cohorts,
# the counts vary more than Poisson's. The catalogue of known signatures lacks S4, so that there is
# something to discover. With real data, ``read_matrix`` reads both the counts and COSMIC's table.

CHANGES = "C>A", "C>G", "C>T", "T>A", "T>C", "T>G"
kinds = [f"{a}[{change}]{b}" for change, a, b in itertools.product(CHANGES, "ACGT", "ACGT")]
names, tumours = [f"S{k}" for k in range(1, 31)], [f"T{j}" for j in range(1, 121)]

draw = np.random.default_rng(1)
signatures = pd.DataFrame(draw.dirichlet(np.full(96, 0.2), 30).T, kinds, names)
present = draw.random((4, 120)) < [[1], [0.6], [0.4], [0.3]]
truth = pd.DataFrame(present * draw.lognormal(6, 0.8, (4, 120)), names[:4], tumours)
mean = signatures[truth.index] @ truth
V = pd.DataFrame(draw.negative_binomial(20, 20 / (20 + mean)), kinds, tumours)
catalogue = signatures.drop(columns="S4")

# %%
# Extract
# -------
# Tumours are mixtures and form no clusters, so the cophenetic correlation is no guide to the rank.
# :doc:`nmfExtract </extraction>` asks instead whether the same components come back when some
# tumours are left out, and whether they predict cells that the fit did not see.

found = nm.nmfExtract(V, range(2, 6), nrun=10, seed=1)
print(found)
nm.plot(found)

# %%
# The two panels agree. The error is lowest at rank 4, and beyond it the least stable component,
# which the line follows, falls below the grey limit: the runs do not agree on a fifth.
#
# Here are the four signatures, in the order of their share of all mutations. The features' labels
# give the bars their usual order and colours. The whiskers show how much the runs differ.

# sphinx_gallery_thumbnail_number = 2
nm.plot(found, "components")

# %%
# Name them
# ---------
# Three components are known signatures. The other has no close match.

matches = nm.matchBasis(found, catalogue)
print(matches.round(2))

# %%
# Nor does a mixture of up to three explain it, so it is new. Every tumour has S1, and a signature
# that is never seen without another may take in a little of it: the shares show how much.

mixtures = nm.matchBasis(found, catalogue, most=3)
print(mixtures.round(2))

# %%
# Attribute
# ---------
# In the extracted H some tumours have a little of components that they lack, because that improves
# the fit. ``nmfAttribute`` keeps a signature only where the counts give evidence for it. Add the
# new one to the catalogue first, or known ones would stand in for it.

new = nm.basis(found)[mixtures["new"].idxmax()]
activities = nm.nmfAttribute(V, catalogue.assign(new=new), seed=1)
print(activities)
nm.plot(activities)

# %%
# The four true signatures stand out from the 30 on offer. Here is one tumour beside what its
# signatures add up to. The intervals show how sure each amount is; the true ones are printed.

actual = truth.rename({"S4": "new"})
print(actual["T1"].round())
nm.plot(activities, sample="T1")
plt.show()

# %%
# :doc:`/attribution` says how the signatures are chosen, and what the limits are.
