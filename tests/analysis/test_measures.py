import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

import pynmfr as p
from tests.matrices import BASELINE, GROUPS, LABELLED, X

A, B = X[:, :3], X[:3]


def test_f5_a_zero_loading_does_not_disable_the_selection_of_features():
    W = np.vstack([[9, 0], [0, 0], np.column_stack([np.ones(9), 1 + np.arange(1, 10) / 50])])
    assert p.featureScore(W)[0] == 1
    assert {k: rows.tolist() for k, rows in p.extractFeatures(W).items()} == {1: [0], 2: []}


def test_f11_selected_features_carry_their_names_and_no_state():
    top = p.extractFeatures(p.nmfModel(LABELLED.iloc[:, :3].set_axis([1, 2, 3], axis=1), B), 2)
    assert top[1].to_dict() == {
        LABELLED.index[i]: i for i in np.argsort(-A[:, 0], kind="stable")[:2]
    }
    np.testing.assert_array_equal(p.extractFeatures(np.eye(2), 1, format="subset"), np.eye(2))


def test_f11_the_silhouette_uses_the_labels_of_predict():
    x = p.nmfModel(A, np.array([[5, 1, 0], [4, 1, 1], [0, 1, 5], [1, 0, 2]]).T)
    assert p.silhouette(x)["cluster"].tolist() == p.predict(x).tolist() == [1, 1, 3, 3]


def test_f11_sparseness_does_not_depend_on_scale():
    expected = (np.sqrt(3) - 6 / np.sqrt(14)) / (np.sqrt(3) - 1)
    assert p.sparseness(np.array([1, 2, 3]) * 1e200) == pytest.approx(expected)


def test_f10_a_constant_column_spoils_only_its_silhouette():
    row = p.summary(p.nmfModel(A, np.column_stack([B, np.ones(3)])))
    assert row.index[row.isna()].tolist() == ["silhouette.coef"]


def test_f10_measures_take_kept_runs_and_data_frames():
    runs = p.nmf(X, 2, nrun=2, options="k", seed=1)
    expected = np.sum((X - p.fitted(p.minfit(runs))) ** 2)
    assert p.rss(runs, X) == pytest.approx(expected)
    assert p.evar(runs, LABELLED) == pytest.approx(1 - expected / np.sum(X**2))
    assert p.nmfApply(runs, 3, lambda w, h: 0).tolist() == [0, 0]


def test_f12_a_target_of_the_wrong_shape_is_refused():
    with pytest.raises(p.NMFValueError, match="shapes do not match"):
        p.rss(p.nmfModel(A, B), X.T)


@pytest.mark.parametrize(
    "x",
    [
        p.rnmf(p.nmfModel(2, X, bterms={"b": BASELINE}, cterms={"g": GROUPS})),
        p.nmfModel(A, B, model="NMFOffset", offset=BASELINE),
        p.nmfModel(A * [1, 1, 0], B),
    ],
)
@pytest.mark.parametrize("center", ["basis", "coef", 3])
def test_f9_scaling_keeps_the_fitted_values(x, center):
    np.testing.assert_allclose(p.fitted(p.scale(x, center)), p.fitted(x))


def test_f9_a_nonsmooth_model_is_not_scaled_unevenly():
    with pytest.raises(p.NMFValueError, match="would change its fitted values"):
        p.scale(p.nmfModel(A, B, model="NMFns"))


def test_the_feature_silhouette_is_scikit_learns():
    x = p.rnmf(5, 700, 9)
    expected = silhouette_samples(x.W, p.predict(x, "features"), metric="correlation")
    np.testing.assert_allclose(p.silhouette(x, "features")["sil_width"], expected, atol=1e-12)


def test_the_summary_of_many_features_needs_memory_linear_in_them():
    x = p.rnmf(10, 60_000, 50)
    p.summary(x[:99, :])  # whatever is imported on first use does not count
    tracemalloc.start()
    width = p.summary(x)["silhouette.basis"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < width < 1
    assert peak < 12 * x.W.nbytes


def test_classes_follow_the_names_of_the_samples():
    res = p.nmf(LABELLED, 3, seed=1)
    classes = pd.Series(GROUPS, LABELLED.columns)
    assert p.entropy(res, classes.iloc[[7, 0, 5, 2, 3, 4, 1, 6]]) == p.entropy(res, GROUPS)
    assert p.purity(pd.crosstab(p.predict(res), classes)) == p.purity(res, classes)
    with pytest.raises(p.NMFValueError, match="8 samples but 3 classes"):
        p.purity(res, [1, 2, 3])


def test_consensus_clusters_need_several_runs():
    with pytest.raises(p.NMFValueError, match="needs several runs"):
        p.predict(p.nmf(X, 2), "consensus")


def test_transforms_return_the_type_that_they_were_given():
    golub = p.esGolub()[:5, :]
    stacked = p.posneg(golub)
    assert (stacked.shape, len(stacked.fData)) == ((10, 38), 10)
    pd.testing.assert_frame_equal(p.rposneg(stacked).exprs, golub.exprs)
    x = p.nmfModel(A - 3, B)
    np.testing.assert_array_equal(p.rposneg(p.posneg(x)).W, x.W)


def test_simulated_data_are_their_own_factors_product():
    V = p.syntheticNMF(20, 3, 12, noise=False)
    np.testing.assert_array_equal(V, p.basis(V) @ p.coef(V))
    assert V.pData["Group"].tolist() == (p.coef(V).argmax(axis=0) + 1).tolist()
    assert type(V + 1) is np.ndarray


def test_a_dendrogram_cannot_be_made_invalid():
    tree = p.consensushc(np.eye(5))
    assert not tree.children.flags.writeable
    for children, height in (tree.merge, tree.height), (tree.children, tree.height[1:]):
        with pytest.raises(p.NMFValueError, match="do not describe a tree"):
            p.Dendrogram(children, height)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("cell", [1.0, np.nan])
def test_correlations_are_those_of_pandas_with_constant_columns_and_missing_cells(method, cell):
    W = np.column_stack([A, np.ones(len(A))])
    W[0, 0] = cell
    found = p.basiscor(W, method=method, use="pairwise")
    np.testing.assert_allclose(found, pd.DataFrame(W).corr(method))


@pytest.mark.parametrize("count", [1, 5, 40])
def test_top_features_that_tie_keep_their_order(count):
    W = np.random.default_rng(0).integers(0, 3, (30, 2))
    for found, column in zip(p.extractFeatures(W, count).values(), W.T, strict=True):
        np.testing.assert_array_equal(found, np.argsort(-column, kind="stable")[:count])


def test_the_digests_of_the_generator_and_their_codes_are_those_of_r():
    V = p.esGolub()[:200, :]
    fits = [p.nmf(V, 2, seed=seed, maxIter=10) for seed in (1, 2, 3, 1)]
    assert "-689249108L [e0d3d05f1b721ce7d02aa5d9b936a60e]" in repr(fits[0])
    assert p.compare(fits)["rng"].tolist() == [2, 1, 3, 2]
    survey = p.nmf(V, range(2, 6), nrun=4, seed=1, maxIter=20)
    assert p.summary(survey)["rng"].tolist() == [2, 1, 3, 2]


def test_fitted_and_residuals_read_a_result_of_fcnnls():
    solved = p.fcnnls(np.eye(2), [3, -2])
    assert (p.fitted(solved).tolist(), p.residuals(solved).tolist()) == ([[3], [0]], [[0], [-2]])
    with pytest.raises(p.NMFTypeError, match="no factors"):
        p.fitted(solved, W=np.eye(2))
    with pytest.raises(p.NMFTypeError, match="no track"):
        p.residuals(solved, track=True)


@pytest.mark.parametrize("read", [p.basis, p.predict, p.consensus, p.niter])
def test_several_fits_in_place_of_one_get_an_error_that_says_how_to_choose(read):
    with pytest.raises(p.NMFTypeError, match=r"not NMFRank\. .* x\.fit\[2\]"):
        read(p.nmf(X, [2, 3], nrun=2, maxIter=5))
    with pytest.raises(p.NMFTypeError, match=r"not NMFList\. .* x\['lee'\]"):
        read(p.nmf(X, 2, ["lee", "brunet"], maxIter=5))


def test_a_single_fit_is_compared_as_a_list_of_one():
    one, other = (p.nmf([[1, 2], [3, 5]], 1, seed=seed) for seed in (1, 2))
    assert p.nmf_equal(one, one.copy(), all=True)
    assert p.nmf_equal(one, [other], all=True, vector=True) == [False]
    with pytest.raises(p.NMFTypeError, match="Give y"):
        p.nmf_equal(one)
    with pytest.raises(p.NMFTypeError, match="not ndarray"):
        p.nmf_equal(one, np.ones((2, 2)))
