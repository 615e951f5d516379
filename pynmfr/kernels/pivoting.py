"""One quadratic problem with lower bounds, by an active set and Gauss-Jordan pivots.

One variable moves at a time, and the *free* ones follow so that their slopes stay at zero. A pivot
frees a variable or holds it again, in one pass over the matrix: the sweep operator of Goodnight
(1979), The American Statistician 33(3), 149-158. A variable is freed only where it has a minimum
within the bounds, so one that depends on the free ones takes the place of one of them instead.

`nnls` is for many problems that share their matrix. Here each has its own, and the caller corrects
the rounding that pivots gather by solving again from the result.
"""

from pynmfr.kernels.blocks import padded
from pynmfr.kernels.jit import (
    LANES,
    Value,
    Variable,
    fma,
    loop,
    maximum,
    repeat_while,
    scratch,
    spread,
    when,
    where,
)

_TURNS_A_VARIABLE = 8


class Quadratic:
    """In a kernel: lower ``slopes @ step + step @ matrix @ step / 2`` over ``step >= -room``.

    The caller fills in the first rows and columns of `matrix`, and these for each variable:
    `slopes`, `room`, and the `least_pivot` and `least_slope` that are not rounding.
    """

    def __init__(self, most: Value) -> None:
        self.matrix = table = scratch(most + 6, padded(most, 8))
        parts = (table[most + row] for row in range(6))
        self.slopes, self.room, self.least_pivot, self.least_slope, self.step, self.row = parts
        self.free = scratch(most, dtype=bool)
        for k in loop(most + 6):  # whole vectors are read, and stray bits can be slow to multiply
            for m in loop(0, table.shape[1], LANES):
                table[k, m] = spread(0)

    def _curvature(self, k: Value) -> Value:
        return maximum(self.matrix[k, k], self.least_pivot[k])

    def pivot(self, k: Value, size: Value) -> None:
        """Free variable k, or hold it."""
        matrix, row, free = self.matrix, self.row, self.free[k]
        inverse = 1 / where(free, matrix[k, k], self._curvature(k))
        for m in loop(0, size, LANES):
            row[m] = matrix.vector(k, m) * inverse
        for j in loop(size):
            weight = -matrix[j, k]
            for m in loop(0, size, LANES):
                matrix[j, m] = fma(row.vector(m), weight, matrix.vector(j, m))
        for j in loop(size):
            matrix[j, k] = matrix[k, j] = where(free, -row[j], row[j])
        matrix[k, k], self.free[k] = -inverse, ~free

    def _steepest(self, size: Value) -> Value:
        """Return the held variable that has most to gain by moving, or -1."""
        most, best = Variable(1.0), Variable(-1)
        for k in loop(size):
            slope = self.slopes[k] / self.least_slope[k]
            gain = where(self.room[k] + self.step[k] > 0, abs(slope), -slope)
            best.set(where(gain > most, k, best))
            most.set(maximum(most, gain))
        return best

    def _move(self, k: Value, size: Value) -> Value:
        """Move variable k downhill, and return the variable that reached its bound, or -1."""
        slopes, step, room, rates = self.slopes, self.step, self.room, self.row
        slope, share, blocking = slopes[k], Variable(1.0), Variable(-1)
        length = -slope / self._curvature(k)
        for j in loop(size):
            rates[j] = where(j == k, length, where(self.free[j], -self.matrix[k, j] * length, 0.0))
            with when(fma(rates[j], share, room[j] + step[j]) < 0):
                share.set((room[j] + step[j]) / -rates[j])
                blocking.set(j)
        for j in loop(size):
            step[j] = where(
                j == blocking, -room[j], maximum(fma(rates[j], share, step[j]), -room[j])
            )
            slopes[j] = where(self.free[j], 0.0, fma(self.matrix[k, j], length * share, slopes[j]))
        slopes[k] = slope * (1 - share)
        return blocking

    def solve(self, size: Value) -> None:
        """Find `step` for so many variables. Each move descends, so one cut short is still good."""
        for k in loop(size):
            self.free[k], self.step[k] = False, 0.0
        turns, moving = Variable(_TURNS_A_VARIABLE * size), Variable(self._steepest(size))
        with repeat_while(lambda: (moving >= 0) & (turns > 0)):
            blocking = self._move(moving.get(), size)
            with when(blocking != moving):
                self.pivot(where(blocking < 0, moving, blocking), size)
            with when((blocking < 0) | (blocking == moving)):
                moving.set(self._steepest(size))
            turns -= 1
