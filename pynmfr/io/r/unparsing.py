"""Writing values in the .rds and .RData formats with rdata, whose writer lacks only S4 objects."""

import gzip
import io
import struct
from itertools import chain
from typing import Any

from pynmfr.common.extras import needs_extra
from pynmfr.io.r.values import RValue

with needs_extra():
    from rdata.parser import (
        CharFlags,
        RData,
        RExtraInfo,
        RObject,
        RObjectInfo,
        RObjectType,
        RVersions,
    )
    from rdata.unparser._unparser import pack_r_object_info
    from rdata.unparser._xdr import UnparserXDR

_TYPES = {"logical": "LGL", "integer": "INT", "double": "REAL", "NULL": "NILVALUE", "S4": "S4"}
_S4_FLAG = 1 << 4
_ASCII, _UTF8 = (
    pack_r_object_info(RObjectInfo(RObjectType.CHAR, False, False, False, encoding, 0))
    for encoding in (CharFlags.ASCII, CharFlags.UTF8)
)
_CELL = struct.pack(">i", RObjectType.LIST.value | 1 << 10)  # of a pairlist, with a name
_R_3_5 = 0x030500  # the first R that reads version 3 of the format


class _S4Unparser(UnparserXDR):  # type: ignore[misc]
    def unparse_int(self, value: int) -> None:
        self.file.write(struct.pack(">i", value))

    def unparse_r_object(self, obj: Any) -> None:
        if isinstance(obj, bytes):
            self.file.write(obj)
        elif isinstance(obj, list):
            for part in obj:
                self.unparse_r_object(part)
        elif obj.info.type is RObjectType.S4:
            self.unparse_int(pack_r_object_info(obj.info))
            self.unparse_r_object(obj.attributes)
        else:
            super().unparse_r_object(obj)


def _node(kind: str, value: Any = None, attributes: Any = None) -> Any:
    info = RObjectInfo(RObjectType[kind], False, attributes is not None, False, 0, 0)
    return RObject(info, value, attributes, None)


def _text(text: str | None) -> bytes:
    """Write out a string here: there is one for each label, and rdata's nodes are slow."""
    if text is None:
        return struct.pack(">ii", RObjectType.CHAR.value, -1)
    encoded = text.encode()
    return struct.pack(">ii", _ASCII if text.isascii() else _UTF8, len(encoded)) + encoded


def _pairs(values: dict[str, RValue]) -> list[Any]:
    """Lay out a pairlist flat: rdata would recurse, and a workspace has a cell for each object."""
    cells = [(_CELL, _node("SYM", _text(name)), _tree(value)) for name, value in values.items()]
    return [*chain(*cells), _node("NILVALUE")]


def _tree(x: RValue) -> Any:
    attributes = _pairs(x.attributes) if x.attributes else None
    if x.kind == "character":
        node = _node("STR", [_text(item) for item in x.data], attributes)
    elif x.kind == "list":
        node = _node("VEC", [_tree(item) for item in x.data], attributes)
    elif x.kind == "call":  # of a named function, without arguments
        node = _node("LANG", (_node("SYM", _text(x.data)), _node("NILVALUE")))
    else:
        node = _node(_TYPES[x.kind], None if x.kind == "NULL" else x.data, attributes)
    node.info.object = "class" in x.attributes
    node.info.gp = _S4_FLAG if "package" in x["class"].attributes else 0
    return node


def unparse(x: RValue | dict[str, RValue]) -> bytes:
    """Return the contents of an .rds file that holds `x`, or of an .RData file of named objects."""
    contents = io.BytesIO()
    if isinstance(x, dict):
        contents.write(b"RDX3\n")
    tree = _pairs(x) if isinstance(x, dict) else _tree(x)
    whole = RData(RVersions(3, _R_3_5, _R_3_5), RExtraInfo("UTF-8"), tree)
    _S4Unparser(contents).unparse_r_data(whole)
    # The digits of the factors hardly compress, however long one tries.
    return gzip.compress(contents.getbuffer(), compresslevel=1, mtime=0)
