"""The real R package behind pynmfr's spelling, so that one case runs on either side."""

import functools
import os

import numpy as np

from pynmfr.parity.bridge import Handle, MissingR, call, from_r, robjects, versions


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
