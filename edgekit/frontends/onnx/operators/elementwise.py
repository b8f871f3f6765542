"""Arithmetic, comparisons, activations and casts."""

from functools import partial, reduce

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.float64 import FLOAT64, float_type, source_cast, source_type
from edgekit.frontends.onnx.builder import Item, OnnxBuilder, in_float32
from edgekit.frontends.onnx.reader import element_type
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir.builder import Operand
from edgekit.ir.values import FLOAT32, INTEGERS

SAME_NAMES = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Not Sigmoid Sign Sin Sinh Softplus"
UNARY_KINDS = {name: name.lower() for name in (*SAME_NAMES.split(), "Sqrt", "Tan", "Tanh")} | {
    "BitwiseNot": "not",
    "HardSwish": "hard_swish",
    "IsNaN": "is_nan",
    "Neg": "negate",
    "Round": "round_even",
}


def unary(graph: OnnxBuilder, x: Value, *, kind: str) -> Value:
    return graph.unary(kind, x)


for operator, unary_kind in UNARY_KINDS.items():
    converts(operator, kind=unary_kind)(unary)
converts("Relu")(recipes.relu)
converts("PRelu")(recipes.leaky_relu)
converts("Mish")(in_float32(recipes.mish))
converts("Softsign")(recipes.softsign)


@converts("Add", kind="add")
@converts("Sub", kind="subtract")
@converts("Mul", kind="multiply")
@converts("Div", kind="divide")
@converts("And", "BitwiseAnd", kind="and")
@converts("Or", "BitwiseOr", kind="or")
@converts("Xor", "BitwiseXor", kind="xor")
@converts("Equal", kind="equal")
@converts("Less", kind="less")
@converts("LessOrEqual", kind="less_equal")
def binary(graph: OnnxBuilder, a: Value, b: Value, *, kind: str) -> Value:
    return graph.binary(kind, a, b)


@converts("Sum", kind="add")
@converts("Min", kind="minimum")
@converts("Max", kind="maximum")
def combine(graph: OnnxBuilder, *operands: Value, kind: str) -> Value:
    return reduce(partial(graph.binary, kind), operands)


@converts("Greater", kind="less")
@converts("GreaterOrEqual", kind="less_equal")
def greater(graph: OnnxBuilder, a: Value, b: Value, *, kind: str) -> Value:
    return graph.binary(kind, b, a)


@converts("Mean")
@in_float32
def mean(graph: OnnxBuilder, *operands: Value) -> Value:
    return graph.divide(reduce(graph.add, operands), len(operands))


@converts("Mod")
def mod(graph: OnnxBuilder, a: Value, b: Value, *, fmod: int = 0) -> Value:
    return graph.binary("remainder" if fmod else "modulo", a, b)


@converts("BitShift")
def bit_shift(graph: OnnxBuilder, x: Value, count: Value, *, direction: str) -> Value:
    return graph.binary({"LEFT": "shift_left", "RIGHT": "shift_right"}[direction], x, count)


@converts("Pow")
def power(graph: OnnxBuilder, x: Value, exponent: Value) -> Value:
    is_mixed = x.dtype != exponent.dtype and (x.is_float or exponent.is_float)
    dtype = x.dtype if not is_mixed else FLOAT32 if exponent.data is None else float_type(x)
    return graph.cast(graph.binary("power", graph.cast(x, dtype), graph.cast(exponent, dtype)), x.dtype)


@converts("Reciprocal")
def reciprocal(graph: OnnxBuilder, x: Value) -> Value:
    return graph.divide(1, x)


@converts("Log1p")
@in_float32
def log1p(graph: OnnxBuilder, x: Value) -> Value:
    """Near zero it is 2 atanh(x / (x + 2)), which keeps the digits that 1 + x loses."""
    small = graph.multiply(graph.unary("atanh", graph.divide(x, graph.add(x, 2))), 2)
    return graph.select(graph.less(graph.unary("abs", x), 0.5), small, graph.unary("log", graph.add(x, 1)))


@converts("Expm1")
@in_float32
def expm1(graph: OnnxBuilder, x: Value) -> Value:
    """Near zero it is 2t / (1 - t) with t = tanh(x / 2), which keeps the digits that exp(x) - 1 loses."""
    t = graph.unary("tanh", graph.multiply(x, 0.5))
    small = graph.divide(graph.multiply(t, 2), graph.subtract(1, t))
    return graph.select(graph.less(graph.unary("abs", x), 0.5), small, graph.subtract(graph.unary("exp", x), 1))


@converts("IsInf")
def is_inf(graph: OnnxBuilder, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    wanted = graph.select(graph.less(x, 0), bool(detect_negative), bool(detect_positive))
    return graph.binary("and", graph.unary("is_inf", x), wanted)


@converts("Where")
def where(graph: OnnxBuilder, condition: Value, chosen: Value, other: Value) -> Value:
    return graph.select(condition, chosen, other)


@converts("Clip")
def clip(graph: OnnxBuilder, x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    y = x if min is None else graph.maximum(x, min)
    return graph.reshape(y if max is None else graph.minimum(y, max), x.shape)


@converts("LeakyRelu")
def leaky_relu(graph: OnnxBuilder, x: Value, *, alpha: float = 0.01) -> Value:
    return recipes.leaky_relu(graph, x, alpha)


@converts("ThresholdedRelu")
def thresholded_relu(graph: OnnxBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return recipes.thresholded_relu(graph, x, alpha)


@converts("Elu")
@in_float32
def elu(graph: OnnxBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return recipes.elu(graph, x, alpha)


@converts("Celu")
@in_float32
def celu(graph: OnnxBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return recipes.elu(graph, x, alpha, alpha)


@converts("Selu")
@in_float32
def selu(graph: OnnxBuilder, x: Value, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Value:
    return recipes.selu(graph, x, alpha, gamma)


@converts("HardSigmoid")
@in_float32
def hard_sigmoid(graph: OnnxBuilder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return recipes.hard_sigmoid(graph, x, alpha, beta)


@converts("Gelu", "com.microsoft.Gelu")
def gelu(graph: OnnxBuilder, x: Value, *, approximate: str = "none") -> Value:
    return graph.unary({"none": "gelu", "tanh": "gelu_tanh"}[approximate], x)


@converts("Swish")
@converts("com.microsoft.QuickGelu", alpha=1.702)
def swish(graph: OnnxBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return graph.unary("silu", x) if alpha == 1 else graph.multiply(x, graph.unary("sigmoid", graph.multiply(x, alpha)))


@converts("Identity", "Optional", "OptionalGetElement")
def identity(graph: OnnxBuilder, item: Item = None, *, type: object = None) -> Item:
    return item


@converts("Dropout")
def dropout(
    graph: OnnxBuilder, x: Value, ratio: float = 0.5, training_mode: bool = False, *, seed: int = 0
) -> list[Value]:
    if training_mode and ratio:
        raise UnsupportedModelError("it is in training mode: export the model for inference")
    return [x, graph.broadcast(graph.constant(True), x.shape)]


@converts("Cast")
def cast(graph: OnnxBuilder, x: Value, *, to: int) -> Value:
    return source_cast(graph, graph.widened(x), element_type(to))


@converts("CastLike")
def cast_like(graph: OnnxBuilder, x: Value, like: Value) -> Value:
    may_be_float64 = like.data is None and like.dtype == FLOAT32 and graph.has_float64_data
    return source_cast(graph, graph.widened(x), FLOAT64 if may_be_float64 else source_type(like))


@converts("BitCast")
def bit_cast(graph: OnnxBuilder, x: Value, *, to: int) -> Value:
    dtype = element_type(to)
    if not {x.dtype, dtype} <= INTEGERS or x.dtype.itemsize != dtype.itemsize:
        raise UnsupportedModelError("it is supported only between integers of one width")
    return graph.cast(x, dtype)
