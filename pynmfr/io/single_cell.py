"""The containers of single-cell data: 10x folders and .h5 files, loom, and AnnData."""

import html
import math
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.extras import needs_extra
from pynmfr.data.table import RAW, Table, annotations, open_table
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.arrays import checked, choose, read_market, require_room
from pynmfr.io.textfiles import TextFile

_GENES = "Gene Expression"
_LOOM_SLAB = 2**24  # cells that are dense at a time


def _table(cells: Any, features: pd.DataFrame, samples: pd.DataFrame) -> Table:
    if cells.shape != (len(features), len(samples)):
        raise NMFValueError(
            f"Its matrix has the size {cells.shape}, but it names {len(features):,} features "
            f"and {len(samples):,} samples."
        )
    return Table("x", cells, features.index, samples.index, features, samples)


def _of_one_type(table: Table, name: str | None) -> Table:
    """Keep one type of feature: genes, antibodies and peaks are counted on unlike scales."""
    types = annotations(table)[0].get("feature_type", pd.Series(_GENES, table.rows)).to_numpy()
    found = list(dict.fromkeys(types))
    if name == "all" or (name is None and len(found) < 2):
        return table
    wanted = choose(name or (_GENES if _GENES in found else None), found, "feature type")
    if name is None:
        warn(f"Of {found}, {wanted!r} was read. Choose another, or 'all', with name=.")
    return table.of_features(np.flatnonzero(types == wanted))


def _member(folder: Path, *names: str) -> Path:
    found = [path for name in names for end in ("", ".gz") for path in folder.glob(f"*{name}{end}")]
    found = [path for path in found if not path.name.startswith(".")]
    if len({path.name.removesuffix(".gz") for path in found}) != 1:
        raise NMFValueError(f"A 10x folder has one {' or '.join(names)}; this has {len(found)}.")
    return found[0]


def read_10x(folder: Path, name: str | None, encoding: str) -> Table:
    """Read Cell Ranger's matrix, with its feature IDs and barcodes."""
    cells = read_market(_member(folder, "matrix.mtx"))
    files = _member(folder, "features.tsv", "genes.tsv"), _member(folder, "barcodes.tsv")
    sides = []
    for path, size, titles in zip(files, cells.shape, (["name", "feature_type"], []), strict=True):
        rows = [row for _, row in TextFile(path, encoding).records("\t")]
        if len(rows) != size:
            raise NMFValueError(
                f"{path.name} has {len(rows):,} lines, where the matrix needs {size:,}."
            )
        names, *notes = zip(*rows, strict=False)
        columns = {title: list(note) for title, note in zip(titles, notes, strict=False)}
        sides.append(pd.DataFrame(columns, pd.Index(list(names))))
    return _of_one_type(_table(cells, *sides), name)


def _is_array(node: Any) -> bool:
    return hasattr(node, "dtype")


def _require_room_for(*nodes: Any) -> None:
    def arrays(node: Any) -> list[Any]:
        return [node] if _is_array(node) else [x for key in node for x in arrays(node[key])]

    size = 0
    for array in (x for node in nodes for x in arrays(node) if x.shape):
        size += math.prod(array.shape) * array.dtype.itemsize
        require_room(size, array.shape)


def _frame(columns: Mapping[str, Any], *labels: str) -> pd.DataFrame:
    """Make a table of the vectors among HDF5's `columns`.

    The first of `labels` that it has is its index, or else any column of distinct names.
    """
    from h5py import check_string_dtype

    _require_room_for(*columns.values())
    frame = pd.DataFrame(
        {
            key: (node.asstr("utf-8") if check_string_dtype(node.dtype) else node)[()].tolist()
            for key, node in columns.items()
            if _is_array(node) and node.ndim == 1 and not key.startswith("_all")
        }
    )
    others = (key for key in frame if frame[key].dtype.kind == "O" and frame[key].is_unique)
    label = next((label for label in labels if label in frame), None) or next(others, None)
    return frame if label is None else frame.set_index(label).rename_axis(None)


def _read_10x_h5(file: Any, groups: list[str], name: str | None) -> Table:
    from scipy.sparse import csc_array

    # Up to version 2, Cell Ranger wrote a group for each genome, and genes alone.
    is_old = "features" not in file[groups[0]]
    group = file[choose(name, groups, "genome") if is_old else groups[0]]
    parts = [group[key] for key in ("data", "indices", "indptr")]
    _require_room_for(*parts)
    cells = checked(csc_array(tuple(part[()] for part in parts), tuple(group["shape"][()])))
    features = {"id": group["genes"], "name": group["gene_names"]} if is_old else group["features"]
    table = _table(cells, _frame(features, "id"), _frame({"id": group["barcodes"]}, "id"))
    return table if is_old else _of_one_type(table, name)


def _read_loom(file: Any, name: str | None, backed: bool) -> Table:
    from scipy.sparse import csc_array, hstack

    layers = {"matrix": file["matrix"], **_layers(file)}
    node = layers[choose(name or "matrix", list(layers), "layer")]
    n, p = node.shape
    sides = [
        _frame(file["row_attrs"], "Gene", "var_names", "Accession"),
        _frame(file["col_attrs"], "CellID", "obs_names"),
    ]
    for axis, side in enumerate(sides):
        if side.index.empty:
            sides[axis] = pd.DataFrame(index=pd.RangeIndex(node.shape[axis]))
        elif not isinstance(side.index, pd.RangeIndex):  # loom writes é as XML does
            side.index = pd.Index([html.unescape(str(label)) for label in side.index.tolist()])
    if backed:
        return _table(open_table(node, "Its array").cells, *sides)
    # Loom stores the zeros, which would fill the memory.
    chunk = node.chunks[1] if node.chunks else 1
    step = max(_LOOM_SLAB // max(n * chunk, 1), 1) * chunk
    require_room(n * min(step, p) * node.dtype.itemsize, node.shape)
    slabs, size = [], 0
    for left in range(0, p, step):
        slabs.append(csc_array(checked(node[:, left : left + step])))
        require_room(size := size + slabs[-1].data.nbytes + slabs[-1].indices.nbytes)
    return _table(hstack(slabs, "csc"), *sides)


def _anndata_frame(store: Any, key: str) -> pd.DataFrame:
    from anndata.io import read_elem

    _require_room_for(store[key])
    frame = pd.DataFrame(read_elem(store[key]))
    if not _is_array(store[key]):
        return frame
    # Before version 0.7 it was an array of records, with the levels of its factors elsewhere.
    for title in frame:
        if frame[title].dtype.kind in "iu" and f"{title}_categories" in store.get("uns", ()):
            levels = np.atleast_1d(read_elem(store[f"uns/{title}_categories"]))
            if frame[title].max() < len(levels):
                frame[title] = pd.Categorical.from_codes(frame[title], pd.Index(levels))
    if frame.shape[1] == 1:  # anndata decodes the text only in records of several fields
        frame = frame.map(lambda x: x.decode() if isinstance(x, bytes) else x)
    return frame.set_index(frame.columns[0]).rename_axis(None)


def _layers(store: Any) -> dict[str, Any]:
    """Return the layers of AnnData or loom by name.

    Since version 0.14, anndata may number them, and list their names in an attribute or an array.
    """
    group = store.get("layers")
    if group is None or group.attrs.get("encoding-version") != "0.2.0":
        return {name: group[name] for name in group or ()}
    with needs_extra():
        from anndata.io import read_elem

    names = group.attrs["dict:keys"] if "dict:keys" in group.attrs else read_elem(group["keys"])
    return {str(name): group[f"item_{i}"] for i, name in enumerate(names)}


def _raw_prefix(store: Any) -> str | None:
    return next((prefix for prefix in ("raw/", "raw.") if f"{prefix}X" in store), None)


def layers_in(path: Path) -> list[str] | None:
    """List what a file holds beside its main matrix, or return None if its format has no layers."""
    suffix = path.suffix.lower()
    if suffix not in (".h5ad", ".zarr", ".loom"):
        return None
    with needs_extra():
        if suffix == ".zarr":
            from zarr import open_group

            opened: Any = nullcontext(open_group(path, mode="r"))
        else:
            from h5py import File

            opened = File(path, "r")
    with opened as store:
        return [*_layers(store)] + [RAW] * bool(_raw_prefix(store))


def _read_anndata(store: Any, name: str | None, backed: bool) -> Table:
    with needs_extra():
        from anndata import OldFormatWarning
        from anndata.io import read_elem, sparse_dataset

    places = {"X": (store["X"], "var")} if "X" in store else {}
    places |= {layer: (node, "var") for layer, node in _layers(store).items()}
    if raw := _raw_prefix(store):
        places[RAW if "raw" in places or name == RAW else "raw"] = store[f"{raw}X"], f"{raw}var"
    name = name or ("X" if "X" in places else None)
    node, var = places[choose(name, list(places), "layer")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OldFormatWarning)
        features, samples = _anndata_frame(store, var), _anndata_frame(store, "obs")
        if backed:
            cells = open_table(node if _is_array(node) else sparse_dataset(node), "Its array").cells
        else:
            _require_room_for(node)
            cells = checked(read_elem(node))
    return _table(cells.T, features, samples)


def read_hdf5(path: Path, name: str | None, backed: bool) -> Table:
    """Read AnnData, loom or Cell Ranger's matrix, whichever the file holds."""
    with needs_extra():
        import h5py

    file = h5py.File(path, "r")  # if backed, it closes once nothing refers to its matrix
    with nullcontext() if backed else file:
        if "obs" in file and "mod" not in file:
            return _read_anndata(file, name, backed)
        if "row_attrs" in file:
            return _read_loom(file, name, backed)
        if not (groups := [key for key in file if f"{key}/indptr" in file]):
            raise NMFValueError(
                f"It holds {list(file)[:10]}, and is neither AnnData, loom nor a 10x matrix. "
                "Open it with h5py, and pass the matrix that you want to nmf."
            )
        if backed:
            raise NMFValueError("A 10x matrix cannot stay on disk. Save it as .h5ad, which can.")
        return _read_10x_h5(file, groups, name)


def read_zarr(path: Path, name: str | None, backed: bool) -> Table:
    """Read AnnData from a Zarr store."""
    with needs_extra():
        import zarr

    store: Any = zarr.open(path, mode="r")
    if _is_array(store) or "obs" not in store:
        raise NMFValueError("It is not AnnData. Pass a plain Zarr array to nmf, from zarr.open.")
    return _read_anndata(store, name, backed)
