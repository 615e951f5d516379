import inspect
import subprocess
import sys
import tomllib
from pathlib import Path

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


def test_the_citation_and_the_changelog_name_the_current_version():
    root = Path(__file__).parents[1]
    project, citation, changelog = (
        (root / name).read_text(encoding="utf-8")
        for name in ("pyproject.toml", "CITATION.cff", "CHANGELOG.md")
    )
    version = tomllib.loads(project)["project"]["version"]
    assert f"\nversion: {version}\n" in citation
    assert f"\n## {version}\n" in changelog
