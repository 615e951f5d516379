"""One fit from the many runs of a rank: the components that they agree on."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.deviance import deviance
from pynmfr.analysis.matching import members, unit_rows
from pynmfr.analysis.stability import consensusBasis
from pynmfr.api.fitting import nmf
from pynmfr.api.projection import own_objective, project
from pynmfr.common.types import Flags, Floats
from pynmfr.data.labels import already_paired
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.narrowing import narrowed
from pynmfr.ranks.trials import Trials
from pynmfr.results.fits import NMFfitX1
from pynmfr.solvers.losses import KL
from pynmfr.solvers.registry import as_strategy
from pynmfr.target.target import Target

_SPREAD = 0.1, 0.9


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


def consensus_fit(
    runs: Any, trials: Trials, target: Target, counts: bool, threads: int | None
) -> tuple[NMFfitX1, "pd.Series[float]", Floats]:
    """Take the median of the components that are not outlying, and fit H to the real data.

    Return that fit, the stability of its components, and the percentiles of W over the runs.
    """
    best = runs.best
    # A penalty on H has its meaning only on the scale that the runs gave to W.
    is_penalised = best.loss is not None and own_objective(best)[1]
    if counts and not is_penalised and type(best.fit) is NMFstd and not best.fit.cterms:
        for run in runs:
            run.model = narrowed(run.model)
    result = NMFfitX1(
        **best.run_fields(),
        nrun=runs.nrun,
        rng1=runs.rng1,
        runtime_all=runs.runtime_all,
        consensus_counts=runs.consensus_counts,
        callback=runs.callback,
    )
    model, free, own = best.fit, best.fit.free("W") & best.fit.free("H"), best.fit.free("H")
    sums = np.where(free & (not is_penalised), 1, model.w.sum(axis=0))
    # The column of a fixed term of H is known by its place, and needs no matching.
    W, stability = model.w.copy(), np.ones(len(own))
    spread = (
        np.quantile([run.fit.w for run in runs], _SPREAD, axis=0)
        if model.cterms
        else np.stack([W, W])
    )
    medians, stability[own], percentiles = _median_basis(runs, own, trials.scales)
    W[:, free], spread[..., own] = (medians * sums[own])[:, free[own]], percentiles * sums[own]
    rescaled = np.divide(model.w.sum(axis=0), sums, np.ones(len(sums)), where=sums > 0)
    result.model = model.with_factors(W, model.h * rescaled[:, None])
    result.fit.misc = {}  # such as the outliers of one run's resampled data
    # Only under Poisson's likelihood do the best coefficients add up to a sample's counts.
    in_counts, options = counts and not is_penalised, {"parallel": threads or True}
    result.loss = KL.name if in_counts else best.loss
    if model.cterms:
        result.model = _fit_beside_terms(
            result, "poisson" if in_counts else trials.method, target, options
        )
    else:
        loss = None if result.loss else "euclidean"
        graph = as_strategy(trials.method).graph_in(result.parameters)
        H = project(result, target.table, loss, weight=trials.weights, graph=graph, options=options)
        result.model = result.fit.with_factors(W, np.asarray(H))
    W, H = result.fit.w, result.fit.h
    order = np.arange(len(own))
    order[free] = order[free][np.argsort(-(np.abs(H).sum(axis=1) * sums)[free], kind="stable")]
    result.model = result.fit.with_factors(W[:, order], H[order])
    result.track = {best.niter: deviance(result, target.table)}
    return (
        result,
        pd.Series(stability[order], model.component_labels, name="stability"),
        spread[..., order],
    )
