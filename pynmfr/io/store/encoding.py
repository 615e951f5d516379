"""Results as JSON and plain arrays: the contents of format 1.

Each value that JSON lacks becomes ``{"type": tag, **parts}``. The tags and the names of the
parts are the format. They stay as they are whatever becomes of the classes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pynmfr.analysis.stability import ConsensusBasis
from pynmfr.analysis.survey import NMFRank
from pynmfr.attribution.amounts import Attribution
from pynmfr.data.table import Table
from pynmfr.errors import NMFTypeError, warn
from pynmfr.io.store.values import VALUES, Codec, attributes
from pynmfr.models.factory import MODELS
from pynmfr.models.standard import AXES, NMFstd
from pynmfr.models.terms import Terms
from pynmfr.rbase.hclust import Dendrogram
from pynmfr.results.collections import NMFList
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.fits import NMFfit, NMFfitX1, NMFfitXn, Timing
from pynmfr.solvers.registry import loss_behind
from pynmfr.updates.fcnnls import NNLSFit


def _model_parts(model: NMFstd) -> dict[str, Any]:
    if type(model) not in MODELS.values():
        raise NMFTypeError(f"A model of your own class, {type(model).__name__}, cannot be saved.")
    return {"kind": type(model).__name__, **model.parts(), "misc": model.misc}


def _model(kind: str, W: Any, H: Any, slots: dict[str, Any], **parts: Any) -> NMFstd:
    model = MODELS[kind](W, H, **slots)
    for name in *AXES, "bterms", "cterms", "misc":  # a file may set no other attribute
        setattr(model, name, parts[name])
    return model


def _run(cls: type[NMFfit], **parts: Any) -> NMFfit:
    """Files of the first release name the objective, but not the loss in it."""
    parts.setdefault("loss", loss_behind(parts["distance"]))
    return cls(**parts)


def _best_of_runs_parts(x: NMFfitX1) -> dict[str, Any]:
    own = attributes(NMFfitX1, f"{_RUN} nrun rng1 runtime_all callback tied").parts(x)
    return own | {"tally": x.consensus_counts}


def _best_of_runs(tally: ConsensusCounts, **parts: Any) -> NMFfit:
    return _run(NMFfitX1, consensus_counts=tally, **parts)


def _kept_runs(
    runs: list[NMFfit], runtime_all: Timing, callback: list[Any], tied: Any = ()
) -> NMFfitXn:
    result = NMFfitXn(runs, runtime_all, tied)
    result.callback = callback
    return result


_RUN = "model method seed rng distance loss track converged parameters runtime"
# A subclass comes before its base. The results in `pynmfr.ranks`, a higher layer, add their own.
CODECS: dict[str, Codec] = {
    "timing": attributes(Timing, "cpu elapsed"),
    "terms": attributes(Terms, "variables positions"),
    "tally": attributes(ConsensusCounts, "items runs counts labels"),
    "model": Codec(NMFstd, _model_parts, _model),
    "best of runs": Codec(NMFfitX1, _best_of_runs_parts, _best_of_runs),
    "run": attributes(NMFfit, _RUN, partial(_run, NMFfit)),
    "kept runs": attributes(NMFfitXn, "runs runtime_all callback tied", _kept_runs),
    "list of fits": attributes(NMFList, "fits"),
    "survey": attributes(NMFRank, "ranks measures fit"),
    "consensus basis": attributes(ConsensusBasis, "basis stability matches"),
    "attribution": attributes(
        Attribution, "fit probability lower upper level measures counts notes"
    ),
    "tree": attributes(Dendrogram, "children height labels"),
    "table": attributes(Table, "name cells rows columns fData pData"),
    "least squares": attributes(NNLSFit, "design target x pseudo"),
} | VALUES


def encode(value: Any, arrays: list[Any], outermost: bool = False) -> Any:
    """Return `value` as JSON, moving its numeric arrays to the end of `arrays`."""
    # As Python's own, NumPy's times would lose their unit, and its long doubles their digits.
    if isinstance(value, np.generic) and value.dtype.char not in "MmgG":
        value = value.item()
    is_finite = isinstance(value, float) and np.isfinite(value)
    if is_finite or isinstance(value, int | str | None):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcMmSU" and not np.ma.isMA(value):
        arrays.append(np.asarray(value))
        return {"type": "array", "number": len(arrays) - 1}
    for tag, codec in CODECS.items():
        if isinstance(value, codec.cls):
            return {"type": tag} | {
                name: encode(part, arrays) for name, part in codec.parts(value).items()
            }
    if outermost:
        raise NMFTypeError(f"There is no way to save {type(value).__name__}; save a result.")
    # A user's function, say. Storing it would take pickle, and so running code to load it.
    described = f"<{getattr(value, '__name__', None) or repr(value)[:200]}>"
    warn(f"{described} is not data, so only this description of it is saved.")
    return described


def decode(value: Any, array: Callable[[int], Any]) -> Any:
    """Undo `encode`; `array` reads an array by its number."""
    if isinstance(value, list):
        return [decode(item, array) for item in value]
    if not isinstance(value, dict):
        return value
    parts = {name: decode(part, array) for name, part in value.items() if name != "type"}
    tag = value["type"]
    return array(parts["number"]) if tag == "array" else CODECS[tag].build(**parts)
