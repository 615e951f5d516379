"""Exchanging fits with R through .rds files, without R."""

import os
from typing import Any

from pynmfr.common.files import write_atomically
from pynmfr.errors import NMFValueError
from pynmfr.io.r.fit_reading import READERS
from pynmfr.io.r.fit_writing import as_r_object
from pynmfr.io.r.matrices import as_matrix
from pynmfr.io.r.values import reading


def readRDS(path: str | os.PathLike[str]) -> Any:
    """Read what R's ``saveRDS`` wrote. No code in the file is run.

    Parameters
    ----------
    path : path
        A file that holds a model, a fit, an NMFList, a rank survey or a matrix.

    Returns
    -------
    object
        Our class of the same name, `NMFRank` for a survey, or a matrix as `read_matrix` gives it.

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
        if isinstance(contents, dict):
            raise NMFValueError("it is an .RData file; in R, write the fit with saveRDS.")
        if contents.r_class in READERS:
            return READERS[contents.r_class](contents)
        return as_matrix(contents, "a model, a fit, a rank survey or a numeric matrix")


def saveRDS(x: Any, path: str | os.PathLike[str]) -> None:
    """Write a file that R's ``readRDS`` opens as an object of the package NMF.

    Parameters
    ----------
    x : model, fit, NMFList or NMFRank
        What to save. Its labels become text.
    path : path
        A file that is already there is replaced in one step, or left as it was.

    Examples
    --------
    >>> saveRDS(nmfModel([[1], [2]], [[3, 4]]), folder / "model.rds")
    >>> readRDS(folder / "model.rds").shape
    (2, 2, 1)
    """
    from pynmfr.io.r.unparsing import unparse

    write_atomically(path, unparse(as_r_object(x)))
