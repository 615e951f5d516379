"""Tables from instruments: one error, whose advice ends in the right matrix."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from pynmfr import NMFValueError, read_matrix
from pynmfr.cli.commands import main

pytestmark = pytest.mark.filterwarnings("ignore:Set aside as descriptions")
ROWS = [f"P{i}" for i in range(12)]
RUNS = ["ctrl_1", "ctrl_2", "treated_1"]
TAXA = [f"d__Bacteria;g__{name}" for name in "abcdefghijkl"]


def each(*templates):
    return [[template.format(run) for run in RUNS] for template in templates]


def table(tmp_path, titles):
    cells = np.random.default_rng(1).integers(1, 1000, (len(ROWS), len(titles))) / 4
    frame = pd.DataFrame(cells, ROWS, titles)
    frame.to_csv(tmp_path / "table.csv", index_label="protein")
    return tmp_path / "table.csv", frame


def advice(path):
    with pytest.raises(NMFValueError) as refusal:
        read_matrix(path)
    found = re.findall(r"pass (columns=.*?)(?:; for|\.$|\. If)", str(refusal.value))
    calls = (ast.parse(f"f({text})").body[0].value for text in found)
    return [{k.arg: ast.literal_eval(k.value) for k in call.keywords} for call in calls]


MAXQUANT = each("Peptides {}", "Intensity {}", "iBAQ {}", "LFQ intensity {}")
FRAGPIPE = each("{} Spectral Count", "{} Unique Spectral Count", "{} Intensity", "{} LFQ Intensity")
WAVES, OTUS = [f"{4000 - 2 * k}" for k in range(30)], [f"Otu{k:03}" for k in range(20)]


@pytest.mark.parametrize(
    ("titles", "families"),
    [
        (["Score", "Mol. weight", *np.ravel(MAXQUANT), "Q-value"], MAXQUANT),
        (["Protein Probability", *np.ravel(FRAGPIPE)], FRAGPIPE),
        (np.ravel(MAXQUANT, "F"), MAXQUANT),
        ([*TAXA, "AGE"], [TAXA]),
        (["numOtus", *OTUS], [OTUS]),
        (["water", "fat", "protein content", *WAVES], [WAVES]),
        (["width", "a", "b"], [["a", "b"]]),
        (["a", "b", "start", "end"], [["a", "b"]]),
    ],
)
def test_each_piece_of_advice_gives_one_family_or_all(tmp_path, titles, families):
    path, frame = table(tmp_path, [*map(str, titles)])
    results = [read_matrix(path, **arguments) for arguments in advice(path)]
    assert [list(found) for found in results] == [*families, list(frame)]
    for found in results:
        assert found.to_dict() == frame[found.columns].to_dict()


@pytest.mark.parametrize("title", ["length", "name", "notes", "ID"])
@pytest.mark.parametrize("place", range(3))
def test_the_counts_of_a_well_known_word_are_never_left_out_unasked(tmp_path, title, place):
    titles = ["ant", "bee"]
    titles.insert(place, title)
    path, frame = table(tmp_path, titles)
    assert read_matrix(path, **advice(path)[-1]).to_dict() == frame.to_dict()


@pytest.mark.parametrize(
    "titles",
    [
        [*(f"ctrl_{k}" for k in range(2)), *(f"treated_{k}" for k in range(12))],
        [f"{kind} rep {k}" for kind in ("WT", "KO") for k in (1, 2, 3)],
        [f"{site}_rep{k}.mzML Peak area" for site in ("A", "B") for k in (1, 2)],
        ["PM2.5", "PM10", "NO2", "SO2", "O3", "CO"],
        ["liver", "lung", "heart", "brain", "kidney", "skin", "spleen", "gut"],
    ],
)
def test_ordinary_samples_with_unlike_names_are_read_with_no_question(tmp_path, titles):
    path, frame = table(tmp_path, titles)
    assert read_matrix(path).to_dict() == frame.to_dict()


def test_the_advice_of_a_command_can_be_typed_and_it_says_what_it_read(tmp_path, capsys):
    path = table(tmp_path, ["Score", *map(str, np.ravel(MAXQUANT))])[0]
    command = ["fit", str(path), "--rank", "2", "--no-plots", "--out", str(tmp_path / "out")]
    assert main(command) == 2
    typed = re.findall(r"pass (--columns '.*?')", capsys.readouterr().err)[3]
    assert main([*command, *shlex.split(typed)]) == 0
    assert (
        "Read 12 features ('P0' to 'P11') by 3 samples ('LFQ intensity ctrl_1' to "
        "'LFQ intensity treated_1')"
    ) in (said := capsys.readouterr().out)
    assert "set aside 'Score'" in said


@pytest.mark.parametrize(("word", "given"), [("Filtered", "Filtered"), ("-200.0", -200)])
def test_a_word_or_a_code_can_mark_a_missing_cell(tmp_path, word, given):
    (path := tmp_path / "v.csv").write_text(f"gene,a,b\ng,1,{word}\nh,{word},2\ni,3,4\n")
    found = read_matrix(path, na_values=given)
    np.testing.assert_array_equal(found, [[1, np.nan], [np.nan, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("time,a,b\n0.5,1,2\n1.5,3,4\n", ["0.5", "1.5"]),
        ("Wavelength (nm),a,b\n700,1,2\n690,3,4\n", ["700", "690"]),
        ("Date;Hour;a;b;;\n1/3/04;18.00.00;1;2;;\n1/3/04;19.00.00;3;4;;\n;;;;;\n", None),
    ],
)
def test_an_axis_labels_the_rows(tmp_path, text, rows):
    (path := tmp_path / "v.csv").write_text(text)
    found = read_matrix(path)
    assert found.to_dict("list") == {"a": [1, 3], "b": [2, 4]}
    assert rows is None or list(found.index) == rows


def test_label_columns_that_are_unique_only_together_are_joined(tmp_path):
    rows = "".join(f"{site},{day},1,2\n" for site in "xy" for day in ("Mon", "Tue"))
    (path := tmp_path / "v.csv").write_text("site,day,a,b\n" + rows)
    assert list(read_matrix(path).index) == ["x:Mon", "x:Tue", "y:Mon", "y:Tue"]


def test_a_matlab_file_gives_its_only_matrix_or_the_named_one(tmp_path):
    V, path = np.arange(6.0).reshape(2, 3), tmp_path / "v.mat"
    scipy.io.savemat(path, {"V": V, "rows": 2, "note": "text"})
    np.testing.assert_array_equal(read_matrix(path), V)
    scipy.io.savemat(path, {"V": V, "S": sp.csc_array(V.T)})
    np.testing.assert_array_equal(read_matrix(path, name="S").toarray(), V.T)
    with pytest.raises(NMFValueError, match="'V', 'S'"):
        read_matrix(path)
