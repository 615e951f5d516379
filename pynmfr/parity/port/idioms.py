"""Reading the table of idioms, and finding the line that fits a call."""

import ast
import copy
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from pynmfr.parity.port.adapters import ADAPTERS, each
from pynmfr.parity.port.printing import spelt
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.parity.port.terms import Scope, Term, constant, python, unused, variables_in

_LINE = re.compile(r"(?P<names>.+?) \((?P<parameters>.*)\)(?: -> (?P<kind>\w+))? => (?P<code>.+)")
# The kinds that a result takes from an operand, where Python cannot tell.
_INHERITED = "named", "column", "matrix", "frame"
_DRAWING = re.compile(r"nm\.(nmf|sample|r[a-z]+|synthetic)")
Arguments = list[tuple[str, Term]]


@dataclass(frozen=True)
class Idiom:
    parameters: ast.arguments
    kind: str | None
    template: ast.AST


@functools.cache
def table() -> dict[str, list[Idiom]]:
    text = files(__package__).joinpath("idioms.txt").read_text("utf-8")
    idioms: dict[str, list[Idiom]] = {}
    for line in re.sub(r"\n +", " ", text).splitlines():
        if not line or line.startswith("#"):
            continue
        if (found := _LINE.fullmatch(line)) is None:
            raise ValueError(f"This is no idiom: {line}")
        parameters = python(f"def f({found['parameters']}): pass").args
        for word in found["names"].split():
            name, _, own = word.partition(":") if word != ":" else (word, "", "")
            template = python(found["code"].replace("NAME", own or name))
            idioms.setdefault(name, []).append(Idiom(parameters, found["kind"], template))
    return idioms


def _holds(condition: ast.expr | None, term: Term) -> bool:
    match condition:
        case None:
            return True
        case ast.Name(word):
            return word in term.traits
        case ast.BinOp(left, ast.BitAnd(), right):
            return _holds(left, term) and _holds(right, term)
        case ast.BinOp(left, ast.BitOr(), right):
            return _holds(left, term) or _holds(right, term)
        case ast.UnaryOp(ast.Invert(), operand):
            return not _holds(operand, term)
    return bool(constant(condition) == constant(term.node))


def bind(
    names: list[str], given: list[tuple[str, Any]], exact: tuple[str, ...] = ()
) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    """Match arguments as R does: by name, by the start of one, by place. Also return the rest."""
    bound, rest = {}, []
    for name, value in given:
        starting = [known for known in names if name and known.startswith(name)]
        if name in (*names, *exact) or len(starting) == 1:
            bound[name if name in (*names, *exact) else starting[0]] = value
        else:
            rest.append((name, value))
    free = [name for name in names if name not in bound]
    left = []
    for name, value in rest:
        if not name and free:
            bound[free.pop(0)] = value
        else:
            left.append((name, value))
    return bound, left


def _fitted(idiom: Idiom, arguments: Arguments, scope: Scope) -> dict[str, Any] | None:
    """Return the operand for each parameter, if the arguments fit."""
    signature = idiom.parameters
    given = [(name.replace(".", "_").replace("from", "start"), term) for name, term in arguments]
    names, exact = ([p.arg for p in listed] for listed in (signature.args, signature.kwonlyargs))
    bound, rest = bind(names, given, tuple(exact))
    defaults = [None] * (len(names) - len(signature.defaults)) + [*signature.defaults]
    parameters = zip(
        [*signature.args, *signature.kwonlyargs], defaults + signature.kw_defaults, strict=True
    )
    for parameter, default in parameters:
        if parameter.arg not in bound:
            if default is None:
                return None
            bound[parameter.arg] = Default(default, scope)
        if not _holds(parameter.annotation, bound[parameter.arg]):
            return None
    if signature.vararg and all(_holds(signature.vararg.annotation, t) and not n for n, t in rest):
        return bound | {signature.vararg.arg: [term for _, term in rest]}
    if signature.kwarg and all(name for name, _ in rest):
        return bound | {signature.kwarg.arg: dict(rest)}
    return None if rest else bound


class Default(Term):
    """An argument that the call left out."""


class _Filling(ast.NodeTransformer):
    """Puts the operands in a template, and applies the words in capitals."""

    def __init__(self, operands: dict[str, Any], scope: Scope) -> None:
        self.operands, self.scope = operands, scope

    def _operand(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name) and node.id in self.operands:
            return self.operands[node.id]
        return Term(self.visit(node), self.scope)

    def visit_Name(self, node: ast.Name) -> Any:
        return self.operands[node.id].node if node.id in self.operands else node

    def visit_Starred(self, node: ast.Starred) -> Any:
        match node.value:
            case ast.Name(name) if isinstance(self.operands.get(name), list):
                return [term.node for term in self.operands[name]]
            case ast.Call(ast.Name(word), [ast.Name(name)]) if word in ADAPTERS:
                return [ADAPTERS[word](term) for term in self.operands[name]]
        return self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> Any:
        return None if (value := self.visit(node.value)) is None else ast.keyword(node.arg, value)

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("DEFAULT"), [name]):  # left out here too
                return None if isinstance(term := self._operand(name), Default) else term.node
            case ast.Call(ast.Name("EACH"), [template]):
                used = {k: v for k, v in self.operands.items() if k in variables_in(template)}
                return each(used, lambda items: _Filling(items, self.scope).visit(template))
            case ast.Call(ast.Name(word), arguments) if word in ADAPTERS:
                return ADAPTERS[word](*map(self._operand, arguments))
        return self.generic_visit(node)


def _terms(operands: dict[str, Any]) -> list[Term]:
    lists = ([x] if isinstance(x, Term) else x for x in operands.values())
    return [term for listed in lists for term in listed if isinstance(term, Term)]


def _filled(idiom: Idiom, operands: dict[str, Any], scope: Scope) -> Term:
    template, terms = copy.deepcopy(idiom.template), _terms(operands)
    loops = [n.target for n in ast.walk(template) if isinstance(n, ast.comprehension)]
    for name in variables_in(*loops):
        free = unused(name, [term.node for term in terms])
        for node in ast.walk(template):
            if isinstance(node, ast.Name) and node.id == name:
                node.id = free
    node = _Filling(operands, scope).visit(template)
    for term in terms:
        if sum(part is term.node for part in ast.walk(node)) > 1 and _DRAWING.search(
            spelt(term.node)
        ):
            raise Untranslatable("its translation would draw random numbers twice")
    if same := next((term for term in terms if term.node is node), None):
        return replace(same, hints=(idiom.kind,)) if idiom.kind else same
    first = next((term for term in terms if "pandas" in term.traits), None)
    inherited = [first.kind] if first and first.kind in _INHERITED else []
    lists = ["list"] if terms and terms[0].kind == "list" else []
    return Term(node, scope, (*filter(None, [idiom.kind]), *inherited, *lists))


def apply_idiom(name: str, arguments_of: Callable[[], Arguments], scope: Scope) -> Term | None:
    """Translate a call by the first idiom that fits. The node may be an assignment."""
    if name not in table():
        return None
    # R has no scalars. If nothing fits, a vector that has one cell is made to be one.
    arguments = arguments_of()
    for adapted in (lambda term: term), as_scalar:
        given = [(key, adapted(term)) for key, term in arguments]
        for idiom in table()[name]:
            if (operands := _fitted(idiom, given, scope)) is not None:
                return _filled(idiom, operands, scope)
    return None


def as_scalar(term: Term) -> Term:
    """Take the one cell of a vector, in a way that fails if other inputs give it more."""
    if "vector" not in term.traits or len(term.value) != 1:
        return term
    return term.derived("x.item()" if hasattr(term.value, "item") else "np.array(x).item()")
