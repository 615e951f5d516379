"""Each operator and function of the tracer against NumPy, over the whole range of its types."""

import operator as op
from fractions import Fraction

import numpy as np
import pytest

from pynmfr.kernels import jit
from pynmfr.kernels.jit import Variable, kernel, loop, when

EPSILON, SMALLEST = np.finfo(float).eps, np.finfo(float).smallest_subnormal
REALS = [np.float64, np.float32]
COMPARISONS = [op.lt, op.le, op.gt, op.ge, op.eq, op.ne]
ARITHMETIC = [op.add, op.sub, op.mul, op.truediv]
any_lanes = pytest.mark.parametrize("lanes", [1, 8])


@pytest.fixture(autouse=True)
def _no_warnings_from_numpy():
    with np.errstate(all="ignore"):
        yield


@kernel
def _map(function, lanes, out, *arrays):
    for i in loop(0, out.shape[0], lanes):
        out[i] = function(*(x.vector(i, lanes=lanes) for x in arrays))


def traced(function, lanes, *arrays, dtype=float):
    """Apply a function in a kernel. Doubles hold any result, and so show its own precision."""
    length = len(arrays[0])
    arrays = [np.resize(x, length + -length % lanes) for x in arrays]
    _map(function, jit.Constant(lanes), out := np.zeros(len(arrays[0]), dtype), *arrays).run()
    return out[:length]


def numbers(dtype, count=100):
    """Return the special values of a type, and others of every magnitude, with both signs."""
    rng = np.random.default_rng(0)
    if dtype is bool:
        return np.array([False, True])
    if dtype in REALS:
        info, unsigned = np.finfo(dtype), f"u{np.dtype(dtype).itemsize}"
        ends = [0, info.smallest_subnormal, info.tiny / 3, info.tiny, info.max, np.inf, np.nan]
        near_one = [1 - info.epsneg, 1, 1 + info.eps, info.eps, 0.5, 2, 3]
        bits = rng.integers(0, np.array(np.inf, dtype).view(unsigned), count, unsigned)
        positive = np.concatenate([np.array(ends + near_one, dtype), bits.view(dtype)])
    else:
        shifted = rng.integers(0, 2**63, count) >> rng.integers(0, 63, count)
        positive = np.concatenate([np.arange(8), [2**53 + 1, 2**63 - 1], shifted])
    return np.concatenate([positive, -positive])


def pairs(first, second):
    return [x.ravel() for x in np.meshgrid(numbers(first), numbers(second))]


def assert_same(result, expected):
    """Tell the two zeros apart, too."""
    expected = np.asarray(expected, result.dtype)
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(
        np.signbit(result[result == 0]), np.signbit(expected[result == 0])
    )


@any_lanes
@pytest.mark.parametrize("operator", ARITHMETIC + COMPARISONS)
@pytest.mark.parametrize("first", REALS)
@pytest.mark.parametrize("second", [*REALS, int, bool])
def test_operators_on_reals_round_and_promote_as_numpy_does(operator, first, second, lanes):
    a, b = pairs(first, second)
    assert_same(traced(operator, lanes, a, b), operator(a, b))


@any_lanes
@pytest.mark.parametrize(
    "operator", [op.add, op.sub, op.mul, op.floordiv, op.mod, op.and_, op.or_, *COMPARISONS]
)
def test_operators_on_integers_are_exact_wherever_the_result_fits(operator, lanes):
    a, b = pairs(int, int)
    if operator in (op.floordiv, op.mod):
        a, b = a[b != 0], b[b != 0]
    fits = abs(operator(a.astype(object), b.astype(object)).astype(object)) < 2**63
    a, b = a[fits], b[fits]
    assert_same(traced(operator, lanes, a, b, dtype=int), operator(a, b))


@any_lanes
def test_integers_divide_into_reals(lanes):
    a, b = pairs(int, int)
    assert_same(traced(op.truediv, lanes, a, b), a / b)


@any_lanes
@pytest.mark.parametrize("operator", [op.lshift, op.rshift])
def test_integers_shift_by_up_to_63_bits(operator, lanes):
    a, b = (x.ravel() for x in np.meshgrid(numbers(int), np.arange(64)))
    assert_same(traced(operator, lanes, a, b, dtype=int), operator(a, b))


@any_lanes
@pytest.mark.parametrize("operator", [*ARITHMETIC, *COMPARISONS, op.and_, op.or_])
def test_bools_count_as_zero_and_one(operator, lanes):
    a, b = pairs(bool, bool)
    assert_same(traced(operator, lanes, a, b), operator(a.astype(int), b.astype(int)))


@pytest.mark.parametrize("operator", [*ARITHMETIC, op.lt])
@pytest.mark.parametrize("number", [3, 0.1, np.float64(0.1)])
@pytest.mark.parametrize("dtype", [*REALS, int])
def test_a_plain_number_on_either_side_takes_the_precision_of_the_value(operator, number, dtype):
    x = numbers(dtype) // 4 if dtype is int else numbers(dtype)
    plain = number if dtype is int else dtype(number)
    assert_same(traced(lambda x: operator(x, number), 4, x), operator(x, plain))
    assert_same(traced(lambda x: operator(number, x), 4, x), operator(plain, x))


@any_lanes
@pytest.mark.parametrize("dtype", [*REALS, int])
@pytest.mark.parametrize(
    ("ours", "numpys"),
    [(op.neg, op.neg), (abs, abs), (jit.sqrt, np.sqrt), (jit.Value.as_double, np.float64)],
)
def test_sign_root_and_conversion_are_exact(ours, numpys, dtype, lanes):
    assert_same(traced(ours, lanes, x := numbers(dtype)), numpys(x))


@any_lanes
@pytest.mark.parametrize("dtype", [*REALS, int, bool])
def test_as_int_rounds_toward_zero(dtype, lanes):
    x = numbers(dtype, 2000)
    x = x[abs(x.astype(float)) < 2.0**63]
    assert_same(traced(jit.Value.as_int, lanes, x, dtype=int), x.astype(int))


@any_lanes
@pytest.mark.parametrize("dtype", [*REALS, int])
def test_maximum_and_minimum_keep_a_nan_in_their_first_operand_only(dtype, lanes):
    a, b = pairs(dtype, dtype)
    for ours, numpys in (jit.maximum, np.maximum), (jit.minimum, np.minimum):
        np.testing.assert_array_equal(
            traced(ours, lanes, a, b), np.where(b != b, a, numpys(a, b)) * 1.0
        )


@any_lanes
@pytest.mark.parametrize("dtype", [*REALS, int, bool])
def test_where_chooses_by_a_condition_and_by_its_inverse(dtype, lanes):
    a, b = pairs(dtype, dtype)
    chosen = np.arange(len(a)) % 3 == 0
    assert_same(traced(jit.where, lanes, chosen, a, b), np.where(chosen, a, b))
    assert_same(traced(op.invert, lanes, chosen), ~chosen)


@any_lanes
@pytest.mark.parametrize("dtype", REALS)
def test_fma_rounds_once_or_twice(dtype, lanes):
    a, b, c = np.random.default_rng(0).choice(numbers(dtype), (3, 3000))
    result, twice = traced(jit.fma, lanes, a, b, c), a * b + c
    differs = (result != twice) & ~(np.isnan(result) & np.isnan(twice))
    for x, y, z, ours in np.transpose([a, b, c, result])[differs].tolist():
        if np.isinf(z):  # only a product that is rounded first can overflow, and cancel it
            assert ours == z
        else:
            error = abs(Fraction(ours) - Fraction(x) * Fraction(y) - Fraction(z))
            assert 2 * error <= float(np.spacing(abs(dtype(ours))))


def arguments(dtype):
    """Add the stretches in which logarithms cancel, and exponentials overflow or fade."""
    dense = np.concatenate([np.linspace(-2, 3, 5001), np.linspace(-760, 720, 20_001)])
    return np.concatenate([numbers(dtype, 20_000), dense.astype(dtype)])


@any_lanes
@pytest.mark.parametrize("dtype", [*REALS, int])
@pytest.mark.parametrize("name", ["log", "log1p"])
def test_logarithms_are_right_to_rounding_for_any_number(name, dtype, lanes):
    x = arguments(dtype)
    expected = getattr(np, name)(x.astype(float))
    np.testing.assert_allclose(traced(getattr(jit, name), lanes, x), expected, rtol=4 * EPSILON)


def assert_exponentials(result, x):
    """Rounding x itself changes exp(x) by a share of up to ``|x| * EPSILON / 2``."""
    expected = np.exp(x := x.astype(float))
    finite = np.isfinite(expected) & np.isfinite(x)
    np.testing.assert_array_equal(result[~finite], expected[~finite])
    allowed = (4 + abs(x) / 2) * EPSILON * expected + SMALLEST
    assert (abs(result - expected) <= allowed)[finite].all()


@any_lanes
@pytest.mark.parametrize("dtype", [*REALS, int])
def test_the_exponential_is_as_exact_as_its_argument_for_any_number(dtype, lanes):
    assert_exponentials(traced(jit.exp, lanes, x := arguments(dtype)), x)


def test_the_fast_variants_of_functions_are_right_in_their_stated_ranges():
    x = arguments(np.float64)
    x = x[np.isfinite(x)]
    normal, above, within = x[x >= 2.3e-308], x[x > -1], x[(x >= -708) & (x <= 709)]
    np.testing.assert_allclose(traced(jit.log_in_range, 8, normal), np.log(normal), 4 * EPSILON)
    np.testing.assert_allclose(traced(jit.log1p_in_range, 8, above), np.log1p(above), 4 * EPSILON)
    assert_exponentials(traced(jit.exp_in_range, 8, within), within)


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4"])
def test_every_type_of_integer_is_read_and_written_whole(dtype):
    info = np.iinfo("u1" if dtype == "?" else dtype)
    x = np.array([info.min, 0, 1, info.max], dtype)
    for lanes, out in (1, np.int64), (4, dtype):
        np.testing.assert_array_equal(traced(lambda x: x, lanes, x, dtype=out), x)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "lshift", "rshift"]
)
def test_a_loop_carries_a_variable_through_any_operator_in_place(name):
    operator, x = getattr(op, f"i{name}"), np.array([7, 3, 6])
    expected = start = 1234.0 if name == "truediv" else 1234

    @kernel
    def reduce(x, out):
        total = Variable(start)
        for i in loop(x.shape[0]):
            total = operator(total, x[i])
        out[0] = total

    for operand in x.tolist():
        expected = operator(expected, operand)
    reduce(x, out := np.zeros(1)).run()
    assert out[0] == expected


@pytest.mark.parametrize("dtype", [*REALS, int])
@pytest.mark.parametrize("lanes", [2, 4, 8, 16])
def test_work_across_lanes_matches_sums_and_transposes(lanes, dtype):
    square = np.random.default_rng(0).integers(-99, 99, (lanes, lanes)).astype(dtype)
    counts = [count for count in (1, 2, 4) if count <= lanes]

    @kernel
    def across(square, columns, sums, picked):
        rows = [square.vector(i, 0, lanes=lanes) for i in range(lanes)]
        for j, column in enumerate(jit.transposed(rows)):
            columns[j, 0], picked[j, 0] = column, jit.spread(rows[0][j], 2)
        for row, count in enumerate(counts):
            sums[row, 0] = jit.lane_sums(rows[:count])

    columns, sums, picked = np.zeros_like(square), np.zeros((3, 4)), np.zeros((lanes, 2))
    across(square, columns, sums, picked).run()
    np.testing.assert_array_equal(columns, square.T)
    np.testing.assert_array_equal(picked.T, [square[0]] * 2)
    for row, count in enumerate(counts):
        np.testing.assert_array_equal(sums[row, :count], square[:count].sum(axis=1))


@kernel
def _mark_odd(start, stop, step, out):
    for i in loop(start, stop, step):
        with when(i % 2 == 1):
            out[i + 5] = True


@pytest.mark.parametrize("span", [(0, 0, 1), (3, 1, 1), (-5, 5, 1), (-5, 5, 3)])
def test_a_loop_counts_as_range_does(span):
    _mark_odd(*span, out := np.zeros(10, bool)).run()
    assert (np.flatnonzero(out) - 5).tolist() == [i for i in range(*span) if i % 2 == 1]


@kernel
def _copy(x, out):
    for i in loop(x.shape[0]):
        for j in loop(x.shape[1]):
            out.T[j, i] = x[i, j]


def test_arrays_of_any_strides_and_alignment_are_read_and_written():
    x, records = np.arange(24.0).reshape(4, 6), np.zeros((4, 6), "i1, f8")
    records["f1"] = x
    for view in x.T, x[::-1, ::2], np.broadcast_to(x[:, :1], (4, 6)), records["f1"]:
        _copy(view, out := np.zeros(view.shape, "i1, f8")["f1"]).run()
        np.testing.assert_array_equal(out, view)
