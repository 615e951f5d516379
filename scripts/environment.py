"""Sets up .venv for the other scripts, on Linux, macOS and Windows.

Run by itself, it installs the test tools too, and prints the folder of the environment's commands.
Any Python from 3.6 on can run it, so that an old one can find a newer or say what is needed.
"""

import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_VENV = ROOT / ".venv"
_COMMANDS = _VENV / ("Scripts" if os.name == "nt" else "bin")
_PYTHON = _COMMANDS / ("python.exe" if os.name == "nt" else "python")
_IS_RECENT = "import sys; assert sys.version_info >= (3, 11)"
# rpy2 3.6 calls functions that R gained in 4.5.
_RPY2 = "library(NMF); cat(if (getRversion() < '4.5') 'rpy2==3.5.17' else 'rpy2')"


def _output(*command: object) -> "str | None":
    """Return what a command prints, or None if it fails."""
    try:
        return subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL).decode()
    except (OSError, subprocess.CalledProcessError):
        return None


def _create() -> None:
    chosen = os.environ.get("PYTHON")
    others = [sys.executable, *(f"python3.{minor}" for minor in range(14, 10, -1))]
    for python in [chosen] if chosen else others:
        if _output(python, "-c", _IS_RECENT) is not None:
            if subprocess.call([python, "-m", "venv", "--clear", str(_VENV)]):
                shutil.rmtree(_VENV, ignore_errors=True)
                sys.exit(f"{python} could not make an environment, for the reason above.")
            return
    sys.exit(
        f"pynmfr needs Python 3.11 or later, which {chosen or sys.executable} is not. Install one "
        "from python.org, or name yours in the variable PYTHON."
    )


def _install(*packages: str) -> None:
    if subprocess.call([str(_PYTHON), "-m", "pip", "install", "--quiet", *packages], cwd=ROOT):
        sys.exit("Installing failed, for the reason above. Run this again once that is mended.")


def prepare(with_tools: bool) -> None:
    """Make the environment if it is absent or broken, and install what it lacks."""
    if _output(_PYTHON, "-c", _IS_RECENT + "; import pip") is None:
        _create()
    packages = ["--editable", ".[all,dev]" if with_tools else "."]
    if with_tools and os.name != "nt":  # there the tests use R's recorded answers
        packages += (_output("Rscript", "-e", _RPY2) or "").split()[-1:]
    recipe = repr([ROOT, packages]).encode() + (ROOT / "pyproject.toml").read_bytes()
    stamp = _VENV / f"installed-{zlib.crc32(recipe)}"
    if not stamp.exists():
        print("Installing into .venv ...", file=sys.stderr, flush=True)
        _install(*packages)
        if with_tools:  # a test oracle, which caps numpy, though the one module in use needs not
            _install("--no-deps", "stnmf==1.1.0")
        stamp.touch()


def run(*arguments: str, with_tools: bool) -> None:
    """Run the environment's Python in the project's folder, and exit as it does."""
    prepare(with_tools)
    os.chdir(ROOT)
    os.environ["PATH"] = f"{_COMMANDS}{os.pathsep}{os.environ.get('PATH', '')}"
    if os.name == "nt":  # which cannot replace a process
        sys.exit(subprocess.call([str(_PYTHON), *arguments]))
    os.execv(_PYTHON, [str(_PYTHON), *arguments])


if __name__ == "__main__":
    prepare(with_tools=True)
    print(_COMMANDS)
