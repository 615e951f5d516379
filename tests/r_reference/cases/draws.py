from tests.matrices import X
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
