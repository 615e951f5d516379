"""Bars by groups of features, and the plots of an attribution."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import pynmfr as p
from pynmfr.plots.bars import arrange

CHANGES = "C>A", "C>G", "C>T", "T>A", "T>C", "T>G"
SUBSTITUTIONS = [(a, c[0], c[2], b) for c, a, b in product(CHANGES, "ACGT", "ACGT")]
# Each pair of bases with what it becomes, as SigProfilerPlotting orders them.
PAIRS = {
    "AC": "CA CG CT GA GG GT TA TG TT",
    "AT": "CA CC CG GA GC TA",
    "CC": "AA AG AT GA GG GT TA TG TT",
    "CG": "AT GC GT TA TC TT",
    "CT": "AA AC AG GA GC GG TA TC TG",
    "GC": "AA AG AT CA CG TA",
    "TA": "AT CG CT GC GG GT",
    "TC": "AA AG AT CA CG CT GA GG GT",
    "TG": "AA AC AT CA CC CT GA GC GT",
    "TT": "AA AC AG CA CC CG GA GC GG",
}
DOUBLETS = [(old, new) for old, news in PAIRS.items() for new in news.split()]
INDELS = [
    *((e, base, 1, n) for e, base, n in product(("Del", "Ins"), "CT", range(6))),
    *((e, "R", length, n) for e, length, n in product(("Del", "Ins"), range(2, 6), range(6))),
    *(("Del", "M", length, n) for length in range(2, 6) for n in range(1, length + (length == 5))),
]
KINDS = [f"{a}[{old}>{new}]{b}" for a, old, new, b in SUBSTITUTIONS]
KNOWN = pd.DataFrame(np.random.default_rng(1).dirichlet(np.full(96, 0.3), 3).T, KINDS, list("abc"))


def as_in_icams(event, place, length, count):
    parts = event.upper(), {"R": "repeats", "M": "MH"}.get(place, place), str(length), str(count)
    return ":".join(parts).replace("5", "5+")


def arranged(labels, groups=None):
    shuffled = pd.Series(labels).sample(frac=1, random_state=1).tolist()
    features = arrange(p.nmfModel(W=pd.DataFrame(1.0, shuffled, ["a"])), groups)
    return features, [shuffled[i] for i in features.order]


def heights(axes):
    """Return the height of each bar, for each shape."""
    shapes = [patch.get_data() for patch in axes.patches]
    return [(shape.values - shape.baseline)[::2] for shape in shapes]


def ticks(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


@pytest.fixture(scope="module")
def counts():
    draw = np.random.default_rng(2)
    mean = KNOWN @ (draw.uniform(1, 2, (3, 6)) * [30, 10, 10**5, 10**3, 3 * 10**4, 0])
    return pd.DataFrame(draw.poisson(mean), KINDS, ["s", "$x^^$", "t", "u", "v", "w"]).sort_index()


@pytest.fixture(scope="module")
def found(counts):
    return p.nmfAttribute(counts, KNOWN.rename(columns={"a": "_$a^^$"}), seed=1)


@pytest.mark.parametrize(
    ("labels", "sizes"),
    [
        *(
            ([spelling.format(*kind) for kind in SUBSTITUTIONS], [16] * 6)
            for spelling in (
                *("{0}[{1}>{2}]{3}", "{0}.{1}.{2}.{3}", "{1}>{2}:{0}{1}{3}", "{0}{1}{3}{2}"),
                *("{0}{1}{3}>{0}{2}{3}", "{0}{1}{3}_{1}>{2}", "{1}{2} {0}.{3}", "{0}{1}{3}>{2}"),
                "{1}>{2} at {0}{1}{3}",
            )
        ),
        *(
            ([sign.join(kind) for kind in DOUBLETS], [9, 6, 9, 6, 9, 6, 6, 9, 9, 9])
            for sign in (">", "_", "")
        ),
        (["{2}:{0}:{1}:{3}".format(*kind) for kind in INDELS], [6] * 12 + [1, 2, 3, 5]),
        ([as_in_icams(*kind) for kind in INDELS], [6] * 12 + [1, 2, 3, 5]),
        (KINDS[3:5] + KINDS[90:], [2, 6]),
    ],
)
def test_mutations_get_their_usual_order_and_groups_in_any_spelling(labels, sizes):
    features, order = arranged(labels)
    assert order == labels
    assert [part.stop - part.start for _, part in features.groups] == sizes


def test_indels_are_labelled_by_their_repeats_with_a_deleted_one_counted():
    features, _ = arranged([as_in_icams(*kind) for kind in INDELS])
    labels = " ".join(features.labels[i] for i in features.order)
    deleted, inserted = "1 2 3 4 5 6+ ", "0 1 2 3 4 5+ "
    assert (
        labels == deleted * 2 + inserted * 2 + deleted * 4 + inserted * 4 + "1 1 2 1 2 3 1 2 3 4 5+"
    )


@pytest.mark.parametrize(
    "labels",
    [
        ["ACAA", "TCTG", "GTAC"],
        ["".join(motif) for motif in product("ACGT", repeat=3)],
        [*KINDS[:90], "other"],
        [*KINDS[:90], KINDS[0]],
        ["C>A:ATA", "C>A:ACA"],
    ],
)
def test_other_labels_are_not_taken_for_mutations(labels):
    assert arranged(labels)[0].groups == []


def test_groups_are_paired_by_label_and_those_without_one_come_last():
    levels = pd.CategoricalDtype(["z", "unused", "y"])
    groups = pd.Series({"a": "y", "b": None, "c": "z", "spare": "z"}, dtype=levels)
    features, order = arranged(list("abc"), groups)
    assert (order, [group.title for group, _ in features.groups]) == (list("cab"), ["z", "y", "NA"])
    assert arranged(list("abc"), {"a": 2, "b": 10, "c": 1})[1] == list("cab")


def test_an_extraction_is_drawn_by_groups(counts):
    extraction = p.nmfExtract(counts.iloc[:, :5], [1], "poisson", nrun=2, seed=1)
    strip, panel = p.plot(extraction, "components", figure=Figure()).axes
    np.testing.assert_array_equal(np.concatenate(heights(panel)), extraction.W.loc[KINDS, 1])
    assert [text.get_text() for text in strip.texts][-6:] == list(CHANGES)
    assert ticks(panel) == [a + old + b for a, old, _, b in SUBSTITUTIONS]
    colours = [to_hex(patch.get_facecolor()) for patch in panel.patches]
    assert colours[:3] == ["#03bdef", "#010101", "#e42926"]  # SigProfilerPlotting's
    (plain,) = p.plot(extraction, "components", groups=False, figure=Figure()).axes
    assert ticks(plain) == list(counts.index)
    halves = p.plot(extraction, groups=["$b^^$", "a"] * 48, figure=Figure(dpi=20))
    np.testing.assert_array_equal(heights(halves.axes[1])[1], extraction.W[1][1::2])
    halves.draw_without_rendering()


def test_amounts_are_stacked_and_no_sample_is_dwarfed(found):
    figure = p.plot(found, figure=Figure())
    figure.draw_without_rendering()
    names = [text.get_text() for text in figure.legends[0].get_texts()][::-1]
    amounts, shares = np.reshape(figure.axes, (2, -1))
    assert [ticks(axes) for axes in shares] == [["t", "v"], ["u"], ["s", "$x^^$", "w"]]
    for above, below in zip(amounts, shares, strict=True):
        H = found.H.loc[names, ticks(below)]
        np.testing.assert_allclose(heights(above), H, atol=1e-6)
        np.testing.assert_allclose(heights(below), (H / H.sum()).fillna(0), atol=1e-12)
        assert H.sum().max() <= above.get_ylim()[1] < 1.1 * H.sum().max()


def test_the_bars_of_many_samples_and_components_still_add_up(found):
    H = np.random.default_rng(3).dirichlet(np.ones(25), 6000).T * 70
    figure = p.plot(replace(found, fit=p.nmfModel(W=np.eye(25), H=H)), figure=Figure())
    np.testing.assert_allclose(np.sum(heights(figure.axes[0]), axis=0), 70)
    assert figure.legends[0].get_texts()[0].get_text() == "6 others"
    assert ticks(figure.axes[1]) == ["n = 6,000"]


def test_a_sample_is_drawn_beside_its_reconstruction_after_saving(found, counts, tmp_path):
    p.save(found, tmp_path / "found.nmf")
    figure = p.plot(p.load(tmp_path / "found.nmf"), sample="$x^^$", figure=Figure())
    figure.draw_without_rendering()
    _, *panels, parts = figure.axes
    observed, fitted = (table.loc[KINDS, "$x^^$"] for table in (counts, found.W @ found.H))
    drawn = [np.concatenate(heights(axes)) for axes in panels]
    np.testing.assert_allclose(drawn, [observed, fitted, observed - fitted], atol=1e-9)
    amounts = found.H.loc[ticks(parts), "$x^^$"]
    assert [bar.get_height() for bar in parts.patches] == amounts.tolist()
    assert p.plot(found, sample=5, figure=Figure()).get_suptitle() == "Sample w"


def test_samples_without_counts_are_drawn_empty():
    empty = p.nmfAttribute(np.zeros((3, 2)), np.eye(3), level=None)
    assert [heights(axes) for axes in p.plot(empty, figure=Figure()).axes] == [[], []]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample": "z"}, "no sample named 'z'"),
        ({"sample": 6}, "sample must"),
        ({"sample": ["s", "t"]}, "one label"),
        ({"groups": [1] * 96}, "sample="),
        ({"sample": "s", "groups": [1, 2]}, "2 labels for 96"),
        ({"sample": "s", "groups": {"x": 1}}, "no label is in both"),
    ],
)
def test_what_cannot_be_drawn_is_refused(found, arguments, message):
    with pytest.raises(p.NMFValueError, match=message):
        p.plot(found, figure=Figure(), **arguments)


def test_a_result_that_was_saved_without_counts_has_no_plot_of_a_sample(found):
    with pytest.raises(p.NMFValueError, match="without its counts"):
        p.plot(replace(found, counts=None), sample="s", figure=Figure())
