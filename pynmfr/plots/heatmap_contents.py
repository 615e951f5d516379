"""What a heatmap shows, and in which order."""

from dataclasses import dataclass, field
from typing import Any

from pynmfr.common.types import Floats, Integers
from pynmfr.plots.ordering import Ordering
from pynmfr.plots.tracks import Tracks
from pynmfr.rbase.hclust import Dendrogram


@dataclass(frozen=True)
class Side:
    """The rows from the top, or the columns from the left."""

    positions: Integers  # in the whole matrix
    labels: list[str]
    label_size: float
    tracks: Tracks
    ordering: Ordering
    tree_size: float
    cell_size: float | None


@dataclass(eq=False, repr=False)
class Heatmap:
    """A drawn heatmap.

    Attributes
    ----------
    figure : Figure
        The matplotlib figure that it is drawn in, to change or to save.
    rowInd, colInd : ndarray
        The positions, from 0, of the rows and columns shown. As in R, the rows are listed
        from the bottom up.
    Rowv, Colv : Dendrogram or None
        The trees, of the sides that were clustered.

    See Also
    --------
    aheatmap, basismap, coefmap, consensusmap : Draw one.

    Examples
    --------
    >>> aheatmap([[1, 9, 2]], figure=Figure()).colInd.tolist()
    [0, 2, 1]
    """

    values: Floats  # scaled, and in the order shown
    rows: Side
    columns: Side
    text: Any
    style: dict[str, Any]  # the arguments of `aheatmap`
    figure: Any = field(default=None, init=False)

    @property
    def rowInd(self) -> Integers:
        return self.rows.positions[::-1]

    @property
    def colInd(self) -> Integers:
        return self.columns.positions

    @property
    def Rowv(self) -> Dendrogram | None:
        return self.rows.ordering.tree

    @property
    def Colv(self) -> Dendrogram | None:
        return self.columns.ordering.tree

    def __repr__(self) -> str:
        return "<Heatmap of {} x {}>".format(*self.values.shape)
