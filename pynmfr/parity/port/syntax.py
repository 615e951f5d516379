"""R's code, as R parsed it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


class Untranslatable(Exception):
    """Some R code has no translation. The message says why."""


@dataclass(frozen=True)
class Symbol:
    name: str


@dataclass(frozen=True)
class Literal:
    value: Any  # None for NULL, and NaN for NA
    is_double: bool = False


@dataclass(frozen=True)
class Call:
    """Also an operator, an assignment, a loop or an ``if``."""

    name: str
    arguments: list[tuple[str, "Code"]]

    @property
    def values(self) -> list["Code"]:
        return [value for _, value in self.arguments]


@dataclass(frozen=True)
class Function:
    parameters: list[tuple[str, "Code"]]
    body: "Code"


@dataclass(eq=False)
class Statement:
    code: "Code"
    text: list[str] = field(default_factory=list)  # empty for a body that has no braces
    line: int = 0
    before: list[str] = field(default_factory=list)  # comments, and "" for a blank line
    beside: str = ""  # the comment at its end


@dataclass(frozen=True)
class Block:
    statements: list[Statement]
    after: list[str]  # the comments that follow the last one


Code = Symbol | Literal | Call | Function | Block | None  # None is the gap in x[, 1]
ASSIGNMENTS = "<-", "="
_CONSTANTS = {"T": True, "F": False}


class _Reader:
    """Reads what `outline` in statements.R wrote, and gives each comment to a statement."""

    def __init__(self, outline: dict[str, Any]) -> None:
        comments = outline["comments"]
        lines, texts = comments["lines"] or [], comments["texts"] or []
        self.comments = {n: text for n, text in zip(lines, texts, strict=True) if text[:2] != "#!"}
        self.line = 0  # the last that was read

    def _comments_before(self, line: int) -> list[str]:
        found = [self.comments.pop(n, "") for n in range(self.line + 1, line)]
        self.line = max(self.line, line)
        return found

    def block(self, listed: list[dict[str, Any]]) -> Block:
        statements = []
        for found, following in zip(listed, [*listed[1:], None], strict=False):
            first, last = found["lines"]
            before = self._comments_before(first)
            statement = Statement(self.code(found["tree"]), found["text"], first, before)
            if following is None or following["lines"][0] > last:
                inside = [self.comments.pop(n) for n in range(first, last) if n in self.comments]
                statement.before += inside
                statement.beside = self.comments.pop(last, "")
            self.line = last
            statements.append(statement)
        return Block(statements, [])

    def _arguments(self, names: list[str] | None, items: list[Any]) -> list[tuple[str, Code]]:
        return list(zip(names or [""] * len(items), map(self.code, items), strict=True))

    def code(self, found: dict[str, Any] | None) -> Code:
        if found is None:
            return None
        if "name" in found:
            (name,) = found["name"]
            return Literal(_CONSTANTS[name]) if name in _CONSTANTS else Symbol(name)
        if "block" in found:
            return self.block(found["block"])
        if "body" in found:
            parameters = self._arguments(found["names"], found["defaults"])
            return Function(parameters, self.code(found["body"]))
        if "head" in found:
            return _call(
                self.code(found["head"]), self._arguments(found["names"], found["arguments"])
            )
        return _literal(found)


def _literal(found: dict[str, Any]) -> Code:
    (kind,) = found["type"]
    if kind == "NULL" or found["missing"][0]:
        return Literal(None if kind == "NULL" else float("nan"))
    if kind == "complex":
        return Call("complex", [])
    (value,) = found["value"]
    return Literal(bool(value) if kind == "logical" else value, kind == "double")


def _call(head: Code, arguments: list[tuple[str, Code]]) -> Code:
    """Spell the same thing in one way: without brackets, pipes, or the package of a function."""
    match head, arguments:
        case Symbol("("), [(_, inner)]:
            return inner
        case Symbol("::" | ":::"), [(_, Symbol(package)), (_, Symbol(name))]:
            is_known = package in (
                "NMF",
                "base",
                "stats",
                "utils",
                "grDevices",
                "Biobase",
                "cluster",
            )
            return Symbol(name if is_known else f"{package}::{name}")
        case Symbol("$" | "@" as name), [x, (_, Symbol(part))]:
            return Call(name, [x, ("", Literal(part))])
        case Symbol("%>%"), [x, (_, Call(name, rest))] if Symbol(".") not in parts(
            Call(name, rest)
        ):
            return Call(name, [x, *rest])
        case Symbol(name), _:
            return Call(name, arguments)
    return Call("a computed function", [("", head), *arguments])


def read_script(outline: dict[str, Any]) -> Block:
    reader = _Reader(outline)
    statements = reader.block(outline["statements"]).statements
    return Block(statements, [text for line, text in reader.comments.items()])


def parts(code: Code) -> Iterator[Code]:
    """Yield some code, and all the code in it."""
    yield code
    match code:
        case Call():
            inner = code.values
        case Function(parameters, body):
            inner = [*(default for _, default in parameters), body]
        case Block(statements):
            inner = [statement.code for statement in statements]
        case _:
            inner = []
    for part in inner:
        yield from parts(part)


def names_in(code: Code) -> set[str]:
    """Return the variables and the functions that some code mentions."""
    return {part.name for part in parts(code) if isinstance(part, Symbol | Call)}


def variable_of(target: Code) -> str | None:
    """Return the variable that an assignment changes, such as x for ``names(x)[1]``."""
    while isinstance(target, Call) and target.arguments:
        target = target.values[0]
    return target.name if isinstance(target, Symbol) else None


def targets(code: Code) -> list[Code]:
    """Return the left side of each assignment in some code, and the variable of each loop."""
    found = (part for part in parts(code) if isinstance(part, Call))
    return [call.values[0] for call in found if call.name in (*ASSIGNMENTS, "<<-", "for")]


def assigned(code: Code) -> set[str]:
    """Return the variables that some code assigns, apart from those of functions in it."""
    local = [id(t) for part in parts(code) if isinstance(part, Function) for t in targets(part)]
    own = (variable_of(target) for target in targets(code) if id(target) not in local)
    return {name for name in own if name}


def defined_by(code: Code) -> str | None:
    """Return the name of the function that a statement defines, if it defines one."""
    match code:
        case Call("<-" | "=", [(_, Symbol(name)), (_, Function())]):
            return name
    return None


def size(code: Code) -> int:
    """Count a statement and those in its braces."""
    return 1 + sum(len(part.statements) for part in parts(code) if isinstance(part, Block))
