"""Files that may be compressed, and the records of those that hold delimited text."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, TextIO

from pynmfr.common.extras import needs_extra
from pynmfr.errors import NMFValueError
from pynmfr.io.cells import is_word
from pynmfr.io.layout import Record
from pynmfr.io.signatures import refuse_binary

_GEO_NOTE = re.compile(r'[ "]*[!^](series|sample|platform|dataset|database|subset)(_| = )', re.I)


def _open_zstd(path: Path) -> Any:
    with needs_extra():
        from pyarrow import input_stream
    return input_stream(path, "zstd")


_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


def decompressed(path: Path) -> io.BufferedReader:
    """Open a file, which its first bytes may show to be compressed."""
    with path.open("rb") as file:
        start = file.read(4)
    opener = next((opener for mark, opener in _OPENERS.items() if start.startswith(mark)), None)
    # For short reads, a decompressor's own method is slow.
    return io.BufferedReader(opener(path)) if opener else path.open("rb")


@dataclass(frozen=True)
class TextFile:
    """A text file that can be read more than once."""

    path: Path
    encoding: str = "utf-8-sig"
    skip: int = 0

    @contextmanager
    def open(self, skip: int) -> Iterator[TextIO]:
        try:
            with decompressed(self.path) as data:
                refuse_binary(data.peek())
                stream = io.TextIOWrapper(data, self.encoding, newline="")
                for _ in islice(stream, skip):
                    pass
                yield stream
        except UnicodeError:
            raise NMFValueError(
                f"It is not {self.encoding} text. Pass encoding=, such as 'cp1252' or 'utf-16', if "
                "it is text. If it is binary, its format is not supported: export it as CSV."
            ) from None

    def records(self, sep: str, strict: bool = True) -> Iterator[Record]:
        with self.open(self.skip) as stream:
            yield from split_lines(stream, sep, self.skip + 1, strict)


def split_lines(
    lines: Iterable[str], sep: str, first: int, strict: bool = True
) -> Iterator[Record]:
    """Yield the records that are not blank. Unless `strict`, each line is taken by itself."""
    numbered = enumerate(lines, first)
    for line, whole in numbered:
        text = whole.strip(" \r\n") if sep == " " else whole.rstrip("\r\n")
        if _GEO_NOTE.match(text):
            continue
        cells = text.split(sep)
        try:
            if '"' in text or sep == " ":
                quoted = next(csv.reader([text + "\n"], delimiter=sep, skipinitialspace=True))
                if not quoted or not quoted[-1].endswith("\n"):
                    cells = quoted
                # A quote is left open. In a comment, or before numbers between tabs, it is text.
                elif strict and text[0] != "#" and (sep != "\t" or is_word(cells[-1])):
                    cells = _spanning(whole, (more for _, more in numbered), sep)
        except csv.Error as error:
            if strict:
                raise NMFValueError(f"Check the quotes on line {line}: {error}.") from None
        if text.strip(f'{sep} \t,;"'):  # an empty row may have been saved with other separators
            yield line, cells


def _spanning(first: str, following: Iterator[str], sep: str) -> list[str]:
    """Read a record that has a line break in a quoted cell."""
    lines, again = tee(chain([first], following))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    cells = next(reader)
    taken = islice(again, reader.line_num)
    if sum(text.count(sep) >= max(len(cells) - 1, 1) for text in taken) > 1:
        raise csv.Error("they would join whole rows into one")
    return cells
