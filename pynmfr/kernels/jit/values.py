"""The stand-ins for numbers and arrays in a kernel, whose operators write LLVM's assembly."""

import itertools
import os
import struct
import traceback
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pynmfr.kernels.jit.machine import LANES

CHECKED = os.environ.get("PYNMFR_CHECK_BOUNDS", "") not in ("", "0")
# What a kernel returns, beside 0. Those of several blocks are combined bit by bit.
INTERRUPTED, OUT_OF_MEMORY = 1, 2
FAULTS: dict[int, str] = {}  # any other status, with the check that it stands for


class Listing:
    """The assembly of the kernel that is being traced. There is one at a time."""

    def begin(self) -> None:
        self.numbers = itertools.count()
        self.entry: list[str] = []  # what must come first: the places of variables
        self.body: list[str] = []
        self.exit: list[str] = []  # what must come last: giving memory back
        self.declarations: dict[str, None] = {}
        self.scopes = [object()]  # the kernel, and each loop or branch that is open in it
        self.written: set[int | None] = set()  # the `argument` of each array that is written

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

    @property
    def kind(self) -> str:
        return "real" if self.is_real else "bool" if self.element == "i1" else "integer"


BOOL, INTEGER, DOUBLE, POINTER = Type("i1"), Type("i64"), Type("double"), Type("ptr")
_Operator = Callable[[Any, Any], "Value"]
_PROMOTION = ["i1", "i64", "float", "double"]  # two kinds of number meet in the later one
_KINDS = ["bool", "integer", "real"]  # each can stand for those before it


def emit(kind: Type, instruction: str) -> "Value":
    """Write an instruction, and return its result."""
    LISTING.body.append(f"{(name := LISTING.name())} = {instruction}")
    return Value(kind, name)


def call(result: Type | None, function: str, *arguments: "Value") -> Any:
    """Call one of LLVM's own functions, or one that `machine` has named."""
    head = f"{result or 'void'} @{function}"
    LISTING.declarations[f"declare {head}({', '.join(str(x.type) for x in arguments)})"] = None
    instruction = f"call {head}({', '.join(map(str, arguments))})"
    return emit(result, instruction) if result else LISTING.body.append(instruction)


def _check(condition: Any, axis: int) -> None:
    """End the kernel unless `condition` holds, with a status that names the kernel's line."""
    stack = ((frame.f_globals.get("__name__", ""), n) for frame, n in traceback.walk_stack(None))
    module, line = next(place for place in stack if not place[0].startswith(__package__))
    message, after = f"axis {axis} in {module}, line {line}", LISTING.name()
    FAULTS[status := zlib.crc32(message.encode()) << 2] = message
    branch = f"br {converted(condition, BOOL)}, label {after}, label %exit"
    LISTING.body += [f"store i64 {status}, ptr %status", branch, f"{after[1:]}:"]


def _operator(for_reals: str, for_integers: str, least: str = "i64") -> _Operator:
    """Make an operator. Its operands are promoted at least to `least`, so True + True is 2."""

    def method(first: Any, second: Any) -> "Value":
        a, b = alike(first, second, least=least)
        if not (instruction := for_reals if a.type.is_real else for_integers):
            raise TypeError("In a kernel, //, %, &, |, << and >> take integers, not real numbers.")
        result = a.type._replace(element="i1") if "cmp" in instruction else a.type
        return emit(result, f"{instruction} {a}, {b.name}")

    return method


def _reflected(operator: _Operator) -> _Operator:
    return lambda self, other: operator(other, self)


class Value:
    """A number or a vector. Integers have 64 bits, and must not overflow or be divided by zero."""

    __array_ufunc__ = None  # so that a NumPy number leaves the operator to this class

    def __init__(self, kind: Type, name: str) -> None:
        self.type, self._name, self._scope = kind, name, LISTING.scopes[-1]

    @property
    def name(self) -> str:
        if self._scope not in LISTING.scopes:
            raise TypeError("A value cannot leave its `loop` or `when`: carry it in a `Variable`.")
        return self._name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("This value is known only at run time: use `when` or `where`, not `if`.")

    __add__ = __radd__ = _operator("fadd", "add nsw")
    __mul__ = __rmul__ = _operator("fmul", "mul nsw")
    __and__ = __rand__ = _operator("", "and", least="i1")
    __or__ = __ror__ = _operator("", "or", least="i1")
    __sub__, __truediv__ = _operator("fsub", "sub nsw"), _operator("fdiv", "", least="float")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __rsub__, __rtruediv__ = _reflected(__sub__), _reflected(__truediv__)
    __rlshift__ = _reflected(__lshift__)
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    __eq__: Any = _operator("fcmp oeq", "icmp eq")
    __ne__: Any = _operator("fcmp une", "icmp ne")

    def __floordiv__(self, other: Any) -> "Value":
        toward_zero = _operator("", "sdiv")(self, other)
        rest = self - toward_zero * other
        return toward_zero - where(other < 0, rest > 0, rest < 0)

    def __mod__(self, other: Any) -> "Value":
        rest = _operator("", "srem")(self, other)
        return where(where(other < 0, rest > 0, rest < 0), rest + other, rest)

    def __neg__(self) -> "Value":
        return emit(self.type, f"fneg {self}") if self.type.is_real else 0 - self

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self) if self.type.is_real else maximum(self, -self)

    def __invert__(self) -> "Value":
        return where(self, False, True)

    def __getitem__(self, lane: int) -> "Value":
        if self.type.lanes == 1 or lane not in range(self.type.lanes):
            raise IndexError(f"A value of type {self.type} has no lane {lane}.")
        return emit(Type(self.type.element), f"extractelement {self}, i32 {lane}")

    def as_int(self) -> "Value":
        """Round toward zero. The result must fit in an integer."""
        whole = self.type._replace(element="i64")
        return emit(whole, f"fptosi {self} to {whole}") if self.type.is_real else self + 0

    def as_double(self) -> "Value":
        return converted(self, self.type._replace(element="double"))


def _in_place(operator: Any) -> Callable[[Any, Any], Any]:
    return lambda self, other: self.set(operator(self, other))


class Variable(Value):
    """A value that `set`, ``+=`` and the like change at run time, so that a loop can carry it."""

    def __init__(self, initial: Any) -> None:
        self.type, self.place = _type_of(initial), LISTING.name()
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

    __iadd__, __isub__ = _in_place(Value.__add__), _in_place(Value.__sub__)
    __imul__, __itruediv__ = _in_place(Value.__mul__), _in_place(Value.__truediv__)
    __ifloordiv__, __imod__ = _in_place(Value.__floordiv__), _in_place(Value.__mod__)
    __iand__, __ior__ = _in_place(Value.__and__), _in_place(Value.__or__)
    __ilshift__, __irshift__ = _in_place(Value.__lshift__), _in_place(Value.__rshift__)


def _type_of(x: Any) -> Type:
    if isinstance(x, Value):
        return x.type
    if isinstance(x, (float, np.floating)):
        return DOUBLE
    if not isinstance(x, (int, np.integer, np.bool_)):
        raise TypeError(f"The kernel needs a number here, not this {type(x).__name__}.")
    return BOOL if isinstance(x, (bool, np.bool_)) else INTEGER


def _literal(number: Any, element: str) -> Value:
    if not Type(element).is_real:
        return Value(Type(element), str(np.int64(number)))
    exact = np.float32(number) if element == "float" else number
    return Value(Type(element), "0x" + struct.pack(">d", exact).hex())


def converted(x: Any, kind: Type) -> Value:
    """Return a value or a Python number as this type. One number is repeated across the lanes."""
    if (own := _type_of(x)) == kind and isinstance(x, Value):
        return x
    if own.lanes not in (1, kind.lanes):
        raise TypeError(f"This vector has {own.lanes} lanes, where the kernel needs {kind.lanes}.")
    if _KINDS.index(own.kind) > _KINDS.index(kind.kind):
        raise TypeError(
            f"This value is {own.kind}, where the kernel needs {kind.kind}. Use `as_int` or a "
            "comparison, or start a `Variable` of real numbers from 0.0."
        )
    value = x if isinstance(x, Value) else _literal(x, kind.element)
    if (old := value.type.element) != kind.element:
        if value.type.is_real:
            change = "fpext" if old == "float" else "fptrunc"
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


def alike(*operands: Any, least: str = "i1") -> list[Value]:
    """Bring operands to one type. As in NumPy, a Python number takes the others' precision."""
    elements, lanes = zip(*map(_type_of, operands), strict=True)
    if (element := max(least, *elements, key=_PROMOTION.index)) in ("float", "double"):
        known = {x.type.element for x in operands if isinstance(x, Value)} - {"i1"}
        element = "float" if known == {"float"} else "double"
    kind = Type(element, max(lanes))
    return [converted(x, kind) for x in operands]


def intrinsic(name: str, *operands: Any) -> Value:
    """Call one of LLVM's functions of real numbers."""
    values = alike(*operands, least="float")
    element, lanes = kind = values[0].type
    suffix = f"v{lanes}" * (lanes > 1) + ("f64" if element == "double" else "f32")
    result: Value = call(kind, f"llvm.{name}.{suffix}", *values)
    return result


def where(condition: Any, then: Any, otherwise: Any) -> Value:
    """Choose in each lane. Both choices are computed."""
    (a, b), lanes = alike(then, otherwise), _type_of(condition).lanes
    kind = Type(a.type.element, max(a.type.lanes, lanes))
    chooser = converted(condition, Type("i1", kind.lanes if lanes > 1 else 1))
    return emit(kind, f"select {chooser}, {converted(a, kind)}, {converted(b, kind)}")


def maximum(a: Any, b: Any) -> Value:
    """Return the larger in each lane. A NaN in `a` stays, so that no floor can hide it."""
    return where(a < b, b, a)


def minimum(a: Any, b: Any) -> Value:
    """Return the smaller in each lane. A NaN in `a` stays."""
    return where(b < a, b, a)


@dataclass
class Array:
    """An array, of which a full index gives a number and a shorter one a part.

    Assigning a vector writes all its lanes, along the last axis. No index counts from the end.
    """

    start: Value
    dtype: np.dtype[Any]
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]  # in bytes
    argument: int | None = None  # its place among the arrays of the call
    skipped: tuple[Any, ...] = ()  # along each axis, by `starting_at`
    __iter__ = None  # else Python would go through it for ever

    def __post_init__(self) -> None:
        dtype, self._size = self.dtype, self.dtype.itemsize
        if not dtype.isnative or not (dtype.char in "fd" or np.can_cast(dtype, np.int64)):
            raise TypeError(f"A kernel cannot read {dtype}: convert the array to float64 or int64.")
        self.element = {"f": "float", "d": "double"}.get(dtype.char, f"i{8 * self._size}")
        self.lanes = 8 * LANES // self._size  # the elements in one of the processor's vectors
        self.skipped = self.skipped or (0,) * len(self.shape)

    @classmethod
    def at(cls, address: Value) -> Self:
        """Return the integers that begin at an address. Their number is not known."""
        return cls(emit(POINTER, f"inttoptr {address} to ptr"), np.dtype(np.int64), (2**60,), (8,))

    def _address(self, index: tuple[Any, ...]) -> Value:
        start = self.start
        for place, stride in zip(index, self.strides, strict=False):
            offset = converted(place * stride, INTEGER)
            start = emit(POINTER, f"getelementptr i8, {start}, {offset}")
        return start

    def _access(self, index: tuple[Any, ...], lanes: int = 1) -> Value:
        """Return the address of so many elements, or of a part if none. They must be inside."""
        if lanes > 1:  # a vector begins where the part does
            index += (0,) * (len(self.shape) - len(index))
        if len(index) > len(self.shape) or (lanes and len(index) < len(self.shape)):
            raise IndexError(f"This array has {len(self.shape)} axes, not {len(index)}.")
        if any(isinstance(place, (int, np.integer)) and place < 0 for place in index):
            raise IndexError("In a kernel, no index counts from the end: subtract from `shape`.")
        if lanes > 1 and not (isinstance(step := self.strides[-1], int) and step == self._size):
            raise TypeError("A vector needs a contiguous last axis: use np.ascontiguousarray.")
        for axis, place in enumerate(index if CHECKED else ()):
            first, count = place + self.skipped[axis], lanes if axis == len(self.shape) - 1 else 1
            _check((first >= 0) & (first + count <= self.shape[axis]), axis)
        return self._address(index)

    def starting_at(self, *index: Any) -> "Array":
        """Return the array in which this index is the first. It may lie outside this one."""
        skipped = tuple(map(sum, itertools.zip_longest(self.skipped, index, fillvalue=0)))
        return replace(self, start=self._address(index), skipped=skipped)

    def _with_axes(self, axes: slice, start: Value) -> "Array":
        shape, strides, skipped = self.shape[axes], self.strides[axes], self.skipped[axes]
        return Array(start, self.dtype, shape, strides, self.argument, skipped)

    @property
    def T(self) -> "Array":
        return self._with_axes(slice(None, None, -1), self.start)

    def vector(self, *index: Any, lanes: int | None = None) -> Value:
        """Read consecutive elements: by default, as many as one register holds."""
        kind = Type(self.element, lanes or self.lanes)
        value = emit(kind, f"load {kind}, {self._access(index, kind.lanes)}, align 1")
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
        return self._with_axes(slice(count, None), self._access(index, lanes=0))

    def __setitem__(self, key: Any, value: Any) -> None:
        index, lanes = key if isinstance(key, tuple) else (key,), _type_of(value).lanes
        if self.dtype.kind == "b":
            value = converted(value, Type("i1", lanes))
        stored = converted(value, Type(self.element, lanes))
        LISTING.body.append(f"store {stored}, {self._access(index, lanes)}, align 1")
        LISTING.written.add(self.argument)

    def prefetch(self, *index: Any) -> None:
        """Ask for an element to be brought into the cache. Any index is safe: nothing is read."""
        to_read, second_level, data = (_literal(setting, "i32") for setting in (0, 2, 1))
        call(None, "llvm.prefetch.p0", self._address(index), to_read, second_level, data)

    def atomically(self, operation: str, place: Any, operand: Any = 0) -> Value:
        """Do "load", "add", "or" or "max" on an integer that threads share; return the old one."""
        if operation == "load":
            return emit(INTEGER, f"load atomic i64, {self._access((place,))} acquire, align 8")
        LISTING.written.add(self.argument)
        operands = f"{self._access((place,))}, {converted(operand, INTEGER)}"
        return emit(INTEGER, f"atomicrmw {operation} {operands} acq_rel")
