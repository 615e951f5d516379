"""R's extended precision on any processor, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from pynmfr.rbase.extended import extended, quotients, remainders, row_sums


def to_64_bits(x):
    if not x:
        return x
    exponent = x.numerator.bit_length() - x.denominator.bit_length()
    unit = Fraction(2) ** (exponent - (abs(x) < Fraction(2) ** exponent) - 63)
    return round(x / unit) * unit


@pytest.mark.parametrize("kind", ["thirtieths", "signed", "powers of two"])
def test_each_sum_and_quotient_is_rounded_to_64_bits(kind):
    draw, shape = np.random.default_rng(0), (40, 30)
    values = {
        "thirtieths": draw.integers(1, 31, shape) / 30,
        "signed": draw.normal(size=shape) * 10.0 ** draw.integers(-6, 6, shape),
        "powers of two": draw.choice([-1, 1], shape) * 2.0 ** draw.integers(-70, 1, shape),
    }[kind]
    left = remainders(values)
    shares, means = (
        quotients(extended(values), left),
        quotients(row_sums(values), extended(np.full((40, 1), 7))),
    )
    for i, row in enumerate(values):
        total = Fraction(0)
        for value in row:
            total = to_64_bits(total + Fraction(value))
        assert means[i, 0] == float(to_64_bits(total / 7))
        for j, value in enumerate(row):
            assert sum(map(Fraction, left[:, i, j])) == total
            if total and kind != "powers of two":
                assert shares[i, j] == float(to_64_bits(Fraction(value) / total))
            total = to_64_bits(total - Fraction(value))
