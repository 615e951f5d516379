"""Every public name has help that is complete, by numpydoc's validation."""

import importlib
import inspect
import pkgutil

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

MODULES = ["pynmfr", "pynmfr.text", "pynmfr.estimator", "pynmfr.parity"]
NOT_OUR_STYLE = {
    "GL01",  # the summary is on the line of the opening quotes, as in PEP 257
    "ES01",  # a small accessor needs no more than its summary
    "SS05",  # a summary may name the result and have no verb: "The basis matrix"
}


def public_names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.ismodule(value):
                yield f"{module.__name__}.{name}"


def sections(name):
    return NumpyDocString(inspect.getdoc(pkgutil.resolve_name(name)))


def exists(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


@pytest.mark.parametrize("name", list(public_names()))
class TestEveryPublicName:
    def test_a_docstring_has_its_parameters_its_result_see_also_and_an_example(self, name):
        excused = set(NOT_OUR_STYLE)
        if sections(name)["Attributes"] and not sections(name)["Parameters"]:
            excused.add("PR01")  # a class of results, which users read and never construct
        errors = validate(name)["errors"]
        assert [f"{code}: {text}" for code, text in errors if code not in excused] == []

    def test_see_also_refers_to_other_things_that_exist(self, name):
        """A name is looked for beside this one, then in `pynmfr`, then as it is written."""
        prefixes = [name.rpartition(".")[0] + ".", "pynmfr.", ""]
        others = [other for names, _ in sections(name)["See Also"] for other, _ in names]
        assert [o for o in others if not any(exists(prefix + o) for prefix in prefixes)] == []
