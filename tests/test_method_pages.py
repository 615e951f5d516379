"""The manual has a page for each method, which agrees with the code on its arguments."""

import ast
import inspect
import re
from pathlib import Path

import pytest

from pynmfr import nmf, nmfAlgorithm, nmfArgs
from pynmfr.solvers import FIXED, MISSING, SPARSE

FOLDER = Path(__file__).parents[1] / "docs" / "methods"
LIMITS = {"maxIter", "stop"}  # their defaults are given in words


def read(name):
    return (FOLDER / name).read_text(encoding="utf-8")


def overview(method):
    """Return the page of a method, and the cells of its row in the table of all."""
    row = re.search(rf"^\| \[{re.escape(method)}\]\((.+?)\) \|(.*)\|$", read("index.md"), re.M)
    assert row, f"docs/methods/index.md has no row for {method}"
    return read(row[1]), [cell.strip() for cell in row[2].split("|")]


def explained(text):
    """Return the default of each argument that has a row with a meaning in a table of `text`."""
    return dict(re.findall(r"^\| `(\w+)` \| `?(.+?)`? \| \w.+ \|$", text, re.M))


def as_printed(default):
    """The pages give a float to two digits."""
    return float(f"{default:.2g}") if isinstance(default, float) else default


def shared_sections(page):
    """Return the sections on shared arguments to which a page links."""
    sections = read("shared.md").split("\n## ")[1:]
    return "\n".join(s for s in sections if f"(shared.md#{s.split()[0].lower()})" in page)


@pytest.mark.parametrize("method", nmfAlgorithm())
class TestEveryMethod:
    def test_each_method_is_listed_in_the_help_of_nmf(self, method):
        assert re.search(rf'^ +- .*"{re.escape(method)}".*:', inspect.getdoc(nmf), re.M)

    def test_each_method_has_a_page_with_its_objective_stop_example_and_paper(self, method):
        page, _ = overview(method)
        assert method in page.splitlines()[0].split()
        for part in "## Objective", "$$", "stop", ">>> ", "## Paper":
            assert part in page

    def test_a_methods_page_explains_each_argument_with_its_default(self, method):
        page, _ = overview(method)
        rule = nmfAlgorithm(method).Stop
        # Two methods may share a page, and their rules an argument with another default.
        other = {"connectivity": "stationarity", "stationary": "connectivity"}.get(rule, "")
        rows = explained(shared_sections(page.replace(f"#{other})", ")")) + page)
        for name, parameter in nmfArgs(method).parameters.items():
            assert f"`{name}`" in page
            if parameter.default is parameter.empty:
                assert rows[name] == "required"
            elif name not in LIMITS:
                assert ast.literal_eval(rows[name]) == as_printed(parameter.default), name

    def test_a_methods_page_has_no_argument_that_the_method_does_not_take(self, method):
        page, _ = overview(method)
        assert set(explained(page)) <= set(nmfArgs(method).parameters)

    def test_the_table_of_methods_ticks_what_each_method_supports(self, method):
        _, cells = overview(method)
        supports = nmfAlgorithm(method).supports
        assert [bool(cell) for cell in cells[-3:]] == [
            need in supports for need in (SPARSE, MISSING, FIXED)
        ]
