"""The suffixes that promise a format, so that no writer of ours puts another under them."""

import os
from collections.abc import Collection
from pathlib import Path

from pynmfr.errors import NMFValueError

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
# How to get a file that has the format of its suffix.
_REMEDIES = {
    ".nmf": "save(x, path) writes that format.",
    ".rds": "saveRDS(x, path) writes that format.",
    ".rdata .rda": "save({'name': x}, path) writes that format.",
    ".csv .tsv .tab .txt .xlsx": "write_table(frame, path) writes a table, such as basis(fit).",
    ".xls .xlsm .xlsb .ods": "write_table(frame, 'name.xlsx') writes a workbook.",
    ".parquet .pq": "pandas writes a table in that format, with frame.to_parquet(path).",
    ".feather .arrow": "pandas writes a table in that format, with frame.to_feather(path).",
    ".h5ad .zarr": "annotate(adata, fit) puts a fit in an AnnData, which writes that format.",
    ".npy .npz": "numpy.save and numpy.savez write arrays in those formats.",
    ".mtx .mm": "scipy.io.mmwrite writes a matrix in that format.",
    ".mat": "scipy.io.savemat writes matrices in that format.",
    ".pdf .png .svg .jpg .jpeg .tif .tiff .eps": "A plot's filename= writes that format.",
    ".html .htm": "nmfReport writes a web page.",
    ".h5 .hdf5 .loom .h5mu .h5seurat .gct .gctx .biom .qs .json .pkl .pickle .joblib": "",
    ".zip .tar .tgz .7z": "",
}


def split_suffix(path: str | os.PathLike[str]) -> tuple[str, str]:
    """Return the suffix of the format and that of the compression, in lower case or empty."""
    name = Path(Path(path).name.lower())
    if name.suffix in COMPRESSIONS:
        return Path(name.stem).suffix, name.suffix
    return name.suffix, ""


def refuse_other_format(path: str | os.PathLike[str], writer: str, own: Collection[str]) -> None:
    """Refuse a name that promises what `writer` does not write. An unknown suffix promises nothing.

    `own` has the suffixes of its formats, the usual one first, and of its compressions.
    """
    suffix, compression = split_suffix(path)
    remedies = {end: remedy for ends, remedy in _REMEDIES.items() for end in ends.split()}
    start = f"Cannot write {os.fspath(path)!r}: {writer} does not write"
    if suffix in remedies and suffix not in own:
        advice = f"End the name in {next(iter(own))}. {remedies[suffix]}"
        raise NMFValueError(f"{start} {suffix} files. {advice.strip()}")
    if compression and compression not in own:
        raise NMFValueError(f"{start} {compression} files. Leave {compression} off the name.")
