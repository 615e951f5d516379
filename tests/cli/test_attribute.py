"""The plots of `pynmfr attribute`."""

from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from pynmfr.cli import commands, outputs

COMMAND = ["attribute", "V.csv", "--catalogue", "known.csv", "--out", "out", "--no-intervals"]
pytestmark = pytest.mark.filterwarnings("ignore:The catalogue does not")


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": [1, 1, 0], "b": [0, 0, 1]}, list("xyz")).to_csv("known.csv")
    # The more a sample's first two counts differ, the worse it fits.
    V = {"s": [50, 50, 9], "../t": [80, 20, 9], "u": [60, 40, 9], "v": [70, 30, 9]}
    pd.DataFrame(V, list("xyz")).to_csv("V.csv")


def pictures():
    return sorted(path.name for path in Path().rglob("*.p[nd][gf]"))


def test_the_amounts_and_the_worst_samples_are_drawn_and_stale_plots_removed(monkeypatch):
    monkeypatch.setattr(outputs, "plot", plot := Mock(wraps=outputs.plot))
    assert commands.main(COMMAND) == 0
    assert pictures() == ["amounts.png", "samples.pdf"]
    assert [call.kwargs.get("sample") for call in plot.mock_calls] == [None, "../t", "v", "u"]
    assert commands.main([*COMMAND, "--force", "--no-plots"]) == 0
    assert pictures() == []


@pytest.mark.filterwarnings("always:.*is left out")
def test_a_plot_that_fails_leaves_the_tables_and_no_picture(monkeypatch, capsys):
    monkeypatch.setattr(outputs, "plot", plot := Mock(side_effect=ValueError("No ink.")))
    assert commands.main([*COMMAND, "--sample", "s"]) == 0
    assert "samples.pdf is left out. No ink" in capsys.readouterr().err
    assert plot.call_args.kwargs == {"sample": "s"}
    assert (pictures(), Path("out/H.csv").exists()) == ([], True)


def test_an_unknown_sample_is_refused_before_the_fit(monkeypatch, capsys):
    monkeypatch.setattr(commands, "nmfAttribute", fit := Mock())
    assert commands.main([*COMMAND, "--sample", "w"]) == 2
    assert "--sample names 'w'" in capsys.readouterr().err
    assert (fit.called, Path("out").exists()) == (False, False)
