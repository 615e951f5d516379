import inspect
import re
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
    assert pynmfr.__version__ == version


def test_a_star_import_brings_no_folder_of_the_package():
    names = {}
    exec("from pynmfr import *", names)
    assert {name for name, value in names.items() if inspect.ismodule(value)} == {"parity", "text"}
    assert {"nmf", "Table", "NMFError"} <= names.keys()


REVEALED = {
    "nmf(V, 3, nrun=5)": ["NMFfit", "NMFfitX"],
    "nmf(V, range(2, 5), 'lee')": ["NMFRank"],
    "nmf(V, [2, 3], seed=1)": ["NMFRank"],
    "nmf(V, 3, ['lee', 'brunet'])": ["NMFList"],
    "nmf(V, [2, 3], ['lee', 'brunet'])": ["dict", "str", "NMFRank"],
    "nmf(V, np.arange(2, 5))": ["Any"],
    "nmfEstimateRank(V, [2, 3], verbose=True)": ["NMFRank"],
    "nmfEstimateRank(V, [2, 3], ['lee'])": ["dict", "str", "NMFRank"],
    "pynmfr.__version__": ["str"],
    "t": ["Table"],
}


def test_a_type_checker_tells_a_fit_from_a_survey_from_a_list(tmp_path):
    script = (
        "import numpy as np, pynmfr\nfrom pynmfr import *\nV = np.ones((4, 4))\nt: pynmfr.Table\n"
    )
    script += "".join(f"reveal_type({call})\n" for call in REVEALED)
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "script.py"]
    report = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[1])
    found = re.findall(r'Revealed type is "(.*)"', report)
    names = [re.findall(r"(\w+)(?![\w.])", kind.removeprefix("Union")) for kind in found]
    assert dict(zip(REVEALED, names, strict=True)) == REVEALED
