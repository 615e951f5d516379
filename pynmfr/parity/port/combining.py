"""R's functions that take any number of values and make one of them: c, cbind, paste and so on."""

import ast
from collections.abc import Callable
from typing import Any

from pynmfr.parity.port.adapters import array, bare, each, joined, text
from pynmfr.parity.port.idioms import Arguments
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.parity.port.terms import Scope, Term, constant, python
from pynmfr.rbase.names import make_names

_PRINTED_DIGITS = 7  # R's default


def _split(arguments: Arguments, *options: str) -> tuple[Arguments, dict[str, Term]]:
    values = [(name, term) for name, term in arguments if name not in options]
    return values, {name: term for name, term in arguments if name in options}


def _dict(items: list[tuple[str, ast.expr]]) -> ast.expr:
    return ast.Dict([ast.Constant(name) for name, _ in items], [node for _, node in items])


def _list(arguments: Arguments, scope: Scope) -> Term:
    """An empty list is a dict, which can grow by name or by number as R's does."""
    names = [name for name, _ in arguments]
    if all(names):
        return Term(_dict([(name, term.node) for name, term in arguments]), scope)
    if any(names):
        raise Untranslatable("only some items of a list have names")
    return Term(ast.List([term.node for _, term in arguments]), scope, ("list",))


def _c(arguments: Arguments, scope: Scope) -> Term:
    names, terms = [name for name, _ in arguments], [term for _, term in arguments]
    if all(term.kind == "scalar" for term in terms):
        items = _list(arguments, scope).node if any(names) else ast.List([t.node for t in terms])
        return Term(python("pd.Series(x)", x=items) if any(names) else items, scope)
    if any(names) or not all(term.traits & {"scalar", "vector", "null"} for term in terms):
        raise Untranslatable("there is no idiom for c of these values")
    if all(term.kind == "named" for term in terms):
        return Term(python("pd.concat([x])", x=[term.node for term in terms]), scope)
    return Term(python("combine(x)", x=[term.node for term in terms]), scope)


def _parts(arguments: Arguments, titled: Callable[[str], str], as_rows: bool = False) -> Any:
    """Return the arguments of `cbind` in helpers.py. Adjacent vectors share a dict or a list."""
    parts: list[Any] = []
    for name, term in arguments:
        if term.traits & {"table", "null"}:
            parts.append(
                python("x.T", x=term.node) if as_rows and term.kind != "null" else term.node
            )
            continue
        if "atomic" not in term.traits:
            raise Untranslatable(f"a {term.kind} is bound as a column")
        node = bare(term) if term.kind == "column" and "labelled" in term.traits else term.node
        match parts[-1:], name or term.symbol:
            case [ast.Dict(keys, values)], title if title:
                keys.append(ast.Constant(titled(title)))
                values.append(node)
            case [ast.List(items)], "":
                items.append(node)
            case _, title:
                parts.append(_dict([(titled(title), node)]) if title else ast.List([node]))
    return parts


def _data_frame(arguments: Arguments, scope: Scope) -> Term:
    values, options = _split(arguments, "stringsAsFactors", "check.names", "row.names")
    if "stringsAsFactors" in options and constant(options["stringsAsFactors"].node):
        raise Untranslatable("there is no idiom for stringsAsFactors")
    checks = "check.names" not in options or options["check.names"].value
    parts = _parts(values, make_names if checks else str)
    if checks and any("table" in term.traits for _, term in values):
        parts.append(ast.Name("check_names=True"))
    frame = Term(python("data_frame(x)" if parts else "pd.DataFrame()", x=parts), scope, ("frame",))
    if (rows := options.get("row.names")) is None:
        return frame
    if rows.kind == "null":
        return frame.derived("x.pipe(lambda t: t.set_axis(range(1, len(t) + 1)))")
    return frame.derived("x.set_axis(rows)", rows=array(rows))


def _has_frame(arguments: Arguments) -> bool:
    return any(term.kind == "frame" for _, term in arguments)


def _cbind(arguments: Arguments, scope: Scope) -> Term:
    name, kind = ("data_frame", "frame") if _has_frame(arguments) else ("cbind", "matrix")
    return Term(python(f"{name}(x)", x=_parts(arguments, str)), scope, (kind,))


def _rbind(arguments: Arguments, scope: Scope) -> Term:
    if _has_frame(arguments):
        frame = next(term for _, term in arguments if term.kind == "frame")
        parts = [
            python(
                "pd.DataFrame([list(x)], [i], y.columns)",
                x=t.node,
                i=ast.Constant(k or 0),
                y=frame.node,
            )
            if "vector" in t.traits and len(t.value)
            else t.node
            for k, t in arguments
        ]
        return Term(python("stack(x)", x=parts), scope, ("frame",))
    return Term(python("cbind(x).T", x=_parts(arguments, str, True)), scope, ("matrix",))


def _paste(arguments: Arguments, scope: Scope, usual: str = " ") -> Term:
    values, options = _split(arguments, "sep", "collapse")
    sep = options["sep"].node if "sep" in options else ast.Constant(usual)

    def pasted(items: dict[int, Term]) -> ast.expr:
        return joined([piece for item in items.values() for piece in (sep, text(item))][1:])

    node = each({k: term for k, (_, term) in enumerate(values)}, pasted)
    if "collapse" in options and isinstance(node, ast.ListComp):
        node = python("sep.join(x)", sep=options["collapse"].node, x=node)
    return Term(node, scope, ("array",))


def _say(arguments: Arguments, scope: Scope, digits: int, **usual: str) -> Term:
    """Translate cat and message. Text for a file has no idiom."""
    values, options = _split(arguments, "sep")
    if any(name for name, _ in values) or not all("atomic" in term.traits for _, term in values):
        raise Untranslatable("there is no idiom for these arguments of cat")
    words: list[ast.expr] = []
    for _, term in values:
        if term.kind != "scalar":
            cells = term.derived("np.ravel(x, 'F')") if "table" in term.traits else term
            words.append(ast.Starred(each({0: cells}, lambda items: text(items[0], digits))))
        else:
            words.append(term.node if "integer" in term.traits else text(term, digits))
    given: dict[str, ast.expr] = {name: ast.Constant(x) for name, x in usual.items()}
    given |= {name: term.node for name, term in options.items()}
    last = constant(words[-1]) if words else ""
    if "end" in given and isinstance(last, str) and last.endswith("\n"):
        del given["end"]
        words[-1:] = [ast.Constant(last[:-1])] if last[:-1] else []
    keywords = [ast.keyword(name, node) for name, node in given.items()]
    return Term(ast.Call(ast.Name("SAY"), words, keywords), scope)


COMBINING: dict[str, Callable[[Arguments, Scope], Term]] = {
    "c": _c,
    "list": _list,
    "data.frame": _data_frame,
    "cbind": _cbind,
    "rbind": _rbind,
    "paste": _paste,
    "paste0": lambda arguments, scope: _paste(arguments, scope, ""),
    "cat": lambda arguments, scope: _say(arguments, scope, _PRINTED_DIGITS, end=""),
    "message": lambda arguments, scope: _say(arguments, scope, 15, sep=""),
}
