"""The stand-ins for numbers and arrays in a kernel, whose operators write LLVM's assembly."""

import itertools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from pynmfr.kernels.jit.machine import LANES


class Listing:
    """The assembly of the kernel that is being traced. There is one at a time."""

    def begin(self) -> None:
        self.numbers = itertools.count()
        self.entry: list[str] = []  # what must come first: the places of variables
        self.body: list[str] = []
        self.exit: list[str] = []  # what must come last: giving memory back
        self.declarations: dict[str, None] = {}

    def name(self) -> str:
        return f"%v{next(self.numbers)}"


LISTING = Listing()


class Type(NamedTuple):
    """A number, or a vector of several."""

    element: str  # LLVM's name for it
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")


INTEGER, DOUBLE, POINTER = Type("i64"), Type("double"), Type("ptr")
_PROMOTION = ["i1", "i64", "float", "double"]  # two kinds of number meet in the later one


def emit(kind: Type, instruction: str) -> "Value":
    """Write an instruction, and return its result."""
    result = Value(kind, LISTING.name())
    LISTING.body.append(f"{result.name} = {instruction}")
    return result


def call(result: Type | None, function: str, *arguments: "Value") -> Any:
    """Call one of LLVM's own functions, or one that `machine` has named."""
    head = f"{result or 'void'} @{function}"
    LISTING.declarations[f"declare {head}({', '.join(str(x.type) for x in arguments)})"] = None
    instruction = f"call {head}({', '.join(map(str, arguments))})"
    return emit(result, instruction) if result else LISTING.body.append(instruction)


def _operator(
    for_reals: str, for_integers: str, swapped: bool = False
) -> Callable[["Value", Any], "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        a, b = alike(other, self) if swapped else alike(self, other)
        instruction = for_reals if a.type.is_real else for_integers
        result = a.type._replace(element="i1") if "cmp" in instruction else a.type
        return emit(result, f"{instruction} {a}, {b.name}")

    return method


class Value:
    """A number or a vector. Integers have 64 bits, and ``//`` and ``%`` round toward zero."""

    def __init__(self, kind: Type, name: str) -> None:
        self.type, self._name = kind, name

    @property
    def name(self) -> str:
        return self._name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("This value is known only at run time: use `when` or `where`, not `if`.")

    __add__ = __radd__ = _operator("fadd", "add nsw")
    __mul__ = __rmul__ = _operator("fmul", "mul nsw")
    __sub__, __rsub__ = _operator("fsub", "sub nsw"), _operator("fsub", "sub nsw", swapped=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", swapped=True)
    __floordiv__, __mod__ = _operator("", "sdiv"), _operator("", "srem")
    __and__, __or__ = _operator("", "and"), _operator("", "or")
    __lshift__, __rlshift__ = _operator("", "shl"), _operator("", "shl", swapped=True)
    __rshift__ = _operator("", "ashr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    __eq__: Any = _operator("fcmp oeq", "icmp eq")
    __ne__: Any = _operator("fcmp une", "icmp ne")

    def __neg__(self) -> "Value":
        return emit(self.type, f"fneg {self}") if self.type.is_real else 0 - self

    def __abs__(self) -> "Value":
        return maximum(self, -self)

    def __invert__(self) -> "Value":
        return where(self, False, True)

    def __getitem__(self, lane: int) -> "Value":
        return emit(Type(self.type.element), f"extractelement {self}, i32 {lane}")

    def as_int(self) -> "Value":
        return converted(self, self.type._replace(element="i64"))

    def as_double(self) -> "Value":
        return converted(self, self.type._replace(element="double"))


class Variable(Value):
    """A value that `set`, ``+=`` and ``-=`` change at run time, so that a loop can carry it."""

    def __init__(self, initial: Any) -> None:
        self.type, self.place = alike(initial)[0].type, LISTING.name()
        LISTING.entry.append(f"{self.place} = alloca {self.type}")
        self.set(initial)

    @property
    def name(self) -> str:
        return self.get().name

    def get(self) -> Value:
        """Return what it holds now, which later changes leave alone."""
        return emit(self.type, f"load {self.type}, ptr {self.place}")

    def set(self, value: Any) -> Self:
        LISTING.body.append(f"store {converted(value, self.type)}, ptr {self.place}")
        return self

    def __iadd__(self, other: Any) -> Self:
        return self.set(self + other)

    def __isub__(self, other: Any) -> Self:
        return self.set(self - other)


def _literal(number: Any, element: str) -> Value:
    if not Type(element).is_real:
        return Value(Type(element), str(int(number)))
    exact = np.float32(number) if element == "float" else number
    return Value(Type(element), "0x" + struct.pack(">d", exact).hex())


def converted(x: Any, kind: Type) -> Value:
    """Return a value or a Python number as this type. One number is repeated across the lanes."""
    value = x if isinstance(x, Value) else _literal(x, kind.element)
    if (old := value.type.element) != kind.element:
        if value.type.is_real:
            change = {"double": "fpext", "float": "fptrunc"}.get(kind.element, "fptosi")
        elif kind.is_real:
            change = "uitofp" if old == "i1" else "sitofp"
        else:
            change = "zext" if old == "i1" else "trunc"
        changed = value.type._replace(element=kind.element)
        value = emit(changed, f"{change} {value} to {changed}")
    if value.type.lanes == kind.lanes:
        return value
    first = emit(kind, f"insertelement {kind} poison, {value}, i32 0")
    return emit(kind, f"shufflevector {first}, {kind} poison, <{kind.lanes} x i32> zeroinitializer")


def alike(*operands: Any) -> list[Value]:
    """Bring operands to one type. As in NumPy, a Python number takes the others' precision."""
    kinds = [x.type for x in operands if isinstance(x, Value)]
    numbers = {type(x) for x in operands if not isinstance(x, Value)}
    if float in numbers and not any(kind.is_real for kind in kinds):
        kinds.append(DOUBLE)
    kinds.append(Type("i1") if numbers <= {bool} else INTEGER)
    element = max((kind.element for kind in kinds), key=_PROMOTION.index)
    return [converted(x, Type(element, max(kind.lanes for kind in kinds))) for x in operands]


def where(condition: Value, then: Any, otherwise: Any) -> Value:
    """Choose in each lane. Both choices are computed."""
    a, b = alike(then, otherwise)
    kind = Type(a.type.element, max(a.type.lanes, condition.type.lanes))
    return emit(kind, f"select {condition}, {converted(a, kind)}, {converted(b, kind)}")


def maximum(a: Any, b: Any) -> Value:
    """Return the larger in each lane. A NaN in `a` stays, so that no floor can hide it."""
    return where(a < b, b, a)


def minimum(a: Any, b: Any) -> Value:
    """Return the smaller in each lane. A NaN in `a` stays."""
    return where(b < a, b, a)


class Array:
    """An array, of which a full index gives a number and a shorter one a part.

    Assigning a vector writes all its lanes, along the last axis. No bounds are checked, and no
    index counts from the end.
    """

    def __init__(self, start: Value, dtype: Any, shape: Any, strides: Any) -> None:
        self.start, self.dtype = start, np.dtype(dtype)
        self.shape: tuple[Any, ...] = tuple(shape)
        self.strides: tuple[Any, ...] = tuple(strides)  # in elements
        size = self.dtype.itemsize
        self.element = {4: "float", 8: "double"}[size] if self.dtype.kind == "f" else f"i{8 * size}"
        self.lanes = 8 * LANES // size  # the elements in one of the processor's vectors

    @classmethod
    def at(cls, address: Value) -> Self:
        """Return the integers that begin at an address."""
        return cls(emit(POINTER, f"inttoptr {address} to ptr"), np.int64, [None], [1])

    def address(self, *index: Any) -> Value:
        start = self.start
        for place, stride in zip(index, self.strides, strict=False):
            offset = converted(place * stride, INTEGER)
            start = emit(POINTER, f"getelementptr {self.element}, {start}, {offset}")
        return start

    def starting_at(self, *index: Any) -> "Array":
        """Return the array in which this index is the first. It may lie outside this one."""
        return Array(self.address(*index), self.dtype, self.shape, self.strides)

    @property
    def T(self) -> "Array":
        return Array(self.start, self.dtype, self.shape[::-1], self.strides[::-1])

    def vector(self, *index: Any, lanes: int | None = None) -> Value:
        """Read consecutive elements: by default, as many as one register holds."""
        kind = Type(self.element, lanes or self.lanes)
        value = emit(kind, f"load {kind}, {self.address(*index)}, align 1")
        if self.dtype.kind == "b":
            return emit(kind._replace(element="i1"), f"icmp ne {value}, zeroinitializer")
        if kind.is_real or self.element == "i64":
            return value
        wide = kind._replace(element="i64")
        return emit(wide, f"{'sext' if self.dtype.kind == 'i' else 'zext'} {value} to {wide}")

    def __getitem__(self, key: Any) -> Any:
        index = key if isinstance(key, tuple) else (key,)
        if (count := len(index)) == len(self.shape):
            return self.vector(*index, lanes=1)
        return Array(self.address(*index), self.dtype, self.shape[count:], self.strides[count:])

    def __setitem__(self, key: Any, value: Any) -> None:
        kind = Type(self.element, value.type.lanes if isinstance(value, Value) else 1)
        place = self.address(*key) if isinstance(key, tuple) else self.address(key)
        LISTING.body.append(f"store {converted(value, kind)}, {place}, align 1")

    def prefetch(self, *index: Any) -> None:
        """Ask for an element to be brought into the cache. Any index is safe: nothing is read."""
        to_read, second_level, data = (_literal(setting, "i32") for setting in (0, 2, 1))
        call(None, "llvm.prefetch.p0", self.address(*index), to_read, second_level, data)

    def atomically(self, operation: str, place: Any, operand: Any = 0) -> Value:
        """Do "load", "add", "or" or "max" on an integer that threads share; return the old one."""
        if operation == "load":
            return emit(INTEGER, f"load atomic i64, {self.address(place)} acquire, align 8")
        operands = f"{self.address(place)}, {converted(operand, INTEGER)}"
        return emit(INTEGER, f"atomicrmw {operation} {operands} acq_rel")
