"""Every name that the R package exports has a counterpart here, or a reason to have none."""

import fnmatch

import pynmfr
from tests.r_reference.harness import recorded

PLUMBING = {
    "ForeachBackend *DoBackend getDoPar* register": "foreach back ends; runs use threads here",
    "hostfile ts_* gVariable staticVar logs": "state and output shared by foreach workers",
    "latex_* isCHECK isCRANcheck": "LaTeX and CRAN helpers",
    "nmfObject": "upgrades the S4 objects of old releases",
    "str_args": "formats an R function's arguments",
    "metaHeatmap": "deprecated in R",
    "*atrack": "R's container for annotations; a DataFrame serves here",
    "pmax.inplace neq.constraints.inplace": "C helpers that R's manual keeps from users",
    ".basis* .coef* .fcnnls .getRNG .DollarNames": "S4 hooks behind the functions without a dot",
}
# R's `f(x) <- value` is an assignment to this attribute of a fit, or of its model.
SETTERS = {
    "basis metagenes": "W",
    "coef metaprofiles": "H",
    "basisnames": "components",
    "featureNames": "features",
    "sampleNames": "samples",
    "fit": "model",
    "algorithm name": "method",
    "seeding": "seed",
    "objective": "distance",
    "residuals niter": "track",
}


def exports():
    return recorded("exports")["names"]


def test_the_recorded_exports_are_those_of_the_installed_package(R):
    assert exports() == R.exports()


def test_every_export_is_implemented_or_excused():
    res = pynmfr.nmf([[1, 2]], 1)
    excused = " ".join(PLUMBING).split()
    attributes = {
        f"{name}<-": attribute for group, attribute in SETTERS.items() for name in group.split()
    }

    def covered(name):
        if name in attributes:
            return hasattr(res, attributes[name]) or hasattr(res.fit, attributes[name])
        is_excused = any(fnmatch.fnmatchcase(name, pattern) for pattern in excused)
        return is_excused or name.replace(".", "_") in pynmfr.__all__

    assert len(exports()) > 150
    assert [name for name in exports() if not covered(name)] == []


def test_no_excuse_is_idle():
    for pattern in " ".join(PLUMBING).split():
        matches = fnmatch.filter(exports(), pattern)
        assert matches
        assert not set(matches) & set(pynmfr.__all__)
