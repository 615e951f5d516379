"""Exchanging fits with R through .rds files, without R."""

import os
from typing import Any

from pynmfr.common.arguments import on_best_fit
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format
from pynmfr.io.arrays import as_result
from pynmfr.io.r.fit_reading import READERS
from pynmfr.io.r.fit_writing import as_r_object
from pynmfr.io.r.matrices import as_matrix, chosen, objects_in
from pynmfr.io.r.values import reading


def readRDS(path: str | os.PathLike[str], name: str | None = None) -> Any:
    """Read what R's ``saveRDS`` or ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : path
        A file that holds a model, a fit, an NMFList, a rank survey or a matrix.
    name : str, optional
        The object of an .RData file, or the element of a list, as in ``"runs$lee"``.
        By default it is the only fit, or else the only matrix.

    Returns
    -------
    object
        Our class of the same name, `NMFRank` for a survey, or a matrix as `read_matrix` gives it.
        A data frame keeps all of its columns.

    See Also
    --------
    saveRDS : Writes a fit for R.
    read_matrix : Reads a matrix, from R's files and from others.
    load : Reads what `save` wrote.

    Examples
    --------
    >>> saveRDS(nmf([[1, 2], [3, 5]], 1, "nsNMF", nrun=3, theta=0.3), folder / "runs.rds")
    >>> res = readRDS(folder / "runs.rds")
    >>> res.method, res.nrun, res.theta
    ('nsNMF', 3, 0.3)
    """
    from pynmfr.io.r.parsing import parse

    contents = parse(path)
    with reading(path):
        found = objects_in(contents)
        fits = {place: x for place, x in found.items() if x.value.r_class in READERS}
        wanted = "a model, a fit, a rank survey or a numeric matrix"
        value, owner, _ = chosen(found if name else fits or found, name, contents, wanted)
        if value.r_class in READERS:
            return READERS[value.r_class](value)
        return as_result(as_matrix(value, owner))


@on_best_fit
def saveRDS(x: Any, path: str | os.PathLike[str]) -> None:
    """Write a file that R's ``readRDS`` opens as an object of the package NMF.

    Parameters
    ----------
    x : model, fit, NMFList or NMFRank
        What to save. Its labels become text.
    path : path
        The suffix of another format, such as ".RData", is refused. A file that is already there
        is replaced in one step, or left as it was.

    See Also
    --------
    readRDS : Reads such a file, or one that R wrote.
    save : Keeps any result, also those that R has no class for.

    Examples
    --------
    >>> saveRDS(nmfModel([[1], [2]], [[3, 4]]), folder / "model.rds")
    >>> readRDS(folder / "model.rds").shape
    (2, 2, 1)
    """
    from pynmfr.io.r.unparsing import unparse

    refuse_other_format(path, "saveRDS", [".rds", ".gz"])
    write_atomically(path, unparse(as_r_object(x)))
