"""One fit from the many runs of a rank: the components that they agree on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.analysis.deviance import deviance
from pynmfr.analysis.matching import members, unit_rows
from pynmfr.analysis.stability import consensusBasis
from pynmfr.api.fitting import nmf
from pynmfr.api.projection import own_objective, project
from pynmfr.common.types import Flags, Floats
from pynmfr.data.labels import already_paired
from pynmfr.kernels.factor import NEGLIGIBLE
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.search import SEARCHING_METHODS
from pynmfr.ranks.trials import Trials
from pynmfr.results.fits import NMFfit, NMFfitX1
from pynmfr.solvers.losses import KL
from pynmfr.solvers.registry import as_strategy
from pynmfr.target.target import Target

_SPREAD = 0.1, 0.9


class Consensus(NamedTuple):
    """A fit, the stability of its components, and two percentiles of W over the runs."""

    fit: NMFfitX1
    stability: "pd.Series[float]"
    spread: Floats

    @property
    def of_found(self) -> "pd.Series[float]":
        """The stability of the components that are no fixed terms."""
        model = self.fit.fit
        return self.stability[model.free("W") & model.free("H")]


def _median_basis(runs: Any, own: Flags, scales: Floats) -> tuple[Floats, Floats, Floats]:
    """Match the runs' `own` columns of W, with the features on these scales. This spoils the runs.

    Return the medians, which sum to 1, their stabilities, and their percentiles over the runs.
    """
    bases = [run.fit.w[:, own].T for run in runs]
    for run, basis in zip(runs, bases, strict=True):
        run.model = NMFstd().with_factors((basis * scales).T, run.fit.h[own])
    found = consensusBasis(runs, trim=True)
    medians = unit_rows(np.asarray(found.basis).T / scales, 1).T
    spread = [np.quantile(members(bases, at), _SPREAD, axis=0) for at in found.matches.T]
    return medians, np.asarray(found.stability * found.support, float), np.stack(spread, axis=-1)


def _fit_beside_terms(result: NMFfitX1, method: Any, target: Target, options: Any) -> NMFstd:
    """Fit H, and the columns of W that belong to fixed terms of H, with the other columns held."""
    model, own, strategy = result.fit, result.fit.free("H"), as_strategy(method)
    taken = strategy.parameters.keys() - {"volume"}
    given = {name: value for name, value in result.parameters.items() if name in taken}
    terms = {"bterms": already_paired(pd.DataFrame(model.w[:, own]), target.features)}
    terms["cterms"] = model.cterms.variables
    call = {"model": terms, "options": options} | target.reading | given
    fitted = fit(nmf(target.table, 0, strategy, seed=1, **call))
    places = np.empty(len(own), int)
    places[own], places[~own] = fitted.bterms.positions, fitted.cterms.positions
    return model.with_factors(fitted.w[:, places], fitted.h[places])


def _restore_lost_features(model: NMFstd, target: Target) -> None:
    """Give a feature that no component has its share of all counts, in each that was found.

    The runs may put a very rare feature in a different component each, so that all medians are 0.
    """
    w, free, totals = model.w, model.free("W") & model.free("H"), target.sums[0]
    is_lost = (w <= NEGLIGIBLE * w.max(axis=0)).all(axis=1) & (totals > 0)
    if is_lost.any():
        w[np.ix_(is_lost, free)] = totals[is_lost, None] / totals.sum()
        w[:, free] /= w[:, free].sum(axis=0)


def _is_penalised(run: NMFfit) -> bool:
    return run.loss is not None and bool(own_objective(run)[1])


@dataclass
class Combiner:
    """Makes a consensus of the runs of some `trials`, with H fitted to the `target` as given."""

    trials: Trials
    target: Target
    counts: bool
    threads: int | None

    def of_runs(self, runs: Any) -> Consensus:
        """Take the median of the components that are not outlying."""
        for run in runs:
            self._as_plain_fit(run)
        best = runs.best
        result = NMFfitX1(
            **best.run_fields(),
            nrun=runs.nrun,
            rng1=runs.rng1,
            runtime_all=runs.runtime_all,
            consensus_counts=runs.consensus_counts,
            callback=runs.callback,
        )
        model, free, own = best.fit, best.fit.free("W") & best.fit.free("H"), best.fit.free("H")
        # A penalty on H has its meaning only on the scale that the runs gave to W.
        sums = np.where(free & (not _is_penalised(best)), 1, model.w.sum(axis=0))
        # The column of a fixed term of H is known by its place, and needs no matching.
        W, stability = model.w.copy(), np.ones(len(own), float)
        spread = (
            np.quantile([run.fit.w for run in runs], _SPREAD, axis=0)
            if model.cterms
            else np.stack([W, W])
        )
        medians, stability[own], percentiles = _median_basis(runs, own, self.trials.scales)
        W[:, free], spread[..., own] = (medians * sums[own])[:, free[own]], percentiles * sums[own]
        rescaled = np.divide(model.w.sum(axis=0), sums, np.ones(len(sums)), where=sums > 0)
        result.model = model.with_factors(W, model.h * rescaled[:, None])
        result.fit.misc = {}  # such as the outliers of one run's resampled data
        return self._completed(result, stability, spread)

    def part(self, whole: Consensus, kept: Flags) -> Consensus:
        """Keep these of the components that were found, and all fixed terms."""
        (n, p, rank), labels = whole.fit.shape, whole.fit.fit.components
        places = np.delete(np.arange(rank), np.flatnonzero(~kept))
        result = whole.fit.subset(np.arange(n), np.arange(p), places)
        if labels is not None:  # those that were found are numbered, and come first
            result.fit.components = labels.delete(np.arange(kept.sum(), len(kept)))
        return self._completed(
            result, np.asarray(whole.stability, float)[places], whole.spread[..., places]
        )

    def _as_plain_fit(self, run: NMFfit) -> None:
        """Take the prior out of a run's record, and fit the samples that it left out.

        The consensus matrix needs each sample's cluster in each run.
        """
        if self.trials.method in SEARCHING_METHODS.values():
            run.parameters = {k: v for k, v in run.parameters.items() if k != "sparseness"}
            run.distance = as_strategy(run.method).distance(run.parameters)
        if self.trials.can_leave_out and (self.counts or self.trials.copies.any()):
            run.loss = KL.name if self.counts else run.loss  # which is the quickest to solve
            run.model = run.fit.with_factors(run.fit.w, self._coefficients(run))

    def _coefficients(self, result: NMFfit) -> Floats:
        H = project(
            result,
            self.target.table,
            None if result.loss else "euclidean",
            weight=self.trials.weights,
            graph=as_strategy(self.trials.method).graph_in(result.parameters),
            options={"parallel": self.threads or True},
        )
        return np.asarray(H)

    def _completed(self, result: NMFfitX1, stability: Floats, spread: Floats) -> Consensus:
        """Fit H to the real data, and put the components in the order of their share."""
        # Only under Poisson's likelihood do the best coefficients add up to a sample's counts.
        in_counts, model = self.counts and not _is_penalised(result), result.fit
        if in_counts:
            result.loss = KL.name
            _restore_lost_features(model, self.target)
        if model.cterms:
            method = "poisson" if in_counts else self.trials.method
            options = {"parallel": self.threads or True}
            model = _fit_beside_terms(result, method, self.target, options)
        else:
            model = model.with_factors(model.w, self._coefficients(result))
        free, order = model.free("W") & model.free("H"), np.arange(len(stability))
        shares = np.abs(model.h).sum(axis=1) * model.w.sum(axis=0)
        order[free] = order[free][np.argsort(-shares[free], kind="stable")]
        result.model = model.with_factors(model.w[:, order], model.h[order])
        result.track = {result.niter: deviance(result, self.target.table)}
        stabilities = pd.Series(stability[order], model.component_labels, name="stability")
        return Consensus(result, stabilities, spread[..., order])
