"""Every public function pairs its labelled arguments by one rule."""

import inspect
import re
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import pynmfr as p
from pynmfr import estimator, parity, text
from pynmfr.data.labels import pairing
from pynmfr.data.table import Table
from pynmfr.parity.request import make_request
from tests.matrices import LABELLED

V = LABELLED
GENES, SAMPLES, PARTS = V.index, V.columns, pd.Index(list("abc"))
_DRAW = np.random.default_rng(0)


def frame(rows, columns):
    return pd.DataFrame(_DRAW.random((len(rows), len(columns))) + 0.1, rows, columns)


def vector(labels):
    return frame(labels, [0])[0]


W, H, Z = frame(GENES, PARTS), frame(PARTS, SAMPLES), frame(GENES, SAMPLES)
KNOWN, DOSES = frame(GENES, ["k1", "k2"]), frame(SAMPLES, ["d1", "d2"])
BY_GENE, BY_SAMPLE, BY_PART = vector(GENES), vector(SAMPLES), vector(PARTS)
CLASSES = pd.Series(list("xxyxzyzz"), SAMPLES)
STD, NS, OFFSET = p.NMFstd(W, H), p.NMFns(W, H), p.NMFOffset(W, H, BY_GENE)
FIXED = p.nmfModel(3, V, W=W, H=H, bterms=KNOWN, cterms=DOSES)
FIXED.W, FIXED.H = 1.0, 1.0
FIXED.w[:, :3], FIXED.h[:3] = W, H
QUICK = {"rng": 1, "maxIter": 3}


@cache
def weighted_fit():
    return p.nmf(V, STD, "ls-nmf", weight=Z.to_numpy(), **QUICK)


def written(frame, row_names):
    with tempfile.TemporaryDirectory() as folder:
        p.write_table(frame, f"{folder}/table.csv", row_names=row_names)
        return p.read_matrix(f"{folder}/table.csv")


def assigned(model, **values):
    model = model.copy()
    for name, value in values.items():
        setattr(model, name, value)
    return model


def heatmap(draw, *arguments, **keywords):
    """Return all that is shown of the items, in the order in which it is shown."""
    shown = draw(*arguments, **keywords, figure=Figure())
    tracks = [list(track) for side in (shown.rows, shown.columns) for track in side.tracks.values()]
    return [shown.values, shown.text, shown.rows.labels, shown.columns.labels, *tracks]


def profiles(*arguments, **keywords):
    return [
        [line.get_xydata() for line in axes.lines]
        + [np.asarray(image.get_array()) for image in axes.images]
        + [label.get_text() for label in axes.get_xticklabels()]
        for axes in p.profplot(*arguments, **keywords, figure=Figure()).axes
    ]


def report(colClass):
    with tempfile.TemporaryDirectory() as folder:
        made = p.nmfReport(V, STD, None, colClass, output=Path(folder, "page.html"), maxIter=1)
    return made.accuracy[["purity", "entropy"]]


def annotated(x):
    p.annotate(adata := AnnData(V.T), x)
    return [adata.obsm["X_nmf"], adata.varm["nmf"]]


def sent_to_r(rank, method=None, **arguments):
    return repr(make_request(V, rank, method, 1, arguments).fingerprint())


def estimate(weight, new):
    arguments = {"weight": weight}
    fitted = estimator.NMFEstimator(2, "ls-nmf", arguments=arguments, random_state=1).fit(V.T)
    return fitted.inverse_transform(new)


def case(call, **labelled):
    """Describe a call, and those of its arguments whose order must not matter."""
    return call, labelled


def single_steps():
    for name in p.__all__:
        if name.startswith("nmf_update"):
            function = getattr(p, name)
            model = OFFSET if "offset" in name else NS if "_ns" in name else STD
            offered = {"v": V, "w": W, "h": H, "wh": Z, "offset": BY_GENE, "weight": BY_SAMPLE}
            taken = inspect.signature(function).parameters
            labelled = {k: v for k, v in (offered | {"x": model}).items() if k in taken}
            yield name, [case(partial(function, 1) if "i" in taken else function, **labelled)]


def with_estimate(function):
    return [case(lambda x, y: function(x, y), x=x, y=V) for x in (OFFSET, Z)]


CASES = dict(single_steps()) | {
    "c": [case(lambda y: p.c(STD, y), y=y) for y in (NS, W.add_prefix("more "))],
    "silhouette": [case(p.silhouette, x=p.predict(STD), dmatrix=1 - V.corr())],
    "randomize": [case(partial(p.randomize, V), prob=BY_GENE)],
    "nmf": [
        *(case(partial(p.nmf, **QUICK), x=V, rank=start) for start in (STD, NS, OFFSET, FIXED)),
        case(partial(p.nmf, V, 3, maxIter=3), seed=STD),
        case(partial(p.nmf, V, **QUICK), rank=W[["a"]]),
        case(partial(p.nmf, V, **QUICK), rank=H.loc[["a"]]),
        case(partial(p.nmf, V, 3, "offset", "none", **QUICK), W=W, H=H, offset=BY_GENE),
        case(partial(p.nmf, V, 2, "ls-nmf", **QUICK), weight=Z),
        case(partial(p.nmf, V, 2, "ls-nmf", **QUICK), weight=BY_GENE),
        case(partial(p.nmf, V, 2, "ls-nmf", **QUICK), weight=BY_SAMPLE),
        case(partial(p.nmf, V, 2, "lee", **QUICK), weight=BY_SAMPLE),
        case(partial(p.nmf, V.to_numpy(), STD, "ls-nmf", **QUICK), weight=Z),
        case(lambda b: p.nmf(V, W.to_numpy(), model={"bterms": b}, **QUICK), b=KNOWN[["k1"]]),
        case(lambda **c: p.nmf(V, 1, model={"cterms": c}, **QUICK), g=CLASSES, dose=BY_SAMPLE),
        case(
            lambda **data: p.nmf("V ~ g + I(b * c)", 2, data={"V": V, **data}, **QUICK),
            g=CLASSES,
            b=BY_GENE,
            c=KNOWN["k1"],
        ),
        case(lambda made: p.nmf(V, STD, lambda v, x: made), made=STD),
        case(lambda made: p.nmf(V, 3, seed=lambda x, v: made, **QUICK), made=STD),
        case(
            lambda w: p.nmf(V, FIXED, lambda v, x: assigned(x, W=w)),
            w=FIXED.W.iloc[:, p.ibasis(FIXED)] * 2,
        ),
        case(
            lambda made: p.nmf(V, STD, p.NMFStrategy("own", "lee", onReturn=lambda x: made)),
            made=STD,
        ),
    ],
    "run": [case(partial(p.run, "lee", maxIter=3), y=V, x=STD)],
    "seed": [case(partial(p.seed, method="none"), x=V, model=OFFSET)],
    "nmfCheck": [case(partial(p.nmfCheck, maxIter=3), x=V, seed=STD)],
    "nmfEstimateRank": [
        case(
            lambda z: p.nmfEstimateRank(V, [2], "ls-nmf", 2, weight=z, **QUICK).fit[2],
            z=Z,
        )
    ],
    "nmfCrossValidate": [
        case(lambda z: p.nmfCrossValidate(V, [2], "ls-nmf", weight=z, **QUICK).errors, z=Z)
    ],
    "nmfExtract": [
        case(lambda known: p.nmfExtract(V, 1, nrun=2, known=known, **QUICK).W, known=W[["a"]])
    ],
    "nmfReport": [case(report, colClass=CLASSES)],
    "project": [case(partial(p.project, loss="euclidean"), x=OFFSET, newdata=V)],
    "basisScores": [case(p.basisScores, x=STD, target=V)],
    "matchBasis": [case(p.matchBasis, x=STD, catalogue=KNOWN)],
    "nmfAttribute": [
        case(
            lambda **both: [(found := p.nmfAttribute(**both)).H, found.lower, found.upper],
            V=(100 * W @ H).round(),
            catalogue=W,
        )
    ],
    "write_table": [case(written, frame=V, row_names=V.index.to_series().str.upper())],
    "annotate": [case(annotated, x=STD)],
    "NMFstd": [
        case(p.NMFstd, W=W, H=H),
        case(partial(assigned, OFFSET), W=W * 2, H=H * 2, offset=BY_GENE * 2),
        case(lambda mask: STD[mask, :], mask=BY_GENE > 0.5),
    ],
    "NMFns": [case(p.NMFns, W=W, H=H)],
    "NMFOffset": [case(p.NMFOffset, W=W, H=H, offset=BY_GENE)],
    "nmfModel": [
        case(partial(p.nmfModel, model="NMFOffset"), target=V, W=W, H=H, offset=BY_GENE),
        case(partial(p.nmfModel, 1, W=1, H=1), target=V, bterms=KNOWN, cterms=DOSES),
        case(lambda w, b: p.nmfModel(W=w, bterms=b).W, w=W, b=KNOWN),
        case(lambda **b: p.nmfModel(1, (12, 8), W=1, bterms=b).W, b=BY_GENE, c=KNOWN["k1"]),
        case(lambda t, g: p.nmfModel("~ g", t, data={"g": g}).H, t=V, g=CLASSES),
    ],
    "rnmf": [case(partial(p.rnmf, target=V), x=FIXED), case(partial(p.rnmf, 1, V), W=W[["a"]])],
    "ExpressionSet": [
        case(
            lambda **tables: [(part := p.ExpressionSet(V, **tables)[:3, :3]).pData, part.fData],
            pData=DOSES,
            fData=KNOWN,
        )
    ],
    "fitted": [
        case(p.fitted, x=OFFSET, W=W * 2, offset=BY_GENE * 2),
        case(p.fitted, x=NS, H=H * 2, S=frame(PARTS, PARTS)),
    ],
    "scale": [case(p.scale, x=STD, center=BY_PART, scale=BY_PART**2)],
    "extractFeatures": [
        case(
            lambda method: list(p.extractFeatures(STD, method).values()),
            method=pd.Series([1, 2, 3], PARTS),
        )
    ],
    "nmf_equal": [case(p.nmf_equal, x=OFFSET, y=OFFSET)],
    "rss": with_estimate(p.rss),
    "evar": with_estimate(p.evar),
    "difcost": with_estimate(text.difcost),
    "nmfDistance": [case(p.nmfDistance("KL"), x=OFFSET, y=V)],
    "deviance": [
        case(partial(p.deviance, method="KL"), x=STD, y=V),
        case(partial(p.deviance, method="ls-nmf"), x=STD, y=V, weight=Z),
    ],
    "objective": [case(lambda y: p.objective(weighted_fit(), y), y=V)],
    "purity": [case(p.purity, x=x, y=CLASSES) for x in (STD, p.predict(STD))],
    "entropy": [case(p.entropy, x=STD, y=CLASSES)],
    "summary": [case(p.summary, x=STD, class_=CLASSES, target=V)],
    "compare": [
        case(
            lambda **known: p.compare(weighted_fit(), weighted_fit()[::-1, ::-1], **known),
            class_=CLASSES,
            target=V,
        )
    ],
    "basiscor": [case(p.basiscor, x=STD, y=y) for y in (OFFSET, KNOWN, BY_GENE)],
    "profcor": [case(p.profcor, x=STD, y=y) for y in (OFFSET, DOSES.T, BY_SAMPLE)],
    "rmultinom": [case(partial(p.rmultinom, 1, prob=V), size=(50 * BY_SAMPLE).round())],
    "fcnnls": [case(lambda x, y: p.fcnnls(x, y).x, x=W, y=V)],
    "afhals": [case(partial(p.afhals, w0=W), vht=V @ H.T, hht=H @ H.T)],
    "top_words": [
        case(lambda w, h: text.top_words(w, h).map(" ".join), w=W, h=H),
    ],
    "aheatmap": [
        case(
            partial(heatmap, p.aheatmap, V),
            annCol=DOSES[["d1"]],
            annRow=BY_GENE,
            Rowv=BY_GENE,
            labCol=CLASSES,
            subsetRow=BY_GENE > 0.3,
            txt=Z.round(1),
        ),
        case(partial(heatmap, p.aheatmap, V, Rowv=None), distfun=1 - V.corr()),
    ],
    "basismap": [case(partial(heatmap, p.basismap, STD), annRow=BY_GENE, annCol=BY_PART)],
    "coefmap": [case(partial(heatmap, p.coefmap, STD), annCol=CLASSES, Colv=BY_SAMPLE)],
    "consensusmap": [case(partial(heatmap, p.consensusmap, STD), annCol=CLASSES)],
    "profplot": [
        case(partial(profiles, STD), Colv=BY_SAMPLE, annotation=CLASSES, labels=CLASSES),
        case(partial(profiles, STD), y=H**2),
    ],
    "check": [
        case(sent_to_r, rank=p.NMFOffset(W[["a"]], H.loc[["a"]], BY_GENE)),
        case(partial(sent_to_r, 3, "offset", W=W), H=H, offset=BY_GENE),
        case(lambda h: sent_to_r(3, model={"W": W, "H": h}), h=H),
        case(partial(sent_to_r, 2, "ls-nmf"), weight=Z),
    ],
    "NMFEstimator": [
        case(
            estimate,
            weight=Z,
            new=frame(["new"], ["nmfestimator0", "nmfestimator1"]),
        )
    ],
}
# Functions with several arguments that could have labels, of which no two are ever paired.
NOTHING_TO_PAIR = {
    "assert_matches_r",  # it calls check
    *(
        "ConsensusBasis",
        "CrossValidation",
        "Dendrogram",
        "Extraction",
        "Heatmap",
        "NMFfit",
        "NMFfitX1",
    ),  # they hold results
    "Attribution",  # it holds a result
    "Table",  # it holds one matrix
    "sample",  # it draws the values of x, whatever their labels, and prob is in their order
    *("canFit", "NMFSeed", "NMFStrategy"),  # they describe algorithms
    *("rng_equal", "rng1_equal"),  # they compare states of the generator
    *("plot", "rmatrix", "syntheticNMF"),  # only one argument describes items
}
# The names of arguments that take any type, but never one with labels.
SETTINGS = {"method", "options", "pbackend", "figure", "filename", "rng"}


def shuffled(value, draw):
    """Put the items along every axis of an argument in another order."""

    def order(count):
        moved = draw.permutation(count)
        return moved[::-1] if (moved == np.arange(count)).all() else moved

    if isinstance(value, p.NMF):
        return value[order(value.shape[0]), order(value.shape[1])]
    return value.iloc[tuple(order(count) for count in value.shape)]


def assert_same(ours, theirs):
    """Compare two answers, whatever the order of their labelled items."""
    if isinstance(theirs, p.NMF):
        ours, theirs = ([x.W, x.H, p.offset(x)] for x in (ours, theirs))
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_like=True, rtol=1e-9)
    elif isinstance(theirs, pd.Series):
        pd.testing.assert_series_equal(ours, theirs, check_like=True, rtol=1e-9)
    elif np.asarray(theirs).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, 1e-9)
    else:
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("call", "labelled"),
    [pytest.param(*one, id=name) for name, cases in CASES.items() for one in cases],
)
def test_the_order_of_a_labelled_argument_does_not_change_the_answer(call, labelled):
    def answer(**changed):
        p.set_seed(1)
        return call(**labelled | changed)

    expected, draw = answer(), np.random.default_rng(1)
    for name, value in labelled.items():
        assert_same(answer(**{name: shuffled(value, draw)}), expected)


# The calls that R has too, which pair by position where no label is in common. No other may.
CALLS_OF_R = {
    *(name for name in CASES if name.startswith("nmf_update")),
    *("nmf", "run", "seed", "nmfCheck", "nmfEstimateRank", "nmfReport", "check"),
    *("nmfModel", "rnmf", "NMFstd", "NMFns", "NMFOffset", "fitted", "scale", "c", "nmf_equal"),
    *("rss", "evar", "nmfDistance", "deviance", "objective", "purity", "entropy", "silhouette"),
    *("summary", "compare", "basiscor", "profcor", "extractFeatures", "fcnnls", "randomize"),
    *("aheatmap", "basismap", "coefmap", "consensusmap", "profplot", "write_table"),
}
OWN_ARGUMENTS = {"bterms", "cterms"}


def respelt(value):
    """Give an argument other labels, along every axis."""
    if not isinstance(value, p.NMF):
        for axis, names in enumerate(value.axes):
            value = value.set_axis([f"other {name}" for name in names], axis=axis)
        return value
    return assigned(value, features="other " + value.features, samples="other " + value.samples)


@pytest.mark.parametrize(
    ("call", "labelled", "argument"),
    [
        pytest.param(call, labelled, argument, id=f"{name}-{argument}")
        for name, cases in CASES.items()
        for call, labelled in cases
        for argument in labelled
        if name not in CALLS_OF_R or argument in OWN_ARGUMENTS
    ],
)
def test_our_own_calls_refuse_labels_with_none_in_common(call, labelled, argument):
    with pytest.raises(p.NMFValueError, match=r"no label is in both.*'other "):
        call(**labelled | {argument: respelt(labelled[argument])})


@pytest.mark.filterwarnings("ignore:W and H name the components differently")
@pytest.mark.filterwarnings("ignore:The catalogue does not")
@pytest.mark.parametrize(
    ("call", "labelled"),
    [pytest.param(*one, id=name) for name in sorted(CALLS_OF_R) for one in CASES[name]],
)
def test_the_calls_of_r_refuse_labels_with_none_in_common_only_in_fixed_terms(call, labelled):
    refusals = []
    for name, value in labelled.items():
        try:
            call(**labelled | {name: respelt(value)})
        except p.NMFValueError as error:
            refusals.append(str(error))
    # Only its labels can tell ls-nmf that a vector of weights is for the samples.
    allowed = r"Cannot pair ([bc]terms|the term)|weight must be a number"
    assert [message for message in refusals if not re.match(allowed, message)] == []


def test_the_calls_of_r_pair_labels_with_none_in_common_by_position():
    assert p.rss(STD, respelt(V)) == p.rss(STD, V.to_numpy())
    assert p.purity(STD, respelt(CLASSES)) == p.purity(STD, CLASSES.to_numpy())
    data = {"V": V, "dose": respelt(BY_SAMPLE), "b": respelt(BY_GENE)}
    res = p.nmf("V ~ dose + b", 1, data=data, **QUICK)
    np.testing.assert_array_equal(res.H.loc["dose"], BY_SAMPLE)
    np.testing.assert_array_equal(res.W["b"], BY_GENE)


def test_fits_and_masks_with_no_feature_in_common_are_refused():
    with pytest.raises(p.NMFValueError, match="'other g1' where they have 'g1'"):
        p.consensusBasis([STD, respelt(STD)])
    with pytest.raises(p.NMFValueError, match="'other g1' where they have 'g1'"):
        p.nmf(AnnData(V.T), 2, mask_var=respelt(BY_GENE > 0.5))


@pytest.mark.parametrize("counted", [pd.RangeIndex(3), "012"])
@pytest.mark.parametrize("moved", [pd.Index([2, 0, 1]), "201"])
def test_a_default_index_pairs_with_its_numbers_in_another_order(counted, moved):
    assert (paired(counted, moved), paired(moved, counted)) == ([2, 0, 1], [1, 2, 0])


def test_a_shuffled_frame_is_paired_with_what_has_its_default_index():
    plain, order = pd.DataFrame(V.to_numpy()), _DRAW.permutation(8)
    dose = BY_SAMPLE.reset_index(drop=True)
    res = p.nmf("V ~ dose", 1, data={"V": plain[order], "dose": dose}, **QUICK)
    np.testing.assert_array_equal(res.H.loc["dose"], dose[order])
    assert p.rss(res, plain) == pytest.approx(p.rss(res, plain[order].to_numpy()))
    weighted = p.nmf(plain, 2, "ls-nmf", weight=pd.DataFrame(Z.to_numpy()), **QUICK)
    assert p.deviance(weighted, plain.iloc[::-1, order]) == pytest.approx(p.deviance(weighted))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: p.nmf(x, 1, model={"bterms": KNOWN.to_numpy()}, **QUICK),
        lambda x: p.nmf(
            "x ~ k + d", 1, data={"x": x, "k": KNOWN.to_numpy(), "d": range(8)}, **QUICK
        ),
        lambda x: p.nmf(x, 2, "ls-nmf", weight=Z.to_numpy(), **QUICK),
        lambda x: p.nmfExtract(x, 1, nrun=2, known=W[["a"]].to_numpy(), **QUICK),
    ],
    ids=["bterms", "formula", "weight", "known"],
)
@pytest.mark.filterwarnings("ignore:No rank predicts held-out cells")
def test_an_array_is_paired_by_position_with_a_shuffled_frame(call):
    moved = shuffled(pd.DataFrame(V.to_numpy()), np.random.default_rng(1))
    np.testing.assert_allclose(call(moved).W, call(moved.to_numpy()).W, 1e-9)


def could_have_labels(parameter):
    kind = str(parameter.annotation)
    takes_data = re.search(r"typing\.Any|DataFrame|Series|\.NMF\b", kind) and "Callable" not in kind
    passed_on = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return bool(takes_data) and not passed_on and parameter.name not in SETTINGS


def test_every_public_function_of_two_labelled_arguments_is_tried():
    public = {n: getattr(m, n) for m in (p, text, parity, estimator) for n in m.__all__}
    pairing_two = {
        name
        for name, value in public.items()
        if callable(value)
        and not (isinstance(value, type) and issubclass(value, Exception))
        and sum(map(could_have_labels, inspect.signature(value).parameters.values())) > 1
    }
    assert {"rss", "purity", "nmf_update_KL_h"} <= pairing_two
    assert pairing_two - CASES.keys() - NOTHING_TO_PAIR == set()


def paired(given, wanted, extra=False):
    sides = (pd.Index(list(side)) if isinstance(side, str) else side for side in (given, wanted))
    order = pairing(*sides, "y", "samples", extra)
    return None if order is None else order.tolist()


@settings(max_examples=50)
@given(st.permutations(["a", "b", 1, 2.5, ("c", 1), pd.Timestamp(0), np.nan]))
def test_the_same_labels_of_any_type_pair_by_label(labels):
    own = pd.Index(labels, tupleize_cols=False)
    wanted = own[np.argsort(list(map(str, labels)))]
    assert own[paired(own, wanted) or slice(None)].equals(wanted)


@pytest.mark.parametrize(
    ("own", "wanted"),
    [
        (None, "abc"),
        ("aXc", "abc"),
        ("aaX", "aab"),
        (pd.RangeIndex(3), pd.Index([7, 0, 1])),
        (pd.RangeIndex(1, 4), "abc"),
        ("abc", "012"),
        ("123", pd.RangeIndex(1, 4)),
        ("012", pd.RangeIndex(1, 4)),
    ],
)
def test_labels_that_contradict_no_position_pair_by_position(own, wanted):
    assert paired(own, wanted) is None


@pytest.mark.parametrize(
    ("own", "wanted", "extra", "message"),
    [
        ("xyz", "abc", False, "it has 'x' where they have 'a'"),
        ("345", "012", True, "it has '3' where they have '0'"),
        ("213", "abc", False, "it has '2' where they have 'a'"),
        (pd.MultiIndex.from_product([["a", "b"], ["c"]]), "ab", False, "no label is in both"),
        ("bXa", "abc", True, "it lacks 'c'; it also has 'X'"),
        ("ab", "abc", True, "it lacks 'c'"),
        ("abcd", "abc", False, "it also has 'd'"),
        ("aba", "aab", False, "'a' repeats"),
        ("abca", "abc", True, "'a' repeats"),
        ("ab", "aab", True, "'a' repeats among the samples"),
        (pd.RangeIndex(1, 4), pd.Index([0, 1, 2]), False, "it lacks 0; it also has 3"),
    ],
)
def test_any_other_labels_are_refused_and_the_odd_ones_named(own, wanted, extra, message):
    with pytest.raises(p.NMFValueError, match=message):
        paired(own, wanted, extra)


def test_annotations_and_catalogues_may_hold_more_labels():
    assert paired("xcxba", "abc", extra=True) == [4, 3, 1]
    assert p.purity(STD[:, :5], CLASSES[::-1]) == p.purity(STD[:, :5], CLASSES.to_numpy()[:5])
    res = p.nmf(V[3:][::-1], 1, model={"bterms": KNOWN}, **QUICK)
    pd.testing.assert_series_equal(res.W["k2"], KNOWN["k2"][3:][::-1])
    np.testing.assert_allclose(np.diag(p.basiscor(STD[3:, :], W[::-1])), 1)


def test_one_odd_label_does_not_turn_all_classes_to_position():
    with pytest.raises(p.NMFValueError, match=r"lacks 's2'; it also has 's2\.1'"):
        p.purity(STD, CLASSES[::-1].rename({"s2": "s2.1"}))


def test_a_fit_is_in_the_order_of_its_target_with_its_offset_and_terms():
    for start in OFFSET, FIXED:
        res = p.nmf(V.iloc[::-1, ::-1], start, maxIter=0)
        pd.testing.assert_frame_equal(p.fitted(res), p.fitted(start).iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(p.bterms(res), KNOWN[::-1])
    pd.testing.assert_frame_equal(p.cterms(res), DOSES[::-1])


def test_a_start_with_default_labels_takes_those_of_the_target():
    start = p.nmfModel(pd.DataFrame(W.to_numpy()), pd.DataFrame(H.to_numpy()))[:, :]
    numbered = V.set_axis(range(12, 0, -1))
    np.testing.assert_array_equal(p.nmf(numbered, start, maxIter=0).W.loc[numbered.index], W)


def test_labelled_terms_leave_the_fit_of_an_array_unlabelled():
    res = p.nmf(V.to_numpy(), 1, "offset", offset=BY_GENE, model={"cterms": DOSES}, **QUICK)
    assert isinstance(res.W, np.ndarray)


def test_the_labels_of_a_term_say_which_side_of_a_square_target_it_is_on():
    x = p.nmfModel("V ~ 1 + b + g", data={"V": V[:8], "b": BY_GENE[:8][::-1], "g": CLASSES})
    assert (list(p.bterms(x)), list(p.cterms(x))) == (["b"], ["g"])
    np.testing.assert_array_equal(x.W["b"], BY_GENE[:8])


def test_an_update_keeps_the_order_of_what_it_updates():
    expected = p.nmf_update_KL_w(V.to_numpy(), W.to_numpy(), H.to_numpy(), nbterms=1)
    ours = p.nmf_update_KL_w(V[::-1], W, H[::-1], nbterms=1)
    np.testing.assert_allclose(ours, expected, 1e-12)
    x, expected = OFFSET.copy(), p.nmf_update_offset(1, V, OFFSET)
    assert p.nmf_update_offset(1, V.iloc[::-1, ::-1], x, copy=False) is x
    np.testing.assert_allclose(p.fitted(x), p.fitted(expected), 1e-12)


def test_a_tree_follows_the_labels_of_its_leaves():
    tree = p.consensushc(V.corr().abs())
    shown = p.aheatmap(V.iloc[:, ::-1], Colv=tree, figure=Figure())
    assert shown.columns.labels == list(SAMPLES[tree.order])


def test_a_sparse_target_is_not_reordered(monkeypatch):
    target = Table("x", sp.csr_array(V.to_numpy()[::-1]), GENES[::-1], SAMPLES)
    expected = np.square(V - W @ H).to_numpy().sum()
    monkeypatch.setattr(sp.csr_array, "__getitem__", None)
    assert p.rss(STD, target) == pytest.approx(expected)
    assert p.rss(p.nmf(target, STD, maxIter=0), V) == pytest.approx(expected)


def test_the_estimator_pairs_features_that_are_named_by_numbers():
    X = V.set_axis(range(101, 113)).T  # scikit-learn checks only names that are text
    fitted = estimator.NMFEstimator(2, "lee", max_iter=3, random_state=1).fit(X)
    np.testing.assert_allclose(fitted.transform(X.iloc[:, ::-1]), fitted.transform(X))
    assert fitted.score(X.iloc[::-1, ::-1]) == pytest.approx(fitted.score(X))


def test_an_expression_set_has_a_row_for_each_item_or_no_annotation():
    part = p.ExpressionSet(V, DOSES, pd.DataFrame())[2:5, :]
    assert list(part.fData.index) == list(GENES[2:5])
    with pytest.raises(p.NMFValueError, match="pData has 3 rows, for 8 samples"):
        p.ExpressionSet(V, DOSES[:3].reset_index(drop=True), KNOWN)
    with pytest.raises(p.NMFTypeError, match="fData must be a DataFrame, not NoneType"):
        p.ExpressionSet(V, DOSES, None)
