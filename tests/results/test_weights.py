"""A fit's weights move with its features and samples."""

import numpy as np
import pandas as pd
import pytest

import pynmfr as p

DRAW = np.random.default_rng(0).random
V, Z = 1 + DRAW((6, 6)), 0.1 + DRAW((6, 6))  # square, so that no shape gives a mistake away
NAMES = [*"abcdef"], [*"ABCDEF"]
WEIGHTS = {
    "number": (2.0, np.full((6, 6), 2.0)),
    "cells": (Z, Z),
    "lists": (Z.tolist(), Z),
    "flat": (Z.ravel("F"), Z),
    "frame": (pd.DataFrame(Z, *NAMES), Z),
    "features": (Z[:, 0], Z[:, [0] * 6]),
    "series": (pd.Series(Z[:, 0], NAMES[0]), Z[:, [0] * 6]),
    "samples": (Z[:1], Z[[0] * 6]),
}


@pytest.mark.parametrize("runs", [{}, {"nrun": 2}, {"nrun": 2, "options": "k"}], ids=str)
@pytest.mark.parametrize("target", [V, pd.DataFrame(V, *NAMES)], ids=["array", "labelled"])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_each_cell_keeps_its_weight_in_a_subset_or_a_transpose(kind, target, runs):
    weight, of_cells = WEIGHTS[kind]
    fit = p.nmf(target, 2, "ls-nmf", seed=1, weight=weight, stop=5, **runs)
    errors = (of_cells * (V - np.asarray(p.fitted(fit)))) ** 2 / 2
    for key in np.s_[::-1, :], np.s_[:, ::-1], np.s_[4:1:-1, 1:3], np.s_[:1, ::2]:
        part = getattr(target, "iloc", target)[key]
        assert p.deviance(fit[key], part) == pytest.approx(errors[key].sum())
        assert p.deviance(fit[key].T, part.T) == pytest.approx(errors[key].sum())
    assert p.deviance(fit, target) == pytest.approx(errors.sum())


@pytest.mark.parametrize("weight", [Z, pd.DataFrame(Z)], ids=["array", "frame without labels"])
def test_a_reordered_fit_is_paired_with_the_target_along_with_its_weights(weight):
    target = pd.DataFrame(V, [3, 1, 0, 5, 2, 4])
    fit = p.nmf(target, 2, "ls-nmf", seed=1, weight=weight, stop=5)
    assert p.deviance(fit[::-1, :], target) == pytest.approx(p.deviance(fit))


def test_the_weights_of_lee_move_with_the_samples():
    fit = p.nmf(V, 2, "lee", seed=1, weight=Z[0], stop=5)
    np.testing.assert_array_equal(fit[:2, [4, 1]].parameters["weight"], [Z[0, [4, 1]]])


def test_joined_runs_each_keep_their_own_weights():
    calls = [p.nmf(V, 2, "ls-nmf", weight=w, nrun=2, options="k", stop=5) for w in (Z, Z.T)]
    for run, weight in zip(p.c(*calls)[:3, :], (Z, Z, Z.T, Z.T), strict=True):
        np.testing.assert_array_equal(run.parameters["weight"], weight[:3])
    first, second = calls[0][:3, :]
    assert first.parameters["weight"] is second.parameters["weight"]
