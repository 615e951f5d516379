"""Running a script in the user's own R, and collecting what capture.R saw of its calls."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pynmfr.errors import NMFValueError
from pynmfr.parity.answers import r_code


def run_script(script: Path, arguments: Sequence[str], rscript: str, folder: Path) -> int:
    """Run a script as ``Rscript`` does, capture its calls in `folder`, and return its status."""
    if not script.is_file():
        raise NMFValueError(f"There is no script {str(script)!r}.")
    if (program := shutil.which(rscript)) is None:
        raise NMFValueError(
            f"There is no program {rscript!r}. Install R, or name it with --rscript."
        )
    # R reads the file named by R_TESTS at every start, before the user's own profiles and whatever
    # its options. So the script is run as ever, and the R processes that it starts are seen too.
    startup = folder / "startup.R"
    code = r_code("answers.R", "capture.R")
    startup.write_text(f"local(envir = new.env(parent = baseenv()), {{\n{code}\n}})\n", "utf-8")
    environment = os.environ | {"R_TESTS": str(startup), "PYNMFR_CAPTURE": str(folder)}
    path = os.path.join(os.curdir, script) if str(script).startswith("-") else script
    with subprocess.Popen([program, path, *arguments], env=environment) as process:
        with suppress(KeyboardInterrupt):  # R gets the interrupt too; its finished calls are kept
            process.wait()
        return process.wait()


def captured_calls(folder: Path) -> Iterator[dict[str, Any]]:
    """Yield the calls in the order in which they began."""
    for path in sorted(folder.glob("*.json")):
        yield json.loads(path.read_bytes().decode(errors="replace"), strict=False)
