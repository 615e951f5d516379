import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from tests.matrices import X
from tests.r_reference.bridge import RPackage, either, from_zero
from tests.r_reference.harness import case

# R draws on a device that writes nothing.
QUIETLY = "function(...) {{pdf(NULL); on.exit(dev.off()); {}(...)}}"


def drawer(m, name):
    def here(*arguments, **keywords):
        return getattr(m, name)(*arguments, figure=Figure(), **keywords)

    return either(m, here, QUIETLY.format(name))


def orders(m, heatmap, rows=True, columns=True):
    found = {"exact:rows": from_zero(m, heatmap.rowInd)} if rows else {}
    return found | ({"exact:columns": from_zero(m, heatmap.colInd)} if columns else {})


DISTANCES = "euclidean", "maximum", "manhattan", "canberra", "binary", "pearson", "spearman"


@case(
    {},
    *({"distfun": name} for name in DISTANCES if name not in ("pearson", "spearman")),
    *({"hclustfun": name} for name in ("average", "single", "ward", "mcquitty")),
    {"scale": "row"},
    {"revC": True},
    {"Rowv": False, "Colv": 3},
    {"Rowv": 30.0, "Colv": "manhattan"},
    {"Rowv": ["maximum", "average"]},
    {"Colv": [3.0, 1, 4, 1, 5, 9, 2, 6]},
)
def tied_values(m, given):
    return orders(m, drawer(m, "aheatmap")(np.floor(X / 2), **given))


@case(*DISTANCES, "correlation")
def missing_values(m, distfun):
    V = m.rmatrix(15, 12)
    V[[1, 4, 4], [0, 3, 7]] = np.nan if distfun in DISTANCES[:5] else 0
    return orders(m, drawer(m, "aheatmap")(V, distfun=distfun))


@case()
def given_orders_and_subsets(m):
    draw, shift = drawer(m, "aheatmap"), either(m, 0, "1L")
    rows, kept = (
        np.array(positions) + int(shift) for positions in (np.roll(range(12), 5), [7, 2, 9, 4])
    )
    return {
        "exact:given": from_zero(m, draw(X, Rowv=rows).rowInd),
        "exact:subset": from_zero(m, draw(X, subsetRow=kept).rowInd),
        "exact:both": from_zero(m, draw(X, Rowv=rows, subsetRow=kept).rowInd),
    }


@case(*range(2, 7))
def maps_of_several_runs(m, rank):
    runs = m.nmf(m.esGolub()[:200, :], rank, nrun=6, seed=rank)
    drawn = {
        "consensus": orders(m, drawer(m, "consensusmap")(runs)),
        "matrix": orders(m, drawer(m, "consensusmap")(np.array(m.consensus(runs)))),
        "connectivity": orders(m, drawer(m, "consensusmap")(m.minfit(runs))),
        "basis": orders(m, drawer(m, "basismap")(runs), columns=False),
        "markers": orders(m, drawer(m, "basismap")(runs, subsetRow=5), columns=False),
        "coef": orders(m, drawer(m, "coefmap")(runs)),
        "coef by basis": orders(m, drawer(m, "coefmap")(runs, Colv="basis")),
        "coef by consensus": orders(m, drawer(m, "coefmap")(runs, Colv="consensus")),
    }
    return {f"{key} {name}": value for name, found in drawn.items() for key, value in found.items()}


# Arguments as R spells them, for a matrix `x` in which no distances tie, and their translations.
SCATTERED = np.sin(np.arange(1.0, 97) ** 2).reshape(8, 12).T
FORMS = {
    "Rowv = hclust(dist(x), 'average')": lambda x: {"Rowv": linkage(x, "average")},
    "Rowv = dist(x), Colv = dist(t(x))": lambda x: {"Rowv": pdist(x), "Colv": pdist(x.T)},
    "Rowv = list(dist(x, 'man'))": lambda x: {"Rowv": squareform(pdist(x, "cityblock"))},
    "Rowv = list(dist(x, 'max'), 'single')": lambda x: {"Rowv": [pdist(x, "chebyshev"), "single"]},
    "Rowv = c(hclustfun = 'ward')": lambda x: {"Rowv": {"hclustfun": "ward"}},
    "Rowv = NA, subsetRow = c(5L, 2L, 9L)": lambda x: {"Rowv": None, "subsetRow": [4, 1, 8]},
    "subsetCol = c(TRUE, FALSE)": lambda x: {"subsetCol": [True, False]},
}


@case(*FORMS)
def forms_of_ordering(m, call):
    if not isinstance(m, RPackage):
        return orders(m, drawer(m, "aheatmap")(SCATTERED, **FORMS[call](SCATTERED)))
    return orders(m, m.evaluate(QUIETLY.format(f"(function(x) aheatmap(x, {call}))"))(SCATTERED))


@case("samples", "consensus", "chc")
def order_of_a_silhouette(m, what):
    runs = m.nmf(m.esGolub()[:200, :], 3, nrun=8, seed=1)
    in_r = f"(function(x) coefmap(x, Colv = silhouette(x, '{what}')))"

    def here(x):
        return m.coefmap(x, Colv=m.silhouette(x, what), figure=Figure())

    return orders(m, either(m, here, QUIETLY.format(in_r))(runs))


@case()
def specific_features(m):
    res = m.nmf(m.esGolub()[:200, :], 3, seed=1)
    return orders(m, drawer(m, "basismap")(res, subsetRow=True), columns=False)
