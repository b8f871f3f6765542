"""Elementwise arithmetic, logic and comparisons."""

import math
from functools import reduce

import numpy as np

from edgekit.frontends import recipes
from edgekit.frontends.float64 import source_cast
from edgekit.frontends.paddle.table import Number, Values, converts
from edgekit.ir import Builder, DType, Value
from edgekit.ir.operators.base import require
from edgekit.ir.values import BOOL, FLOAT32

FLOAT_FUNCTIONS = (
    "exp", "log", "sqrt", "erf", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh", "sigmoid", "silu",
)  # fmt: skip
LOGICAL = {"add": "or", "multiply": "and"}
CLOSE_ENOUGH = 1e-15  # Paddle's allclose forgives this much above its bound


def as_float(graph: Builder, x: Value) -> Value:
    return x if x.is_float else graph.cast(x, FLOAT32)


def like(graph: Builder, number: Number, x: Value) -> Value:
    """A number, or a tensor that holds one, as a scalar of x's type."""
    value = number if isinstance(number, Value) else graph.constant(number)
    return graph.cast(graph.reshape(value, ()) if value.size == 1 else value, x.dtype)


def float_function(graph: Builder, x: Value, *, kind: str) -> Value:
    return graph.unary(kind, as_float(graph, x))


for _name in FLOAT_FUNCTIONS:
    converts(_name, kind=_name)(float_function)


@converts("abs", kind="abs")
@converts("sign", kind="sign")
@converts("bitwise_not", kind="not")
def unary(graph: Builder, x: Value, *, kind: str) -> Value:
    return graph.unary(kind, x)


@converts("floor", kind="floor")
@converts("ceil", kind="ceil")
@converts("round", kind="round_even")
def rounded(graph: Builder, x: Value, *, kind: str, decimals: int = 0) -> Value:
    if decimals:
        return graph.divide(graph.unary(kind, graph.multiply(x, 10.0**decimals)), 10.0**decimals)
    return graph.unary(kind, x) if x.is_float else x


@converts("trunc")
def trunc(graph: Builder, x: Value) -> Value:
    return graph.select(graph.less(x, 0), graph.unary("ceil", x), graph.unary("floor", x)) if x.is_float else x


@converts("log2", base=2.0)
@converts("log10", base=10.0)
def logarithm(graph: Builder, x: Value, *, base: float) -> Value:
    return graph.multiply(graph.unary("log", as_float(graph, x)), 1 / math.log(base))


@converts("log1p")
def log1p(graph: Builder, x: Value) -> Value:
    """Near zero as 2 atanh(x / (x + 2)), since adding 1 would lose x's digits."""
    x = as_float(graph, x)
    near_zero = graph.multiply(graph.unary("atanh", graph.divide(x, graph.add(x, 2))), 2)
    return graph.select(graph.less(graph.unary("abs", x), 0.5), near_zero, graph.unary("log", graph.add(x, 1)))


@converts("expm1")
def expm1(graph: Builder, x: Value) -> Value:
    """As tanh(x / 2) (exp(x) + 1), in which nothing cancels."""
    x = as_float(graph, x)
    return graph.multiply(graph.unary("tanh", graph.multiply(x, 0.5)), graph.add(graph.unary("exp", x), 1))


@converts("logit")
def logit(graph: Builder, x: Value, *, eps: float = 1e-6) -> Value:
    share = graph.clip(x, eps, 1 - eps) if eps else x
    return graph.unary("log", graph.divide(share, graph.subtract(1, share)))


@converts("lerp")
def lerp(graph: Builder, x: Value, y: Value, weight: Value) -> Value:
    return graph.add(x, graph.multiply(weight, graph.subtract(y, x)))


@converts("square")
def square(graph: Builder, x: Value) -> Value:
    return graph.multiply(x, x)


@converts("reciprocal")
def reciprocal(graph: Builder, x: Value) -> Value:
    return graph.divide(1, as_float(graph, x))


@converts("rsqrt")
def rsqrt(graph: Builder, x: Value) -> Value:
    return recipes.reciprocal_sqrt(graph, as_float(graph, x))


@converts("isnan", kind="is_nan")
@converts("isinf", kind="is_inf")
def float_test(graph: Builder, x: Value, *, kind: str) -> Value:
    return graph.unary(kind, as_float(graph, x))


@converts("isfinite")
def isfinite(graph: Builder, x: Value) -> Value:
    return graph.less(graph.unary("abs", as_float(graph, x)), math.inf)


@converts("cast")
def cast(graph: Builder, x: Value, *, dtype: DType) -> Value:
    return source_cast(graph, x, dtype)


@converts("assign", "share_data")
def identity(graph: Builder, x: Value) -> Value:
    return x


@converts("assign_out")
def assign_out(graph: Builder, x: Value, output: Value) -> Value:
    return x


@converts("scale")
def scale(graph: Builder, x: Value, scale: Number = 1, bias: Number = 0, *, bias_after_scale: bool = True) -> Value:
    steps = [("multiply", scale, 1), ("add", bias, 0)]
    for kind, operand, neutral in steps if bias_after_scale else reversed(steps):
        x = x if operand == neutral else graph.binary(kind, x, like(graph, operand, x))
    return x


@converts("increment")
def increment(graph: Builder, x: Value, *, value: float = 1.0) -> Value:
    return graph.add(x, like(graph, value, x))


@converts("pow")
def power(graph: Builder, x: Value, y: Number = 1) -> Value:
    return graph.multiply(x, x) if y == 2 else graph.binary("power", x, like(graph, y, x))


@converts("clip")
def clip(graph: Builder, x: Value, min: Number, max: Number) -> Value:
    return graph.clip(x, like(graph, min, x), like(graph, max, x))


def _operands(graph: Builder, x: Value, y: Value, axis: int) -> list[Value]:
    """Promoted to one type. With an `axis`, the operand of lower rank lines up with the other from there."""
    floats = [each.dtype for each in (x, y) if each.is_float]
    dtype, rank = np.result_type(*(floats or [x.dtype, y.dtype])), max(x.rank, y.rank)

    def aligned(value: Value) -> Value:
        if axis == -1 or value.rank in (0, rank):
            return value
        start = axis if axis >= 0 else rank - value.rank + axis + 1
        require(0 <= start < rank, f"axis {axis} does not line {x} up with {y}")
        return graph.reshape(value, (*(1,) * start, *value.shape, *(1,) * rank)[:rank])

    return [graph.cast(aligned(each), dtype) for each in (x, y)]


@converts("add", kind="add")
@converts("subtract", kind="subtract")
@converts("multiply", kind="multiply")
@converts("divide", kind="divide")
@converts("floor_divide", kind="floor_divide")
@converts("remainder", kind="modulo")
@converts("elementwise_pow", kind="power")
@converts("minimum", kind="minimum")
@converts("maximum", kind="maximum")
@converts("atan2", kind="atan2")
@converts("bitwise_and", kind="and")
@converts("bitwise_or", kind="or")
@converts("bitwise_xor", kind="xor")
@converts("equal", kind="equal")
@converts("less_than", kind="less")
@converts("less_equal", kind="less_equal")
def binary(graph: Builder, x: Value, y: Value, *, kind: str, axis: int = -1) -> Value:
    x, y = _operands(graph, x, y, axis)
    return graph.binary(LOGICAL.get(kind, kind) if x.dtype == BOOL else kind, x, y)


@converts("greater_than", kind="less")
@converts("greater_equal", kind="less_equal")
def greater(graph: Builder, x: Value, y: Value, *, kind: str, axis: int = -1) -> Value:
    return graph.binary(kind, *reversed(_operands(graph, x, y, axis)))


@converts("not_equal")
def not_equal(graph: Builder, x: Value, y: Value, *, axis: int = -1) -> Value:
    return graph.unary("not", graph.equal(*_operands(graph, x, y, axis)))


@converts("logical_and", kind="and")
@converts("logical_or", kind="or")
@converts("logical_xor", kind="xor")
def logical(graph: Builder, x: Value, y: Value, *, kind: str) -> Value:
    return graph.binary(kind, graph.cast(x, BOOL), graph.cast(y, BOOL))


@converts("logical_not")
def logical_not(graph: Builder, x: Value) -> Value:
    return graph.unary("not", graph.cast(x, BOOL))


@converts("add_n")
def add_n(graph: Builder, x: Values) -> Value:
    return reduce(graph.add, x)


@converts("where")
def where(graph: Builder, condition: Value, x: Value, y: Value) -> Value:
    return graph.select(condition, x, y)


@converts("masked_fill")
def masked_fill(graph: Builder, x: Value, mask: Value, value: Number) -> Value:
    return graph.select(graph.cast(mask, BOOL), like(graph, value, x), x)


@converts("isclose")
def isclose(
    graph: Builder, x: Value, y: Value, rtol: Number = 1e-5, atol: Number = 1e-8, *, equal_nan: bool = False
) -> Value:
    """Paddle's own rule, unlike the IR's AllClose: the bound is infinite when y is, so any number is close to it."""
    x, y = graph.cast(x, FLOAT32), graph.cast(y, FLOAT32)
    bound = graph.add(graph.multiply(graph.unary("abs", y), like(graph, rtol, y)), like(graph, atol, y))
    within = graph.binary("less_equal", graph.unary("abs", graph.subtract(x, y)), graph.add(bound, CLOSE_ENOUGH))
    close = graph.binary("or", graph.equal(x, y), within)
    if equal_nan:
        return graph.binary("or", close, graph.binary("and", graph.unary("is_nan", x), graph.unary("is_nan", y)))
    return close


@converts("allclose")
def allclose(
    graph: Builder, x: Value, y: Value, rtol: Number = 1e-5, atol: Number = 1e-8, *, equal_nan: bool = False
) -> Value:
    require(x.shape == y.shape, f"it cannot compare {x} with {y}")
    close = isclose(graph, x, y, rtol, atol, equal_nan=equal_nan)
    return graph.reduce("minimum", close, range(close.rank), keep_axes=False)
