import contextlib

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pynmfr as p
from tests.matrices import BASELINE, GROUPS, LABELLED, X

DATA = {"V": X, "g": GROUPS, "b": BASELINE, "my dose": np.arange(8.0), "is.old": [True, False] * 4}


@pytest.mark.parametrize(
    ("formula", "basis_terms", "coef_terms"),
    [
        ("V ~ g - b", [], ["g"]),
        ("V ~ g + b - b - 1", [], ["g"]),
        ("V ~ 0 + log(b + 1)", ["log(b + 1)"], []),
        ("V~`my dose`+is.old", [], ["my dose", "is.old"]),
        ("V ~ I(b^2 / 2) + as.factor(`my dose`)", ["I(b ** 2 / 2)"], ["as.factor(my dose)"]),
    ],
)
def test_f13_a_formula_is_split_into_its_basis_and_coefficient_terms(
    formula, basis_terms, coef_terms
):
    x = p.nmfModel(formula, 2, data=DATA)
    assert (list(p.bterms(x)), list(p.cterms(x))) == (basis_terms, coef_terms)


def test_terms_are_evaluated_and_named():
    x = p.rnmf("V ~ 1 + log(b + 1) + g", data=DATA | {"V": LABELLED})
    np.testing.assert_array_equal(p.basis(x)["log(b + 1)"], np.log(BASELINE + 1))
    assert list(p.coef(x).index) == [1, "log(b + 1)", "ga", "gb"]


def test_a_square_target_takes_a_term_for_its_samples():
    assert p.ncterms(p.nmfModel("V ~ g", 2, data=DATA | {"V": X[:8]})) == 2


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("V ~ gg", "Did you mean 'g'"),
        ("V ~ g:b", "no interactions"),
        ("V ~ g * b", "is no term"),
        ("V ~ 3 + g", "gives the rank 3"),
        ("V ~ log(g)", "cannot evaluate"),
        ("V ~ log(b)", "negative value"),
        ("V ~ __import__('os')", "cannot evaluate"),
        ("V ~ log(V)", "cannot evaluate"),
        ("V ~ short", "2 values, for 12 features and 8 samples"),
        ("V ~ holed", "missing at position 1"),
        ("V ~ " + "g + " * 600 + "g", "longer than"),
        ("V ~ I(" + "b+" * 900 + "b)", "nested too deeply"),
        ("b" + "*b" * 900 + " ~ 2", "nested too deeply"),
        ("V ~ I(g^complex)", "cannot evaluate"),
        ("V ~ nested", "one number or label for each item"),
    ],
)
def test_f13_a_bad_formula_names_its_fault(formula, message):
    odd = {"short": [1, 2], "holed": ["a", None] * 4, "nested": [[1]] * 8, "complex": [1j] * 8}
    with pytest.raises(p.NMFError, match=message):
        p.nmf(formula, 2, data=DATA | odd)


def test_a_term_without_values_is_refused():
    with pytest.raises(p.NMFValueError, match="no values"):
        p.nmfModel("~ g", data={"g": None})


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from([*"Vgb~+-*/^():`.,'#\\ 1209e_[\0", "log(", "I(", "factor("]), max_size=9
    )
)
def test_any_text_as_a_formula_gives_a_model_or_our_own_error(tokens):
    with contextlib.suppress(p.NMFError):
        assert p.nmfModel("V ~ " + "".join(tokens), data=DATA).shape[:2] == X.shape


def test_an_anndata_is_transposed_and_lends_its_annotations():
    cells = anndata.AnnData(
        X.T.copy(), pd.DataFrame({"g": GROUPS}, LABELLED.columns.astype(object))
    )
    cells.var_names = LABELLED.index.astype(object)
    res = p.nmf("cells ~ g", 2, data={"cells": cells}, seed=1)
    np.testing.assert_array_equal(res.W, p.nmf("V ~ g", 2, data=DATA, seed=1).W)
    assert list(p.featureNames(res)) == list(LABELLED.index)
    assert list(p.sampleNames(res)) == list(p.metaprofiles(res).columns) == list(LABELLED)
    assert p.evar(res, cells) == p.evar(res, X)


def test_a_series_follows_the_names_of_the_samples_and_text_sorts_as_in_r():
    groups = pd.Series(list("bBaAbBaA"), LABELLED.columns)
    x = p.nmfModel("V ~ 1 + h", data={"V": LABELLED, "h": groups[::-1]})
    assert list(x.H.index[1:]) == ["ha", "hA", "hb", "hB"]
    np.testing.assert_array_equal(x.H.loc["hb"], groups == "b")
