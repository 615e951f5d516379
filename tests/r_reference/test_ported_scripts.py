"""What a script does around its fits gives R's names, files and objects."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pynmfr as p

SET_UP = """
X <- outer(1:12, 1:8, function(i, j) 1 + (3*i*i + 7*j + i*j*j) %% 11) / 2
dimnames(X) <- list(letters[1:12], LETTERS[1:8]); fit <- nmf(X, 2, seed = 1)
frame <- data.frame(n = c(1L, NA), x = c(NA, Inf), ok = c(TRUE, NA), text = c("a b", NA),
    group = factor(c("u", NA), c("v", "u")), row.names = c("r1", "r2"))
"""
i, j = np.ogrid[1:13, 1:9]
X = pd.DataFrame((1 + (3 * i * i + 7 * j + i * j * j) % 11) / 2, [*"abcdefghijkl"], [*"ABCDEFGH"])
COLUMNS = {
    "n": pd.array([1, None]),
    "x": [np.nan, np.inf],
    "ok": [True, None],
    "text": ["a b", None],
    "group": pd.Categorical(["u", None], ["v", "u"]),
}
FRAME = pd.DataFrame(COLUMNS, ["r1", "r2"])
HALVES = np.array([[0.5, 2.5], [1.5, 3.5]])


@pytest.fixture
def in_r(R, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda code: R.evaluate(f"local({{{SET_UP}; {code}\n TRUE}})")


@pytest.fixture(scope="module")
def fit():
    return p.nmf(X, 2, seed=1)


@pytest.mark.parametrize("unique", [False, True])
def test_make_names_is_rs(in_r, unique):
    names = ["a-b", "a.b", "a b", "a.b.1", "a.b", "1x", "_x", ".1", ".x", ".", "...", "..1", ""]
    names += ["if", "NA", None, "TRUE", "T", "X", "X1x", "-1", "%", "a_b", "NA_real_", " a", "X"]
    p.saveRDS(pd.Series(names), "names.rds")
    in_r(f"writeLines(make.names(readRDS('names.rds'), {str(unique).upper()}), 'made.txt')")
    assert p.make_names(names, unique) == Path("made.txt").read_text().splitlines()


def test_tables_are_written_as_r_writes_them(in_r, fit):
    tabs = {"sep": "\t", "quote": False, "na": "NA"}
    unnamed = p.nmfModel(pd.DataFrame(HALVES, ["g", "h"]), HALVES)
    cases = {
        "write.csv(predict(fit), f)": (p.predict(fit), {}),
        "write.csv(c(a = .5, b = 1.5), f)": (pd.Series({"a": 0.5, "b": 1.5}), {}),
        "write.csv(c('a', 'b'), f)": (["a", "b"], {}),
        "write.csv(.5, f)": (0.5, {}),
        "write.csv(matrix(0:3 + .5, 2), f)": (HALVES, {}),
        "write.csv(rbind(g = c(.5, 2.5), h = c(1.5, 3.5)), f)": (p.basis(unnamed), {}),
        "write.csv(frame, f)": (FRAME, {"na": "NA"}),
        "write.csv(frame, f, na = '')": (FRAME, {}),
        "write.csv(frame, f, row.names = FALSE)": (FRAME, {"row_names": False, "na": "NA"}),
        "write.table(frame, f)": (FRAME, {"sep": " ", "col_names": True, "na": "NA"}),
        "write.table(frame, f, sep = '\\t', quote = FALSE, col.names = NA)": (FRAME, tabs),
        "write.table(frame, f, sep = '\\t', quote = FALSE, col.names = FALSE)": (
            FRAME,
            tabs | {"col_names": False},
        ),
        "write.table(1:2, f, row.names = c('p', 'q'), col.names = 'n')": (
            np.array([1, 2]),
            {"sep": " ", "row_names": ["p", "q"], "col_names": ["n"]},
        ),
    }
    in_r(";".join(f"f <- '{k}.txt'; {code}" for k, code in enumerate(cases)))
    for k, (code, (table, options)) in enumerate(cases.items()):
        p.write_table(table, "ours.txt", **options)
        assert Path("ours.txt").read_text() == Path(f"{k}.txt").read_text(), code


def objects(fit):
    """Return each object under the R code that makes it."""
    return {
        "basis(fit)": p.basis(fit),
        "coef(fit)": p.coef(fit),
        "factor(setNames(as.character(predict(fit)), colnames(X)))": p.predict(fit),
        "featureScore(fit)": p.featureScore(fit),
        "frame": FRAME,
        "matrix(1:4, 2)": np.array([[1, 3], [2, 4]]),
        "array(1:8 + 0, c(2, 2, 2))": np.arange(1.0, 9).reshape(2, 2, 2).T,
        "matrix(letters[1:4], 2)": np.array([["a", "c"], ["b", "d"]]),
        "c('a', 'b')": ["a", "b"],
        "list(1.5, 'a', NULL, list(b = TRUE))": [1.5, "a", None, {"b": True}],
        "as.Date(c('2020-02-29', NA))": pd.to_datetime(["2020-02-29", None]),
        "as.POSIXct('2020-02-29 12:30', 'UTC')": pd.Timestamp("2020-02-29 12:30"),
    }


def test_r_reads_our_objects_as_its_own(in_r, fit):
    ours = objects(fit)
    p.saveRDS([*ours.values()], "all.rds")
    p.saveRDS(p.basis(fit), "frame.rds", data_frame=True)
    p.saveRDS(p.extractFeatures(fit, 3), "features.rds")
    p.save({"fits": {"a": fit, "b": fit}, "W": p.basis(fit)}, "all.RData")
    assert in_r(f"""
        ours <- readRDS("all.rds"); theirs <- list({", ".join(ours)})
        stopifnot(all.equal(ours, theirs), identical(ours[-c(1, 2, 4)], theirs[-c(1, 2, 4)]))
        stopifnot(is.data.frame(readRDS("frame.rds")))
        stopifnot(identical(readRDS("features.rds"), c(extractFeatures(fit, 3L))))
        stopifnot(load("all.RData") == c("fits", "W"), all.equal(W, basis(fit)))
        stopifnot(all.equal(coef(fits$b), coef(fit)))
    """)


def test_we_read_rs_objects_as_our_own(in_r, fit):
    ours = objects(fit)
    in_r(f"""
        saveRDS(list({", ".join(ours)}), "all.rds"); saveRDS(predict(fit), "clusters.rds")
        fits <- list(a = fit, a = fit); counts <- table(c("u", "u", "v"))
        save(fits, counts, mean, file = "all.RData")
    """)
    for (code, expected), found in zip(ours.items(), p.readRDS("all.rds"), strict=True):
        if code == "frame":
            assert found.isna().equals(FRAME.isna())
            assert found.iloc[0].dropna().to_dict() == FRAME.iloc[0].dropna().to_dict()
        elif "fit" in code:
            np.testing.assert_allclose(found, expected, rtol=1e-9)
        elif "POSIX" in code:
            assert found == expected.tz_localize("UTC")
        else:
            np.testing.assert_equal(np.asarray(found), np.asarray(expected), code)
    pd.testing.assert_series_equal(p.readRDS("clusters.rds"), p.predict(fit))
    with warnings.catch_warnings(record=True, action="always") as said:
        workspace = p.load("all.RData")
    assert [str(w.message) for w in said] == ["mean is of R's class 'code', and is read as None."]
    assert workspace["counts"].to_dict() == {"u": 2, "v": 1}
    assert list(workspace["fits"]) == ["a", "a.1"]
    np.testing.assert_allclose(workspace["fits"]["a.1"].W, fit.W, rtol=1e-9)
