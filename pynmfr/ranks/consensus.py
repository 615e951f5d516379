"""One fit from the many runs of a rank: the components that they agree on."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.deviance import deviance
from pynmfr.analysis.matching import members
from pynmfr.analysis.stability import consensusBasis
from pynmfr.api.projection import own_objective, project
from pynmfr.common.types import Floats
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.narrowing import narrowed
from pynmfr.results.fits import NMFfitX1
from pynmfr.solvers.losses import KL
from pynmfr.target.target import Target

_SPREAD = 0.1, 0.9


def consensus_fit(
    runs: Any, target: Target, counts: bool, threads: int | None
) -> tuple[NMFfitX1, "pd.Series[float]", Floats]:
    """Take the median of the components that are not outlying, and fit H to the real data.

    Return that fit, the stability of its components, and the percentiles of W over the runs.
    """
    best = runs.best
    # A penalty on H has its meaning only on the scale that the runs gave to W.
    is_penalised = best.loss is not None and own_objective(best)[1]
    if counts and not is_penalised and type(best.fit) is NMFstd:
        for run in runs:
            run.model = narrowed(run.model)
    found, bases = consensusBasis(runs, trim=True), [run.fit.w.T for run in runs]
    model, free = best.fit, best.fit.free("W")
    sums = np.where(free & (not is_penalised), 1, own_sums := model.w.sum(axis=0))
    W = np.where(free, np.asarray(found.basis) * sums, model.w)
    H = model.h * np.divide(own_sums, sums, np.ones(len(sums)), where=sums > 0)[:, None]
    result = NMFfitX1(
        **best.run_fields(),
        nrun=runs.nrun,
        rng1=runs.rng1,
        runtime_all=runs.runtime_all,
        consensus_counts=runs.consensus_counts,
        callback=runs.callback,
    )
    result.model = model.with_factors(W, H)
    result.fit.misc = {}  # such as the outliers of one run's resampled data
    # Only under Poisson's likelihood do the best coefficients add up to a sample's counts.
    result.loss = KL.name if counts and not is_penalised else best.loss
    loss = None if result.loss else "euclidean"
    H = np.asarray(project(result, target.table, loss, options={"parallel": threads or True}))
    order = np.lexsort((-H.sum(axis=1) * sums * free, ~free))
    result.model = result.fit.with_factors(W[:, order], H[order])
    result.track = {best.niter: deviance(result, target.table)}
    spread = [np.quantile(members(bases, at), _SPREAD, axis=0) for at in found.matches.T]
    stability = (found.stability * found.support).to_numpy()[order]
    labelled = pd.Series(stability, model.component_labels, name="stability")
    return result, labelled, (np.stack(spread, axis=-1) * sums)[..., order]
