"""Fonts for labels in other scripts."""

import pytest
from matplotlib import font_manager

import pynmfr as p
from tests.matrices import LABELLED


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_font_whose_file_is_gone_does_not_break_a_plot(monkeypatch, tmp_path):
    gone = font_manager.FontEntry(str(tmp_path / "gone.ttf"), "Gone", weight=400)
    fonts = [gone, *font_manager.fontManager.ttflist]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    p.aheatmap(LABELLED.add_prefix("样本"), filename=tmp_path / "map.png")
    assert (tmp_path / "map.png").stat().st_size
