"""Operators that compute each element from the same position of their operands, which broadcast as in NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from edgekit.errors import ModelError
from edgekit.ir.operators.base import Operator, broadcast_shapes, common_dtype, require, require_float
from edgekit.ir.values import BOOL, INTEGERS, DType, TensorType, Value

FLOAT_FUNCTIONS = frozenset(
    {"exp", "log", "sqrt", "erf", "floor", "ceil", "round_even", "round_away"}
    | {"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"}
    | {"sigmoid", "softplus", "silu", "hard_swish", "gelu", "gelu_tanh"}
)
FLOAT_TESTS = frozenset({"is_nan", "is_inf"})
UNARY_KINDS = dict.fromkeys(FLOAT_FUNCTIONS | FLOAT_TESTS, "f") | {
    "negate": "fi",
    "abs": "fiu",
    "sign": "fiu",
    "not": "biu",
}
"""Each kind with the NumPy type kinds that it takes."""

COMPARISONS = frozenset({"equal", "less", "less_equal"})
BINARY_KINDS = (
    dict.fromkeys(("add", "subtract", "multiply", "divide", "floor_divide", "modulo", "remainder", "power"), "fiu")
    | dict.fromkeys(("minimum", "maximum", *COMPARISONS), "fiub")
    | dict.fromkeys(("and", "or", "xor"), "biu")
    | {"shift_left": "iu", "shift_right": "iu", "atan2": "f"}
)


def _require_defined(kind: str, kinds: Mapping[str, str], dtype: DType) -> None:
    if dtype.kind not in kinds.get(kind, ""):  # not by `require`: to name a type takes longer than to build the node
        raise ModelError(f"{kind} is not defined for {dtype}")


@dataclass(frozen=True)
class Elementwise(Operator):
    """Base of the operators that the compiler fuses into their producer's write."""


@dataclass(frozen=True)
class Unary(Elementwise):
    """`not` is logical on bool and bitwise on integers. `sign` keeps NaN."""

    kind: str

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (x,) = inputs
        _require_defined(self.kind, UNARY_KINDS, x.dtype)
        return [TensorType(BOOL if self.kind in FLOAT_TESTS else x.dtype, x.shape)]


@dataclass(frozen=True)
class Binary(Elementwise):
    """Both operands have one type.

    `modulo` has the divisor's sign and `remainder` the dividend's. `minimum` and `maximum` pass NaN on. Integers wrap
    around; their `divide` rounds toward zero; any division of them by zero gives 0; a negative `power` is 0 unless
    the base is 1 or -1; a shift by the width or more, or by a negative count, shifts every bit out.
    """

    kind: str

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        a, b = inputs
        dtype = common_dtype(inputs)
        _require_defined(self.kind, BINARY_KINDS, dtype)
        return [TensorType(BOOL if self.kind in COMPARISONS else dtype, broadcast_shapes(a.shape, b.shape))]


@dataclass(frozen=True)
class Select(Elementwise):
    """(condition, where true, where false)"""

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        condition, chosen, other = inputs
        require(condition.dtype == BOOL, f"its condition is {condition.dtype}, not bool")
        return [TensorType(common_dtype([chosen, other]), broadcast_shapes(*(value.shape for value in inputs)))]


@dataclass(frozen=True)
class Cast(Elementwise):
    """Float to integer rounds toward zero and saturates, NaN giving 0. Integer to integer wraps. To bool is `!= 0`."""

    dtype: DType

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (x,) = inputs
        return [TensorType(self.dtype, x.shape)]


@dataclass(frozen=True)
class Quantize(Elementwise):
    """(x, scale, zero point) -> round(x / scale) + zero point, saturated to the zero point's type.

    The shape of scale and zero point gives the axis: they broadcast against x.
    """

    rounding: Literal["even", "away"] = "even"

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        x, scale, zero_point = inputs
        require_float(x)
        require_float(scale)
        require(zero_point.dtype in INTEGERS, f"it cannot quantise to {zero_point.dtype}")
        return [TensorType(zero_point.dtype, broadcast_shapes(*(value.shape for value in inputs)))]


@dataclass(frozen=True)
class Dequantize(Elementwise):
    """(x, scale, zero point) -> (x - zero point) * scale, in the scale's type.

    With an int32 scale of 1 it gives the exact operands of an integer Conv or MatMul.
    """

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        x, scale, zero_point = inputs
        require(common_dtype([x, zero_point]) in INTEGERS, f"it cannot dequantise {x.dtype}")
        return [TensorType(scale.dtype, broadcast_shapes(*(value.shape for value in inputs)))]
