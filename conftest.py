"""Settings shared by the tests and by the examples in the docstrings and the docs."""

from functools import partial

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--recorded", action="store_true", help="use R's recorded answers, not R")
    parser.addoption(
        "--nudge", type=int, metavar="SEED", help="change the last digits of each fitted matrix"
    )


def pytest_configure(config):
    if (seed := config.getoption("nudge")) is not None:
        from tests.last_digits import open_nudged

        patch = pytest.MonkeyPatch()
        patch.setattr("pynmfr.target.target.open_table", partial(open_nudged, seed))
        config.add_cleanup(patch.undo)


@pytest.fixture(autouse=True)
def _fresh_package(doctest_namespace, request):
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    import pynmfr

    doctest_namespace.update(
        {name: getattr(pynmfr, name) for name in pynmfr.__all__}, np=np, pd=pd, Figure=Figure
    )
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace["folder"] = request.getfixturevalue("tmp_path")
    pynmfr.set_seed(0)
    yield
    pynmfr.nmf_resetOptions()
