"""Exchanging results with R through .rds and .RData files, without R."""

import os
from collections.abc import Mapping
from typing import Any

from pynmfr.common.arguments import flag
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.io.arrays import as_result
from pynmfr.io.r.fit_reading import READERS
from pynmfr.io.r.matrices import as_matrix, chosen, objects_in
from pynmfr.io.r.objects import from_r, is_plain_list, to_r
from pynmfr.io.r.values import NUMERIC, RValue, reading


def _is_read_whole(x: RValue) -> bool:
    """Tell a list or a vector from a container, in which a matrix is looked for."""
    return is_plain_list(x) or x.kind in (*NUMERIC, "character", "NULL")


def readRDS(path: str | os.PathLike[str], name: str | None = None) -> Any:
    """Read what R's ``saveRDS`` or ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : path
        A file that holds a model, a fit, a rank survey, a table, a vector or a list of these.
    name : str, optional
        A fit or a matrix within a list or an .RData file, as in ``"runs$lee"``. By default a list
        is read whole, and of an .RData file the only fit, or else the only matrix.

    Returns
    -------
    object
        Our class of the same name, `NMFRank` for a survey, or a matrix as `read_matrix` gives it.
        A data frame keeps all of its columns. A factor or a named vector is a Series, and a list a
        dict if it has names.

    See Also
    --------
    saveRDS : Writes a file for R.
    read_matrix : Reads a matrix, from R's files and from others.
    load : Reads all the objects of an .RData file.

    Examples
    --------
    >>> saveRDS(nmf([[1, 2], [3, 5]], 1, "nsNMF", nrun=3, theta=0.3), folder / "runs.rds")
    >>> res = readRDS(folder / "runs.rds")
    >>> res.method, res.nrun, res.theta
    ('nsNMF', 3, 0.3)
    """
    return read_r_object(path, name, whole_list=True)


def read_r_object(path: str | os.PathLike[str], name: str | None, whole_list: bool) -> Any:
    """Do as `readRDS`. Unless `whole_list`, look for one fit or matrix in a list too."""
    from pynmfr.io.r.parsing import parse

    contents = parse(path)
    with reading(path):
        if whole_list and not name and isinstance(contents, RValue) and _is_read_whole(contents):
            return from_r(contents, "x")
        found = objects_in(contents)
        fits = {place: x for place, x in found.items() if x.value.r_class in READERS}
        wanted = "a model, a fit, a rank survey or a numeric matrix"
        value, owner, _ = chosen(found if name else fits or found, name, contents, wanted)
        if value.r_class in READERS:
            return READERS[value.r_class](value)
        return as_result(as_matrix(value, owner))


def saveRDS(x: Any, path: str | os.PathLike[str], *, data_frame: bool | None = None) -> None:
    """Write a file that R's ``readRDS`` opens.

    Parameters
    ----------
    x : model, fit, NMFList, NMFRank, DataFrame, Series, array, scalar, or list or dict of these
        A fit becomes an object of the package NMF, a Series a named vector or a factor, and a dict
        a named list. Labels become text; those that only count, as of unnamed components, are
        left out.
    path : path
        The suffix of another format, such as ".RData", is refused. A file that is already there
        is replaced in one step, or left as it was.
    data_frame : bool, optional
        Whether a DataFrame becomes a data frame or a matrix. By default it is a matrix if its
        columns are all numbers of one kind, as those of `basis` are.

    See Also
    --------
    readRDS : Reads such a file, or one that R wrote.
    save : Writes several objects to an .RData file, and keeps results that R has no class for.

    Examples
    --------
    >>> res = nmf([[9, 8, 0], [0, 1, 7]], 2, seed=1)
    >>> saveRDS({"fit": res, "W": basis(res), "clusters": predict(res)}, folder / "all.rds")
    >>> readRDS(folder / "all.rds")["clusters"].equals(predict(res))
    True
    """
    from pynmfr.io.r.unparsing import unparse

    refuse_other_format(path, "saveRDS", [".rds", ".gz"])
    data_frame = data_frame if data_frame is None else flag(data_frame, "data_frame")
    write_atomically(path, unparse(to_r(x, "x", data_frame)))


def save_workspace(objects: Any, path: str | os.PathLike[str]) -> None:
    """Write an .RData file, from which R's ``load`` makes a variable of each key."""
    from pynmfr.io.r.unparsing import unparse

    if not isinstance(objects, Mapping) or not all(key and type(key) is str for key in objects):
        raise NMFTypeError(
            "An .RData file holds objects under their names, so pass a dict, as in "
            "save({'fit': fit, 'W': W}, path). For one object, saveRDS writes an .rds file."
        )
    write_atomically(path, unparse({name: to_r(x, name) for name, x in objects.items()}))


def load_workspace(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the objects of an .RData file under their names."""
    from pynmfr.io.r.parsing import parse

    contents = parse(path)
    with reading(path):
        if not isinstance(contents, dict):
            raise NMFValueError("it is an .rds file, which readRDS reads.")
        return {name: from_r(x, name) for name, x in contents.items()}
