"""One fit from the many runs of a rank: the components that they agree on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.analysis.deviance import deviance
from pynmfr.analysis.matching import members, unit_rows
from pynmfr.analysis.stability import consensusBasis
from pynmfr.api.fitting import nmf
from pynmfr.api.projection import own_objective, project
from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.labels import already_paired
from pynmfr.data.table import Table
from pynmfr.errors import holding_warnings
from pynmfr.kernels.factor import NEGLIGIBLE
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.search import SEARCHING_METHODS
from pynmfr.ranks.sparseness import SPARSE_METHODS
from pynmfr.ranks.trials import Trials, penalties_for
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.fits import NMFfit, NMFfitX1, NMFfitXn, sample_groups
from pynmfr.solvers.losses import KL
from pynmfr.solvers.registry import as_strategy

_SPREAD = 0.1, 0.9
LEVEL = 0.95  # of the limits of W
# A run is noisier than a fit of all samples, and the median of runs keeps the bias of that. On
# 120,000 simulated cells, so many iterations on all raised the worst cosine to such a fit from 0.98
# to 0.999.
_ITERATIONS_ON_ALL = 4


class Consensus(NamedTuple):
    """A fit, the stability of its components, and what the runs say of each entry of W.

    That is two percentiles over the runs, and the margin of error of the fit's own value.
    """

    fit: NMFfitX1
    stability: "pd.Series[float]"
    spread: Floats
    margin: Floats

    def chosen(self, places: Integers, fit: NMFfitX1) -> "Consensus":
        """Keep what is known of these components, which are those of another fit."""
        values = self.stability.to_numpy()[places]
        stability = pd.Series(values, fit.fit.component_labels, name="stability")
        return Consensus(fit, stability, self.spread[..., places], self.margin[:, places])

    @property
    def of_found(self) -> "pd.Series[float]":
        """The stability of the components that are no fixed terms."""
        model = self.fit.fit
        return self.stability[model.free("W") & model.free("H")]


def _summary(values: Floats, share: float) -> Floats:
    """Return two percentiles of each column, and the margin of error of its median.

    The rows are runs, each on this `share` of the samples. An estimate from all samples has
    ``share / (1 - share)`` times their variance: Shao and Wu (1989), Annals of Statistics 17(3),
    1176-1197. And a median of k runs has a variance of its own, of pi / (2 k) times theirs.
    """
    from scipy.special import stdtrit  # slow to import

    count, margin = len(values), np.full(values.shape[1], np.inf)
    if count > 1 and share < 1:
        variance = values.var(axis=0, ddof=1) * (share / (1 - share) + np.pi / (2 * count))
        margin = stdtrit(count - 1, (1 + LEVEL) / 2) * np.sqrt(variance)
    return np.vstack([np.quantile(values, _SPREAD, axis=0), margin])


def _median_basis(runs: Any, own: Flags, scales: Floats) -> tuple[Floats, Floats, list[Floats]]:
    """Match the runs' `own` columns of W, with the features on these scales.

    Return the medians, their stabilities, and each one's columns in the runs, which all sum to 1.
    """
    bases = [run.fit.w[:, own].T for run in runs]
    scaled = [
        replace(run, model=NMFstd().with_factors((basis * scales).T, np.zeros((len(basis), 0))))
        for run, basis in zip(runs, bases, strict=True)
    ]
    found = consensusBasis(NMFfitXn(scaled, runs.runtime_all, runs.tied), trim=True)
    medians = unit_rows(np.asarray(found.basis).T / scales, 1).T
    groups = [members(bases, at) for at in found.matches.T]
    return medians, np.asarray(found.stability * found.support, float), groups


def _arguments_for(method: Any, result: NMFfit) -> dict[str, Any]:
    """Return those of a result's arguments that are the method's own."""
    taken = as_strategy(method).parameters
    return {name: value for name, value in result.parameters.items() if name in taken}


def _fit_beside_terms(
    result: NMFfitX1, table: Table, method: Any, trials: Trials, options: Any
) -> NMFstd:
    """Fit H, and the columns of W that belong to fixed terms of H, with the other columns held."""
    model, own = result.fit, result.fit.free("H")
    given = {name: x for name, x in _arguments_for(method, result).items() if name != "volume"}
    terms = {"bterms": already_paired(pd.DataFrame(model.w[:, own]), table.rows)}
    call = {"model": terms | {"cterms": trials.terms}, "options": options} | trials.reading | given
    fitted = fit(nmf(table, 0, method, seed=1, **call))
    places = np.empty(len(own), int)
    places[own], places[~own] = fitted.bterms.positions, fitted.cterms.positions
    return model.with_factors(fitted.w[:, places], fitted.h[places])


def _restore_lost_features(model: NMFstd, totals: Floats) -> None:
    """Give a feature that no component has its share of all counts, in each that was found.

    The runs may put a very rare feature in a different component each, so that all medians are 0.
    """
    w, free = model.w, model.free("W") & model.free("H")
    is_lost = (w <= NEGLIGIBLE * w.max(axis=0)).all(axis=1) & (totals > 0)
    if is_lost.any():
        w[np.ix_(is_lost, free)] = totals[is_lost, None] / totals.sum()
        w[:, free] /= w[:, free].sum(axis=0)


def _is_penalised(run: NMFfit) -> bool:
    return run.loss is not None and bool(own_objective(run)[1])


class Clusters(NamedTuple):
    """What the consensus matrix needs of a run."""

    basis: Floats
    samples: Integers
    labels: Integers  # of those samples


@dataclass
class Combiner:
    """Makes a consensus of the runs of some `trials`, with H fitted to all samples as given."""

    trials: Trials
    threads: int | None

    @property
    def _options(self) -> dict[str, Any]:
        return {"parallel": self.threads or True}

    @property
    def _share(self) -> float:
        return self.trials.share_of(self.trials.samples.in_a_run)

    def of_runs(self, runs: NMFfitXn) -> tuple[Consensus, list[Clusters]]:
        """Take the median of the components that are not outlying. H is still that of one run."""
        result = self._as_fit_of_all(runs)
        model, free, own = (
            result.fit,
            result.fit.free("W") & result.fit.free("H"),
            result.fit.free("H"),
        )
        # A penalty on H has its meaning only on the scale that the runs gave to W.
        sums = np.where(free & (not _is_penalised(result)), 1, model.w.sum(axis=0))
        W, stability, summary = model.w.copy(), np.ones(len(own)), np.empty((3, *model.w.shape))
        medians, stability[own], groups = _median_basis(runs, own, self.trials.scales)
        for k, group in zip(np.flatnonzero(own), groups, strict=True):
            summary[..., k] = _summary(group * sums[k], self._share)
        for k in np.flatnonzero(~own):  # a term of H is known by its place, and needs no matching
            drawn = [run.fit.w[:, k] for run in runs if run.fit.h[k].any()] or [W[:, k]]
            summary[..., k] = _summary(np.array(drawn), self._share)
        summary[2][:, ~model.free("W")] = 0
        W[:, free] = (medians * sums[own])[:, free[own]]
        rescaled = np.divide(model.w.sum(axis=0), sums, np.ones(len(sums)), where=sums > 0)
        result.model = model.with_factors(W, model.h * rescaled[:, None])
        result.fit.misc = {}  # such as the outliers of one run's samples
        clusters = [
            Clusters(run.fit.w, self.trials.samples_of(run), sample_groups(run.fit)) for run in runs
        ]
        return Consensus(result, pd.Series(stability), summary[:2], summary[2]), clusters

    def on_all_samples(self, draft: Consensus, clusters: list[Clusters]) -> Consensus:
        """Complete what `of_runs` gave."""
        self._improve(result := draft.fit)
        found = self._completed(draft)
        result.consensus_counts = ConsensusCounts(result.shape[1])
        for run in clusters:
            result.consensus_counts.add(self._labels(run, result.fit))
        return found

    def part(self, whole: Consensus, kept: Flags) -> Consensus:
        """Keep these of the components that were found, and all fixed terms."""
        (n, p, rank), labels = whole.fit.shape, whole.fit.fit.components
        places = np.delete(np.arange(rank), np.flatnonzero(~kept))
        result = whole.fit.subset(np.arange(n), np.arange(p), places)
        if labels is not None:  # those that were found are numbered, and come first
            result.fit.components = labels.delete(np.arange(kept.sum(), len(kept)))
        return self._completed(whole.chosen(places, result))

    def _as_fit_of_all(self, runs: NMFfitXn) -> NMFfitX1:
        """Give the best run the arguments for all samples, without the prior of the search."""
        trials, best = self.trials, runs.best
        whole = {"weight": trials.weights, "graph": trials.graph}
        parameters = best.parameters | {k: v for k, v in whole.items() if v is not None}
        parameters |= penalties_for(1 / self._share, parameters)
        parameters |= {k: trials.arguments[k] for k in ("l1", "l2") if k in trials.arguments}
        if trials.method in SEARCHING_METHODS.values():
            del parameters["sparseness"]
            best = replace(best, distance=as_strategy(best.method).distance(parameters))
        return NMFfitX1(
            **replace(best, parameters=parameters).run_fields(),
            nrun=runs.nrun,
            rng1=runs.rng1,
            runtime_all=runs.runtime_all,
            consensus_counts=ConsensusCounts(0),
            callback=runs.callback,
        )

    def _with_coefficients(self, result: NMFfitX1, table: Table, method: Any) -> NMFstd:
        """Fit H to a table of all samples, by the result's loss, which is that of the `method`."""
        trials = self.trials
        if trials.terms is not None:
            model = _fit_beside_terms(result, table, method, trials, self._options)
            model.cterms = replace(model.cterms, variables=trials.terms)
        else:
            loss = None if result.loss else "euclidean"
            given = {"weight": trials.weights, "graph": trials.graph, "options": self._options}
            H = project(result, table, loss, **given)
            model = result.fit.with_factors(result.fit.w, np.asarray(H))
        model.samples = table.columns
        return model

    def _improve(self, result: NMFfitX1) -> None:
        """Take a few iterations on all samples, with the strengths that the runs found."""
        trials, table = self.trials, self.trials.samples.evened()
        is_searching = trials.method in SEARCHING_METHODS.values()
        plain = result.method if is_searching else trials.method
        start = self._with_coefficients(result, table, plain)
        method = SPARSE_METHODS[result.method] if is_searching else plain
        given = _arguments_for(method, result) | trials.reading | {"options": self._options}
        with holding_warnings():  # the runs have given them
            model = fit(nmf(table, start, method, rng=1, maxIter=_ITERATIONS_ON_ALL, **given))
        sums = model.w.sum(axis=0)
        is_rescaled = start.free("W") & start.free("H") & (sums > 0) & (not _is_penalised(result))
        sums = np.where(is_rescaled, sums, 1)
        result.model = start.with_factors(model.w / sums, model.h * sums[:, None])

    def _labels(self, run: Clusters, model: NMFstd) -> Integers:
        """Give every sample its cluster in a run.

        One that the run left out is taken as the consensus fits it, which needs no pass over V.
        """
        scales = self.trials.scales[:, None]
        mixing = np.linalg.lstsq(run.basis * scales, model.w * scales)[0]
        labels = sample_groups(model.with_factors(run.basis, mixing @ model.h))
        labels[run.samples] = run.labels
        return labels[self.trials.samples.originals]

    def _completed(self, draft: Consensus) -> Consensus:
        """Fit H to the real data, and put the components in the order of their share."""
        result, trials, table = draft.fit, self.trials, self.trials.samples.table
        # Only under Poisson's likelihood do the best coefficients add up to a sample's counts.
        if in_counts := trials.samples.are_counts and not _is_penalised(result):
            result.loss = KL.name
            _restore_lost_features(result.fit, trials.totals)
        model = self._with_coefficients(result, table, "poisson" if in_counts else trials.method)
        free, order = model.free("W") & model.free("H"), np.arange(model.shape[2])
        shares = np.abs(model.h).sum(axis=1) * model.w.sum(axis=0)
        order[free] = order[free][np.argsort(-shares[free], kind="stable")]
        result.model = model = model.with_factors(model.w[:, order], model.h[order])
        result.track = {result.niter: deviance(result, table)}
        return draft.chosen(order, result)
