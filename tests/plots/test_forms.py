"""The forms that R's help pages, demos and heatmaps vignette give to the arguments of plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import pynmfr as p
from pynmfr.data.table import Table
from pynmfr.plots.colours import colour, palette
from tests.matrices import GROUPS, LABELLED, X
from tests.r_reference.harness import recorded


@pytest.fixture(scope="module")
def runs():
    return p.nmf(LABELLED, 3, nrun=4, seed=1, options="t")


def drawn(function, *positional, **arguments):
    return function(*positional, **arguments, figure=Figure())


def part(heatmap, label):
    return next(axes for axes in heatmap.figure.axes if axes.get_label() == label)


def words(texts):
    return [text.get_text() for text in texts]


def test_colours_have_rs_names_and_numbers():
    in_r = recorded("plot_facts")
    assert len(in_r["colours"]) > 657
    assert {name: to_hex(colour(name)).upper() for name in in_r["colours"]} == in_r["colours"]
    assert colour(2) == colour("2")


def test_a_palette_of_one_name_or_number_ends_as_rs_does():
    for spec, ends in recorded("plot_facts")["palettes"]:
        np.testing.assert_allclose(palette(spec)[[0, -1]], list(map(colour, ends)), atol=1 / 255)


def test_tracks_stack_from_the_outside_in_the_order_of_the_legend(runs):
    heatmap = drawn(p.consensusmap, runs, annCol={"group": GROUPS, "dose": np.arange(8.0)})
    expected, tracks = (
        ["group", "dose", "basis", "consensus", "silhouette"],
        part(heatmap, "tracks"),
    )
    assert tracks.yaxis_inverted()
    assert words(tracks.get_yticklabels()) == expected
    assert [word for word in words(part(heatmap, "legend").texts) if word in expected] == expected


def test_a_table_gives_its_annotations_as_tracks():
    genes = pd.DataFrame({"size": X[:, 0]}, LABELLED.index)
    samples = pd.DataFrame({"group": list(GROUPS)}, LABELLED.columns)
    table = Table("x", X, *LABELLED.axes, genes, samples)
    heatmap = drawn(p.aheatmap, table, annRow=table, annCol=table)
    assert list(heatmap.rows.tracks["size"]) == list(X[heatmap.rowInd[::-1], 0])
    assert list(heatmap.columns.tracks) == ["group"]


def test_a_computed_track_can_be_placed_and_renamed_and_shows_once(runs):
    heatmap = drawn(
        p.coefmap, runs, annRow={"Metagene": ":basis"}, annCol=[":basis", {"Class": GROUPS}, GROUPS]
    )
    assert list(heatmap.rows.tracks) == ["Metagene"]
    assert list(heatmap.columns.tracks) == ["Metagene", "Class", "X3", "consensus"]
    expected = p.predict(runs).astype(str).iloc[heatmap.colInd]
    assert list(heatmap.columns.tracks["Metagene"]) == list(expected)
    heatmap = drawn(p.basismap, runs, annRow=[X[:, 0], X[:, 1]], tracks={"Metagene": ":basis"})
    assert (list(heatmap.rows.tracks), heatmap.columns.tracks) == (["X1", "X2", "Metagene"], {})


def test_no_track_is_lost_to_another_of_its_name(runs):
    heatmap = drawn(p.coefmap, runs, annCol=[{"X2": GROUPS}, GROUPS, {"consensus": GROUPS}])
    assert list(heatmap.columns.tracks) == ["X2", "X2.1", "consensus", "basis", "consensus.1"]


@pytest.mark.parametrize("given", [{"tracks": "consensus"}, {"annRow": ":silhouette"}])
def test_a_track_that_cannot_be_computed_is_named(runs, given):
    with pytest.warns(p.NMFWarning, match="have no (consensus|silhouette) track"):
        drawn(p.coefmap, p.minfit(runs), **given)


def test_an_annotation_can_mark_items_by_name_or_cover_only_the_first():
    marked = drawn(p.aheatmap, LABELLED, Rowv=None, annRow=["g5", "g2", "other"]).rows.tracks["X1"]
    assert np.flatnonzero(marked.notna()).tolist() == [1, 4]
    with pytest.warns(p.NMFWarning, match="left blank"):
        short = drawn(p.aheatmap, X, Colv=None, annCol=["alpha", "beta"]).columns.tracks["X1"]
    assert short.dropna().to_dict() == {0: "alpha", 1: "beta"}


def test_a_matrix_has_a_track_in_each_column_and_many_integers_are_continuous():
    ages = np.column_stack([np.arange(30), np.arange(30) % 2])
    tracks = drawn(p.aheatmap, np.eye(30), annCol=ages).columns.tracks
    assert {name: str(v.dtype) for name, v in tracks.items()} == {"V1": "float64", "V2": "category"}


def test_a_track_can_borrow_the_colours_of_another():
    given = {"annCol": {"a": GROUPS, "b": GROUPS}, "annColors": {"a": [2, "gold3"], "b": "$a"}}
    first, second = part(drawn(p.aheatmap, X, Colv=None, **given), "tracks").images[0].get_array()
    assert [to_hex(shade / 255) for shade in second[[0, -1]]] == ["#df536b", "#cdad00"]
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("labCol", "first"),
    [("sample ", ["sample 1"]), (1, ["1"]), ("/^(.)/", ["s"]), ("/x(.)/", ["s1"]), (None, [])],
)
def test_labels_can_be_a_prefix_numbers_or_a_pattern(labCol, first):
    assert drawn(p.aheatmap, LABELLED, Colv=None, labCol=labCol).columns.labels[:1] == first


def test_names_that_a_subset_lacks_are_left_out_with_a_warning():
    with pytest.warns(p.NMFWarning, match="no row named 'TP53'"):
        heatmap = drawn(p.aheatmap, LABELLED, Rowv=None, subsetRow=["g7", "TP53", "g2"])
    assert heatmap.rows.labels == ["g2", "g7"]


@pytest.mark.parametrize("subset", [None, range(2, 9)])
def test_distances_given_as_rowv_are_the_ones_clustered(subset):
    """R takes them, but clusters on its default distance."""
    given, named = (
        drawn(p.aheatmap, X, Rowv=Rowv, subsetRow=subset).Rowv
        for Rowv in (pdist(X, "cityblock"), "manhattan")
    )
    np.testing.assert_array_equal(given.linkage, named.linkage)


def test_info_names_the_clustering_or_the_fit(runs):
    notes = words(drawn(p.aheatmap, X, Colv=["cor", "ave"], info=True).figure.texts)
    assert "rows: euclidean / complete - cols: pearson / average" in notes
    notes = " ".join(words(drawn(p.consensusmap, runs, info=True).figure.texts)).split()
    assert "NMF model: 'NMFstd', algorithm: 'brunet', basis: 3, nrun: 4" in " ".join(notes)


def test_a_layout_can_be_a_matrix_in_which_a_panel_spans_cells(runs):
    maps = drawn(p.consensusmap, [runs] * 3, [[2, 1], [3, 1]], labRow=None, labCol=None)
    tall, upper, lower = (a.get_position() for a in maps.figure.axes if a.get_label() == "cells")
    assert tall.x0 > upper.x1
    assert tall.height > upper.height + lower.height
    assert upper.y0 > lower.y1


@pytest.mark.parametrize("samples", [5, 38, 200])
def test_a_colour_bar_of_z_scores_has_ticks_of_both_signs(samples):
    for sign in 1, -1:
        skewed = sign * np.exp(np.linspace(-8, 2, samples) * [[1], [3]])
        heatmap = drawn(p.aheatmap, skewed, scale="row", labCol=None)
        ticks = list(map(float, words(part(heatmap, "legend").texts)))
        assert min(ticks) < 0 < max(ticks)


@pytest.mark.parametrize("size", [{}, {"width": 7, "height": 7}, {"width": 5, "height": 4}])
def test_a_heatmap_of_sixty_genes_shows_every_name(size, tmp_path):
    golub = p.esGolub()[:60, :]
    with p.pdf(tmp_path / "map.pdf"):
        heatmap = p.aheatmap(golub, annCol=golub.pData[["Cell"]], **size)
    assert sorted(words(part(heatmap, "cells").get_yticklabels())) == sorted(golub.exprs.index)


def test_the_silhouette_track_spreads_light_colours_over_its_range():
    runs = p.nmf(p.esGolub()[:200, :], 3, nrun=8, seed=1)
    shades = part(drawn(p.consensusmap, runs), "tracks").images[0].get_array()[-1, :, :3]
    assert shades.max(axis=1).min() > 128
    assert np.ptp(shades, axis=0).max() > 128


@pytest.mark.parametrize("ranks", [range(2, 9), range(2, 26), [2, 3, 5, 10, 20]])
def test_a_survey_labels_every_rank_without_overlap(ranks, tmp_path):
    survey = p.nmf(p.rmatrix(30, 26), ranks, nrun=2, maxIter=2, seed=1)
    figure = p.plot(survey, "cophenetic", filename=tmp_path / "survey.svg")
    figure.draw_without_rendering()
    labels = figure.axes[0].get_xticklabels()
    assert (figure.axes[0].get_title(), len(figure.axes)) == ("cophenetic", 2)
    assert words(labels) == list(map(str, ranks))
    boxes = [label.get_window_extent() for label in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("function", [p.plot, p.profplot])
def test_lines_take_rs_graphical_parameters(runs, function):
    given = {"col": ["steelblue4", 2], "lty": 2, "lwd": 2, "pch": 2, "type": "b", "log": "y"}
    axes = drawn(function, runs, ylim=(0.1, 50), las=2, **given).axes[0]
    line = axes.lines[0]
    assert to_hex(line.get_color()) == "#36648b"
    assert (line.get_linestyle(), line.get_marker(), line.get_markerfacecolor()) == (
        "--",
        "^",
        "none",
    )
    assert (axes.get_yscale(), axes.get_ylim()) == ("log", (0.1, 50))
    assert axes.get_xticklabels()[0].get_rotation() == 90
    assert line.get_linewidth() == 2 * drawn(function, runs).axes[0].lines[0].get_linewidth()


def test_the_legend_of_profiles_goes_where_it_is_told(runs):
    for place, corner in ("topleft", (0, 1)), ("bottomr", (1, 0)):
        axes = drawn(p.profplot, runs, legend=place).axes[0]
        box = axes.get_legend().get_window_extent().transformed(axes.transAxes.inverted())
        np.testing.assert_allclose(box.get_points().mean(axis=0), corner, atol=0.15)
        assert 0 < box.x0 < box.x1 < 1


def test_profiles_scaled_by_true_sum_to_one_and_integers_that_repeat_are_sorted(runs):
    axes = drawn(p.profplot, runs, scale=True, Colv=[2, 1, 2, 1, 2, 1, 2, 1]).axes[0]
    np.testing.assert_allclose(sum(line.get_ydata() for line in axes.lines), 1)
    assert words(axes.get_xticklabels()) == ["s2", "s4", "s6", "s8", "s1", "s3", "s5", "s7"]


def test_plot_draws_a_tree_and_a_consensus(runs):
    tree = p.consensushc(runs)
    axes = drawn(p.plot, tree, hang=-1).axes[0]
    assert words(axes.get_xticklabels()) == list(LABELLED.columns[tree.order])
    assert "Consensus matrix" in words(drawn(p.plot, p.consensus(runs)).texts)


def test_metaheatmap_draws_several_runs_and_names_its_replacements_otherwise(runs):
    np.testing.assert_array_equal(
        drawn(p.metaHeatmap, runs).values, drawn(p.consensusmap, runs).values
    )
    with pytest.raises(p.NMFTypeError, match="coefmap or basismap"):
        p.metaHeatmap(p.minfit(runs))


@pytest.mark.parametrize("given", [{"what": "rss"}, {"do_n_k": False}, {"mgp": (3, 1, 0)}])
def test_an_argument_that_a_plot_cannot_use_is_refused(runs, given):
    with pytest.raises(p.NMFTypeError, match=f"takes no '{next(iter(given))}'"):
        drawn(p.plot, runs, **given)


def test_paired_profiles_come_with_the_lines_and_correlations_of_r():
    p.set_seed(1)
    x = p.rmatrix(2, 9)
    figure = drawn(p.profplot, x, x + p.rmatrix(2, 9))
    in_r = {
        1: [0.755288423, 0.623993639, 0.504246099, 0.166286686, 0.254264128, 0.333018294],
        2: [0.472492075, 0.884039915, 0.797206315, 0.0100773793, 0.635537909, 0.257314111],
        "global": [0.596942506, 0.784130293, 0.660369149, 0.00285567523, 0.436087413, 0.283586613],
    }
    assert list(figure.correlations) == ["intercept", "alpha", "rho", "p.value", "Rsq", "confint"]
    np.testing.assert_allclose(figure.correlations.loc[list(in_r)], list(in_r.values()), 1e-8)
    assert figure.axes[0].get_title() == "1\nslope = 0.62, r = 0.50\nR² = 0.25 ± 0.33"


def test_paired_profiles_of_different_scales_each_fill_their_axis():
    axes = drawn(p.profplot, [[1, 2, 4]], [[1e5, 3e5, 2e5]]).axes[0]
    assert axes.get_xlim()[1] < 5
    assert axes.get_ylim()[0] > 5e4
