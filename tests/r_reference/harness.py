"""Cases, their answers as plain data, the recorded answers, and the comparison."""

import functools
import gzip
import importlib
import json
import pkgutil
from pathlib import Path

import numpy as np
import pandas as pd

from tests.r_reference.tolerances import TOLERANCES

FOLDER = Path(__file__).parent
_CASES = {}


def case(*variants):
    """Register ``function(side, *variant)``, once for each variant, or once if there is none.

    `side` is pynmfr or R. The function returns its answers by kind of tolerance.
    """

    def register(function):
        topic = function.__module__.rpartition(".")[2]
        for variant in variants or [()]:
            values = variant if isinstance(variant, tuple) else (variant,)
            name = function.__name__ + (f"[{', '.join(map(str, values))}]" if values else "")
            assert (topic, name) not in _CASES
            _CASES[topic, name] = lambda side, values=values: function(side, *values)
        return function

    return register


def all_cases():
    """Return every case by its topic and name."""
    for module in pkgutil.iter_modules([str(FOLDER / "cases")]):
        importlib.import_module(f"tests.r_reference.cases.{module.name}")
    return _CASES


def _as_lists(value):
    if isinstance(value, pd.Series) and value.dtype == "category":
        value = value.astype(str)
    array = np.asarray(value)
    if array.dtype.kind in "OUT":
        return array.astype(str).tolist()
    # R has no scalars: a number is a vector of one.
    return np.atleast_1d(array).astype(float).tolist()


def answers(function, side):
    """Run a case, and return what it found as lists of numbers or of text."""
    side.set_seed(0)
    return {key: _as_lists(value) for key, value in function(side).items()}


def differences(found, expected):
    """Describe each answer that is not within its tolerance of the expected one."""
    if found.keys() != expected.keys():
        return [f"The answers are {list(found)}, not {list(expected)}."]
    problems = []
    for key in expected:
        ours, theirs = np.asarray(found[key]), np.asarray(expected[key])
        if ours.shape != theirs.shape or ours.dtype.kind != theirs.dtype.kind:
            problems.append(f"{key}: {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}")
        elif theirs.dtype.kind == "U":
            problems += [f"{key}: {ours}, not {theirs}"] * (found[key] != expected[key])
        else:
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            allowed = TOLERANCES[key.partition(":")[0]] * largest
            if not np.allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True):
                gap = np.abs(ours - theirs).max()
                problems.append(f"{key}: off by {gap:.3g}, where {allowed:.3g} is allowed")
    return problems


def _path(topic):
    return FOLDER / "answers" / f"{topic}.json.gz"


@functools.cache
def recorded(topic):
    """Return R's recorded answers: ``{"versions": ..., "cases": {name: answers}}``."""
    return json.loads(gzip.decompress(_path(topic).read_bytes()))


def record(topic, R):
    """Run a topic's cases in R, and save the answers with the versions that gave them."""
    cases = {name: answers(run, R) for (own, name), run in all_cases().items() if own == topic}
    save(topic, R, cases=cases)


def save(topic, R, **contents):
    text = json.dumps({"versions": R.versions, **contents})
    _path(topic).write_bytes(gzip.compress(text.encode(), mtime=0))
