"""A matrix with annotated rows and columns, after Bioconductor's ExpressionSet."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.data.labels import in_order, positions, real_labels
from pynmfr.errors import NMFTypeError, NMFValueError


def _annotation(
    table: pd.DataFrame, name: str, items: str, labels: "pd.Index[Any]"
) -> pd.DataFrame:
    """Pair a table with the items, and give it their labels, so that subsets stay paired."""
    if table.shape == (0, 0):
        return pd.DataFrame(index=labels)
    table = in_order(table, name, items, labels, extra=True)
    if len(table) != len(labels):
        raise NMFValueError(f"{name} has {len(table)} rows, for {len(labels)} {items}.")
    if real_labels(labels) is None or table.index.equals(labels):
        return table
    return table.set_axis(labels)


@dataclass(eq=False, repr=False)
class ExpressionSet:
    """Expression values with their annotations, accepted wherever a target is.

    Attributes
    ----------
    exprs : DataFrame
        Features by samples. An array is taken too.
    pData, fData : DataFrame
        One row for each sample, and for each feature. They follow the labels of `exprs`.
        Either may be left out.

    See Also
    --------
    esGolub : One that comes with the package.
    basismap, coefmap : Draw its annotations beside a fit.

    Examples
    --------
    >>> esGolub()[:200, :].shape
    (200, 38)
    """

    exprs: pd.DataFrame
    pData: pd.DataFrame = field(default_factory=pd.DataFrame)
    fData: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        if isinstance(self.exprs, np.ndarray) and self.exprs.ndim == 2:
            self.exprs = pd.DataFrame(self.exprs)
        for name in "exprs", "pData", "fData":
            if not isinstance(part := getattr(self, name), pd.DataFrame):
                raise NMFTypeError(f"{name} must be a DataFrame, not {type(part).__name__}.")
        self.pData = _annotation(self.pData, "pData", "samples", self.exprs.columns)
        self.fData = _annotation(self.fData, "fData", "features", self.exprs.index)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of features and of samples."""
        return self.exprs.shape

    def __getitem__(self, key: Any) -> "ExpressionSet":
        if not isinstance(key, tuple) or len(key) != 2:
            raise NMFValueError("Subset with features and samples, as in x[:10, :].")
        rows = positions(key[0], self.shape[0], self.exprs.index, "feature")
        columns = positions(key[1], self.shape[1], self.exprs.columns, "sample")
        paired = replace(self)  # again, since a part may have been assigned
        return ExpressionSet(
            self.exprs.iloc[rows, columns], paired.pData.iloc[columns], paired.fData.iloc[rows]
        )

    def __repr__(self) -> str:
        return (
            f"ExpressionSet\nassayData: {self.shape[0]} features, {self.shape[1]} samples\n"
            f"pData: {', '.join(map(str, self.pData))}\nfData: {', '.join(map(str, self.fData))}"
        )
