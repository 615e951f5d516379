"""What users see of a result, in a terminal and in a notebook."""

import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import pynmfr as p
from pynmfr.data.table import as_table
from pynmfr.parity import Report
from pynmfr.results.display import text_table
from tests.matrices import X

MARKUP = "<img src=x>"
COUNTS = np.round(20 * p.syntheticNMF(30, [8, 8], noise=0.1, seed=1))


@pytest.fixture(scope="module")
def runs():
    return p.nmf(X, 3, nrun=3, seed=1, options="k")


@pytest.fixture(scope="module")
def survey():
    return p.nmf(X, [2, 3], nrun=2, seed=1)


@pytest.fixture(scope="module")
def tabular(runs, survey, tmp_path_factory):
    """The results that a notebook shows as tables."""
    return [
        runs,
        runs[0],
        survey,
        p.nmf(X, 2, ["lee", "brunet"], seed=1),
        p.nmfCrossValidate(X, [1, 2], seed=1),
        p.consensusBasis(runs),
        p.nmfExtract(COUNTS, 2, "poisson", nrun=3, seed=1),
        p.nmfAttribute(COUNTS, COUNTS[:, [0, -1]], seed=1),
        p.summary(p.silhouette(runs)),
        p.nmfReport(X, 2, seed=1, output=tmp_path_factory.mktemp("report") / "page.html"),
    ]


def test_results_fit_a_terminal_and_dump_no_arrays(tabular, runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    others = runs.fit, p.consensushc(runs), p.nmfSeed("nndsvd"), as_table(pd.DataFrame(X), "x")
    for text in map(repr, [*tabular, *others]):
        assert max(map(len, text.splitlines())) <= 100, text
        assert len(text.splitlines()) <= 20, text
        assert not re.search(r"array\(|dtype|0x[0-9a-f]{6}", text), text


def test_a_wrapped_survey_has_every_measure_under_its_ranks(survey, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    parts = repr(survey).partition("\n")[2].split("\n\n")
    read = [pd.read_csv(io.StringIO(part), sep=r"\s+", index_col="rank") for part in parts]
    assert len(read) > 1
    pd.testing.assert_frame_equal(
        pd.concat(read, axis=1), survey.measures.set_index("rank"), check_dtype=False, atol=1e-6
    )


def test_counts_print_without_decimals_and_tiny_numbers_keep_theirs():
    table = pd.DataFrame({"rank": [2, 3], "nrun": [30.0, 30.0], "rss": [1e-12, 0], "x": [1, None]})
    row = text_table("title", table).splitlines()[2]
    assert row.split() == ["2", "30", "1.000000e-12", "1.0"]


def test_trees_seeds_and_silhouettes_print_as_in_r():
    tree = p.consensushc([[1, 0, 1], [0, 1, 0], [1, 0, 1]])
    assert repr(tree) == "'dendrogram' with 2 branches and 3 members total, at height 1"
    seeding = "<object of class: NMFSeed > name: nndsvd method: <function>"
    assert repr(p.nmfSeed("nndsvd")).split() == seeding.split()
    widths = p.summary(p.silhouette(p.nmf(p.esGolub()[:100, :], 3, seed=1)))
    in_r = """
         Cluster sizes and average silhouette widths:
               16        10        12
        0.9232369 0.7174832 0.7573823
        Individual silhouette widths:
           Min. 1st Qu.  Median    Mean 3rd Qu.    Max.
        -0.1153  0.8027  0.9103  0.8167  0.9551  0.9699"""
    assert repr(widths).partition("\n")[2].split() == in_r.split()


def test_a_table_says_what_it_holds():
    table = p.Table("x", csr_array((1200, 2)), None, pd.Index(["a", "b"]))
    assert repr(table) == "<Table of 1,200 features x 2 samples, sparse>\nsamples: 'a', 'b'"


def test_notebooks_get_tables(tabular, survey):
    assert all("<table" in result._repr_html_() for result in tabular)
    assert all(f"<th>{name}</th>" in survey._repr_html_() for name in survey.measures)
    assert re.findall("<th>(.*)</th>", survey._repr_html_())[:2] == ["rank", "cophenetic"]
    assert "l1=0.5" in p.nmf(X, 2, "hals", l1=0.5, seed=1)._repr_html_()


@pytest.mark.parametrize("backend", ["inline", "agg"])
def test_a_plot_that_a_notebook_has_shown_is_not_left_open_to_show_again(
    survey, monkeypatch, backend
):
    """Other back ends show a figure in a window or a widget, which must stay."""
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "get_backend", lambda: backend)
    figure = p.plot(survey, "cophenetic")
    assert plt.fignum_exists(figure.number)
    if hasattr(figure, "_repr_mimebundle_"):  # as IPython asks for a cell's value
        figure._repr_mimebundle_(include=None, exclude=None)
    assert plt.fignum_exists(figure.number) == (backend == "agg")
    plt.close(figure)


def test_names_stay_text_in_a_notebook(runs):
    method = p.NMFStrategy(MARKUP, lambda target, start: start)
    stability = pd.Series([1.0], [MARKUP])
    sides = {"R": 1, "pynmfr": 1}
    named = [
        p.nmf(X, 2, {MARKUP: "lee"}),
        p.nmf(X, 2, method),
        p.nmf(X, [2, 3], method, nrun=2),
        p.ConsensusBasis(np.ones((3, 1)), stability, np.zeros((2, 1), int)),
        p.nmfAttribute([[30], [10]], pd.DataFrame({MARKUP: [3, 1]}), seed=1),
        p.summary(p.silhouette(runs).assign(cluster=MARKUP)),
        Report(sides | {"NMF": 1}, sides, sides, {MARKUP: 1.0}, 1, 1, 1e-9, notes=(MARKUP,)),
    ]
    for page in (result._repr_html_() for result in named):
        assert "&lt;img src=x&gt;" in page
        assert "<img" not in page
