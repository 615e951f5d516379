import sys

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import pynmfr as p
from pynmfr.estimator import NMFEstimator
from tests.matrices import LABELLED, X
from tests.slides import grid, slide

pytestmark = pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")


@pytest.mark.parametrize(
    "settings", [{}, {"method": "brunet"}, {"method": "semi"}, {"na_rm": True}], ids=str
)
def test_scikit_learns_own_checks_pass(settings):
    results = check_estimator(NMFEstimator(**settings), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_estimator_is_nmf_transposed_and_transform_agrees_with_fit_transform():
    estimator = NMFEstimator(3, "brunet", random_state=5)
    coefficients = estimator.fit_transform(LABELLED.T)
    np.testing.assert_array_equal(estimator.components_, p.nmf(X, 3, seed=5).W.T)
    np.testing.assert_array_equal(estimator.transform(LABELLED.T), coefficients)
    rebuilt = estimator.inverse_transform(coefficients)
    np.testing.assert_allclose(rebuilt, coefficients @ estimator.components_)
    assert estimator.score(LABELLED.T) == pytest.approx(-np.mean((X.T - rebuilt) ** 2))


@pytest.mark.parametrize("absent", [False, True])
def test_the_estimators_score_is_a_mean_over_the_known_cells(absent):
    known = np.random.default_rng(1).random(X.shape) < 0.7
    given = sp.csr_array(X * known) if absent else np.where(known, X, np.nan)
    settings = {"arguments": {"absent": "missing"}} if absent else {"na_rm": True}
    estimator = NMFEstimator(2, random_state=1, **settings)
    rebuilt = estimator.inverse_transform(estimator.fit_transform(given))
    assert estimator.score(given) == pytest.approx(-np.mean((X - rebuilt)[known] ** 2))


def test_the_estimator_works_in_a_pipeline_under_a_grid_search():
    V = p.syntheticNMF(60, [12, 12, 12], noise=0.2, seed=1)
    pipeline = make_pipeline(NMFEstimator(random_state=1), LogisticRegression())
    search = GridSearchCV(pipeline, {"nmfestimator__n_components": [1, 3]}, cv=3)
    assert search.fit(np.asarray(V).T, V.pData["Group"]).best_score_ == 1


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "pynmfr.estimator")
    with pytest.raises(ImportError, match=r'pip install "\.\[all\]"'):
        __import__("pynmfr.estimator")


def test_random_state_follows_scikit_learns_rules():
    def components(state):
        return NMFEstimator(2, max_iter=2, random_state=state).fit(X).components_

    np.testing.assert_array_equal(components(2**32 - 1), components(2**32 - 1))
    assert not np.array_equal(components(2**31), components(2**31 + 1))
    np.random.seed(5)  # noqa: NPY002
    np.testing.assert_array_equal(components(None), components(np.random.RandomState(5)))


def test_the_estimator_takes_weights_and_a_graph_with_samples_in_rows():
    V, graph = slide(side=6, features=20, level=5)[0] - 0.1, grid(6)
    weight = np.random.default_rng(0).lognormal(0, 1, V.shape)
    own = {"sum_to_one": True, "smoothness": 1}
    res = p.nmf(V, 2, "hals", seed=1, weight=weight, graph=graph, **own)
    estimator = NMFEstimator(arguments=own, random_state=1)
    found = estimator.fit_transform(V.T, weight=weight.T, graph=graph)
    np.testing.assert_allclose(estimator.components_.T, res.W)
    np.testing.assert_allclose(found.T, res.H, atol=0.01)
    np.testing.assert_allclose(estimator.transform(V.T, weight=weight.T, graph=graph), found)
    alone = estimator.transform(V.T[:3], weight=weight.T[:3].tolist())
    np.testing.assert_allclose(alone.T, p.project(res, V[:, :3], weight=weight[:, :3]))
    by_arguments = NMFEstimator(arguments=own | {"weight": weight, "graph": graph}, random_state=1)
    np.testing.assert_allclose(by_arguments.fit_transform(V.T), found)
