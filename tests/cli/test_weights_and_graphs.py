"""The flags for weights, graphs, shares and starts give what the Python calls do."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import pynmfr as p
from pynmfr.cli.commands import main
from tests.slides import grid, slide

V = pd.DataFrame(slide(side=6, features=20, level=5)[0]).add_prefix("s").add_prefix("g", axis=0)
U = 0.5 + np.sqrt(V)
GRAPH = pd.DataFrame(grid(6).toarray(), V.columns, V.columns)
FIT = "--method hals --seed 1 --no-plots --out out"


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"v": V, "u": U[::-1], "w": U**-2, "graph": GRAPH[::-1]}.items():
        table.to_csv(f"{name}.csv")
        table.T.to_csv(f"{name}_t.csv")
    AnnData(V.T, obsp={"near": grid(6)}).write_h5ad("v.h5ad")


def run(command):
    return main(command.split())


@pytest.mark.parametrize(
    "files",
    [
        "v.csv --weight w.csv --graph graph.csv",
        "v_t.csv --transpose --uncertainty u_t.csv --graph graph.csv",
        "v.h5ad --uncertainty u.csv --graph near",
    ],
)
def test_fit_and_project_read_weights_and_a_graph(files):
    known = {"weight": U**-2, "graph": GRAPH}
    expected = p.nmf(V, 2, "hals", "nndsvd", sum_to_one=True, smoothness=0.5, **known)
    assert run(f"fit {files} --rank 2 --sum-to-one --smoothness 0.5 --start nndsvd {FIT}") == 0
    np.testing.assert_allclose(p.read_matrix("out/H.csv"), expected.H, atol=1e-6)
    assert run(f"project out/fit.nmf {files} --out new.csv") == 0
    np.testing.assert_allclose(p.read_matrix("new.csv"), p.project(expected, V, **known), atol=1e-6)


@pytest.mark.parametrize(("command", "saved"), [("survey", "survey"), ("extract", "extraction")])
def test_survey_and_extract_read_weights_and_a_graph(command, saved):
    assert (
        run(f"{command} v.csv --ranks 2 --nrun 2 --uncertainty u.csv --graph graph.csv {FIT}") == 0
    )
    parameters = p.load(f"out/{saved}.nmf").fit[2].parameters
    np.testing.assert_allclose(parameters["weight"], U**-2)
    np.testing.assert_array_equal(parameters["graph"].toarray(), GRAPH)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("v.csv --weight w.csv --uncertainty u.csv", "not both"),
        ("v.csv --uncertainty v.csv", "An uncertainty must be above zero"),
        ("v.csv --smoothness 1", "--smoothness needs --graph"),
        ("v.csv --graph near", "near"),
        ("v.h5ad --graph neer", "Did you mean 'near'"),
        ("v.csv --graph w.csv", "Cannot pair"),
    ],
)
def test_bad_weights_and_graphs_get_one_line(flags, message, capsys):
    assert run(f"fit {flags} --rank 2 {FIT}") == 2
    assert message in capsys.readouterr().err
