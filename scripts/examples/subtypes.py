"""
Subtypes of leukaemia
=====================

Do these 38 tumours fall into groups, how many, and which genes mark them? This is the analysis of
Brunet et al. (2004), on the data of Golub et al. (1999). The diagnoses are known, but the fit never
sees them, so they can judge its answer. The same steps give the same answer in R's NMF.
"""

import matplotlib.pyplot as plt
import pandas as pd

import pynmfr as nm

# %%
# Genes that hardly vary cannot tell tumours apart, so keep the 500 that vary most. The values stay
# on their own scale: centring them would make many of them negative.

golub = nm.esGolub()
golub = golub[golub.exprs.var(axis=1).nlargest(500).index, :]
diagnosis = golub.pData[["ALL.AML", "Cell"]]

# %%
# How many subtypes?
# ------------------
# Each run starts at random, and puts each tumour with its strongest component. If the groups are
# real, the runs agree on them. Ten runs at each rank keep this page quick; use 30 to 100 for a
# result that you will publish. Shuffled data have no subtypes, so they show what each measure is
# worth by chance.

nm.set_seed(1)
shuffled = nm.nmf(nm.randomize(golub), range(2, 6), nrun=10, seed=123456)
survey = nm.nmf(golub, range(2, 6), nrun=10, seed=123456)
measures = nm.plot(survey, shuffled, ["cophenetic", "evar"], xname="Golub", yname="shuffled")

# %%
# The explained variance always rises with the rank, even on shuffled data, so it chooses nothing.
# The cophenetic correlation is 1 where all runs agree, and is well above chance at every rank here.
# Take the last rank before it falls most steeply. That rule suits samples that form clusters. Where
# they are mixtures, choose the rank as in :doc:`signatures`.

stability = survey.measures.set_index("rank")["cophenetic"]
rank = stability.diff(-1).idxmax()
fit = survey.fit[rank]
print(stability.round(3).to_string())

# %%
# A consensus map has a row and a column for each tumour. A pair is red if every run put it in one
# cluster, and blue if none did. At rank 3 the runs disagree on one tumour alone. At 4 and 5 the
# blocks fray.

# sphinx_gallery_thumbnail_number = 2
maps = nm.consensusmap(survey, annCol=diagnosis, labRow=None, labCol=None)

# %%
# Which tumour is of which subtype?
# ---------------------------------
# The three subtypes are myeloid leukaemia (AML), and the lymphoblastic leukaemia (ALL) of B cells
# and of T cells. Two of the 38 tumours are not with their diagnosis.

subtype = nm.predict(fit)
samples = pd.crosstab(subtype, diagnosis.agg(" ".join, axis=1), rownames=["subtype"], colnames=[""])
print(samples)

# %%
# A label hides how clear a case is. The coefficients show each tumour's share of each component:
# most are nearly pure, and a few, among them the AML that joined the B cells, are mixtures.

coefficients = nm.coefmap(fit, annCol=diagnosis)

# %%
# Which genes mark each subtype?
# ------------------------------
# ``extractFeatures`` with a number takes the largest loadings. A gene that is high everywhere can
# lead more than one list, as M25079 does.

markers = pd.DataFrame({k: genes.index for k, genes in nm.extractFeatures(fit, 3).items()})
print(markers.to_string(index=False))

# %%
# The basis map shows how each of the top genes is shared among the components, and so which of
# them belong to one alone: those with a dark red cell.

genes = nm.basismap(fit, subsetRow=8)

# %%
# Last, collect the plots in one file, in the current folder.

with nm.pdf("subtypes.pdf") as pages:
    pages += [measures, maps.figure, genes.figure, coefficients.figure]
plt.show()
