"""What stands around a port's statements: its imports, and the helpers that it uses."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

import pynmfr
from pynmfr.parity.port import helpers
from pynmfr.parity.port.printing import Comment, lines, unmarked
from pynmfr.parity.port.terms import python, variables_in

# What a port may import, in groups, by the name that it gets.
_IMPORTS = (
    {
        **{name: f"import {name}" for name in ("colorsys", "copy", "os", "re", "string", "sys")},
        "warnings": "import warnings",
        "ExitStack": "from contextlib import ExitStack",
        "Path": "from pathlib import Path",
    },
    {"np": "import numpy as np", "pd": "import pandas as pd"},
    {"nm": "import pynmfr as nm"},
)
_HELPERS = dict(inspect.getmembers(helpers, inspect.isfunction))
_BUILTINS = "all bool dict enumerate filter float globals int isinstance len list map max min"
_BUILTINS += " range slice str zip SystemExit object"
RESERVED = {
    *(name for group in _IMPORTS for name in group),
    *(*_HELPERS, *_BUILTINS.split(), "CAPTURE", "rplots"),
}
_RUNS_OF_A_SURVEY = 30
_HEADING = '''"""Ported from R by pynmfr migrate.

Each statement gave the values that it gave in R, on the inputs of that run. A branch that R did not
take is unchecked. What has no translation is marked TODO, and warns when it is reached.
"""'''


def _with_fewer_runs(function: Callable[..., Any], most: int) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        ranks: Any = positional[1] if positional[1:] else named.get("rank", named.get("range"))
        is_survey = function is pynmfr.nmfEstimateRank or (np.ndim(ranks) == 1 and len(ranks) > 1)
        nrun = named.get("nrun", _RUNS_OF_A_SURVEY if is_survey else 1)
        return function(*positional, **named | {"nrun": min(nrun, most)})

    return call


def trial_values(arguments: Sequence[str], nrun: int | None) -> dict[str, Any]:
    """Return the globals of a port that is tried with these arguments, and at most `nrun` runs."""
    values: dict[str, Any] = {}
    exec("\n".join(line for group in _IMPORTS for line in group.values()), values)
    values["sys"] = SimpleNamespace(argv=["", *arguments])
    if nrun:
        fewer = {
            f.__name__: _with_fewer_runs(f, nrun) for f in (pynmfr.nmf, pynmfr.nmfEstimateRank)
        }
        values["nm"] = SimpleNamespace(**vars(pynmfr) | fewer)
    return values | _HELPERS


def _helper(name: str) -> tuple[str, set[str]]:
    """Return a helper's source without its annotations, and the names that it uses."""
    source = inspect.getsource(_HELPERS[name])
    node: Any = ast.parse(source).body[0]
    node.returns = None
    for parameter in ast.walk(node.args):
        vars(parameter).pop("annotation", None)
    signature = f"def {name}({ast.unparse(node.args)}):"
    rest = source.splitlines()[node.body[0].lineno - 1 :]
    return "\n".join([signature, *rest]), variables_in(*node.body)


def module_text(body: list[ast.stmt], folder: str, has_loose_plots: bool) -> str:
    """Write a whole script. Its captured values are in a `folder` beside it."""
    body = unmarked(body)
    if has_loose_plots:
        opening = [
            python("rplots = ExitStack()"),
            ast.Expr(python("rplots.enter_context(nm.pdf())")),
        ]
        note = Comment("# As in R, the plots outside any device go to Rplots.pdf.")
        body = [note, *opening, Comment(), *body, ast.Expr(python("rplots.close()"))]
    used, sources = variables_in(*body), dict[str, str]()
    while lacking := (used & _HELPERS.keys()) - sources.keys():
        for name in lacking:
            sources[name], needed = _helper(name)
            used |= needed
    constants = [f'CAPTURE = Path(__file__).resolve().parent / "{folder}"'] * ("CAPTURE" in used)
    used |= {"Path"} if constants else set()
    imports = ["\n".join(x for name, x in group.items() if name in used) for group in _IMPORTS]
    top = "\n\n".join(filter(None, [_HEADING, *imports, *constants]))
    parts = [top, *(sources[name] for name in sorted(sources)), "\n".join(lines(body)).strip("\n")]
    return "\n\n\n".join(parts) + "\n"
