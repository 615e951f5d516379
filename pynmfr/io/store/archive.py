"""Our own file for results: an uncompressed zip of ``pynmfr.json`` and numbered .npy arrays."""

import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.errors import NMFError, NMFValueError
from pynmfr.io.rds import load_workspace, save_workspace
from pynmfr.io.store.encoding import decode, encode

FORMAT = 1
_MANIFEST = "pynmfr.json"
_WORKSPACES = ".rdata", ".rda"


def _is_workspace(path: str | os.PathLike[str]) -> bool:
    return Path(path).name.lower().endswith(_WORKSPACES)


def save(x: Any, path: str | os.PathLike[str]) -> None:
    """Save a model or any result, with its labels, replacing the file in one step.

    Nothing is pickled. Of a user's own function, such as an objective, only the name is kept,
    with a warning. Whatever is saved can be loaded.

    Parameters
    ----------
    x : model, fit or other result
        Also a survey, a cross-validation, or a list or dict of results.
    path : str or path
        The file, by custom with the suffix ".nmf". With ".RData" or ".rda" it is R's, and `x` is
        a dict of what `saveRDS` takes: R's ``save(a, b, file=path)`` is
        ``save({"a": a, "b": b}, path)``. The suffix of another format, such as ".csv", is refused.

    See Also
    --------
    load : Reads it back.
    saveRDS : Writes one object that R can read.
    write_table : Writes a factor as text.

    Examples
    --------
    >>> res = nmf([[1, 2], [3, 5]], 1, nrun=2)
    >>> save(res, folder / "fit.nmf")
    >>> nmf_equal(load(folder / "fit.nmf"), res)
    True
    """
    if isinstance(x, str | os.PathLike):
        raise NMFValueError("The result comes first: save(result, path).")
    if _is_workspace(path):
        save_workspace(x, path)
        return
    refuse_other_format(path, "save", [".nmf", ".zip"])
    arrays: list[Any] = []
    try:
        manifest = json.dumps({"format": FORMAT, "contents": encode(x, arrays, outermost=True)})
        decode(json.loads(manifest)["contents"], arrays.__getitem__)  # fail now, and not in `load`
    except (NMFError, Warning):
        raise
    except Exception as error:
        raise NMFValueError(
            f"Nothing was saved in {os.fspath(path)!r}, since a label or a value could not be "
            f"read back: {str(error).rstrip('.')}. Convert it to text or to numbers."
        ) from error
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        archive.writestr(_MANIFEST, manifest)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
    write_atomically(path, contents.getvalue())


def _array(archive: zipfile.ZipFile, number: int) -> Any:
    entry = archive.getinfo(f"{number}.npy")
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"an array declares the shape {shape}, which its data do not fill")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, here or in R. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file. One that is damaged, or of another kind, is refused.

    Returns
    -------
    model, fit or other result
        What was saved, with its labels. An .RData file gives a dict of its objects.

    See Also
    --------
    save : Writes such a file.
    readRDS : Reads an .rds file.
    read_matrix : Reads data to factorise.

    Examples
    --------
    >>> save(nmfModel(3), folder / "model.nmf")
    >>> nbasis(load(folder / "model.nmf"))
    3
    """
    file, name = Path(path).expanduser(), repr(os.fspath(path))
    foreign = f"{name} was not written by pynmfr's save()."
    try:
        with file.open("rb") as stream:
            is_zip = stream.read(2) == b"PK"
    except OSError as error:
        raise NMFValueError(f"Cannot read {name}: {error.strerror}.") from error
    if not is_zip:
        if _is_workspace(path):
            return load_workspace(path)
        raise NMFValueError(f"{foreign} For R's files, use readRDS.")
    try:
        with zipfile.ZipFile(file) as archive:
            if _MANIFEST not in archive.namelist():
                raise NMFValueError(foreign)
            if sum(entry.file_size for entry in archive.infolist()) > file.stat().st_size:
                raise ValueError("it declares more data than it holds")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT:
                raise NMFValueError(
                    f"{name} has format {manifest['format']}, and this pynmfr reads up to "
                    f"{FORMAT}. Upgrade pynmfr."
                )
            return decode(manifest["contents"], lambda number: _array(archive, number))
    except Exception as error:  # damage can surface in any of the constructors
        if isinstance(error, NMFValueError) and str(error).startswith(name):
            raise
        raise NMFValueError(f"{name} is truncated or damaged: {error}") from error
