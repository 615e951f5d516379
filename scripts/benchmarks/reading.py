"""Reading a large CSV file, beside pandas."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, require_close, timed
from pynmfr.io.matrices import read_matrix


def csv() -> Iterator[Row]:
    values = np.random.default_rng(0).gamma(2, 50, (200, 2000)).round(4)
    lines = [",".join(map(str, row)) for row in values.tolist()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "V.csv")
        with path.open("w") as file:
            print("gene", *(f"s{j}" for j in range(2000)), sep=",", file=file)
            file.writelines(f"g{i},{lines[i % 200]}\n" for i in range(20_000))
        theirs, expected = timed(lambda: pd.read_csv(path, index_col=0), 4)
        ours, found = timed(lambda: read_matrix(path), 4)
    require_close(found, expected)
    yield Row("read_matrix, CSV of 20,000 x 2,000", ours, "pandas.read_csv", theirs)
