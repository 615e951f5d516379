"""The scripts in scripts/examples. Expected values are R's, or the truth of a simulation."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pynmfr as p

EXAMPLES = Path(__file__).parents[1] / "scripts" / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run an example in an empty folder, and return its variables."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    yield lambda name: SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))
    plt.close("all")


def assert_close(ours, in_r):
    np.testing.assert_allclose(ours, in_r, rtol=0, atol=1e-9)


def test_every_example_is_run():
    tested = {name.partition("_example_")[0] for name in globals()}
    assert {f"test_the_{path.stem}" for path in EXAMPLES.glob("*.py")} <= tested


def test_the_golub_example_gives_the_deviance_of_r(run):
    assert p.deviance(run("golub").fit) == pytest.approx(13806735.824879, rel=1e-12)


def test_the_subtypes_example_gives_the_rank_clusters_and_markers_of_r(run):
    found = run("subtypes")
    assert_close(found.stability, [0.975862130883, 0.997247553331, 0.986641157602, 0.979172146424])
    assert_close(
        found.shuffled.measures["evar"],
        [0.392204778326, 0.419190554085, 0.445357510639, 0.472026177545],
    )
    assert found.rank == 3
    assert found.samples.to_numpy().tolist() == [[0, 0, 10], [18, 0, 1], [1, 8, 0]]
    assert found.markers.to_dict("list") == {
        1: ["M11147_at", "Y00433_at", "M69043_at"],
        2: ["X00274_at", "X57351_s_at", "M25079_s_at"],
        3: ["X00437_s_at", "M25079_s_at", "M12886_at"],
    }
    assert len(re.findall(rb"/Type /Page\b", Path("subtypes.pdf").read_bytes())) == 4


def test_the_imputation_example_ranks_the_methods_and_fills_cells_as_r_does(run):
    found = run("imputation")
    assert list(found.ranking["niter"].items()) == [
        ("offset", 1700),
        ("lee", 1110),
        ("brunet", 1840),
        ("nsNMF", 1820),
    ]
    assert_close(
        found.ranking["evar"], [0.975668185814, 0.974800702345, 0.974751640852, 0.974490822512]
    )
    assert_close(found.ranking["purity"], np.array([29, 27, 27, 27]) / 38)
    assert_close(found.errors[["mean of the gene", "ls-nmf"]], [1.33421748968, 1.26397160298])
    # With weights of 0 and 1, both ways minimise the same loss, though neither to the end.
    assert found.errors["na_rm"] == pytest.approx(1.26397160298, rel=0.01)
    assert found.errors.idxmax() == "holes as zeros"
    held_out = found.validation.measures["test"]
    assert held_out.iloc[0] > held_out.iloc[2] > held_out.min()


def test_the_deconvolution_example_recovers_the_true_shares(run):
    found = run("deconvolution")
    assert list(found.shares.index) == ["B", "T", "NK"]
    assert p.niter(found.fit) == 420
    assert_close(
        found.shares,
        [
            [0.8232567728548, 0, 0.0864031588086],
            [0.0893103270962, 0.498585971459, 0.1931339245142],
            [0.0874329000491, 0.501414028541, 0.7204629166772],
        ],
    )
    np.testing.assert_allclose(found.shares, found.truth, atol=0.03)


def test_the_unmixing_example_recovers_the_true_spectra_and_maps(run):
    found = run("unmixing")
    assert found.angles["least volume"].max() < 1
    assert found.angles["plain"].max() > 5
    light = found.spectra.sum().to_numpy()[:, None] * found.shares
    assert np.abs(found.found - light / light.sum(axis=0)).mean(axis=None) < 0.02


def test_the_topics_example_recovers_the_true_topics(run):
    found = run("topics")
    assert sorted(map(sorted, found.leading["words"])) == sorted(
        sorted(words.split()) for words in found.TOPICS.values()
    )
    assert (found.agreement > 0.95).all()


def test_the_apportionment_example_recovers_the_sources_and_their_later_contributions(run):
    found = run("apportionment")
    assert (found.V < 0).any(axis=None)
    assert found.is_below.any(axis=None)
    assert found.found.best == 4
    # At the true rank Q is near a chi-squared of 3536 degrees of freedom, which deviates by 2.4%.
    ratio = found.Q / found.expected
    assert ratio[4] == pytest.approx(1, abs=0.1)
    assert ratio[3] > 2
    np.testing.assert_allclose(found.shares[found.profiles.columns], found.true_shares, atol=0.05)
    assert (found.mass.corrwith(found.true_mass, axis=1) > 0.98).all()
    totals = found.mass.sum(axis=1) / found.true_mass.sum(axis=1)
    np.testing.assert_allclose(totals[["coal", "traffic", "soil"]], 1, atol=0.1)


def test_the_migration_example_gives_the_results_of_its_r_script(run):
    found = run("migration")
    assert found.table.to_numpy().tolist() == [[1, 10], [17, 1], [9, 0]]
    assert found.markers == ["Y00787_s_at", "X17042_at"]
    assert_close([p.deviance(found.res) / 1140949.57045, p.cophcor(found.res)], [1, 1])


def test_the_signatures_example_finds_and_attributes_the_true_signatures(run):
    found = run("signatures")
    assert found.found.best == 4
    assert sorted(found.matches.query("cosine > 0.95")["match"]) == ["S1", "S2", "S3"]
    assert np.corrcoef(found.new, found.signatures["S4"])[0, 1] > 0.95
    assert set(found.activities.components.index) == set(found.actual.index)
    present = found.activities.H.loc[found.actual.index] > 0
    assert (present == (found.actual > 0)).to_numpy().mean() > 0.98


def test_the_programs_example_recovers_the_cell_types_and_the_cell_cycle(run):
    found = run("programs")
    assert found.found.best == 4
    marked = [set(found.groups[np.argsort(scores)[-25:]]) for scores in found.scores.to_numpy().T]
    assert sorted(map(list, marked)) == [["B"], ["NK"], ["T"], ["cycle"]]
    assert np.corrcoef(found.usage[:, found.cycle], found.obs["cycling"])[0, 1] > 0.95
