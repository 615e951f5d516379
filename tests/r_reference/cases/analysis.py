import numpy as np
import pandas as pd

from tests.matrices import (
    DECIDED_BY_A_NEIGHBOUR,
    GROUPS,
    LABELLED,
    X,
    random_problem,
    runs_with_labels,
    tied_labels,
)
from tests.r_reference.bridge import either, from_zero
from tests.r_reference.harness import case

TIMES = ["cpu", "cpu.all"]


def measures(table):
    """Return a summary, or a table of them, without the times and with its names."""
    table = pd.DataFrame(table).T if table.ndim == 1 else table
    table = table.drop(columns=TIMES, errors="ignore")
    text = table.columns.isin(["method", "seed", "metric"])
    return {
        f"{'exact' if is_text else 'fit'}:{name}": table[name]
        for name, is_text in zip(table, text, strict=True)
    } | {"exact:names": table.columns}


def random_model(m, seed):
    V, _, H = random_problem(seed)
    rank = max(len(H), 3)
    return V, m.nmfModel(m.rmatrix(len(V), rank) ** 6, m.rmatrix(rank, V.shape[1]) ** 2)


@case(*range(1, 6))
def measures_of_a_model(m, seed):
    V, x = random_model(m, seed)
    classes = pd.Categorical.from_codes(np.arange(V.shape[1]) % 4 - 1, ["a", "b", "c", "unused"])
    other = m.rnmf(x)
    found = {
        "measure:sparseness": m.sparseness(x),
        "measure:of a vector": m.sparseness(V[0]),
        "measure:rss": m.rss(x, V),
        # evar is one minus this share, whose rounding it carries however near 0 it is itself.
        "measure:unexplained": 1 - np.asarray(m.evar(x, V)),
        "measure:purity": m.purity(x, classes),
        "measure:entropy": m.entropy(x, classes),
        "measure:kim": m.featureScore(x),
        "measure:max": m.featureScore(x, "max"),
        "measure:basiscor": m.basiscor(x, other),
        "measure:profcor": m.profcor(x),
        "measure:profcor with a matrix": m.profcor(x, V[:2]),
        "exact:connectivity": m.connectivity(x)[0],
    }
    for what in "samples", "features":
        widths = m.silhouette(x, what)
        found[f"exact:{what}"] = m.predict(x, what)
        found[f"measure:prob {what}"] = m.predict(x, what, prob=True).prob
        found[f"measure:width {what}"] = widths["sil_width"]
        found[f"exact:neighbor {what}"] = widths["neighbor"]
    return found


@case("kim", "max", 3, 0.6, 1, 1.0, (2, 3, 4), (0.5, 0.7, 0.9))
def marker_features(m, *method):
    res, method = m.nmf(m.esGolub()[:400, :], 3, seed=1), method if len(method) > 1 else method[0]
    chosen = m.extractFeatures(res, method)
    lists = chosen.values() if isinstance(chosen, dict) else chosen
    found = {f"exact:{k}": from_zero(m, rows) for k, rows in enumerate(lists)}
    if method != 1.0 or isinstance(method, int):
        found["exact:combined"] = from_zero(m, m.extractFeatures(res, method, format="combine"))
        found["exact:subset"] = m.basis(m.extractFeatures(res, method, format="subset")).index
    return found


def tied_consensus(seed):
    draw = np.random.RandomState(seed)
    labels = draw.randint(draw.randint(2, 5), size=(draw.randint(2, 8), draw.randint(5, 40)))
    return (labels[:, :, None] == labels[:, None, :]).mean(axis=0)


@case("average", "complete", "single", "mcquitty", "median", "centroid", "ward.D", "ward.D2")
def trees_full_of_ties(m, linkage):
    tree_of = either(
        m, m.consensushc, "function(C, method) consensushc(C, method, dendrogram = FALSE)"
    )
    found = {}
    for seed in range(60 if linkage == "average" else 12):
        C = tied_consensus(seed)
        tree = tree_of(C, linkage)
        found |= {f"exact:merge {seed}": tree.merge, f"exact:height {seed}": tree.height}
        found[f"exact:order {seed}"] = from_zero(m, tree.order)
        found[f"measure:cophcor {seed}"] = m.cophcor(C, linkage=linkage)
        found[f"measure:dispersion {seed}"] = m.dispersion(C)
    return found


@case(*range(4))
def consensus_of_duplicate_samples(m, batch):
    """R has the whole consensus matrix, where pynmfr has only the distinct patterns of labels."""
    runs_of = either(
        m,
        lambda labels, C, rank: runs_with_labels(labels),
        "function(labels, C, rank)"
        " new('NMFfitX1', fit = rnmf(rank, rank + 1, ncol(C)), consensus = C, nrun = nrow(labels))",
    )
    tree_of = either(m, m.consensushc, "function(x) consensushc(x, dendrogram = FALSE)")
    found = {}
    for seed in [*range(32), *DECIDED_BY_A_NEIGHBOUR][batch::4]:
        labels = tied_labels(seed)
        C = (labels[:, :, None] == labels[:, None, :]).mean(axis=0)
        runs = runs_of(labels, C, int(labels.max()) + 1)
        tree = tree_of(runs)
        found |= {f"exact:merge {seed}": tree.merge, f"exact:height {seed}": tree.height}
        found[f"exact:clusters {seed}"] = m.predict(runs, "consensus")
        found[f"measure:widths {seed}"] = m.silhouette(runs, "consensus")["sil_width"]
        found[f"measure:cophcor {seed}"] = m.cophcor(runs)
        found[f"measure:dispersion {seed}"] = m.dispersion(runs)
    return found


@case()
def degenerate_consensus(m):
    matrices = np.eye(4), np.ones((4, 4)), np.array([[1, 0.5], [0.5, 1]])
    return {"exact": [m.cophcor(C) for C in matrices]}


@case(*range(1, 9))
def consensus_clusters(m, seed):
    runs = m.nmf(m.rmatrix(20, 25, max=9), 2 + seed % 4, nrun=3 + seed % 3, seed=seed, maxIter=40)
    code = "function(x) attr(predict(x, 'consensus'), 'iOrd')"
    order = either(m, lambda x: m.predict(x, "consensus").attrs["iOrd"], code)
    found = {"exact:iOrd": from_zero(m, order(runs))}
    for what in "chc", "consensus":
        widths = m.silhouette(runs, what)
        found |= {f"exact:{what}": m.predict(runs, what), f"exact:rows {what}": widths["cluster"]}
        found[f"measure:{what}"] = widths["sil_width"]
    return found | {"measure:unordered": m.silhouette(runs, "consensus", order=np.nan)["sil_width"]}


@case((1, 1), (1, 2), (3, 1), (4, 5))
def summaries(m, rank, nrun):
    res = m.nmf(X, rank, nrun=nrun, seed=1)
    return measures(m.summary(res, class_=GROUPS, target=X))


@case()
def summary_with_fixed_terms(m):
    return measures(m.summary(m.nmf("V ~ g", 3, data={"V": X, "g": GROUPS}, seed=1)))


@case()
def measures_over_kept_runs(m):
    runs = m.nmf(X, 4, nrun=6, seed=1, options="k")
    found = {
        f"measure:{f} {how}": getattr(m, f)(runs, GROUPS, method=how)
        for f in ("purity", "entropy")
        for how in ("best", "mean")
    }
    return found | measures(m.compare(runs)) | {"exact:best": from_zero(m, m.which_best(runs))}


@case(1, 4)
def surveys(m, nrun):
    survey = m.nmfEstimateRank(LABELLED, [4, 3, 4], nrun=nrun, seed=1)
    return measures(survey.measures) | {
        f"{k} (summary)": v for k, v in measures(m.summary(survey, class_=GROUPS)).items()
    }


@case()
def an_unseeded_survey_starts_each_rank_alike(m):
    return measures(m.nmf(X, range(3, 5), nrun=3).measures) | {"exact:after": m.runif(1)}


@case("residuals", "sparseness.basis", "evar")
def several_methods(m, sort_by):
    fits = m.nmf(X, 3, ["brunet", "lee", "ns", "offset"])
    table = m.compare(fits, class_=GROUPS, target=X, sort_by=sort_by)
    return measures(table) | {
        "exact:rows": table.index,
        "exact:after": m.runif(1),
    }
