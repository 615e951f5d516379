"""`matchBasis`, on simulated catalogues whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import pynmfr as p

_DRAW = np.random.default_rng(1)
# Peaked signatures, and flat ones that are hard to tell apart.
_SHAPES = np.vstack([_DRAW.dirichlet(np.full(96, spread), 20) for spread in (0.2, 3)])
KNOWN = pd.DataFrame(_SHAPES.T, [f"m{i}" for i in range(96)], [f"S{k}" for k in range(40)])


def counted(shapes, total=10_000):
    return shapes * 0 + np.random.default_rng(2).poisson(total * shapes)


def test_each_component_is_matched_with_the_known_one_of_highest_cosine():
    noise = 0.02 * np.random.default_rng(2).random((96, 3))
    W = KNOWN[["S7", "S30", "S7"]].set_axis(list("abc"), axis=1) + noise
    cosines = 1 - cdist(W[10:].T, KNOWN[10:].T, "cosine")
    matched = p.matchBasis(p.nmfModel(W=W[10:] * 1e200), KNOWN[::-1])
    assert matched["match"].to_dict() == {"a": "S7", "b": "S30", "c": "S7"}
    np.testing.assert_allclose(matched["cosine"], cosines.max(axis=1))


def test_a_consensus_is_matched_by_its_basis():
    fits = [p.nmfModel(W=KNOWN[names]) for names in (["S3", "S5"], ["S5", "S3"])]
    assert set(p.matchBasis(p.consensusBasis(fits), KNOWN)["match"]) == {"S3", "S5"}


def test_a_component_of_zeros_neither_has_a_match_nor_is_one():
    matched = p.matchBasis([[0, 1], [0, 0]], [[0, 0], [0, 1]])
    assert matched.loc[1].isna().all()
    assert matched.loc[2].tolist() == [2, 0]
    mixed = p.matchBasis([[0, 1, 0], [0, 0, 1]], [[0, 0], [0, 1]], most=3)
    assert mixed["shares"].tolist() == [{}, {}, {2: 1}]
    assert mixed["new"].tolist() == [False, True, False]


@pytest.mark.parametrize(
    "shares",
    [{"S2": 0.6, "S13": 0.4}, {"S25": 0.5, "S1": 0.3, "S9": 0.2}, {"S21": 0.7, "S20": 0.3}],
)
def test_a_mixture_is_named_by_its_parts_whatever_the_scale_and_order_of_the_catalogue(shares):
    mixture = KNOWN[list(shares)] @ pd.Series(shares)
    row = p.matchBasis(mixture * 1e200, KNOWN[::-1] * np.logspace(-99, 99, 40), most=3).iloc[0]
    assert row.tolist() == [" + ".join(shares), pytest.approx(1), shares, False]
    assert p.matchBasis(counted(mixture), KNOWN, most=10**9)["match"].item() == row["match"]
    assert len(p.matchBasis(mixture, KNOWN, most=len(shares) - 1)["shares"].item()) < len(shares)


def test_a_mixture_is_found_though_the_closest_known_one_is_no_part_of_it():
    mixture = KNOWN["S1"] * 0.6 + KNOWN["S2"] * 0.4
    known = KNOWN.assign(decoy=mixture + 0.3 * KNOWN["S3"], twin=KNOWN["S4"])
    assert p.matchBasis(mixture, known)["match"].item() == "decoy"
    assert p.matchBasis(mixture, known, most=3)["match"].item() == "S1 + S2"


def test_a_noisy_copy_is_no_mixture():
    copies = counted(KNOWN * np.random.default_rng(3).gamma(30, 1 / 30, KNOWN.shape), 5000)
    assert p.matchBasis(copies, KNOWN, most=3)["match"].tolist() == list(KNOWN)


def test_what_the_catalogue_lacks_is_new_however_near_three_known_ones_come():
    draw = np.random.default_rng(4)
    flat, peaked = (draw.dirichlet(np.full(96, spread), 10).T for spread in (30, 0.2))
    three = KNOWN[["S20", "S21", "S22"]].sum(axis=1)
    assert (p.matchBasis(flat, three)["cosine"] > 0.9).all()
    matched = p.matchBasis(np.column_stack([flat, peaked, np.ones(96)]), KNOWN, most=3)
    assert matched["new"].all()
    assert matched["match"].isna().all()


def test_a_flat_component_matches_a_flat_known_one():
    assert p.matchBasis(np.ones(96), KNOWN.assign(flat=1), most=3)["match"].item() == "flat"


def test_signed_components_mix_but_are_not_subtracted():
    known = np.random.default_rng(5).normal(size=(50, 6))
    matched = p.matchBasis(np.column_stack([known[:, :2] @ [2, 1], -known[:, 0]]), known, most=3)
    assert (matched.loc[1, "match"], matched.loc[2, "new"]) == ("1 + 2", True)


@pytest.mark.parametrize(
    ("most", "count", "message"), [(0, 2, "most must"), (1.5, 2, "most must"), (3, 1001, "1,000")]
)
def test_a_search_that_cannot_be_made_is_refused(most, count, message):
    with pytest.raises(p.NMFError, match=message):
        p.matchBasis(np.ones(4), np.ones((4, count)), most=most)
