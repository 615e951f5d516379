"""How a kind of value is taken apart for saving, and put together again."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Codec(NamedTuple):
    cls: Any
    parts: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]  # takes the parts by name


def attributes(cls: Any, names: str, build: Callable[..., Any] | None = None) -> Codec:
    """Describe a class by the attributes from which it is built."""
    return Codec(cls, lambda x: {name: getattr(x, name) for name in names.split()}, build or cls)


def as_text(cls: Any, parse: Callable[[str], Any] | None = None) -> Codec:
    """Describe a class whose values can be read back from their `str`."""
    return Codec(cls, lambda x: {"text": str(x)}, lambda text: (parse or cls)(text))
