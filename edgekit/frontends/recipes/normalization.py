"""Normalisations. Channels are axis 1 unless an argument says otherwise."""

import math
from collections.abc import Sequence

from edgekit.frontends.recipes.arrangement import along
from edgekit.ir import Builder, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.base import require
from edgekit.ir.values import FLOAT32


def scale_and_shift(
    graph: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int | None = None
) -> Value:
    """With an `axis`, scale and bias are vectors along it. Without, they broadcast as they are."""
    for kind, operand in (("multiply", scale), ("add", bias)):
        if operand is not None:
            shaped = operand if axis is None else along(graph, operand, x, axis)
            x = graph.binary(kind, x, graph.cast(shaped, x.dtype))
    return x


def batch_norm(
    graph: Builder, x: Value, scale: Value, bias: Value, mean: Value, variance: Value, epsilon: float, axis: int = 1
) -> Value:
    """One multiplication and one addition when the statistics are constant."""
    scale, bias, mean, variance = (graph.cast(each, FLOAT32) for each in (scale, bias, mean, variance))
    factor = graph.divide(scale, graph.unary("sqrt", graph.add(variance, epsilon)))
    return scale_and_shift(graph, x, factor, graph.subtract(bias, graph.multiply(mean, factor)), axis)


def layer_norm(
    graph: Builder,
    x: Value,
    axes: Sequence[int],
    scale: Value | None,
    bias: Value | None,
    epsilon: float,
    *,
    centered: bool = True,
) -> Value:
    """Scale and bias broadcast against x. When not `centered` it is RMS normalisation."""
    normalize = op.Normalize(tuple(sorted(graph.axis(x, axis) for axis in axes)), epsilon, centered)
    return scale_and_shift(graph, graph.apply(normalize, x), scale, bias)


def instance_norm(graph: Builder, x: Value, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    require(x.rank >= 3, f"its input of {x} has no spatial axis")
    return scale_and_shift(graph, graph.apply(op.Normalize(tuple(range(2, x.rank)), epsilon), x), scale, bias, 1)


def group_norm(graph: Builder, x: Value, groups: int, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    """Scale and bias have one value for each channel."""
    require(x.rank >= 2 and groups > 0 and x.shape[1] % groups == 0, f"it cannot divide {x} into {groups} groups")
    grouped = graph.reshape(x, (x.shape[0], groups, math.prod(x.shape[1:]) // groups))
    return scale_and_shift(
        graph, graph.reshape(graph.apply(op.Normalize((2,), epsilon), grouped), x.shape), scale, bias, 1
    )


def local_response_norm(
    graph: Builder, x: Value, before: int, after: int, alpha: float, beta: float, bias: float, axis: int = 1
) -> Value:
    """x / (bias + alpha * s) ** beta, where s sums the squares from `before` channels earlier to `after` later."""
    axis = graph.axis(x, axis)
    require(min(before, after) >= 0, "its window is empty")
    squares = graph.reshape(graph.multiply(x, x), (math.prod(x.shape[:axis]), 1, x.shape[axis], -1))
    size = before + 1 + after
    means = graph.apply(op.Pool((1, 1), (1, 1), (before, 0), (after, 0), "average", (size, 1), (0, 0), True), squares)
    base = graph.add(graph.multiply(graph.reshape(means, x.shape), alpha * size), bias)
    return graph.divide(x, graph.binary("power", base, beta))
