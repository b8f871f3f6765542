"""Normalisations."""

from edgekit.frontends import recipes
from edgekit.frontends.paddle.operators.layout import channel_axis, from_channels_first, to_channels_first
from edgekit.frontends.paddle.table import converts
from edgekit.ir import Builder, Value


@converts("batch_norm", "sync_batch_norm")
def batch_norm(
    graph: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> Value:
    axis = channel_axis(x, data_format)
    if use_global_stats or (is_test and not trainable_statistics):
        scale, bias = scale or graph.constant(1.0), bias or graph.constant(0.0)
        return recipes.batch_norm(graph, x, scale, bias, mean, variance, epsilon, axis)
    normal = recipes.layer_norm(graph, x, [each for each in range(x.rank) if each != axis], None, None, epsilon)
    return recipes.scale_and_shift(graph, normal, scale, bias, axis)


@converts("affine_channel")
def affine_channel(graph: Builder, x: Value, scale: Value, bias: Value, *, data_format: str = "NCHW") -> Value:
    return recipes.scale_and_shift(graph, x, scale, bias, channel_axis(x, data_format))


@converts("layer_norm")
def layer_norm(
    graph: Builder,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    first = graph.axis(x, begin_norm_axis)
    scale, bias = (each and graph.reshape(each, x.shape[first:]) for each in (scale, bias))
    return recipes.layer_norm(graph, x, range(first, x.rank), scale, bias, epsilon)


@converts("instance_norm")
def instance_norm(
    graph: Builder, x: Value, scale: Value | None = None, bias: Value | None = None, *, epsilon: float = 1e-5
) -> Value:
    return recipes.instance_norm(graph, x, scale, bias, epsilon)


@converts("group_norm")
def group_norm(
    graph: Builder,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> Value:
    y = recipes.group_norm(graph, to_channels_first(graph, x, data_format), groups, scale, bias, epsilon)
    return from_channels_first(graph, y, data_format)


@converts("norm")
def norm(graph: Builder, x: Value, *, axis: int = 1, epsilon: float = 1e-10) -> Value:
    squares = graph.reduce("sum", graph.multiply(x, x), [axis])
    return graph.divide(x, graph.unary("sqrt", graph.add(squares, epsilon)))


@converts("lrn")
def lrn(
    graph: Builder,
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> Value:
    return recipes.local_response_norm(graph, x, (n - 1) // 2, n // 2, alpha, beta, k, channel_axis(x, data_format))
