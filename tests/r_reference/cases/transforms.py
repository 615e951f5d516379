import numpy as np

from tests.matrices import LABELLED, X
from tests.r_reference.bridge import either, from_zero
from tests.r_reference.harness import case


@case("Mersenne-Twister", "L'Ecuyer-CMRG")
def normal_and_discrete_draws(m, kind):
    m.set_seed(3, kind)
    found = {"measure:normal": m.rnorm(500, mean=1, sd=2)}
    for n, size in (1, 1), (10, 10), (32768, 5), (32769, 5), (70000, 300):
        found[f"exact:{n}"] = from_zero(m, m.sample(n, size))
    found["exact:replace"] = m.sample(range(3, 9), 20, replace=True)
    return found | {"exact:randomize": m.randomize(LABELLED), "exact:after": m.runif(1)}


@case((50, 3, 20), (400, 2, 100), (3000, 3, 30), (200, 7, 90), (30, (4, 6), 0))
def synthetic(m, n, r, p):
    code = "function(...) syntheticNMF(...)[, ]"
    simulate = either(m, m.syntheticNMF, code)
    variants = {
        "plain": {},
        "seeded": {"seed": 4},
        "quiet": {"noise": False},
        "offset": {"offset": 2.0, "noise": 0.1},
    }
    return {
        f"measure:{name}": simulate(n, r, p, **given)[::7, ::3] for name, given in variants.items()
    }


@case(
    *[
        (method, shift)
        for method in ("pmax", "posneg", "absolute", "min")
        for shift in (True, False)
    ]
)
def signs(m, method, shift):
    return {"exact": m.nneg(X - 3, method, threshold=0.5, shift=shift)}


@case()
def stacking(m):
    stacked, model = m.posneg(LABELLED - 3), m.nmfModel(X[:, :2] - 3, X[:2])
    return {
        "exact:names": stacked.index,
        "exact:back": m.rposneg(stacked),
        "exact:signed": m.rposneg(stacked, unstack=False),
        "exact:model": m.basis(m.nneg(model)),
        "exact:model back": m.basis(m.rposneg(m.nneg(model))),
    }


@case(("basis", 1.0), ("coef", 2.0), (4.0, 1.0), ((1.0, 2.0, 3.0), 5.0))
def scaling(m, center, size):
    x = m.scale(m.nmf(X, 3, seed=1, maxIter=1), center, size)
    return {
        "measure:W": m.basis(x),
        "measure:H": m.coef(x),
        "measure:scoef": m.scoef(x, scale=size),
    }


@case(1, 2, 4, 5)
def applying(m, margin):
    x = m.rnmf(3, X)
    total, extremes = either(m, np.sum, "sum"), either(m, lambda v: [min(v), max(v)], "range")
    return {"measure": m.nmfApply(x, margin, total), "measure:two": m.nmfApply(x, margin, extremes)}


@case()
def equality(m):
    x = m.rnmf(3, X)
    near, far = (m.nmfModel(m.basis(x) * (1 + by), m.coef(x)) for by in (1e-10, 1e-6))
    answers = [m.nmf_equal(x, x), m.nmf_equal(x, near), m.nmf_equal(x, near, identical=False)]
    others = [m.nmf_equal(x, far, identical=False), m.nmf_equal(x, far, tolerance=1e-3)]
    return {"exact": [answer is True or answer == 1 for answer in answers + others]}
