"""Trying each captured call here, and writing the tests that repeat it without R."""

import itertools
import keyword
import math
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pynmfr
from pynmfr.api.fitting import nmf, nmfEstimateRank
from pynmfr.errors import holding_warnings
from pynmfr.io.store.archive import save
from pynmfr.parity.checking import TOLERANCE
from pynmfr.parity.records import write_record
from pynmfr.parity.report import Report
from pynmfr.parity.translation import Call, Data, translate, unwrapped
from pynmfr.parity.trial import Trial
from pynmfr.parity.uses import Use, difference_of, uses_of
from pynmfr.parity.values import known_cause
from pynmfr.plots.document import pdf
from pynmfr.rbase.random import set_seed

MATCHES, DIFFERS, NOT_PORTED, FAILED_IN_R = "matching R", "differing", "not ported", "failed in R"
_FUNCTIONS: dict[str, Any] = {"nmf": nmf, "nmfEstimateRank": nmfEstimateRank}
_TAKEN = {
    *(*dir(pynmfr), *keyword.kwlist),
    *("assert_reproduces", "assert_same", "CALLS", "result", "float", "range"),
}
_MODULES = "numpy", "pandas", "scipy", "matplotlib", "pynmfr", "pytest", "conftest"
_DEVICES = r"(?i)con|prn|aux|nul|com\d|lpt\d"  # Windows has no files of these names
_LONGEST_TEXT = 200


def _identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:40]


def _free_name(text: str, taken: Iterable[str]) -> str:
    """Make a name that suits both a variable and a file, even where case does not count."""
    stem, lowered = _identifier(text), {name.lower() for name in taken}
    stem = stem if stem.isidentifier() and not re.fullmatch(_DEVICES, stem) else "values"
    names = (f"{stem}_{i}" if i > 1 else stem for i in itertools.count(1))
    return next(name for name in names if name.lower() not in lowered)


def _one_line(text: str, most: int | None = None) -> str:
    """Make text of the user's safe for a comment or a terminal."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))
    return line if most is None or len(line) <= most else f"{line[:most]}..."


def _string(text: str) -> str:
    literal = repr(text)
    return literal if "'" in text or '"' in text else f'"{literal[1:-1]}"'


def _notes_of(report: Report) -> list[str]:
    return [note for part in report.parts.values() or [report] for note in part.notes]


class Migration:
    """The tests of one script: ``test_NAME.py``, and its data and records in ``NAME_calls/``."""

    def __init__(self, script: Path) -> None:
        name = _identifier(script.stem) or "script"
        self.test_file, self.calls = f"test_{name}.py", f"{name}_calls"
        # A script called random.py would be imported in place of Python's own module.
        is_module = name in sys.stdlib_module_names or name in _MODULES or name.startswith("test_")
        self.port_file = f"{name}_port.py" if is_module else f"{name}.py"
        self.files = (
            *(self.port_file, self.test_file),
            *(f"{self.calls}/call-*.json", f"{self.calls}/*.nmf"),
        )
        self.verdicts: Counter[str] = Counter()
        self._tests: list[str] = []
        self._files: dict[str, str] = {}  # the stems of the saved data, by their keys
        self._used: set[str] = set()  # the names that the tests import

    def _file(self, data: Data, folder: Path) -> str:
        """Save data once, however many calls use them."""
        if data.key not in self._files:
            self._files[data.key] = _free_name(data.name, self._files.values())
            save(data.value, folder / f"{self._files[data.key]}.nmf")
        return f"{self._files[data.key]}.nmf"

    def _code(self, call: Call, folder: Path) -> tuple[list[str], list[str], str]:
        """Return the lines that load a call's data, any line that seeds it, and its arguments."""
        variables: dict[str, str] = {}  # by file

        def code(value: Any) -> str:
            match value:
                case Data():
                    name = _free_name(value.name, [*_TAKEN, *variables.values()])
                    return variables.setdefault(self._file(value, folder), name)
                case dict():
                    return f"{{{', '.join(f'{code(k)}: {code(v)}' for k, v in value.items())}}}"
                case list():
                    return f"[{', '.join(map(code, value))}]"
                case float() if not math.isfinite(value):
                    return f'float("{value}")'
            return _string(value) if isinstance(value, str) else repr(value)

        words = [*map(code, call.positional), *(f"{k}={code(v)}" for k, v in call.named.items())]
        seeding = [f"set_seed({', '.join(map(code, call.seeding))})"] if call.seeding else []
        loading = [f'{name} = load(CALLS / "{file}")' for file, name in variables.items()]
        return loading, seeding, ", ".join(words)

    def _port(
        self, found: dict[str, Any], captured: Path, record: Path, account: list[str]
    ) -> tuple[str, list[str]]:
        """Try a call. Return the verdict and the lines of its test, and add to the `account`."""
        call, answers = translate(found, captured)
        loading, seeding, arguments = self._code(call, record.parent)
        account.append(f"Python: {'; '.join([*seeding, f'{call.function}({arguments})'])}")
        write_record(record, answers, {})
        if call.seeding:
            set_seed(*unwrapped(call.seeding))
        trial = Trial(
            _FUNCTIONS[call.function], *unwrapped(call.positional), **unwrapped(call.named)
        )
        report = trial.compare(answers, TOLERANCE, recorded=False)
        account += (
            [f"Matches R: {report.times}.", *report.notes] if report else str(report).splitlines()
        )
        self._used |= {"load", call.function, *(["set_seed"] if seeding else [])}
        test = f'assert_reproduces(CALLS / "{record.name}", {call.function}, {arguments})'
        uses = [*uses_of(found, captured)] if report else []
        if uses and any(note.startswith("Compared") for note in _notes_of(report)):
            uses = ["What follows this fit is not tested, since rounding decides a part of it."]
        account += [use for use in uses if isinstance(use, str)]
        following, agrees = self._following(trial.result, uses, record, account)
        lines = [*loading, *seeding, f"result = {test}" if following else test, *following]
        return MATCHES if report and agrees else DIFFERS, lines

    def _following(
        self, result: Any, uses: list[Use | str], record: Path, account: list[str]
    ) -> tuple[list[str], bool]:
        """Ask of a result what the script did. Return the lines of the test, and if all agree."""
        lines: list[str] = []
        asked, agreed = set[str](), []
        for use in (use for use in uses if isinstance(use, Use)):
            loading, _, arguments = self._code(
                Call(use.function, use.positional, use.named), record.parent
            )
            code = (
                f"{use.function}({', '.join(filter(None, [f'result{use.subscripts}', arguments]))})"
            )
            if (key := "\n".join([*loading, code])) in asked:
                continue
            asked.add(key)
            try:
                given = use.of(result), *unwrapped(use.positional)
                with pdf(None), holding_warnings():
                    ours = getattr(pynmfr, use.function)(*given, **unwrapped(use.named))
            except Exception as error:
                account.append(_one_line(f"{code} is not tested: {error}"))
                continue
            file = f"{record.stem}-{len(asked)}.nmf"
            save({"function": use.function, "value": use.value}, record.parent / file)
            lines += [*loading, f'assert_same(CALLS / "{file}", {code})']
            self._used |= {use.function, "assert_same"}
            if found := difference_of(use.function, ours, use.value):
                cause = known_cause(given, {use.function})
                account.append(_one_line(f"{code} differs from R: {found}. {cause}"))
            agreed.append("" if found else use.function)
        if any(agreed):
            account.append(f"Also the same: {', '.join(dict.fromkeys(filter(None, agreed)))}.")
        return lines, all(agreed)

    def add(self, found: dict[str, Any], captured: Path, out: Path) -> str:
        """Port the next call that was captured, and return the account of it."""
        number, in_r = len(self._tests) + 1, _one_line(found["text"][0], _LONGEST_TEXT)
        where = f", inside {_one_line(found['package'][0])}" if found["package"] else ""
        (out / self.calls).mkdir(parents=True, exist_ok=True)
        account = [f"R:      {in_r}"]
        lines: list[str] = []
        if "failure" in found:
            verdict, reason = FAILED_IN_R, f"There is no answer to compare: {found['failure'][0]}"
        else:
            try:
                record = out / self.calls / f"call-{number}.json"
                verdict, lines = self._port(found, captured, record, account)
            except Exception as error:  # one call must not lose the others, which took R's time
                verdict, reason = NOT_PORTED, f"Cannot be ported: {str(error) or repr(error)}"
        if not lines:
            account.append(reason := f"{_one_line(reason).rstrip('.')}.")
            lines = [f"pytest.skip({_string(reason)})"]
            self._used.add("pytest")
        self.verdicts[verdict] += 1
        body = textwrap.indent("\n".join([f"# In R{where}: {in_r}", *lines]), "    ")
        self._tests.append(f"def test_call_{number}():\n{body}\n")
        return "\n  ".join([f"Call {number}{where}", *account])

    def write_tests(self, out: Path) -> None:
        imported = ", ".join(sorted(self._used - {"pytest", "assert_same"}))
        imports = ["import pytest"] if "pytest" in self._used else []
        if imported:
            imports.append(f"from pynmfr import {imported}")
            also = ", assert_same" * ("assert_same" in self._used)
            imports.append(f"from pynmfr.parity import assert_reproduces{also}")
        opening = [
            '"""The calls of an R script give R\'s answers. Written by pynmfr migrate."""',
            "from pathlib import Path",
            "\n".join(imports),
            f'CALLS = Path(__file__).resolve().parent / "{self.calls}"\n',
        ]
        text = "\n\n".join(["\n\n".join(opening), *self._tests])
        (out / self.test_file).write_text(text, "utf-8")
