"""What the tracer would get wrong, it refuses in its own words."""

import ast
from pathlib import Path

import numpy as np
import pytest

import pynmfr
from pynmfr.kernels import jit
from pynmfr.kernels.jit import Variable, kernel, loop, values, when
from pynmfr.kernels.program import Program, Stage


def store(array, index, value):
    array[index] = value


def add_a_half_to_an_integer(x, n, flags):
    total = Variable(0)
    total += 0.5


def total_without_a_variable(x, n, flags):
    total = 0.0
    for i in loop(4):
        total += x[0, i]
    x[0, 0] = total


def break_from_a_loop(x, n, flags):
    for i in loop(4):
        n[i] = 0
        break


def return_from_a_loop(x, n, flags):
    for i in loop(4):
        with when(flags[i]):
            n[i] = 0
            return


def continue_under_a_condition(x, n, flags):
    for i in loop(4):
        with when(flags[i]):
            continue
        n[i] = 0


def branch_on_a_vector(x, n, flags):
    with when(flags.vector(0, lanes=4)):
        n[0] = 0


def lanes(x, count):
    return x.vector(0, 0, lanes=count)


MISTAKES = [
    (add_a_half_to_an_integer, "is real, where the kernel needs integer"),
    (lambda x, n, flags: store(n, 0, x[0, 0]), "is real, where the kernel needs integer"),
    (lambda x, n, flags: n[x[0, 0]], "is real, where the kernel needs integer"),
    (lambda x, n, flags: store(flags, 0, n[0]), "is integer, where the kernel needs bool"),
    (lambda x, n, flags: Variable(False).set(2), "is integer, where the kernel needs bool"),
    (lambda x, n, flags: jit.where(n[0], 1, 2), "is integer, where the kernel needs bool"),
    (lambda x, n, flags: ~n[0], "is integer, where the kernel needs bool"),
    (lambda x, n, flags: x[0, 0] % 2, "take integers, not real numbers"),
    (lambda x, n, flags: n[0] // 0.5, "take integers, not real numbers"),
    (lambda x, n, flags: x[0, 0] & flags[0], "take integers, not real numbers"),
    (lambda x, n, flags: x[0] + n[0], "needs a number here, not this Array"),
    (lambda x, n, flags: n[0] + 1j, "needs a number here, not this complex"),
    (lambda x, n, flags: 1 if n[0] > 0 else 2, "known only at run time"),
    (lambda x, n, flags: list(n), "not iterable"),
    (lambda x, n, flags: lanes(x, 2) + lanes(x, 4), "has 2 lanes, where the kernel needs 4"),
    (lambda x, n, flags: Variable(0.0).set(lanes(x, 4)), "has 4 lanes, where the kernel needs 1"),
    (branch_on_a_vector, "has 4 lanes, where the kernel needs 1"),
    (lambda x, n, flags: lanes(x, 4)[4], "has no lane 4"),
    (lambda x, n, flags: lanes(x, 4)[-1], "has no lane -1"),
    (lambda x, n, flags: jit.lane_sum(lanes(x, 3)), "power of two"),
    (lambda x, n, flags: jit.lane_sums([lanes(x, 4)] * 3), "power of two"),
    (lambda x, n, flags: jit.transposed([lanes(x, 4)] * 2), "as many vectors as lanes"),
    (lambda x, n, flags: lanes(x.T, 2), "contiguous last axis"),
    (lambda x, n, flags: store(x.T, (0, 0), lanes(x, 2)), "contiguous last axis"),
    (lambda x, n, flags: n[-1], "no index counts from the end"),
    (lambda x, n, flags: n[0, 0], "has 1 axes, not 2"),
    (lambda x, n, flags: store(x, 0, 1.0), "has 2 axes, not 1"),
    (lambda x, n, flags: list(loop(3, 0, -1)), "counts upward"),
    (total_without_a_variable, "carry it in a `Variable`"),
    (break_from_a_loop, "act while tracing"),
    (return_from_a_loop, "act while tracing"),
    (continue_under_a_condition, "act while tracing"),
]


@kernel
def _double(x, out):
    out[0] = x.vector(0, lanes=4) * 2


@pytest.mark.parametrize(("function", "words"), MISTAKES)
def test_a_mistake_in_a_kernel_is_named(function, words):
    with pytest.raises((TypeError, ValueError, IndexError), match=words):
        kernel(function)(np.ones((4, 4)), np.ones(4, int), np.ones(4, bool))


@pytest.mark.parametrize("dtype", [np.dtype(float).newbyteorder(), "c8", "f2", "u8", "O", "M8[s]"])
def test_an_array_of_an_unreadable_type_is_refused(dtype):
    with pytest.raises(TypeError, match="A kernel cannot read"):
        _double(np.zeros(4, dtype), np.zeros(4))


def test_a_vector_of_a_strided_array_is_refused():
    with pytest.raises(TypeError, match="contiguous last axis"):
        _double(np.arange(16.0)[::2], np.zeros(4))


def test_a_read_only_array_can_be_read_but_not_written():
    frozen = np.arange(4.0)
    frozen.flags.writeable = False
    _double(frozen, out := np.zeros(4)).run()
    assert out.tolist() == [0, 2, 4, 6]
    with pytest.raises(ValueError, match="_double would write to a read-only array"):
        _double(out, frozen)
    with pytest.raises(ValueError, match="read-only"):
        kernel(lambda pair: store(pair[1].T.starting_at(0, 1)[0], 0, 1.0))((out, frozen[None]))


def test_an_exception_while_tracing_leaves_the_next_kernel_unharmed():
    @kernel
    def failing(x):
        for i in loop(4):
            with when(x[i] > 0):
                raise KeyError

    with pytest.raises(KeyError) as caught:
        failing(np.ones(4))
    held = [caught]
    del caught

    @kernel
    def filling(x):
        for i in loop(4):
            held.clear()  # lets Python close what the failed kernel left open
            x[i] = i

    filling(x := np.zeros(4)).run()
    assert x.tolist() == [0, 1, 2, 3]


def jumps(node):
    inner = (x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.FunctionDef))
    return isinstance(node, (ast.Return, ast.Break, ast.Continue)) or any(map(jumps, inner))


def test_no_kernel_of_the_package_jumps_out_of_a_when():
    """The tracer sees such a jump only if it skips the end of a loop, or stands alone."""
    branches = [
        (path.name, node)
        for path in Path(pynmfr.__file__).parent.rglob("*.py")
        if "kernels.jit" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.With)
        and ast.unparse(node.items[0]).startswith(("when(", "repeat_while("))
    ]
    assert branches
    assert [(name, node.lineno) for name, node in branches if jumps(node)] == []


# Each access to a 3 by 4 array, with the first and the last index at which it is in bounds.
ACCESSES = {
    "row": (lambda x, i: x[i, 0], 0, 2),
    "column": (lambda x, i: x[1, i], 0, 3),
    "store": (lambda x, i: store(x, (1, i), 7), 0, 3),
    "vector": (lambda x, i: x.vector(1, i, lanes=2), 0, 2),
    "vector store": (lambda x, i: store(x, (1, i), lanes(x, 4)), 0, 0),
    "part": (lambda x, i: x[i][0], 0, 2),
    "transpose": (lambda x, i: x.T[i, 0], 0, 3),
    "shifted": (lambda x, i: x.starting_at(1, 1)[0].starting_at(1)[i], -2, 1),
    "atomic": (lambda x, i: x[1].atomically("add", i, 7), 0, 3),
    "scratch": (lambda x, i: store(jit.scratch(x.shape[0]), i, 7), 0, 2),
}


@pytest.mark.parametrize("name", ACCESSES)
def test_the_checked_mode_stops_at_the_first_index_out_of_bounds(name, monkeypatch):
    monkeypatch.setattr(values, "CHECKED", True)
    access, first, last = ACCESSES[name]
    checked, x = kernel(lambda x, i: access(x, i)), np.zeros((3, 4), np.int64)
    for outside in first - 1, last + 1:
        with pytest.raises(IndexError, match=r"out of bounds: axis \d in .*test_refusals, line"):
            checked(x, outside).run()
    assert not x.any()
    assert checked(x, first).run()
    assert checked(x, last).run()


def test_an_index_out_of_bounds_in_a_block_ends_its_program(monkeypatch):
    monkeypatch.setattr(values, "CHECKED", True)
    call = jit.block_kernel(lambda block, x: store(x, block.last, 1.0))(np.zeros(4))
    with pytest.raises(IndexError, match="out of bounds"):
        Program(Stage([call], np.arange(5))).run()
