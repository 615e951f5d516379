"""Extraction fits each run to its own samples: its limits, its cost, and files on disk."""

import numpy as np
import pytest
import scipy.sparse as sp

import pynmfr as p
from pynmfr.ranks import samples
from tests.matrices import worst_match

pytestmark = pytest.mark.filterwarnings("ignore:No rank is clearly best", "ignore:The best rank")


def sources(seed, count=120, noise=0.3):
    """Each source has features of its own, and is absent from some samples, so W is unique."""
    draw = np.random.default_rng(seed)
    W = np.vstack([np.eye(3).repeat(2, axis=0), draw.uniform(0.2, 1, (18, 3))])
    H = draw.gamma(2, 2, (3, count)) * (draw.random((3, count)) < 0.6) + 1e-3
    return (W @ H) * draw.gamma(noise**-2, noise**2, (24, count)), W / W.sum(axis=0)


def in_order_of(W, found):
    return np.argmax(W.T @ (found.W / np.linalg.norm(found.W, axis=0)), axis=1)


def test_the_limits_of_w_cover_most_of_the_truth_and_narrow_with_more_samples():
    covered, widths = [], []
    for seed, count in enumerate([120] * 6 + [1200]):
        V, W = sources(seed, count, noise=0.1)
        found = p.nmfExtract(V, 3, seed=1, repeats=1)
        lower, upper = (limit[6:, in_order_of(W, found)] for limit in (found.lower, found.upper))
        covered.append(((lower <= W[6:]) & (W[6:] <= upper)).mean())
        widths.append((upper - lower).mean())
    assert np.mean(covered[:-1]) > 0.8
    assert widths[-1] < 0.5 * np.mean(widths[:-1])


def test_a_component_that_only_the_draw_of_the_samples_decides_is_not_firm():
    V = sources(1, noise=0.1)[0]
    found = p.nmfExtract(V, [3, 7], seed=1, repeats=1)
    assert found.stabilities[3].min() > 0.8 > found.stabilities[7].min()


@pytest.fixture
def small_subsets(monkeypatch):
    monkeypatch.setattr(samples, "_SUBSET_SCALE", 15)


@pytest.mark.usefixtures("small_subsets")
def test_runs_on_few_of_the_samples_find_the_components_and_every_sample_is_fitted():
    V, W = sources(2, 1000, noise=0.1)
    found = p.nmfExtract(sp.csc_array(V), 3, nrun=6, seed=1, callback=lambda run: run.shape[1])
    assert set(found.best_fit.callback) == {150}
    assert worst_match(W, found.W) > 0.99
    np.testing.assert_allclose(found.H, p.project(found, V), atol=1e-6)


@pytest.mark.usefixtures("small_subsets")
def test_threads_and_a_checkpoint_leave_the_result_as_it_is(tmp_path):
    V = sources(3, 400)[0]
    alone = p.nmfExtract(V, [2, 3], nrun=4, seed=1, pbackend="seq")
    p.nmfExtract(V, [3], nrun=2, seed=1, checkpoint=tmp_path)
    resumed = p.nmfExtract(V, [2, 3], nrun=4, seed=1, pbackend=3, checkpoint=tmp_path)
    for part in "W", "H", "lower":
        np.testing.assert_array_equal(getattr(resumed, part), getattr(alone, part))


@pytest.mark.usefixtures("small_subsets")
def test_a_backed_file_is_never_read_whole(tmp_path, monkeypatch):
    anndata = pytest.importorskip("anndata")
    V = sp.csc_array(sources(4, 400)[0])
    anndata.AnnData(V.T).write_h5ad(tmp_path / "V.h5ad")
    expected = p.nmfExtract(V, 3, nrun=4, seed=1)
    monkeypatch.setattr("pynmfr.data.stored.MOST_BYTES_HELD", 0)
    monkeypatch.setattr("pynmfr.data.stored.Stored.whole", None)
    found = p.nmfExtract(p.read_matrix(tmp_path / "V.h5ad", backed=True), 3, nrun=4, seed=1)
    np.testing.assert_allclose(found.W, expected.W, atol=1e-6)


def test_an_extraction_that_will_not_fit_is_refused_before_any_run(monkeypatch):
    V = sources(5, 2000)[0]
    monkeypatch.setattr("pynmfr.ranks.trials.Trials.fits", None)
    monkeypatch.setattr("pynmfr.common.memory.free_memory", lambda: 0)
    with pytest.raises(p.NMFValueError, match="Extracting 19 ranks from 2,000 samples"):
        p.nmfExtract(V, range(2, 21), nrun=5000)
