"""The port of a whole script: each statement as Python if that does what R did, or else as R."""

import ast
import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pynmfr.api.options import nmf_options
from pynmfr.errors import NMFError
from pynmfr.io.store.archive import save
from pynmfr.parity.capture import captured
from pynmfr.parity.port.checking import Record, differences, is_in_step
from pynmfr.parity.port.functions import Definition
from pynmfr.parity.port.module import RESERVED, module_text, trial_values
from pynmfr.parity.port.printing import Comment, lines, unmarked
from pynmfr.parity.port.sandbox import Sandbox
from pynmfr.parity.port.statements import DEVICES, Body, Statements, commented, name_called
from pynmfr.parity.port.syntax import (
    Block,
    Call,
    Code,
    Statement,
    Untranslatable,
    assigned,
    defined_by,
    names_in,
    read_script,
    size,
    targets,
    variable_of,
)
from pynmfr.parity.port.terms import Names, Scope, python, variables_in
from pynmfr.parity.values import Other, is_picture, known_cause, whole
from pynmfr.plots.document import Document, open_document
from pynmfr.rbase.random import current_stream, drawing_from, set_seed

_LONGEST_REASON = 300


@dataclass
class Port:
    """The Python script, and an account of it."""

    text: str = ""
    total: int = 0  # statements, with those inside loops and functions
    left: int = 0  # of them, those that stay R
    reasons: dict[int, str] = field(default_factory=dict)  # by the line of an outermost statement
    loaded: list[str] = field(default_factory=list)  # the values that come from the capture

    def __str__(self) -> str:
        counts = f"{self.total - self.left} of {self.total} translated, {self.left} left as R"
        reasons = [f"Line {line}: {reason}." for line, reason in sorted(self.reasons.items())]
        loaded = (
            f"Loaded from R, whatever the inputs ({len(self.loaded)}): {', '.join(self.loaded)}"
        )
        return "\n  ".join([f"Statements: {counts}.", *reasons, *[loaded] * bool(self.loaded)])


class _Differs(Untranslatable):
    def __init__(self, how: str, body: Body) -> None:
        super().__init__(how)
        self.body = body


class _Porter:
    """Goes through a script's statements. `kept` is the folder for the values that it loads."""

    def __init__(self, code: Block, values: dict[str, Any], kept: Path, sandbox: Sandbox) -> None:
        self.kept, self.sandbox, self.port = kept, sandbox, Port()
        self.names = Names(RESERVED | sandbox.marks().keys(), names_in(code))
        in_place = {variable_of(target) for target in targets(code) if isinstance(target, Call)}
        self.translator = Statements(self.names, {name for name in in_place if name})
        self.scope = Scope(values | sandbox.marks())
        self.is_seeded = False
        self.blocks: list[Body] = [[]]  # the script's, and that of each open device
        self.devices: list[ExitStack] = []
        self.loose_plots = Document([], {})  # those outside any device
        self.has_loose_plots = False
        self.own_functions: list[tuple[Statement, Definition]] = []

    def add(self, statement: Statement, record: Record) -> None:
        self.port.total += size(statement.code)
        block = self.blocks[-1]
        try:
            body = self._translated(statement, record)
        except Exception as error:  # R's code can be anything, and one statement must not end all
            body = self._left_as_r(statement, str(error) or repr(error))
            if isinstance(error, _Differs):
                tried = (Comment(f"#   {line}") for line in lines(unmarked(error.body)))
                body += [Comment("# The translation that was tried:"), *tried]
            body += self._loading(statement, record)
        block += commented(statement, body)
        self.is_seeded |= "set.seed" in names_in(statement.code)
        for name, hints in record.hints.items():
            own = self.scope.variables.get(name, ())
            if isinstance(own, Definition):
                self.own_functions += [(statement, own)] * (defined_by(statement.code) == name)
            elif self.names[name] in self.scope.values:
                self.scope.variables[name] = (*own, *hints) if _is_special(own) else (*hints, *own)
        with suppress(OSError):  # R's temporary folder is gone by now
            os.chdir(record.folder)

    def _translated(self, statement: Statement, record: Record) -> Body:
        name, code = name_called(statement.code), statement.code
        if name in DEVICES:
            return self._opened(code)
        if name == "dev.off":
            return self.close_device()
        if record.state and not self.is_seeded:  # R drew by the clock, and so will the port
            set_seed(record.state)
        trial, was_in_step = self.translator.trial_scope(code, self.scope), is_in_step(record)
        with drawing_from(current_stream().copy()):
            body = (
                self._sourced(record, trial) if name == "source" else self._own(code, record, trial)
            )
        self.scope.variables = trial.variables
        self.translator.define_functions(self.scope)
        self.loose_plots.pages.clear()
        if not (found := next(differences(body, record, self.scope, self.names, self.sandbox), "")):
            self.sandbox.left_to_r -= record.files.keys()
            self.has_loose_plots |= bool(self.loose_plots.pages)
            return body
        if was_in_step or not record.draws:
            values = (self.scope.values.get(self.names[name]) for name in names_in(code))
            raise _Differs(f"{found}. {known_cause(values, names_in(code))}", body)
        set_seed(record.state)
        body = self._translated(statement, record)
        file = self._keep(statement, "the state of the generator", record.state)
        note = Comment("# TODO: R's generator was moved on by a statement that is not ported.")
        return [note, ast.Expr(python(f"nm.set_seed(from_capture({file!r}))")), *body]

    def _own(self, code: Code, record: Record, scope: Scope) -> Body:
        """Translate a statement, and print its value if R did."""
        match body := self.translator.whole(code, scope):
            case [*before, ast.Expr(value)] if record.is_visible and record.value is not None:
                if name_called(code) != "print" and not is_picture(scope.value_of(value)):
                    return [*before, ast.Expr(python("print(x)", x=value))]
        return body

    def _sourced(self, record: Record, scope: Scope) -> Body:
        """Put the statements of another script in the place of the call that reads it."""
        if len(record.sourced) != 1:
            raise Untranslatable("it reads other scripts in turn")
        ((name, block),) = record.sourced.items()
        return [Comment(f"# From {name}:"), *self.translator.block(block, scope), Comment()]

    def _opened(self, code: Code) -> Body:
        self.blocks.append(self.blocks[-1])  # so that its dev.off closes nothing else, if it fails
        self.devices.append(ExitStack())
        opening = self.translator.device(code, self.scope)
        self.devices[-1].enter_context(self.scope.value_of(opening.items[0].context_expr))
        self.blocks[-1] = opening.body
        return [opening]

    def close_device(self) -> Body:
        if self.devices:
            self.blocks.pop()
            self.devices.pop().close()
        return []

    def _keep(self, statement: Statement, name: str, value: Any) -> str:
        """Save one of R's values, and return the name of its file."""
        self.kept.mkdir(parents=True, exist_ok=True)
        file = f"value-{len(self.port.loaded) + 1}.nmf"
        save({"line": statement.line, "name": name, "value": value}, self.kept / file)
        self.port.loaded.append(Comment(f"{name} (line {statement.line})").text)
        return file

    def _left_as_r(self, statement: Statement, reason: str) -> Body:
        reason = Comment(" ".join(reason.split()).rstrip(".")[:_LONGEST_REASON]).text
        self.port.left += size(statement.code)
        earlier = self.port.reasons.get(statement.line)
        self.port.reasons[statement.line] = f"{earlier}; {reason}" if earlier else reason
        heading = f"# TODO, line {statement.line} of the R script: {reason}."
        return [Comment(heading), *(Comment(f"#   {line}") for line in statement.text)]

    def _loading(self, statement: Statement, record: Record) -> Body:
        """Take the values of a statement from R. What needs one that we cannot hold stays R too."""
        self.sandbox.left_to_r |= record.files.keys()
        loading: Body = []
        for name in sorted(assigned(statement.code) | record.values.keys()):
            self.scope.variables.pop(name, None)
            self.scope.values.pop(own := self.names[name], None)
            if name in record.values and not isinstance(record.values[name], Other):
                with suppress(NMFError):
                    file = self._keep(statement, name, value := whole(record.values[name]))
                    self.scope.values[own] = value
                    loading.append(python(f"{own} = from_capture({file!r})"))
        for block in record.sourced.values():  # its functions are of use without the rest
            for one in filter(lambda one: defined_by(one.code), block.statements):
                loading += self.translator.statement(one.code, self.scope)
        is_whole = loading and not record.files
        return (
            loading if is_whole else [*loading, ast.Expr(python(f"not_ported({statement.line})"))]
        )

    def finished(self) -> Body:
        """Put the functions that are called in their places. Any other was never checked."""
        while self.devices:
            with suppress(NMFError):
                self.close_device()
        body, called = self.blocks[0], set[str]()
        for definition in self.translator.definitions:
            definition.place.body = []
        while more := variables_in(*body) - called:
            called |= more
            for definition in self.translator.definitions:
                definition.place.body = [
                    x for x in definition.versions.values() if x.name in called
                ]
        for statement, definition in self.own_functions:
            if not definition.place.body:
                reason = f"no call of {definition.name} was translated"
                definition.place.body = self._left_as_r(statement, reason)
        return body


def _is_special(hints: tuple[str, ...]) -> bool:
    """Tell whether R's own value does not show what kind this one is."""
    return bool({*hints} & {"features", "ranks"})


def port_of(
    capture: Path, kept: Path, arguments: Sequence[str], nrun: int | None, status: int
) -> Port | None:
    """Port the script that R ran with these `arguments`, as far as it ran, if it did at all."""
    records = [Record(found, capture) for found in captured(capture, "*.statement")]
    if not records:
        return None
    script = read_script(next(captured(capture, "script.outline")))
    sources = [one for r in records for block in r.sourced.values() for one in block.statements]
    code, sandbox = Block(script.statements + sources, []), Sandbox(capture / "sandbox")
    porter = _Porter(code, trial_values(arguments, nrun), kept.absolute(), sandbox)
    with ExitStack() as restoring:
        restoring.enter_context(chdir(os.curdir))
        restoring.enter_context(drawing_from(current_stream().copy()))
        restoring.enter_context(warnings.catch_warnings(action="ignore"))
        restoring.callback(nmf_options, nmf_options())
        restoring.callback(open_document.reset, open_document.set(porter.loose_plots))
        for record in records:
            porter.add(script.statements[record.number - 1], record)
        body = porter.finished()
    if status:
        stop = f"The R script failed after line {script.statements[records[-1].number - 1].line}"
        body.append(python(f"raise SystemExit('{stop}, and the port ends there.')"))
    else:
        body += map(Comment, script.after)
    porter.port.text = module_text(body, kept.name, porter.has_loose_plots)
    return porter.port
