"""Each side's answer to a request, in one form."""

import time
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from pynmfr.analysis.clusters import predict
from pynmfr.analysis.consensus import consensus
from pynmfr.api.fitting import nmf
from pynmfr.common.types import Floats
from pynmfr.errors import NMFError
from pynmfr.models.factory import nmfModel
from pynmfr.models.variants import NMFOffset
from pynmfr.parity import bridge
from pynmfr.parity.request import Request
from pynmfr.results.accessors import minfit
from pynmfr.results.fits import NMFfitX

# Runs are sequential, since forking a process that has threads is unsafe. The user's own
# generator and iteration limit are set aside, since the request does not describe them.
_FIT = """function(V, arguments, start, keeping_state) keeping_state({
    limit <- NMF::nmf.getOption("maxIter")
    if (!is.null(limit)) NMF::nmf.options(maxIter = NULL)
    RNGkind("Mersenne-Twister", "Inversion", "Rejection")
    tryCatch(suppressWarnings(suppressMessages({
        if (!is.null(start)) arguments$rank <- do.call(NMF::nmfModel, start)
        if (is.list(arguments[["seed"]])) names(arguments$seed)[1] <- ""
        run <- function(...) NMF::nmf(V, ..., .pbackend = NA)
        seconds <- system.time(fit <- do.call(run, arguments), gcFirst = FALSE)[["elapsed"]]
        list(
            seconds = seconds, iterations = NMF::niter(fit),
            W = NMF::basis(fit), H = NMF::coef(fit), deviance = NMF::deviance(fit),
            labels = as.numeric(as.character(NMF::predict(fit))),
            offset = if (methods::is(NMF::fit(fit), "NMFOffset")) NMF::fit(fit)@offset,
            consensus = if (arguments$nrun > 1) NMF::consensus(fit)
        )
    })), error = conditionMessage, finally = if (!is.null(limit)) NMF::nmf.options(maxIter = limit))
})"""


@dataclass(frozen=True)
class Answer:
    """A fit, reduced to what is compared."""

    versions: dict[str, str]
    iterations: int
    seconds: float
    values: dict[str, Floats]  # W, H, deviance and labels; offset and consensus if there are any
    has_ties: bool = False  # whether several runs tied for best, which R does not tell


def _arrays(found: dict[str, object]) -> dict[str, Floats]:
    return {k: np.atleast_1d(np.asarray(v, np.float64)) for k, v in found.items() if v is not None}


def _own_version() -> str:
    try:
        return version("pynmfr")
    except PackageNotFoundError:
        return "(not installed)"


def answer_here(request: Request) -> Answer:
    """Fit with pynmfr."""
    start: dict[str, Any] = {} if request.start is None else {"rank": nmfModel(**request.start)}
    began = time.perf_counter()
    result = nmf(request.target, **request.arguments, **request.local, **start)
    seconds = time.perf_counter() - began
    best, model = minfit(result), result.fit
    values: dict[str, object] = {
        "W": model.w,
        "H": model.h,
        "offset": model.offset if isinstance(model, NMFOffset) else None,
        "deviance": best.residuals,
        "consensus": consensus(result) if request.arguments["nrun"] > 1 else None,
        "labels": predict(result),
    }
    has_ties = isinstance(result, NMFfitX) and len(result.tied) > 1
    return Answer({"pynmfr": _own_version()}, best.niter, seconds, _arrays(values), has_ties)


def answer_in_r(request: Request) -> Answer:
    """Fit with R's NMF. Only a request that pynmfr has accepted is safe to send."""
    keeping_state = bridge.source(bridge.KEEPING_STATE)
    found = bridge.source(_FIT)(request.target, request.arguments, request.start, keeping_state)
    if isinstance(found, str):
        raise NMFError(
            f"R's NMF failed on this call, which pynmfr can fit: {' '.join(found.split())}"
        )
    names = ("W", "H", "offset", "deviance", "consensus", "labels")
    values = _arrays({name: found[name] for name in names})
    return Answer(bridge.versions(), int(found["iterations"]), found["seconds"], values)
