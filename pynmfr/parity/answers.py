"""Each side's answer to a call, in one form."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from pynmfr.analysis.clusters import predict
from pynmfr.analysis.consensus import consensus
from pynmfr.common.types import Floats
from pynmfr.errors import NMFError
from pynmfr.models.variants import NMFOffset
from pynmfr.parity import bridge
from pynmfr.parity.request import RequestToR
from pynmfr.results.accessors import Fit
from pynmfr.results.fits import NMFfit, NMFfitX

# Runs are sequential, since forking a process that has threads is unsafe. The user's own
# generator and iteration limit are set aside, since the request does not describe them.
_FIT = """function(V, arguments, start, terms) keeping_state({
    limit <- NMF::nmf.getOption("maxIter")
    if (!is.null(limit)) NMF::nmf.options(maxIter = NULL)
    RNGkind("Mersenne-Twister", "Inversion", "Rejection")
    tryCatch(suppressWarnings(suppressMessages({
        if (!is.null(start)) arguments$rank <- do.call(NMF::nmfModel, start)
        if (is.list(arguments[["seed"]])) names(arguments$seed)[1] <- ""
        for (name in c("seed", "rng")) if (length(arguments[[name]]) == 626) {
            # Several runs take the twister's state from nowhere but the global generator.
            assign(".Random.seed", arguments[[name]], globalenv())
            arguments[[name]] <- if (name == "seed") "random"
        }
        if (length(terms)) {
            V <- stats::reformulate(names(terms), "V", env = list2env(c(terms, list(V = V))))
        }
        run <- function(...) NMF::nmf(V, ..., .pbackend = NA)
        utils::capture.output(time <- system.time(fit <- do.call(run, arguments), gcFirst = FALSE))
        as_json(answers_of(fit, time[["elapsed"]]))
    })), error = function(error) as_json(list(error = conditionMessage(error))),
    finally = if (!is.null(limit)) NMF::nmf.options(maxIter = limit))
})"""


@dataclass(frozen=True)
class Answer:
    """One fit, reduced to what is compared."""

    iterations: int
    values: dict[str, Floats]  # W, H, deviance and labels; offset and consensus if there are any
    rng: list[int] | None = None  # the generator's state before the best run, which identifies it


@dataclass(frozen=True)
class Answers:
    """All that R answered to one call."""

    versions: dict[str, str]
    seconds: float
    fits: dict[str, Answer]  # by a name such as "lee, rank 3"; that of a lone fit is ""
    rng_after: list[int] | None = None  # the global generator afterwards, if the call drew from it


def as_arrays(values: dict[str, Any]) -> dict[str, Floats]:
    return {k: np.atleast_1d(np.asarray(v, np.float64)) for k, v in values.items() if v is not None}


def answer_of(fit: Fit, run: NMFfit) -> Answer:
    """Reduce one of our fits, taking `run` for its best."""
    model = run.fit
    values = {
        "W": model.w,
        "H": model.h,
        "offset": model.offset if isinstance(model, NMFOffset) else None,
        "deviance": run.residuals,
        "consensus": consensus(fit) if isinstance(fit, NMFfitX) else None,
        "labels": predict(run),
    }
    return Answer(run.niter, as_arrays(values))


def r_code(*names: str) -> str:
    """Join some of this package's R files, after the function that they all rely on."""
    texts = (files(__package__).joinpath(name).read_text("utf-8") for name in names)
    return "\n".join([f"keeping_state <- {bridge.KEEPING_STATE}", *texts])


def read_answers(found: dict[str, Any]) -> Answers:
    """Read what `answers_of` in answers.R wrote."""
    fits = {
        name: Answer(int(sum(fit["iterations"])), as_arrays(fit["values"]), fit["rng"])
        for name, fit in found["fits"].items()
    }
    versions = dict(zip(("R", "NMF"), found["versions"], strict=True))
    return Answers(versions, float(found["seconds"][0]), fits)


def answers_in_r(request: RequestToR) -> Answers:
    """Fit with R's NMF. Only a request that pynmfr has accepted is safe to send."""
    fit = bridge.evaluate(r_code("answers.R") + _FIT)
    sent = request.target, request.arguments, request.start, request.terms
    (text,) = fit(*map(bridge.to_r, sent))
    if "error" in (found := json.loads(text, strict=False)):
        cause = " ".join(found["error"][0].split())
        raise NMFError(f"R's NMF failed on this call, which pynmfr can fit: {cause}")
    return read_answers(found)
