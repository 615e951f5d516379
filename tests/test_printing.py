"""What users see of a result, in a terminal and in a notebook, and of work under way."""

import io
import re
import sys
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import pynmfr as p
from pynmfr.api import projection
from pynmfr.common import terminal
from pynmfr.data import stored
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


class Bar(terminal.tqdm):
    """Records how full each bar was, by its name."""

    def __init__(self, seen, **arguments):
        super().__init__(**arguments)
        seen.append((self.desc, shares := []))
        self.shares = shares

    def update(self, n):
        super().update(n)
        self.shares.append(self.n / self.total)


@pytest.fixture
def bars(monkeypatch):
    seen = []
    monkeypatch.setattr(terminal, "is_watched", lambda: True)
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(terminal, "tqdm", lambda **arguments: Bar(seen, **arguments))
    return seen


def assert_one_bar_filled(bars, name, steps=4):
    ((title, shares),) = bars
    assert title == name
    assert shares[-1] == pytest.approx(1)
    assert np.diff([0, *shares]).max() <= 1 / steps + 1e-9


def test_a_survey_fills_one_bar(bars):
    p.nmf(X, [2, 3], ["lee", "brunet"], nrun=2)
    assert_one_bar_filled(bars, "nmf")


def test_a_cross_validation_fills_one_bar(bars):
    p.nmfCrossValidate(X, [1, 2, 3])
    assert_one_bar_filled(bars, "nmfCrossValidate")


@pytest.mark.parametrize(
    ("slow", "call"),
    [
        ("fitting.read_request", lambda: p.nmf(X, 2)),
        ("fitting.available_measures", lambda: p.nmf(X, [2], nrun=2)),
        ("trials._common_size", lambda: p.nmfCrossValidate(COUNTS, 2, "negbin", repeats=1)),
        ("trials._common_size", lambda: p.nmfExtract(COUNTS, 2, "negbin", nrun=2, repeats=1)),
    ],
)
def test_the_bar_is_redrawn_in_work_that_counts_no_steps(slow, call, bars, monkeypatch):
    module, name = slow.split(".")
    work = getattr(getattr(p.api, module), name)

    def until_redrawn(*arguments):
        ((_, shares),) = bars
        drawn, deadline = len(shares), time.monotonic() + 10
        while len(shares) == drawn and time.monotonic() < deadline:
            time.sleep(0.001)
        assert drawn < len(shares)
        assert shares[-1] < 1
        return work(*arguments)

    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_TICKS", 0.01)
    monkeypatch.setattr(f"pynmfr.api.{slow}", until_redrawn)
    call()


def test_an_extraction_fills_one_bar(bars):
    p.nmfExtract(COUNTS, [1, 2, 3], nrun=3, seed=1)
    assert_one_bar_filled(bars, "nmfExtract", steps=3)


def test_a_robust_projection_fills_one_bar(bars):
    fit = p.nmf(X, 2, "hals", robust=True, seed=1, maxIter=50)
    bars.clear()
    p.project(fit, X)
    assert_one_bar_filled(bars, "project", steps=2)


def test_a_projection_from_disk_fills_one_bar(runs, bars, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", np.asfortranarray(X))
    monkeypatch.setattr(stored.Stored, "is_small", False)
    monkeypatch.setattr(projection, "SLAB_CELLS", len(X))
    p.project(runs, np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert_one_bar_filled(bars, "project")


def test_work_after_an_error_has_its_own_bar(bars):
    with pytest.raises(p.NMFError):
        p.nmfCrossValidate(X, [2], "hals", l1=-1)
    bars.clear()
    p.nmf(X, 2, nrun=5)
    assert_one_bar_filled(bars, "nmf")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "delay", "shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
@pytest.mark.parametrize("call", [{}, {"nrun": 8}, {"maxIter": np.inf}])
def test_only_long_work_shows_progress_and_only_on_a_terminal(
    monkeypatch, stream, delay, shown, call
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_BAR", delay)
    p.nmf(X, 2, **call)
    assert ("nmf:" in sys.stderr.getvalue()) == shown


def test_a_warning_does_not_share_the_line_of_the_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
        p.nmf([[1, 2], [3, 5]], 3, options="v")
    assert "\rThe rank, 3, exceeds" in sys.stderr.getvalue()
