"""
Migrating a script
==================

An R script becomes a Python one line by line, and keeps its numbers. Here is one to port:

.. literalinclude:: ../../scripts/examples/migration.R
   :language: r

In R 4.2 with NMF 0.25 it prints:

.. code-block:: text

        ALL AML
      1   1  10
      2  17   1
      3   9   0
    [1] "Y00787_s_at" "X17042_at"
    [1] 1140949.57045       1.00000
"""

import matplotlib.pyplot as plt
import pandas as pd

import pynmfr as nm

# %%
# Let the command port the fits
# -----------------------------
# On a machine with R, ``pynmfr migrate migration.R --out tests`` runs the script, spells each call
# of ``nmf`` in Python, and compares the answers:
#
# .. code-block:: text
#
#     Call 1
#       R:      nmf(V, 3, "nsNMF", nrun = 10, seed = 123456, theta = 0.3, .options = "-p")
#       Python: nmf(V, 3, "nsNMF", nrun=10, seed=123456, theta=0.3, options="-p")
#       Matches R: 7.56 s in R, 0.268 s here.
#
# It also writes :doc:`the whole port and its tests </migrate>`, which need no R.
#
# Or port it by hand
# ------------------
# ``set_seed`` and ``sample`` make R's draws, so they pick the same genes. Positions count from 0.

golub = nm.esGolub()

nm.set_seed(7)
V = golub.exprs.iloc[nm.sample(5000, 400)]
res = nm.nmf(V, 3, "nsNMF", nrun=10, seed=123456, theta=0.3, options="-p")

# %%
# Labels are R's: the components are 1, 2 and 3, in the clusters and in the lists of features. So
# ``[[1]]`` becomes ``[1]``, and the positions that it holds carry their genes' names.

table = pd.crosstab(nm.predict(res), golub.pData["ALL.AML"], rownames=[""], colnames=[""])
markers = list(nm.extractFeatures(res, 2)[1].index)
print(table, markers, f"{nm.deviance(res):.5f} {nm.cophcor(res):.5f}", sep="\n")

# %%
# That is what R printed. Plots take R's arguments too, with ``None`` for ``NA``.

nm.consensusmap(res, annCol=golub.pData[["ALL.AML"]], labRow=None, labCol=None)
plt.show()

# %%
# All ten runs found the same three clusters, so the map has only red and blue. :doc:`/from-r` has
# the other rules of spelling, and :doc:`/differences` the few calls whose answer is not R's.
