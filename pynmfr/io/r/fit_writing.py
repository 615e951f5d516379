"""Our models, fits and surveys, laid out as R's classes."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.survey import NMFRank
from pynmfr.errors import NMFTypeError
from pynmfr.io.r.values import (
    INTEGER_NA,
    RValue,
    r_data_frame,
    r_list,
    r_matrix,
    r_numbers,
    r_plain,
    r_strings,
)
from pynmfr.models.standard import NMFstd
from pynmfr.models.variants import NMFns, NMFOffset
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitX, NMFfitX1, NMFfitXn, Timing

_NA = RValue("logical", np.array([INTEGER_NA], np.int32))


def _s4(name: str, slots: dict[str, RValue], items: list[RValue] | None = None) -> RValue:
    attributes = slots | {"class": r_strings([name], package=r_strings(["NMF"]))}
    return RValue("S4", (), attributes) if items is None else RValue("list", items, attributes)


def _model(x: NMFstd) -> RValue:
    names = x.components
    if names is not None and (x.bterms or x.cterms):  # R leaves blank those that we number
        names = pd.Index(["" if name == k else name for k, name in enumerate(names, 1)])
    slots = {
        "W": r_matrix(x.w, x.features, names),
        "H": r_matrix(x.h, names, x.samples),
        "bterms": r_data_frame(x.bterms.variables),
        "ibterms": r_numbers(x.bterms.positions + 1),
        "cterms": r_data_frame(x.cterms.variables),
        "icterms": r_numbers(x.cterms.positions + 1),
        "misc": r_plain(x.misc, "misc"),
    }
    if isinstance(x, NMFns):
        return _s4("NMFns", slots | {"theta": r_numbers(float(x.theta))})
    if isinstance(x, NMFOffset):
        offset = r_numbers([] if x.baseline is None else x.baseline)
        return _s4("NMFOffset", slots | {"offset": offset})
    return _s4("NMFstd", slots)


def _timing(x: Timing) -> RValue:
    names = r_strings(["user.self", "sys.self", "elapsed", "user.child", "sys.child"])
    attributes = {"names": names, "class": r_strings(["proc_time"])}
    return r_numbers([x.cpu, 0.0, x.elapsed, 0.0, 0.0], **attributes)


def _run_slots(x: NMFfit) -> dict[str, RValue]:
    return {
        "fit": _model(x.model),
        "residuals": r_numbers(np.array([*x.track.values()], float), names=r_strings(x.track)),
        "method": r_strings([x.method]),
        "seed": r_strings([x.seed]),
        "rng": RValue("integer", x.rng),
        "distance": r_strings([x.distance if isinstance(x.distance, str) else x.method]),
        "parameters": r_plain(x.parameters, "parameters"),
        "runtime": _timing(x.runtime),
        "options": r_list({}),
        "extra": r_plain({"iteration": x.niter, "converged": x.converged}, "extra"),
        "call": RValue("call", "nmf"),
        "misc": r_list({}),
    }


def _consensus(x: NMFfitX) -> RValue:
    return r_matrix(x.tally.matrix(), x.fit.samples, x.fit.samples)


def _best_of_runs(x: NMFfitX1) -> RValue:
    slots = {
        "consensus": _consensus(x),
        "nrun": r_numbers(x.nrun),
        "rng1": RValue("integer", x.rng1),
        "runtime.all": _timing(x.runtime_all),
        "misc": r_plain({".callback": x.callback} if x.callback else {}, "callback"),
    }
    return _s4("NMFfitX1", _run_slots(x) | slots)


def _survey(x: NMFRank) -> RValue:
    fits = dict.fromkeys(map(str, x.ranks), _NA)
    matrices = fits.copy()
    for rank, fit in x.fit.items():
        fits[str(rank)] = as_r_object(fit)
        samples = fit.fit.samples
        matrix = matrices[str(rank)] = r_matrix(np.asarray(x.consensus[rank]), samples, samples)
        matrix.attributes["class"] = r_strings(["matrix", "array", "NMF.consensus"])
        matrix.attributes["nrun"] = r_numbers(fit.nrun if isinstance(fit, NMFfitX) else 1)
        matrix.attributes["nbasis"] = r_numbers(rank)
    parts = {
        "measures": r_data_frame(x.measures),
        "consensus": r_list(matrices),
        "fit": r_list(fits),
    }
    return r_list(parts, **{"class": r_strings(["NMF.rank"])})


def as_r_object(x: Any) -> RValue:
    """Return a model, a fit, a list of fits or a survey as R's package holds it."""
    if isinstance(x, NMFstd):
        return _model(x)
    if isinstance(x, NMFfitX1):
        return _best_of_runs(x)
    if isinstance(x, NMFfit):
        return _s4("NMFfit", _run_slots(x))
    if isinstance(x, NMFfitXn):
        return _s4("NMFfitXn", {"runtime.all": _timing(x.runtime_all)}, [*map(as_r_object, x)])
    if isinstance(x, NMFList):
        times = [fit.runtime_all if isinstance(fit, NMFfitX) else fit.runtime for fit in x]
        total = Timing(*map(sum, zip(*times, strict=True)))
        slots = {"names": r_strings(x.names), "runtime": _timing(total)}
        return _s4("NMFList", slots, [*map(as_r_object, x)])
    if isinstance(x, NMFRank):
        return _survey(x)
    raise NMFTypeError(
        f"saveRDS takes a model, a fit, an NMFList or a rank survey, not a {type(x).__name__}."
    )
