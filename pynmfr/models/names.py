"""R's functions for reading the labels of a model. Each takes a fit as well."""

from typing import Any

from pynmfr.common.arguments import also_object
from pynmfr.data.labels import Names
from pynmfr.data.table import open_table
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF


def basisnames(x: NMF) -> Names:
    """Return the names of the components.

    Parameters
    ----------
    x : model or fit
        Assigning to ``x.components`` names its components.

    Returns
    -------
    Index or None
        None if they have no names. A labelled W or H then numbers them from 1.

    See Also
    --------
    dimnames : These with the names of the features and the samples.

    Examples
    --------
    >>> basisnames(nmfModel(W=pd.DataFrame({"T": [1], "B": [2]}))).tolist()
    ['T', 'B']
    """
    return fit(x).components


@also_object
def featureNames(x: Any) -> Names:
    """Return the names of the features. `rownames` is another name for this function.

    Parameters
    ----------
    x : model, fit or matrix
        A matrix may be of any kind that `nmf` takes.

    Returns
    -------
    Index or None
        The labels of the rows of W or V, or None if there are none.

    See Also
    --------
    sampleNames, basisnames : The names of the samples, and of the components.

    Examples
    --------
    >>> featureNames(esGolub())[0]
    'M12759_at'
    """
    return x.fit.features if isinstance(x, NMF) else open_table(x, "x").rows


@also_object
def sampleNames(x: Any) -> Names:
    """Return the names of the samples. `colnames` is another name for this function.

    Parameters
    ----------
    x : model, fit or matrix
        A matrix may be of any kind that `nmf` takes.

    Returns
    -------
    Index or None
        The labels of the columns of H or V, or None if there are none.

    See Also
    --------
    featureNames, basisnames : The names of the features, and of the components.

    Examples
    --------
    >>> sampleNames(nmfModel(2, esGolub()))[-1]
    'AML_7'
    """
    return x.fit.samples if isinstance(x, NMF) else open_table(x, "x").columns


def dimnames(x: NMF) -> tuple[Names, Names, Names]:
    """Return the names of the features, the samples and the components.

    Parameters
    ----------
    x : model or fit
        Assigning to ``x.features``, ``x.samples`` or ``x.components`` changes its names.

    Returns
    -------
    tuple
        Three indexes, in the order of ``x.shape``. Each is None where there are no names.

    See Also
    --------
    featureNames, sampleNames, basisnames : One of the three.

    Examples
    --------
    >>> dimnames(nmfModel(2, esGolub()))[0][0]
    'M12759_at'
    """
    return fit(x).labels


rownames, colnames = featureNames, sampleNames
