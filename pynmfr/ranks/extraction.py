"""An extraction: its stages, how it chooses a rank, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.memory import require_memory
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix
from pynmfr.engine.options import resolve_options
from pynmfr.engine.start import COPIES_IN_A_RUN
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.store.encoding import CODECS
from pynmfr.io.store.values import attributes
from pynmfr.models.terms import coded
from pynmfr.ranks.consensus import Combiner
from pynmfr.ranks.held_out import HOLDOUT, CrossValidation, cross_validate
from pynmfr.ranks.samples import draw_seed
from pynmfr.ranks.trials import Trials
from pynmfr.results.display import html_table, text_table
from pynmfr.results.fits import NMFfitX1
from pynmfr.solvers.imputation import LEAST_FREEDOM
from pynmfr.target.weights import of_samples, weighted
from pynmfr.terminal import Progress

# The least stability of a component that counts as found. That is a mean silhouette width in which
# the runs without the component count as 0, so it needs more than half of the runs.
STABLE = 0.5


def has_structure(validation: CrossValidation, baseline: int) -> bool:
    """Tell whether any rank predicts better than the baseline, by a standard error."""
    gains = validation.test[baseline] - validation.test
    return bool((gains > validation.standard_errors(baseline)).any())


def _ranks(chosen: "pd.Series[bool]") -> str:
    return ", ".join(map(str, chosen.index[chosen]))


def _most_components(validation: CrossValidation, ranks: list[int], allows_ties: bool) -> int:
    """Return the rank of least held-out error, or the last of the next ones that tie with it."""
    errors = validation.test[ranks]
    most = least = ranks[errors.argmin()]
    margins = validation.standard_errors(least)
    for rank in ranks[ranks.index(least) + 1 :]:
        if not (allows_ties and errors[rank] - errors[least] <= margins[rank]):
            break
        most = rank
    return most


def recommended(
    validation: CrossValidation,
    stable: Mapping[int, int],
    baseline: int,
    allows_ties: bool = False,
) -> tuple[int, int, list[str]]:
    """Choose the most components that are stable at one rank, up to what held-out cells allow.

    Return their number, that rank, and what speaks against them. `stable` counts each rank's stable
    components. The `baseline` is the rank that stands for no structure: 1, or 0 beside known ones.

    A rare component barely lowers the error of all the cells. So if it has recurred in runs on
    other samples, which `allows_ties` says, it is enough that it does not clearly raise the error.
    """
    ranks, errors = sorted(stable), validation.test[sorted(stable)]
    if validation.test.index[-1] > baseline and not has_structure(validation, baseline):
        simplest = "one component" if baseline else "the known components alone"
        claim = f"No rank predicts held-out cells clearly better than {simplest}"
        other = "" if baseline else "other "
        return ranks[0], ranks[0], [f"{claim}, so these ranks show no {other}structure."]
    counts = pd.Series(stable)[ranks]
    allowed = counts[counts.between(ranks[0], _most_components(validation, ranks, allows_ties))]
    if allowed.empty:
        best = ranks[errors.argmin()]
        note = f"Rank {best} predicts best, but has unstable components: see .stability."
        return best, best, [note, *_at_an_end(best, ranks, baseline)]
    best, source, notes = int(allowed.max()), int(allowed.index[int(allowed.argmax())]), []
    compared, is_stable = best if best in ranks else source, counts == ranks
    excess, margins = errors - errors[compared], validation.standard_errors(compared)[ranks]
    if source != best:
        notes.append(f"The best fit has the {best} stable components of rank {source}.")
    if (better := excess < -margins).any():
        notes.append(
            f"These ranks predict better than {best}, but have unstable components: "
            f"{_ranks(better)}."
        )
    if (tied := is_stable & (excess.abs() <= margins)).sum() > 1:
        notes.append(f"No rank is clearly best: {_ranks(tied)} are stable, and predict as well.")
    return best, source, notes + _at_an_end(best, ranks, baseline)


def _at_an_end(best: int, ranks: list[int], baseline: int) -> list[str]:
    way = "higher" if best == ranks[-1] else "lower" if best == ranks[0] > baseline + 1 else None
    note = f"The best rank, {best}, is at the end of the range. Try {way} ones."
    return [note] if way and len(ranks) > 1 else []


def _needed_by_uncertainties(
    trials: Trials, validation: CrossValidation, stable: Mapping[int, int]
) -> int:
    """Return the stable rank that the uncertainties of the cells call for, or 0 if they are alike.

    A source that shows in one feature alone predicts no hidden cell, yet it is real if it exceeds
    the uncertainties. So this takes the criterion of Schwarz (1978), Annals of Statistics 6(2),
    461-464: the squared error, plus ``noise * log(cells)`` for each parameter. The noise is 1 in
    the units of the weights, unless the residuals show more.
    """
    positions = trials.samples.drawn(trials.samples.most, 0)  # as many as were cross-validated
    target = weighted(trials.target_of(positions), of_samples(trials.weights, positions))
    if not target.has_uneven_weights:
        return 0
    train = validation.errors.groupby("rank")["train"].mean()
    ranks = train.index.to_series()
    shares = ranks * (sum(target.shape) - ranks) / ((1 - HOLDOUT) * target.known)
    noise = (train / (1 - shares).clip(LEAST_FREEDOM)).clip(1)
    errors = train + noise * np.log(target.known) * shares
    is_stable = [stable.get(rank, rank) == rank for rank in ranks]
    return int(errors.where(is_stable, np.inf).idxmin())


@dataclass(eq=False, repr=False)
class Extraction:
    """The result of `nmfExtract`. Accessors, `project` and the maps take it as its best fit.

    Attributes
    ----------
    best : int
        The recommended number of components. Known ones are not counted in any rank.
    fit : dict
        By rank, a fit of the consensus components in the order of their share, and then any known
        ones. The columns of W sum to 1, unless H is penalised, so H is in the units of V. The best
        fit may have the stable components of a higher rank, and then a note says so.
    stabilities : dict
        By rank, the `stability` of each component.
    spreads : dict
        By rank, two matrices like W: the 10th and the 90th percentile of each entry over the runs.
    margins : dict
        By rank, a matrix like W: how far `lower` and `upper` lie from it.
    validation : CrossValidation
        The held-out errors, with those of the baseline: rank 1, or the known components alone.
    notes : list of str
        What speaks against the recommendation. Each was also given as a warning.

    See Also
    --------
    nmfExtract : Makes one.
    plot : Draws the choice of rank, or the components with their spread.

    Examples
    --------
    >>> found = nmfExtract(syntheticNMF(40, [8, 8], noise=0.1, seed=1), [1, 2, 3], seed=1)
    >>> found.best, basis(found).shape, found.fit[3].shape
    (2, (40, 2), (40, 16, 3))
    """

    best: int
    fit: dict[int, NMFfitX1]
    stabilities: dict[int, "pd.Series[float]"]
    spreads: dict[int, Floats]
    validation: CrossValidation
    notes: list[str]
    margins: dict[int, Floats] = field(default_factory=dict)

    @property
    def best_fit(self) -> NMFfitX1:
        """The fit of the recommended rank."""
        return self.fit[self.best]

    @property
    def W(self) -> Matrix:
        """The components of the best fit."""
        return self.best_fit.W

    @property
    def H(self) -> Matrix:
        """The coefficients of the best fit."""
        return self.best_fit.H

    def limits(self, rank: int) -> tuple[Matrix, Matrix]:
        """Return `lower` and `upper` for the fit of any rank."""
        if rank not in self.margins:
            cause = "was not tried" if rank not in self.fit else "is from a release without limits"
            raise NMFValueError(f"The rank {rank} {cause}. Extract it anew.")
        model, margin = self.fit[rank].fit, self.margins[rank]
        most = np.where(model.free("H"), model.w.sum(axis=0), np.inf)
        lower, upper = (model.w - margin).clip(0), np.minimum(model.w + margin, most)
        return model.with_factors(lower, model.h).W, model.with_factors(upper, model.h).W

    @property
    def lower(self) -> Matrix:
        """The lower 95% limit of each entry of W.

        It allows for the draw of the samples and of the starts. It does not for a rotation that
        all runs share, as when no sample lacks a component.
        """
        return self.limits(self.best)[0]

    @property
    def upper(self) -> Matrix:
        """The upper 95% limit of each entry of W."""
        return self.limits(self.best)[1]

    @property
    def stability(self) -> "pd.Series[float]":
        """How surely the runs find each component of the best fit, up to 1.

        It is the mean silhouette width by cosine distance, in which outlying runs count as 0.
        """
        return self.stabilities[self.best]

    @property
    def measures(self) -> pd.DataFrame:
        """A row for each rank: the mean and the least stability, and the held-out error.

        "test.se" is the standard error of the difference from the best rank's error.
        """
        tested = self.best if self.best in self.validation.test else self.validation.best
        columns = {
            "stability": {rank: own.mean() for rank, own in self.stabilities.items()},
            "stability.min": {rank: own.min() for rank, own in self.stabilities.items()},
            "test": self.validation.test,
            "test.se": self.validation.standard_errors(tested),
        }
        return pd.DataFrame(columns, pd.Index(self.fit, name="rank")).reset_index()

    @property
    def _title(self) -> str:
        run = self.best_fit
        size = f" of size {run.parameters['size']:g}" if "size" in run.parameters else ""
        known = f", beside {len(run.fit.bterms)} known" if run.fit.bterms else ""
        return f"Extraction by {run.method}{size}, {run.nrun} runs; best rank: {self.best}{known}"

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return html_table(self._title, self.measures) + notes

    def __repr__(self) -> str:
        return "\n".join([text_table(self._title, self.measures), *self.notes])


CODECS["extraction"] = attributes(
    Extraction, "best fit stabilities spreads validation notes margins"
)


def _require_memory(trials: Trials, ranks: list[int], nrun: int) -> None:
    """Refuse now what would run out of memory once the runs are done."""
    table, extra = trials.samples.table, 0 if trials.terms is None else coded(trials.terms).shape[1]
    (n, p), count = table.shape, sum(ranks) + extra * len(ranks)
    of_runs = 8 * nrun * count * (n + trials.samples.in_a_run)
    packed = 0 if table.is_stored else 12 * table.cells.nnz if table.is_sparse else 8 * n * p
    of_fits = 8 * p * (count + 2 * COPIES_IN_A_RUN * (max(ranks) + extra)) + nrun * len(ranks) * p
    require_memory(
        max(of_runs, packed + of_fits),
        f"Extracting {len(ranks)} ranks from {p:,} samples",
        "Try fewer ranks at a time" + ", or read x with backed=True" * bool(packed) + ".",
    )


def extract(
    trials: Trials,
    ranks: list[int],
    baseline: int,
    repeats: int,
    progress: Progress,
    **of_runs: Any,
) -> Extraction:
    """Cross-validate the ranks, take the consensus of each one's runs, and recommend one.

    `progress` has a step for each of the first three stages, and `of_runs` are arguments of `nmf`
    for the runs alone.
    """
    _require_memory(trials, ranks, of_runs["nrun"])
    seed, tested = draw_seed(), sorted({baseline, *ranks})
    validation = cross_validate(trials, tested, HOLDOUT, repeats)
    if not validation.test.index.isin(ranks).any():
        raise NMFValueError(f"These ranks failed, as the warnings explain: {ranks}.")
    if len(ranks) > 1 and not has_structure(validation, baseline):
        ranks = tested
    ranks = [rank for rank in ranks if rank in validation.test]  # a warning names any other
    progress.update()
    samples = trials.samples
    positions = samples.drawn(samples.in_a_run, seed)
    by_rank: Any = trials.fits(
        "runs", samples.subset(positions), positions, ranks, seed, True, **of_runs
    )[0]
    progress.update()
    threads = resolve_options(of_runs["options"], trials.arguments.get("pbackend")).threads
    combiner, found = Combiner(trials, threads), {}
    # All the runs are let go before the fits of all samples take their memory.
    drafts = {rank: combiner.of_runs(by_rank.pop(rank)) for rank in list(by_rank)}
    with Progress(len(drafts), unit="ranks combined") as combined:
        for rank in list(drafts):
            found[rank] = combiner.on_all_samples(*drafts.pop(rank))
            combined.update()
    is_stable = {rank: one.of_found.to_numpy() > STABLE for rank, one in found.items()}
    stable = {rank: int(marks.sum()) for rank, marks in is_stable.items()}
    best, source, notes = recommended(
        validation, stable, baseline, samples.in_a_run < len(samples.usable)
    )
    if trials.metric == "mse" and trials.weights is not None:
        needed = _needed_by_uncertainties(trials, validation, stable)
        if needed >= best and needed > baseline:
            best, source, notes = needed, needed, _at_an_end(needed, ranks, baseline)
    if source != best:
        found[best] = combiner.part(found[source], is_stable[source])
    for note in notes:
        warn(note)
    fits, stabilities, spreads, margins = {}, {}, {}, {}
    for rank in sorted(found):
        fits[rank], stabilities[rank], spreads[rank], margins[rank] = found[rank]
    return Extraction(best, fits, stabilities, spreads, validation, notes, margins)
