"""
Sources of air pollution
========================

A filter that is exposed for a day collects dust from several sources. Each source has a *profile*
of chemical species, and a *contribution* on each day. The species differ a thousandfold in amount,
and the laboratory gives each reading an uncertainty. A fit that weighs the readings by these is
known in this field as positive matrix factorisation.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pynmfr as nm

# %%
# Simulate 360 days and four sources. A profile has the nanograms of each species in a microgram of
# the source's dust. The smelter gives little mass, and shows in a few trace metals.

SPECIES = "OC EC SO4 NO3 NH4 Al Si Ca Fe K Ti Mn Zn Cu Pb Se"
profiles = pd.DataFrame(
    {
        "coal": [200, 10, 550, 10, 180, 0, 10, 5, 3, 4, 2, 0, 0, 0, 0.2, 1],
        "traffic": [450, 300, 20, 180, 20, 0, 0, 0, 6, 12, 1, 0, 2, 3, 0, 0],
        "soil": [80, 0, 20, 10, 0, 200, 450, 120, 90, 25, 10, 2, 0, 0, 0, 0],
        "smelter": [50, 20, 300, 0, 0, 0, 30, 20, 200, 15, 0, 20, 200, 60, 80, 5],
    },
    index=SPECIES.split(),
)
draw = np.random.default_rng(1)
is_upwind = draw.random((4, 360)) < 0.7
contributions = pd.DataFrame(
    is_upwind * draw.lognormal(0, 0.7, (4, 360)) * [[6], [4], [1], [0.1]],
    index=profiles.columns,
    columns=pd.date_range("2025-01-01", periods=360).strftime("%Y-%m-%d"),
)
actual = profiles @ contributions

# %%
# A reading is uncertain by 8% of its value, and by a third of the species' detection limit. Since
# the laboratory subtracts a blank, some readings come out negative. For the lightest elements it
# reports nothing below the limit.

limit = 0.2 * actual.median(axis=1)
uncertainty = ((0.08 * actual) ** 2).add((limit / 3) ** 2, axis=0) ** 0.5
readings = actual + uncertainty * draw.normal(size=actual.shape)
readings.loc[["Al", "Si"]] = readings.where(readings.ge(limit, axis=0))
print((readings < 0).sum().sum(), "negative,", readings.isna().sum().sum(), "below the limit")

# %%
# Prepare the readings
# --------------------
# Leave the negative readings as they are: raising them to zero would bias the small values upwards.
# A reading below the limit is not missing, for it is known to be small. So it is put in the middle
# of its range, with an uncertainty that spans the range. The weights are the inverse variances. The
# last 60 days are kept for later.

is_below = readings.isna()
V = readings.mask(is_below, limit / 2, axis=0)
u = uncertainty.mask(is_below, limit / 2, axis=0)
V, later = V.iloc[:, :300], V.iloc[:, 300:]
u, u_later = u.iloc[:, :300], u.iloc[:, 300:]

# %%
# How many sources?
# -----------------
# With weights, :doc:`nmfExtract </extraction>` fits by weighted least squares. The runs agree on
# four sources, and a fifth does not help to predict held-out readings.

found = nm.nmfExtract(V, range(2, 7), weight=u**-2, nrun=10, seed=1)
print(found)
nm.plot(found)

# %%
# *Q* is the sum of the squared residuals, each in units of its uncertainty. If the model and the
# uncertainties are right, it is near the number of readings less the number of fitted values. Far
# above that, a source is missing or the uncertainties are too small. Q falls with every source that
# is added, so look for the first rank at which the ratio is near 1.

fits = {k: nm.nmf(V, k, "hals", weight=u**-2, nrun=5, seed=1) for k in range(2, 7)}
Q = pd.Series({k: ((V - nm.fitted(fit)) / u).pow(2).sum().sum() for k, fit in fits.items()})
expected = V.size - Q.index * sum(V.shape)
print(pd.DataFrame({"Q": Q, "expected": expected, "ratio": Q / expected}).round(2))

# %%
# Read the profiles
# -----------------
# An analyst names each source by the species that it accounts for, such as lead and zinc for the
# smelter. Here the true contributions give the names. The bars are the share of each species that
# comes from the source, and the dots are the truth.

agreement = nm.profcor(found, contributions.iloc[:, :300])
names = agreement.idxmax(axis=1)
W, H = nm.basis(found).rename(columns=names), nm.coef(found).rename(index=names)


def shares_of_species(W: pd.DataFrame, H: pd.DataFrame) -> pd.DataFrame:
    amounts = W * H.sum(axis=1)
    return amounts.div(amounts.sum(axis=1), axis=0)


shares = shares_of_species(W, H)
true_shares = shares_of_species(profiles, contributions.iloc[:, :300])

# sphinx_gallery_thumbnail_number = 2
figure, panels = plt.subplots(4, sharex=True, sharey=True, figsize=(7, 5), layout="constrained")
for source, axes in zip(profiles, panels, strict=True):
    axes.bar(shares.index, shares[source])
    axes.plot(true_shares[source], "k.", clip_on=False)
    axes.set(ylabel=source, ylim=(0, 1))
figure.supylabel("Share of the species")

# %%
# Apportion new days
# ------------------
# ``project`` keeps the profiles and finds the contributions of later days, whose readings have
# weights of their own. A contribution times the sum of its profile is the mass of the measured
# species that the source gave. The smelter's days are right, but its mass is too low: its sulphate
# and carbon are lost in the noise of those from coal and traffic.

H_later = nm.project(found, later, weight=u_later**-2).rename(index=names)
mass = H_later.mul(W.sum(), axis=0)
true_mass = contributions.iloc[:, 300:].mul(profiles.sum(), axis=0)

figure, panels = plt.subplots(4, sharex=True, figsize=(7, 5), layout="constrained")
for source, axes in zip(profiles, panels, strict=True):
    axes.plot(mass.loc[source].to_numpy(), label="projected")
    axes.plot(true_mass.loc[source].to_numpy(), "k.", label="true")
    axes.set(ylabel=source)
figure.supylabel("Nanograms in a cubic metre")
axes.set(xlabel="Day")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
plt.show()
