"""The real R package behind pynmfr's spelling, so that one case runs on either side.

Values cross as data. Vectors, matrices and tables come back as NumPy and pandas objects;
anything else stays in R behind a handle.
"""

import functools
import os
from numbers import Integral, Real

import numpy as np
import pandas as pd

_DOTTED_ARGUMENTS = {"options", "stop", "pbackend", "callback", "parameters"}
_KEPT_ARGUMENTS = {"bi_conv", "eps_conv"}


class MissingR(Exception):
    pass


@functools.cache
def _robjects():
    try:
        from rpy2 import robjects

        robjects.r(
            "suppressMessages({library(NMF); library(Biobase); library(cluster); library(corpcor)})"
        )
    except Exception as error:
        raise MissingR(f"R with the packages NMF and Biobase is needed: {error}") from error
    # Sequential runs give the same fits, without forking a process that has threads.
    robjects.r("nmf.options(pbackend = NA); options(warn = -1)")
    return robjects


def connect():
    """Return R's side of the cases, or None if R is absent outside CI."""
    try:
        return RPackage()
    except MissingR:
        if os.environ.get("CI"):
            raise
        return None


def _function(name):
    return _robjects().globalenv.find(name)


def _argument(name):
    if name in _DOTTED_ARGUMENTS:
        return f".{name}"
    return name if name in _KEPT_ARGUMENTS else name.rstrip("_").replace("_", ".")


def _vector(values):
    r, values = _robjects(), np.asarray(values)
    kind = {"b": r.BoolVector, "i": r.IntVector, "f": r.FloatVector}.get(values.dtype.kind)
    return (kind or r.StrVector)(values.ravel(order="F").tolist())


def to_r(value):
    r = _robjects()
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


def from_r(value):
    r = _robjects()

    def ask(question):
        return _function(question)(value)

    def names(found):
        return None if found is r.NULL else list(found)

    if value is r.NULL:
        return None
    if ask("is.factor")[0]:
        codes = np.array(ask("as.integer"))
        return pd.Series(
            pd.Categorical.from_codes(np.maximum(codes, 0) - 1, list(ask("levels"))),
            names(ask("names")),
        )
    if ask("is.data.frame")[0]:
        columns = {name: np.atleast_1d(from_r(column)) for name, column in value.items()}
        return pd.DataFrame(columns, list(ask("rownames")))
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


def call(function, /, *arguments, **keywords):
    if "data" in keywords:  # R finds a formula's variables in its environment
        variables = _function("list2env")(to_r(keywords.pop("data")))
        arguments = Handle(_function("as.formula")(arguments[0], variables)), *arguments[1:]
    keywords = {_argument(name): to_r(value) for name, value in keywords.items()}
    return from_r(function(*map(to_r, arguments), **keywords))


class Handle:
    """An R object, with its slots and elements as attributes and Python's subsetting."""

    def __init__(self, r_object):
        self.object = r_object

    def __call__(self, *arguments, **keywords):
        return call(self.object, *arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("shape", "T", "pData", "exprs"):
            return call(_function({"shape": "dim", "T": "t"}.get(name, name)), self)
        is_slot = call(_function("isS4"), self) and call(_function(".hasSlot"), self, name)
        return call(_function("slot" if is_slot else "[["), self, name)

    def __len__(self):
        return int(call(_function("length"), self))

    def __iter__(self):
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key):
        if not isinstance(key, tuple):
            return call(_function("[["), self, key + 1 if isinstance(key, Integral) else key)
        chosen = [
            np.arange(int(size))[part] + 1 for size, part in zip(self.shape, key, strict=False)
        ]
        return call(_function("["), self, *chosen)


class RPackage:
    """``R.nmf_update_KL_h(...)`` calls ``nmf_update.KL.h``, and so on."""

    def __init__(self):
        self.versions = {
            "R": self.evaluate("as.character(getRversion())"),
            "NMF": self.evaluate('as.character(packageVersion("NMF"))'),
        }
        known = self.evaluate("unlist(lapply(search(), ls))")
        self._names = {name.replace(".", "_"): name for name in known}

    def evaluate(self, code):
        """Run R code that is part of a test's own text."""
        return from_r(_robjects().r(code))

    def exports(self):
        names = self.evaluate('getNamespaceExports("NMF")').tolist()
        return sorted(name for name in names if not name.startswith(".__"))

    def esGolub(self):
        return self.evaluate("local({data(esGolub, envir = environment()); esGolub})")

    def set_seed(self, seed, kind="Mersenne-Twister"):
        call(_function("set.seed"), seed, kind)

    def __getattr__(self, name):
        return Handle(_function(self._names[name]))


def from_zero(side, positions):
    """Return positions as Python counts them; R's NA for none becomes an empty array."""
    found = np.atleast_1d(np.asarray(positions, float))
    return found[~np.isnan(found)] - isinstance(side, RPackage)


def either(side, python, r_code):
    """Return `python` for pynmfr, and for R the value of `r_code`: a function or a formula."""
    return side.evaluate(r_code) if isinstance(side, RPackage) else python
