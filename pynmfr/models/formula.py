"""Formulas such as ``V ~ 3 + batch + log(age)``: a target, a rank and fixed terms.

Python's own parser reads the text once R's names have been set aside. Nothing is executed:
only arithmetic and the functions listed here are evaluated.
"""

import ast
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.common.arguments import suggestion
from pynmfr.data.labels import (
    Names,
    already_paired,
    as_factor,
    component_names,
    in_order,
    of_length,
    real_labels,
    share_labels,
)
from pynmfr.data.table import annotations, open_table
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError
from pynmfr.models.terms import term_table

MAX_LENGTH = 2000
_NAME = re.compile(r"`([^`]+)`|((?<![\w.])(?:[^\W\d]|\.(?!\d))[\w.]*)")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "I": lambda values: values,
    "factor": lambda values: as_factor(values, "factor"),
    "as.factor": lambda values: as_factor(values, "factor"),
}


class Formula(NamedTuple):
    """What a formula says, as arguments for `nmfModel`."""

    rank: Any
    target: Any
    bterms: pd.DataFrame
    cterms: pd.DataFrame


def is_formula(x: Any) -> bool:
    return isinstance(x, str) and "~" in x


class _Reader:
    def __init__(self, text: str, variables: Any) -> None:
        self.text, self.variables = text, ChainMap(dict(variables))
        self.names: list[str] = []
        # What a Series can follow: the target's samples, its features, or an earlier variable.
        self.axes: list[Names] = [None, None]
        self.followed: int | None = None  # which of these the term being read follows

    def fail(self, problem: str) -> NMFValueError:
        return NMFValueError(f"In the formula {self.text[:80]!r}: {problem}")

    def parse(self) -> tuple[ast.expr | None, ast.expr]:
        def set_aside(match: re.Match[str]) -> str:
            self.names.append(match[1] or match[2])
            return f" _{len(self.names) - 1} "

        if len(self.text) > MAX_LENGTH:
            raise self.fail(f"it is longer than {MAX_LENGTH} characters.")
        source = " ".join(_NAME.sub(set_aside, self.text).replace("^", "**").split())
        try:
            if "#" in source:
                raise SyntaxError
            left, right = (
                ast.parse(side.strip() or "()", mode="eval").body for side in source.split("~")
            )
        except (SyntaxError, ValueError, MemoryError):
            raise self.fail("it must read target ~ term + term, with no interactions.") from None
        return None if source.startswith("~") else left, right

    def spelling(self, node: ast.AST) -> str:
        return re.sub(r"\b_(\d+)\b", lambda match: self.names[int(match[1])], ast.unparse(node))

    def terms(self, node: ast.expr, added: bool = True) -> Iterator[tuple[ast.expr, bool]]:
        """Yield each term, and whether it is added or taken away."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            yield from self.terms(node.left, added)
            yield from self.terms(node.right, added == isinstance(node.op, ast.Add))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            yield from self.terms(node.operand, not added)
        elif isinstance(node, ast.Name | ast.Call | ast.Constant):
            yield node, added
        else:
            raise self.fail(f"{self.spelling(node)} is no term. Write arithmetic inside I().")

    def lookup(self, node: ast.expr) -> Any:
        name = self.spelling(node)
        if name not in self.variables:
            raise self.fail(
                f"{name!r} is not in data=. {suggestion(name, map(str, self.variables))}"
            )
        return self.variables[name]

    def paired(self, node: ast.expr) -> Any:
        """Look a variable up, and put it in the order of the items that its labels name."""
        values = self.lookup(node)
        if not isinstance(values, pd.Series):
            return values
        if not any(share_labels(values.index, names) for names in self.axes):
            self.axes.append(values.index)
            if real_labels(values.index) is None:
                return values
        # Features and samples can have labels in common, as numbers do. Then the length decides.
        self.followed = min(
            (k for k, names in enumerate(self.axes) if share_labels(values.index, names)),
            key=lambda k: of_length(self.axes[k], len(values)) is None,
        )
        items = ("samples", "features", "other terms")[min(self.followed, 2)]
        name = f"the term {self.spelling(node)!r}"
        return in_order(values, name, items, self.axes[self.followed], extra=True)

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name():
                return pd.Series(self.paired(node)).reset_index(drop=True)
            case ast.Constant(int() | float() as constant):
                return np.float64(constant)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(operand))
            case ast.Call(function, [argument], []) if self.spelling(function) in _FUNCTIONS:
                return _FUNCTIONS[self.spelling(function)](self.value(argument))
        raise self.fail(
            f"cannot evaluate {self.spelling(node)}. The functions are {', '.join(_FUNCTIONS)}."
        )

    def vectors(
        self, node: ast.expr, shape: tuple[int, int] | None
    ) -> Iterator[tuple[str, ast.expr, bool]]:
        """Split a term that is a matrix. Yield each name and term, and if it has the rows of V.

        The vectors are the columns, unless only the rows are as long as a side of the target.
        """
        name = self.spelling(node)
        matrix: Any = self.lookup(node) if isinstance(node, ast.Name) else None
        if not isinstance(matrix, np.ndarray | pd.DataFrame) or matrix.ndim != 2:
            yield name, node, False
            return
        table = pd.DataFrame(matrix)
        is_basis = shape is None or len(table) == shape[0]
        if shape and not is_basis and (len(table) != shape[1] or isinstance(matrix, np.ndarray)):
            table = table.T
        labels = component_names(table.columns)
        for k in range(table.shape[1]):
            label = f"{name}{k + 1}" if labels is None else str(labels[k])
            self.names.append(f"{name}[{k}]")
            column = table.iloc[:, k]
            is_plain = isinstance(matrix, np.ndarray)
            self.variables[self.names[-1]] = column.to_numpy() if is_plain else column
            yield label, ast.Name(f"_{len(self.names) - 1}"), is_basis

    def variable(self, node: ast.expr) -> "pd.Series[Any]":
        """Evaluate a term. It keeps labels that the target lacks, for the factors may have them."""
        self.followed = None
        try:
            with np.errstate(all="ignore"):
                values = pd.Series(self.value(node))
            own = None if self.followed in (None, 0, 1) else self.axes[self.followed]
            return values if own is None else values.set_axis(own)
        except (NMFError, RecursionError):
            raise
        except Exception as error:  # each type of column has errors of its own
            raise self.fail(f"cannot evaluate {self.spelling(node)}: {error}") from None


def read_formula(
    text: str, data: Any, rank: Any, target: Any = None, shape: tuple[int, int] | None = None
) -> Formula:
    """Read a formula, looking names up in `data` and then in the target's annotations.

    A term with a value for each sample is a coefficient term, unless its labels are those of
    the features. Any other is a basis term.
    """
    if data is not None and not isinstance(data, Mapping | pd.DataFrame):
        raise NMFTypeError(f"data must be a dict or a DataFrame, not {type(data).__name__}.")
    reader = _Reader(text, {} if data is None else data)
    try:
        return _read(reader, rank, target, shape)
    except RecursionError:
        raise reader.fail("it is nested too deeply.") from None


def _table(terms: dict[str, "pd.Series[Any]"], name: str, items: str, names: Names) -> pd.DataFrame:
    """Join terms that the reader has paired with the target, which has these `names`."""
    columns = {
        key: values.array if real_labels(values.index) is None else values
        for key, values in terms.items()
    }
    table = term_table(columns, name, items, as_in_r=True)
    return table if real_labels(names) is None else already_paired(table, names)


def _read(reader: _Reader, rank: Any, target: Any, shape: tuple[int, int] | None) -> Formula:
    left, right = reader.parse()
    signed_terms = list(reader.terms(right))
    if left is not None:
        target = reader.lookup(left)
    if left is not None or len(getattr(target, "shape", ())) == 2:
        table = open_table(target, "target" if left is None else reader.spelling(left))
        shape, reader.axes = table.shape, [table.columns, table.rows]
    reader.variables.maps += [dict(table) for table in reversed(annotations(target))]
    variables, of_features = {}, set()
    for node, added in signed_terms:
        if not isinstance(node, ast.Constant):
            for name, term, is_basis in reader.vectors(node, shape):
                variables[name] = reader.variable(term)
                if reader.followed == 1 or (is_basis and reader.followed != 0):
                    of_features.add(name)
                if not added:
                    del variables[name]
        elif added and node.value != 0:  # "- 1" and "+ 0" drop an intercept, and there is none
            if rank is not None and not np.array_equal(rank, node.value):  # type: ignore[arg-type]
                raise reader.fail(
                    f"it gives the rank {node.value!r}, and so does the call: {rank}."
                )
            rank = node.value
    lengths = [len(values) for values in variables.values()]
    n, p = shape or (next((size for size in lengths if size != lengths[0]), 0), sum(lengths[:1]))
    for name, values in variables.items():
        if len(values) not in (n, p):
            raise reader.fail(f"{name} has {len(values)} values, for {n} features and {p} samples.")
    bterms = {k: values for k, values in variables.items() if len(values) != p or k in of_features}
    cterms = {name: values for name, values in variables.items() if name not in bterms}
    samples, features = reader.axes[:2]
    tables = (
        _table(bterms, "bterms", "features", features),
        _table(cterms, "cterms", "samples", samples),
    )
    return Formula(rank, (n, p) if target is None else target, *tables)
