"""Running a script in the user's own R, and collecting what the R files beside this one saw."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from pynmfr.errors import NMFValueError
from pynmfr.parity.answers import r_code

_R_FILES = "answers.R", "capture.R", "values.R", "uses.R", "port/statements.R"
_DOCUMENTS = ".rmd", ".qmd"
_FENCE = re.compile(r"\s*```+\s*(\{[rR][\s,}])?")
_NOT_RUN = re.compile(r"(```.*|#\|\s*)\beval\s*[=:]\s*(F|FALSE|false)\b")
_WATCH_SECONDS = 0.1  # R takes about a second to load NMF, so no worker that does is missed


class Ending(NamedTuple):
    """How a script ended."""

    status: int
    unseen: int  # the R processes that it started, and whose calls could not be captured


def _code_of_document(text: str) -> str:
    """Keep the R chunks that R Markdown runs, on their own lines. All else becomes comments."""
    lines, is_code = [], False
    for line in text.split("\n"):
        if fence := _FENCE.match(line):
            is_code = bool(fence[1])
        is_code = is_code and not _NOT_RUN.search(line)
        if fence or not line.strip():
            lines.append("")
        else:
            is_for_knitr = re.fullmatch(r"\s*knitr::opts_chunk\$set\(.*\)\s*", line)
            lines.append(line if is_code and not is_for_knitr else f"# {line.lstrip('# ')}")
    return "\n".join(lines)


def _unseen_workers(process: psutil.Process, startup: Path) -> set[int]:
    """Find the R processes that were started without our file, as callr starts them."""
    unseen = set()
    with suppress(psutil.Error):
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                is_r = child.name() in ("R", "Rterm.exe")
                # The environment of a process that is just ending is empty.
                if is_r and (own := child.environ()) and own.get("R_TESTS") != str(startup):
                    unseen.add(child.pid)
    return unseen


def run_script(
    script: Path, arguments: Sequence[str], rscript: str, folder: Path, nrun: int | None = None
) -> Ending:
    """Run a script as ``Rscript`` does, with at most `nrun` runs a fit. Capture it in `folder`."""
    if not script.is_file():
        raise NMFValueError(f"There is no script {str(script)!r}.")
    if (program := shutil.which(rscript)) is None:
        raise NMFValueError(
            f"There is no program {rscript!r}. Install R, or name it with --rscript."
        )
    if script.suffix.lower() in _DOCUMENTS:
        code = _code_of_document(script.read_text("utf-8-sig", "surrogateescape"))
        (script := folder / "document.R").write_text(code, "utf-8", "surrogateescape")
    # R reads the file named by R_TESTS at every start, before the user's own profiles and whatever
    # its options. So the script is run as ever, and the R processes that it starts are seen too.
    startup = folder / "startup.R"
    code = f"invisible(local(envir = new.env(parent = baseenv()), {{\n{r_code(*_R_FILES)}\n}}))\n"
    startup.write_text(code, "utf-8")
    settings = {"R_TESTS": startup, "PYNMFR_CAPTURE": folder, "PYNMFR_SCRIPT": script}
    environment = os.environ | {name: str(path) for name, path in settings.items()}
    environment["PYNMFR_NRUN"] = str(nrun or "")
    path = os.path.join(os.curdir, script) if str(script).startswith("-") else script
    unseen: set[int] = set()
    with psutil.Popen([program, path, *arguments], env=environment) as process:
        with suppress(KeyboardInterrupt):  # R gets the interrupt too; its finished calls are kept
            while process.poll() is None:
                unseen |= _unseen_workers(process, startup)
                with suppress(psutil.TimeoutExpired):
                    process.wait(_WATCH_SECONDS)
        return Ending(process.wait() or 0, len(unseen))


def captured(folder: Path, pattern: str) -> Iterator[dict[str, Any]]:
    """Yield what R wrote in some files, in the order of their names, which is that of time."""
    for path in sorted(folder.glob(pattern)):
        found = json.loads(path.read_bytes().decode(errors="replace"), strict=False)
        yield found | {"file": path.name}
