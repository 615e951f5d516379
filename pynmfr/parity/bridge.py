"""The way to R, through rpy2.

Values cross as data. Vectors, matrices and tables come back as NumPy and pandas objects;
anything else stays in R behind a handle.
"""

import functools
import os
from collections.abc import Iterator
from numbers import Integral, Real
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


def source(code: str) -> Any:
    """Evaluate fixed R code where the user's own variables cannot mask base R."""
    return from_r(_in_base(robjects(), code))


def versions() -> dict[str, str]:
    """Return the versions of R and of its package NMF."""
    return {
        "R": source("as.character(getRversion())"),
        "NMF": source('as.character(utils::packageVersion("NMF"))'),
    }


def _function(name: str) -> Any:
    """Find a function in the attached packages, passing over the user's workspace."""
    r = robjects()
    return r.baseenv["parent.env"](r.globalenv).find(name)


def _argument(name: str) -> str:
    if name in _DOTTED_ARGUMENTS:
        return f".{name}"
    return name if name in _KEPT_ARGUMENTS else name.rstrip("_").replace("_", ".")


def _vector(values: Any) -> Any:
    r, values = robjects(), np.asarray(values)
    kinds = {"b": r.BoolVector, "i": r.IntVector, "u": r.IntVector, "f": r.FloatVector}
    return kinds.get(values.dtype.kind, r.StrVector)(values.ravel(order="F").tolist())


def to_r(value: Any) -> Any:
    """Convert a value for R. The keys of a dict are respelt as R's argument names."""
    r = robjects()
    if isinstance(value, Handle):
        return value.object
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        return _function("list")(**{_argument(k): to_r(v) for k, v in value.items()})
    if isinstance(value, pd.Series | pd.Categorical) and value.dtype == "category":
        factor = pd.Categorical(value)
        levels = _vector([str(level) for level in factor.categories])
        codes = r.IntVector(
            [code + 1 if code >= 0 else r.NA_Integer for code in factor.codes.tolist()]
        )
        return _function("structure")(codes, levels=levels, **{"class": "factor"})
    if isinstance(value, pd.DataFrame):
        names = _function("list")(*(_vector(axis.astype(str).tolist()) for axis in value.axes))
        return _function("structure")(to_r(value.to_numpy()), dimnames=names)
    if isinstance(value, list | tuple) and not all(isinstance(item, Real) for item in value):
        named = {
            _argument(k): to_r(v)
            for item in value
            if isinstance(item, dict)
            for k, v in item.items()
        }
        return _function("list")(
            *(to_r(item) for item in value if not isinstance(item, dict)), **named
        )
    if np.ndim(value) == 2:
        return _function("matrix")(_vector(value), *np.shape(value))
    return _vector(value)


def from_r(value: Any) -> Any:
    """Convert a value of R's. Numbers become doubles, and a vector of one a scalar."""
    r = robjects()

    def ask(question: str) -> Any:
        return _function(question)(value)

    def names(found: Any) -> list[str] | None:
        return None if found is r.NULL else list(found)

    if value is r.NULL:
        return None
    if ask("is.factor")[0]:
        codes = np.maximum(np.array(ask("as.integer")), 0) - 1
        factor = pd.Categorical.from_codes(codes, pd.Index(list(ask("levels"))))
        return pd.Series(factor, names(ask("names")))
    if ask("is.data.frame")[0]:
        table = {name: np.atleast_1d(from_r(column)) for name, column in value.items()}
        return pd.DataFrame(table, list(ask("rownames")))
    if not ask("is.atomic")[0]:
        return Handle(value)
    flat = np.array(list(value)) if ask("is.character")[0] else np.array(ask("as.double"))
    if ask("is.matrix")[0]:
        matrix = flat.reshape(tuple(ask("dim")), order="F")
        rows, columns = names(ask("rownames")), names(ask("colnames"))
        return pd.DataFrame(matrix, rows, columns) if rows or columns else matrix
    if labels := names(ask("names")):
        return pd.Series(flat, labels)
    return flat.item() if len(flat) == 1 else flat


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Call an R function with Python's values and pynmfr's argument names."""
    if "data" in keywords:  # R finds a formula's variables in its environment
        variables = _function("list2env")(to_r(keywords.pop("data")))
        arguments = Handle(_function("as.formula")(arguments[0], variables)), *arguments[1:]
    keywords = {_argument(name): to_r(value) for name, value in keywords.items()}
    return from_r(function(*map(to_r, arguments), **keywords))


class Handle:
    """An R object, with its slots and elements as attributes and Python's subsetting."""

    def __init__(self, r_object: Any) -> None:
        self.object = r_object

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return call(self.object, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("shape", "T", "pData", "exprs"):
            return call(_function({"shape": "dim", "T": "t"}.get(name, name)), self)
        is_slot = call(_function("isS4"), self) and call(_function(".hasSlot"), self, name)
        return call(_function("slot" if is_slot else "[["), self, name)

    def __len__(self) -> int:
        return int(call(_function("length"), self))

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return call(_function("[["), self, key + 1 if isinstance(key, Integral) else key)
        chosen = [
            np.arange(int(size))[part] + 1 for size, part in zip(self.shape, key, strict=False)
        ]
        return call(_function("["), self, *chosen)
