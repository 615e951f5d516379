"""The computations of the R package's main vignette, on the same 200 genes."""

import numpy as np

from tests.r_reference.bridge import RPackage, either, from_zero
from tests.r_reference.cases.algorithms import factors
from tests.r_reference.cases.analysis import measures
from tests.r_reference.cases.fits import outcome
from tests.r_reference.harness import case


def golub(m):
    m.set_seed(123456)
    return m.esGolub()[:200, :]


@case()
def a_single_run(m):
    x = golub(m)
    res = m.nmf(x, 3)
    markers = m.extractFeatures(res, format="combine")
    found = outcome(m, res) | measures(m.summary(res, target=x, class_=x.pData["Cell"]))
    found |= {"fit:fitted": m.fitted(res[:20, :10]), "fit:scores": m.featureScore(res)}
    return found | {"exact:markers": from_zero(m, markers), "exact:shape": res[:10, :].shape}


@case(
    {"method": "lee"},
    {"method": "ns", "theta": 0.7},
    {"seed": "nndsvd"},
    {"seed": 123456},
    {"seed": 123456, "nrun": 2},
    {"seed": [123456] * 6},
    {"nrun": 5},
    {"nrun": 5, "options": {"keep_all": True}},
    {"nrun": 5, "options": "v-p", "seed": 123},
)
def methods_seeds_and_runs(m, given):
    res = m.nmf(golub(m), 3, **given)
    return outcome(m, res) | {"exact:consensus": m.consensus(res), "exact:rng": m.getRNG(res)[:7]}


@case()
def pattern_expression_at_a_fixed_count(m):
    return factors(m, m.nmf(golub(m), 3, "pe", alpha=0.01, beta=1.0, stop=2000))


@case()
def a_constant_start(m):
    # The components stay equal but for rounding, so only their sum is defined.
    x = golub(m)
    res = m.nmf(x, 3, seed=m.nmfModel(3, x, W=0.5, H=0.3))
    return {"fit": m.fitted(res[::5, :]), "fit:deviance": m.deviance(res)}


@case(False, True)
def a_survey_of_ranks(m, shuffled):
    x = m.randomize(golub(m)) if shuffled else golub(m)
    table = m.nmf(x, range(2, 7), nrun=10, seed=123456).measures
    if isinstance(m, RPackage) and not shuffled:
        # At rank 2, three runs tie to R's own rounding. It takes any of them, and we the first.
        runs = list(m.nmf(x, 2, nrun=10, seed=123456, options="k"))
        losses = np.array([m.deviance(run) for run in runs]).ravel()
        first = m.summary(runs[np.argmax(losses < losses.min() * (1 + 1e-14))], target=x)
        for name in first.index.drop(["nrun", "cpu", "cpu.all"]):
            table.loc[table.index[0], name] = first[name]
    return measures(table)


@case()
def a_survey_of_all_the_genes(m):
    return measures(m.nmf(m.esGolub(), range(2, 6), nrun=10, seed=123456).measures)


@case()
def a_comparison_of_methods(m):
    x = golub(m)
    fits = m.nmf(x, 3, ["brunet", "lee", "ns", ".R#brunet"], seed=123456, options="t")
    tracks = {f"fit:track {i}": m.residuals(res, track=True) for i, res in enumerate(fits)}
    return measures(m.compare(fits, class_=x.pData["Cell"])) | tracks


PRINCIPAL = """function(x, start, scale.factor = 1) {
  found <- prcomp(t(x)); kept <- seq_len(nbasis(start)); model <- fit(start)
  basis(model) <- unname(abs(found$rotation[, kept]))
  coef(model) <- unname(t(abs(found$x[, kept]))) / scale.factor
  if (is(model, "NMFOffset")) model@offset <- rowMeans(x)
  model
}"""


def principal(x, start, scale_factor=1):
    U, s, Vt = np.linalg.svd(x - x.mean(axis=1, keepdims=True), full_matrices=False)
    rank = start.shape[2]
    start.W, start.H = abs(U[:, :rank]), abs(s[:rank, None] * Vt[:rank]) / scale_factor
    if hasattr(start, "offset"):
        start.offset = x.mean(axis=1)
    return start


@case("default", "KL", "own objective", "mixed", "offset")
def a_users_algorithm(m, variant):
    V = np.array(either(m, m.syntheticNMF, "function(...) syntheticNMF(...)[, ]")(50, 3, 20))
    V[0] = -1 if variant == "mixed" else V[0]
    code = "function(model, target, ...) sum((target - fitted(model))^4)^0.25"
    fourth = either(m, lambda model, target: np.sum((target - model.fitted()) ** 4) ** 0.25, code)
    given = {
        "KL": {"objective": "KL"},
        "own objective": {"objective": fourth},
        "mixed": {"mixed": True},
        "offset": {"model": "NMFOffset"},
    }
    res = m.nmf(V, 3, either(m, principal, PRINCIPAL), scale_factor=10.0, **given.get(variant, {}))
    return {"fit:fitted": m.fitted(res), "fit:deviance": m.deviance(res)}


@case()
def a_users_start(m):
    def smallest_columns(model, target):
        model.W = target[:, np.argsort(np.linalg.norm(target, axis=0))[:3]]
        model.H = m.rmatrix(3, target.shape[1])
        return model

    code = """function(model, target) {
      basis(model) <- target[, order(colSums(target^2))[1:3]]
      coef(model) <- rmatrix(3, ncol(target)); model }"""
    V = np.array(either(m, m.syntheticNMF, "function(...) syntheticNMF(...)[, ]")(50, 3, 20))
    return outcome(m, m.nmf(V, 3, "snmf/r", seed=either(m, smallest_columns, code)))
