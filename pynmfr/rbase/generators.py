"""R's two uniform generators, with R's seeding and R's layout of their state."""

import threading
from collections.abc import Callable, Iterator
from itertools import accumulate, count, islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pynmfr.common.arguments import is_number, match_name, whole_number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.kernels.jit import Array, Call, Value, kernel, loop, maximum, when, where

_WORD = 2**32
_M1, _M2 = 4294967087, 4294944443
_A12, _A13, _A21, _A23 = 1403580, 810728, 527612, 1370589
_STREAM_SPACING = 127  # streams are 2 to this power steps apart


def _scrambled(seed: int) -> Iterator[int]:
    """Yield the state words that R derives from an integer seed."""
    words = accumulate(count(), lambda word, _: (69069 * word + 1) % _WORD, initial=seed)
    return islice(words, 51, None)


def _xor(a: Value, b: Value) -> Value:
    return (a | b) - (a & b)


@kernel
def _fill(draw: Callable[[Array], Value], words: Array, out: Array) -> None:
    for i in loop(out.shape[0]):
        out[i] = draw(words)


class Stream:
    """A generator that changes as it is drawn from, and so belongs to one run."""

    code: ClassVar[int]  # the first element of R's .Random.seed
    draw: Callable[[Array], Value]  # in a kernel: move the words on, and return one uniform
    unseeded = False  # whether it began in a state that nobody chose
    is_global = False  # whether later calls will draw from where this one leaves it

    def __init__(self, words: Any) -> None:
        self.words, self._lock = np.array(words, np.int64), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words,), {"is_global": self.is_global}

    def feed(self, consumer: Callable[..., Call], *arguments: Any) -> None:
        """Run a kernel that takes `draw` and `words` before these arguments."""
        with self._lock:
            consumer(self.draw, self.words, *arguments).run()

    def uniform(self, count: int) -> Floats:
        """Draw `count` numbers strictly between 0 and 1."""
        self.feed(_fill, draws := np.empty(count))
        return draws

    @property
    def state(self) -> NDArray[np.int32]:
        """The state as R's ``.Random.seed`` holds it."""
        return np.append(self.code, self.words).astype(np.int32)

    def restore(self, state: NDArray[np.int32]) -> None:
        """Go to a `state` of this kind of generator."""
        vars(self).update(vars(type(self)(state[1:].astype(np.uint32))))

    def copy(self) -> Self:
        """Return a generator that will make the same draws."""
        return type(self)(self.words)


class MersenneTwister(Stream):
    """R's default generator, MT19937. Its state is a position followed by 624 words."""

    code = 10403

    @classmethod
    def seeded(cls, seed: int) -> Self:
        """Start as after R's ``set.seed(seed)``."""
        return cls([624, *islice(_scrambled(seed), 1, 625)])

    @staticmethod
    def draw(words: Array) -> Value:
        key = words.starting_at(1)
        with when(words[0] >= 624):
            for i in loop(624):
                joined = (key[i] & 0x80000000) | (key[where(i < 623, i + 1, 0)] & 0x7FFFFFFF)
                twisted = _xor(joined >> 1, (joined & 1) * 0x9908B0DF)
                key[i] = _xor(key[where(i < 227, i + 397, i - 227)], twisted)
            words[0] = 0
        word, words[0] = key[words[0]], words[0] + 1
        word = _xor(word, word >> 11)
        for shift, mask in (7, 0x9D2C5680), (15, 0xEFC60000):
            word = _xor(word, (word << shift) & mask)
        return maximum(_xor(word, word >> 18) * (1 / _WORD), 0.5 / (_WORD - 1))


def _jump(last_row: list[int], modulus: int) -> Any:
    """Return the matrix that takes one of the two recurrences to the next stream."""
    matrix = np.array([[0, 1, 0], [0, 0, 1], last_row], dtype=object)
    for _ in range(_STREAM_SPACING):
        matrix = matrix @ matrix % modulus
    return matrix


_JUMP_1, _JUMP_2 = _jump([-_A13, _A12, 0], _M1), _jump([-_A23, 0, _A21], _M2)


class LEcuyer(Stream):
    """MRG32k3a (L'Ecuyer 1999), whose far-apart streams serve one run each."""

    code = 10407

    @classmethod
    def seeded(cls, seed: int) -> Self:
        """Start as after R's ``set.seed(seed, "L'Ecuyer-CMRG")``."""
        return cls(list(islice((word for word in _scrambled(seed) if word < _M2), 6)))

    @staticmethod
    def draw(words: Array) -> Value:
        x0, x1, x2, y0, y1, y2 = (words[place] for place in range(6))
        # Adding a multiple of the modulus keeps the sums positive.
        x = (_A12 * x1 - _A13 * x0 + _A13 * _M1) % _M1
        y = (_A21 * y2 - _A23 * y0 + _A23 * _M2) % _M2
        for place, word in enumerate((x1, x2, x, y1, y2, y)):
            words[place] = word
        return where(x > y, x - y, x - y + _M1) * (1 / (_M1 + 1))

    def take_stream(self) -> "LEcuyer":
        """Return a copy of this stream, and move on to the next one."""
        taken, words = self.copy(), self.words.tolist()
        self.words[:] = [*(_JUMP_1 @ words[:3] % _M1), *(_JUMP_2 @ words[3:] % _M2)]
        return taken


def first_of_many(stream: Stream, runs: int) -> LEcuyer:
    """Return the stream of the first of several runs, and move `stream` past them all."""
    if not isinstance(stream, LEcuyer):
        return LEcuyer.seeded(int(stream.uniform(1)[0] * (_WORD - 1)))
    first = stream.copy()
    for _ in range(runs):
        stream.take_stream()
    return first


_KINDS: dict[str, type[MersenneTwister | LEcuyer]] = {
    "Mersenne-Twister": MersenneTwister,
    "L'Ecuyer-CMRG": LEcuyer,
}


def stream_from(seed: Any, name: str = "seed", kind: str = "Mersenne-Twister") -> Stream:
    """Make a generator from a number, six L'Ecuyer words, or a whole ``.Random.seed``."""
    if is_number(seed):
        generator = _KINDS[match_name(kind, _KINDS, "kind of generator")]
        whole = int(seed) if abs(seed) < 2**31 else seed  # R drops the fraction of runif(1) * 1e6
        return generator.seeded(whole_number(whole, name, 1 - 2**31, 2**31 - 1))
    listed = seed if np.iterable(seed) and not isinstance(seed, str) else [seed]
    words = [whole_number(word, name, -(2**31), _WORD - 1) % _WORD for word in listed]
    if len(words) == 626 and words[0] == MersenneTwister.code and words[1] <= 624:
        return MersenneTwister(words[1:])
    if len(words) == 6 or (len(words) == 7 and words[0] == LEcuyer.code):
        if not (0 < max(words[-6:-3]) < _M1 and 0 < max(words[-3:]) < _M2):
            raise NMFValueError(
                f"{name} is no L'Ecuyer state: each half must hold a number other than zero, "
                f"and stay below {_M1} and {_M2} respectively."
            )
        return LEcuyer(words[-6:])
    raise NMFValueError(
        f"{name} must be one integer, six integers or a state from getRNG(), "
        f"not {len(words)} numbers."
    )
