"""Python's syntax trees as text that a person would have typed."""

import ast
import copy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

_WIDTH, _INDENT = 100, "    "
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")


class Comment(ast.stmt):
    """A line of its own, unless it stands `beside` the one before. An empty one is a blank line."""

    def __init__(self, text: str = "", beside: bool = False) -> None:
        # Python would end the comment at a carriage return, and run what follows.
        self.text = "".join(c if c.isprintable() else " " for c in text).rstrip()
        self.beside = beside


class Place(ast.stmt):
    """Statements that are known only later: the translations of a function."""

    _fields = ("body",)

    def __init__(self, body: list[ast.stmt] | None = None) -> None:
        self.body = body or []


class _Unmarking(ast.NodeTransformer):
    """Takes away the marks by which a trial watches files and text; see sandbox.py."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name("READ" | "WRITE"), [path]):
                return path
            case ast.Call(ast.Name("SAY")):
                node.func = ast.Name("print")
        return node


def unmarked(nodes: Iterable[ast.stmt]) -> list[ast.stmt]:
    return [_Unmarking().visit(copy.deepcopy(node)) for node in nodes]


def spelt(node: ast.AST) -> str:
    """Spell an expression or a simple statement on one line, in double quotes where they do."""
    text = ast.unparse(ast.fix_missing_locations(node))
    quoted = _STRING.sub(lambda m: m[0] if '"' in m[0] else f'"{m[0][1:-1]}"', text)
    with suppress(SyntaxError):
        if quoted != text and ast.dump(ast.parse(quoted)) == ast.dump(ast.parse(text)):
            return quoted
    return text


def _broken(start: str, node: ast.AST, end: str, indent: str) -> Iterator[str]:
    """Put the arguments of a call that is too long on lines of their own."""
    line = f"{indent}{start}{spelt(node)}{end}"
    if len(line) <= _WIDTH or not isinstance(node, ast.Call) or not (node.args or node.keywords):
        yield line
        return
    yield f"{indent}{start}{spelt(ast.Call(node.func, [], []))[:-1]}"
    together = spelt(ast.Call(ast.Name("f"), node.args, node.keywords))[2:-1]
    if len(indent + _INDENT + together) <= _WIDTH:
        yield indent + _INDENT + together
    else:
        for name, value in [("", x) for x in node.args] + [(k.arg, k.value) for k in node.keywords]:
            yield from _broken(f"{name}=" if name else "", value, ",", indent + _INDENT)
    yield f"{indent}){end}"


def _heading(node: ast.stmt) -> str:
    bare = copy.copy(node)
    vars(bare).update(body=[ast.Pass()], orelse=[])
    return spelt(bare).strip().split("\n")[0]


def _statement(node: ast.stmt, indent: str) -> Iterator[str]:
    match node:
        case ast.For() | ast.While() | ast.If() | ast.With() | ast.FunctionDef():
            yield indent + _heading(node)
            yield from lines(node.body, indent + _INDENT)
            if otherwise := getattr(node, "orelse", None):
                yield f"{indent}else:"
                yield from lines(otherwise, indent + _INDENT)
        case ast.Assign([target], value):
            yield from _broken(f"{spelt(target)} = ", value, "", indent)
        case ast.Expr(value):
            yield from _broken("", value, "", indent)
        case ast.Return(ast.Call() as value):
            yield from _broken("return ", value, "", indent)
        case _:
            yield indent + spelt(node)


def lines(nodes: list[ast.stmt], indent: str = "") -> list[str]:
    """Spell statements with their comments, and with one blank line at most between them."""
    found: list[str] = []
    nodes = [one for node in nodes for one in (node.body if isinstance(node, Place) else [node])]
    for node in nodes:
        is_spaced = isinstance(node, ast.FunctionDef) and not indent
        if not isinstance(node, Comment):
            if is_spaced and found and not found[-1].startswith("#"):
                found += [""] * (2 - found[-2:].count(""))
            found += [*_statement(node, indent), *[""] * 2 * is_spaced]
        elif node.beside and found and found[-1]:
            found[-1] += f"  {node.text}"
        elif node.text or (found and found[-1]):
            found.append(indent + node.text if node.text else "")
    is_empty = all(isinstance(node, Comment) for node in nodes)
    return [*found, f"{indent}pass"] if indent and is_empty else found
