"""Each argument of R's plots works here with its meaning, or its error gives the replacement."""

import inspect

import numpy as np
import pytest
from matplotlib.figure import Figure

import pynmfr as p
from tests.matrices import GROUPS, LABELLED
from tests.r_reference.harness import recorded

# For each argument, a value that is not its default.
VALUES = {
    "color": "Blues",
    "breaks": 0.1,
    "border_color": "grey40",
    "cellwidth": 3,
    "cellheight": 3,
    "scale": "c1",
    "Rowv": "maximum",
    "Colv": [7, 6, 5, 4, 3, 2, 0, 1],
    "revC": True,
    "distfun": "maximum",
    "hclustfun": "single",
    "reorderfun": lambda tree, weights: tree.reordered(-weights),
    "treeheight": 10,
    "legend": False,
    "annCol": GROUPS,
    "annRow": np.arange(12.0),
    "annColors": "Set2",
    "annLegend": False,
    "labRow": "gene ",
    "labCol": "sample ",
    "subsetRow": [1, 2, 3],
    "subsetCol": [1, 2, 3],
    "txt": LABELLED.round(),
    "fontsize": 6,
    "cexRow": 0.3,
    "cexCol": 0.3,
    "main": "A title",
    "sub": "A subtitle",
    "info": True,
    "gp": {"col": "red"},
    "tracks": None,
    "layout": [2, 1],
    "match_names": False,
    "confint": False,
    "labels": None,
    "annotation": GROUPS,
    "skip": 3,
    "what": "rss",
    "na_rm": True,
    "xname": "a",
    "yname": "b",
    "xlab": "a",
    "ylab": "b",
    "nmax_lab": 2,
    "max_strlen": 1,
    "col": [1, 2],
    "do_col_sort": False,
    "border": "black",
    "cex_names": 0.5,
    "do_n_k": False,
    "do_clus_stat": False,
}
# Where a method needs another value, and what else it needs for the argument to show.
OTHER_VALUES = {
    "basismap": {"Colv": [2, 0, 1], "annCol": ["a", "b", "a"]},
    "coefmap": {"annRow": ["a", "b", "a"], "scale": "none"},
    "consensusmap": {"annRow": GROUPS, "distfun": "manhattan"},
}
ALONGSIDE = {
    "annColors": {"annCol": GROUPS},
    "annLegend": {"annCol": GROUPS},
    "do_col_sort": {"col": range(1, 9)},
}
DESTINATION = {"filename", "width", "height"}  # test_plots.py looks at the files
CANNOT_MATTER = {"verbose": True}
REFUSED = {"add": (True, "axes")}
METHODS = recorded("plot_facts")["formals"]


@pytest.fixture(scope="module")
def objects():
    survey = p.nmf(LABELLED, [2, 3], nrun=4, seed=1, options="t")
    survey.measures.loc[survey.measures["rank"] == 3, "dispersion"] = np.nan
    runs = survey.fit[3]
    fits = p.nmf(LABELLED, 3, ["lee", "brunet"], seed=1, options="t")
    return {
        "": LABELLED,
        "default": runs.H,
        "NMF": p.minfit(runs),
        "NMFfit": p.minfit(runs),
        "NMFfitX": runs,
        "NMFList": fits,
        "NMF.rank": survey,
        "matrix": LABELLED.corr().abs(),
        "list": list(survey.fit.values()),
        "silhouette": p.silhouette(runs),
    }


def picture(name, *positional, **arguments):
    """Draw, and describe the artists. Rendering them would take many times longer."""
    figure = getattr(p, name)(*positional, **arguments, figure=Figure()).figure
    parts = []
    for axes in figure.axes:
        parts += [axes.get_position().bounds, axes.axis(), axes.get_xlabel(), axes.get_ylabel()]
        parts += [axes.get_title(), axes.get_xticklabels(), axes.get_yticklabels()]
        parts += [line.get_xydata().tolist() for line in axes.lines]
        parts += [label.get_size() for label in axes.get_yticklabels()]
        parts += [(text, text.get_color()) for text in axes.texts]
        parts += axes.get_legend().get_texts() if axes.get_legend() else []
        for shapes in axes.collections:
            parts += [np.asarray(shapes.get_array()).tolist(), shapes.get_edgecolor().tolist()]
    return repr([*parts, *figure.texts])


@pytest.mark.parametrize("method", METHODS)
def test_each_argument_of_rs_changes_the_plot_or_is_refused_with_its_replacement(method, objects):
    name, _, kind = method.partition(",")
    x, values = objects[kind], VALUES | OTHER_VALUES.get(name, {})
    second = {"profplot": p.coef(objects["NMF"])[::-1], "plot": x}.get(name)
    usual = picture(name, x)
    for formal in METHODS[method]:
        key = formal.replace(".", "_")
        context = ALONGSIDE.get(key, {})
        if key in ("xname", "yname", "match_names", "confint"):
            context = {"y": second}
        if key in REFUSED:
            with pytest.raises(p.NMFError, match=REFUSED[key][1]):
                picture(name, x, **{key: REFUSED[key][0]})
        elif key in CANNOT_MATTER:
            assert picture(name, x, **{key: CANNOT_MATTER[key]}) == usual
        elif key not in DESTINATION:
            before = picture(name, x, **context) if context else usual
            value = second if key == "y" else values[key]
            assert picture(name, x, **context, **{key: value}) != before, key


@pytest.mark.parametrize("method", [m for m in METHODS if "map," in m and "aheat" not in m])
def test_the_maps_take_positional_arguments_in_rs_order(method, objects):
    name, _, kind = method.partition(",")
    given = {key: (VALUES | OTHER_VALUES[name])[key] for key in METHODS[method]}
    by_name = picture(name, object=objects[kind], **given)
    assert picture(name, objects[kind], *given.values()) == by_name


@pytest.mark.parametrize("method", ["aheatmap,", "profplot,default", "plot,NMF.rank"])
def test_aheatmap_profplot_and_plot_take_their_arguments_in_rs_order(method):
    formals = [formal.replace(".", "_") for formal in METHODS[method]]
    ours = list(inspect.signature(getattr(p, method.partition(",")[0])).parameters)
    assert ours[1 : len(formals) + 1] == formals
