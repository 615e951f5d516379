"""`aheatmap`: from its arguments to the cells, trees and tracks that are drawn."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.correlation import ROUNDING, spread
from pynmfr.common.arguments import is_number, keywords, match_name, number, refuse_unknown
from pynmfr.common.extras import needs_extra
from pynmfr.common.memory import require_memory
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Names, in_order, listed, positions
from pynmfr.data.table import Table, annotations, as_table
from pynmfr.errors import NMFValueError, warn
from pynmfr.plots.heatmap_contents import Heatmap, Side
from pynmfr.plots.ordering import Ordering, arrange, is_fixed, read_spec
from pynmfr.plots.switches import is_na, is_off
from pynmfr.plots.tracks import Makers, read_tracks

MAX_CELLS = 200_000_000
# As measured for a PNG of the default size. Most of it is matplotlib's, to resample the cells.
_BYTES_A_CELL, _BYTES_A_FIGURE = 60, 85_000_000
_GP = "fontsize", "cex", "col", "alpha", "fontface", "font", "fontfamily"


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


def _subset(key: Any, count: int, names: Names, what: str) -> Integers:
    """Return the chosen positions. As in R they keep the matrix's order, and a mask is repeated."""
    if is_na(key):
        return np.arange(count)
    wanted = np.atleast_1d(key)
    if wanted.dtype.kind == "b" and not isinstance(key, pd.Series) and len(wanted):
        key = np.tile(wanted, count // len(wanted)) if count % len(wanted) == 0 else key
    elif wanted.dtype.kind in "OU" and names is not None:
        absent = ~pd.Index(wanted).isin(names)
        if absent.any() and not absent.all():
            lacking = listed(pd.Index(wanted), np.flatnonzero(absent))
            warn(f"There is no {what} named {lacking}; the others are shown.")
            key = wanted[~absent]
    return np.sort(positions(key, count, names, what))


def _labels_by_rule(rule: str, own: Sequence[str], argument: str) -> list[str]:
    """Number the items after a prefix, or cut from each label the group of a "/pattern/"."""
    if not (parts := re.fullmatch("/(.+)/", rule)):
        return [f"{rule}{number}" for number in range(1, len(own) + 1)]
    try:
        pattern = re.compile(parts[1])
    except re.error as error:
        raise NMFValueError(f"{argument} is not a valid pattern: {error}.") from None
    group = min(pattern.groups, 1)
    return [(found[group] if (found := pattern.search(name)) else "") or name for name in own]


def read_labels(given: Any, names: Names, count: int, argument: str) -> list[str]:
    """Return a label for each item, or none, from any form that `labRow` can take."""
    if is_off(given):
        return []
    numbers = range(1, count + 1)
    own = numbers if names is None else names
    if given is True or (is_number(given) and given == 1):
        given = own if given is True else numbers
    elif isinstance(given, str):
        given = _labels_by_rule(given, list(map(str, own)), argument) if count > 1 else [given]
    given = in_order(given, argument, "items", names, extra=True, as_in_r=True)
    if not np.iterable(given) or len(given := list(given)) != count:
        raise NMFValueError(f"{argument} needs {count} labels, or None for none.")
    return ["" if is_na(label) else str(label) for label in given]


def _cell_text(text: Any, table: Table, rows: Side, columns: Side) -> Any:
    if isinstance(text, pd.DataFrame):
        for items, names in ("rows", table.rows), ("columns", table.columns):
            text = in_order(text, "txt", items, names, extra=True, as_in_r=True).astype(object).T
    if (text := np.asarray(text, object)).shape != table.shape:
        raise NMFValueError(f"txt must have the shape of x, {table.shape}, not {text.shape}.")
    return text[np.ix_(rows.positions, columns.positions)]


def _footnote(info: Any, by_row: Ordering, by_column: Ordering) -> str:
    """Return the lines of `info`, and under them how the rows and columns were clustered."""
    if is_off(info):
        return ""
    sides = {"rows": by_row.method, "cols": by_column.method}
    methods = " - ".join(f"{side}: {method}" for side, method in sides.items() if method)
    lines = [] if info is True else np.atleast_1d(info).tolist()
    return "\n".join(map(str, [*lines, methods])).strip()


def compose(table: Table, given: dict[str, Any], makers: Sequence[Makers] = ({}, {})) -> Heatmap:
    """Work out the cells, trees, tracks and labels, without drawing them.

    `given` holds arguments of `aheatmap`, and `makers` the computed tracks of each side.
    """
    defaults = {name: parameter.default for name, parameter in keywords(aheatmap, 1).items()}
    refuse_unknown(given, defaults, "argument")
    args, names = defaults | given, (table.rows, table.columns)
    args["gp"] = gp = dict(args["gp"] or {})
    refuse_unknown(gp, _GP, "key of gp")
    args["fontsize"] = number(gp.get("fontsize", args["fontsize"]), "fontsize", 1)
    args["fontsize"] *= number(gp.get("cex", 1), "cex", 0.1)
    kept = [
        _subset(args["subsetRow"], table.shape[0], table.rows, "row"),
        _subset(args["subsetCol"], table.shape[1], table.columns, "column"),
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

    def arranged(axis: int, name: str) -> Ordering:
        items = kept[axis], table.shape[axis], names[axis]
        args[name] = read_spec(args[name], *items, name)
        return arrange(values.T if axis else values, *items, args[name], name, **methods)

    by_row = arranged(0, "Rowv")
    by_column = by_row if symmetric else arranged(1, "Colv")
    args["info"] = _footnote(args["info"], by_row, by_column)
    tracks = read_tracks([args["annRow"], args["annCol"]], table, makers)
    from_top = symmetric or is_fixed(args["Rowv"]) if args["revC"] is None else args["revC"]
    by_row = by_row if from_top else by_row._replace(order=by_row.order[::-1])

    def side(axis: int, ordering: Ordering, suffix: str, cell: Any) -> Side:
        shown, count = kept[axis][ordering.order], table.shape[axis]
        labels = read_labels(args[f"lab{suffix}"], names[axis], count, f"lab{suffix}")
        spec = args["Rowv"] if symmetric else args[f"{suffix}v"]
        tree_size = spec if isinstance(spec, float) else np.resize(args["treeheight"], 2)[axis]
        label_size = args["fontsize"] * number(args[f"cex{suffix}"], f"cex{suffix}")
        return Side(
            positions=shown,
            labels=[labels[i] for i in shown] if labels and label_size else [],
            label_size=label_size,
            tracks={name: track.iloc[shown] for name, track in tracks[axis].items()},
            ordering=ordering,
            tree_size=number(tree_size, "treeheight") if ordering.shown else 0,
            cell_size=None if is_na(cell) else number(cell, "The size of a cell", 0.01),
        )

    rows = side(0, by_row, "Row", args["cellheight"])
    columns = side(1, by_column, "Col", args["cellwidth"])
    text = None if is_na(args["txt"]) else _cell_text(args["txt"], table, rows, columns)
    cells = _scaled(values, args["scale"])[np.ix_(by_row.order, by_column.order)]
    return Heatmap(cells, rows, columns, text, args)


def show_heatmaps(maps: list[Heatmap], layout: Any = ((1,),)) -> Heatmap:
    """Draw heatmaps where the first one's arguments say, and return that one.

    `layout` is a grid in which each heatmap's number, from 1, marks its place.
    """
    with needs_extra():
        from pynmfr.plots.heatmap_drawing import draw

    figure = draw(maps, np.asarray(layout))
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
    verbose: Any = False,
    gp: dict[str, Any] | None = None,
    figure: Any = None,
    **unknown: Any,
) -> Heatmap:
    """Draw a clustered heatmap with annotation tracks, in R's order. None stands for R's NA.

    Parameters
    ----------
    x : matrix
        Missing cells are left blank.
    color : str, number or list, default "-RdYlBu2:100"
        A palette such as "YlOrRd", with "-" before it to reverse it and ":50" after it
        for 50 steps; a list of colours; or one colour to fade in. Colours have R's names,
        such as "firebrick3", or its numbers, 1 to 8. Any other single number is a hue.
    breaks : float or vector, optional
        The value on which to centre the colours, or the bounds of their steps.
    border_color : colour, optional
        Of the lines between cells.
    cellwidth, cellheight : float, optional
        The size of a cell, in points. By default the cells fill the figure.
    scale : {"none", "row", "column", "r1", "c1"}, default "none"
        Show z-scores, or shares of the sum. The clustering is of the unscaled values. A
        constant row has no z-score, nor has one that sums to zero any shares: it is left blank.
    Rowv, Colv : bool, None or an order, default True
        True clusters and draws the tree, False clusters without drawing it, and None keeps
        the order. Also: positions from 0; float weights by which to turn the tree; a
        `Dendrogram` or SciPy's linkage matrix; distances, square or condensed; a
        `silhouette`; `distfun`, `hclustfun` and `reorderfun` for this side alone, as a list,
        a dict or the first by itself; an int, the number of clusters to bring out; or a
        float, the height of the tree. ``Colv="Rowv"`` orders the columns like the rows.
    revC : bool, optional
        Whether the rows read from the top. By default they do where they are not clustered
        on their own.
    distfun : str, callable or distances, default "euclidean"
        "euclidean", "maximum", "manhattan", "canberra", "binary" or "minkowski"; "pearson",
        "spearman" or "kendall", to cluster by shape and not by size; or a function of the matrix.
    hclustfun : str, callable or tree, default "complete"
        A linkage, as for `consensushc`, or a function from condensed distances to a tree.
    reorderfun : callable, optional
        A function of a tree and weights, which returns the tree with its branches turned.
    treeheight : float or pair of float, default 50
        The height of the trees in points, or of that of the rows and that of the columns.
    legend : bool, default True
        Whether to explain the colours of the cells.
    annCol, annRow : vector, dict, DataFrame, ExpressionSet, Table, AnnData or list, optional
        Tracks, of which the first is furthest from the cells. Floats are continuous, as are
        integers with over 20 values, and all else is categorical. A few of the matrix's
        labels mark those items, and True shows the annotations of `x`. In the maps of a fit,
        ":basis" stands for that track.
    annColors : dict or list, optional
        For a track's name: a palette, a list of colours, a dict from level to colour, or
        "$name" for another track's. Tracks without a name are X1, X2 and so on.
    annLegend : bool, default True
        Whether to explain the colours of the tracks.
    labRow, labCol : list, str, 1, True or None, default True
        Labels; a prefix for the items' numbers, or a "/pattern/" whose group is cut from
        each name; the numbers; the matrix's own; or none. Of more than 150 that do not fit,
        every few are shown.
    subsetRow, subsetCol : positions, names or mask, optional
        The items to show, which keep the order of the matrix.
    txt : matrix, optional
        Text for the cells.
    fontsize : float, default 10
        The size of text, in points.
    cexRow, cexCol : float, default 0.9
        The size of the labels, as a share of `fontsize`.
    filename : path, optional
        Save there, in the format of its suffix, and open no window.
    width, height : float, optional
        Of the figure, in inches.
    main, sub : str, optional
        A title and a subtitle.
    info : bool, str or list of str, optional
        A footnote, which ends in the distances and linkages used; True gives those alone.
    verbose : bool, default False
        Has no effect. In R it traces the drawing.
    gp : dict, optional
        For all text, as in R's ``gpar``: fontsize, cex, col, alpha, fontface and fontfamily.
    figure : Figure, SubFigure or Axes, optional
        Draw there.
    **unknown
        Refused, with the nearest name. R would take `col` for `color`.

    Returns
    -------
    Heatmap
        With the `figure`, the trees, and the order of the rows and columns.

    See Also
    --------
    basismap, coefmap, consensusmap : This heatmap, set up for the parts of a fit.
    pdf : Collects several plots in one file.

    Examples
    --------
    >>> golub = esGolub()[:30, :]
    >>> aheatmap(golub, scale="row", annCol=golub.pData[["Cell"]], figure=Figure())
    <Heatmap of 30 x 38>
    """
    given = {name: value for name, value in locals().items() if name not in ("x", "unknown")}
    for key, described in zip(("annRow", "annCol"), annotations(x), strict=True):
        given[key] = described if given[key] is True else given[key]
    return show_heatmaps([compose(as_table(x, "x"), given | unknown)])
