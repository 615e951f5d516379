import inspect
import subprocess
import sys

import pytest

import pynmfr


def test_importing_loads_no_optional_library():
    code = (
        "import sys, pynmfr; print(*{'matplotlib', 'sklearn', 'dask', 'rpy2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(
    "name", [n for n in pynmfr.__all__ if inspect.isfunction(getattr(pynmfr, n))]
)
def test_every_public_function_has_an_example(name):
    assert ">>>" in getattr(pynmfr, name).__doc__
