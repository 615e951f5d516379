"""The Golub leukaemia data, as ``scripts/export_golub.R`` writes them from the R package."""

from pathlib import Path
from typing import Any

import pandas as pd

from pynmfr.data.expression_set import ExpressionSet


def _read(part: str, **arguments: Any) -> pd.DataFrame:
    path = Path(__file__).with_name(f"golub_{part}.csv.gz")
    table: pd.DataFrame = pd.read_csv(path, index_col=0, **arguments)
    return table


def esGolub() -> ExpressionSet:
    """Load the expression of 5,000 genes in 38 leukaemia samples.

    The data are those of Golub et al. [1]_, reduced to the most variable genes by Brunet
    et al. [2]_, as distributed with the R package NMF by Gaujoux and Seoighe (GPL >= 2).

    Returns
    -------
    ExpressionSet
        ``.exprs`` holds the values. ``.pData`` gives each sample's disease, "ALL.AML",
        and its type of cell, "Cell", which is empty for AML, as in R.

    See Also
    --------
    ExpressionSet : Subset it, as in ``esGolub()[:200, :]``.
    syntheticNMF : Simulated data, whose true factors are known.
    read_matrix : Read data of your own.

    References
    ----------
    .. [1] Golub et al. (1999), Science 286(5439), 531-537.
    .. [2] Brunet, Tamayo, Golub and Mesirov (2004), PNAS 101(12), 4164-4169.

    Examples
    --------
    >>> esGolub().pData["ALL.AML"].value_counts().to_dict()
    {'ALL': 27, 'AML': 11}
    """
    counts = _read("exprs")
    return ExpressionSet(
        pd.DataFrame(counts.to_numpy(float), counts.index, counts.columns),
        _read("samples", na_filter=False, dtype={"ALL.AML": "category", "Cell": "category"}),
        _read("features"),
    )
