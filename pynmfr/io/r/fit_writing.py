"""Our models, fits and surveys, laid out as R's classes."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.survey import NMFRank
from pynmfr.io.r.values import (
    INTEGER_NA,
    RValue,
    r_data_frame,
    r_list,
    r_matrix,
    r_numbers,
    r_strings,
    r_value,
)
from pynmfr.models.factory import MODELS
from pynmfr.models.standard import NMFstd
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitX, NMFfitX1, NMFfitXn, Timing

WRITTEN = NMFstd, NMFfit, NMFfitXn, NMFList, NMFRank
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
        "misc": r_value(x.misc, "misc"),
    }
    # A user's own class is saved as the one of R's that it derives from.
    cls: type[NMFstd] = next(cls for cls in type(x).__mro__ if cls in MODELS.values())
    for name, value in x.parts()["slots"].items():
        if name in cls.slots:
            slots[name] = r_numbers([] if value is None else np.asarray(value))
    return _s4(cls.__name__, slots)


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
        "parameters": r_value(x.parameters, "parameters"),
        "runtime": _timing(x.runtime),
        "options": r_list({}),
        "extra": r_value({"iteration": x.niter, "converged": x.converged}, "extra"),
        "call": RValue("call", "nmf"),
        "misc": r_list({}),
    }


def _of_all_runs(x: NMFfitX) -> dict[str, RValue]:
    """R has no slot for the tied runs, but keeps them as it does any attribute."""
    tied = {"tied": r_numbers(np.add(x.tied, 1))} if x.tied else {}
    return {"runtime.all": _timing(x.runtime_all)} | tied


def _best_of_runs(x: NMFfitX1) -> RValue:
    slots = {
        "consensus": r_matrix(x.consensus_counts.matrix(), x.fit.samples, x.fit.samples),
        "nrun": r_numbers(x.nrun),
        "rng1": RValue("integer", x.rng1),
        "misc": r_value({".callback": x.callback} if x.callback else {}, "callback"),
    }
    return _s4("NMFfitX1", _run_slots(x) | _of_all_runs(x) | slots)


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
        return _s4("NMFfitXn", _of_all_runs(x), [*map(as_r_object, x)])
    if isinstance(x, NMFList):
        slots = {"names": r_strings(x.names), "runtime": _timing(x.runtime)}
        return _s4("NMFList", slots, [*map(as_r_object, x)])
    return _survey(x)
