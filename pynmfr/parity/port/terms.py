"""Pieces of the port with their values, and the kinds by which idioms are chosen."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.survey import NMFRank
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.models.standard import NMF
from pynmfr.parity.port.printing import lines, spelt
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.plots.heatmap_contents import Heatmap
from pynmfr.results.collections import NMFList

# Each kind of value, and the wider words that an idiom may use for it. idioms.txt explains them.
KINDS = {
    "null": "",
    "scalar": "atomic",
    "array": "atomic vector",
    "named": "atomic vector series",
    "column": "atomic vector series",
    "matrix": "atomic table",
    "frame": "atomic table",
    "list": "items",
    "dict": "items mapping",
    "ranks": "items mapping",
    "features": "items mapping",
    "fit": "object",
    "survey": "object",
    "fits": "object",
    "eset": "object",
    "heatmap": "",
    "function": "",
    "other": "",
}
_CLASSES = {
    NMF: "fit",
    NMFRank: "survey",
    NMFList: "fits",
    ExpressionSet: "eset",
    Heatmap: "heatmap",
}
_CELLS = {"b": "logical", "i": "numeric integer", "u": "numeric integer", "f": "numeric"}
_INFERRED = {"boolean": "b", "integer": "i", "floating": "f", "mixed-integer-float": "f"}
_SCALARS = str | int | float | np.generic


def python(text: str, /, **nodes: ast.AST | list[Any]) -> Any:
    """Parse one statement or expression, and put `nodes` in the places of their names."""

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return nodes.get(node.id, node)

    statement = ast.parse(text).body[0]
    return Filling().visit(statement.value if isinstance(statement, ast.Expr) else statement)


def constant(node: ast.AST) -> Any:
    """Return the value of a literal, or else Ellipsis."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ...


def variables_in(*nodes: ast.AST) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def shifted(node: ast.expr, by: int) -> ast.expr:
    """Add a whole number, so that ``i + 1 - 1`` is ``i``."""
    match node:
        case ast.Constant(int(value)):
            return python(str(value + by))  # type: ignore[no-any-return]
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, ast.Constant(int(value))):
            node, by = left, by + (value if isinstance(sign, ast.Add) else -value)
        case ast.Subscript(ast.BinOp() | ast.Subscript() as whole, ast.Slice() as part):
            if len(spelt(inner := shifted(whole, by))) < len(spelt(whole)):
                return ast.Subscript(inner, part)
    return python(f"x {'+' if by > 0 else '-'} {abs(by)}", x=node) if by else node


def _cells(value: Any) -> str:
    """Say what the cells are: logical, numeric, integer, character or factor."""
    if isinstance(value, pd.DataFrame):
        kinds = {getattr(kind, "kind", "O") for kind in value.dtypes}
        return _CELLS[min(kinds, key="fiub".index)] if kinds and kinds <= set(_CELLS) else ""
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        return "factor"
    cells = np.ravel(value)
    kind = cells.dtype.kind
    if kind == "O":
        kind = _INFERRED.get(pd.api.types.infer_dtype(cells), "O")
    return _CELLS.get(kind, "character")


def kind_of(value: Any, hints: Iterable[str]) -> str:
    """Tell the kind of a value. Of those that look the same in Python, take the first hint."""
    if isinstance(value, pd.Series):
        kinds = ["column", "named"][:: 1 if value.index.dtype.kind == "i" else -1]
    elif isinstance(value, pd.DataFrame):
        kinds = ["matrix", "frame"]
    elif isinstance(value, list):
        kinds = ["array", "list"] if all(isinstance(x, _SCALARS) for x in value) else ["list"]
    elif isinstance(value, dict):
        kinds = ["dict", "ranks", "features"]
    elif isinstance(value, np.ndarray | pd.Index | pd.Categorical | range | tuple):
        return "matrix" if np.ndim(value) == 2 else "array"
    elif value is None or isinstance(value, _SCALARS):
        return "null" if value is None else "scalar"
    else:
        kinds = [kind for cls, kind in _CLASSES.items() if isinstance(value, cls)]
        return kinds[0] if kinds else "function" if callable(value) else "other"
    return next((hint for hint in hints if hint in kinds), kinds[0])


@dataclass
class Scope:
    """The variables at one place in the port, with the values of a trial run."""

    values: dict[str, Any]  # by their names in Python; also the modules
    # By R's name: the hints of a variable's kind, a function's `Definition`, or a column's `Term`.
    variables: dict[str, Any] = field(default_factory=dict)
    returned: list[str] = field(default_factory=list)  # the hints of the function's value

    def branch(self) -> "Scope":
        return replace(self, values=dict(self.values), variables=dict(self.variables))

    def _outcome(self, how: Callable[..., Any], text: Callable[[], str]) -> Any:
        try:
            return how(text(), self.values)
        except Untranslatable:
            raise
        except Exception as error:
            raise Untranslatable(f"Python raised {type(error).__name__}: {error}") from error

    def run(self, body: list[ast.stmt]) -> None:
        self._outcome(exec, lambda: "\n".join(lines(body)))

    def value_of(self, node: ast.expr) -> Any:
        return self._outcome(eval, lambda: spelt(node))


@dataclass
class Term:
    """An expression of the port. It is run only if its value or its kind is asked for."""

    node: ast.expr
    scope: Scope
    hints: tuple[str, ...] = ()
    symbol: str = ""  # R's name, if it is a variable
    is_double: bool = False  # R spells it as a number without an L

    @cached_property
    def value(self) -> Any:
        return self.scope.value_of(self.node)

    @cached_property
    def kind(self) -> str:
        return kind_of(self.value, self.hints)

    @cached_property
    def traits(self) -> set[str]:
        """All the words that are true of it."""
        words = {"any", self.kind, *KINDS[self.kind].split()}
        if "atomic" in words:
            words |= {*_cells(self.value).split()}
        if isinstance(self.value, pd.Series | pd.DataFrame):
            words.add("pandas")
            # Whether its rows and its columns have names.
            named = (axis.dtype.kind != "i" for axis in self.value.axes)
            words |= {word for word, has in zip(("labelled", "titled"), named, strict=False) if has}
        if "numeric" in words and "table" not in words:
            is_negated = isinstance(self.node, ast.UnaryOp)
            words |= (
                {"positive"} if np.all(np.asarray(self.value) > 0) and not is_negated else set()
            )
        if isinstance(self.node, ast.Call) and getattr(self.node.func, "id", "") == "range":
            words |= {"span"} if len(self.node.args) == 2 else set()
        if self.kind == "array" and not len(self.value):
            words.add("empty")
        if isinstance(self.value, dict) and all(type(key) is not str for key in self.value):
            words.add("numbered")
        if isinstance(text := constant(self.node), str) and not re.search(r"\[:|\\[<>]", text):
            words.add("pattern")  # one that Python's regular expressions read as R's do
        return words

    def derived(self, text: str, /, *hints: str, **nodes: ast.AST) -> "Term":
        """Make a term of a template in which this one is ``x``."""
        return Term(python(text, x=self.node, **nodes), self.scope, hints or (self.kind,))


class Names:
    """The Python name of each R name. No two are the same, and none hides what the port uses."""

    def __init__(self, reserved: Iterable[str], in_r: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist}
        self._names: dict[str, str] = {}
        for name in sorted(in_r, key=lambda name: (not name.isidentifier(), name)):
            self[name]  # so that a_b keeps its name beside a.b

    def __getitem__(self, in_r: str) -> str:
        if in_r not in self._names:
            self._names[in_r] = self.new(in_r)
        return self._names[in_r]

    def new(self, like: str) -> str:
        letters = unicodedata.normalize("NFKC", like)  # as Python reads names
        name = "".join(c if f"a{c}".isidentifier() else "_" for c in letters).strip("_")
        name = name if name.isidentifier() else f"x{name}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def unused(name: str, nodes: Iterable[ast.AST] | Mapping[str, Any]) -> str:
    """Name the variable of a comprehension so that it hides none of those in `nodes`."""
    taken = nodes if isinstance(nodes, Mapping) else variables_in(*nodes)
    while name in taken:
        name += "_"
    return name
