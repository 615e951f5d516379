import numpy as np

from tests.matrices import BASELINE, GROUPS, X, random_problem
from tests.r_reference.bridge import either
from tests.r_reference.harness import case

# Under the default threshold, at rounding level, the stop depends on the order of sums.
METHODS = {
    "brunet": {},
    "KL": {"stationary_th": 1e-3},
    "lee": {},
    "Frobenius": {"stationary_th": 1e-2},
    "nsNMF": {},
    "offset": {},
}


def outcome(m, res, every=1):
    """Return what must agree about any fit; `every` thins a long basis."""
    found = {"fit:W": np.asarray(m.basis(res))[::every], "fit:H": m.coef(res)}
    if m.modelname(res) == "NMFOffset":
        found["fit:offset"] = np.asarray(m.offset(m.fit(res)))[::every]
    return found | {"exact:niter": m.niter(m.minfit(res)), "fit:deviance": m.deviance(res)}


@case("brunet", "lee", "nsNMF", "offset")
def golub(m, method):
    return outcome(m, m.nmf(m.esGolub(), 3, method, seed=123456), every=5)


@case()
def golub_thirty_runs(m):
    runs = m.nmf(m.esGolub(), 4, nrun=30, seed=123456)
    return outcome(m, runs, every=5) | {"exact:consensus": m.consensus(runs)}


@case(*[(method, seed) for method in METHODS for seed in range(1, 7)])
def random_shapes(m, method, seed):
    V, W, _ = random_problem(100 + seed)
    return outcome(m, m.nmf(V, W.shape[1], method, seed=seed * 7919, **METHODS[method]))


@case(
    *[
        (method, n, p)
        for method in ("brunet", "lee", "nsNMF", "offset")
        for n, p in ((3000, 300), (300, 3000))
    ]
)
def targets_of_several_blocks(m, method, n, p):
    res = m.nmf(m.rmatrix(n, p, max=5), 3, method, seed=1, maxIter=12)
    return outcome(m, res[:, ::10], every=10)


@case(*[(method, seed) for method in METHODS for seed in (1, 2)])
def many_runs(m, method, seed):
    V = random_problem(200 + seed, longest=40)[0]
    runs = m.nmf(V, 4, method, nrun=4, seed=seed, **METHODS[method])
    return outcome(m, runs) | {"exact:consensus": m.consensus(runs), "exact:rng": m.getRNG(runs)}


@case()
def all_runs_kept(m):
    runs = m.nmf(X, 4, nrun=5, seed=(1, 2, 3, 4, 5, 6), options={"keep_all": True})
    each = {
        "fit:each": [m.basis(run) for run in runs],
        "exact:counts": [m.niter(run) for run in runs],
    }
    return outcome(m, runs) | each | {"exact:consensus": m.consensus(runs)}


ARGUMENTS = [
    {"maxIter": 0},
    {"maxIter": 37},
    {"maxIter": np.inf},
    {"stop": 25},
    {"stop": 2100},
    {"stop": 25, "maxIter": 7},
    {"stop": 100.0},
    {"stop": 1e-6},
    {"stop": False},
    {"stopconv": 3, "check_interval": 7},
    {"stop": "stationary", "stationary_th": 1e-3, "check_interval": 10},
    {"stop": "stationary", "stationary_th": 1e-3, "check_interval": 12},
    {"stop": "stationary", "stationary_th": 1e-4, "check_niter": 3},
    {"eps": 0.05},
    {"method": "bru"},
    {"method": "kl", "stop": "connectivity"},
    {"method": "lee", "rescale": False},
    {"method": "lee", "eps": 1e-3},
    {"method": "lee", "weight": [1.0, 2, 3, 4, 5, 6, 7, 8]},
    {"method": "ns", "theta": 0.0},
    {"method": "ns", "theta": 0.8},
    {"method": "ns", "model": {"theta": 0.2}},
]


@case(*ARGUMENTS)
def arguments(m, given):
    return outcome(m, m.nmf(X, 3, seed=1, **given))


@case()
def weights_on_a_wide_target(m):
    return outcome(m, m.nmf(X.T, 3, "lee", seed=1, weight=BASELINE))


@case(("brunet", "t"), ("lee", "t10"), ("nsNMF", "t7"), ("offset", "t"), ("brunet", "-t"))
def tracking(m, method, options):
    track = m.residuals(m.nmf(X, 3, method, seed=1, options=options), track=True)
    return {"fit": track, "exact": track.index.astype(int)}


@case("NMFstd", "NMFns", "NMFOffset")
def a_model_as_start(m, model):
    start = m.rnmf(3, X, model=model)
    res = m.nmf(X, start)
    names = {"exact:names": [m.algorithm(res), m.seeding(res)], "draws:untouched": m.basis(start)}
    return outcome(m, res) | names | {"fit:as seed": m.basis(m.nmf(X, 2, seed=start))}


@case()
def an_offset_starts_from_the_row_means(m):
    return outcome(m, m.nmf(X, m.nmfModel(X[:, :3], X[:3], model="NMFOffset")))


@case()
def a_fit_as_start(m):
    return outcome(m, m.nmf(X, m.nmf(X, 3, "lee", seed=1, maxIter=20)))


@case((1, 8, 1), (12, 1, 1), (1, 1, 1), (12, 8, 1), (3, 8, 5), (12, 3, 5))
def edge_shapes(m, n, p, rank):
    res = m.nmf(X[:n, :p], rank, seed=1, maxIter=30)
    return {"fit:W": m.basis(res), "fit:H": m.coef(res), "exact": m.niter(res)}


@case(("brunet", 0.15), ("lee", 0.15), ("offset", 0.15), ("brunet", 1e40), ("lee", 1e20))
def other_scales(m, method, scale):
    return outcome(m, m.nmf(X * scale, 3, method, seed=1))


@case("lee", "offset")
def an_empty_sample(m, method):
    return outcome(m, m.nmf(np.column_stack([X, np.zeros(12)]), 2, method, seed=1))


@case("brunet", "lee")
def fixed_coefficient_terms(m, method):
    build = either(
        m, lambda x, g: m.nmfModel(2, x, cterms={"g": g}), "function(x, g) nmfModel(x ~ g, 2)"
    )
    start = m.rnmf(build(X, GROUPS), X)
    return outcome(m, m.nmf(X, start, method)) | {
        "exact:terms": [m.nbterms(start), m.ncterms(start)]
    }


@case("brunet", "lee", "nsNMF", "offset")
def deviance_on_another_matrix(m, method):
    res = m.nmf(X, 2, method, seed=3, maxIter=10)
    other = X[::-1] - 1
    return {
        "update:own": m.deviance(res, other),
        "update:KL": m.deviance(m.fit(res), other, method="KL"),
        "update:euclidean": m.deviance(m.fit(res), other, method="euclidean"),
    }
