"""A function of the script. It is translated at each call, when its arguments' kinds are known."""

import ast
from dataclasses import dataclass, field

from pynmfr.parity.port.printing import Place, lines
from pynmfr.parity.port.syntax import Function
from pynmfr.parity.port.terms import Names


@dataclass(eq=False)
class Definition:
    name: str
    function: Function
    place: Place = field(default_factory=Place)
    versions: dict[str, ast.FunctionDef] = field(default_factory=dict)  # by their text
    is_under_way: bool = False

    def add(self, version: ast.FunctionDef, names: Names) -> str:
        """Keep a translation, unless an earlier call gave the same. Return its name."""
        if (text := "\n".join(lines([version]))) not in self.versions:
            version.name = names.new(self.name) if self.versions else names[self.name]
            self.versions[text] = version
            self.place.body.append(version)
        return self.versions[text].name
