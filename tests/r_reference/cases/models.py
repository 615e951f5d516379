import numpy as np

from tests.matrices import BASELINE, LABELLED, X
from tests.r_reference.bridge import either
from tests.r_reference.harness import case

A, B = X[:, :3], X[:3]
CALLS = {
    "nothing": ((), {}),
    "rank": ((3,), {}),
    "square": ((3, 10), {}),
    "two sizes": ((3, 4, 5), {}),
    "shape": ((3, (4, 5)), {}),
    "matrix": ((3, X), {}),
    "swapped": ((X, 3), {}),
    "target alone": ((X,), {}),
    "size alone": ((), {"target": 10}),
    "W": ((), {"W": A}),
    "H": ((), {"H": B}),
    "rank and H": ((3,), {"H": B}),
    "factors": ((A, B), {}),
    "named factors": ((), {"W": A, "H": B}),
    "lower rank": ((2,), {"W": A, "H": B}),
    "fewer rows": ((3, 10), {"W": A}),
    "fewer columns": ((3, (12, 5)), {"H": B}),
    "constants": ((3, X), {"W": 0.5, "H": 0.3}),
    "nonsmooth": ((A, B), {"model": "NMFns", "theta": 0.25}),
    "offset": ((A, B), {"model": "NMFOffset", "offset": BASELINE}),
    "no offset": ((3, X), {"model": "NMFOffset"}),
}


def printed(m, x):
    lines = either(m, lambda x: repr(x).splitlines(), "function(x) capture.output(print(x))")(x)
    return [line.rstrip() for line in lines]


@case(*CALLS)
def call_forms(m, form):
    x = m.nmfModel(*CALLS[form][0], **CALLS[form][1])
    questions = m.is_empty_nmf, m.is_partial_nmf, m.hasBasis, m.hasCoef, m.nbasis, m.nterms
    return {
        "exact:shape": x.shape,
        "exact:W": np.ravel(m.basis(x)),
        "exact:H": np.ravel(m.coef(x)),
        "exact:questions": [ask(x) for ask in questions],
        "exact:printed": printed(m, x),
    }


@case(0.0, 0.3, 1.0)
def nonsmooth(m, theta):
    x = m.nmfModel(A, B, model="NMFns", theta=theta)
    return {
        "update:S": m.smoothing(x),
        "update:other S": m.smoothing(m.nmfModel(A, B), 0.1),
        "update:fitted": m.fitted(x),
        "update:with W": m.fitted(x, W=2 * A),
        "update:with H": m.fitted(x, H=B + 1),
        "update:with S": m.fitted(x, S=X[:3, :3]),
        "update:with theta": m.fitted(x, theta=0.9),
        "update:transposed": m.fitted(x.T),
    }


@case()
def subsets_and_labels(m):
    x = m.nmf(LABELLED, 3, seed=1, maxIter=3)
    part = x[2:7, [5, 0]]
    return {
        "fit:rows and columns": m.fitted(part),
        "fit:components": m.fitted(x[:, :, 1:]),
        "exact:features": m.basis(part).index,
        "exact:samples": m.coef(part).columns,
    }


@case("brunet", "nsNMF", "offset")
def a_fit_is_printed_as_in_r(m, method):
    lines = printed(m, m.nmf(X, 3, method, seed=1))
    # R adds a digest of its own memory to the generator's state; the times differ anyway.
    return {"exact": [line.partition(" [")[0] if "RNG" in line else line for line in lines[:-2]]}


@case()
def golub_data(m):
    golub = m.esGolub()
    return {
        "exact:values": golub.exprs.to_numpy() @ np.arange(38),
        "exact:features": golub.exprs.index[::50],
        "exact:samples": golub.exprs.columns,
        "exact:cell": golub.pData["Cell"],
        "exact:disease": golub.pData["ALL.AML"],
    }
