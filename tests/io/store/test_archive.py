import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pynmfr as p
from tests.matrices import BASELINE, GROUPS, LABELLED, X

SAMPLE = Path(__file__).parent / "samples" / "format1.nmf"


def every_result():
    """The sample of format 1 holds just this."""
    kept = p.nmf(LABELLED, 2, "nsNMF", theta=0.3, nrun=3, seed=1, options="kt", callback=p.niter)
    terms = {"V": LABELLED, "g": GROUPS, "b": BASELINE}
    return {
        "partial": p.nmfModel(W=X[:, :2]),
        "blank": p.nmfModel(2, (3, 4), model="NMFOffset"),
        "run": p.nmf("V ~ g + b", 2, "offset", data=terms, seed=1, maxIter=np.inf),
        "weighted": p.nmf(X, 2, "ls-nmf", weight=X, seed=1, stop=50),
        "best": p.nmf(LABELLED, 3, "snmf/r", nrun=3, seed=1, maxIter=20, bi_conv=(0, 10)),
        "wide": p.nmf(np.tile(X[:2], 130), 2, nrun=2, seed=1, maxIter=5),
        "kept": kept,
        "list": p.nmf(X, 2, ["lee", "brunet"], seed=1),
        "survey": p.nmf(LABELLED, [2, 3], nrun=3, seed=1),
        "validation": p.nmfCrossValidate(X, [1, 2], seed=1),
        "stability": p.consensusBasis(kept),
        "tree": p.consensushc(kept),
        "nnls": p.fcnnls(LABELLED.iloc[:, :2], LABELLED),
    }


def assert_same(ours, theirs):
    """Compare two results through everything that they hold."""
    assert type(ours) is type(theirs) or np.isscalar(ours)
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    elif isinstance(ours, pd.Index):
        pd.testing.assert_index_equal(ours, theirs)
    elif isinstance(ours, np.ndarray | pd.Series | float):
        np.testing.assert_array_equal(ours, theirs)
    elif isinstance(ours, dict):
        assert list(ours) == list(theirs)
        for key in ours:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, list | tuple):
        assert_same(dict(enumerate(ours)), dict(enumerate(theirs)))
    elif hasattr(ours, "__dict__"):
        assert_same(dict(sorted(vars(ours).items())), dict(sorted(vars(theirs).items())))
    else:
        assert ours == theirs


def test_every_kind_of_result_is_saved_and_loaded_whole(tmp_path):
    results = every_result()
    p.save(results, tmp_path / "all.nmf")
    assert_same(p.load(tmp_path / "all.nmf"), results)


def test_a_file_of_format_1_still_opens_whole():
    old = p.load(SAMPLE)
    assert {name: type(x) for name, x in old.items()} == {
        name: type(x) for name, x in every_result().items()
    }
    # Factors, parameters and objective were stored apart, and must still agree.
    for res in (
        old["run"],
        old["weighted"],
        old["best"],
        *old["kept"],
        *old["list"],
        old["survey"].fit[3],
    ):
        assert p.deviance(res, X) == pytest.approx(p.deviance(res))
    assert list(old["run"].W) == [1, 2, "b", "ga", "gb"]
    assert old["run"].W.index.tolist() == LABELLED.index.tolist()
    assert p.cterms(old["run"])["g"].tolist() == list(GROUPS)
    assert (old["kept"].theta, old["kept"].callback) == (0.3, [run.niter for run in old["kept"]])
    assert p.cophcor(old["survey"].fit[3]) == pytest.approx(old["survey"].measures["cophenetic"][1])
    np.testing.assert_array_equal(p.consensus(old["wide"]).diagonal(), np.ones(1040))
    np.testing.assert_array_equal(old["partial"].W, X[:, :2])
    np.testing.assert_allclose(old["nnls"].x.iloc[:, :2], np.eye(2), atol=1e-12)
    assert (len(old["tree"]), old["stability"].matches.shape, len(old["validation"].errors)) == (
        8,
        (3, 2),
        6,
    )


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["007", "NA", "基因", "=1+1"], name="gene"),
        pd.Index([7, "7", None, ("a", 1)], dtype=object),
        pd.Index([3, 3, 1, 0]),
        pd.Index(["a", None, "b", "c"], dtype="string"),
        pd.CategoricalIndex(list("abab")),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["x", None]),
        pd.date_range("2020-01-01", periods=4, tz="Europe/Paris", freq=None).tolist(),
    ],
)
def test_saved_labels_keep_their_values_and_their_type(labels, tmp_path):
    model = p.nmfModel(W=pd.DataFrame(X[:4, :2], labels))
    p.save(model, tmp_path / "model.nmf")
    pd.testing.assert_index_equal(p.load(tmp_path / "model.nmf").features, model.features)


def test_a_users_function_is_named_and_not_stored(tmp_path):
    def mine(model, target):
        return 1.0

    with pytest.warns(p.NMFWarning, match="<mine> is not data"):
        p.save(p.nmf(X, 2, lambda v, x: x, objective=mine), tmp_path / "fit.nmf")
    assert p.objective(p.load(tmp_path / "fit.nmf")) == "<mine>"


def rewritten(changes):
    contents = io.BytesIO()
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(contents, "w") as new:
        for name in old.namelist():
            if (data := changes.get(name, old.read(name))) is not None:
                new.writestr(name, data)
    return contents.getvalue()


def npy(array, declared=None):
    contents = io.BytesIO()
    np.save(contents, array)
    return contents.getvalue().replace(b"(1,), }" + b" " * 12, declared or b"(1,), }" + b" " * 12)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (lambda: SAMPLE.read_bytes()[:-40], "truncated or damaged"),
        (lambda: SAMPLE.read_bytes().replace(b"nsNMF", b"nsNMG"), "truncated or damaged"),
        (lambda: b"", "not written by pynmfr"),
        (lambda: b"gene,a\n", "not written by pynmfr"),
        (lambda: rewritten({"pynmfr.json": None}), "not written by pynmfr"),
        (lambda: rewritten({"pynmfr.json": json.dumps({"format": 2})}), "format 2.*Upgrade"),
        (lambda: rewritten({"0.npy": npy([1.0], b"(1000000000000,), }")}), "declares the shape"),
        (lambda: rewritten({"0.npy": npy(np.array([print], object))}), "truncated or damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_says_why(contents, message, tmp_path):
    (tmp_path / "bad.nmf").write_bytes(contents())
    with pytest.raises(p.NMFValueError, match=message):
        p.load(tmp_path / "bad.nmf")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    p.save(p.nmfModel(1), tmp_path / "x.nmf")

    def full_disk(descriptor):
        os.ftruncate(descriptor, 4)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(p.NMFValueError, match="No space left"):
        p.save(p.nmfModel(2), tmp_path / "x.nmf")
    assert [p.nbasis(p.load(path)) for path in tmp_path.iterdir()] == [1]
