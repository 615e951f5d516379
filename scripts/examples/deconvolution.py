"""Learn the profiles of three cell types from noisy pure samples, then unmix new samples."""

import pandas as pd

import pynmfr as nm

TYPES, REPLICATES = ["B", "T", "NK"], 10

simulated = nm.syntheticNMF(300, [REPLICATES] * len(TYPES), noise=0.1, seed=1)
profiles = pd.DataFrame(nm.basis(simulated), columns=TYPES)
membership = pd.DataFrame(nm.coef(simulated), index=TYPES)

# Starting from the known types gives the components their names. Multiplicative steps
# cannot leave a zero, so the start has none.
averages = simulated @ membership.T / REPLICATES
start = nm.nmfModel(W=averages + 0.01, H=membership + 0.01)
fit = nm.nmf(simulated, len(TYPES), "lee", seed=start)

# Any scale can move between W and H. Choose the one in which a pure sample counts as 1.
fit = nm.scale(fit, "coef", REPLICATES)

truth = pd.DataFrame(
    {"mostly B": [0.8, 0.1, 0.1], "no B": [0, 0.5, 0.5], "mostly NK": [0.1, 0.2, 0.7]}, TYPES
)
shares = nm.scoef(nm.project(fit, profiles @ truth))
print(pd.concat({"true": truth.T, "estimated": shares.T}, axis=1).round(2))
