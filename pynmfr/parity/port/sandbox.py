"""Where a port is tried: it reads the script's files, and writes to a folder of its own."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pynmfr.parity.comparison import compare_files
from pynmfr.parity.port.syntax import Untranslatable
from pynmfr.parity.values import TOLERANCE

_PICTURES = ".pdf", ".png"


class Sandbox:
    """The functions behind the marks READ, WRITE and SAY, and print, and what they were given."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stand_ins: dict[Path, Path] = {}  # for each file that the port has written
        self.left_to_r: set[Path] = set()  # those that only R has written
        self.forget()

    def forget(self) -> None:
        self.written: set[Path] = set()
        self.said: list[str] = []
        self.shown: list[Any] = []

    def marks(self) -> dict[str, Any]:
        return {"READ": self._read, "WRITE": self._write, "SAY": self._say, "print": self._show}

    def _read(self, path: Any) -> str:
        if (file := Path(path).expanduser().resolve()) in self.left_to_r:
            raise Untranslatable(f"the statement that writes {file.name} is not ported")
        stand_in = self.stand_ins.get(file)
        return str(stand_in if stand_in and stand_in.is_file() else file)

    def _write(self, path: Any) -> str:
        file = Path(path).expanduser().resolve()
        if file not in self.stand_ins:
            (place := self.folder / str(len(self.stand_ins))).mkdir(parents=True)
            self.stand_ins[file] = place / file.name
        self.written.add(file)
        return str(self.stand_ins[file])

    def _say(self, *words: Any, sep: str = " ", end: str = "") -> None:
        self.said.append(sep.join(map(str, words)))

    def _show(self, value: Any) -> None:
        self.shown.append(value)

    def differences(self, in_r: dict[Path, Path]) -> Iterator[str]:
        """Compare the files written since `forget` with R's, which are given with their copies."""
        ours = {file for file in self.written if self.stand_ins[file].is_file()}
        for file in sorted(ours - in_r.keys()):
            if file.suffix.lower() not in _PICTURES:
                yield f"R does not write {file.name}"
        for file, kept in in_r.items():
            if file not in ours:
                yield f"only R writes {file.name}"
                continue
            os.makedirs(self.folder / "R", exist_ok=True)
            named = shutil.copyfile(kept, self.folder / "R" / file.name)
            found = compare_files(named, self.stand_ins[file], TOLERANCE)
            reordered = [note for note in found.notes if "another order" in note]
            yield from found.differences + found.unreadable + reordered
