"""R's idioms, as a port spells them, give the right answer or an error that says what to write."""

import numpy as np
import pandas as pd
import pytest

import pynmfr as p

GOLUB = p.esGolub()[:100, :]


@pytest.fixture(scope="module")
def survey():
    return p.nmf(GOLUB, range(2, 5), nrun=4, seed=1, maxIter=100)


def test_names_clusters_and_unordered_silhouettes_line_up_in_one_frame(survey):
    runs = survey.fit[3]
    widths = p.silhouette(runs, what="consensus", order=False)
    table = pd.DataFrame({"sample": p.sampleNames(runs), "group": p.predict(runs), **widths})
    table = table.set_index("sample")
    assert table["group"].to_dict() == p.coef(runs).idxmax().to_dict()
    assert table["cluster"].to_dict() == p.predict(runs, "consensus").to_dict()


def test_a_survey_takes_a_rank_as_text_and_explains_a_position(survey, tmp_path):
    p.save(survey, tmp_path / "survey.nmf")
    for x in survey, p.load(tmp_path / "survey.nmf"):
        assert p.nbasis(x.fit["3"]) == p.nbasis(x["fit"][3]) == 3
        assert x.consensus["3"] is x.consensus[3]
        with pytest.raises(KeyError, match=r"^The survey has no fit of rank 1, only of 2, 3, 4"):
            x.fit[1]
    for key in 1, [1]:
        with pytest.raises(p.NMFValueError, match=r"sv\[\[1\]\].* are sv\.measures"):
            survey[key]


def test_the_features_of_a_named_component_are_found_by_its_number():
    features = p.extractFeatures(pd.DataFrame({"B": [9, 2, 0], "A": [1, 3, 7]}, [*"xyz"]), 1)
    assert [list(features[key].index) for key in (1, 2, "A")] == [["x"], ["z"], ["z"]]
    for wrong in 0, 3, "C":
        with pytest.raises(p.NMFValueError, match="They are 'B', 'A', and count from 1"):
            features[wrong]
    with pytest.raises(KeyError):  # the second of the components 2 and 3 is not called 1 or 2
        p.extractFeatures(pd.DataFrame({2: [9, 0], 3: [1, 7]}), 1)[1]


def test_a_seed_may_be_text():
    p.set_seed("1")
    assert p.runif(1)[0] == pytest.approx(0.2655087, abs=1e-7)  # R's
    for wrong in "one", "", "nan":
        with pytest.raises(p.NMFError, match="seed must be a whole number"):
            p.set_seed(wrong)


def test_an_expression_set_needs_no_annotation_of_its_features():
    x = p.ExpressionSet(GOLUB.exprs, GOLUB.pData[::-1])
    assert x.pData.equals(GOLUB.pData)
    assert x[:3, :].fData.shape == (3, 0)
    assert p.ExpressionSet(np.eye(3)).shape == (3, 3)


@pytest.mark.parametrize(
    ("method", "start", "size", "differs"),
    [
        ("brunet", "random", 2e-5, True),
        ("lee", "nndsvd", 2e-5, True),
        ("brunet", "nndsvd", 2e-5, False),
        ("lee", "random", 1, False),
        ("hals", "random", 2e-5, False),
    ],
)
def test_f3_a_fit_of_small_values_says_that_it_is_not_rs(method, start, size, differs):
    fit = p.nmf(size * np.random.default_rng(0).random((20, 12)), 3, method, seed=start, rng=1)
    assert p.misc(fit).get("small_values", False) == ("(F3)" in repr(fit)) == differs


def test_an_rdata_file_needs_names_for_its_objects(tmp_path):
    with pytest.raises(p.NMFTypeError, match="pass a dict"):
        p.save(p.nmfModel(2), tmp_path / "a.RData")
    many = {f"x{k}": k for k in range(2000)}
    p.save(many, tmp_path / "a.rda")
    assert p.load(tmp_path / "a.rda") == many
