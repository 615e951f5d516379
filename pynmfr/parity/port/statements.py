"""Translating statements: assignments, loops, conditions, devices and the script's functions."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import replace

from pynmfr.parity.port.adapters import item_of
from pynmfr.parity.port.expressions import Expressions, items_of
from pynmfr.parity.port.functions import Definition
from pynmfr.parity.port.idioms import Arguments, as_scalar, bind
from pynmfr.parity.port.package import package_call
from pynmfr.parity.port.printing import Comment, spelt
from pynmfr.parity.port.subscripts import assignments
from pynmfr.parity.port.syntax import (
    ASSIGNMENTS,
    Block,
    Call,
    Code,
    Function,
    Literal,
    Statement,
    Symbol,
    Untranslatable,
    names_in,
    targets,
    variable_of,
)
from pynmfr.parity.port.terms import Names, Scope, Term, python, variables_in
from pynmfr.parity.values import is_picture

DEVICES = "pdf", "png", "jpeg", "tiff", "bmp", "svg", "postscript", "cairo_pdf"
# Calls that have no counterpart because Python needs none.
_NEEDLESS = "library", "require", "options", "gc", "rm", "registerDoParallel", "registerDoMC"
_QUIET = "invisible", "suppressMessages", "suppressWarnings", "suppressPackageStartupMessages"
_LOADING = {"require", "requireNamespace", "install.packages"}
Body = list[ast.stmt]


def unwrapped(code: Code) -> Code:
    """Return a call without what only keeps it quiet."""
    while isinstance(code, Call) and code.name in _QUIET and len(code.arguments) == 1:
        code = code.values[0]
    return code


def name_called(code: Code) -> str:
    return inner.name if isinstance(inner := unwrapped(code), Call) else ""


def commented(statement: Statement, body: Body) -> Body:
    beside = [Comment(statement.beside, beside=True)] if statement.beside else []
    return [*map(Comment, statement.before), *body, *beside]


def _statements(code: Code) -> list[Statement]:
    return code.statements if isinstance(code, Block) else [Statement(code)]


class Statements(Expressions):
    """Translates the statements of one script. Each is run in its scope once it is translated."""

    def __init__(self, names: Names, changed_in_place: set[str]) -> None:
        super().__init__(names)
        self.changed_in_place = {names[name] for name in changed_in_place}
        self.definitions: list[Definition] = []
        self._unplaced: Body = []  # functions that had no name, for the statement under way

    def anonymous(self, function: Function) -> Definition:
        self.definitions.append(Definition(f"function_{len(self.definitions) + 1}", function))
        self._unplaced.append(self.definitions[-1].place)
        return self.definitions[-1]

    def define_functions(self, scope: Scope) -> None:
        """Make all the translated functions see the variables of this scope."""
        scope.run([definition.place for definition in self.definitions])

    def trial_scope(self, code: Code, scope: Scope) -> Scope:
        """Return a scope in which some code can run without changing the values of this one."""
        own = scope.branch()
        for name in {self.names[name] for name in names_in(code)} & self.changed_in_place:
            if name in own.values:
                own.values[name] = copy.deepcopy(own.values[name])
        return own

    def block(self, code: Code, scope: Scope, returns: bool = False) -> Body:
        """Translate the statements of a loop, a branch or a function, which `returns` the last."""
        listed = _statements(code)
        return self._until_closed(iter(listed), scope, listed[-1] if returns and listed else None)

    def _until_closed(
        self, rest: Iterator[Statement], scope: Scope, last: Statement | None
    ) -> Body:
        body: Body = []
        for statement in rest:
            if (name := name_called(statement.code)) == "dev.off":
                return body + commented(statement, [])
            if name in DEVICES:
                opening = self.device(statement.code, scope)
                opening.body = self._until_closed(rest, scope, last)
                body += commented(statement, [opening])
                continue
            own = self.whole(statement.code, scope, returns=statement is last)
            # What else is in a block has no bearing on the kinds of its variables.
            scope.run([node for node in own if isinstance(node, ast.Assign)])
            body += commented(statement, own)
        return body

    def device(self, code: Code, scope: Scope) -> ast.With:
        """Translate the opening of a device as a ``with`` block, still empty."""
        call = unwrapped(code)
        assert isinstance(call, Call)
        bound, rest = bind(["filename"], self.arguments(call.arguments, scope))
        file = [("", term.derived("WRITE(x)")) for term in bound.values()]
        if not file or not (opening := package_call(call.name, file + rest, scope)):
            raise Untranslatable(f"there is no idiom for this use of {call.name}")
        return ast.With([ast.withitem(opening.node)], [])

    def whole(self, code: Code, scope: Scope, returns: bool = False) -> Body:
        """Translate a statement, after any functions that it needs names for."""
        outer, self._unplaced = self._unplaced, []
        try:
            own = self.statement(code, scope, returns)
            return [*self._unplaced, *own]
        finally:
            self._unplaced = outer

    def statement(self, code: Code, scope: Scope, returns: bool = False) -> Body:
        match code := unwrapped(code):
            case Call(name, [(_, Symbol(variable)), (_, Function() as function)]) if (
                name in ASSIGNMENTS
            ):
                scope.variables[variable] = Definition(variable, function)
                self.definitions.append(scope.variables[variable])
                return [scope.variables[variable].place]
            case Call(name, [(_, target), (_, value)]) if name in ASSIGNMENTS:
                body = self._assignment(target, self.term(value, scope), scope)
                return body + [python("return x", x=ast.Name(self._changed(target)))] * returns
            case Call("for", [(_, Symbol(variable)), (_, items), (_, body)]):
                return [self._loop(variable, self.term(items, scope), body, scope)]
            case Call("if", [(_, test), *branches]):
                if names_in(code) & _LOADING:
                    return []
                return [self._choice(test, [branch for _, branch in branches], scope, returns)]
            case Block():
                return self.block(code, scope, returns)
            case Call("next" | "break" as name, []):
                return [ast.Continue() if name == "next" else ast.Break()]
            case Call("return", [(_, value)]):
                return self.statement(value, scope, returns=True)
            case Call("data", [(_, Symbol("esGolub") | Literal("esGolub")), *_]):
                return self._assignment(
                    Symbol("esGolub"), Term(python("nm.esGolub()"), scope), scope
                )
            case Call("save", arguments):
                return [self._saving(arguments, scope)]
            case Call(name) if name in _NEEDLESS:
                return []
        term = self._call(code, scope) if isinstance(code, Call) else self.term(code, scope)
        if isinstance(term.node, ast.stmt):
            return [term.node]
        if returns:
            scope.returned[:] = [term.kind, *term.hints]
        return [ast.Return(term.node) if returns and term.kind != "null" else ast.Expr(term.node)]

    def called(self, name: str, arguments: Arguments, scope: Scope) -> Term:
        if name == "print" and len(arguments) == 1 and is_picture(arguments[0][1].value):
            return arguments[0][1]  # a plot is drawn as it is made
        return super().called(name, arguments, scope)

    def _changed(self, target: Code) -> str:
        if (name := variable_of(target)) is None:
            raise Untranslatable("there is no idiom for this assignment")
        return self.names[name]

    def _assignment(self, target: Code, value: Term, scope: Scope) -> Body:
        variable = ast.Name(self._changed(target))
        if isinstance(target, Symbol):
            scope.variables[target.name] = value.hints
            if value.symbol == target.name:
                return []
            # R copies on assignment. Here a change to one variable would show in the other.
            is_view = isinstance(value.node, ast.Name | ast.Attribute | ast.Subscript)
            if is_view and variables_in(variable, value.node) & self.changed_in_place:
                value = value.derived("x.copy()") if hasattr(value.value, "copy") else value
            return [ast.Assign([variable], value.node)]
        assert isinstance(target, Call)
        x, rest = self.term(target.values[0], scope), target.arguments[1:]
        if target.name == "[" and len(rest) == 2:
            return assignments(x, self.subscripts(target.values[1:], scope), value)
        given = [("", x), *self.arguments(rest, scope), ("value", value)]
        changed = self.called(f"{target.name}<-", given, scope)
        if not isinstance(changed.node, ast.stmt):
            return self._assignment(
                target.values[0], replace(changed, hints=changed.hints + x.hints), scope
            )
        if not isinstance(x.node, ast.Name):
            raise Untranslatable("there is no idiom for an assignment to a part of a part")
        if x.kind == "dict" and isinstance(owner := target.values[0], Symbol):
            scope.variables[owner.name] = (f"of {value.kind}",)
        return [changed.node]

    def _loop(self, variable: str, over: Term, body: Code, scope: Scope) -> ast.stmt:
        items = items_of(over)[0]
        scope.variables[variable] = (item_of(items, self.names[variable], *items.hints).kind,)
        return ast.For(ast.Name(self.names[variable]), items.node, self.block(body, scope), [])

    def _choice(self, test: Code, branches: list[Code], scope: Scope, returns: bool) -> ast.stmt:
        condition = as_scalar(self.term(test, scope))
        taken, bodies = 0 if condition.value else 1, list[Body]([[], []])
        for k in sorted(range(len(branches)), key=lambda k: k == taken):
            own = scope if k == taken else self.trial_scope(branches[k], scope)
            bodies[k] = self.block(branches[k], own, returns)
            for name, value in own.values.items():  # a later turn of a loop may take this branch
                scope.values.setdefault(name, value)
            scope.variables = own.variables | scope.variables
        return ast.If(condition.node, *bodies)

    def _saving(self, arguments: list[tuple[str, Code]], scope: Scope) -> ast.stmt:
        given = self.arguments(arguments, scope)
        files, objects = [t for k, t in given if k == "file"], [t for k, t in given if k != "file"]
        if not files or not all(term.symbol for term in objects):
            raise Untranslatable("there is no idiom for this use of save")
        named = ast.Dict([ast.Constant(t.symbol) for t in objects], [t.node for t in objects])
        return ast.Expr(python("nm.save(x, WRITE(file))", x=named, file=files[0].node))

    def call_of(self, definition: Definition, arguments: Arguments, scope: Scope) -> Term:
        """Translate the function for these kinds of arguments, unless that gives the same again."""
        defaults = dict(definition.function.parameters)
        bound, rest = bind([*defaults], arguments)
        if rest or "..." in defaults or definition.is_under_way:
            raise Untranslatable(f"{definition.name} takes dots, or calls itself")
        own = replace(scope.branch(), returned=[])
        signature = []
        for name, default in defaults.items():
            usual = default and self.term(default, own)
            if (term := bound.get(name, usual)) is None:
                raise Untranslatable(f"{definition.name} is called without {name}")
            # Python evaluates a default once, so one that depends on variables is passed instead.
            if usual and not names_in(default) & {
                k for k, v in own.variables.items() if type(v) is tuple
            }:
                signature.append(f"{self.names[name]}={spelt(usual.node)}")
            elif name in bound:
                signature = [*(part.split("=")[0] for part in signature), self.names[name]]
            else:
                raise Untranslatable(f"the default of {name} depends on other variables")
            own.values[self.names[name]], own.variables[name] = term.value, (term.kind, *term.hints)
        node = python(f"def f({', '.join(signature)}): pass")
        own = self.trial_scope(definition.function.body, own)
        changed = {variable_of(t) for t in targets(definition.function.body) if isinstance(t, Call)}
        copies = [self.names[name] for name in defaults if name in changed]
        definition.is_under_way = True
        try:
            node.body = [python(f"{name} = copy.deepcopy({name})") for name in copies]
            node.body += self.block(definition.function.body, own, returns=True)
        finally:
            definition.is_under_way = False
        name = definition.add(node, self.names)
        self.define_functions(scope)
        positional = [term.node for key, term in arguments if not key]
        keywords = [
            ast.keyword(self.names[key], term.node)
            for key, term in bound.items()
            if not any(term.node is node for node in positional)
        ]
        return Term(ast.Call(ast.Name(name), positional, keywords), scope, tuple(own.returned))
