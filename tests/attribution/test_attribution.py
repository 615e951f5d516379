"""`nmfAttribute`, on simulated catalogues whose truth is known."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import gamma

import pynmfr as p
from pynmfr.attribution import samples
from pynmfr.cli.commands import main

_DRAW = np.random.default_rng(1)
# Peaked signatures, and flat ones that are hard to tell apart.
_SHAPES = np.vstack([_DRAW.dirichlet(np.full(96, spread), 20) for spread in (0.2, 3)])
KNOWN = pd.DataFrame(_SHAPES.T, [f"m{i}" for i in range(96)], [f"S{k}" for k in range(40)])
USED = ["S20", "S0", "S1", "S2", "S21", "S22"]


def simulate(count, seed, size=None, median=700, true=KNOWN):
    draw = np.random.default_rng(seed)
    H = pd.DataFrame(0.0, KNOWN.columns, [f"t{j}" for j in range(count)])
    present = draw.random((6, count)) < np.array([1, 1, 0.4, 0.4, 0.4, 0.4])[:, None]
    H.loc[USED] = present * draw.lognormal(np.log(median), 1, present.shape)
    mean = true @ H * (draw.gamma(size, 1 / size, (96, count)) if size else 1)
    return pd.DataFrame(draw.poisson(mean), KNOWN.index, H.columns), H


def f1(H, truth):
    ours, true = np.asarray(H) > 0, np.asarray(truth) > 0
    return 2 * (ours & true).sum() / (ours.sum() + true.sum())


V, TRUTH = simulate(12, 2)


@pytest.fixture(scope="module")
def found():
    return p.nmfAttribute(V, KNOWN, seed=1)


def assert_same(ours, theirs, **how):
    for name in "W", "H", "lower", "upper", "probability", "measures":
        pd.testing.assert_frame_equal(getattr(ours, name), getattr(theirs, name), **how)


@pytest.mark.parametrize("size", [None, 15])
def test_the_true_components_are_found_and_their_intervals_cover_the_truth(size):
    counts, truth = simulate(80, 3, size)
    result, present = p.nmfAttribute(counts, KNOWN, seed=1), truth.to_numpy() > 0
    assert f1(result.H, truth) > 0.93
    covered = ((result.lower <= truth) & (truth <= result.upper)).to_numpy()
    assert 0.9 < covered[present].mean() < 0.99
    assert covered[~present].mean() > 0.99
    assert 1 / result.measures["size"].median() == pytest.approx(1 / (size or np.inf), 0.25, 0.002)
    np.testing.assert_allclose(result.H.sum(), counts.sum())


def test_samples_of_few_counts_are_attributed_better_together_than_alone():
    counts, truth = simulate(40, 4, median=30)
    alone = pd.concat([p.nmfAttribute(counts[j], KNOWN, level=None).H for j in counts], axis=1)
    assert f1(p.nmfAttribute(counts, KNOWN, level=None).H, truth) > f1(alone, truth) + 0.1


def test_a_hypermutated_sample_keeps_its_own_component_and_gives_it_to_no_other():
    truth = TRUTH.copy()
    truth.loc["S9", "t0"] = 1e6
    counts = np.random.default_rng(5).poisson(KNOWN @ truth)
    H = p.nmfAttribute(counts, KNOWN, level=None).H
    np.testing.assert_allclose(H.loc["S9"], truth.loc["S9"], 0.01)
    assert f1(H, truth) > 0.93


def test_expected_counts_give_back_their_amounts_whatever_the_catalogues_scale():
    truth = 100 * TRUTH
    scaled = KNOWN * np.logspace(-200, 200, 40)
    pd.testing.assert_frame_equal(p.nmfAttribute(KNOWN @ truth, scaled, level=None).H, truth)


@pytest.mark.parametrize("level", [0.5, 0.99])
def test_one_component_has_the_interval_of_a_poisson_count(level):
    counts = np.random.default_rng(6).poisson(10, (1000, 20))
    result = p.nmfAttribute(counts, np.ones(1000), level=level, seed=1)
    for limit, tail in (result.lower, (1 - level) / 2), (result.upper, (1 + level) / 2):
        assert np.mean(limit - gamma.ppf(tail, counts.sum(axis=0))) == pytest.approx(0, abs=15)


def test_either_of_two_equal_components_may_hold_all_the_counts():
    twins = KNOWN.assign(twin=KNOWN["S0"])
    result = p.nmfAttribute((2000 * KNOWN["S0"]).round(), twins, seed=1)
    assert not result.lower.to_numpy().any()
    assert (result.upper.loc[["S0", "twin"]] > 1900).all(axis=None)


@pytest.mark.parametrize(("count", "error"), [(1, 0), (1, 0.02), (15, 0), (15, 0.02)])
def test_one_of_many_twins_gets_their_counts_and_none_is_sure(count, error):
    draw = np.random.default_rng(0)
    twins = KNOWN[["S0"]].to_numpy() * draw.lognormal(0, error, (96, 12))
    known = np.hstack([twins, KNOWN.iloc[:, 1:]])
    counts = draw.poisson(KNOWN[["S0", "S1", "S2", "S3"]] @ np.full((4, count), 500))
    result = p.nmfAttribute(counts, known, seed=1)
    np.testing.assert_allclose(result.H[:12].sum(axis=0), 500, 0.25)
    assert not result.lower[:12].any()


def nearly(seed, error=0.25):
    """Return the catalogue with errors that neighbouring features share, as in real ones."""
    draw = np.random.default_rng(seed)
    logs = draw.normal(size=(96, 40)) + draw.normal(size=(24, 40)).repeat(4, axis=0)
    true = KNOWN * np.exp(error * logs / 2**0.5)
    return true / true.sum()


@pytest.mark.parametrize(("count", "median"), [(20, 700), (200, 700), (20, 100_000)])
def test_a_catalogue_that_is_only_nearly_right_brings_a_note_and_few_false_calls(count, median):
    counts, truth = simulate(count, 8, median=median, true=nearly(1))
    with pytest.warns(p.NMFWarning) as caught:
        result = p.nmfAttribute(counts, KNOWN, seed=1)
    assert [str(one.message) for one in caught] == result.notes
    assert f"these {count} count as" in result.notes[0]
    assert result.notes[0] in repr(result)
    assert result.notes[0] in result._repr_html_()
    present = truth.to_numpy() > 0
    assert (result.H.to_numpy()[~present] > 0).mean() < 0.005
    assert not result.lower.to_numpy()[~present].any()
    assert ((result.lower <= truth) & (truth <= result.upper)).to_numpy()[present].mean() > 0.9
    assert f1(result.H, truth) > 0.85


def test_copies_of_a_sample_are_no_further_evidence():
    counts, truth = simulate(1, 9, size=10, median=5000)
    with pytest.warns(p.NMFWarning, match=r"these 50 count as 1\.\d independent"):
        result = p.nmfAttribute(np.tile(counts, 50), KNOWN.to_numpy(), seed=1)
    assert not result.lower[truth["t0"] == 0].any()


@pytest.mark.parametrize("median", [1.5, 30])
def test_probabilities_and_intervals_hold_for_few_counts(median):
    cohorts = [simulate(40, seed, median=median) for seed in range(4)]
    results = [p.nmfAttribute(counts, KNOWN, seed=1) for counts, _ in cohorts]
    truth = np.hstack([H for _, H in cohorts])
    chances, lower, upper = (
        np.hstack([getattr(one, name) for one in results])
        for name in ("probability", "lower", "upper")
    )
    assert not any(one.notes for one in results)
    is_counted = upper.any(axis=0)
    assert ((lower <= truth) & (truth <= upper))[(truth > 0) & is_counted].mean() > 0.9
    for low, high in (0.02, 0.2), (0.2, 0.8), (0.8, 1):
        chosen = (low < chances) & (chances <= high)
        assert (truth[chosen] > 0).mean() == pytest.approx(chances[chosen].mean(), abs=0.15)


def test_samples_with_a_component_that_the_catalogue_lacks_are_named_and_get_no_sure_call():
    with pytest.warns(p.NMFWarning, match="does not explain these samples") as caught:
        result = p.nmfAttribute(V, KNOWN.drop(columns="S1"), seed=1)
    share, marked = TRUTH.loc["S1"] / TRUTH.sum(), result.measures["unexplained"] == 1
    assert marked[share > 0.1].all()
    assert not marked[share == 0].any()
    assert all(repr(name) in str(caught[-1].message) for name in V.columns[marked])
    assert not result.lower.loc[:, marked].any(axis=None)
    assert result.probability.loc[~result.H.index.isin(USED)].max(axis=None) < 0.6


def test_a_lone_sample_that_fits_badly_is_named_too():
    with pytest.warns(p.NMFWarning, match="does not explain these samples.*'S1'"):
        p.nmfAttribute((5000 * KNOWN["S1"]).round(), KNOWN.drop(columns="S1"), level=None)


def test_a_required_component_needs_no_evidence_and_is_not_forced_in():
    faint, lacking = (KNOWN[["S20", "S21"]] @ [2000, amount] for amount in (40, 0))
    assert p.nmfAttribute(faint, KNOWN, level=None).H.loc["S21"].item() == 0
    found = p.nmfAttribute(faint, KNOWN, required="S21", level=None)
    assert found.H.loc["S21"].item() == pytest.approx(40)
    found = p.nmfAttribute(lacking, KNOWN, required=["S21", "S0"], seed=1)
    assert found.H.index[found.H[0] > 0].tolist() == ["S20"]
    assert found.lower.loc["S21"].item() == 0 < found.upper.loc["S21"].item()


@pytest.mark.parametrize(
    ("labels", "required"),
    [(range(1, 41), 22), (range(0, 80, 2), [42]), (range(1, 41), "22"), (KNOWN.columns, 21)],
)
def test_a_required_number_is_a_label_if_the_labels_are_numbers(labels, required):
    faint, known = KNOWN[["S20", "S21"]] @ [2000, 40], KNOWN.set_axis(labels, axis=1)
    found = p.nmfAttribute(faint, known, required=required, level=None)
    assert found.H.iloc[21].item() == pytest.approx(40)


def test_the_result_ignores_threads_storage_and_the_parts_that_are_drawn_at_once(
    found, monkeypatch
):
    assert_same(p.nmfAttribute(V, KNOWN, seed=1, options="-p"), found, check_exact=True)
    assert_same(p.nmfAttribute(V, KNOWN, seed=1, options="p2"), found, check_exact=True)
    monkeypatch.setattr(samples, "_CELLS_AT_ONCE", 500)
    sparse = p.Table("V", sp.csr_array(V.to_numpy()), V.index, V.columns)
    assert_same(p.nmfAttribute(sparse, KNOWN, seed=1), found)


def test_the_seed_moves_only_the_intervals(found):
    other, bare = p.nmfAttribute(V, KNOWN, seed=2), p.nmfAttribute(V, KNOWN, level=None)
    assert other.H.equals(found.H)
    assert bare.H.equals(found.H)
    assert not other.upper.equals(found.upper)
    assert (bare.lower, bare.upper) == (None, None)
    p.set_seed(1)
    assert_same(p.nmfAttribute(V, KNOWN), found)


def test_empty_samples_and_components_and_spare_rows_change_nothing(found):
    more = pd.concat([KNOWN, KNOWN[:5].add_prefix("spare ", axis=0)])[::-1].assign(blank=0)
    result = p.nmfAttribute(V.assign(empty=0), more, absent="missing", seed=1)
    for name in "H", "upper":
        expected = getattr(found, name).assign(empty=0.0).reindex(more.columns, fill_value=0)
        pd.testing.assert_frame_equal(getattr(result, name), expected)
    assert repr(p.nmfAttribute(V * 0, KNOWN, level=None)).endswith("to 0 of 40 components>")


def test_counts_that_no_component_has_are_left_out():
    H = p.nmfAttribute([[300], [0], [9]], [[1, 0], [0, 1], [0, 0]]).H
    assert isinstance(H, np.ndarray)
    np.testing.assert_allclose(H, [[300], [0]])


def test_a_few_counts_give_no_amount_that_is_mere_rounding():
    counts, _ = simulate(30, 7, median=0.5)
    H = p.nmfAttribute(counts, KNOWN, level=None).H.to_numpy()
    assert H[H > 0].min() > 1e-6
    np.testing.assert_allclose(H.sum(axis=0), counts.sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"V": V / V.sum()}, "proportions or percentages"),
        ({"V": 100 * V / V.sum()}, "proportions or percentages"),
        ({"V": V.assign(t3=np.nan)}, "missing value .* row 'm0', column 't3'"),
        ({"V": V * 10**12}, "the most is 1e\\+12"),
        ({"V": V.iloc[:, :0]}, "V is empty"),
        ({"catalogue": -KNOWN}, "catalogue has a negative value"),
        ({"catalogue": KNOWN[1:]}, "it lacks 'm0'"),
        ({"catalogue": KNOWN.T}, "'S0' where they have 'm0'.*transposed"),
        ({"catalogue": KNOWN.T.to_numpy()}, "40 rows for the 96 features"),
        ({"V": V[2:]}, "lacks 2 of the catalogue's features: 'm0', 'm1'. Pass absent="),
        ({"absent": "unknown"}, "Unknown absent"),
        ({"catalogue": KNOWN * 0}, "zero at every feature"),
        ({"catalogue": np.ones((96, 1001))}, "the most is 1000"),
        ({"required": ["S1", "SBS5"]}, "no component named 'SBS5'"),
        ({"level": 95}, "level"),
        ({"seed": "nndsvd"}, "seed"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(p.NMFError, match=message):
        p.nmfAttribute(**{"V": V, "catalogue": KNOWN} | arguments)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_features_that_the_counts_lack_are_zeros_or_are_left_out_as_asked(layout):
    whole, _ = simulate(2, 4, median=10)
    seen = whole[whole.any(axis=1)][::-1]
    assert len(seen) < 70
    given = p.Table("V", layout(seen.to_numpy()), seen.index, seen.columns)
    zero, missing = (p.nmfAttribute(given, KNOWN, absent=a, seed=1) for a in ("zero", "missing"))
    assert_same(zero, p.nmfAttribute(whole, KNOWN, seed=1))
    assert_same(missing, p.nmfAttribute(seen, KNOWN.loc[seen.index], seed=1))


def test_a_result_is_saved_whole_and_shown_with_its_labels_as_text(found, tmp_path):
    p.save(found, tmp_path / "found.nmf")
    assert_same(loaded := p.load(tmp_path / "found.nmf"), found, check_exact=True)
    assert loaded.notes == []
    assert repr(loaded).startswith("<Attribution of 12 samples to 6 of 40 components, with 95%")
    assert "&lt;b&gt;S0" in p.nmfAttribute(V, KNOWN.add_prefix("<b>"), level=None)._repr_html_()


def test_the_command_shows_a_note_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    V.to_csv("V.csv")
    KNOWN.drop(columns="S1").to_csv("known.csv")
    command = ["attribute", "V.csv", "--catalogue", "known.csv", "--out", "out", "--no-plots"]
    with warnings.catch_warnings(action="always"):
        assert main([*command, "--no-intervals"]) == 0
    assert "".join(capsys.readouterr()).count("does not explain these samples") == 1
    assert p.load("out/attribution.nmf").notes


def test_the_command_writes_what_the_call_gives(found, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    V.T.to_csv("V.csv")
    KNOWN[::-1].to_csv("known.tsv", sep="\t")
    command = ["attribute", "V.csv", "--catalogue", "known.tsv", "--transpose", "--out", "out"]
    command.append("--no-plots")
    assert main([*command, "--seed", "1", "--cores", "1"]) == 0
    assert repr(found) in capsys.readouterr().out
    for name in "H", "lower", "upper", "probability", "measures", "components":
        np.testing.assert_allclose(p.read_matrix(f"out/{name}.csv"), getattr(found, name), 1e-6)
    assert main(command) == 2
    assert main([*command, "--force", "--no-intervals", "--required", "S30"]) == 0
    assert p.load("out/attribution.nmf").H.loc["S30"].any()
    assert p.load("out/attribution.nmf").upper is None
    assert not (tmp_path / "out/upper.csv").exists()
