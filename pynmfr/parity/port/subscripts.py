"""Subscripts with a comma: ``x[i, j]``, and assigning to it."""

import ast

import pandas as pd

from pynmfr.parity.port.adapters import array, at, bare, paired
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.parity.port.terms import Term, python

Subscripts = list[Term | None]
_AXES = "index", "columns"


def _is_single(i: Term | None) -> bool:
    return i is not None and i.kind == "scalar" and bool(i.traits & {"positive", "character"})


def _is_by_label(i: Term | None) -> bool:
    return i is not None and "character" in i.traits


def _key(x: Term, axis: int, i: Term | None, keep: bool, by_label: bool) -> ast.expr:
    """Translate one subscript. If `keep`, a single row or column stays a table."""
    if i is None:
        return ast.Slice()
    if not i.traits & {"vector", "scalar"} or not i.traits & {"numeric", "logical", "character"}:
        raise Untranslatable("a subscript is neither numbers, names nor logical")
    if "character" in i.traits:
        key = i.node
    elif "logical" in i.traits:
        key = paired(i, x, axis) if by_label else array(i)
    else:
        key = at(i, x.derived("x.T" if axis else "x"))
        key = python(f"x.{_AXES[axis]}[i]", x=x.node, i=key) if by_label else key
    return ast.List([key]) if keep and _is_single(i) else key


def _place(x: Term, subscripts: Subscripts, keep: list[bool]) -> ast.expr:
    is_labelled = isinstance(x.value, pd.DataFrame)
    given = [i for i in subscripts if i is not None]
    by_label = is_labelled and (
        any(map(_is_by_label, given)) or all("logical" in i.traits for i in given)
    )
    keys = [_key(x, axis, i, keep[axis], by_label) for axis, i in enumerate(subscripts)]
    if by_label and subscripts[0] is None and _is_by_label(subscripts[1]):
        return ast.Subscript(x.node, keys[1])
    key = keys[0] if subscripts[1] is None else ast.Tuple(keys)
    if is_labelled:
        return ast.Subscript(ast.Attribute(x.node, "loc" if by_label else "iloc"), key)
    is_list = [
        not isinstance(k, ast.Slice) and (kept or not _is_single(i))
        for k, i, kept in zip(keys, subscripts, keep, strict=True)
    ]
    return ast.Subscript(x.node, python("np.ix_(keys)", keys=keys) if all(is_list) else key)


def picked(x: Term, subscripts: Subscripts, drop: bool) -> Term:
    """Translate ``x[i, j]``."""
    if "object" in x.traits:
        keys = [
            i.node if i and _is_by_label(i) else _key(x, axis, i, True, False)
            for axis, i in enumerate(subscripts)
        ]
        return Term(ast.Subscript(x.node, ast.Tuple(keys)), x.scope)
    if "table" not in x.traits or len(subscripts) != 2:
        raise Untranslatable(f"there is no idiom for these subscripts of a {x.kind}")
    i, j = subscripts
    if _is_by_label(j) and i is not None and "numeric" in i.traits:
        return picked(picked(x, [i, None], False), [None, j], drop)  # row names may repeat
    # One row of a data frame stays a data frame.
    keep = [not drop or (x.kind == "frame" and not _is_single(j)), not drop]
    hints = (x.kind, "column") if x.kind == "frame" else (x.kind,)
    return Term(_place(x, subscripts, keep), x.scope, hints)


def assignments(x: Term, subscripts: Subscripts, value: Term) -> list[ast.stmt]:
    """Translate ``x[i, j] <- value``, where `x` is a variable."""
    if "table" not in x.traits or len(subscripts) != 2 or not isinstance(x.node, ast.Name):
        raise Untranslatable("there is no idiom for this assignment")
    if "vector" in value.traits and not any(map(_is_single, subscripts)):
        raise Untranslatable("a vector is recycled over several rows and columns")
    lines = []
    if x.kind == "matrix" and "character" in value.traits and "character" not in x.traits:
        lines.append(python("x = x.astype(object)", x=x.node))
    elif "integer" in x.traits and "integer" not in value.traits:
        lines.append(python("x = x.astype(float)", x=x.node))
    new = array(value) if "table" in value.traits else bare(value)
    return [*lines, python("x = y", x=_place(x, subscripts, [False, False]), y=new)]
