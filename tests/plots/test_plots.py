import itertools
import re
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import pynmfr as p
from tests.matrices import GROUPS, LABELLED, X

AWKWARD = [
    "$\\frac{a$",
    "ген",
    "_hidden",
    "a name that goes on " * 9,
    "$5 and $6",
    "<b>&",
    "x",
    "y",
]


@pytest.fixture(scope="module")
def survey():
    return p.nmf(LABELLED.set_axis(AWKWARD, axis=1), [1, 2, 3], nrun=4, seed=1, options="t")


def every_plot(survey):
    runs, notes = survey.fit[3], {"$g$": [*AWKWARD[:7], None], "dose": [np.nan, *range(7)]}
    return {
        "survey": lambda **k: p.plot(survey, survey, xname="$a", **k),
        "track": lambda **k: p.plot(runs, **k),
        "tracks": lambda **k: p.plot({"_one$": runs, "$two$": survey.fit[2]}, **k),
        "silhouette": lambda **k: p.plot(p.silhouette(runs), **k),
        "validation": lambda **k: p.plot(p.nmfCrossValidate(X, [1, 2], seed=1), **k),
        "profiles": lambda **k: p.profplot(runs, Colv=GROUPS, **k),
        "pairs": lambda **k: p.profplot(runs, runs, **k),
        "heatmap": lambda **k: p.aheatmap(
            runs.H, annCol=notes, txt=runs.H.round(1), main="$x^$", **k
        ),
        "basis": lambda **k: p.basismap(survey.fit[1], info=True, **k),
        "coef": lambda **k: p.coefmap(runs, annCol=notes, **k),
        "consensus": lambda **k: p.consensusmap(runs, annCol=notes, **k),
        "ranks": lambda **k: p.consensusmap(survey, annCol=notes, labRow=None, labCol=None, **k),
    }


NAMES = [
    "survey",
    "track",
    "tracks",
    "silhouette",
    "validation",
    "profiles",
    "pairs",
    "heatmap",
    "basis",
    "coef",
    "consensus",
    "ranks",
]


def drawn_text(figure, monkeypatch):
    """Return each text that is really drawn, with its box."""
    boxes, draw = {}, Text.draw

    def spy(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer)

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    monkeypatch.setattr(Text, "draw", spy)
    canvas.draw()
    return boxes


def assert_legible(boxes, frame):
    for text, box in boxes.items():
        assert frame.padded(1).count_contains(box.corners()) == 4, f"{text} is clipped"
    for (a, first), (b, second) in itertools.combinations(boxes.items(), 2):
        assert not first.padded(-1).overlaps(second.padded(-1)), f"{a} overlaps {b}"


@pytest.mark.parametrize("name", NAMES)
def test_no_text_is_clipped_or_overlaps_and_a_pdf_has_one_page(survey, name, tmp_path, monkeypatch):
    settings = mpl.rcParams.copy()
    figure = every_plot(survey)[name](filename=tmp_path / "plot.pdf").figure
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "plot.pdf").read_bytes())) == 1
    assert list(tmp_path.iterdir()) == [tmp_path / "plot.pdf"]
    assert dict.items(mpl.rcParams) == dict.items(settings)
    assert_legible(drawn_text(figure, monkeypatch), figure.bbox)


@pytest.mark.parametrize("name", NAMES)
def test_a_plot_stays_inside_the_callers_subfigure(survey, name, monkeypatch):
    figure = Figure((22, 7), layout="constrained")
    other, own = figure.subfigures(1, 2)
    every_plot(survey)[name](figure=own)
    assert not other.axes
    assert_legible(drawn_text(figure, monkeypatch), own.bbox)


def test_a_large_consensus_map_of_high_rank_is_legible_and_small(tmp_path, monkeypatch):
    runs = p.nmf(p.syntheticNMF(60, 12, 2000), 12, nrun=3, maxIter=30)
    figure = p.consensusmap(runs, filename=tmp_path / "map.pdf").figure
    assert (tmp_path / "map.pdf").stat().st_size < 3e6
    assert_legible(drawn_text(figure, monkeypatch), figure.bbox)


def test_saving_a_plot_needs_no_display_and_never_loads_pyplot(tmp_path):
    code = (
        "import sys, pynmfr as p; x = p.nmf(p.rmatrix(9, 6), [2, 3], nrun=2)\n"
        "p.plot(x, filename='a.png'); p.consensusmap(x, filename='b.svg')\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "b.svg"]


def colours_of(heatmap, label):
    axes = next(axes for axes in heatmap.figure.axes if axes.get_label() == label)
    return np.asarray(axes.collections[0].get_array())


def test_cells_and_tracks_are_drawn_in_the_order_reported():
    heatmap = p.aheatmap(
        X,
        ["black", "white"],
        breaks=[0, 3, 9],
        annCol={"g": GROUPS},
        annColors={"g": {"a": "red", "b": "blue"}},
        figure=Figure(),
    )
    shown = X[heatmap.rowInd[::-1]][:, heatmap.colInd]
    np.testing.assert_array_equal(colours_of(heatmap, "cells")[..., 0], shown > 3)
    np.testing.assert_array_equal(
        colours_of(heatmap, "tracks")[0, :, 0], (GROUPS == "a")[heatmap.colInd]
    )


def test_a_palette_can_be_reversed_and_given_its_steps():
    ramp = np.arange(100.0)[None]
    forward, backward = (
        colours_of(p.aheatmap(ramp, spec, Colv=None, figure=Figure()), "cells")[0]
        for spec in ("YlOrRd:5", "-YlOrRd:5")
    )
    assert len(np.unique(forward, axis=0)) == 5
    np.testing.assert_array_equal(forward, backward[::-1])
    np.testing.assert_allclose(forward[0], mpl.colormaps["YlOrRd"](0.0), atol=0.003)


def test_no_two_levels_of_any_tracks_look_alike():
    tracks = {name: list(range(12)) for name in "ab"}
    shown = colours_of(p.aheatmap(np.eye(12), annCol=tracks, figure=Figure()), "tracks")[..., :3]
    gaps = [np.linalg.norm(a - b) for a, b in itertools.combinations(shown.reshape(-1, 3), 2)]
    assert min(gaps) > 0.1


def test_the_survey_plot_shows_its_measures(survey):
    axes = p.plot(survey, what="rss", figure=Figure()).axes[0]
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), survey.measures[["rank", "rss"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"color": "YlOrRed"}, "Did you mean 'YlOrRd'"),
        ({"annCol": [1, 2]}, "each of 8 columns"),
        ({"Rowv": [0, 0, 1]}, "each position from 0 to 11"),
        ({"Colv": "Rowv"}, "square"),
        ({"breaks": [3, 1]}, "increasing"),
        ({"breaks": np.inf}, "breaks must be finite"),
        ({"color": None}, "A palette is"),
        ({"color": []}, "A palette is"),
        ({"height": "tall"}, "height must be a number"),
        ({"labRow": ["a"]}, "12 labels"),
        ({"txt": [["a"]]}, "shape of x"),
        ({"col": "red"}, "Did you mean 'color'"),
        ({"annCol": LABELLED["s1"][:5]}, "each of 8 columns"),
        ({"scale": "z"}, "Unknown scale"),
        ({"filename": "map.doc"}, "suffix"),
        ({"filename": "/no/such/folder/map.png"}, "Cannot write"),
    ],
)
def test_a_bad_argument_of_aheatmap_is_named(arguments, message):
    with pytest.raises(p.NMFError, match=message):
        p.aheatmap(X, figure=Figure(), **arguments)


def test_plotting_a_fit_without_a_track_names_the_option_that_records_one():
    with pytest.raises(p.NMFValueError, match='options="t"'):
        p.plot(p.nmf(X, 2))


def test_an_empty_list_of_fits_and_a_skip_that_is_no_number_are_named(survey):
    with pytest.raises(p.NMFValueError, match="no fits"):
        p.plot([])
    with pytest.raises(p.NMFTypeError, match="skip must be a number"):
        p.plot(survey.fit[2], skip="all")


def test_numpys_scalars_order_the_rows_as_pythons_do():
    for given, size in (np.False_, 0), (np.float32(20), 20):
        assert p.aheatmap(X, Rowv=given, figure=Figure()).rows.tree_size == size


def test_a_subset_of_a_consensus_map_gets_a_tree_of_its_own(survey):
    runs, kept = next(iter(survey.fit.values())), [0, 2, 3, 5]
    part = p.consensusmap(runs, subsetRow=kept, subsetCol=kept, figure=Figure())
    expected = p.consensushc(np.asarray(p.consensus(runs))[np.ix_(kept, kept)])
    np.testing.assert_array_equal(part.Rowv.height, expected.height)


def page_sizes(path):
    boxes = re.findall(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", path.read_bytes())
    return [(float(width) / 72, float(height) / 72) for width, height in boxes]


def test_every_plot_in_a_pdf_block_is_a_page_in_its_order(survey, tmp_path):
    with p.pdf(tmp_path / "all.pdf") as pages:
        figures = [draw().figure for draw in every_plot(survey).values()]
    assert pages == figures
    np.testing.assert_allclose(
        page_sizes(tmp_path / "all.pdf"), [figure.get_size_inches() for figure in figures]
    )
    assert all(figure.canvas.manager is None for figure in figures)


def test_a_plots_own_size_and_destination_come_before_those_of_the_pdf(tmp_path):
    with p.pdf(tmp_path / "outer.pdf", width=6, height=5) as pages:
        p.aheatmap(X)
        p.profplot(X, filename=tmp_path / "own.png")
        p.profplot(X, figure=Figure())
        with p.pdf(tmp_path / "inner.pdf", 3, 3):
            p.profplot(X)
        p.profplot(X, width=8)
        pages.append(Figure((2, 2)))
    assert page_sizes(tmp_path / "outer.pdf") == [(6, 5), (8, 5), (2, 2)]
    assert page_sizes(tmp_path / "inner.pdf") == [(3, 3)]


def test_a_pdf_block_that_fails_or_draws_nothing_leaves_the_old_file(tmp_path):
    (path := tmp_path / "old.pdf").write_text("old")
    with pytest.raises(p.NMFValueError, match="Unknown scale"), p.pdf(path):
        [p.profplot(X, scale=scale) for scale in ("none", "z")]
    with pytest.warns(p.NMFWarning, match="Nothing was drawn"), p.pdf(path):
        pass
    with pytest.raises(p.NMFValueError, match="width"), p.pdf(path, width=0):
        pass
    assert path.read_text() == "old"


def test_an_image_of_the_cells_lies_under_them_so_that_no_seams_show():
    heatmap = p.aheatmap(X, figure=Figure())
    axes = next(axes for axes in heatmap.figure.axes if axes.get_label() == "cells")
    np.testing.assert_allclose(axes.images[0].get_array() / 255, colours_of(heatmap, "cells"))
    assert axes.images[0].zorder < axes.collections[0].zorder
