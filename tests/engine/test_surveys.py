from unittest.mock import Mock

import numpy as np
import pytest

import pynmfr as p
from tests.matrices import GROUPS, X, assert_identical
from tests.r_reference.harness import recorded


def test_each_rank_of_a_survey_equals_a_call_of_its_own():
    survey = p.nmf(X, range(2, 5), nrun=4, seed=9)
    for rank in survey.ranks:
        alone = p.nmf(X, rank, nrun=4, seed=9)
        assert p.nmf_equal(survey.fit[rank], alone)
        np.testing.assert_array_equal(survey.consensus[rank], p.consensus(alone))


def test_the_recorded_survey_of_golub_has_the_published_correlations():
    found = recorded("vignette")["cases"]["a_survey_of_all_the_genes"]["fit:cophenetic"]
    expected = [0.9987404150, 0.9953795368, 0.9928977640, 0.9508586855]
    np.testing.assert_allclose(found, expected, atol=1e-10, rtol=0)


@pytest.mark.filterwarnings("ignore:All 5 runs had the same start")
def test_a_failing_rank_is_named_and_does_not_lose_the_others():
    with pytest.warns(p.NMFWarning, match="brunet at rank 9 failed.*nndsvd cannot start"):
        survey = p.nmf(X.T, [9, 2, 3], seed="nndsvd", nrun=5)
    assert list(survey.fit) == [2, 3]
    assert survey.measures["rank"].tolist() == [2, 3, 9]
    assert survey.measures["rss"].isna().tolist() == [False, False, True]
    assert p.summary(survey).index.tolist() == [2, 3, 9]


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
def test_a_failed_rank_ends_a_survey_when_asked_or_when_no_rank_is_left():
    with pytest.raises(p.NMFValueError, match=r"These ranks failed.*\[9\]"):
        p.nmfEstimateRank(X.T, [2, 9], seed="nndsvd", nrun=1, stop=True)
    with pytest.raises(p.NMFValueError, match="eps must be"):
        p.nmf(X, [2, 3], eps=-1)
    with pytest.raises(p.NMFValueError, match="rank must be"):
        p.nmf(X, [0, 2])


def test_a_survey_takes_a_formula():
    survey = p.nmf("V ~ g", [1, 2], data={"V": X, "g": GROUPS}, nrun=2)
    assert [p.nbasis(survey.fit[rank]) for rank in (1, 2)] == [3, 4]


def test_several_methods_get_the_arguments_that_they_take():
    fits = p.nmf(
        X, 2, ["lee", "ns", "lee"], seed=1, theta=0.1, parameters={"lee.1": {"maxIter": 3}}
    )
    assert fits.names == ["lee", "nsNMF", "lee.1"]
    assert (fits["ns"].theta, p.niter(fits[2])) == (0.1, 3)
    assert p.nmf_equal(fits[0], p.nmf(X, 2, "lee", seed=1))
    with pytest.raises(p.NMFTypeError, match="Unknown argument for lee and brunet: 'theta'"):
        p.nmf(X, 2, ["lee", "brunet"], theta=0.1)


def test_a_failing_method_is_dropped_with_a_warning():
    with pytest.warns(p.NMFWarning, match="ls-nmf failed.*needs the argument weight"):
        assert p.algorithm(p.nmf(X, 2, ["ls-nmf", "lee"])) == ["lee"]


def test_several_methods_and_ranks_give_a_survey_each():
    surveys = p.nmf(X, [2, 3], ["lee", "brunet"], nrun=2, seed=1)
    assert p.nmf_equal(surveys["lee"].fit[3], p.nmf(X, 3, "lee", nrun=2, seed=1))


@pytest.mark.parametrize("error", [MemoryError, ZeroDivisionError])
@pytest.mark.parametrize(
    ("failing", "lost"),
    [("rss", ["rss", "evar"]), ("Consensus", ["cophenetic", "dispersion", "silhouette.consensus"])],
)
def test_a_measure_that_fails_costs_neither_the_fits_nor_the_other_measures(
    monkeypatch, failing, lost, error
):
    whole = p.nmf(X, [3, 4], nrun=2, seed=1)
    monkeypatch.setattr(f"pynmfr.analysis.summaries.{failing}", Mock(side_effect=error))
    with pytest.warns(p.NMFWarning, match=f"{lost[-1]}. {error.__name__}"):
        survey = p.nmf(X, [3, 4], nrun=2, seed=1)
    whole.measures[lost] = np.nan
    assert_identical(survey, whole)
