"""`nmfAttribute`: the few known components in each sample."""

from typing import Any

import numpy as np

from pynmfr.analysis.catalogues import as_components, paired_catalogue
from pynmfr.attribution.amounts import Attribution, attribute
from pynmfr.common.arguments import match_name, number, on_best_fit
from pynmfr.common.types import Flags, Floats
from pynmfr.data.labels import component_names, listed, pairing, positions, preferred
from pynmfr.data.selection import as_fitted
from pynmfr.data.table import Table, as_columns, unusable
from pynmfr.engine.options import resolve_options
from pynmfr.engine.start import random_seeding
from pynmfr.engine.threads import ThreadPool
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMFstd
from pynmfr.results.accessors import fit_parameters

MOST_COMPONENTS = 1000  # the work for a sample's best fit grows with the cube of their number
_MOST_COUNT = 1e12  # beyond it, rounding hides the differences between likelihoods


def _counts_by_sample(table: Table) -> Any:
    """Return V as a sparse array, samples by features, provided that it can be counts."""
    from scipy.sparse import csr_array  # slow to import

    if 0 in table.shape:
        raise NMFValueError(f"V is empty: its shape is {table.shape}.")
    V = csr_array((table.cells if table.is_sparse else table.numbers()).T, dtype=float, copy=True)
    V.eliminate_zeros()
    cells, totals = V.tocoo(), V.sum(axis=1)
    for at in np.flatnonzero(unusable(cells.data, False)):
        table.refuse(cells.col[at], cells.row[at], cells.data[at])
    if (largest := V.data.max(initial=0)) > _MOST_COUNT:
        raise NMFValueError(f"V has a count of {largest:g}, and the most is {_MOST_COUNT:g}.")
    # Corrected or expected counts need not be whole, but shares have lost the size of the sample.
    if (V.data % 1).any() and (totals.max() < 2 or np.allclose(totals[totals > 0], 100, 0.01)):
        raise NMFValueError(
            "V seems to hold proportions or percentages. Pass the counts: the evidence for a "
            "component depends on how many there are."
        )
    return V


def _with_absent_features(table: Table, catalogue: Table, absent: str | None) -> Table:
    """Add rows of zeros for the catalogue's features that V lacks, if that is what they are."""
    from scipy.sparse import coo_array  # slow to import

    meaning = None if absent is None else match_name(absent, ("zero", "missing"), "absent")
    rows = pairing(catalogue.rows, table.rows, "catalogue", "features", extra=True)
    if rows is None or len(rows) == catalogue.shape[0] or meaning == "missing":
        return table
    if meaning is None:
        lacking = np.setdiff1d(np.arange(catalogue.shape[0]), rows)
        raise NMFValueError(
            f"V lacks {len(lacking)} of the catalogue's features: "
            f'{listed(catalogue.rows, lacking)}. Pass absent="zero" if they were looked for and '
            'never seen, or absent="missing" if they were not measured.'
        )
    cells = coo_array(table.cells if table.is_sparse else table.numbers())
    shape = catalogue.shape[0], table.shape[1]
    whole = coo_array((cells.data, (rows[cells.row], cells.col)), shape)
    return Table(table.name, whole, catalogue.rows, table.columns)


def _proportions(known: Table) -> Floats:
    if known.shape[1] > MOST_COMPONENTS:
        raise NMFValueError(
            f"catalogue has {known.shape[1]} components, and the most is {MOST_COMPONENTS}."
        )
    peaks = known.cells.max(axis=0)
    if not peaks.any():
        raise NMFValueError("catalogue is zero at every feature of V.")
    W: Floats = known.cells / np.where(peaks > 0, peaks, 1)
    W /= np.maximum(W.sum(axis=0), 1)
    return W


def _marked(required: Any, known: Table) -> Flags:
    """Mark these components. If their labels are numbers, a number is a label and no position."""
    names, marks = known.columns, np.zeros(known.shape[1], bool)
    if required is None:
        return marks
    if names is not None and names.dtype.kind in "iu" and np.asarray(required).dtype.kind in "iuU":
        required, names = np.asarray(required, str), names.astype(str)  # the command gives text
    marks[positions(required, len(marks), names, "component")] = True
    return marks


@on_best_fit
def nmfAttribute(
    V: Any,
    catalogue: Any,
    *,
    absent: str | None = None,
    required: Any = None,
    layer: str | None = None,
    level: float | None = 0.95,
    seed: Any = None,
    options: Any = None,
) -> Attribution:
    """Find the few components of a catalogue that each sample holds, and their amounts.

    `project` uses every component that improves the fit at all. Here a component needs evidence:
    little if many of the other samples hold it, and much if none does. So pass together the
    samples of one kind. The counts are negative binomial, and their dispersion is estimated.
    The catalogue need be only nearly right: a misfit that the samples share counts only once. A
    warning says where it does not fit.

    Parameters
    ----------
    V : matrix or vector
        Counts, features by samples. An empty sample gets zeros.
    catalogue : matrix, fit or model
        Features by up to 1000 known components, on any scale. Its rows are paired with the
        features by label, so it may have more of them, in any order.
    absent : {"zero", "missing"}, optional
        What the catalogue's features are that `V` has no row for: counted and never seen, as
        where a tabulation leaves out empty rows, or not measured. It is needed if there are any.
    required : label, position, or a list of these, optional
        Components that every sample may have without evidence, as SBS1 and SBS5 in tumours. Their
        prior odds are at least even, and they are always among those that are fitted. A number
        is a label if the catalogue's labels are numbers, and else a position from 0.
    layer : str, optional
        The layer of an AnnData that holds the counts, as for `nmf`. If `catalogue` is a fit, the
        default is the layer that it was fitted to.
    level : float or None
        The level of the intervals, from 0.5 to 0.999. They allow for the doubt about which
        components are present. None leaves them out, and saves half the time.
    seed : int, optional
        For the draws behind the intervals; by default they follow `set_seed`. `H` depends on
        neither this nor `level`.
    options : str or dict, optional
        As for `nmf`; they set the number of threads, which never changes the result.

    Returns
    -------
    Attribution
        `.H` holds the amounts, components by samples. They add up to each sample's counts at the
        features that some component has. `.lower` and `.upper` are their limits, and `.notes`
        says where the catalogue does not fit.

    See Also
    --------
    matchBasis : The known components closest to those of a fit.
    project : The best coefficients of all components.

    Examples
    --------
    >>> known = pd.DataFrame({"a": [8, 1, 1, 0], "b": [0, 1, 1, 8], "c": [1, 4, 4, 1]})
    >>> found = nmfAttribute(pd.Series([790, 160, 145, 405], name="tumour"), known, seed=1)
    >>> found.H.round(-1)
       tumour
    a   990.0
    b   510.0
    c     0.0
    """
    level = None if level is None else number(level, "level", 0.5, 0.999)
    stream, settings = random_seeding(seed, "seed").stream, resolve_options(options, None)
    given = as_components(catalogue, "catalogue")
    table = as_columns(as_fitted(V, "V", fit_parameters(catalogue), layer), "V")
    table = _with_absent_features(table, given, absent)
    counts, known = _counts_by_sample(table), paired_catalogue(given, table)
    model = NMFstd().with_factors(_proportions(known), np.zeros((known.shape[1], table.shape[1])))
    model.features, model.samples = preferred(table.rows, known.rows), table.columns
    model.components = component_names(known.columns)
    is_required = _marked(required, known)
    with ThreadPool(settings.threads, 1, table.shape[1]) as threads:
        return attribute(counts, model, is_required, level, stream, threads, settings.verbose)
