import numpy as np

from tests.matrices import X
from tests.r_reference.bridge import from_zero
from tests.r_reference.harness import case

KINDS = "Mersenne-Twister", "L'Ecuyer-CMRG"


@case(*[(seed, kind) for seed in (0, 1, -5, 123456, 2**31 - 1) for kind in KINDS])
def uniforms(m, seed, kind):
    m.set_seed(seed, kind)
    return {"exact:draws": m.runif(700)[::7], "exact:state": m.getRNG()[:12]}


@case(*KINDS)
def the_global_generator_moves_as_in_r(m, kind):
    found = {}
    for name, call in {"one": {}, "many": {"nrun": 3}}.items():
        m.set_seed(7, kind)
        found[f"fit:{name}"] = m.basis(m.nmf(X, 2, maxIter=5, **call))
        found[f"exact:after {name}"] = m.runif(2)
    return found


@case()
def a_seed_leaves_the_global_generator(m):
    m.nmf(X, 2, seed=5, maxIter=1)
    m.nmf(X, 2, seed=5, nrun=2, maxIter=1)
    m.nmf(X, 2, seed="random", rng=5, maxIter=1)
    return {"exact": m.runif(2)}


@case()
def streams_of_several_runs(m):
    runs = m.nmf(X, 2, nrun=4, seed=123456, options="k", maxIter=1)
    return {"exact:each": [m.getRNG(run) for run in runs], "exact:first": m.getRNG1(runs)}


@case()
def random_matrices(m):
    return {
        "draws:square": m.rmatrix(3),
        "draws:shape": m.rmatrix((2, 5), max=7),
        "draws:by row": m.rmatrix(2, 3, byrow=True),
        "draws:like": m.rmatrix(X),
        "draws:seeded": m.rmatrix(2, 2, dist=5),
        "update:noise": m.rmatrix(m.rnmf(2, 4, 3), max=0.1),
    }


@case()
def random_models(m):
    models = {
        "sizes": m.rnmf(2, 5, 3),
        "square": m.rnmf(2, 4),
        "target": m.rnmf(3, X),
        "clipped": m.rnmf(3, X / 10),
        "dist": m.rnmf(2, 5, 3, dist={"max": 10}),
        "like": m.rnmf(m.nmfModel(2, 6, 4)),
        "resized": m.rnmf(m.nmfModel(2, 6, 4), 3, 5),
        "known W": m.rnmf(4, W=X[:, :2]),
        "known H": m.rnmf(4, H=X[:2]),
        "only H": m.rnmf(m.nmfModel(X[:, :2], X[:2]), dist="coef"),
    }
    found = {f"draws:W {name}": m.basis(x) for name, x in models.items()}
    found |= {f"draws:H {name}": m.coef(x) for name, x in models.items()}
    return found | {"draws:offset": m.offset(m.rnmf(2, X / 10, model="NMFOffset"))}


WEIGHTS = {
    "distinct": np.sqrt(np.arange(1.0, 97)) % 1 + 0.01,
    "tied": np.arange(50.0) % 4,  # R's sort is not stable
    "equal": np.ones(7),
    "trailing zeros": np.array([3.0, 1, 0, 2, 0, 0]),
    "just searched": np.arange(200.0) % 7 + 1,
    "by aliases": np.arange(600.0) % 7,
}


@case(*[(name, kind) for name in WEIGHTS for kind in KINDS])
def weighted_samples(m, name, kind):
    m.set_seed(3, kind)
    weights = WEIGHTS[name]
    items = np.arange(1.0, len(weights) + 1)
    return {
        "exact:with replacement": m.sample(items, 150, True, weights),
        "exact:one": m.sample(items, 1, False, weights),
        "exact:without": m.sample(items, int(np.count_nonzero(weights)), False, weights),
        "exact:after": m.runif(1),
    }


@case(*[(name, size) for name in list(WEIGHTS)[:4] for size in (0, 25, 3000, 10**7)])
def multinomial_counts(m, name, size):
    return {"exact": m.rmultinom(4, size, WEIGHTS[name]), "exact:after": m.runif(1)}


@case(59, 61, 200, 5000)
def the_rare_branches_of_a_binomial(m, size):
    counts = np.asarray(m.rmultinom(100_000, size, np.array([0.5, 0.3, 0.2])), int)
    return {"exact": np.bincount(counts[0] - counts[0].min()), "exact:after": m.runif(1)}


@case()
def a_sample_of_very_many_items(m):
    return {"exact": from_zero(m, m.sample(10**7 + 1, 20_000))[-20:], "exact:after": m.runif(1)}
