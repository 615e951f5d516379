"""One quadratic problem with lower bounds, by an active set and conjugate directions.

One variable moves at a time, and the *free* ones follow so that their slopes stay at zero. A pivot
frees a variable or holds it again. A variable is freed only where it has a minimum within the
bounds, so one that depends on the free ones takes the place of one of them instead.

The free variables' matrix is kept as a square root of its inverse, and a variable is held by
rotating that root, as in Goldfarb and Idnani (1983), Mathematical Programming 27, 1-33. The inverse
itself will not do. Undoing a pivot of relative size p there leaves errors of 1e-16 / p, which
exceed p where components nearly repeat each other, and then a convex problem seems to have no end.

`nnls` is for many problems that share their matrix. Here each has its own, and the caller corrects
the rounding that pivots gather by solving again from the result.
"""

from collections.abc import Iterator

from pynmfr.kernels.blocks import padded
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Value,
    Variable,
    fma,
    loop,
    maximum,
    repeat_while,
    scratch,
    spread,
    sqrt,
    when,
    where,
)

_TURNS_A_VARIABLE = 8


def _zeros(rows: Value, columns: Value) -> Array:
    """Return cleared scratch: whole vectors are read, and stray bits can be slow to multiply."""
    table = scratch(rows, padded(columns, 8))
    for k in loop(rows):
        for m in loop(0, table.shape[1], LANES):
            table[k, m] = spread(0)
    return table


class Quadratic:
    """In a kernel: lower ``slopes @ step + step @ matrix @ step / 2`` over ``step >= -room``.

    The caller fills in the first rows and columns of `matrix`, and these for each variable:
    `slopes`, `room`, and the `least_pivot` and `least_slope` that are not rounding.

    The first `count` rows of `directions` move only free variables, and those of `responses` are
    ``directions @ matrix``, the changes in the slopes. The directions are conjugate and of unit
    curvature: ``directions @ responses.T`` is the identity.
    """

    def __init__(self, most: Value) -> None:
        self.matrix = table = _zeros(most + 7, most)
        parts = [table[most + row] for row in range(7)]
        self.slopes, self.room, self.least_pivot, self.least_slope, self.step = parts[:5]
        self.line, self.response = parts[5:]  # of the variable that is about to move
        self.directions, self.responses = _zeros(most, most), _zeros(most, most)
        self.free, self.size, self.count = scratch(most, dtype=bool), Variable(0), Variable(0)

    def _along(self) -> Iterator[Value]:
        """Go through the vectors of variables."""
        return loop(0, self.size, LANES)

    def begin(self, size: Value) -> None:
        """Take up a problem of so many variables, all held where they are."""
        self.size.set(size)
        self.count.set(0)
        for k in loop(size):
            self.free[k], self.step[k] = False, 0.0

    def aim(self, k: Value) -> None:
        """Set the `line` on which the held variable k rises by 1, and the slopes' `response`."""
        for m in self._along():
            line, response = Variable(spread(0)), Variable(self.matrix.vector(k, m))
            for row in loop(self.count):
                weight = -self.responses[row, k]
                line.set(fma(self.directions.vector(row, m), weight, line))
                response.set(fma(self.responses.vector(row, m), weight, response))
            self.line[m], self.response[m] = line, response
        self.line[k] = 1.0

    def _curvature(self, k: Value) -> Value:
        return maximum(self.response[k], self.least_pivot[k])

    def find_line(self, k: Value) -> None:
        """Set only the `line`, for any variable. That of a free one is not scaled to rise by 1."""
        weights = self.response  # as a spare row
        for row in loop(self.count):
            weights[row] = where(self.free[k], self.directions[row, k], -self.responses[row, k])
        for m in self._along():
            line = Variable(spread(0))
            for row in loop(self.count):
                line.set(fma(self.directions.vector(row, m), weights[row], line))
            self.line[m] = line
        self.line[k] = where(self.free[k], self.line[k], 1.0)

    def release(self, k: Value) -> None:
        """Free variable k, which was the last to be aimed."""
        self.response[k] = curvature = self._curvature(k)
        scale = 1 / sqrt(curvature)
        for m in self._along():
            self.directions[self.count, m] = self.line.vector(m) * scale
            self.responses[self.count, m] = self.response.vector(m) * scale
        self.free[k] = True
        self.count += 1

    def hold(self, k: Value) -> None:
        """Rotate the directions until only the last moves the free variable k, and drop that."""
        self.free[k] = False
        self.count -= 1
        last = self.count.get()
        for row in loop(last):
            with when((own := self.directions[row, k]) != 0):
                gathered = self.directions[last, k]
                length = sqrt(own * own + gathered * gathered)
                cosine, sine = gathered / length, own / length
                for m in self._along():
                    for rows in self.directions, self.responses:
                        kept, dropped = rows.vector(row, m), rows.vector(last, m)
                        rows[row, m] = kept * cosine - dropped * sine
                        rows[last, m] = kept * sine + dropped * cosine
                self.directions[row, k] = 0.0

    def _steepest(self) -> Value:
        """Return the held variable that has most to gain by moving, or -1."""
        most, best = Variable(1.0), Variable(-1)
        for k in loop(self.size):
            slope = where(self.free[k], 0.0, self.slopes[k] / self.least_slope[k])
            gain = where(self.room[k] + self.step[k] > 0, abs(slope), -slope)
            best.set(where(gain > most, k, best))
            most.set(maximum(most, gain))
        return best

    def _move(self, k: Value) -> Value:
        """Move variable k downhill, and return the variable that reached its bound, or -1."""
        slopes, step, room = self.slopes, self.step, self.room
        self.aim(k)
        length, blocking = Variable(-slopes[k] / self._curvature(k)), Variable(-1)
        for j in loop(self.size):
            with when(fma(self.line[j], length, room[j] + step[j]) < 0):
                length.set((room[j] + step[j]) / -self.line[j])
                blocking.set(j)
        for m in self._along():
            step[m] = maximum(fma(self.line.vector(m), length, step.vector(m)), -room.vector(m))
            slopes[m] = fma(self.response.vector(m), length, slopes.vector(m))
        return blocking

    def solve(self, size: Value) -> None:
        """Find `step` for so many variables. Each move descends, so one cut short is still good."""
        self.begin(size)
        turns, moving = Variable(_TURNS_A_VARIABLE * size), Variable(self._steepest())
        with repeat_while(lambda: (moving >= 0) & (turns > 0)):
            blocking = self._move(moving.get())
            with when(blocking < 0):
                # A concave line that meets no bound has no minimum for later moves to keep to.
                turns.set(where(self.response[moving] < -self.least_pivot[moving], 0, turns))
                self.release(moving.get())
            with when(blocking >= 0):
                self.step[blocking] = -self.room[blocking]
                with when(blocking != moving):
                    self.slopes[blocking] = 0.0
                    self.hold(blocking)
            with when((blocking < 0) | (blocking == moving)):
                moving.set(self._steepest())
            turns -= 1
