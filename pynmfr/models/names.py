"""R's functions for reading the labels of a model. Each takes a fit as well."""

from typing import Any

from pynmfr.common.arguments import also_object
from pynmfr.data.labels import Names
from pynmfr.data.table import open_table
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF


def basisnames(x: NMF) -> Names:
    """Return the names of the components, or None. ``x.fit.components = names`` sets them.

    Examples
    --------
    >>> basisnames(nmfModel(W=pd.DataFrame({"T": [1], "B": [2]}))).tolist()
    ['T', 'B']
    """
    return fit(x).components


@also_object
def featureNames(x: Any) -> Names:
    """Return the names of the features of a model or of a target.

    Examples
    --------
    >>> featureNames(esGolub())[0]
    'M12759_at'
    """
    return x.fit.features if isinstance(x, NMF) else open_table(x, "x").rows


@also_object
def sampleNames(x: Any) -> Names:
    """Return the names of the samples of a model or of a target.

    Examples
    --------
    >>> sampleNames(nmfModel(2, esGolub()))[-1]
    'AML_7'
    """
    return x.fit.samples if isinstance(x, NMF) else open_table(x, "x").columns


def dimnames(x: NMF) -> tuple[Names, Names, Names]:
    """Return the names of the features, the samples and the components.

    Examples
    --------
    >>> dimnames(nmfModel(2, esGolub()))[0][0]
    'M12759_at'
    """
    return fit(x).labels


rownames, colnames = featureNames, sampleNames
