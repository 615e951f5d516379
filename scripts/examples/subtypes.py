"""Find subtypes of leukaemia: survey the ranks, label the samples and name their marker genes.

Writes subtypes.pdf to the current folder.
"""

import pandas as pd

import pynmfr as nm

golub = nm.esGolub()
golub = golub[golub.exprs.var(axis=1).nlargest(500).index, :]
diagnosis = golub.pData[["ALL.AML", "Cell"]]

# Shuffled data has no subtypes, so it shows what each measure is worth by chance.
nm.set_seed(1)
shuffled = nm.nmf(nm.randomize(golub), range(2, 6), nrun=10, seed=123456)
survey = nm.nmf(golub, range(2, 6), nrun=10, seed=123456)

# Take the last rank before the clusters' stability falls most steeply.
stability = survey.measures.set_index("rank")["cophenetic"]
rank = stability.diff(-1).idxmax()
fit = survey.fit[rank]
print(stability.round(3).to_string(), end="\n\n")

subtype = nm.predict(fit)
samples = pd.crosstab(subtype, diagnosis.agg(" ".join, axis=1), rownames=["subtype"], colnames=[""])
print(samples, end="\n\n")

markers = pd.DataFrame({k: genes.index for k, genes in nm.extractFeatures(fit, 3).items()})
print(markers.to_string(index=False))

with nm.pdf("subtypes.pdf"):
    nm.plot(survey, shuffled, xname="Golub", yname="shuffled")
    nm.consensusmap(survey, annCol=diagnosis, labRow=None, labCol=None)
    nm.basismap(fit, subsetRow=8)
    nm.coefmap(fit, annCol=diagnosis)
