"""Elementwise operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgekit.ir import Array
from edgekit.ir import operators as op
from edgekit.reference import functions
from edgekit.reference.definitions import defines

UNARY: dict[str, Callable[[Array], Any]] = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "floor", "ceil", "abs", "sign")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    "negate": np.negative,
    "not": np.invert,
    "is_nan": np.isnan,
    "is_inf": np.isinf,
    "round_even": np.rint,
    "round_away": functions.round_away,
    "erf": functions.erf,
    "sigmoid": functions.sigmoid,
    "softplus": lambda x: np.logaddexp(x, 0),
    "silu": lambda x: x * functions.sigmoid(x),
    "hard_swish": lambda x: x * (np.clip(x + 3, 0, 6) / 6),
    "gelu": lambda x: x * (functions.erfc(x * -np.sqrt(0.5)) / 2),
    "gelu_tanh": lambda x: x * functions.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)),
}

# NumPy's integers already give 0 when divided by zero, and shift every bit out for a count outside the width.
BINARY: dict[str, Callable[[Array, Array], Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "minimum", "maximum", "atan2")},
    **{name: getattr(np, name) for name in ("equal", "less", "less_equal")},
    "divide": functions.divide,
    "floor_divide": lambda a, b: np.floor(a / b) if a.dtype.kind == "f" else a // b,
    "modulo": np.mod,
    "remainder": np.fmod,
    "power": functions.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}


@defines(op.Unary)
def unary(operator: op.Unary, x: Array) -> Any:
    return UNARY[operator.kind](x)


@defines(op.Binary)
def binary(operator: op.Binary, a: Array, b: Array) -> Any:
    return BINARY[operator.kind](a, b)


@defines(op.Select)
def select(_: op.Select, condition: Array, chosen: Array, other: Array) -> Array:
    return np.where(condition, chosen, other)


@defines(op.Cast)
def cast(operator: op.Cast, x: Array) -> Array:
    return functions.saturate(x, operator.dtype) if x.dtype.kind == "f" and operator.dtype.kind in "iu" else x


@defines(op.Quantize)
def quantize(operator: op.Quantize, x: Array, scale: Array, zero_point: Array) -> Array:
    steps = UNARY[f"round_{operator.rounding}"](x / scale)
    return functions.saturate(steps + zero_point.astype(np.float64), zero_point.dtype)


@defines(op.Dequantize)
def dequantize(_: op.Dequantize, x: Array, scale: Array, zero_point: Array) -> Any:
    steps = np.subtract(x, zero_point, dtype=np.int16 if x.dtype.itemsize == 1 else np.int64, casting="unsafe")
    return steps.astype(scale.dtype) * scale
