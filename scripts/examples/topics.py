"""
Topics in text
==============

Count the words of many articles, and the components of the counts are topics: words that are used
together. Unlike a clustering, the fit lets an article have two topics, and a word two meanings.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pynmfr as nm
from pynmfr.text import top_words, word_matrix

# %%
# Simulate 150 articles of 80 words, each about its own mixture of four topics. "Bank", "pitch" and
# "score" each belong to two of them, and half of every article is filler.

TOPICS = {
    "finance": "bank loan shares interest market profit debt investor",
    "football": "goal match pitch score striker league referee penalty",
    "music": "orchestra violin pitch score concert melody choir tempo",
    "rivers": "river flood bank rain bridge salmon valley stream",
}
FILLER = "the of and to in was that with"

draw = np.random.default_rng(1)
truth = pd.DataFrame(draw.dirichlet([0.2] * len(TOPICS), 150), columns=list(TOPICS))
vocabulary = np.array([words.split() for words in (*TOPICS.values(), FILLER)])
articles = {}
for number, mixture in truth.iterrows():
    sources = draw.choice(len(vocabulary), 80, p=[*mixture / 2, 0.5])
    articles[f"article {number}"] = " ".join(vocabulary[sources, draw.integers(8, size=80)])
print(articles["article 0"][:90])

# %%
# Count the words
# ---------------
# ``word_matrix`` leaves out the words that are rare, and those that are in most articles, since
# neither kind tells topics apart. That removes the filler.

counts = word_matrix(articles, below=0.9)
print(counts.shape)

# %%
# How many topics?
# ----------------
# These are counts, so the method is "poisson". The error on held-out cells is lowest at four.

validation = nm.nmfCrossValidate(counts, range(2, 8), "poisson", seed=1)
nm.plot(validation, height=3.5)

# %%
# Read the topics
# ---------------
# Articles are in rows here, so W has each article's topics, and H each topic's words. One run
# alone may merge two topics, so keep the best of ten.

fit = nm.nmf(counts, validation.best, "poisson", nrun=10, seed=1)
leading = top_words(fit.W, fit.H, words=8)
print(*map(" ".join, leading["words"]), sep="\n")

# %%
# Each column of the map shows how a word is shared among the topics. The three words with two
# meanings are split between the right pairs.

# sphinx_gallery_thumbnail_number = 2
nm.coefmap(fit, tracks=None, main="Words by topic", height=3.5)
plt.show()

# %%
# The fit knows no names, and its topics come in any order. Each follows one true topic closely,
# across the articles.

agreement = nm.basiscor(fit, truth).max()
print(agreement.round(2).to_string())
