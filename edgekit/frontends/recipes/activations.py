"""Activations that are a few elementwise operators, which the compiler fuses again."""

from edgekit.ir import Builder, Value
from edgekit.ir.builder import Operand


def relu(graph: Builder, x: Value) -> Value:
    return graph.maximum(x, 0)


def leaky_relu(graph: Builder, x: Value, slope: Operand) -> Value:
    """With a tensor of slopes that broadcasts against x, this is PReLU."""
    return graph.select(graph.less(x, 0), graph.multiply(x, slope), x)


def thresholded_relu(graph: Builder, x: Value, threshold: float) -> Value:
    return graph.select(graph.less(threshold, x), x, 0)


def elu(graph: Builder, x: Value, alpha: float = 1.0, width: float = 1.0) -> Value:
    """alpha * (exp(x / width) - 1) below zero. With a width of alpha it is CELU."""
    negative = graph.minimum(x, 0)  # keeps the branch that is not taken finite, which half precision needs
    curve = graph.subtract(graph.unary("exp", negative if width == 1 else graph.divide(negative, width)), 1)
    return graph.select(graph.less(x, 0), graph.multiply(curve, alpha), x)


def selu(graph: Builder, x: Value, alpha: float, gamma: float) -> Value:
    return graph.multiply(elu(graph, x, alpha), gamma)


def hard_sigmoid(graph: Builder, x: Value, slope: float, offset: float) -> Value:
    return graph.clip(graph.add(graph.multiply(x, slope), offset), 0, 1)


def mish(graph: Builder, x: Value) -> Value:
    return graph.multiply(x, graph.unary("tanh", graph.unary("softplus", x)))


def softsign(graph: Builder, x: Value) -> Value:
    return graph.divide(x, graph.add(graph.unary("abs", x), 1))


def reciprocal_sqrt(graph: Builder, x: Value) -> Value:
    return graph.divide(1, graph.unary("sqrt", x))
