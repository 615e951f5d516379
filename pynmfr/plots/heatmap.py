"""`aheatmap`: from its arguments to the cells, trees and tracks that are drawn."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.correlation import ROUNDING, spread
from pynmfr.common.arguments import keywords, match_name, number, refuse_unknown
from pynmfr.common.extras import needs_extra
from pynmfr.common.memory import require_memory
from pynmfr.common.types import Floats
from pynmfr.data.labels import Names, in_order, positions
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError
from pynmfr.plots.heatmap_contents import Heatmap, Side
from pynmfr.plots.ordering import Ordering, arrange, is_fixed, is_na
from pynmfr.plots.tracks import read_tracks

MAX_CELLS = 200_000_000
# As measured for a PNG of the default size. Most of it is matplotlib's, to resample the cells.
_BYTES_A_CELL, _BYTES_A_FIGURE = 60, 85_000_000


def _scaled(values: Floats, scale: str) -> Floats:
    kind = match_name(scale, ("none", "row", "column", "r1", "c1"), "scale")
    if kind == "none":
        return values
    table = pd.DataFrame(values.T if kind in ("row", "r1") else values)
    if kind.endswith("1"):
        totals = table.sum()  # signed values can cancel, and nothing has a share of zero
        table = table / totals.where(totals.abs() > ROUNDING * table.abs().sum())
    else:
        lowest = table.min().to_numpy()
        table = table.sub(lowest).div(spread(lowest, table.max().to_numpy()))
        table = (table - table.mean()) / table.std()
    return table.to_numpy().T if kind in ("row", "r1") else table.to_numpy()


def _labels(given: Any, names: Names, count: int, argument: str) -> list[str]:
    if is_na(given) or given is False:
        return []
    if given is True:
        given = range(1, count + 1) if names is None else names
    given = in_order(given, argument, "items", names, extra=True)
    if isinstance(given, str) or not np.iterable(given) or len(given := list(given)) != count:
        raise NMFValueError(f"{argument} needs {count} labels, or None for none.")
    return [str(label) for label in given]


def _cell_text(text: Any, table: Table, rows: Side, columns: Side) -> Any:
    if isinstance(text, pd.DataFrame):
        text = in_order(text, "txt", "rows", table.rows, extra=True)
        text = in_order(text.astype(object).T, "txt", "columns", table.columns, extra=True).T
    if (text := np.asarray(text, object)).shape != table.shape:
        raise NMFValueError(f"txt must have the shape of x, {table.shape}, not {text.shape}.")
    return text[np.ix_(rows.positions, columns.positions)]


def compose(table: Table, given: dict[str, Any]) -> Heatmap:
    """Settle everything but the drawing; `given` holds arguments of `aheatmap`."""
    defaults = {name: parameter.default for name, parameter in keywords(aheatmap, 1).items()}
    refuse_unknown(given, defaults, "argument")
    args, names = defaults | given, (table.rows, table.columns)
    kept = [
        positions(slice(None) if is_na(args[key]) else args[key], table.shape[i], names[i], what)
        for i, key, what in ((0, "subsetRow", "row"), (1, "subsetCol", "column"))
    ]
    height, width = map(len, kept)
    if not 0 < height * width <= MAX_CELLS:
        raise NMFValueError(
            f"A heatmap takes 1 to {MAX_CELLS:,} cells, not {height:,} x {width:,}."
        )
    size = _BYTES_A_CELL * height * width + _BYTES_A_FIGURE
    require_memory(size, "Drawing this heatmap", "Use subsetRow= or subsetCol=.")
    values = table.take(*kept)
    if np.isinf(values).any():
        i, j = np.argwhere(np.isinf(values))[0]
        table.refuse(kept[0][i], kept[1][j], values[i, j])
    methods = {key: args[key] for key in ("distfun", "hclustfun", "reorderfun")}
    symmetric = isinstance(args["Colv"], str) and args["Colv"] == "Rowv"
    if symmetric and height != width:
        raise NMFValueError(f'Colv="Rowv" needs a square matrix, not {values.shape}.')
    by_row = arrange(values, kept[0], table.shape[0], names[0], args["Rowv"], "Rowv", **methods)
    by_column = by_row
    if not symmetric:
        spec = args["Colv"]
        by_column = arrange(values.T, kept[1], table.shape[1], names[1], spec, "Colv", **methods)
    from_top = symmetric or is_fixed(args["Rowv"]) if args["revC"] is None else args["revC"]
    by_row = by_row if from_top else by_row._replace(order=by_row.order[::-1])

    def side(axis: int, ordering: Ordering, suffix: str, cell: Any) -> Side:
        shown, count = kept[axis][ordering.order], table.shape[axis]
        labels = _labels(args[f"lab{suffix}"], names[axis], count, f"lab{suffix}")
        spec = args["Rowv"] if symmetric else args[f"{suffix}v"]
        tree_size = spec if isinstance(spec, float) else np.resize(args["treeheight"], 2)[axis]
        tracks = read_tracks(args[f"ann{suffix}"], axis, count, names[axis])
        font_size = number(args["fontsize"], "fontsize", 1)
        return Side(
            positions=shown,
            labels=[labels[i] for i in shown] if labels else [],
            label_size=font_size * number(args[f"cex{suffix}"], f"cex{suffix}"),
            tracks={name: track.iloc[shown] for name, track in tracks.items()},
            ordering=ordering,
            tree_size=number(tree_size, "treeheight") if ordering.shown else 0,
            cell_size=None if is_na(cell) else number(cell, "The size of a cell", 0.01),
        )

    rows = side(0, by_row, "Row", args["cellheight"])
    columns = side(1, by_column, "Col", args["cellwidth"])
    text = None if args["txt"] is None else _cell_text(args["txt"], table, rows, columns)
    cells = _scaled(values, args["scale"])[np.ix_(by_row.order, by_column.order)]
    return Heatmap(cells, rows, columns, text, args)


def show_heatmaps(maps: list[Heatmap], layout: tuple[int, int] = (1, 1)) -> Heatmap:
    """Draw heatmaps in a grid, where the first one's arguments say, and return that one."""
    with needs_extra():
        from pynmfr.plots.heatmap_drawing import draw

    figure = draw(maps, layout)
    for heatmap in maps:
        heatmap.figure = figure
    return maps[0]


def aheatmap(
    x: Any,
    color: Any = "-RdYlBu2:100",
    breaks: Any = None,
    border_color: Any = None,
    cellwidth: float | None = None,
    cellheight: float | None = None,
    scale: str = "none",
    Rowv: Any = True,
    Colv: Any = True,
    revC: bool | None = None,
    distfun: Any = "euclidean",
    hclustfun: Any = "complete",
    reorderfun: Any = None,
    treeheight: Any = 50,
    legend: bool = True,
    annCol: Any = None,
    annRow: Any = None,
    annColors: Any = None,
    annLegend: bool = True,
    labRow: Any = True,
    labCol: Any = True,
    subsetRow: Any = None,
    subsetCol: Any = None,
    txt: Any = None,
    fontsize: float = 10,
    cexRow: float = 0.9,
    cexCol: float = 0.9,
    filename: Any = None,
    width: float | None = None,
    height: float | None = None,
    main: str | None = None,
    sub: str | None = None,
    info: Any = None,
    figure: Any = None,
) -> Heatmap:
    """Draw a clustered heatmap with annotation tracks, in R's order. None stands for R's NA.

    Parameters
    ----------
    x : matrix
        Missing cells are left blank.
    color : str or list
        A palette such as "YlOrRd", with "-" before it to reverse it and ":50" after it
        for 50 steps; one colour to fade in; or a list of colours.
    breaks : float or vector, optional
        The value on which to centre the colours, or the bounds of their steps.
    border_color : colour, optional
        Of the lines between cells.
    cellwidth, cellheight, treeheight : float
        Sizes in points. `treeheight` can be a pair, for the rows and the columns.
    scale : {"none", "row", "column", "r1", "c1"}
        Show z-scores, or shares of the sum. The clustering is of the unscaled values. A
        constant row has no z-score, nor has one that sums to zero any shares: it is left blank.
    Rowv, Colv
        True clusters and draws the tree, False clusters without drawing it, and None keeps
        the order. Also: positions from 0; float weights by which to turn the tree; a
        `Dendrogram`; a distance's name, or a pair of it and a linkage; or an int, the
        number of clusters to bring out. ``Colv="Rowv"`` orders the columns like the rows.
    revC : bool, optional
        Whether the rows read from the top. By default they do where they are not clustered
        on their own.
    distfun : str, callable or distances
        R's name for a distance or a correlation, or a function of the matrix.
    hclustfun : str or callable
        R's name for a linkage, or a function from condensed distances to a tree.
    reorderfun : callable, optional
        A function of a tree and weights.
    legend, annLegend : bool
        Whether to explain the colours of the cells, and of the tracks.
    annCol, annRow : vector, dict, DataFrame, ExpressionSet or AnnData
        Tracks. Floats are continuous, and all else is categorical.
    annColors : dict, optional
        For a track's name: a palette, a list of colours, or a dict from level to colour.
        R's ``rainbow(k)`` is the palette "rainbow", in other shades.
    labRow, labCol : list, True or None
        Labels, the matrix's own, or none. Where not all fit, every few are shown.
    subsetRow, subsetCol : positions, names or mask, optional
    txt : matrix, optional
        Text for the cells.
    fontsize, cexRow, cexCol : float
        The size of text, and the labels' share of it.
    filename : path, optional
        Save there, in the format of its suffix, and open no window.
    width, height : float, optional
        Of the figure, in inches.
    main, sub, info : str, optional
        A title, a subtitle and a footnote.
    figure : Figure, SubFigure or Axes, optional
        Draw there.

    Returns
    -------
    Heatmap

    Examples
    --------
    >>> golub = esGolub()[:30, :]
    >>> aheatmap(golub, scale="row", annCol=golub.pData[["Cell"]], figure=Figure())
    <Heatmap of 30 x 38>
    """
    given = {name: value for name, value in locals().items() if name != "x"}
    given |= {key: x for key in ("annCol", "annRow") if given[key] is True}
    return show_heatmaps([compose(as_table(x, "x"), given)])
