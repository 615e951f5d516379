"""Real matrices, features by samples, from the folder that the variable NMF_DATA names."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pynmfr import esGolub


def path(name: str) -> Path:
    """Find a file in NMF_DATA, or in its sibling benchmarks/data."""
    for folder in ".", "../benchmarks/data":
        if (found := Path(os.environ.get("NMF_DATA", ""), folder, name)).exists():
            return found
    sys.exit(f"Set NMF_DATA to a folder with {name}; docs/performance.md says what it is.")


def dense(name: str) -> pd.DataFrame:
    if name == "esGolub":
        return esGolub().exprs
    return pd.read_csv(path(f"{name}.csv.gz"), index_col=0)


def cosmic() -> pd.DataFrame:
    return pd.read_csv(path("cosmic34_sbs96.tsv.gz"), sep="\t", index_col=0)


def pbmc() -> Any:
    return sp.csc_array(sp.load_npz(path("pbmc3k.npz")), dtype=float)


def catalogue(seed: int, size: float | None = None) -> tuple[Any, Any]:
    """Simulate 200 tumours from seven COSMIC signatures, and return them with the signatures.

    The noise is Poisson, or negative binomial of this `size`.
    """
    names = [f"SBS{name}" for name in ("1", "2", "3", "5", "13", "17b", "18")]
    signatures = pd.read_csv(path("cosmic34_sbs96.tsv.gz"), sep="\t")[names].to_numpy()
    draw = np.random.default_rng(seed)
    active = (draw.random((7, 200)) < 0.4) | np.isin(names, ["SBS1", "SBS5"])[:, None]
    mean = signatures @ (active * draw.lognormal(np.log(700), 1, active.shape))
    spread = draw.gamma(size, 1 / size, mean.shape) if size else 1
    return draw.poisson(mean * spread).astype(float), signatures
