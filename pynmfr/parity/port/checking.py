"""Running each translated statement, and holding what it did against what R's did."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pynmfr.parity.port.sandbox import Sandbox
from pynmfr.parity.port.syntax import read_script
from pynmfr.parity.port.terms import Names, Scope
from pynmfr.parity.values import (
    Other,
    counted_from_one,
    difference,
    from_r,
    is_picture,
    same_words,
)
from pynmfr.rbase.random import current_stream


class Record:
    """What one statement did in R, as statements.R wrote it."""

    def __init__(self, found: dict[str, Any], folder: Path) -> None:
        (self.number,) = found["number"]
        described = dict(zip(found["names"], found["values"], strict=True))
        self.values = {name: from_r(one, folder) for name, one in described.items()}
        self.hints = {name: _hints(one) for name, one in described.items()}
        self.value, self.is_visible = from_r(found["value"], folder), bool(found["visible"][0])
        self.state = found["before"]  # of the generator
        self.draws = found["before"] != found["after"]
        self.folder, self.said = found["folder"][0], found["said"][0]
        copies = (folder / name for name in found["copies"])
        self.files = dict(zip((Path(x).resolve() for x in found["written"]), copies, strict=True))
        self.sourced = {name: read_script(one) for name, one in (found["sourced"] or {}).items()}


def _hints(found: dict[str, Any] | None) -> tuple[str, ...]:
    match found:
        case {"kind": ["vector"], "names": names}:
            return ("named",) if names else ("column", "array")
        case {"kind": ["list"], "items": [first, *_]}:
            return "list", *(f"of {hint}" for hint in _hints(first))
        case {"kind": ["matrix" | "frame" | "list" as kind]}:
            return (kind,)
    return ()


def is_in_step(record: Record) -> bool:
    """Tell whether our generator is where R's was before a statement."""
    return record.state is None or current_stream().state.tolist()[1:] == record.state[1:]


def differences(
    body: list[ast.stmt], record: Record, scope: Scope, names: Names, sandbox: Sandbox
) -> Iterator[str]:
    """Run the translation of a statement, and say in what it differs from R's."""
    sandbox.forget()
    match body:
        case [*before, ast.Expr(value)] if not record.values:
            scope.run(before)
            result = scope.value_of(value)
            if is_picture(result) or sandbox.shown:
                result = sandbox.shown[-1] if sandbox.shown else result
                # R's print returns what it shows, but for objects of its newer classes.
                if record.value is not None and (found := difference(result, record.value)):
                    yield found
        case _:
            scope.run(body)
    for name, theirs in record.values.items():
        if isinstance(theirs, Other) and theirs.r_class == "function":
            continue  # its calls are compared
        if names[name] not in scope.values:
            yield f"only R makes {name}"
            continue
        ours, hints = scope.values[names[name]], scope.variables.get(name, ())
        if found := difference(counted_from_one(ours) if "features" in hints else ours, theirs):
            yield f"{name} differs: {found}"
    yield from sandbox.differences(record.files)
    if not same_words(" ".join(sandbox.said), record.said):
        yield "it prints other text than R"
    if os.path.isdir(record.folder) and not os.path.samefile(os.curdir, record.folder):
        yield "R moves to another folder"
