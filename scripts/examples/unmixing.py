"""
Unmixing a spectral image
=========================

Each pixel of a spectral image is a mixture of a few materials. Their spectra are broad and
overlap, so many bases fit equally well, and least squares alone cannot tell which is the true one.
``volume=True`` takes the tightest.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pynmfr as nm

# %%
# Simulate 40 x 40 pixels of three materials, in 100 bands, with 2% noise. The materials lie in
# patches that blend into each other.

SIDE, draw = 40, np.random.default_rng(1)
bands = np.linspace(400, 900, 100)


def peak(centre: float, width: float) -> np.ndarray:
    return np.exp(-(((bands - centre) / width) ** 2))


spectra = pd.DataFrame(
    {
        "soil": 0.15 + 0.3 * peak(900, 300),
        "grass": 0.08 + 0.1 * peak(550, 40) + 0.5 * peak(840, 110),
        "water": 0.05 + 0.25 * peak(460, 120),
    },
    bands,
)
y, x = np.mgrid[:SIDE, :SIDE].reshape(2, -1) / SIDE
cover = np.exp(4 * np.array([np.sin(7 * x), np.cos(6 * y), np.sin(5 * (x + y) + 2)]))
shares = cover / cover.sum(axis=0)
exact = spectra @ shares
image = exact + draw.normal(0, 0.02 * exact.mean(axis=None), exact.shape)

# %%
# Fit with and without the volume
# -------------------------------
# Both explain the image equally well. ``seed="spa"`` starts from the purest pixels.

fits = {
    "plain": nm.nmf(image, 3, "hals", seed=1),
    "least volume": nm.nmf(image, 3, "hals", seed="spa", volume=True),
}
matches = {name: nm.matchBasis(spectra, fit) for name, fit in fits.items()}
angles = pd.DataFrame({name: np.degrees(np.arccos(one["cosine"])) for name, one in matches.items()})
print({name: round(float(nm.evar(fit, image)), 4) for name, fit in fits.items()})
print(angles.round(1))

# %%
# The spectra
# -----------
# Each is scaled to a sum of 1, since a fit cannot tell a bright material from much of it.

figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, material in zip(axes, spectra, strict=True):
    ax.plot(bands, spectra[material] / spectra[material].sum(), "k", lw=4, alpha=0.3, label="true")
    for name, fit in fits.items():
        ax.plot(bands, fit.W[matches[name].loc[material, "match"]], label=name)
    ax.set(title=material, xlabel="wavelength (nm)")
axes[0].legend()

# %%
# The maps
# --------
# ``scoef`` gives each material's share of a pixel's light.

found = nm.scoef(fits["least volume"]).loc[matches["least volume"]["match"]]
figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
for ax, material, pixels in zip(axes, spectra, found.to_numpy(), strict=True):
    ax.imshow(pixels.reshape(SIDE, SIDE), vmin=0, vmax=1)
    ax.set(title=material, xticks=[], yticks=[])
plt.show()
