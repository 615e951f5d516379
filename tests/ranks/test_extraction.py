import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure

import pynmfr as p
from pynmfr.api import projection
from tests.matrices import planted

QUICK = {"nrun": 5, "repeats": 2, "seed": 1}


def catalogue(rank, seed=1, size=None, samples=50):
    """Return counts of 40 features, and the signatures that each tumour has some of."""
    draw = np.random.default_rng(seed)
    W = draw.dirichlet(np.full(40, 0.3), rank).T
    H = (draw.random((rank, samples)) < 0.6) * draw.lognormal(6, 0.7, (rank, samples)) + 1
    mean = W @ H * (draw.gamma(size, 1 / size, (40, samples)) if size else 1)
    names = [f"m{i}" for i in range(40)]
    return pd.DataFrame(draw.poisson(mean), names), pd.DataFrame(W, names).add_prefix("S")


def recovery(truth, found):
    return np.asarray(p.basiscor(truth, found)).max(axis=1).min()


COUNTS, TRUTH = catalogue(3, size=10)


@pytest.fixture(scope="module")
def found():
    return p.nmfExtract(COUNTS, range(2, 5), **QUICK)


def test_overdispersed_counts_give_their_rank_signatures_and_size(found):
    assert (found.best, found.notes, p.algorithm(found)) == (3, [], "negbin")
    assert recovery(TRUTH, found) > 0.98
    assert found.stability.min() > 0.9 > found.stabilities[4].min()
    (size,) = {fit.parameters["size"] for fit in found.fit.values()}
    assert 5 < size < 20


@pytest.mark.parametrize(
    ("V", "method"), [(catalogue(4)[0], "poisson"), (planted(60, 40, 4, noise=0.1)[0], "hals")]
)
def test_the_method_suits_the_data(V, method):
    found = p.nmfExtract(V, range(3, 6), **QUICK)
    assert (found.best, p.algorithm(found)) == (4, method)


def test_components_come_by_their_share_with_h_in_the_units_of_v(found):
    np.testing.assert_allclose(found.W.sum(), 1)
    assert found.H.sum(axis=1).is_monotonic_decreasing
    assert found.H.sum().sum() == pytest.approx(COUNTS.sum().sum(), rel=0.05)
    np.testing.assert_allclose(p.project(found, COUNTS), found.H, atol=1e-3)
    assert p.deviance(found) == pytest.approx(p.deviance(found, COUNTS))
    lower, upper = found.spreads[3]
    assert np.corrcoef((lower + upper).ravel(), found.W.to_numpy().ravel())[0, 1] > 0.999


def test_a_penalised_fit_keeps_the_scale_that_its_penalty_needs():
    V = planted(40, 30, 2, noise=0.05)[0]
    found, fit = p.nmfExtract(V, 2, l2=0.5, **QUICK), p.nmf(V, 2, "hals", l2=0.5, seed=1)
    assert p.deviance(found) == pytest.approx(p.deviance(fit), rel=1e-3)


@pytest.mark.parametrize("scale", [1, 0.37], ids=["counts", "amounts"])
def test_one_hypermutated_sample_does_not_take_over(scale):
    V, truth = catalogue(3)
    noise = np.random.default_rng(0).gamma(20, 1 / 20, 40)
    V[0] = np.round(1e6 * truth.mean(axis=1) * noise)
    found = p.nmfExtract(V * scale, range(2, 5), **QUICK)
    assert found.best == 3
    assert recovery(truth, found) > 0.99
    assert found.H[0].sum() == pytest.approx(V[0].sum() * scale, rel=0.1)


@pytest.mark.parametrize("draw", ["poisson", "exponential"])
def test_no_structure_is_claimed_in_noise(draw):
    V = getattr(np.random.default_rng(0), draw)(20, (40, 50))
    with pytest.warns(p.NMFWarning, match="no structure"):
        assert p.nmfExtract(V, [2, 3], **QUICK).best == 1
    with pytest.warns(p.NMFWarning, match="no structure"):
        assert list(p.nmfExtract(V, 2, **QUICK).fit) == [2]


@pytest.mark.parametrize(("ranks", "advice"), [([1, 2], "higher"), ([3, 4], "lower")])
def test_a_best_rank_at_the_end_of_the_range_is_pointed_out(ranks, advice):
    with pytest.warns(p.NMFWarning, match=f"end of the range. Try {advice}"):
        assert advice in repr(p.nmfExtract(COUNTS, ranks, **QUICK))


def test_known_components_stay_beside_the_new_ones():
    found = p.nmfExtract(COUNTS, [1, 2, 3], known=TRUTH[["S1"]][::-1], **QUICK)
    assert (found.best, list(found.W)) == (2, [1, 2, "S1"])
    np.testing.assert_array_equal(found.W["S1"], TRUTH["S1"])
    assert recovery(TRUTH, found) > 0.98
    with pytest.warns(p.NMFWarning, match="known components alone"):
        assert list(p.nmfExtract(COUNTS, [1, 2], known=TRUTH, **QUICK).W) == list(TRUTH)


def test_neither_threads_nor_other_ranks_change_a_result(found):
    other = p.nmfExtract(COUNTS, 3, pbackend="seq", **QUICK)
    pd.testing.assert_frame_equal(other.H, found.H, check_exact=True)
    assert other.validation.test[3] == found.validation.test[3]


def test_pbackend_limits_the_threads_of_the_projections(monkeypatch):
    asked, pool = [], projection.ThreadPool
    monkeypatch.setattr(
        projection, "ThreadPool", lambda n, *more: asked.append(n) or pool(n, *more)
    )
    p.nmfExtract(COUNTS, 3, "poisson", nrun=2, repeats=1, seed=1, pbackend="seq")
    assert set(asked) == {1}


def test_sparse_counts_with_missing_cells_are_resampled_as_dense_ones():
    V = catalogue(2)[0].to_numpy(float) + np.eye(40, 50)
    V[::7, ::3] = np.nan
    sparse, dense = (p.nmfExtract(f(V), 2, na_rm=True, **QUICK) for f in (sp.csc_array, np.array))
    np.testing.assert_allclose(sparse.W, dense.W, atol=1e-4)


def test_an_anndata_gives_its_layer_and_its_chosen_genes(found):
    from anndata import AnnData

    counts = np.hstack([COUNTS.T, np.ones((50, 2))])
    adata = AnnData(np.log1p(counts), layers={"counts": counts})
    chosen = p.nmfExtract(adata, 3, layer="counts", mask_var=np.arange(42) < 40, **QUICK)
    p.annotate(adata, chosen)
    np.testing.assert_allclose(adata.obsm["X_nmf"], found.H.T, atol=1e-6)


def test_a_checkpoint_is_extended_and_refuses_another_call(found, tmp_path):
    p.nmfExtract(COUNTS, 3, checkpoint=tmp_path, **QUICK | {"nrun": 2})
    first = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*-run*.nmf")}
    resumed = p.nmfExtract(COUNTS, range(2, 5), checkpoint=tmp_path, **QUICK)
    pd.testing.assert_frame_equal(resumed.measures, found.measures)
    assert [path.stat().st_mtime_ns for path in first] == list(first.values()) != []
    with pytest.raises(p.NMFValueError, match="differs in the data"):
        p.nmfExtract(COUNTS + 1, 3, checkpoint=tmp_path, **QUICK)


def test_an_extraction_is_saved_whole(found, tmp_path):
    p.save(found, tmp_path / "found.nmf")
    loaded = p.load(tmp_path / "found.nmf")
    assert (repr(loaded), loaded._repr_html_()) == (repr(found), found._repr_html_())
    assert all(p.nmf_equal(loaded.fit[rank], fit) for rank, fit in found.fit.items())
    np.testing.assert_array_equal(loaded.spreads[4], found.spreads[4])


@pytest.mark.parametrize(
    "read", [p.basis, p.coef, p.fitted, p.predict, p.consensus, p.nbasis, p.profcor, p.sparseness]
)
def test_accessors_take_an_extraction_as_its_best_fit(found, read):
    np.testing.assert_array_equal(read(found), read(found.fit[3]))


def test_the_plots_show_the_errors_and_each_component(found):
    errors = p.plot(found, figure=Figure()).axes[0].lines[0]
    np.testing.assert_array_equal(errors.get_ydata(), found.measures["test"])
    panels = p.plot(found, "components", rank=2, figure=Figure()).axes
    heights = [axes.patches[0].get_data().values[::2] for axes in panels]
    np.testing.assert_array_equal(heights, found.fit[2].W.T)
    assert repr(p.coefmap(found, figure=Figure())) == "<Heatmap of 3 x 50>"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nrun": 1}, "nrun must"),
        ({"x": COUNTS * 0}, "all zero"),
        ({"x": -COUNTS}, "negative"),
        ({"method": ["hals", "lee"]}, "one method"),
        ({"method": "negbin", "x": COUNTS / 3}, "is for counts"),
        ({"known": TRUTH.to_numpy()[1:]}, "known has 39 rows for the 40"),
        ({"known": TRUTH * 0}, "none all zero"),
        ({"seed": p.rnmf(2, COUNTS)}, "seed must"),
        ({"maxiter": 3}, "maxIter"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmfExtract(**{"x": COUNTS, "ranks": [2, 3]} | arguments)


def test_an_extraction_can_start_a_fit(found):
    assert p.nmf_equal(*(p.nmf(COUNTS, start, maxIter=2) for start in (found, found.fit[3])))


def test_a_warning_comes_once_and_points_at_the_call():
    with pytest.warns(p.NMFWarning, match="all zero") as caught:
        p.nmfExtract(COUNTS * (np.arange(50) > 0), 3, **QUICK)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("ranks", [[200], [200, 201]])
def test_if_every_rank_fails_the_cause_is_named(ranks):
    with (
        pytest.warns(p.NMFWarning, match="nndsvd cannot start rank 20"),
        pytest.raises(p.NMFValueError, match="These ranks failed"),
    ):
        p.nmfExtract(COUNTS, ranks, "hals", seed="nndsvd", nrun=2, repeats=1)


@pytest.mark.parametrize("method", [None, "negbin", "hals"])
def test_the_amounts_of_counts_add_up_to_each_samples_total(method, tmp_path):
    V = COUNTS.copy()
    V[0] = np.random.default_rng(0).poisson(2000 * np.arange(40) % 7 * 500)  # like no other sample
    found = p.nmfExtract(V, 3, method, **QUICK)
    p.save(found, tmp_path / "found.nmf")
    for H in found.H, p.project(found, V), p.project(p.load(tmp_path / "found.nmf"), V):
        np.testing.assert_allclose(H.sum(), V.sum(), rtol=1e-6)


def test_the_scale_of_known_components_changes_nothing():
    shares, others = (
        p.nmfExtract(COUNTS, 1, known=TRUTH[["S0", "S1"]] * scale, **QUICK)
        for scale in (1, [100, 3])
    )
    np.testing.assert_allclose(others.W, shares.W, atol=1e-4)
    np.testing.assert_allclose(others.H, shares.H, rtol=1e-3, atol=0.1)


def test_runs_with_no_free_basis_are_not_warned_of_for_starting_alike():
    model = p.nmfModel(0, COUNTS, bterms=TRUTH)
    assert p.nrun(p.nmf(COUNTS, model, "hals", seed="nndsvd", nrun=2)) == 2


def test_signed_data_are_sent_to_a_call_that_takes_them():
    with pytest.raises(p.NMFValueError, match='method="semi"'):
        p.nmfExtract(COUNTS - 5, [2, 3])
