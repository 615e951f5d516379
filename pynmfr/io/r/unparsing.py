"""Writing values in the .rds format with rdata, whose writer lacks only S4 objects."""

import gzip
import io
import struct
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
_R_3_5 = 0x030500  # the first R that reads version 3 of the format


class _S4Unparser(UnparserXDR):  # type: ignore[misc]
    def unparse_int(self, value: int) -> None:
        self.file.write(struct.pack(">i", value))

    def unparse_r_object(self, obj: Any) -> None:
        if isinstance(obj, bytes):
            self.file.write(obj)
            return
        if obj.info.type is RObjectType.S4:
            self.unparse_int(pack_r_object_info(obj.info))
            obj = obj.attributes
        super().unparse_r_object(obj)


def _node(kind: str, value: Any = None, attributes: Any = None, tag: Any = None) -> Any:
    info = RObjectInfo(RObjectType[kind], False, attributes is not None, tag is not None, 0, 0)
    return RObject(info, value, attributes, tag)


def _text(text: str) -> bytes:
    """Write out a string here: there is one for each label, and rdata's nodes are slow."""
    encoded = text.encode()
    return struct.pack(">ii", _ASCII if text.isascii() else _UTF8, len(encoded)) + encoded


def _tree(x: RValue) -> Any:
    attributes = None
    for name, value in reversed(x.attributes.items()):
        rest = attributes or _node("NILVALUE")
        attributes = _node("LIST", (_tree(value), rest), tag=_node("SYM", _text(name)))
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


def unparse(x: RValue) -> bytes:
    """Return the contents of an .rds file that holds `x`."""
    contents = io.BytesIO()
    whole = RData(RVersions(3, _R_3_5, _R_3_5), RExtraInfo("UTF-8"), _tree(x))
    _S4Unparser(contents).unparse_r_data(whole)
    # The digits of the factors hardly compress, however long one tries.
    return gzip.compress(contents.getbuffer(), compresslevel=1, mtime=0)
