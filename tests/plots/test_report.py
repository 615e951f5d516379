import os
from html.parser import HTMLParser

import anndata
import numpy as np
import pytest

import pynmfr as p
from tests.matrices import GROUPS, LABELLED

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("rank", "method", "rows", "pictures"),
    [(2, None, 1, 3), (2, {SCRIPT: "lee", "b": "brunet"}, 2, 6), ([2, 3], ["lee", "brunet"], 4, 4)],
)
def test_the_report_is_self_contained_and_labels_stay_text(rank, method, rows, pictures, tmp_path):
    V = LABELLED.rename(columns={"s1": SCRIPT})
    report = p.nmfReport(V, rank, method, GROUPS, output=tmp_path / "r.html", nrun=2, seed=1)
    page = Page(tmp_path / "r.html")
    assert report.accuracy["purity"].count() == rows
    assert [source[:14] for source in page.sources] == ["data:image/png"] * pictures
    assert "script" not in page.tags
    assert SCRIPT in page.text or rank != 2


def test_a_report_fits_and_measures_the_chosen_part_of_an_anndata(tmp_path):
    data = anndata.AnnData(LABELLED.T + 1, layers={"counts": LABELLED.T.to_numpy()})
    chosen = {"layer": "counts", "mask_var": np.arange(12) < 9}
    fit, measures = p.nmfReport(data, 2, output=tmp_path / "r.html", seed=1, **chosen)
    assert p.nmf_equal(fit, p.nmf(LABELLED[:9], 2, seed=1))
    assert measures["rss"].item() == pytest.approx(p.rss(fit, LABELLED[:9]))


def test_a_report_is_not_overwritten_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path))
    (tmp_path / "r.html").write_text("mine")
    for output in tmp_path / "r.html", "~/r.html":
        with pytest.raises(p.NMFValueError, match="overwrite=True"):
            p.nmfReport(LABELLED, 2, output=output)
    assert (tmp_path / "r.html").read_text() == "mine"
