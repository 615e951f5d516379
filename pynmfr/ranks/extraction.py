"""An extraction: its stages, how it chooses a rank, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix
from pynmfr.engine.options import resolve_options
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.store.encoding import CODECS
from pynmfr.io.store.values import attributes
from pynmfr.ranks.consensus import consensus_fit
from pynmfr.ranks.held_out import HOLDOUT, CrossValidation, cross_validate
from pynmfr.ranks.replicates import draw_seed, resampled
from pynmfr.ranks.trials import Trials
from pynmfr.results.display import html_table, text_table
from pynmfr.results.fits import NMFfitX1
from pynmfr.solvers.imputation import LEAST_FREEDOM
from pynmfr.target.target import Target
from pynmfr.target.weights import weighted
from pynmfr.terminal import Progress

# The least stability of a component that counts as found. Measured on 12 simulated cohorts: in 11
# the weakest has 0.69 or more at the true rank, and at the next two ranks it has at most 0.41.
STABLE = 0.4


def has_structure(validation: CrossValidation, baseline: int) -> bool:
    """Tell whether any rank predicts better than the baseline, by a standard error."""
    gains = validation.test[baseline] - validation.test
    return bool((gains > validation.standard_errors(baseline)).any())


def _ranks(chosen: "pd.Series[bool]") -> str:
    return ", ".join(map(str, chosen.index[chosen]))


def recommended(
    validation: CrossValidation, weakest: Mapping[int, float], baseline: int
) -> tuple[int, list[str]]:
    """Choose the stable rank that predicts best, and say what speaks against it.

    `weakest` holds the least stability of each rank's components. The `baseline` is the rank that
    stands for no structure: 1, or 0 beside known components.
    """
    ranks, errors = sorted(weakest), validation.test[sorted(weakest)]
    if validation.test.index[-1] > baseline and not has_structure(validation, baseline):
        simplest = "one component" if baseline else "the known components alone"
        claim = f"No rank predicts held-out cells clearly better than {simplest}"
        return ranks[0], [
            f"{claim}, so these ranks show no {'' if baseline else 'other '}structure."
        ]
    stable = pd.Series(weakest)[ranks] >= STABLE
    best = int((errors[stable] if stable.any() else errors).sort_values(kind="stable").index[0])
    notes, margins = [], validation.standard_errors(best)[ranks]
    excess = errors - errors[best]
    if not stable.any():
        notes.append(f"No rank has only stable components. At rank {best}, see .stability.")
    elif (better := excess < -margins).any():
        notes.append(
            f"These ranks predict better than {best}, but have unstable components: "
            f"{_ranks(better)}."
        )
    if (tied := stable & (excess.abs() <= margins)).sum() > 1:
        notes.append(f"No rank is clearly best: {_ranks(tied)} are stable, and predict as well.")
    return best, notes + _at_an_end(best, ranks, baseline)


def _at_an_end(best: int, ranks: list[int], baseline: int) -> list[str]:
    way = "higher" if best == ranks[-1] else "lower" if best == ranks[0] > baseline + 1 else None
    note = f"The best rank, {best}, is at the end of the range. Try {way} ones."
    return [note] if way and len(ranks) > 1 else []


def _needed_by_uncertainties(
    target: Target, validation: CrossValidation, weakest: Mapping[int, float]
) -> int:
    """Return the stable rank that the uncertainties of the cells call for.

    A source that shows in one feature alone predicts no hidden cell, yet it is real if it exceeds
    the uncertainties. So this takes the criterion of Schwarz (1978), Annals of Statistics 6(2),
    461-464: the squared error, plus ``noise * log(cells)`` for each parameter. The noise is 1 in
    the units of the weights, unless the residuals show more.
    """
    train = validation.errors.groupby("rank")["train"].mean()
    ranks = train.index.to_series()
    shares = ranks * (sum(target.shape) - ranks) / ((1 - HOLDOUT) * target.known)
    noise = (train / (1 - shares).clip(LEAST_FREEDOM)).clip(1)
    errors = train + noise * np.log(target.known) * shares
    is_stable = [weakest.get(rank, 1) >= STABLE for rank in ranks]
    return int(errors.where(is_stable, np.inf).idxmin())


@dataclass(eq=False, repr=False)
class Extraction:
    """The result of `nmfExtract`. Accessors, `project` and the maps take it as its best fit.

    Attributes
    ----------
    best : int
        The recommended rank. Known components are not counted in any rank.
    fit : dict
        By rank, a fit of the consensus components in the order of their share, and then any known
        ones. The columns of W sum to 1, unless H is penalised, so H is in the units of V.
    stabilities : dict
        By rank, the `stability` of each component.
    spreads : dict
        By rank, two matrices like W: the 10th and the 90th percentile of each entry over the runs.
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
        columns = {
            "stability": {rank: own.mean() for rank, own in self.stabilities.items()},
            "stability.min": {rank: own.min() for rank, own in self.stabilities.items()},
            "test": self.validation.test,
            "test.se": self.validation.standard_errors(self.best),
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


CODECS["extraction"] = attributes(Extraction, "best fit stabilities spreads validation notes")


def extract(
    trials: Trials,
    target: Target,
    counts: bool,
    ranks: list[int],
    baseline: int,
    repeats: int,
    progress: Progress,
    **of_runs: Any,
) -> Extraction:
    """Cross-validate the ranks, take the consensus of each one's runs, and recommend one.

    H is fitted to `target`, and all else to that of the trials. `progress` has a step for each of
    the first three stages, and `of_runs` are arguments of `nmf` for the runs alone.
    """
    seed, tested = draw_seed(), sorted({baseline, *ranks})
    validation = cross_validate(trials, tested, HOLDOUT, repeats)
    if not validation.test.index.isin(ranks).any():
        raise NMFValueError(f"These ranks failed, as the warnings explain: {ranks}.")
    if len(ranks) > 1 and not has_structure(validation, baseline):
        ranks = tested
    ranks = [rank for rank in ranks if rank in validation.test]  # a warning names any other
    progress.update()
    resample = resampled if counts else None
    by_rank, _ = trials.fits("runs", trials.target.table, ranks, seed, resample, **of_runs)
    progress.update()
    threads = resolve_options(of_runs["options"], trials.arguments.get("pbackend")).threads
    fits, stabilities, spreads = {}, {}, {}
    with Progress(len(by_rank), unit="ranks combined") as combined:
        for k, runs in by_rank.items():
            fits[k], stabilities[k], spreads[k] = consensus_fit(
                runs, trials, target, counts, threads
            )
            combined.update()
    weakest = {k: own.min() for k, own in stabilities.items()}
    best, notes = recommended(validation, weakest, baseline)
    if trials.metric == "mse" and (weighed := weighted(target, trials.weights)).has_uneven_weights:
        needed = _needed_by_uncertainties(weighed, validation, weakest)
        if needed > best:
            best, notes = needed, _at_an_end(needed, ranks, baseline)
    for note in notes:
        warn(note)
    return Extraction(best, fits, stabilities, spreads, validation, notes)
