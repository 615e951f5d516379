"""Matrices that several tests use."""

import numpy as np
import pandas as pd

import pynmfr as p

_I, _J = np.ogrid[1:13, 1:9]
X = 1 + (3 * _I * _I + 7 * _J + _I * _J * _J) % 11 / 2
X.flags.writeable = False
LABELLED = pd.DataFrame(X, [f"g{i}" for i in range(1, 13)], [f"s{j}" for j in range(1, 9)])
GROUPS = pd.Categorical(["a"] * 4 + ["b"] * 4)
BASELINE = np.arange(1, 13) / 12


def random_problem(seed, longest=150):
    """Return V, W and H of a random shape, tall or wide, and a random rank.

    The legacy generator is the one whose draws NumPy promises never to change.
    """
    draw = np.random.RandomState(seed)
    n, p = draw.permutation([draw.randint(8, 40), draw.randint(8, longest)])
    rank = draw.randint(1, 8)
    planted = draw.rand(n, rank) ** 2 @ draw.rand(rank, p) ** 2
    V = (planted + 0.1 * draw.rand(n, p)) * 10.0 ** draw.randint(1, 4)
    return V, draw.rand(n, rank), draw.rand(rank, p)


def explained(model, V):
    """Return the share of V's sum of squares that the model accounts for."""
    return 1 - np.sum((V - np.asarray(model.fitted())) ** 2) / np.sum(V**2)


def planted(n, p, rank, noise=0.05):
    """Return V, and the sparse factors W and H of which it is the noisy product."""
    draw = np.random.default_rng(n + p + rank)
    W, H = (draw.random(shape) * (draw.random(shape) < 0.5) for shape in ((n, rank), (rank, p)))
    W[np.arange(n), np.arange(n) % rank] += 0.5
    H[np.arange(p) % rank, np.arange(p)] += 0.5
    return np.abs(W @ H + noise * draw.normal(size=(n, p))), W, H


def counts(n, p, rank, level=30, size=None):
    """Return Poisson or negative-binomial counts with this mean `level`, and their true W."""
    draw = np.random.default_rng(n + p + rank)
    W, H = draw.gamma(0.4, 1, (n, rank)) + 0.01, draw.gamma(0.5, 1, (rank, p))
    mean = W @ H * level / (W @ H).mean()
    spread = draw.gamma(size, 1 / size, mean.shape) if size else 1
    return draw.poisson(mean * spread).astype(float), W


def worst_match(truth, found):
    """Return the cosine between the true component that was found worst, and its nearest."""
    truth, found = (M / np.linalg.norm(M, axis=0) for M in (truth, np.asarray(found)))
    return (truth.T @ found).max(axis=1).min()


# Seeds of `tied_labels` whose tree depends on the neighbour that R remembers from height 0.
DECIDED_BY_A_NEIGHBOUR = 514, 916, 1016, 1132, 1538, 1781, 2822, 3580


def tied_labels(seed):
    """Return labels, runs by samples, in which many samples share a pattern and distances tie."""
    draw = np.random.RandomState(seed)
    runs, rank = draw.choice([3, 5, 6, 7, 10, 30]), draw.randint(2, 5)
    patterns = draw.randint(rank, size=(runs, draw.randint(6, 40)))
    shares = draw.dirichlet(np.full(patterns.shape[1], draw.choice([0.5, 5])))
    chosen = draw.choice(len(shares), draw.randint(20, 200), p=shares)
    return patterns[:, np.sort(chosen) if seed % 3 == 0 else chosen]


def runs_with_labels(labels):
    """Return kept runs that cluster the samples as the rows of `labels` do."""
    rank, samples = max(labels.max() + 1, 2), labels.shape[1]
    V = np.ones((rank + 1, samples))
    runs = p.nmf(V, rank, nrun=len(labels), maxIter=1, seed=1, options="k-p")
    for run, own in zip(runs, labels, strict=True):
        run.fit.H = np.eye(rank)[:, own]
    return runs


def assert_identical(ours, theirs):
    """Compare two results bit for bit, in all but their timings."""
    if isinstance(ours, p.NMFRank):
        timings = ["cpu", "cpu.all"]
        pd.testing.assert_frame_equal(
            *(survey.measures.drop(columns=timings) for survey in (ours, theirs)), check_exact=True
        )
        for rank in theirs.fit:
            assert_identical(ours.fit[rank], theirs.fit[rank])
        return
    assert type(ours) is type(theirs)
    assert (ours.track, ours.converged) == (theirs.track, theirs.converged)
    for part in p.basis, p.coef, p.fitted, p.consensus, p.getRNG:
        np.testing.assert_array_equal(part(ours), part(theirs))
    assert p.nmf_equal(ours, theirs)
