"""R's colours and the arguments of its plots, which the tests in tests/plots read from a record."""

import numpy as np

from tests.r_reference.harness import recorded

GENERICS = "basismap", "coefmap", "consensusmap", "plot"
IS_OF_NMF = "function(m) environmentName(topenv(environment(m))) == 'NMF'"
S3_METHODS = {
    "aheatmap,": "aheatmap",
    "profplot,default": "NMF:::profplot.default",
    "plot,NMF.rank": "NMF:::plot.NMF.rank",
    "plot,silhouette": "cluster:::plot.silhouette",
}
PALETTES = {"2L": 2, "-1L": -1, "1": 1.0, "250": 250, "'3'": "3", "'green'": "green"}
PALETTES |= {repr(name): name for name in ("heat", "-terr", "topo", "cm", "rainbow", "grey")}


def facts(R):
    def strings(code):
        return np.atleast_1d(R.evaluate(code)).tolist()

    functions = dict(S3_METHODS)
    for generic in GENERICS:
        own = f"Filter({IS_OF_NMF}, findMethods('{generic}')@.Data)"
        for i, kind in enumerate(strings(f"sapply({own}, function(m) m@defined[[1]])"), 1):
            functions[f"{generic},{kind}"] = f"{own}[[{i}]]"
    formals = {}
    for method, code in functions.items():
        names = strings(f"methods::formalArgs(methods::unRematchDefinition({code}))")[1:]
        unused = ["...", "y"] if method in ("plot,NMFfit", "plot,NMFList") else ["..."]
        formals[method] = [name for name in names if name not in unused]
    names = "c(colours(), 'Sky Blue', 1:10)"
    shades = strings(f"rgb(t(col2rgb({names})), maxColorValue = 255)")
    ends = "local({{ramp <- NMF:::ccRamp({}); ramp[c(1, length(ramp))]}})"
    return {
        "formals": {method: names for method, names in formals.items() if names},
        "colours": dict(zip(strings(names), shades, strict=True)),
        "palettes": [[spec, strings(ends.format(code))] for code, spec in PALETTES.items()],
    }


def test_the_recorded_facts_are_those_of_the_installed_package(R):
    found = facts(R)
    assert {key: recorded("plot_facts")[key] for key in found} == found
