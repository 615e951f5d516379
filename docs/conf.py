"""Sphinx's settings, and the pages of the API reference, written from the package's `__all__`."""

import inspect
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx_gallery.sorting import ExplicitOrder

import pynmfr
import pynmfr.estimator

HERE = Path(__file__).parent
# The pages in order, each with the folders or modules whose names it shows. The longest match
# decides, and a name that matches none is an error.
PAGES = {
    "Fitting": ["api"],
    "Models": ["models"],
    "Fits": ["results"],
    "Measures and clusters": ["analysis", "ranks", "attribution"],
    "Plots": ["plots"],
    "Algorithms and stopping rules": ["solvers", "api.extension"],
    "Single updates": ["updates"],
    "Starts": ["starts"],
    "Reading and writing": ["io"],
    "Data": ["data", "datasets"],
    "R's generator and trees": ["rbase"],
    "Text": ["text"],
    "scikit-learn": ["estimator"],
    "Parity checks": ["parity"],
    "Errors": ["errors"],
}
PAGE_OF = {part: title for title, parts in PAGES.items() for part in parts}
GALLERY = [
    "subtypes",
    "signatures",
    "programs",
    "topics",
    "imputation",
    "deconvolution",
    "unmixing",
    "apportionment",
    "migration",
]

project = "pynmfr"
author = copyright = "The pynmfr developers"
release = tomllib.loads((HERE.parent / "pyproject.toml").read_text())["project"]["version"]

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
sphinx_gallery_conf = {
    "examples_dirs": "../scripts/examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"golub\.py",  # the demo, which has no pictures
    "within_subsection_order": ExplicitOrder([f"{name}.py" for name in GALLERY]),
    "capture_repr": (),  # the scripts print what they want read
    "remove_config_comments": True,
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
}
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "code"  # `seed` or `fit` is more often an argument than the function of that name
autodoc_typehints = "none"  # the docstrings say more than `Any` does
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
# scikit-learn adds these to an estimator, with links into its own manual.
autodoc_default_options = {
    "exclude-members": "set_fit_request, set_transform_request, set_score_request"
}
numpydoc_show_class_members = False  # autodoc shows them
smartquotes = False  # "brunet" is a value to type
toc_object_entries_show_parents = "hide"
pygments_style = "xcode"  # the theme's own prints results in pale grey
# Wide enough for code of 100 characters.
html_theme_options = {
    "page_width": "1200px",
    "sidebar_width": "250px",
    "body_max_width": "none",
    "code_font_size": "13px",
    "pre_bg": "#f6f6f6",
}


def public_names(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_names(value)
        else:
            yield f"{module.__name__}.{name}", value


def entry(name: str, value: Any) -> str:
    if value is pynmfr.Table:  # its methods are for the package's own use
        return f".. autoclass:: {name}()\n"
    if not name.endswith(f".{value.__name__}"):
        return f".. function:: {name}\n\n   Another name for :func:`{value.__name__}`.\n"
    if inspect.isclass(value):
        return f".. autoclass:: {name}\n   :members:\n   :show-inheritance:\n"
    return f".. autofunction:: {name}\n"


def page(title: str, shown: dict[str, Any]) -> str:
    """Return a table of the names with their summaries, and then the help of each."""
    heading = [title, "=" * len(title), "", ".. currentmodule:: pynmfr\n"]
    rows = [f"   {name.removeprefix('pynmfr.')}" for name in shown]
    table = [".. autosummary::", "   :nosignatures:\n", *rows, ""]
    return "\n".join([*heading, *table, *(entry(name, value) for name, value in shown.items())])


def write_reference(app: Any) -> None:
    pages = {title: {} for title in PAGES}
    names = dict(public_names(pynmfr)) | dict(public_names(pynmfr.estimator))
    for name in sorted(names, key=lambda name: (name != "pynmfr.nmf", name.lower())):
        path = names[name].__module__.split(".")[1:]
        pages[PAGE_OF.get(".".join(path)) or PAGE_OF[path[0]]][name] = names[name]
    folder = HERE / "api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number, (title, shown) in enumerate(pages.items(), 1):
        file = folder / f"{number:02}-{PAGES[title][0]}.rst"
        file.write_text(page(title, shown), encoding="utf-8")


def setup(app: Any) -> None:
    # Otherwise an example would be run again only when it changes, and not when the package does.
    shutil.rmtree(HERE / "gallery", ignore_errors=True)
    app.connect("builder-inited", write_reference)
