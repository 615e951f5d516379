"""The known components that each sample holds, and how sure that is."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.attribution.cohort import Cohort, count_sweeps
from pynmfr.attribution.samples import Samples
from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.labels import Matrix, labelled, listed
from pynmfr.errors import warn
from pynmfr.kernels.threads import Threads
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.random import drawing_from, reserving, runif
from pynmfr.results.display import html_table, text_table
from pynmfr.terminal import Progress

# The mean of `copies` is the mean square, over the features, of the z-score of the cohort's mean
# residual. It is 1 under the right catalogue, and this is a z-score of 2 at the typical feature.
_MOST_COPIES = 4


@dataclass(eq=False, repr=False)
class Attribution:
    """The result of `nmfAttribute`. Its matrices have a row for every component of the catalogue.

    Attributes
    ----------
    fit : NMFstd
        The model of `W` and `H`, for plots and measures.
    probability : ndarray or DataFrame
        That each component is present in each sample, to about a tenth.
    lower, upper : ndarray, DataFrame or None
        The limits of each amount in `H`.
    level : float or None
        The level of those intervals.
    measures : DataFrame
        For each sample: its "total" count, its number of "components", the "cosine" between it
        and its fit, the "size" of its negative binomial, which is small if it fits badly, and
        whether it is "unexplained": 1 if it seems to hold a component that the catalogue lacks.
    counts : sparse array or None
        The observed counts, features by samples, in the order of `W` and `H`. A result that the
        first release saved has none.
    notes : list of str
        Where the catalogue does not fit. Each was also given as a warning.

    See Also
    --------
    nmfAttribute : Returns it.

    Examples
    --------
    >>> nmfAttribute([[300, 0], [100, 50]], [[1, 0], [0, 1]], seed=1)
    <Attribution of 2 samples to 2 of 2 components, with 95% intervals>
    component  samples  share  median
    1                1  0.667     300
    2                2  0.333      75
    """

    fit: NMFstd
    probability: Matrix
    lower: Matrix | None
    upper: Matrix | None
    level: float | None
    measures: pd.DataFrame
    counts: Any = None
    notes: list[str] = field(default_factory=list)

    @property
    def W(self) -> Matrix:
        """The catalogue at the features that were used, with columns that sum to 1."""
        return self.fit.W

    @property
    def H(self) -> Matrix:
        """The counts of each sample that belong to each component: 0 if it is absent."""
        return self.fit.H

    @property
    def components(self) -> pd.DataFrame:
        """Those found: in how many "samples", their "share" of all counts, and their "median"."""
        H = pd.DataFrame(self.fit.h, self.fit.component_labels.to_flat_index())
        present = H.where(H > 0).dropna(how="all")
        table = {
            "samples": present.count(axis=1),
            "share": present.sum(axis=1) / np.sum(self.fit.h),
            "median": present.median(axis=1),
        }
        return pd.DataFrame(table).sort_values("share", ascending=False, kind="stable")

    def _shown(self) -> tuple[str, pd.DataFrame]:
        table, (_, samples, rank) = self.components, self.fit.shape
        title = f"Attribution of {samples} sample{'s' * (samples > 1)} to {len(table)} of {rank}"
        intervals = "" if self.level is None else f", with {100 * self.level:g}% intervals"
        table = table.round({"share": 3, "median": 0}).astype({"median": int})
        return f"{title} components{intervals}", table.rename_axis("component").reset_index()

    def _repr_html_(self) -> str:
        return html_table(*self._shown()) + "".join(f"<p>{escape(x)}</p>" for x in self.notes)

    def __repr__(self) -> str:
        title, table = self._shown()
        return "\n".join([text_table(title, table) if len(table) else f"<{title}>", *self.notes])


def _usable_components(W: Floats) -> Integers:
    """Put them in an order that follows from their values, as the chains' draws then do."""
    usable = np.flatnonzero(W.any(axis=0))
    # Unlike the sums that scaled them, rounded and sorted values ignore the order of the features.
    return usable[np.lexsort(np.sort(W[:, usable].round(9), axis=0))]


def _measures(V: Any, model: NMFstd, sizes: Floats, unexplained: Flags) -> pd.DataFrame:
    W, H = model.w, model.h
    lengths = np.sqrt(V.power(2).sum(axis=1) * (H * (W.T @ W @ H)).sum(axis=0))
    with np.errstate(invalid="ignore"):
        cosine = np.minimum((H.T * (V @ W)).sum(axis=1) / lengths, 1)
    columns = {"total": V.sum(axis=1), "components": np.count_nonzero(H, axis=0)}
    columns |= {"cosine": cosine, "size": sizes, "unexplained": unexplained.astype(int)}
    return pd.DataFrame(columns, model.samples)


def _notes(cohort: Cohort, unexplained: Flags, model: NMFstd) -> list[str]:
    notes, copies = [], cohort.misfit.copies
    if copies.mean() > _MOST_COPIES:
        notes.append(
            "The catalogue does not quite fit this cohort: its samples share a misfit, so these "
            f"{len(copies)} count as {len(copies) / copies.mean():.1f} independent ones. A "
            "component that most of them hold may only make up for that misfit, or stand in for "
            "one that the catalogue lacks, even if its lower limit is above 0."
        )
    if unexplained.any():
        names = listed(model.samples, np.flatnonzero(unexplained), 20)
        notes.append(
            "The catalogue does not explain these samples, and may lack a component of theirs, so "
            f"none of their amounts is sure: {names}. The measures mark them as unexplained. "
            "An extraction may find that component."
        )
    return notes


def attribute(
    V: Any,
    model: NMFstd,
    required: Flags,
    level: float | None,
    stream: Stream,
    threads: Threads,
    verbose: bool,
) -> Attribution:
    """Fill in the H of a model, from zeros. V is sparse, and samples by features."""
    W, H = model.w, model.h
    features, components = np.flatnonzero(W.any(axis=1)), _usable_components(W)
    samples = np.flatnonzero(V[:, features].sum(axis=1))
    probability, lower, upper = np.zeros((3, *H.shape))
    sizes, used = np.full(V.shape[0], np.nan), np.ix_(components, samples)
    unexplained, notes = np.zeros(V.shape[0], bool), []
    if len(samples):
        counts, basis = V[samples][:, features], W[np.ix_(features, components)]
        with Progress(len(samples) * count_sweeps(level), "nmfAttribute", verbose=verbose) as bar:
            cohort = Cohort(Samples(counts, basis, threads), required[components], bar)
            H[used], probability[used] = cohort.H, cohort.probability
            sizes[samples], unexplained[samples] = cohort.misfit.size, cohort.unexplained
            if level is not None:
                with reserving(stream) as own, drawing_from(own):
                    generator = np.random.default_rng(int(runif(1)[0] * 2**32))
                lower[used], upper[used] = cohort.intervals(level, generator)
        notes = _notes(cohort, unexplained, model)
    for note in notes:
        warn(note)
    tables: list[Any] = [probability, np.minimum(lower, H), np.maximum(upper, H)]
    if model.is_labelled:
        tables = [labelled(table, model.component_labels, model.samples) for table in tables]
    limits = (None, None) if level is None else tables[1:]
    measures = _measures(V, model, sizes, unexplained)
    return Attribution(model, tables[0], limits[0], limits[1], level, measures, V.T.tocsr(), notes)
