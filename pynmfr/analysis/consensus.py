"""How often samples fall in the same cluster."""

from pynmfr.models.accessors import fit
from pynmfr.models.fits import NMFfitX, sample_groups
from pynmfr.models.labels import Matrix, labelled
from pynmfr.models.standard import NMF
from pynmfr.models.tally import Tally


def consensus(x: NMF) -> Matrix:
    """Return, for each pair of samples, the share of runs that clustered them together.

    Examples
    --------
    >>> consensus(nmf([[9, 8, 0], [0, 1, 7]], 2, nrun=5, seed=1)).tolist()
    [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    model = fit(x)
    if isinstance(x, NMFfitX):
        tally = x.tally
    else:
        tally = Tally(model.shape[1])
        tally.add(sample_groups(model))
    return labelled(tally.matrix(), model.samples, model.samples)
