"""Kernels are Python functions that LLVM turns into machine code on first use.

A kernel is *traced*: it runs once, on stand-ins for its arrays and numbers, and each operation on
those writes one instruction. So Python's own ``for`` and ``if`` act while tracing, which unrolls
and specialises the code. `loop`, `when` and `Variable` are their counterparts at run time::

    @kernel
    def add_up(x: Array, out: Array) -> None:
        total = Variable(0.0)
        for i in loop(x.shape[0]):
            total += x[i]
        out[0] = total

    add_up(np.ones(3), result := np.zeros(1)).run()

The tracer refuses what it would get wrong, but it cannot see Python's own statements. So carry
every running total in a `Variable`, and do not `return` or `continue` from inside `when`. With
``PYNMFR_CHECK_BOUNDS=1`` in the environment, each index is checked as the kernel runs.

A kernel takes some tens of milliseconds to compile. Compilers that infer types from bytecode, as
numba does, take seconds over the same loops, which is longer than R takes for a whole fit.
"""

from pynmfr.kernels.jit.calls import Block, Call, Constant, address_of, block_kernel, kernel
from pynmfr.kernels.jit.flow import each, finish, loop, repeat_while, scratch, when
from pynmfr.kernels.jit.machine import LANES, REGISTERS
from pynmfr.kernels.jit.values import Array, Value, Variable, maximum, minimum, where
from pynmfr.kernels.jit.vectors import (
    exp,
    exp_in_range,
    fma,
    lane_sum,
    lane_sums,
    log,
    log1p,
    log1p_in_range,
    log_in_range,
    spread,
    sqrt,
    transposed,
)

__all__ = [
    "LANES",
    "REGISTERS",
    "Array",
    "Block",
    "Call",
    "Constant",
    "Value",
    "Variable",
    "address_of",
    "block_kernel",
    "each",
    "exp",
    "exp_in_range",
    "finish",
    "fma",
    "kernel",
    "lane_sum",
    "lane_sums",
    "log",
    "log1p",
    "log1p_in_range",
    "log_in_range",
    "loop",
    "maximum",
    "minimum",
    "repeat_while",
    "scratch",
    "spread",
    "sqrt",
    "transposed",
    "when",
    "where",
]
