"""The words in capitals in idioms.txt. Each adapts an operand, or leaves it as it is."""

import ast
import keyword
from collections.abc import Callable
from typing import Any

import pandas as pd

from pynmfr.parity.port.printing import spelt
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.parity.port.terms import (
    Term,
    constant,
    python,
    shifted,
    unused,
    variables_in,
)

# R's arguments of read.table, as those of `read_table` in helpers.py.
_READING = {
    "check_names": "check_names",
    "stringsAsFactors": "factors",
    "na_strings": "na_values",
    "skip": "skiprows",
    "nrows": "nrows",
    "dec": "decimal",
    "fileEncoding": "encoding",
}


def _wrapped(template: str, term: Term) -> ast.expr:
    return python(template, x=term.node)  # type: ignore[no-any-return]


def array(x: Term) -> ast.expr:
    """ARRAY: without labels."""
    if isinstance(x.value, pd.Series | pd.DataFrame | pd.Index):
        return _wrapped("x.to_numpy()", x)
    return vector(x)


def vector(x: Term) -> ast.expr:
    """VECTOR: something that arithmetic works on."""
    match x.node:
        case ast.Call(ast.Name("range"), limits):
            return ast.Call(python("np.arange"), limits, [])
    return _wrapped("np.array(x)", x) if isinstance(x.value, list | range | tuple) else x.node


def bare(x: Term) -> ast.expr:
    """BARE: without labels, but still a factor if it is one."""
    if not isinstance(x.value, pd.Series):
        return x.node
    return _wrapped("x.array" if "factor" in x.traits else "x.to_numpy()", x)


def _is_labelled(value: Any) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def paired(y: Term, x: Term, axis: int = 0) -> ast.expr:
    """PAIRED: `y` without its labels, unless they are those of `x` whatever the inputs."""
    if "pandas" not in x.traits or "pandas" not in y.traits:
        return vector(y)
    own = x.value.axes if y.value.ndim == 2 else [x.value.axes[axis]]
    is_same = len(own) == y.value.ndim and all(map(pd.Index.is_, own, y.value.axes))
    tables = {k for k in variables_in(x.node, y.node) if _is_labelled(x.scope.values.get(k))}
    return y.node if is_same and len(tables) == 1 else array(y)


def whole_number(x: Term) -> ast.expr:
    """INT: cut to a whole number."""
    if isinstance(written := constant(x.node), str | float):
        return ast.Constant(int(float(written)))
    match x.node:
        case ast.JoinedStr([ast.FormattedValue(inner)]):
            return whole_number(Term(inner, x.scope))
    return x.node if "integer" in x.traits else _wrapped("int(x)", x)


def _from_zero(i: Term) -> ast.expr:
    if i.kind == "scalar":
        return shifted(whole_number(i), -1)
    match i.node:
        case ast.Call(ast.Name("range"), [start, stop]):
            lower = shifted(start, -1)
            return ast.Slice(None if constant(lower) == 0 else lower, shifted(stop, -1))
        case ast.List(items):
            return ast.List([_from_zero(Term(item, i.scope)) for item in items])
        case ast.BinOp(left, ast.Add(), ast.Constant(1)) if "integer" in i.traits:
            return vector(Term(left, i.scope))
    return shifted(array(i) if "integer" in i.traits else _wrapped("np.asarray(x, int)", i), -1)


def at(i: Term, x: Term | None = None) -> ast.expr:
    """AT: R's subscript as positions from 0 or a mask. For negative ones, give what they index."""
    if "logical" in i.traits and "vector" in i.traits:
        return array(i)
    if "positive" in i.traits:
        return _from_zero(i)
    match i.node:
        case ast.UnaryOp(ast.USub(), ast.Constant(1)):
            return ast.Slice(ast.Constant(1))
        case ast.UnaryOp(ast.USub(), operand) if x is not None:
            dropped = Term(operand, i.scope)
        case ast.List(items) if x is not None and constant(i.node) is not ...:
            dropped = Term(python(repr([-constant(item) for item in items])), i.scope)
        case _:
            raise Untranslatable("a subscript is zero, negative or missing")
    left_out = _from_zero(dropped)
    return python("np.delete(np.arange(len(x)), i)", x=x.node, i=left_out)  # type: ignore[no-any-return]


def sequence(start: Term, end: Term) -> ast.expr:
    """SEQUENCE: R's colon, which counts down as well as up."""
    if start.value != int(start.value):
        raise Untranslatable("a sequence starts at a fraction")
    first, last = whole_number(start), whole_number(end)
    if start.value > end.value:
        return python("range(a, b, -1)", a=first, b=shifted(last, -1))  # type: ignore[no-any-return]
    return python("range(a, b)", a=first, b=shifted(last, 1))  # type: ignore[no-any-return]


def text(x: Term, digits: int = 15) -> ast.expr:
    """TEXT: a scalar as R spells it."""
    if "character" in x.traits:
        return x.node
    if "logical" in x.traits:
        return _wrapped("str(x).upper()", x)
    if type(written := constant(x.node)) in (int, float):
        return ast.Constant(f"{written:.{digits}g}")
    spec = None if "integer" in x.traits else ast.JoinedStr([ast.Constant(f".{digits}g")])
    return ast.JoinedStr([ast.FormattedValue(x.node, -1, spec)])


def joined(pieces: list[ast.expr]) -> ast.expr:
    """Join texts in an f-string."""
    flat: list[ast.expr] = []
    for piece in pieces:
        is_literal = isinstance(piece, ast.Constant)
        own = [piece if is_literal else ast.FormattedValue(piece, -1, None)]
        flat += piece.values if isinstance(piece, ast.JoinedStr) else own
    if all(isinstance(piece, ast.Constant) for piece in flat):
        return ast.Constant("".join(map(constant, flat)))
    return ast.JoinedStr(flat)


def item_of(items: Term, name: str, *hints: str) -> Term:
    """Bind a name to the first of some items, to stand for each of them."""
    if not len(items.value):
        raise Untranslatable("it goes through something that is empty for these inputs")
    items.scope.values[name] = next(iter(items.value))
    return Term(ast.Name(name), items.scope, hints)


def each(operands: dict[Any, Any], translate: Callable[[dict[Any, Any]], ast.expr]) -> ast.expr:
    """EACH: a comprehension over those operands that are vectors, if any are."""
    sources: dict[str, ast.expr] = {}

    def item(x: Any) -> Any:
        if isinstance(x, list):
            return [*map(item, x)]
        if "vector" not in x.traits:
            return x
        name = "item" if not sources else f"item{len(sources) + 1}"
        name = unused(name, x.scope.values)
        sources[name] = x.node
        return item_of(Term(x.node, x.scope.branch()), name)

    element = translate({key: item(x) for key, x in operands.items()})
    if not sources:
        return element
    zipped = python("zip(x, strict=True)", x=[*sources.values()])
    source = zipped if len(sources) > 1 else next(iter(sources.values()))
    return python(f"[a for {', '.join(sources)} in x]", a=element, x=source)  # type: ignore[no-any-return]


def labels(x: Term) -> ast.expr:
    """LABELS: as names, which are always text."""
    if "character" in x.traits:
        return array(x) if "series" in x.traits else x.node
    return each({"x": x}, lambda items: text(items["x"]))


def attribute(x: Term, name: Term) -> ast.expr:
    """ATTRIBUTE: a slot or a part, under its name here."""
    part = str(constant(name.node)).replace(".", "_")
    if not part.isidentifier() or keyword.iskeyword(part) or part.startswith("_"):
        raise Untranslatable(f"there is no part {part}")
    return ast.Attribute(x.node, part)


def option(x: Term) -> ast.expr:
    """OPTION: with None for NA."""
    return ast.Constant(None) if spelt(x.node) == "np.nan" else x.node


def written(x: Term) -> ast.expr:
    """WRITTEN: with the labels that R would write, and no others."""
    if x.kind == "named":
        return _wrapped('x.rename("x").rename_axis(None)' if x.value.name else "x", x)
    return bare(x)


def reading(file: Term, header: Term, sep: Term, options: dict[str, Term]) -> ast.expr:
    """READING: R's read.table as a call of `read_table`."""
    named: dict[str, ast.expr] = {}
    if constant(sep.node) != ",":
        named["sep"] = ast.Constant(r"\s+") if constant(sep.node) == "" else sep.node
    if constant(header.node) is not True:
        named["header"] = (
            python("0 if x else None", x=header.node) if header.value else python("None")
        )
    for name, term in options.items():
        known = [key for key in _READING if key.startswith(name)]
        if "row_names".startswith(name) and term.kind == "scalar":
            named["index_col"] = at(term) if "numeric" in term.traits else term.node
        elif known:
            named[_READING[known[0]]] = term.node
        elif name == "quote" and constant(term.node) == "":
            named["quoting"] = ast.Constant(3)
        elif name == "comment_char" and constant(term.node):
            named["comment"] = term.node
        elif (name, constant(term.node)) not in (("as_is", True), ("comment_char", "")):
            raise Untranslatable(f"there is no idiom for reading with {name}")
    keywords = [ast.keyword(name, node) for name, node in named.items()]
    return ast.Call(ast.Name("read_table"), [_wrapped("READ(x)", file)], keywords)


ADAPTERS: dict[str, Callable[..., ast.expr]] = {
    "AFTER": lambda x: shifted(x.node, 1),
    "ARRAY": array,
    "AT": at,
    "ATTRIBUTE": attribute,
    "BARE": bare,
    "FRAME": lambda x: (
        x.node if isinstance(x.value, pd.DataFrame) else _wrapped("pd.DataFrame(x)", x)
    ),
    "INT": whole_number,
    "LABELS": labels,
    "ONE": lambda x: shifted(x.node, 1),
    "OPTION": option,
    "PAIRED": paired,
    "READING": reading,
    "SEQUENCE": sequence,
    "SERIES": lambda x: x.node if "series" in x.traits else _wrapped("pd.Series(x)", x),
    "TEXT": text,
    "VECTOR": vector,
    "WRITTEN": written,
}
