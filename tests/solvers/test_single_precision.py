import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.target.target import Target
from tests.matrices import X, planted
from tests.solvers.catalogue import needs

V = planted(700, 45, 3, noise=0.2)[0]
# One for each rule and kind of product. A single's rounding, 6e-8, grows over sums and iterations.
RULES, TOLERANCE = ["brunet", "lee", "hals", "ls-nmf", "snmf/r"], 1e-4


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("x", [V, V.T * 1e8, V * 1e-8], ids=["tall", "wide and huge", "tiny"])
def test_float32_follows_float64_to_its_precision(method, x):
    call = needs(method, x, 3) | {"method": method, "maxIter": 20}
    call |= {"seed": ["nndsvd", {"densify": "average"}]} if x.max() > 1 else {"seed": 1}
    single, double = p.nmf(x, **call, dtype="float32"), p.nmf(x, **call)
    assert not np.array_equal(single.H, double.H)
    assert np.abs(p.fitted(single) - p.fitted(double)).max() < TOLERANCE * p.fitted(double).max()
    assert p.deviance(single) == pytest.approx(p.deviance(double), TOLERANCE)


def test_float32_gives_the_clusters_of_float64_on_the_golub_data():
    single, double = (p.nmf(p.esGolub(), 3, seed=123456, dtype=t) for t in (np.float32, float))
    assert p.predict(single).equals(p.predict(double))
    assert p.deviance(single) == pytest.approx(p.deviance(double), TOLERANCE)


def test_float32_halves_the_packed_copy_and_only_on_request():
    sizes = [Target(V.astype("f4"), dtype=t).storage.cells.nbytes for t in (None, "float32")]
    assert sizes[0] == 2 * sizes[1]


@pytest.mark.parametrize("method", ["brunet", "hals", "poisson"])
@pytest.mark.parametrize("x", [V, V.T * 1e8, V * 1e-8], ids=["tall", "wide and huge", "tiny"])
def test_float32_follows_float64_on_a_sparse_target_too(method, x):
    x = sp.csr_array(x * (x > np.median(x)))
    single, double = (p.nmf(x, 3, method, seed=1, stop=20, dtype=t) for t in ("float32", None))
    assert not np.array_equal(single.H, double.H)
    assert p.deviance(single) == pytest.approx(p.deviance(double), TOLERANCE)


@pytest.mark.parametrize("scale", [1e-60, 1e-12, 1e12, 1e60])
def test_a_scale_beyond_float32_is_refused(scale):
    with pytest.raises(p.NMFValueError, match="for float32"):
        p.nmf(X * scale, 2, dtype="float32")


def test_a_dtype_other_than_float32_and_float64_is_refused():
    with pytest.raises(p.NMFValueError, match='"float64" or "float32"'):
        p.nmf(X, 2, dtype="float16")


@pytest.mark.parametrize(("turn", "what"), [(np.asarray, "samples"), (np.transpose, "features")])
def test_items_too_small_for_float32_are_named(turn, what):
    with pytest.warns(p.NMFWarning, match=f"{what} are too small for float32.*: 8"):
        p.nmf(turn(np.column_stack([X, X[:, 0] * 1e-20])), 2, seed=1, dtype="float32")


@pytest.mark.parametrize("method", ["brunet", "hals"])
@pytest.mark.parametrize("reading", [{"na_rm": True}, {"absent": "missing"}], ids=str)
def test_float32_follows_float64_on_a_sparse_target_with_missing_cells(method, reading):
    x = sp.csr_array(V * (np.quantile(V, 0.2) < V))
    x.data[::50] = np.nan if "na_rm" in reading else x.data[::50]
    call = {"seed": 1, "stop": 10} | reading
    single, double = (p.nmf(x, 3, method, dtype=t, **call) for t in ("float32", None))
    assert p.deviance(single) == pytest.approx(p.deviance(double), TOLERANCE)
