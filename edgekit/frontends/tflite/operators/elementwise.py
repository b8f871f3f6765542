"""Arithmetic, comparisons, activations and changes of type."""

from functools import reduce
from typing import Literal

import numpy as np

from edgekit.frontends import recipes
from edgekit.frontends.tflite.table import RELU, RELU6, RELU_N1_TO_1, Ints, Known, Node, Stored, activate, converts
from edgekit.ir import Builder, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.base import require
from edgekit.ir.values import INT32


@converts("ABS", kind="abs")
@converts("CEIL", kind="ceil")
@converts("COS", kind="cos")
@converts("EXP", kind="exp")
@converts("FLOOR", kind="floor")
@converts("HARD_SWISH", kind="hard_swish")
@converts("LOG", kind="log")
@converts("LOGICAL_NOT", kind="not")
@converts("LOGISTIC", kind="sigmoid")
@converts("NEG", kind="negate")
@converts("ROUND", kind="round_even")
@converts("SIGN", kind="sign")
@converts("SIN", kind="sin")
@converts("SQRT", kind="sqrt")
@converts("TANH", kind="tanh")
def unary(graph: Builder, x: Value, *, kind: str) -> Value:
    return graph.unary(kind, x)


@converts("ADD", kind="add")
@converts("ATAN2", kind="atan2")
@converts("BITWISE_XOR", kind="xor")
@converts("DIV", kind="divide")
@converts("EQUAL", kind="equal")
@converts("FLOOR_DIV", kind="floor_divide")
@converts("FLOOR_MOD", kind="modulo")
@converts("LESS", kind="less")
@converts("LESS_EQUAL", kind="less_equal")
@converts("LOGICAL_AND", kind="and")
@converts("LOGICAL_OR", kind="or")
@converts("MUL", kind="multiply")
@converts("POW", kind="power")
@converts("RIGHT_SHIFT", kind="shift_right")
@converts("SUB", kind="subtract")
def binary(graph: Builder, a: Value, b: Value, *, kind: str) -> Value:
    return graph.binary(kind, a, b)


@converts("MAXIMUM", kind="maximum")
@converts("MINIMUM", kind="minimum")
def extreme(graph: Builder, a: Stored, b: Stored, *, kind: str) -> Value:
    return graph.binary(kind, a, b)


@converts("GREATER", kind="less")
@converts("GREATER_EQUAL", kind="less_equal")
def greater(graph: Builder, a: Value, b: Value, *, kind: str) -> Value:
    return graph.binary(kind, b, a)


@converts("NOT_EQUAL")
def not_equal(graph: Builder, a: Value, b: Value) -> Value:
    return graph.unary("not", graph.equal(a, b))


@converts("ADD_N")
def add_all(graph: Builder, first: Value, *rest: Value) -> Value:
    return reduce(graph.add, rest, first)


@converts("SQUARE")
def square(graph: Builder, x: Value) -> Value:
    return graph.multiply(x, x)


@converts("SQUARED_DIFFERENCE")
def squared_difference(graph: Builder, a: Value, b: Value) -> Value:
    return square(graph, graph.subtract(a, b))


@converts("RSQRT")
def reciprocal_sqrt(graph: Builder, x: Value) -> Value:
    return recipes.reciprocal_sqrt(graph, x)


@converts("RELU", activation=RELU)
@converts("RELU6", activation=RELU6)
@converts("RELU_N1_TO_1", activation=RELU_N1_TO_1)
def clamp(graph: Builder, x: Value, *, activation: int) -> Value:
    return activate(graph, x, activation)


@converts("RELU_0_TO_1")
def clamp_to_unit(graph: Builder, x: Value) -> Value:
    return graph.clip(x, 0, 1)


@converts("LEAKY_RELU")
def leaky_relu(graph: Builder, x: Value, *, alpha: float = 0.0) -> Value:
    return recipes.leaky_relu(graph, x, alpha)


@converts("PRELU")
def prelu(graph: Builder, x: Value, slope: Value) -> Value:
    return recipes.leaky_relu(graph, x, slope)


@converts("ELU")
def elu(graph: Builder, x: Value) -> Value:
    return recipes.elu(graph, x)


@converts("GELU")
def gelu(graph: Builder, x: Value, *, approximate: bool = False) -> Value:
    return graph.unary("gelu_tanh" if approximate else "gelu", x)


@converts("SELECT_V2")
def select(graph: Builder, condition: Value, chosen: Stored, other: Stored) -> Value:
    return graph.select(condition, chosen, other)


@converts("SELECT")
def select_rows(graph: Builder, condition: Value, chosen: Stored, other: Stored) -> Value:
    """A vector of conditions chooses along the first axis."""
    return graph.select(recipes.along(graph, condition, chosen, 0) if condition.rank == 1 else condition, chosen, other)


@converts("BUCKETIZE")
def bucketize(graph: Builder, x: Value, *, boundaries: Known) -> Value:
    passed = graph.binary(
        "less_equal", np.asarray(boundaries), graph.cast(recipes.unsqueeze(graph, x, [-1]), np.float32)
    )
    return graph.reduce("sum", graph.cast(passed, INT32), [-1], keep_axes=False)


@converts("CAST")
def cast(graph: Builder, x: Stored, *, node: Node) -> Value:
    return graph.cast(x, node.output_dtype)


@converts("QUANTIZE", "DEQUANTIZE")
def convert_quantization(graph: Builder, x: Value) -> Value:
    """The types of the two tensors say it all."""
    require(x.is_float, f"its input of {x} has no quantisation parameters")
    return x


@converts("DENSIFY")
def densify(graph: Builder, x: Stored) -> Value:
    """Sparse constants are expanded when they are read."""
    return x


@converts("FAKE_QUANT")
def fake_quantize(graph: Builder, x: Value, *, min: float, max: float, num_bits: int) -> Value:
    """Rounds to `2 ** num_bits` levels from `min` to `max`, which are nudged so that zero is one of them."""
    require(min < max and 2 <= num_bits <= 16, "its range or its number of bits makes no sense")
    steps = np.float32(2**num_bits - 1)
    scale = (np.float32(max) - np.float32(min)) / steps
    zero_point = np.floor(np.clip(-min / scale, 0, steps) + 0.5)
    low, high = -zero_point * scale, (steps - zero_point) * scale
    levels = graph.unary("round_away", graph.multiply(graph.subtract(graph.clip(x, low, high), low), float(1 / scale)))
    return graph.add(graph.multiply(levels, float(scale)), low)


@converts("RANDOM_STANDARD_NORMAL", distribution="normal")
@converts("RANDOM_UNIFORM", distribution="uniform")
def random(
    graph: Builder, shape: Ints, *, distribution: Literal["normal", "uniform"], seed: int = 0, seed2: int = 0
) -> Value:
    """As in LiteRT, every prediction draws anew, and operators without seeds are independent of each other."""
    key = ((seed << 31) ^ seed2) % 2**63 or 2**62 + len(graph.nodes)
    return graph.apply(op.Random(distribution, tuple(shape), key), graph.draw())
