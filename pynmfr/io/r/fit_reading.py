"""Our models, fits and surveys, from those that R has saved."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pynmfr.analysis.survey import NMFRank
from pynmfr.data.labels import component_names
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.r.values import NULL, RValue, data_frame, matrix_parts, numbers, python_value
from pynmfr.models.factory import MODELS
from pynmfr.models.standard import NMFstd
from pynmfr.models.terms import NO_TERMS, Terms
from pynmfr.models.variants import NMFns, NMFOffset
from pynmfr.rbase.names import unique_names
from pynmfr.results.collections import NMFList
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.fits import NMFfit, NMFfitX1, NMFfitXn, Timing
from pynmfr.solvers.registry import loss_behind


def _entries(x: RValue) -> dict[str, Any]:
    return {name: python_value(value) for name, value in x.items().items()}


def _terms(variables: RValue, positions: RValue, rank: int) -> Terms:
    if not len(positions.data):
        return NO_TERMS
    fixed = numbers(positions).astype(np.int64) - 1
    if fixed.min() < 0 or fixed.max() >= rank:
        raise NMFValueError("its fixed terms are not among its components.")
    return Terms(data_frame(variables), fixed)


def _model(x: RValue) -> NMFstd:
    if x.r_class not in MODELS:
        raise NMFValueError(f"its model is of the class {x.r_class!r}, which exists only in R.")
    (w, features, of_w), (h, of_h, samples) = matrix_parts(x["W"]), matrix_parts(x["H"])
    model: NMFstd
    if x.r_class == "NMFns":
        model = NMFns(w, h, numbers(x["theta"]).item())
    elif x.r_class == "NMFOffset":
        model = NMFOffset(w, h, numbers(x["offset"]) if len(x["offset"].data) else None)
    else:
        model = NMFstd(w, h)
    model.features, model.samples = features, samples
    if (names := of_h if of_w is None else of_w) is not None:
        # Beside fixed terms, R leaves blank the components that we number.
        model.components = component_names(pd.Index([name or k for k, name in enumerate(names, 1)]))
    model.bterms = _terms(x["bterms"], x["ibterms"], len(h))
    model.cterms = _terms(x["cterms"], x["icterms"], len(h))
    model.misc = _entries(x["misc"])
    return model


def _timing(x: RValue) -> Timing:
    if not len(x.data):
        return Timing()
    user, system, elapsed, *children = np.nan_to_num(numbers(x)).tolist()
    return Timing(user + system + sum(children), elapsed)


def _state(x: RValue) -> NDArray[np.int32]:
    return np.array(x.data if isinstance(x.data, np.ndarray) else (), np.int32)


def _track(x: RValue, niter: int | None) -> dict[int, float]:
    values = numbers(x).tolist() or [np.nan]
    # A user's algorithm need not count its iterations, nor name its residuals by them.
    steps = [int(float(step)) for step in x["names"].data if step]
    track = dict(zip(steps, values, strict=True)) if len(steps) == len(values) else {}
    return track | {max(track, default=0) if niter is None else int(niter): values[-1]}


def _fit(x: RValue) -> NMFfit:
    method = python_value(x["method"])
    extra, parameters = _entries(x["extra"]), _entries(x["parameters"])
    track = _track(x["residuals"], extra.get("iteration"))
    if isinstance(limit := parameters.get("maxIter"), float) and limit.is_integer():
        parameters["maxIter"] = int(limit)
    # R does not record why a run ended.
    limit = parameters.get("maxIter") or (20000 if method in ("snmf/r", "snmf/l") else 2000)
    model, distance = _model(x["fit"]), python_value(x["distance"]) or method
    model.misc |= {key: note for key, note in _entries(x["misc"]).items() if key != ".callback"}
    return NMFfit(
        model=model,
        method=method,
        seed=python_value(x["seed"]),
        rng=_state(x["rng"]),
        distance=distance,
        loss=loss_behind(distance),
        track=track,
        converged=bool(extra.get("converged", max(track) < limit)),
        parameters=parameters,
        runtime=_timing(x["runtime"]),
    )


def _tied(x: RValue, nrun: int) -> list[int]:
    """Read the tied runs, which only our own `saveRDS` records."""
    tied = [int(number) - 1 for number in x["tied"].data]
    if not all(0 <= position < nrun for position in tied):
        raise NMFValueError("its tied runs are not among its runs.")
    return tied


def _best_of_runs(x: RValue) -> NMFfit:
    best, nrun, consensus = _fit(x), int(python_value(x["nrun"])), matrix_parts(x["consensus"])[0]
    if consensus.shape != (best.shape[1],) * 2:
        warn("The saved consensus matrix is not of the fit's samples; only the best run is read.")
        return best
    if nrun < 1 or not ((consensus >= 0) & (consensus <= 1)).all():
        raise NMFValueError("its consensus matrix does not hold shares of its runs.")
    results = x["misc"].items().get(".callback", NULL)
    if results.kind == "list":
        callback = [python_value(result) for result in results.data]
    else:  # R simplifies the results to a vector, or to a matrix with a column for each run
        callback = [] if results is NULL else list(np.atleast_1d(python_value(results)).T)
    counts = np.rint(consensus * nrun).astype(np.int32, order="C")
    return NMFfitX1(
        **best.run_fields(),
        nrun=nrun,
        rng1=_state(x["rng1"]),
        runtime_all=_timing(x["runtime.all"]),
        consensus_counts=ConsensusCounts(len(counts), counts=counts, runs=nrun),
        callback=callback,
        tied=_tied(x, nrun),
    )


def _all_runs(x: RValue) -> NMFfitXn:
    return NMFfitXn([_fit(run) for run in x.data], _timing(x["runtime.all"]), _tied(x, len(x.data)))


def _collection(x: RValue) -> NMFList:
    fits = [READERS[item.r_class](item) for item in x.data]
    names = unique_names(x["names"].data or [fit.method for fit in fits])
    return NMFList(dict(zip(names, fits, strict=True)))


def _survey(x: RValue) -> NMFRank:
    parts = x.items()
    saved = parts["fit"].items()
    ranks = [int(rank) for rank in saved]
    fits = {
        int(rank): READERS[fit.r_class](fit)
        for rank, fit in saved.items()
        if fit.r_class in READERS  # a rank that failed is NA
    }
    measures = data_frame(parts["measures"]).reset_index(drop=True).assign(rank=ranks)
    return NMFRank(sorted(ranks), measures.sort_values("rank", ignore_index=True), fits)


READERS: dict[str, Callable[[RValue], Any]] = {
    **dict.fromkeys(MODELS, _model),
    "NMFfit": _fit,
    "NMFfitX1": _best_of_runs,
    "NMFfitXn": _all_runs,
    "NMFList": _collection,
    "NMF.rank": _survey,
}
