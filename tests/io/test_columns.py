"""Tables as the usual tools write them, with columns and rows that are not data."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from pynmfr import ExpressionSet, nmf, read_matrix
from pynmfr.errors import NMFValueError, NMFWarning

pytestmark = pytest.mark.usefixtures("engine")
CELLS = [[9, 8], [7, 0.5], [1, 5]]
GENES = ["GA", "GB", "GC"]
COMMAND = '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "g.gtf"\n'
EXONS = "|".join(";".join([cell] * 30) for cell in ("1", "200", "209", "-"))


@pytest.fixture
def read(tmp_path):
    """Read text in which | is a tab, and each @ a row of `CELLS`."""

    def read(text, file="v.txt", sep="\t", **options):
        for row in CELLS:
            text = text.replace("@", "|".join(map(str, row)), 1)
        (tmp_path / file).write_text(text.replace("|", sep))
        return read_matrix(tmp_path / file, **options)

    return read


def assert_is(found, rows=GENES, columns=("a", "b")):
    assert (list(found.index), list(found.columns)) == (list(rows), list(columns))
    assert found.to_numpy().tolist() == CELLS


@pytest.mark.parametrize("sep", "\t,")
@pytest.mark.parametrize(
    ("text", "aside"),
    [
        ("Hugo_Symbol|Entrez_Gene_Id|a|b\nGA|7157|@\nGB||@\nGC|0|@", "'Entrez_Gene_Id'"),
        ("Gene Symbol|Locus ID|Cytoband|a|b\nGA|1|1p3|@\nGB|2|1q|@\nGC|-3|2|@", "'Locus ID', 'Cyt"),
        ("gene_id|gene_name|a|b\nGA|7SK|@\nGB|43160|@\nGC|x|@", "'gene_name'"),
        ("gene_id|transcript_id(s)|a|b\nGA|t1|@\nGB|t2|@\nGC|t3|@", "'transcript_id"),
        ("target_id|length|eff_length|a|b\nGA|9|1.5|@\nGB|8|2|@\nGC|7|3|@", "'length', 'eff_"),
        ("Name|Length|EffectiveLength|a|b\nGA|9|1.5|@\nGB|8|2|@\nGC|7|3|@", "'Length', 'Eff"),
        ("gene|a|b|Length\nGA|@|90\nGB|@|80\nGC|@|70", "'Length'"),
        ("gene|Length (kb)|gc|a|b\nGA|9|0.4|@\nGB|8|0.5|@\nGC|7|0.6|@", "'gc'"),
        ("gene|a|b|gene_len\nGA|@|90\nGB|@|80\nGC|@|70", "'gene_len'"),
        ("gene|a|b|gene_chr|gene_start\nGA|@|1|5\nGB|@|1|9\nGC|@|2|4", "'gene_chr', 'gene_start'"),
        ("gene|gene_size|a|b\nGA|9|@\nGB|8|@\nGC|7|@", "'gene_size'"),
        ("name|taxid|a|b\nGA|816|@\nGB|239|@\nGC|562|@", "'taxid'"),
        ("name|m/z|rt|a|b\nGA|91.1|2|@\nGB|85.2|3|@\nGC|77.3|1|@", "'m/z', 'rt'"),
        ("gene|a|b|logCPM|LR|PValue\nGA|@|1|2|0\nGB|@|1|2|0\nGC|@|1|2|1", "'logCPM', 'LR', 'PV"),
        ("index|gene|a|b\n0|GA|@\n1|GB|@\n2|GC|@", "'index'"),
        ("gene|a|b\nEWEIGHT|1|1\nGA|@\nGB|@\nGC|@", "EWEIGHT"),
        ("gene|a|b\nGA|@\nGB|@\nGC|@\nX__no_feature|50|70", "X__no_feature"),
        ("gene|a|b|remark\nGA|@|\nGB|@|see lab book 2\nGC|@|", "'remark'"),
        ("# From biom\n#OTU ID|a|b|taxonomy\nGA|@|k; p\nGB|@|k; q\nGC|@|k", "'taxonomy'"),
        ('"gene"|"a"|"b"\n"1"|"GA"|@\n"2"|"GB"|@\n"5"|"GC"|@', "at position 0"),
        ("|locus|a|b\n0|GA|@\n1|GB|@\n2|GC|@", "at position 0"),
        (
            f"{COMMAND}Geneid|Chr|Start|End|Strand|Length|a|b\nGA|1|10|99|+|90|@\n"
            f"GB|{EXONS}|300|@\nGC|{EXONS}|300|@",
            "'Chr', 'Start', 'End', 'Strand', 'Length'",
        ),
        ("gene|a|b\nGA|@\nGB|@\nGC|@\n__no_feature|50|70\n__ambiguous|3|2", "__no_feature, __amb"),
        ("Hybridization REF|a|b\ngene_id|count|count\nGA|@\nGB|@\nGC|@", "second header"),
    ],
)
def test_rows_and_columns_that_are_not_data_are_set_aside_and_named(read, text, aside, sep):
    with pytest.warns(NMFWarning, match=aside):
        assert_is(read(text, sep=sep))


@pytest.mark.parametrize(
    "text",
    [
        "GA|@\nGB|@\nGC|@\n__no_feature|50|70",
        "GA|@\nGB|@\nGC|@\nno_feature|50|70\nambiguous|1|2",
        "N_unmapped|5|5\nN_noFeature|3|2\nGA|@\nGB|@\nGC|@",
    ],
)
def test_htseq_and_star_need_no_header(read, text):
    with pytest.warns(NMFWarning, match="unassigned reads"):
        assert_is(read(text), columns=[0, 1])


@pytest.mark.parametrize("sep", "\t, ")
@pytest.mark.parametrize(
    "text",
    [
        "a|b|locus\n@|GA\n@|GB\n@|GC",
        'gene|a|b\nGA|@\n# the "second, batch\nGB|@\n#\nGC|@\n# made in 2020',
        "^DATABASE = Geo\n^SUBSET = GDS1_1\n!subset_type = 1, 2\n#a = one\nID_REF|a|b\n"
        "GA|@\nGB|@\nGC|@\n!dataset_table_end\n",
        "# a remark, 1\n" * 70 + "gene|a|b\nGA|@\nGB|@\nGC|@",
        '!Series_title|"A study"\n\n'
        + '!Sample_taxid_ch1|"9606"|"9606"\n' * 70
        + '!series_matrix_table_begin\n"ID_REF"|"a"|"b"\n"GA"|@\n"GB"|@\n"GC"|@\n'
        + "!series_matrix_table_end\n",
    ],
)
def test_comments_and_labels_that_come_last_are_read_without_a_warning(read, text, sep):
    assert_is(read(text, sep=sep))


def test_rows_and_samples_that_only_resemble_annotations_are_data(read):
    found = read("word|Start|End\n#tag|@\nambiguous|@\n!|@", columns="*")
    assert_is(found, ["#tag", "ambiguous", "!"], ["Start", "End"])
    assert read("word|a|b\ng|1|2\n#|3|4\n#tag|NA|NA\n#N/A||").shape == (4, 2)
    assert read("WT_gene|KO_gene\n1.5|2\n3|4").shape == (2, 2)
    assert_is(read("gene|a|Length\nGA|@\nGB|@\nGC|@", keep="Length"), columns=["a", "Length"])


def test_samples_may_end_in_id_or_be_deeper_than_the_rest(read):
    assert_is(read("gene|m1_IM|m1_ID\nGA|@\nGB|@\nGC|@"), columns=["m1_IM", "m1_ID"])
    rows = "".join(f"g{i}|{9 * i * i}|{i // 2}|{i // 3}|{i // 4}\n" for i in range(12))
    assert list(read("gene|input|T1|T2|T3\n" + rows)) == ["input", "T1", "T2", "T3"]


def test_a_sample_may_count_upwards(read):
    assert read("S1|S2|gene\n1|5|GA\n2|4|GB\n3|7|GC")["S1"].tolist() == [1, 2, 3]
    assert read("gene|a|b\n" + "".join(f"g{i}|{i}|{20 + i}\n" for i in range(20))).shape == (20, 2)


def test_numbered_genes_and_otus_are_names(read):
    assert_is(read("OTU|a|b\n1|@\n2|@\n3|@"), "123")
    with pytest.warns(NMFWarning, match="unassigned reads"):
        assert len(read("".join(f"{i}|5\n" for i in range(60)) + "__no_feature|9")) == 60


def test_cosmics_two_columns_give_the_names_of_the_catalogues(read):
    found = read("Type|Subtype|a|b\nC>A|ACA|@\nC>A|ACC|@\nT>G|GTC|@", sep=",")
    assert_is(found, ["A[C>A]A", "A[C>A]C", "G[T>G]C"])


def test_columns_are_chosen_by_title_or_by_position(read):
    text = "id|kind|score|a|b\n1|x|5|@\n2|x|6|@\n3|y|7|@"
    assert_is(read(text, row_names="kind", drop=["id", "score"]), "xxy")
    assert_is(read(text, row_names=["kind", 0], drop=2), ["x:1", "x:2", "y:3"])
    assert_is(read("gene|a|bad|b\nGA|9|1|8\nGB|7|1|0.5\nGC|1|1|5", drop="bad"))
    with pytest.raises(NMFValueError, match="Did you mean 'score'"):
        read(text, drop="scor")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene|score|kind|a|b\nGA|1|x|@\nGB|2|y|@\nGC|3|z|@", "Unlike the rest: 'score'"),
        ("doc|a|b|length|c\nx|@|90|2\ny|@|80|0\nz|@|70|1", "Unlike the rest: 'length'"),
        ("gene|a|b\nGA|@\nGB|@\nGC|@\n#tag|1", "line 5 there are 2 fields"),
        ("gene|a|b\nGA|@\nGB|@\nGC|@\n__no_feature|3|3\nTotal|20|16.5", "adds up"),
        ("gene|Total|a|b\nGA|17|@\nGB|7.5|@\nGC|6|@", "'Total' adds up"),
        ("gene|a|b|Mean|Sum\nGA|@|8.5|17\nGB|@|3.75|7.5\nGC|@|3|6", "'Mean' averages"),
        ("gene|a|b\nGA|@|odd\nGB|@|x\nGC|@|y", "last column has no name"),
        ("gene|a|b|c\nGA|@|>8\nGB|@|>8\nGC|@|>8", "column 'c' on line 2"),
        ("gene|a|b|c\nGA|@|n.d.\nGB|@|n.d.\nGC|@|2", "column 'c' on line 2"),
        ("gene|a|b\n" + "g|1|n.d.\n" * 60 + "g|1|2", "column 'b', value 1 is 'n.d.'"),
    ],
)
def test_a_doubtful_table_gets_an_error_that_names_the_doubt(read, text, message):
    with pytest.raises(NMFValueError, match=message):
        read(text)


def test_a_note_far_down_an_empty_column_is_no_sample(read):
    with pytest.warns(NMFWarning, match="'why'"):
        assert read("gene|a|b|why\n" + "g|1|2|\n" * 60 + "g|1|2|odd").shape == (61, 2)


@pytest.mark.parametrize("rows", ['"x,1,2\n"y,3,4\n', '"x,1,2\ny",3,4\n', '"x,1,2\ng,1,2\n"y,3,4'])
def test_stray_quotes_never_join_rows(read, rows):
    with pytest.raises(NMFValueError, match="quotes on line 62"):
        read("gene,a,b\n" + "g,1,2\n" * 60 + rows)


def test_gct_may_have_na_and_stray_quotes(read):
    text = '#1.2\n3|2\nName|Description|a|b\nGA|"5 UTR|na|1\nGB|na|2|3\nGC|3" end|4|5'
    found = read(text, "v.gct", annotated=True)
    np.testing.assert_array_equal(found.exprs, [[np.nan, 1], [2, 3], [4, 5]])
    assert found.fData["Description"].tolist() == ['"5 UTR', "na", '3" end']


def test_annotations_reach_a_formula(read):
    text = "#1.3\n3|2|1|1\nid|size|a|b\nbatch|na|x|y\nGA|1|@\nGB|2|@\nGC|4|@"
    found = read(text, "v.gct", annotated=True)
    assert isinstance(found, ExpressionSet)
    assert found.pData["batch"].to_dict() == {"a": "x", "b": "y"}
    fit = nmf("V ~ size", 1, data={"V": found}, seed=1, maxIter=2)
    assert fit.W["size"].tolist() == [1, 2, 4]


def test_numbers_in_a_text_table_are_read_to_the_last_digit(read):
    values = np.random.default_rng(0).lognormal(0, 30, (300, 3))
    text = "".join(f"g|{a!r}|{b:.17g}|{c:.30e}\n" for a, b, c in values.tolist())
    np.testing.assert_array_equal(read("gene|a|b|c\n" + text), values)


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_parquet_and_feather_choose_their_columns_as_text_tables_do(tmp_path, kind):
    frame, path = pd.DataFrame(CELLS, GENES, ["a", "b"]), tmp_path / f"v.{kind}"
    getattr(frame, f"to_{kind}")(path)
    assert_is(read_matrix(path))
    getattr(frame.assign(Length=[3, 4, 5], coding=True).reset_index(names="gene"), f"to_{kind}")(
        path
    )
    with pytest.warns(NMFWarning, match="'Length', 'coding'"):
        found = read_matrix(path, annotated=True)
    assert_is(found.exprs)
    assert found.fData["Length"].tolist() == [3, 4, 5]


def test_sheets_without_a_matrix_are_passed_over(tmp_path):
    book, path = Workbook(), tmp_path / "v.xlsx"
    book.active.append(["About these data"])
    sheet = book.create_sheet("counts")
    for row in ["gene", "a", "b"], *([g, *row] for g, row in zip(GENES, CELLS, strict=True)):
        sheet.append(row)
    book.save(path)
    assert_is(read_matrix(path))
    book.active.append(["Year", 2020])
    book.save(path)
    with pytest.warns(NMFWarning, match="'counts' was read"):
        assert_is(read_matrix(path))
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(NMFValueError, match=r"\['counts', 'counts Copy'\]"):
        read_matrix(path)
