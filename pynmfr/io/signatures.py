"""The first bytes of formats that are no delimited text, for files whose suffix does not tell."""

import re

from pynmfr.errors import NMFValueError

_EXPORT = "Export its table as CSV."
_BIOM = "Convert a BIOM table with: biom convert -i table.biom -o table.tsv --to-tsv."
# For each pattern: what such a file is, and how to read it.
_SIGNATURES = {
    rb"\x89HDF": ("an HDF5 file", f"{_BIOM} Rename an AnnData, 10x or loom file to end in .h5."),
    rb'\{\s*"[^"]*"\s*:': ("JSON", f"{_BIOM} Export any other table as CSV."),
    rb"PK\x03\x04.{26}pynmfr\.json": ("a result that save() wrote", "Open it with load."),
    rb"PK\x03\x04.{26}mimetype": ("an OpenDocument file", "Save it as .xlsx or CSV."),
    rb"PK\x03\x04": ("a zip archive", "Unpack it, or rename a workbook to end in .xlsx."),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]": ("an archive", "Unpack it, and read what it holds."),
    rb"\x1f\x8b": ("compressed twice", "Unpack it once, as with gunzip."),
    rb"\xd0\xcf\x11\xe0": ("an old or encrypted Office file", "Save it as .xlsx or CSV."),
    rb"PAR1\x15": ("a Parquet file", "Rename it to end in .parquet."),
    rb"ARROW1\0": ("a Feather file", "Rename it to end in .feather."),
    rb"\x93NUMPY": ("a NumPy file", "Rename it to end in .npy."),
    rb"(RDX\d\n)?X\n\0\0\0": ("a file that R saved", "Rename it to end in .rds or .RData."),
    rb"\x80[\x02-\x05]": ("a pickle", "If you trust it, open it with pandas.read_pickle."),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", "Rename it to end in .mat."),
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb"CDF[\x01\x02\x05]": ("a netCDF file", _EXPORT),
    rb"\$FL[23]@|<stata_dta>": ("a file of SPSS or Stata", _EXPORT),
    rb"BAM\x01": ("a BAM file", "Count its reads first, as with featureCounts."),
    rb"%PDF-|\x89PNG|\xff\xd8\xff": ("a PDF or a picture", "Pass the table that it shows."),
}


def refuse_binary(start: bytes) -> None:
    """Name the format of a file that begins with these bytes, if it is known not to be a table."""
    for signature, (kind, remedy) in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise NMFValueError(f"It is {kind}, which is not supported as a text table. {remedy}")
