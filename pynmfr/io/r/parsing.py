"""Parsing .rds and .RData files with rdata, trusting no size that they declare."""

import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.common.extras import needs_extra
from pynmfr.errors import NMFValueError
from pynmfr.io.r.values import NULL, RValue, numbers, reading, require_declared_size
from pynmfr.io.textfiles import decompressed

with needs_extra():
    from rdata.parser import RObject
    from rdata.parser._parser import (
        BYTECODE_SPECIAL_SET,
        Parser,
        format_float_with_scipen,
        parse_r_object_info,
    )

_CHUNK = 2**24
_KINDS = {"LGL": "logical", "INT": "integer", "REAL": "double", "CPLX": "complex", "RAW": "raw"}
_BYTECODE_PARTS = {kind.value for kind in BYTECODE_SPECIAL_SET}
# Type codes of R's format that rdata does not read, and the ones that stand in for them.
_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 24, 248, 250, 252
_NAMESPACE, _GLOBAL = 249, 253
_PAIRLIST, _STRING, _STRINGS, _LIST = 2, 9, 16, 19
_STRING_HEADER = struct.Struct(">ii")  # the flags, and the length or -1 for NA
# By the flag on a string. R reads Latin-1 as Windows-1252, which has a few more letters.
_MARKED_ENCODINGS = {1 << 14: "cp1252", 1 << 15: "utf-8", 1 << 18: "ascii"}
_ENCODING_BITS = sum(_MARKED_ENCODINGS)
_C_LOCALE = ("ANSI_X3.4-1968", "US-ASCII", "ASCII")  # in which R passes UTF-8 through unmarked
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_MAY_BE_TAGGED = {2, 3, 5, 6, 17, 255}  # pairlists and their kin; in a reference the bit is data
_info = lru_cache(parse_r_object_info)


class _BoundedParser(Parser):  # type: ignore[misc]
    """Reads a stream in chunks, so that memory follows the data and not the declared sizes."""

    def __init__(self, stream: Any) -> None:
        super().__init__(expand_altrep=False)
        self.stream = stream
        self.unread: list[int] = []
        self.native_encoding = "utf-8"

    def parse_extra_info(self, versions: Any) -> Any:
        extra = super().parse_extra_info(versions)
        if extra.encoding and extra.encoding not in _C_LOCALE:
            self.native_encoding = extra.encoding
        return extra

    def parse_string(self, length: int) -> bytes:
        if 0 <= length <= _CHUNK and len(whole := self.stream.read(length)) == length:
            return whole  # type: ignore[no-any-return]
        require_declared_size(length, 1)
        chunks = []
        while length:
            chunks.append(self.stream.read(min(length, _CHUNK)))
            if not chunks[-1]:
                raise NMFValueError("it is truncated, or declares a size beyond its data.")
            length -= len(chunks[-1])
        return b"".join(chunks)

    def parse_int(self) -> int:
        if self.unread:
            return self.unread.pop()
        return int.from_bytes(self.parse_string(4), "big", signed=True)

    def _parse_array_values(self, dtype: Any, length: int) -> Any:
        stored = np.dtype(dtype).newbyteorder(">")
        require_declared_size(length, 3 * stored.itemsize)  # as bytes, as R's numbers, and as ours
        return np.frombuffer(self.parse_string(length * stored.itemsize), stored).astype(dtype)

    def parse_nullable_int_array(self) -> Any:
        return self._parse_array(np.int32)

    parse_nullable_bool_array = parse_nullable_int_array

    def _parse_bytecode(self, references: Any, repeats: Any = None) -> Any:
        if repeats is None:
            self.parse_int()  # the size of a table, which rdata would allocate unchecked
            repeats = {-1: None}  # rdata asserts that the table is not empty
        return super()._parse_bytecode(references, repeats)

    def _parse_pairlist(self, flags: int, references: Any) -> Any:
        """Read the cells in a loop: rdata recurses, and a workspace has one for each object."""
        cells = []
        while flags & 0xFF == _PAIRLIST:
            attributes = self._parse_attributes(flags, references)
            tag = self.parse_R_object(references) if flags & _HAS_TAG else None
            cells.append((flags, self.parse_R_object(references), attributes, tag))
            flags = self.parse_int()
        self.unread.append(flags)
        rest = self.parse_R_object(references)
        for flags, value, attributes, tag in reversed(cells):
            rest = RObject(_info(flags), (value, rest), attributes, tag)
        return rest

    def _parse_attributes(self, flags: int, references: Any) -> Any:
        return self.parse_R_object(references) if flags & _HAS_ATTRIBUTES else None

    def _parse_text(self, flags: int, length: int, references: Any) -> str | None:
        """Read a string in the encoding that it declares. As in R, a stray byte is spelt out."""
        if flags & 0xFF != _STRING:
            raise NMFValueError("it is corrupt: a character vector holds something else.")
        stored = None if length == -1 else self.parse_string(length)
        if flags & _HAS_ATTRIBUTES:  # only old versions of R wrote them, and R ignores them
            self.parse_R_object(references)
        encoding = _MARKED_ENCODINGS.get(flags & _ENCODING_BITS, self.native_encoding)
        return None if stored is None else stored.decode(encoding, "backslashreplace")

    def _parse_texts(self, references: Any) -> list[str | None]:
        """Read a character vector without rdata's node for each label, which is slow."""
        require_declared_size(count := self.parse_int(), 8)
        headers = map(_STRING_HEADER.unpack, map(self.stream.read, repeat(8, count)))
        return [self._parse_text(flags, length, references) for flags, length in headers]

    def parse_R_object(
        self, references: Any = None, repeats: Any = None, info_int: int | None = None
    ) -> Any:
        if info_int in _BYTECODE_PARTS:
            return super().parse_R_object(references, repeats, info_int)
        references = [] if references is None else references
        flags = self.parse_int()
        code = flags & 0xFF
        if code == _PAIRLIST:
            return self._parse_pairlist(flags, references)
        if flags & _HAS_TAG and code not in _MAY_BE_TAGGED:
            raise NMFValueError("it is corrupt: an object has flags that its type cannot have.")
        if code == _STRING:
            text = self._parse_text(flags, self.parse_int(), references)
            return RObject(_info(flags), text, None)
        if code == _STRINGS:
            texts = self._parse_texts(references)
            return RObject(_info(flags), texts, self._parse_attributes(flags, references))
        if code == _RAW:
            self.parse_string(self.parse_int())
            return RObject(_info(flags), (), self._parse_attributes(flags, references))
        if code == _LIST:
            require_declared_size(count := self.parse_int(), 8)
            self.unread.append(count)
        stand_ins = {_PACKAGE: _NAMESPACE, _BASE_NAMESPACE: _GLOBAL, _UNBOUND: _GLOBAL}
        self.unread.append(stand_ins.get(code, flags))
        return super().parse_R_object(references)


class _Converter:
    """Turns rdata's tree into values. It never looks inside a function, a call or a promise."""

    def __init__(self) -> None:
        self.environments: dict[int, RValue] = {}

    def symbol(self, node: Any) -> str:
        return str((node.referenced_object or node).value.value)

    def pairs(self, node: Any) -> Iterator[tuple[str, RValue]]:
        while node is not None and node.info.type.name == "LIST":
            yield self.symbol(node.tag), self.value(node.value[0])
            node = node.value[1]

    def value(self, node: Any) -> RValue:
        node = node.referenced_object or node
        kind = node.info.type.name
        if kind == "ENV":
            return self.environment(node)
        if kind == "ALTREP":
            return self.compact(*node.value)
        if kind in _KINDS:
            kind, data = _KINDS[kind], node.value
        elif kind == "STR":
            kind, data = "character", node.value
        elif kind == "VEC":
            kind, data = "list", [self.value(item) for item in node.value]
        elif kind == "S4":
            data = ()
        else:
            return NULL if kind == "NILVALUE" else RValue("code")
        return RValue(kind, data, dict(self.pairs(node.attributes)))

    def environment(self, node: Any) -> RValue:
        if id(node) not in self.environments:  # one can hold itself
            found = self.environments[id(node)] = RValue("environment", {})
            for bindings in [node.value.frame, *(node.value.hash_table.value or ())]:
                found.data.update(self.pairs(bindings))
        return self.environments[id(node)]

    def compact(self, description: Any, state: Any, attributes: Any) -> RValue:
        """Read one of the short forms in which R saves sequences and converted vectors."""
        form = self.symbol(description.value[0])
        data: Any = ()
        kind = form
        if form in ("compact_intseq", "compact_realseq"):
            count, start, step = map(int, state.value)
            kind = "integer" if form == "compact_intseq" else "double"
            data = range(start, start + count * step, step)
        elif form.startswith("wrap_"):
            inner = self.value(state.value[0])
            kind, data = inner.kind, inner.data
        elif form == "deferred_string":
            kind, data = "character", _numbers_as_text(*map(self.value, state.value))
        return RValue(kind, data, dict(self.pairs(attributes)))


def _numbers_as_text(source: RValue, scipen: RValue) -> list[str | None]:
    require_declared_size(len(source.data), 100)

    def spell(value: float) -> str:
        if source.kind == "integer":
            return str(int(value))
        return str(format_float_with_scipen(float(f"{value:.15g}"), scipen.data[0]).decode())

    return [None if np.isnan(value) else spell(value) for value in numbers(source)]


def parse(path: str | os.PathLike[str]) -> RValue | dict[str, RValue]:
    """Return the object of an .rds file, or those of an .RData file under their names."""
    with reading(path):
        with decompressed(Path(path).expanduser()) as stream:
            mark = stream.read(2)
            is_workspace = mark == b"RD"
            if is_workspace:
                mark = stream.read(5)[3:]
            if mark in (b"A\n", b"A\r", b"B\n"):
                raise NMFValueError("it is not in R's default format; save it with ascii = FALSE.")
            if mark == b"\x1f\x8b":
                raise NMFValueError("it is compressed twice; unpack it once, as with gunzip.")
            if mark == b"PK":
                raise NMFValueError("it is a zip; if pynmfr's save() wrote it, rename it to .nmf.")
            if mark != b"X\n":
                raise NMFValueError("it is not an .rds or .RData file.")
            tree = _BoundedParser(stream).parse_all()
            if stream.read(1):  # reaching the end also makes the decompressor test its checksum
                raise NMFValueError("it is corrupt: more data follows its last object.")
        converter = _Converter()
        return dict(converter.pairs(tree.object)) if is_workspace else converter.value(tree.object)
