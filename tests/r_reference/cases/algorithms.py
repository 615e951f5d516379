import numpy as np
import pandas as pd

from tests.matrices import BASELINE, GROUPS, X, random_problem
from tests.r_reference.bridge import either
from tests.r_reference.cases.fits import outcome
from tests.r_reference.harness import case

THIRDS = pd.Categorical(list("xyzxyzxy"))
DATA = {"V": X, "g": GROUPS, "t": THIRDS, "age": np.arange(1.0, 9), "b": BASELINE}


def factors(m, res):
    return {"fit:W": m.basis(res), "fit:H": m.coef(res), "exact:niter": m.niter(res)}


@case(*[(method, seed) for method in ("snmf/r", "snmf/l") for seed in range(1, 6)])
def sparse_least_squares(m, method, seed):
    V = m.rmatrix(random_problem(300 + seed)[0]) ** 3
    return outcome(m, m.nmf(V, seed + 1, method, seed=seed, maxIter=25))


@case("snmf/r", "snmf/l")
def sparse_least_squares_to_convergence(m, method):
    return outcome(m, m.nmf(m.esGolub()[:300, :], 3, method, seed=123456))


@case(
    {"beta": 0.1, "maxIter": 40},
    {"eta": 0.5, "maxIter": 40},
    {"bi_conv": (12, 3), "eps_conv": 0.005},  # at 0.01, rounding decides the stop
    {"verbose": True, "maxIter": 5},
)
def sparse_arguments(m, given):
    return outcome(m, m.nmf(X, 3, "snmf/r", seed=1, **given))


@case(("snmf/r", 2), ("snmf/r", 9), ("snmf/r", 24), ("snmf/l", 2), ("snmf/l", 13))
def sparse_restarts(m, method, seed):
    # Components die from one to ten times, and with ten the fit is given up.
    return outcome(m, m.nmf(m.esGolub()[:50, :], 6, method, seed=seed))


@case()
def sparse_restarts_in_several_runs(m):
    runs = m.nmf(m.esGolub()[:50, :], 6, "snmf/r", seed=1, nrun=3, maxIter=15, options="k")
    return {f"fit:{i}": m.coef(run) for i, run in enumerate(runs)}


@case(("snmf/r", "Mersenne-Twister"), ("snmf/l", "Mersenne-Twister"), ("snmf/r", "L'Ecuyer-CMRG"))
def sparse_fits_in_a_loop_after_one_seed(m, method, kind):
    m.set_seed(1, kind)
    fits = [m.nmf(m.esGolub()[:50, :], rank, method, maxIter=20) for rank in (3, 4, 5, 8)]
    return {"fit": [m.deviance(res) for res in fits], "exact:after": m.runif(1)}


@case()
def a_tie_between_clusters_delays_the_stop_of_snmf(m):
    m.set_seed(40)  # R stops at 250. With the first of the tied components, it would be 245.
    V = m.rmatrix(1500, 3) ** 3 @ m.rmatrix(3, 10) ** 3 * 10 + m.rmatrix(1500, 10)
    return outcome(m, m.nmf(V, 3, "snmf/r", seed=40), every=50)


@case(("snmf/r", "W"), ("snmf/l", "H"))
def one_factor_as_start(m, method, factor):
    return outcome(m, m.nmf(X, X[:, :3] if factor == "W" else X[:3], method, maxIter=15))


@case("one", "rows", "cells", "mask", "wide")
def weighted(m, kind):
    V = X.T if kind == "wide" else X
    cells = m.rmatrix(V)
    weight = {"one": 2.0, "rows": BASELINE, "mask": 1.0 * (cells > 0.2)}.get(kind, cells)
    return outcome(m, m.nmf(V, 3, "ls-nmf", weight=weight, seed=1, stop=1e-4))


@case((0.01, 1.0), (1.0, 0.5), (0.5, 0.0))
def pattern_expression(m, alpha, beta):
    return factors(m, m.nmf(X, 3, "pe-nmf", alpha=alpha, beta=beta, seed=1, stop=150))


@case(
    ("siNMF", "g", {}),
    (".siNMF", "g", {}),
    ("siNMF", "t", {"beta0": 2.0}),
    ("siNMF", "g", {"scale": False}),
    ("siNMF", "g", {"beta0": np.nan}),
)
def simultaneous(m, method, term, given):
    return outcome(m, m.nmf(f"V ~ {term}", 2, method, data=DATA, seed=1, **given))


@case(".R#brunet", ".R#lee", ".R#offset", ".R#nsNMF")
def plain_versions(m, method):
    return outcome(m, m.nmf(X, 3, method, seed=1))


@case(
    *[
        (f, method)
        for f in ("V ~ g", "V ~ age", "V ~ g + t", "V ~ age + t + g", "V ~ log(age)")
        for method in ("brunet", "lee")
    ]
)
def formulas(m, formula, method):
    res = m.nmf(formula, 2, method, data=DATA, seed=1)
    return outcome(m, res) | {
        "exact:labels": m.predict(res),
        "exact:features": m.predict(res, "features"),
    }


@case("V ~ 2 + g", "V ~ 3 + b + g", "V ~ 1 + b")
def formula_models(m, formula):
    x = m.nmfModel(formula, data=DATA)
    return {"exact:W": m.basis(x), "exact:H": m.coef(x), "exact": [m.nbterms(x), m.ncterms(x)]}


@case()
def a_formula_finds_the_targets_annotations(m):
    return outcome(m, m.nmf("x ~ ALL.AML", 2, data={"x": m.esGolub()[:100, :]}, seed=1))


@case(*[(densify, seed) for densify in ("none", "average", "random") for seed in (1, 4)])
def nndsvd(m, densify, seed):
    V, seeding = random_problem(seed)[0], ["nndsvd", {"densify": densify}]
    start = m.nmf(V, 4, seed=seeding, rng=1, maxIter=0)
    return {"fit:start": m.basis(start)} | outcome(m, m.nmf(V, 4, "lee", seed=seeding, rng=1))


@case()
def nndsvd_by_an_iterative_decomposition(m):
    V = m.rmatrix(150, 4) @ m.rmatrix(4, 130) + m.rmatrix(150, 130)
    return factors(m, m.nmf(V, 3, seed="nndsvd", maxIter=0))


@case(("C", 1), ("C", 2), ("R", 1))
def ica(m, version, seed):
    seeding = ["ica", {"ica_method": version}]
    return outcome(m, m.nmf(m.esGolub()[:200, :], 3, seed=seeding, rng=seed))


@case(
    *[
        (version, given)
        for version in ("C", "R")
        for given in (
            {"maxit": 1},
            {"maxit": 3},
            {"fun": "exp"},
            {"alpha": 1.5, "tol": 1e-8},
            {"row_norm": True},
            {"alg_typ": "deflation"},
            {"alg_typ": "defl", "fun": "exp", "maxit": 2},
        )
    ]
)
def ica_arguments(m, version, given):
    seeding = ["ica", {"ica_method": version, **given}]
    start = m.nmf(m.esGolub()[:200, :], 3, seed=seeding, maxIter=0)
    return {"fit:W": np.asarray(m.basis(start))[:20], "fit:H": m.coef(start), "exact": m.runif(1)}


@case()
def given_factors(m):
    return outcome(m, m.nmf(X, 3, seed="none", model={"W": X[:, :3], "H": X[:3]}))


@case(1, 2)
def a_users_start_draws_from_the_runs_stream(m, nrun):
    def start(model, target):
        model.W, model.H = target[:, :3], m.rmatrix(3, 8)
        return model

    code = "function(x, v) {basis(x) <- v[, 1:3]; coef(x) <- rmatrix(3, 8); x}"
    return outcome(m, m.nmf(X, 3, seed=either(m, start, code), rng=4, nrun=nrun))


@case()
def a_users_update_and_rule(m):
    def update(i, v, x, power=1):
        x.H = m.nmf_update_KL_h(v, x.W, x.H) ** power
        return x

    code = """function(i, v, x, power = 1, ...) {
      coef(x) <- nmf_update.KL.h(v, basis(x), coef(x))^power; x }"""
    rule = either(m, lambda s, i, v, x: i >= 7, "function(s, i, v, x, ...) i >= 7")
    strategy = m.NMFStrategy("mine", Update=either(m, update, code), Stop=rule, objective="KL")
    return outcome(m, m.nmf(X, 2, strategy, seed=1, nrun=3, power=0.9))


@case(*range(1, 7))
def nonnegative_least_squares(m, seed):
    V, W, _ = random_problem(seed)
    res = m.fcnnls(W - 0.1, V - V.min())
    return {
        "fit:x": res.x,
        "fit:residuals": res.residuals[:, 0],
        "fit": res.deviance,
        "exact": res.passive,
        "exact:after": m.runif(1),
    }


@case()
def equal_columns_get_equal_shares(m):
    return {"fit": m.fcnnls(X[:, [0, 1, 2, 0]], X[:, :3] @ X[:3] + X / 10).x}


@case()
def registries(m):
    return {"exact:algorithms": m.nmfAlgorithm()[:11], "exact:seeds": m.nmfSeed()[:4]}
