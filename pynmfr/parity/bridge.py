"""The way to R, through rpy2. Values cross as data."""

import functools
import os
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.errors import NMFError

_DOTTED_ARGUMENTS = {"options", "stop", "pbackend", "callback", "parameters"}
_KEPT_ARGUMENTS = {"bi_conv", "eps_conv"}
_WITHOUT_R = "A recorded answer can be checked without R, with against= or --against."

# Evaluates its argument, then puts back R's options and generator, also after an error.
KEEPING_STATE = """function(work) {
    before <- options()
    state <- get0(".Random.seed", globalenv(), inherits = FALSE)
    kinds <- RNGkind()
    on.exit({
        suppressWarnings(do.call(RNGkind, as.list(kinds)))
        if (is.null(state)) rm(".Random.seed", envir = globalenv())
        else assign(".Random.seed", state, globalenv())
        options(before[!mapply(identical, before, options()[names(before)])])
    })
    work
}"""
_ATTACH = f"""({KEEPING_STATE})(tryCatch(
    {{suppressMessages(library(NMF)); ""}}, error = conditionMessage
))"""


class MissingR(NMFError):
    """rpy2, R or R's package NMF cannot be loaded."""


@functools.cache
def robjects() -> Any:
    """Start R, attach NMF and return `rpy2.robjects`, or say what to install."""
    home = os.environ.get("R_HOME")
    if home and not Path(home, "library", "base").is_dir():  # R would end the whole process
        raise MissingR(
            f"R_HOME is {home!r}, which holds no R. Unset it, or set it to the output of "
            f"`R RHOME`. {_WITHOUT_R}"
        )
    try:
        from rpy2 import robjects as module
    except Exception as error:  # without a suitable R, rpy2 fails in many ways
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("rpy2"):
            remedy = 'This needs rpy2. In the pynmfr source folder, run: pip install ".[parity]".'
        else:
            remedy = (
                f"rpy2 cannot start R ({' '.join(str(error).split())}). Install R, and put it "
                "on the PATH or set R_HOME."
            )
        raise MissingR(
            f"{remedy} rpy2 3.6 does not load on R 4.2; before R 4.5, install rpy2==3.5.17. "
            f"{_WITHOUT_R}"
        ) from error
    if problem := _in_base(module, _ATTACH)[0]:
        raise MissingR(
            f"R cannot load the package NMF ({' '.join(problem.split())}). In R, run: "
            f'install.packages("BiocManager"); BiocManager::install("NMF"). {_WITHOUT_R}'
        )
    return module


def _in_base(module: Any, code: str) -> Any:
    base = module.baseenv
    return base["eval"](base["parse"](text=code), base["new.env"](parent=base))


def evaluate(code: str) -> Any:
    """Evaluate fixed R code where the user's own variables cannot mask base R."""
    return _in_base(robjects(), code)


def r_function(name: str) -> Any:
    """Find a function in the attached packages, passing over the user's workspace."""
    r = robjects()
    return r.baseenv["parent.env"](r.globalenv).find(name)


def r_name(name: str) -> str:
    """Spell one of our arguments as R does."""
    if name in _DOTTED_ARGUMENTS:
        return f".{name}"
    return name if name in _KEPT_ARGUMENTS else name.rstrip("_").replace("_", ".")


def _vector(values: Any) -> Any:
    r, values = robjects(), np.asarray(values)
    kinds = {"b": r.BoolVector, "i": r.IntVector, "u": r.IntVector, "f": r.FloatVector}
    return kinds.get(values.dtype.kind, r.StrVector)(values.ravel(order="F").tolist())


@functools.singledispatch
def to_r(value: Any) -> Any:
    """Convert a value for R. The keys of a dict are respelt as R's argument names."""
    r = robjects()
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        return r_function("list")(**{r_name(k): to_r(v) for k, v in value.items()})
    if isinstance(value, pd.Categorical):
        levels = _vector([str(level) for level in value.categories])
        codes = [code + 1 if code >= 0 else r.NA_Integer for code in value.codes.tolist()]
        return r_function("structure")(r.IntVector(codes), levels=levels, **{"class": "factor"})
    if isinstance(value, list | tuple) and not all(isinstance(item, Real) for item in value):
        return r_function("list")(*map(to_r, value))
    if np.ndim(value) == 2:
        return r_function("matrix")(_vector(value), *np.shape(value))
    return _vector(value)
