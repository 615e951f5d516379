import numpy as np

from tests.matrices import random_problem
from tests.r_reference.harness import case

STEPS = [f"nmf_update_{loss}_{factor}" for loss in ("KL", "euclidean") for factor in "hw"]


@case(*range(1, 7))
def single_steps(m, seed):
    V, W, H = random_problem(seed)
    return {f"update:{name}": getattr(m, name)(V, W, H) for name in STEPS}


@case((1100, 9), (9, 1100))
def steps_over_several_panels(m, n, p):
    V, W, H = m.rmatrix(n, p), m.rmatrix(n, 2), m.rmatrix(2, p)
    return {f"update:{name}": getattr(m, name)(V, W, H) for name in STEPS}


@case(1, 2)
def plain_steps(m, seed):
    V, W, H = random_problem(seed)
    found = {f"update:{name}": getattr(m, f"{name}_R")(V, W, H) for name in STEPS}
    return found | {
        f"update:wh {name}": getattr(m, f"{name}_R")(V, W, H, wh=V + 1) for name in STEPS
    }


@case()
def integer_and_logical_targets(m):
    V, W, H = random_problem(3)
    return {
        "update:integer": m.nmf_update_KL_h(V.astype(int), W, H),
        "update:logical": m.nmf_update_euclidean_w(V.mean() < V, W, H),
    }


@case(1, 2, 9)
def fixed_rows(m, count):
    V, W, H = m.rmatrix(20, 9), m.rmatrix(20, 4), m.rmatrix(4, 9)
    return {
        "update:KL": m.nmf_update_KL_h(V, W, H, nbterms=1, ncterms=count),
        "update:euclidean": m.nmf_update_euclidean_h(V, W, H, ncterms=count),
        "update:W ignores them": m.nmf_update_KL_w(V, W, H, ncterms=count),
    }


@case()
def columns_beside_fixed_ones(m):
    V, W, H = m.rmatrix(20, 9), m.rmatrix(20, 4), m.rmatrix(4, 9)
    return {
        "update:KL": m.nmf_update_KL_w(V, W, H, nbterms=1)[:, :3],
        "update:euclidean": m.nmf_update_euclidean_w(V, W, H, nbterms=2)[:, :2],
    }


@case(1, 2, 3)
def floors_weights_and_offsets(m, seed):
    V, W, H = random_problem(seed)
    W[0], H[:, 0] = 0, 0
    weight, offset = m.runif(V.shape[1]), m.runif(V.shape[0])
    return {
        "update:eps h": m.nmf_update_euclidean_h(V, W, H, eps=0.5),
        "update:eps w": m.nmf_update_euclidean_w(V, W, H, eps=0.5),
        "update:weights": m.nmf_update_euclidean_w(V, W, H, weight=weight),
        "update:one weight": m.nmf_update_euclidean_w(V, W, H, weight=2.0),
        "update:offset h": m.nmf_update_euclidean_offset_h(V, W, H, offset),
        "update:offset w": m.nmf_update_euclidean_offset_w(V, W, H, offset),
    }


@case(
    *[
        (name + form, seed)
        for name in ("brunet", "lee", "ns", "offset")
        for form in ("", "_R")
        for seed in (1, 2)
    ]
)
def whole_iterations(m, name, seed):
    V, W, H = random_problem(seed)
    W[0, 0] = 0 if W.shape[1] > 1 else 1
    slots = {
        "ns": {"model": "NMFns", "theta": 0.3},
        "offset": {"model": "NMFOffset", "offset": np.ones(len(V))},
    }
    found = {}
    for i in 9, 10:
        start = m.nmfModel(W, H, **slots.get(name.removesuffix("_R"), {}))
        x = getattr(m, f"nmf_update_{name}")(i, V, start)
        found |= {f"update:W {i}": m.basis(x), f"update:H {i}": m.coef(x)}
        found |= {f"update:floor {i}": m.basis(x)[0, 0], f"update:fitted {i}": m.fitted(x)[:, 0]}
    return found
