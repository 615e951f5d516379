import json
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pytest
from scipy.sparse import csr_array

import pynmfr
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError
from pynmfr.parity import assert_matches_r, assert_reproduces, bridge, check
from pynmfr.rbase.random import current_stream

SAMPLE = Path(__file__).with_name("parity_record_1.json")  # of check(V, 3, "offset", 1, nrun=3)
V = np.fromfunction(lambda i, j: 1 + (3 * i * i + 7 * j + i * j * j) % 11 / 2, (12, 8))
W, H = V[:, :3] / 2, V[:3] / 7
COVARIATES = {"V": V, "g": list("bacbabac"), "age": np.arange(8), "n": np.arange(12)}


def against(path, data=V, **changes):
    return check(
        data, **{"rank": 3, "method": "offset", "seed": 1, "nrun": 3} | changes, against=path
    )


def edited(tmp_path, edit, record=SAMPLE):
    contents = json.loads(record.read_text())
    edit(contents)
    (tmp_path / "edited.json").write_text(json.dumps(contents))
    return tmp_path / "edited.json"


@pytest.fixture
def no_r(monkeypatch):
    monkeypatch.setattr(bridge, "robjects", lambda: pytest.fail("R was started"))


CALLS = {
    "default": {},
    "prefix": {"method": "ns", "theta": 0.3, "maxIter": 50},
    "runs": {"method": "offset", "nrun": 3, "maxIter": 50},
    "kept runs": {"nrun": 3, "options": "k", "maxIter": 50},
    "weights": {"method": "ls-nmf", "weight": np.ones((12, 8), int), "stop": 30},
    "pe-nmf": {"method": "pe-nmf", "alpha": 0.1, "beta": 1, "stop": 30},
    "snmf": {"method": "snmf/r", "maxIter": 10},
    "nndsvd": {"seed": ["nndsvd", {"densify": "average"}], "maxIter": 50},
    "rng": {"seed": "random", "rng": 5, "maxIter": 50},
    "stream": {"seed": [1, 2, 3, 4, 5, 6], "maxIter": 50},
    "model as rank": {"rank": pynmfr.nmfModel(W, H, model="NMFns", theta=0.2), "maxIter": 50},
    "model as seed": {"seed": pynmfr.nmfModel(W, H), "maxIter": 50},
    "factors": {"seed": "none", "model": {"W": W, "H": H}, "maxIter": 50},
    "integer floor": {"method": "lee", "eps": 1, "maxIter": 20},
    "rank one": {"rank": 1, "maxIter": 50},
    "survey": {"rank": range(2, 4), "nrun": 2, "maxIter": 20},
    "methods": {"method": {"a": "lee", "b": "ns"}, "parameters": {"b": {"theta": 0.1, "stop": 9}}},
    "covariates": {"V": "V ~ g + age", "data": COVARIATES, "rank": 2, "maxIter": 50},
    "groups": {"V": "V ~ 2 + g", "data": COVARIATES, "rank": None, "method": "siNMF", "stop": 9},
    "global generator": {"seed": None, "nrun": 2, "maxIter": 20},
    "arguments that R lacks": {"dtype": np.float64, "absent": "zero", "maxIter": 20},
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_matches_r_live_and_from_its_record(R, name, tmp_path):
    call = {"V": V, "rank": 3} | CALLS[name]
    assert_matches_r(**call, record=tmp_path / "r.json")
    assert_matches_r(**call, against=tmp_path / "r.json")


def test_an_error_in_r_is_an_nmf_error(R):
    with pytest.raises(NMFError, match="R's NMF failed"):
        check(V, 1, seed="nndsvd")


def test_a_known_fault_of_r_is_a_mismatch(R):
    assert "W" in check(V / 1000, 3, seed=1).mismatches


def test_a_check_neither_changes_nor_depends_on_the_settings_of_r(R):
    state = "list(.Random.seed, RNGkind(), options(), nmf.options())"
    R.evaluate('set.seed(7, "Wichmann-Hill"); nmf.options(maxIter = 3); nmf <- stop; NULL')
    try:
        before = R.evaluate(state)
        assert_matches_r(V, 3)
        assert_matches_r(V, 3, nrun=2, maxIter=20)
        with pytest.raises(NMFError):
            check(V, 1, seed="nndsvd")
        assert R.identical(before, R.evaluate(state))
    finally:
        R.evaluate('RNGkind("default"); nmf.options(maxIter = NULL); rm(nmf); NULL')


def test_text_reaches_r_as_data(R):
    text = '"); stop("no'
    assert list(bridge.evaluate("identity")(bridge.to_r(text))) == [text]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ({"rank": W}, "crashes R"),
        ({"rank": pynmfr.nmfModel(W=W)}, "crashes R"),
        ({"seed": "none"}, "crashes R"),
        ({"seed": "none", "model": {"W": W}}, "crashes R"),
        ({"rank": pynmfr.nmfModel(H.T, W.T)}, "12"),
        ({"rank": 2, "seed": pynmfr.nmfModel(W, H)}, "rank is 2"),
        ({"V": csr_array(V)}, "sparse"),
        ({"V": np.where(V == 1, np.nan, V), "na_rm": True}, "missing cell"),
        *(({"method": name}, "no algorithm") for name in ("hals", "poisson", "semi")),
        *(({name: print}, "Python function") for name in ("method", "seed", "stop", "callback")),
        ({"method": ["lee", "hals"]}, "no algorithm"),
        ({"method": ["lee", "lee"], "parameters": {"lee.1": {"eps": 1}}}, "twice"),
        ({"V": "V ~ n", "data": COVARIATES}, "term for the features"),
        ({"V": "V ~ g", "data": COVARIATES, "method": "ls-nmf", "weight": 1}, "overwrites"),
        ({"V": "V ~ g", "data": COVARIATES, "seed": "nndsvd"}, "overwrites"),
        ({"record": "a", "against": "b"}, "not both"),
        ({"tolerance": -1}, "tolerance"),
    ],
)
def test_a_call_that_r_cannot_make_is_refused_first(no_r, call, reason):
    with pytest.raises(NMFValueError, match=reason):
        check(**{"V": V, "rank": 3} | call)


@pytest.mark.parametrize("seed", [None, "ica"])
def test_a_random_start_needs_a_seed_from_somewhere(no_r, monkeypatch, seed):
    monkeypatch.setattr(current_stream(), "unseeded", True)
    with pytest.raises(NMFValueError, match="without a seed"):
        check(V, 3, seed=seed)


def test_r_is_asked_about_the_chosen_part_of_an_anndata(no_r, tmp_path):
    cells = np.vstack([V, V[:2]]).T
    data = anndata.AnnData(cells + 1, layers={"counts": cells})
    chosen = {"layer": "counts", "mask_var": np.arange(14) < 12}
    assert against(SAMPLE, data, checkpoint=tmp_path, **chosen).ok


def test_a_record_must_be_a_path(no_r):
    with pytest.raises(NMFTypeError, match="record must be a path"):
        check(V, 3, record=True)


def test_a_record_of_format_1_is_checked_without_r(no_r):
    report = against(SAMPLE, np.asfortranarray(V), method="off", pbackend=1)
    assert report.ok
    assert list(report.differences) == ["W", "H", "offset", "deviance", "consensus"]
    for part in ("matches R", "R 4.2.2", "NMF 0.25", "iterations", "8 of 8", "s in R"):
        assert part in str(report)


@pytest.mark.parametrize("name", ["W", "H", "offset", "deviance", "consensus", "labels"])
@pytest.mark.parametrize("factor", [1 + 1e-8, np.nan])
def test_a_small_planted_error_is_a_mismatch(tmp_path, name, factor):
    def nudge(contents):
        contents["values"][name] = (np.array(contents["values"][name]) * factor).tolist()

    assert against(edited(tmp_path, nudge)).mismatches == [name]


def test_a_failed_assert_matches_r_carries_the_report(tmp_path):
    path = edited(tmp_path, lambda contents: contents.update(iterations=7))
    with pytest.raises(AssertionError, match=r"(?s)differs from R in: iterations.*7 in R"):
        assert_matches_r(V, 3, "offset", 1, nrun=3, against=path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"data": V + 1e-12}, "other data"), ({"seed": 2}, "seed was 1"), ({"maxIter": 9}, "maxIter")],
)
def test_a_record_of_another_call_is_refused(change, reason):
    with pytest.raises(NMFValueError, match=reason):
        against(SAMPLE, **change)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda text: text[:200], "truncated"),
        (lambda text: b"", "truncated"),
        (lambda text: text.replace(b'"values"', b'"other"'), "damaged"),
        (lambda text: b"\x80\x04\xff", "not a pynmfr parity record"),
        (lambda text: b"[1]", "not a pynmfr parity record"),
        (lambda text: text.replace(b'"format": 1', b'"format": 2'), "newer format 2"),
    ],
)
def test_a_spoilt_record_is_refused(tmp_path, spoil, reason):
    (tmp_path / "r.json").write_bytes(spoil(SAMPLE.read_bytes()))
    with pytest.raises(NMFValueError, match=reason):
        against(tmp_path / "r.json")


def test_a_missing_rpy2_names_the_remedy():
    code = (
        "import sys; sys.modules['rpy2'] = None; from pynmfr.parity import check; "
        "check([[1, 2], [3, 5]], 1)"
    )
    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[parity]"' in failure
    assert "rpy2==3.5.17" in failure


def test_a_wrong_r_home_is_an_error_and_not_the_end_of_the_process(monkeypatch, tmp_path):
    monkeypatch.setenv("R_HOME", str(tmp_path))
    with pytest.raises(bridge.MissingR, match="holds no R"):
        bridge.robjects.__wrapped__()


def test_each_fit_of_a_call_is_compared_with_r(R, tmp_path):
    call = {"rank": [2, 3], "method": ["lee", "brunet"], "nrun": 1, "maxIter": 20}
    assert len(check(V, **call, record=tmp_path / "r.json").parts) == 4

    def spoil(contents):
        contents["fits"]["lee, rank 3"]["values"]["H"][0][0] += 1e-6
        del contents["fits"]["brunet, rank 2"]

    report = check(V, **call, against=edited(tmp_path, spoil, tmp_path / "r.json"))
    assert report.mismatches == ["H (lee, rank 3)", "fit (brunet, rank 2)"]
    assert "! lee, rank 3" in str(report)


def recorded_instead(tmp_path, call, other):
    """Record R's answer to the call with `other` changes, as if it were that to `call` itself."""
    check(V, **call | other, record=tmp_path / "r.json")
    return edited(tmp_path, lambda contents: contents.update(call={}), tmp_path / "r.json")


@pytest.mark.parametrize(
    ("call", "in_r", "passes"),
    [
        ({"rank": 1, "method": "KL"}, {"stop": 333}, True),
        ({"rank": 2, "method": "snmf/r"}, {"maxIter": 333, "bi_conv": [0, 999]}, True),
        ({"rank": 3, "method": "KL"}, {"stop": 20}, False),  # far from where rounding decides
        ({"rank": 3, "method": "snmf/r"}, {"maxIter": 2}, False),
        ({"rank": 1, "method": "KL", "stop": 1e-3}, {"stop": 333}, False),
        ({"rank": 1, "method": "brunet"}, {"stop": 333}, False),
    ],
)
def test_only_a_stop_that_rounding_decides_is_moved_to_that_of_r(R, tmp_path, call, in_r, passes):
    report = check(V, **call, against=recorded_instead(tmp_path, call, in_r))
    assert report.ok == passes
    assert ("Compared at R's iteration count, 333" in str(report)) == passes


@pytest.mark.parametrize(("rank", "ties"), [(1, True), (3, False)])
def test_another_run_is_compared_only_if_it_ties_with_the_best(R, tmp_path, rank, ties):
    # At rank 1 there is one optimum, which each run reaches at a scale of its own.
    call = {"rank": rank, "seed": 1, "nrun": 3, "maxIter": 30}
    runs = pynmfr.nmf(V, **call, options="k")
    number, other = next((i, run) for i, run in enumerate(runs, 1) if run is not runs.best)
    check(V, rank, seed=other.rng, maxIter=30, record=tmp_path / "run.json")
    check(V, **call, record=tmp_path / "r.json")

    def choose_the_other(contents):
        contents["values"] |= json.loads((tmp_path / "run.json").read_text())["values"]
        contents["rng"] = other.rng.tolist()

    report = check(V, **call, against=edited(tmp_path, choose_the_other, tmp_path / "r.json"))
    assert report.ok == ties
    assert (f"same run as R's best, number {number}" in str(report)) == ties


def test_a_run_of_a_survey_is_repeated_with_all_its_arguments(R, tmp_path):
    model = {"W": W[:, :1], "H": H[:1]}
    call = {"rank": [1], "method": "KL", "seed": "none", "nrun": 1, "model": model}
    record = recorded_instead(tmp_path, call, {"stop": 333})
    assert_reproduces(record, pynmfr.nmfEstimateRank, V, 1, "KL", 1, model, seed="none", stop=False)


def test_the_rounding_in_the_deviance_of_an_exact_fit_is_no_mismatch(R):
    assert_matches_r(np.outer(V[:, 0], V[0]), 1, maxIter=30)


def test_any_call_can_be_held_against_a_record(no_r):
    assert_reproduces(SAMPLE, pynmfr.nmf, V, 3, "offset", 1, nrun=3)
    with pytest.raises(AssertionError, match="differs from R"):
        assert_reproduces(SAMPLE, pynmfr.nmf, V + 1e-6, 3, "offset", 1, nrun=3)
    with pytest.raises(NMFTypeError, match="must be nmf or"):
        assert_reproduces(SAMPLE, print)
