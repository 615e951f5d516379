"""
Unmixing new samples
====================

A tissue is a mixture of cell types. If pure samples of each type have been measured, a fit can
learn their profiles, and then say how much of each is in a new sample.
"""

import matplotlib.pyplot as plt
import pandas as pd

import pynmfr as nm

# %%
# Simulate ten noisy pure samples of each of three types, in 300 genes.

TYPES, REPLICATES = ["B", "T", "NK"], 10

simulated = nm.syntheticNMF(300, [REPLICATES] * len(TYPES), noise=0.1, seed=1)
profiles = pd.DataFrame(nm.basis(simulated), columns=TYPES)
membership = pd.DataFrame(nm.coef(simulated), index=TYPES)

# %%
# Learn the profiles
# ------------------
# Starting from the known types gives the components their names. Multiplicative steps cannot leave
# a zero, so the start has none.

averages = simulated @ membership.T / REPLICATES
start = nm.nmfModel(W=averages + 0.01, H=membership + 0.01)
fit = nm.nmf(simulated, len(TYPES), "lee", seed=start)

# %%
# Any scale can move between W and H. Choose the one in which a pure sample counts as 1, or the
# coefficients of different types could not be read as proportions.

fit = nm.scale(fit, "coef", REPLICATES)
nm.profplot(fit, labels=None, height=3)

# %%
# Unmix
# -----
# ``project`` holds the profiles as they are, and finds the coefficients of new samples. ``scoef``
# turns those into shares. Here each is within 0.03 of the truth.

truth = pd.DataFrame(
    {"mostly B": [0.8, 0.1, 0.1], "no B": [0, 0.5, 0.5], "mostly NK": [0.1, 0.2, 0.7]}, TYPES
)
shares = nm.scoef(nm.project(fit, profiles @ truth))
print(pd.concat({"true": truth.T, "estimated": shares.T}, axis=1).round(2))
plt.show()
