"""Topics in text: count the words, fit the counts by "poisson", and read the features.

Here articles are rows and words are columns, so the weights are W and the features H.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, cast

import numpy as np
import pandas as pd

from pynmfr.analysis.features import extractFeatures
from pynmfr.analysis.measures import rss
from pynmfr.api.fitting import nmf
from pynmfr.common.arguments import number, whole_number
from pynmfr.common.extras import needs_extra
from pynmfr.data.labels import Matrix
from pynmfr.data.selection import as_measured
from pynmfr.data.table import as_table, open_table
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.draws import draw_factors, rmatrix
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.results.accessors import fit_parameters
from pynmfr.solvers.run import Run
from pynmfr.solvers.stopping import StopRule

__all__ = ["difcost", "factorize", "top_words", "word_matrix"]


def word_matrix(
    articles: "Iterable[str] | Mapping[Any, str]",
    above: float = 3,
    below: float = 0.6,
    **vectorizer: Any,
) -> pd.DataFrame:
    """Count the words of each article, leaving out the rare and the very common.

    Parameters
    ----------
    articles : list, dict or Series of str
        The texts. The keys of a dict, or the index of a Series, are their titles.
    above : float, default 3
        Keep words whose total count is above this. Lower it for a few short texts.
    below : float, default 0.6
        Keep words that are in less than this share of the articles. Above 1, none is too common.
    **vectorizer
        For scikit-learn's ``CountVectorizer``, such as `stop_words`.

    Returns
    -------
    DataFrame
        Articles by words, with sparse columns.

    See Also
    --------
    pynmfr.nmf : Finds the topics in these counts, with the method "poisson" and several runs.
    top_words : Reads the topics.

    Examples
    --------
    >>> word_matrix(["oil up", "oil down", "gold up"], above=1, below=1).sum().to_dict()
    {'oil': 2, 'up': 2}
    """
    with needs_extra():
        from sklearn.feature_extraction.text import CountVectorizer
    if isinstance(articles, str):
        raise NMFTypeError("articles must be a list of texts, not one text.")
    texts = pd.Series(articles if isinstance(articles, Mapping | pd.Series) else list(articles))
    for title, text in texts.items():
        if not isinstance(text, str):
            raise NMFTypeError(f"The article {title!r} is not text, but {text!r}.")
    counter = CountVectorizer(**vectorizer)
    try:
        counts = counter.fit_transform(texts)
    except ValueError as error:
        raise NMFValueError(f"Cannot count the words: {error}") from error
    totals, shares = np.ravel(counts.sum(axis=0)), np.ravel((counts > 0).sum(axis=0)) / len(texts)
    kept = np.flatnonzero((totals > number(above, "above")) & (shares < number(below, "below")))
    if not len(kept):
        raise NMFValueError(
            f"No word occurs more than {above:g} times and in less than {100 * below:g}% of the "
            "articles. Lower above=, or raise below=."
        )
    words = counter.get_feature_names_out()[kept]
    table: pd.DataFrame = cast(Any, pd.DataFrame.sparse).from_spmatrix(
        counts[:, kept], texts.index, words
    )
    return table


def difcost(a: Any, b: Any) -> float:
    """Return the sum of the squared differences between two matrices.

    Parameters
    ----------
    a, b : matrix
        Of one shape, such as the counts and ``weights @ features``.

    Returns
    -------
    float
        The cost that `factorize` lowers.

    See Also
    --------
    pynmfr.rss : The same for a model, without forming its product.

    Examples
    --------
    >>> difcost([[1, 2]], [[3, 5]])
    13.0
    """
    target = open_table(as_measured(b, "b", fit_parameters(a)), "b")
    labels = target.rows, target.columns  # paired here, since `rss` pairs any labels as R does
    paired = (
        a.following("a", *labels) if isinstance(a, NMF) else open_table(a, "a").following(*labels)
    )
    return rss(paired, target)


@dataclass(frozen=True)
class _ExactFit(StopRule):
    def watch(self, run: Run) -> Iterator[int]:
        for i in count():
            yield i
            if run.objective() == 0:
                return


def _uniform(model: NMFstd, target: Any) -> NMFstd:
    draw_factors(model, rmatrix, rmatrix)
    return model


def factorize(
    v: Any, pc: int = 10, iter: int = 50, seed: int | None = None
) -> tuple[Matrix, Matrix]:
    """Find `pc` features by least-squares multiplicative updates from a uniform start.

    For topics, prefer ``nmf(v, pc, "poisson", nrun=10)``, whose W and H are the weights and the
    features. Least squares on raw counts separates topics less well.

    Parameters
    ----------
    v : matrix
        Articles by words, dense or sparse.
    pc : int, default 10
        The number of features, that is of topics.
    iter : int, default 50
        The most iterations; the fit stops sooner if its cost reaches 0. Raise it if `difcost` still
        falls.
    seed : int, optional
        By default the draws come from the generator that `set_seed` sets.

    Returns
    -------
    weights : ndarray or DataFrame
        Articles by features: how much of each article is about each.
    features : ndarray or DataFrame
        Features by words: how much each uses each word.

    See Also
    --------
    word_matrix : Counts the words.
    top_words : Reads the result.
    pynmfr.nmf : Other losses, several runs and a rule for stopping.

    Examples
    --------
    >>> weights, features = factorize([[1, 2], [2, 4]], pc=1, seed=1)
    >>> (weights @ features).round(9).tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """
    rank, most = whole_number(pc, "pc", 1), whole_number(iter, "iter")
    table = as_table(v, "v")
    res = nmf(
        table, rank, "lee", _uniform, rng=seed, rescale=False, eps=0, stop=_ExactFit(), maxIter=most
    )
    return res.W, res.H


def _leading(matrix: Matrix, how_many: int) -> dict[Any, list[Any]]:
    chosen = extractFeatures(matrix, how_many)
    return {
        k: (top.index if isinstance(top, pd.Series) else top).tolist() for k, top in chosen.items()
    }


def top_words(weights: Matrix, features: Matrix, words: int = 6, articles: int = 3) -> pd.DataFrame:
    """List each feature's leading words and articles, the strongest first.

    Parameters
    ----------
    weights, features : matrix
        A fit's W and H, or what `factorize` returns. Without labels, positions are listed.
    words : int, default 6
        How many words to list for each feature.
    articles : int, default 3
        How many articles.

    Returns
    -------
    DataFrame
        A row for each feature, with a list of "words" and a list of "articles".

    See Also
    --------
    pynmfr.nmf : Finds the features.
    pynmfr.extractFeatures : Other ways to select the words that mark one.

    Examples
    --------
    >>> from pynmfr import nmf
    >>> v = word_matrix(["oil oil up", "oil down", "gold gold gold"], above=1, below=2)
    >>> fit = nmf(v, 2, "poisson", nrun=10, seed=1)
    >>> sorted(top_words(fit.W, fit.H, words=1)["words"])
    [['gold'], ['oil']]
    """
    left, right = as_table(weights, "weights"), as_table(features, "features")
    model = NMFstd(left, right.in_order(0, "columns of weights", left.columns))
    columns = {
        "words": _leading(model.H.T, whole_number(words, "words")),
        "articles": _leading(model.W, whole_number(articles, "articles")),
    }
    return pd.DataFrame(columns).rename_axis("feature")
