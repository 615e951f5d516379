"""Real matrices, features by samples, from the folder that the variable NMF_DATA names."""

import os
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import scipy.sparse as sp

from pynmfr import esGolub


def _path(name: str) -> Path:
    path = Path(os.environ.get("NMF_DATA", ""), name)
    if not path.exists():
        sys.exit(f"Set NMF_DATA to a folder with {name}; docs/performance.md says what it is.")
    return path


def dense(name: str) -> pd.DataFrame:
    if name == "esGolub":
        return esGolub().exprs
    return pd.read_csv(_path(f"{name}.csv.gz"), index_col=0)


def pbmc() -> Any:
    return sp.csc_array(sp.load_npz(_path("pbmc3k.npz")), dtype=float)
