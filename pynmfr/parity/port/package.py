"""Calls of NMF's own functions, which differ here only in their spelling."""

import ast
import inspect
import keyword
from typing import Any

import pandas as pd

import pynmfr
from pynmfr.parity.port.adapters import array, bare
from pynmfr.parity.port.idioms import Arguments
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.parity.port.terms import Scope, Term, constant, python
from pynmfr.parity.translation import NMF_ARGUMENTS

# These have R's names and other arguments. What they can translate is in idioms.txt.
_OTHERWISE = "load", "save", "saveRDS", "readRDS", "sample", "set_seed", "write_table"
_OF_FRAMES = "summary", "compare"
_FITTING = "nmf", "nmfEstimateRank"


def _spelt(name: str) -> str:
    name = name.lstrip(".").replace(".", "_")
    if not name.isidentifier() or not name.isascii():
        raise Untranslatable(f"pynmfr has no argument {name}")
    return f"{name}_" if keyword.iskeyword(name) else name


def _full_name(name: str, function: Any, is_fitting: bool) -> str:
    """R takes the start of an argument's name for it."""
    known = [*inspect.signature(function).parameters]
    if is_fitting:
        known = [*known[:3], *NMF_ARGUMENTS]
    whole = [one for one in known if one.startswith(name)]
    return _spelt(whole[0] if len(whole) == 1 and name != "stop" else name)


def _argument(name: str, term: Term) -> ast.expr:
    if name == "stop" and term.is_double:  # a threshold, where a whole number counts iterations
        return ast.Constant(float(constant(term.node)))
    if name == "options" and isinstance(term.node, ast.Dict):
        keys = [ast.Constant(_spelt(constant(key))) for key in term.node.keys if key]
        return ast.Dict([*keys], term.node.values)
    is_variable = isinstance(term.node, ast.Name | ast.Subscript)
    return bare(term) if is_variable and term.kind == "column" else term.node


def _is_unlabelled_start(argument: tuple[str, Term]) -> bool:
    term = argument[1]
    return bool(term.symbol) and term.kind == "fit" and not isinstance(term.value.W, pd.DataFrame)


def package_call(name: str, arguments: Arguments, scope: Scope) -> Term | None:
    """Translate a call, if pynmfr has the function."""
    own = name.replace(".", "_")
    if own in _OTHERWISE or not inspect.isfunction(function := getattr(pynmfr, own, None)):
        return None
    is_fitting = own in _FITTING
    if is_fitting and any(map(_is_unlabelled_start, arguments[1:])):  # R's fit then has no labels
        (key, target), *rest = arguments
        arguments = [(key, Term(array(target), scope)), *rest]
    named = [(_full_name(k, function, is_fitting), term) for k, term in arguments if k]
    # R's back ends are its own, and the result does not depend on them.
    keywords = [ast.keyword(k, _argument(k, term)) for k, term in named if k != "pbackend"]
    positional = [_argument("", term) for k, term in arguments if not k]
    # R fills the places that named arguments leave free.
    for place, parameter in enumerate(inspect.signature(function).parameters):
        given = next((one for one in keywords if one.arg == parameter), None)
        if given and (place < len(positional) or place == 0):
            positional.insert(place, given.value)
            keywords.remove(given)
    call = ast.Call(python(f"nm.{own}"), positional, keywords)
    return Term(call, scope, ("frame",) * (own in _OF_FRAMES))
