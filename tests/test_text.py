import numpy as np
import pytest

import pynmfr as p
from pynmfr.text import difcost, factorize, top_words, word_matrix
from tests.matrices import X

ARTICLES = {f"oil {i}": "The crude barrel price" for i in range(5)} | {
    f"tea {i}": "The green leaf, harvest" + " rare" * (i < 3) for i in range(5)
}


def test_word_matrix_keeps_the_words_strictly_between_its_two_bounds():
    counts = word_matrix(ARTICLES)
    assert list(counts) == ["barrel", "crude", "green", "harvest", "leaf", "price"]
    assert list(counts.index) == list(ARTICLES)
    assert counts.sparse.density == 0.5
    assert list(word_matrix(["aa"] * 6 + ["bb"] * 4)) == ["bb"]


def test_a_word_is_too_common_by_the_articles_that_hold_it_and_not_by_its_count():
    articles = ["the " + "oil " * 20] * 3 + ["the tea"] * 7
    assert word_matrix(articles).sum().to_dict() == {"oil": 60}
    assert list(word_matrix(["aa"] * 55 + ["bb"] * 45, below=0.55)) == ["bb"]


@pytest.mark.parametrize(
    ("articles", "message"),
    [
        ("one text", "list of texts"),
        (["a", None], "not text"),
        (["", ""], "Cannot count"),
        (["aa"], "No word"),
    ],
)
def test_articles_that_give_no_matrix_say_why(articles, message):
    with pytest.raises(p.NMFError, match=message):
        word_matrix(articles)


def test_factorize_is_the_textbook_update_from_a_uniform_start():
    p.set_seed(7)
    W, H = p.rmatrix(12, 3), p.rmatrix(3, 8)
    for _ in range(20):
        H = H * (W.T @ X) / (W.T @ W @ H)
        W = W * (X @ H.T) / (W @ H @ H.T)
    weights, features = factorize(X, pc=3, iter=20, seed=7)
    np.testing.assert_allclose(weights, W, 1e-11)
    np.testing.assert_allclose(features, H, 1e-11)
    assert difcost(X, weights @ features) == pytest.approx(np.sum((X - W @ H) ** 2))


def test_factorize_stops_at_a_cost_of_zero():
    weights, features = factorize([[4]], pc=1, iter=10**15, seed=1)
    assert difcost([[4]], weights @ features) == 0


def test_topics_are_found_and_named():
    counts = word_matrix(ARTICLES)
    weights, features = factorize(counts, pc=2, seed=1)
    topics = top_words(weights, features, words=3, articles=5)
    found = {
        frozenset(row.words): {title[:3] for title in row.articles} for row in topics.itertuples()
    }
    assert found == {
        frozenset({"barrel", "crude", "price"}): {"oil"},
        frozenset({"green", "harvest", "leaf"}): {"tea"},
    }
    assert difcost(counts, weights @ features) < 1e-9
