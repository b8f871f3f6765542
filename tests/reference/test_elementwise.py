import math

import numpy as np
import pytest

from edgekit.ir import operators as op
from edgekit.ir.operators.elementwise import BINARY_KINDS, UNARY_KINDS
from edgekit.reference import evaluate
from edgekit.testing import assert_close

INF, NAN = math.inf, math.nan
pytestmark = pytest.mark.filterwarnings("error")


def result(operator, dtype, *operands):
    return evaluate(operator, [np.array(each, dtype) for each in operands])[0]


FORMULAS = {
    "erf": math.erf,
    "gelu": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "silu": lambda x: x / (1 + math.exp(-x)),
    "softplus": lambda x: math.log1p(math.exp(x)),
    "hard_swish": lambda x: x * min(max(x + 3, 0), 6) / 6,
}


@pytest.mark.parametrize("kind", FORMULAS)
def test_functions_keep_their_digits_near_zero_and_far_from_it(kind):
    x = np.float32([*np.linspace(-12, 12, 193), 1e-10, -1e-4, 0.049, 0.051, -200, 200])
    assert_close(result(op.Unary(kind), "f4", x), [FORMULAS[kind](float(each)) for each in x], rtol=4e-6, atol=1e-15)


def test_every_kind_is_defined_for_every_type_that_it_takes():
    types = {"f": "f2", "i": "i1", "u": "u8", "b": "?"}
    for operator, kinds, count in ((op.Unary, UNARY_KINDS, 1), (op.Binary, BINARY_KINDS, 2)):
        for kind, letters in kinds.items():
            assert all(result(operator(kind), types[each], *[1] * count).shape == () for each in letters)


@pytest.mark.parametrize(
    ("kind", "dtype", "a", "b", "expected"),
    [
        ("divide", "i4", [7, -7, 7, 5, -(2**31)], [2, 2, -2, 0, -1], [3, -3, -3, 0, -(2**31)]),
        ("divide", "i8", [2**62 + 3], [3], [(2**62 + 3) // 3]),
        ("floor_divide", "i4", [-7, 7, 5], [2, -2, 0], [-4, -4, 0]),
        ("floor_divide", "f4", [-7, 1], [2, 0.1], [-4, 10]),
        ("modulo", "i1", [-7, 7, 5, -128], [3, -3, 0, -1], [2, -2, 0, 0]),
        ("remainder", "i1", [-7, 7, 5, -128], [3, -3, 0, -1], [-1, 1, 0, 0]),
        ("power", "i1", [2, 2, 1, -1, -1, 0, 0], [7, -1, -5, -3, -2, -1, 0], [-128, 0, 1, -1, 1, 0, 1]),
        ("power", "f4", [-INF, -1, 4], 0.5, [INF, NAN, 2]),
        ("add", "u1", [200], [100], [44]),
        ("shift_left", "i4", [1, 1, 1, 1], [31, 32, 33, -1], [-(2**31), 0, 0, 0]),
        ("shift_right", "i1", [-8, -8, 8, -8], [1, 8, 8, -1], [-4, -1, 0, -1]),
        ("maximum", "f4", [NAN, 1], [1, NAN], [NAN, NAN]),
    ],
)
def test_binary_edges(kind, dtype, a, b, expected):
    np.testing.assert_array_equal(result(op.Binary(kind), dtype, a, b), expected)


def test_rounding_of_ties_and_near_ties():
    x = [0.5, 1.5, -2.5, 0.49999997, 2**23 + 1, INF]
    assert result(op.Unary("round_even"), "f4", x).tolist() == [0, 2, -2, 0, 2**23 + 1, INF]
    assert result(op.Unary("round_away"), "f4", x).tolist() == [1, 2, -3, 0, 2**23 + 1, INF]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "u8"])
def test_floats_become_integers_toward_zero_and_saturate(dtype):
    limits = np.iinfo(dtype)
    expected = [1, max(-1, limits.min), 0, limits.max, limits.min]
    assert result(op.Cast(np.dtype(dtype)), "f4", [1.9, -1.9, NAN, 1e30, -INF]).tolist() == expected


def test_half_is_computed_in_float():
    assert result(op.Unary("gelu_tanh"), "f2", [300, -300]).tolist() == [300, 0]


def test_quantising_and_back():
    x, scale, zero_point = np.float32([0.25, -0.25, 0.75, 999]), np.float32(0.5), np.uint8(10)
    assert evaluate(op.Quantize("even"), [x, scale, zero_point])[0].tolist() == [10, 10, 12, 255]
    assert evaluate(op.Quantize("away"), [x, scale, zero_point])[0].tolist() == [11, 9, 12, 255]
    assert evaluate(op.Dequantize(), [np.uint8([0, 255]), scale, zero_point])[0].tolist() == [-5, 122.5]
