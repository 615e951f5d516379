"""`pynmfr compare`."""

import pandas as pd
import pytest

import pynmfr as p
from pynmfr.cli.commands import main

R_TABLE = '"","V1","V2"\n"a",1.5,NA\n"b",2e-05,4\n'


@pytest.fixture
def compare(tmp_path, capsys):
    def compare(first, second, *flags):
        for side, files in ("A", first), ("B", second):
            (tmp_path / side).mkdir(exist_ok=True)
            for name, contents in files.items():
                if isinstance(contents, str):
                    (tmp_path / side / name).write_text(contents)
                else:
                    p.saveRDS(contents, tmp_path / side / name)
        status = main(["compare", str(tmp_path / "A"), str(tmp_path / "B"), *flags])
        return status, capsys.readouterr().out

    return compare


@pytest.mark.parametrize(
    "other",
    [
        ",V1,V2\na,1.5000000000001,\nb,0.00002,4.0\n",
        ",V2,V1\r\nb,4,2e-5\r\n\r\na,,1.5\r\n",
        "V1\tV2\na\t1.5\tNA\nb\t2e-05\t4\n",
        '"";"V1";"V2"\n"a";1,5;NA\n"b";2e-05;4\n',
    ],
)
def test_tables_agree_by_label_whatever_their_spelling(compare, other):
    assert compare({"W.csv": R_TABLE}, {"W.csv": other})[0] == 0


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (R_TABLE.replace("1.5", "1.6"), "row 'a', column 'V1': 1.5 in A, 1.6 in B"),
        (R_TABLE.replace("NA", "0"), "row 'a', column 'V2'"),
        (R_TABLE.replace('"b"', '"c"'), "only A has the rows 'b'"),
        ('"","V1","V2"\n"b",1.5,NA\n"a",2e-05,4\n', "4 of 4 cells differ"),
    ],
)
def test_the_first_cells_that_differ_are_named(compare, other, said):
    status, report = compare({"W.csv": R_TABLE}, {"W.csv": other})
    assert (status, said in report) == (1, True)


def test_the_tolerance_can_be_widened(compare):
    files = {"W.csv": R_TABLE}, {"W.csv": R_TABLE.replace("1.5", "1.501")}
    assert [compare(*files, *flags)[0] for flags in ([], ["--tolerance", "0.01"])] == [1, 0]


def test_a_file_of_one_side_is_a_difference(compare):
    status, report = compare({"W.csv": R_TABLE, "H.csv": R_TABLE}, {"W.csv": R_TABLE})
    assert (status, "H.csv: only A has this file" in report) == (1, True)


def test_pictures_and_times_are_listed_as_not_compared(compare):
    sides = ({"a.png": t, "runs.csv": f"rank,rss,cpu\n2,0.5,{t}\n"} for t in ("0.1", "0.2"))
    status, report = compare(*sides)
    assert status == 0
    assert "a.png: a picture" in report
    assert "the times 'cpu'" in report


def test_nothing_but_pictures_is_no_agreement(compare):
    assert compare({"a.pdf": "1"}, {"a.pdf": "1"})[0] == 1


def test_saved_fits_are_compared_by_value(compare):
    V = pd.DataFrame([[1, 2, 5], [3, 5, 1], [4, 1, 1]], [*"abc"], [*"xyz"])
    first, again, other = ({"f.rds": {"fit": p.nmf(V, 2, seed=s, stop=3)}} for s in (1, 1, 2))
    assert compare(first, again)[0] == 0
    status, report = compare(first, other)
    assert (status, "f.rds$fit$W" in report) == (1, True)
