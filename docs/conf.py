"""Sphinx's settings, and the pages of the API reference, written from the package's `__all__`."""

import inspect
import shutil
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pynmfr
import pynmfr.estimator

HERE = Path(__file__).parent
# A page for each part of the package, in this order. Any other part follows under its own name.
TITLES = {
    "engine": "Fitting",
    "models": "Models, fits and accessors",
    "analysis": "Measures and clusters",
    "plots": "Plots",
    "algorithms": "Algorithms, updates and stopping rules",
    "starts": "Starts",
    "io": "Reading and writing",
    "store": "Saving and loading",
    "datasets": "Data",
    "rbase": "R's generator and trees",
    "text": "Text",
    "estimator": "scikit-learn",
    "parity": "Parity checks",
    "errors": "Errors",
}

project = "pynmfr"
author = copyright = "The pynmfr developers"
release = tomllib.loads((HERE.parent / "pyproject.toml").read_text())["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 2
default_role = "code"  # `seed` or `fit` is more often an argument than the function of that name
autodoc_typehints = "none"  # the docstrings say more than `Any` does
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
napoleon_use_param = False  # types such as "model" are words, and no links
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"
html_theme_options = {"page_width": "1140px", "sidebar_width": "250px"}


def public_names(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_names(value)
        else:
            yield f"{module.__name__}.{name}", value


def entry(name: str, value: Any) -> str:
    if inspect.isclass(value):
        return f".. autoclass:: {name}\n   :members:\n   :show-inheritance:\n"
    return f".. autofunction:: {name}\n"


def write_reference(app: Any) -> None:
    pages = defaultdict(list, {part: [] for part in TITLES})
    names = dict(public_names(pynmfr)) | dict(public_names(pynmfr.estimator))
    for name in sorted(names, key=lambda name: (name != "pynmfr.nmf", name.lower())):
        pages[names[name].__module__.split(".")[1]].append(entry(name, names[name]))
    folder = HERE / "api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number, (part, entries) in enumerate(pages.items(), 1):
        title = TITLES.get(part, part)
        text = "\n".join([title, "=" * len(title), "", ".. currentmodule:: pynmfr\n", *entries])
        (folder / f"{number:02}-{part}.rst").write_text(text, encoding="utf-8")


def setup(app: Any) -> None:
    app.connect("builder-inited", write_reference)
