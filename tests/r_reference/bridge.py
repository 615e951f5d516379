"""The real R package behind pynmfr's spelling, so that one case runs on either side."""

import functools
import os

import numpy as np

from pynmfr.parity.bridge import MissingR, robjects
from tests.r_reference.handles import Handle, call, from_r, versions

# An S4 method with formals of its own hides them in a function called .local.
_FORMS = """local({
    space <- asNamespace("NMF")
    own <- function(f) {
        inner <- Filter(function(e) startsWith(deparse(e)[1], ".local <- "), as.list(body(f)))
        as.character(names(formals(if (length(inner)) eval(inner[[1]][[3]]) else f)))
    }
    methods_of <- function(name) {
        f <- get(name, space)
        if (!is(f, "genericFunction")) return(list(f))
        Filter(function(m) identical(topenv(environment(m)), space), as.list(findMethods(f)))
    }
    exported <- grep("^[.]__", getNamespaceExports(space), value = TRUE, invert = TRUE)
    exported <- Filter(function(name) is.function(get(name, space)), exported)
    found <- sapply(exported, methods_of, simplify = FALSE)
    s3 <- getNamespaceInfo(space, "S3methods")
    for (i in seq_len(nrow(s3))) found[[s3[i, 1]]] <- c(found[[s3[i, 1]]], get(s3[i, 3], space))
    found$c <- list(getMethod("c", "NMF"))
    lapply(found[sort(names(found))], function(methods) lapply(methods, own))
})"""


@functools.cache
def _robjects():
    r = robjects()
    try:
        r.r("suppressMessages({library(Biobase); library(cluster); library(corpcor)})")
    except Exception as error:
        raise MissingR(f"The cases need R's Biobase, cluster and corpcor: {error}") from error
    # Sequential runs give the same fits, without forking a process that has threads.
    r.r("nmf.options(pbackend = NA); options(warn = -1)")
    return r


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


class RPackage:
    """``R.nmf_update_KL_h(...)`` calls ``nmf_update.KL.h``, and so on."""

    def __init__(self):
        known = self.evaluate("unlist(lapply(search(), ls))")
        self.versions = versions()
        self._names = {name.replace(".", "_"): name for name in known}

    def evaluate(self, code):
        """Run R code that is part of a test's own text."""
        return from_r(_robjects().r(code))

    def exports(self):
        names = self.evaluate('getNamespaceExports("NMF")').tolist()
        return sorted(name for name in names if not name.startswith(".__"))

    def forms(self):
        """Give each exported function the names of the formals of each of its methods."""
        return self._lists(_FORMS)

    def slots(self):
        return self._lists('lapply(sapply(getClasses("package:NMF"), slotNames), list)')

    def _lists(self, code):
        named = _robjects().r(code).items()
        return {name: sorted(map(list, {tuple(part) for part in parts})) for name, parts in named}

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
