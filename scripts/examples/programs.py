"""
Programs in single cells
========================

A cell expresses the genes of its type, and also those of what it is doing, such as dividing. A
clustering gives each cell one label, and so has to mix up the two. A fit gives each its own
component, or *program*, and lets a cell use several.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

import pynmfr as nm

# %%
# Simulate 450 cells of three types, of which a third, of any type, are dividing. Each type and the
# cell cycle raise 25 genes. Another 25 are high in every cell, and the rest are low. The cells are
# sequenced to different depths.

draw = np.random.default_rng(1)
groups = np.repeat(["B", "T", "NK", "cycle", "house", "other"], [25, 25, 25, 25, 25, 75])
var = pd.DataFrame(index=[f"{group}{number}" for number, group in enumerate(groups)])
obs = pd.DataFrame(index=[f"cell{number}" for number in range(450)])
obs["type"] = draw.choice(["B", "T", "NK"], 450)
obs["cycling"] = (draw.random(450) < 1 / 3) * draw.uniform(0.3, 1, 450)

of_type = obs[["type"]].to_numpy() == groups
of_cycle = obs[["cycling"]].to_numpy() * (groups == "cycle")
mean = 0.1 + 2 * of_type + 3 * of_cycle + 4 * (groups == "house")
depth = draw.lognormal(0, 0.3, (450, 1))
adata = AnnData(csr_array(draw.poisson(mean * depth)), obs, var)

# %%
# Find the programs
# -----------------
# An AnnData is fitted as it is, with cells in rows, and stays sparse. Here it holds raw counts,
# so :doc:`nmfExtract </extraction>` fits them by their likelihood. With real data, ``layer`` and
# ``mask_var`` :doc:`choose the values and the variable genes </single-cells>`.

found = nm.nmfExtract(adata, range(2, 6), nrun=10, seed=1)
print(found)
nm.plot(found)

# %%
# Four programs predict held-out counts best, and the runs agree on all four. On a fifth they do
# not. In the map of H, three programs each keep to one type. The fourth is in the dividing cells of
# every type, and is the strongest in none, so labels alone would miss it.

# sphinx_gallery_thumbnail_number = 2
nm.coefmap(found, Colv="basis", annCol=obs, tracks=None, labCol=None, height=3.5)

# %%
# Name them
# ---------
# The largest loadings of a type's program are the genes that are high in every cell, which say
# nothing. ``basisScores`` ranks the genes by how they go with each program instead.

scores = nm.basisScores(found, adata)
by_loading, by_score = (
    table.apply(lambda program: " ".join(program.nlargest(3).index))
    for table in (nm.basis(found), scores)
)
print(pd.DataFrame({"by loading": by_loading, "by score": by_score}))

# %%
# Use them
# --------
# ``annotate`` writes the fit where scanpy looks for it. Divided by its sum, a cell's row no longer
# depends on its depth. The share of the fourth program follows the true activity of the cycle, in
# the same way for all three types.

nm.annotate(adata, found)
usage = adata.obsm["X_nmf"] / adata.obsm["X_nmf"].sum(axis=1, keepdims=True)
cycle = scores[groups == "cycle"].mean().argmax()

_, axes = plt.subplots(figsize=(5, 3.5), layout="constrained")
for name, cells in obs.groupby("type").indices.items():
    axes.plot(obs["cycling"].iloc[cells], usage[cells, cycle], ".", label=name)
axes.set(xlabel="True activity of the cell cycle", ylabel="Share of its program")
axes.legend()
plt.show()
