"""Translating an expression: variables, calls, subscripts, and loops such as sapply."""

import ast
import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.parity.port.adapters import bare, item_of
from pynmfr.parity.port.combining import COMBINING
from pynmfr.parity.port.functions import Definition
from pynmfr.parity.port.idioms import Arguments, apply_idiom, as_scalar, bind
from pynmfr.parity.port.package import package_call
from pynmfr.parity.port.subscripts import picked
from pynmfr.parity.port.syntax import (
    Block,
    Call,
    Code,
    Function,
    Literal,
    Symbol,
    Untranslatable,
    names_in,
)
from pynmfr.parity.port.terms import Names, Scope, Term, python, unused

_CONSTANTS = {
    "pi": "np.pi",
    "letters": "list(string.ascii_lowercase)",
    "LETTERS": "list(string.ascii_uppercase)",
}
CodeArguments = list[tuple[str, Code]]


def _literal(code: Literal) -> ast.expr:
    value = code.value
    if isinstance(value, float) and not math.isfinite(value):
        return python("np.nan" if math.isnan(value) else "np.inf")  # type: ignore[no-any-return]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return ast.Constant(int(value) if is_whole else value)


def _lambda(parameter: str, body: ast.expr) -> Any:
    match body:
        case ast.Call(ast.Name() as function, [ast.Name(only)], []) if only == parameter:
            return function
    return python(f"lambda {parameter}: x", x=body)


def _formula(code: Code) -> str:
    """Spell a formula whose terms are variables and numbers."""
    match code:
        case Call("~" | "+" as sign, [(_, left), (_, right)]):
            return f"{_formula(left)} {sign} {_formula(right)}"
        case Symbol(name):
            return name if name.isidentifier() else f"`{name}`"
        case Literal(float(number)):
            return f"{number:g}"
    raise Untranslatable("there is no idiom for this formula")


class Expressions(ABC):
    """Translates the expressions of one script."""

    def __init__(self, names: Names) -> None:
        self.names = names

    @abstractmethod
    def call_of(self, definition: Definition, arguments: Arguments, scope: Scope) -> Term:
        """Translate a call of one of the script's own functions."""

    @abstractmethod
    def anonymous(self, function: Function) -> Definition:
        """Name a function that is too long for a lambda."""

    def term(self, code: Code, scope: Scope) -> Term:
        match code:
            case Literal():
                return Term(_literal(code), scope, is_double=code.is_double)
            case Symbol(name):
                return self._variable(name, scope)
            case Block([only]):
                return self.term(only.code, scope)
            case Function():
                return self._as_value(code, scope)
            case Call():
                if isinstance((term := self._call(code, scope)).node, ast.stmt):
                    raise Untranslatable("an assignment is used as a value")
                return term
        raise Untranslatable("several statements, or none, stand for a value")

    def _variable(self, name: str, scope: Scope) -> Term:
        known = scope.variables.get(name)
        if isinstance(known, Term):
            return known
        if isinstance(known, tuple):
            return Term(ast.Name(self.names[name]), scope, known, symbol=name)
        if known is None and name in _CONSTANTS:
            return Term(python(_CONSTANTS[name]), scope)
        try:
            return self._as_value(Symbol(name), scope)
        except Untranslatable:
            raise Untranslatable(f"{name} has no value in Python") from None

    def _as_value(self, function: Code, scope: Scope) -> Term:
        """Translate a function that is passed on, as one of a vector of numbers."""
        example = Term(python("[pd.Series([1.0, 3.0, 2.0], ['a', 'b', 'c'])]"), scope)
        name, result = self._applied(function, example, [], "named")
        return Term(_lambda(name, result.node), scope)

    def arguments(self, given: CodeArguments, scope: Scope) -> Arguments:
        return [(name, self.term(code, scope)) for name, code in given]

    def subscripts(self, given: list[Code], scope: Scope) -> list[Term | None]:
        return [None if code is None else self.term(code, scope) for code in given]

    def _call(self, code: Call, scope: Scope) -> Term:
        if not isinstance(scope.variables.get(code.name), Definition):
            if special := self._special(code, scope):
                return special
            if code.arguments and isinstance(inner := code.values[0], Call):
                pair = f"{code.name}({inner.name})"
                given = inner.arguments + code.arguments[1:]
                if found := apply_idiom(pair, lambda: self.arguments(given, scope), scope):
                    return found
        return self.called(code.name, self.arguments(code.arguments, scope), scope)

    def called(self, name: str, arguments: Arguments, scope: Scope) -> Term:
        """Translate a call whose arguments are translated. The result may be an assignment."""
        known = scope.variables.get(name)
        if isinstance(known, Definition):
            return self.call_of(known, arguments, scope)
        if known is not None and callable(scope.values.get(self.names[name])):
            nodes = [term.node for _, term in arguments]
            return Term(ast.Call(ast.Name(self.names[name]), nodes, []), scope)
        if found := apply_idiom(name, lambda: arguments, scope):
            return found
        if name in COMBINING:
            return COMBINING[name](arguments, scope)
        if found := package_call(name, arguments, scope):
            return found
        raise Untranslatable(f"there is no idiom for this use of {name}")

    def _special(self, code: Call, scope: Scope) -> Term | None:
        """Translate a call that does not simply evaluate its arguments."""
        match code.name, code.values:
            case "[", [x, _, _, *_]:
                options = {name: x for name, x in code.arguments if name == "drop"}
                drops = options.get("drop", Literal(True)) == Literal(True)
                places = [i for name, i in code.arguments[1:] if name != "drop"]
                subscripts = self.subscripts(places, scope)
                return picked(self.term(x, scope), subscripts, drops)
            case "if", [test, yes, no]:
                first, second = self.term(yes, scope), self.term(no, scope)
                node = ast.IfExp(as_scalar(self.term(test, scope)).node, first.node, second.node)
                return Term(node, scope, first.hints)
            case "subset" | "with", [x, inside] if not code.arguments[1][0]:
                frame, columns = self.term(x, scope), scope.branch()
                for title in names_in(inside) & {*frame.value.columns}:
                    columns.variables[title] = frame.derived(
                        "x[t]", "column", t=ast.Constant(title)
                    )
                value = self.term(inside, columns)
                return value if code.name == "with" else picked(frame, [value, None], False)
            case "as.data.frame", [Symbol() as x] if "vector" in self.term(x, scope).traits:
                return self.called("data.frame", [("", self.term(x, scope))], scope)
            case "nmf", [Call("~") as formula, *_]:
                return self._with_formula(formula, code.arguments[1:], scope)
            case "lapply" | "sapply", _:
                return self._over_items(code, scope)
            case "apply", _:
                return self._over_margin(code, scope)
            case "do.call", [Symbol(name) | Literal(name), items] if name in ("cbind", "rbind"):
                return _bound_together(name, self.term(items, scope))
        return None

    def _with_formula(self, formula: Code, rest: CodeArguments, scope: Scope) -> Term | None:
        """R finds a formula's variables by itself. Here they are passed as `data`."""
        names = sorted(names_in(formula) & scope.variables.keys())
        keys: list[ast.expr | None] = [*map(ast.Constant, names)]
        data = ast.Dict(keys, [bare(self._variable(name, scope)) for name in names])
        given = self.arguments(rest, scope)
        for term in (term for name, term in given if name == "data"):
            data = ast.Dict([*data.keys, None], [*data.values, term.node])
        others = [(name, term) for name, term in given if name != "data"]
        text = Term(ast.Constant(_formula(formula)), scope)
        return package_call("nmf", [("", text), *others, ("data", Term(data, scope))], scope)

    def _applied(
        self, function: Code, items: Term, more: CodeArguments, *hints: str
    ) -> tuple[str, Term]:
        """Translate a function of each item. Return the item's name, and the function's value."""
        scope = items.scope.branch()
        items = replace(items, scope=scope)
        match function:
            case Function([(parameter, _)], body) if not more and not _has_statements(body):
                item = item_of(items, self.names[parameter], *hints)
                scope.variables[parameter] = (item.kind,)
                return self.names[parameter], self.term(body, scope)
            case Function():
                name = unused("item", scope.values)
                given = [("", item_of(items, name, *hints)), *self.arguments(more, scope)]
                return name, self.call_of(self.anonymous(function), given, scope)
            case Symbol(called) | Literal(str(called)):
                name = unused("item", scope.values)
                given = [("", item_of(items, name, *hints)), *self.arguments(more, scope)]
                return name, self.called(called, given, scope)
        raise Untranslatable("a function is computed")

    def _over_items(self, code: Call, scope: Scope) -> Term:
        bound, more = bind(["X", "FUN"], code.arguments)
        x = self.term(bound["X"], scope)
        items, keys = items_of(x)
        name, result = self._applied(bound["FUN"], items, more, *items.hints)
        if keys is None and code.name == "sapply" and "character" in x.traits:
            keys = x.node  # sapply names its results after texts
        template = "[y for item in x]"
        if keys is not None:
            pairs = "x.items()" if "mapping" in x.traits else "zip(keys, x, strict=True)"
            template = f"{{str(key): y for key, item in {pairs}}}"
            items = x if "mapping" in x.traits else items
        item, key = ast.Name(name), ast.Name(unused("name", [result.node, ast.Name(name)]))
        node = python(template, y=result.node, x=items.node, item=item, key=key, keys=keys or item)
        listed = Term(node, scope, ("list", f"of {result.kind}"))
        if code.name == "lapply" or "atomic" not in result.traits:
            return listed
        if result.kind == "scalar":
            return listed.derived("np.array(x)" if keys is None else "pd.Series(x)", "named")
        return listed.derived("cbind(x)", "matrix")

    def _over_margin(self, code: Call, scope: Scope) -> Term:
        bound, more = bind(["X", "MARGIN", "FUN"], code.arguments)
        x, margin = self.term(bound["X"], scope), self.term(bound["MARGIN"], scope).value
        if "table" not in x.traits or np.ndim(margin) or margin not in (1, 2):
            raise Untranslatable("apply goes over neither rows nor columns")
        x = x if isinstance(x.value, pd.DataFrame) else x.derived("pd.DataFrame(x)")
        columns = x.derived("x.T") if margin == 1 else x
        name, result = self._applied(bound["FUN"], columns.derived("[x.iloc[:, 0]]"), more)
        function = _lambda(name, result.node)
        if result.kind == "scalar":
            axis = ", axis=1" * (margin == 1)
            return Term(python(f"x.apply(f{axis})", x=x.node, f=function), scope)
        return columns.derived("by_column(x, f)", "matrix", f=function)


def _bound_together(name: str, items: Term) -> Term:
    """Translate ``do.call(cbind, items)``, or the same with rbind."""
    if "items" not in items.traits or not len(items.value):
        raise Untranslatable(f"there is no idiom for this use of {name}")
    parts = items_of(items)[0]
    first = Term(python("next(iter(x))", x=parts.node), items.scope, parts.hints)
    if "table" not in first.traits:
        given = parts.derived("list(x)") if "numbered" in items.traits else items
        return given.derived("cbind(x)" if name == "cbind" else "cbind(x).T", "matrix")
    if first.kind == "frame":
        return parts.derived("data_frame(*x)" if name == "cbind" else "stack(*x)", "frame")
    return parts.derived("cbind(*x)" if name == "cbind" else "cbind(*(t.T for t in x)).T", "matrix")


def _has_statements(body: Code) -> bool:
    return isinstance(body, Block) and len(body.statements) > 1


def items_of(x: Term) -> tuple[Term, ast.expr | None]:
    """Return what a loop over `x` goes through, hinted as its items are, and any names."""
    hints = tuple(hint.removeprefix("of ") for hint in x.hints if hint.startswith("of "))
    if x.kind == "features":
        keys = None if "numbered" in x.traits else x.node
        return x.derived("[np.asarray(part) + 1 for part in x.values()]", "array"), keys
    if "mapping" in x.traits:
        is_named = x.kind == "ranks" or "numbered" not in x.traits
        return x.derived("x.values()", *hints or ["any"]), x.node if is_named else None
    if x.kind == "frame":
        return x.derived("[column for _, column in x.items()]", "column"), x.derived(
            "x.columns"
        ).node
    if x.kind == "scalar":
        return x.derived("[x]"), None
    if x.kind in ("named", "fits"):
        return x, x.derived("x.index" if x.kind == "named" else "x.names").node
    if not x.traits & {"vector", "list"}:
        raise Untranslatable(f"there is no idiom for going through a {x.kind}")
    return replace(x, hints=hints), None
