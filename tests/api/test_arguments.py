import numpy as np
import pytest

import pynmfr as p
from pynmfr.solvers.strategy import ALGORITHMS
from tests.matrices import X, explained

A, B = X[:, :3], X[:3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rank": 0}, "rank must be a whole number, at least 1"),
        ({"rank": 2.9}, "rank must be a whole number"),
        ({"rank": "3"}, "rank must be a whole number"),
        ({"rank": True}, "rank must be a whole number"),
        ({"rank": 10**9}, "at most 10,000"),
        ({"rank": None}, "needs a rank"),
        ({"nrun": 0}, "nrun must be"),
        ({"maxIter": -1}, "maxIter must be"),
        ({"maxIter": 2.5}, "maxIter must be"),
        ({"maxiter": 5}, "Did you mean 'maxIter'"),
        ({"opt": "v"}, "Did you mean 'options'"),
        ({"theta": 0.5}, "Unknown argument for brunet: 'theta'"),
        ({"method": "nsNMF", "theta": 1.1}, "theta must be finite and between 0 and 1"),
        ({"method": "brunnet"}, "Did you mean 'brunet'"),
        ({"method": "lee", "weight": -1}, "weight has a negative value"),
        ({"method": "lee", "rescale": "no"}, "rescale must be True or False"),
        ({"eps": -1}, "eps must be"),
        ({"options": {"trak": True}}, "Did you mean 'track'"),
        ({"options": "vz"}, "Unknown option 'z'"),
        ({"options": 4}, "options must be"),
        ({"options": "P9999", "nrun": 2}, "asks for 9999 cores"),
        ({"options": "-pR", "nrun": 2, "checkpoint": "unused"}, "without -R"),
        ({"seed": [range(1, 7)] * 3, "nrun": 2}, "3 seeds were given for 2 runs"),
        ({"method": "hals", "model": "NMFns"}, "Use method='nsNMF'"),
        ({"W": [1, 2, 3, 4, 5]}, "5 values do not fill W"),
        ({"ibterms": 0}, "A fixed term needs its values"),
        ({"pbackend": "mpi"}, "Unknown pbackend"),
        ({"stop": True}, "stop must be"),
        ({"stop": "soon"}, "Unknown stopping rule"),
        ({"stop": "stationary", "check_interval": 5}, "at least check_niter"),
        ({"stopconv": -1}, "stopconv must be"),
        ({"seed": "rnd"}, "seeding method"),
        ({"seed": "none"}, "needs W or H"),
        ({"callback": 3}, "callback must be"),
        ({"rank": p.nmfModel(-A, B)}, "W of the start has a negative value"),
        ({"rank": p.nmfModel(np.where(A > 5, np.nan, A), B)}, "W of the start has a missing"),
        ({"rank": p.nmfModel(B.T, A.T)}, "shapes do not match"),
        ({"rank": np.ones((5, 5))}, "shapes do not match"),
        ({"rank": p.NMFns(A, B), "method": "brunet"}, "fits an NMFstd, not an NMFns"),
        ({"rank": p.NMFstd(A, B), "method": "nsNMF"}, "fits an NMFns, not an NMFstd"),
        ({"rank": p.NMFns(A, B), "theta": 0.1}, "theta belongs to the model"),
    ],
    ids=str,
)
def test_f13_nonsense_gets_an_error_that_names_the_argument(arguments, message):
    with pytest.raises(p.NMFError, match=message) as caught:
        p.nmf(X, **{"rank": 2} | arguments)
    assert isinstance(caught.value, ValueError | TypeError)


@pytest.mark.parametrize(
    ("rank", "arguments", "known"),
    [
        (A, {}, "W"),
        (B, {}, "H"),
        (p.nmfModel(H=B), {}, "H"),
        (p.nmfModel(3, X, W=A), {}, "W"),
        (3, {"seed": "none", "model": {"W": A}}, "W"),
    ],
)
def test_f7_the_missing_factor_of_a_start_is_drawn(rank, arguments, known):
    start = p.nmf(X, rank, maxIter=0, **arguments)
    np.testing.assert_array_equal(getattr(start, known), {"W": A, "H": B}[known])
    assert explained(p.nmf(X, rank, **arguments), X) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "NMFns"}, "updates without theta.*method='nsNMF'"),
        ({"W": A, "H": B}, "overwrites W and H"),
        ({"rank": p.NMFstd(A, B), "seed": "nndsvd"}, "'nndsvd' is not used"),
        ({"rank": 2, "seed": p.NMFstd(A, B)}, "rank=2 is not used"),
        ({"model": {"rank": 2}}, "rank in model is not used"),
        ({"seed": p.NMFstd(A, B), "model": p.NMFstd(A, B)}, "model is not used"),
    ],
)
def test_an_argument_that_r_passes_over_gets_a_warning(arguments, message):
    with pytest.warns(p.NMFWarning, match=message):
        p.nmf(X, **{"rank": 3, "maxIter": 1} | arguments)


@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson"])
def test_components_that_are_marked_as_fixed_stay_wherever_they_are(method):
    res = p.nmf(X, p.nmfModel(A, B, ibterms=0, icterms=1), method, maxIter=20)
    assert (res.W == A).all(axis=0).tolist() == [True, False, False]
    assert (res.H == B).all(axis=1).tolist() == [False, True, False]


def test_a_method_of_r_wins_a_prefix_but_no_whole_name(monkeypatch):
    for name in "bayes", "BR":
        monkeypatch.setitem(ALGORITHMS, name, p.NMFStrategy(name, "lee"))
    found = [p.nmfAlgorithm(prefix).name for prefix in ("b", "ba", "br", "po", "P")]
    assert found == ["brunet", "bayes", "BR", "poisson", "pe-nmf"]


def test_predict_points_to_project_for_new_samples():
    res = p.nmf(X, 2, maxIter=1)
    for call in lambda: p.predict(res, newdata=X), lambda: p.predict(res, X):
        with pytest.raises(p.NMFTypeError, match=r"project\(fit, newdata\)"):
            call()


def test_a_rank_above_the_samples_warns():
    with pytest.warns(p.NMFWarning, match="exceeds the 8 samples"):
        assert p.nbasis(p.nmf(X, 9, maxIter=1)) == 9


@pytest.mark.parametrize(
    ("options", "kept", "tracked"),
    [
        ("vkp4", True, False),
        ("t-vp+k", True, True),
        ({"keep.all": True, "track": 5}, True, True),
        ("-kt", False, False),
    ],
)
def test_options_are_read_as_in_r(options, kept, tracked):
    runs = p.nmf(X, 2, nrun=2, options=options)
    assert isinstance(runs, p.NMFfitXn if kept else p.NMFfitX1)
    assert p.hasTrack(runs) == tracked


def test_a_list_of_options_is_not_taken_for_all_of_them():
    with pytest.raises(p.NMFTypeError, match="Did you mean 'track'"):
        p.nmf_resetOptions(["track"])


def test_the_packages_options_are_the_defaults_of_a_call():
    p.nmf_options(default_algorithm="lee", maxIter=9, track=True, track_interval=4)
    res = p.nmf(X, 2)
    assert p.algorithm(res) == "lee"
    assert list(p.residuals(res, track=True).index) == [0, 4, 8, 9]


@pytest.mark.parametrize("name", ["eps", "pbackend", "dtype"])
@pytest.mark.parametrize("value", [10**400, np.ones(2)], ids=["huge", "array"])
def test_a_value_that_no_double_can_hold_is_refused_by_name(name, value):
    with pytest.raises(p.NMFError, match=name):
        p.nmf(X, 2, **{name: value})


def test_a_fit_says_whether_it_converged():
    assert p.nmf(X, 2, seed=1).converged
    assert not p.nmf(X, 2, seed=1, maxIter=50).converged
