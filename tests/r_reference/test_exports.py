"""Every name, argument and slot of the R package has a counterpart here, or a reason for none.

What the arguments do is compared with R in cases/. The plots have tests of their own.
"""

import fnmatch
import inspect
from pathlib import Path

import pytest

import pynmfr
from pynmfr.common.arguments import takes_any_keyword
from tests.matrices import X
from tests.r_reference.harness import recorded

PLUMBING = {
    "ForeachBackend *DoBackend getDoPar* register": "foreach back ends; runs use threads here",
    "hostfile ts_* gVariable staticVar logs": "state and output shared by foreach workers",
    "latex_* isCHECK isCRANcheck": "LaTeX and CRAN helpers",
    "nmfObject": "upgrades the S4 objects of old releases",
    "str_args": "formats an R function's arguments",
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
# Formals that arrive through ``**arguments``.
PASSED_ON = {
    "fitted": "S offset",
    "nmf": "name objective mixed",
    "nmfEstimateRank": "stop",
    "run": "stop maxIter",
    "summary": "sort_by select",
}
# Formals that are not taken. docs/from-r.md gives the replacement.
NOT_TAKEN = {
    "nmf.stop.connectivity": "i y x",
    "nmf.stop.stationary": "i y x",
}
# Places that R's methods give to different formals. Here the value tells which is meant, or
# docs/from-r.md says that the formal goes by name.
BY_VALUE = {
    "consensushc": "method what dendrogram",
    "deviance": "x y",
    "fitted": "S offset",
    "summary": "sort_by select",
}
BY_NAME = {
    "consensus": "no_attrib",
    "nmf": "model",
    "predict": "dmatrix",
    "run": "stop maxIter",
    "seed": "name",
}


def exports():
    return recorded("exports")["names"]


def test_the_recorded_exports_are_those_of_the_installed_package(R):
    assert exports() == R.exports()
    assert recorded("exports")["forms"] == R.forms()
    assert recorded("exports")["slots"] == R.slots()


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


def test_the_lists_of_what_is_left_out_have_no_needless_entry():
    for pattern in " ".join(PLUMBING).split():
        matches = fnmatch.filter(exports(), pattern)
        assert matches
        assert not set(matches) & set(pynmfr.__all__)


def spelt(name):
    return "class_" if name == "class" else name.lstrip(".").replace(".", "_")


def functions():
    """Yield R's name, our function, and the formals of each of R's methods in our spelling."""
    for name, forms in recorded("exports")["forms"].items():
        ours = getattr(pynmfr, name.replace(".", "_"), None)
        if ours and ".plots." not in ours.__module__:
            yield name, ours, [[f if f == "..." else spelt(f) for f in form] for form in forms]


def table(*tables):
    return {(name, f) for one in tables for name, formals in one.items() for f in formals.split()}


def test_every_argument_of_r_is_taken_or_listed_as_left_out():
    absent = {
        (name, formal)
        for name, ours, forms in functions()
        for form in forms
        for formal in set(form) - {"...", *inspect.signature(ours).parameters}
        if not (formal == "object" and hasattr(ours, "__wrapped__"))
    }
    assert len(list(functions())) > 120
    assert absent == table(PASSED_ON, NOT_TAKEN)


def test_every_argument_has_its_position_in_r_or_is_listed_as_moved():
    moved = set()
    for name, ours, forms in functions():
        parameters = inspect.signature(ours).parameters.values()
        places = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]
        for form in forms if name not in NOT_TAKEN else []:
            leading = form[: [*form, "..."].index("...")]
            moved |= {(name, f) for k, f in enumerate(leading) if k and places[k : k + 1] != [f]}
    assert moved == table(BY_VALUE, BY_NAME)


def test_the_manual_gives_the_replacement_of_what_is_listed_as_left_out():
    lines = (Path(__file__).parents[2] / "docs/from-r.md").read_text("utf-8").splitlines()
    for name, formal in table(NOT_TAKEN, BY_NAME):
        assert any(f"`{name}(" in line and formal in line for line in lines), (name, formal)


def test_no_function_silently_ignores_an_unknown_argument():
    p, res = pynmfr, pynmfr.nmf(X, 2, maxIter=1)
    snmf = p.nmf(X, 2, "snmf/r", maxIter=1)
    calls = {
        "deviance": [(res,), (res, X), (snmf, X), (res, X, lambda x, y: 0)],
        "fitted": [(res,), (p.NMFns(res.W, res.H),), (p.fcnnls(X, X),)],
        "nmf": [(X, 2), (X, 2, ["lee", "brunet"]), (X, 2, lambda y, x: x)],
        "nmfApply": [(res, 1, sum)],
        "nmfCheck": [()],
        "nmfEstimateRank": [(X, [2])],
        "nmfModel": [(2,), ("~ 2",)],
        "nmf_options": [()],
        "rmatrix": [(2,), (res,)],
        "rnmf": [(2, 3), (res,), (res, X), ("~ 2",)],
        "run": [("lee", X, res)],
        "seed": [(X, 2), (X, res, "nndsvd")],
        "summary": [(res,), ([res],), (p.silhouette(res),)],
        "which_best": [([res],)],
    }
    # These keep their arguments for a later fit, which refuses them.
    deferred = {"NMFStrategy", "nmfRegisterAlgorithm", "nmfWrapper", "setNMFMethod"}
    open_ended = {ours.__name__ for _, ours, _ in functions() if takes_any_keyword(ours)}
    assert open_ended - deferred == calls.keys()
    for name, forms in calls.items():
        for arguments in forms:
            with pytest.raises((TypeError, ValueError), match=r"misspelt|fcnnls|give the target"):
                getattr(p, name)(*arguments, misspelt=1)
    with pytest.raises(TypeError, match="misspelt"):
        p.nmf(X, 2, p.NMFStrategy("mine", "lee", misspelt=1))
    with pytest.raises(TypeError, match="misspelt"):
        p.nmfWrapper("lee", misspelt=1)(X, 2)


def test_every_slot_of_rs_classes_can_be_read():
    fits = [
        pynmfr.nmf(X, 2, maxIter=1, **arguments)
        for arguments in ({}, {"nrun": 2}, {"nrun": 2, "options": "k"}, {"method": ["lee"]})
    ]
    objects = [*fits, *(pynmfr.nmfModel(2, model=name) for name in pynmfr.nmfModels())]
    for name, (slots,) in recorded("exports")["slots"].items():
        examples = [x for x in objects if isinstance(x, getattr(pynmfr, name))]
        assert examples
        for x in examples:
            assert [s for s in slots if s != ".Data" and not hasattr(x, spelt(s))] == []
