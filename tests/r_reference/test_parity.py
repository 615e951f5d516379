import numpy as np
import pytest

import pynmfr
from tests.r_reference import bridge
from tests.r_reference.harness import all_cases, answers, differences, recorded

CASES = all_cases()
STALE = "The recorded answers are stale: run scripts/record_answers.py"


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize(("topic", "name"), CASES, ids=[f"{t}.{n}" for t, n in CASES])
def test_each_case_gives_the_answer_of_r(topic, name, R_if_present):
    on_record = recorded(topic)["cases"][name]
    expected = on_record if R_if_present is None else answers(CASES[topic, name], R_if_present)
    assert not differences(on_record, expected), STALE
    assert not differences(answers(CASES[topic, name], pynmfr), expected)


@pytest.mark.parametrize("topic", sorted({topic for topic, _ in CASES}))
def test_the_record_holds_just_the_cases_and_names_its_versions(topic):
    assert set(recorded(topic)["cases"]) == {name for own, name in CASES if own == topic}, STALE
    assert set(recorded(topic)["versions"]) == {"R", "NMF"}


class Tampered:
    """pynmfr, with a fault planted in one function."""

    def __init__(self, name, fault):
        setattr(self, name, lambda *a, **k: fault(getattr(pynmfr, name)(*a, **k)))

    def __getattr__(self, name):
        return getattr(pynmfr, name)


def nudge_largest(by):
    return lambda x: np.where(x == np.max(x), x * (1 + by), x)


@pytest.mark.parametrize(
    ("topic", "name", "function", "fault"),
    [
        ("updates", "single_steps[1]", "nmf_update_KL_h", nudge_largest(1e-12)),
        ("fits", "golub[brunet]", "coef", nudge_largest(1e-8)),
        ("fits", "golub[brunet]", "niter", lambda count: count + 1),
        ("fits", "golub[brunet]", "coef", lambda h: h * np.nan),
        ("fits", "many_runs[brunet, 1]", "consensus", nudge_largest(1e-15)),
    ],
)
def test_the_harness_catches_a_small_planted_error(topic, name, function, fault):
    found = answers(CASES[topic, name], Tampered(function, fault))
    assert differences(found, recorded(topic)["cases"][name])


def test_a_missing_r_fails_in_ci_and_nowhere_else(monkeypatch):
    def absent():
        raise bridge.MissingR

    monkeypatch.setattr(bridge, "_robjects", absent)
    monkeypatch.delenv("CI", raising=False)
    assert bridge.connect() is None
    monkeypatch.setenv("CI", "true")
    with pytest.raises(bridge.MissingR):
        bridge.connect()
