"""Normalisations."""

from collections.abc import Sequence

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import OnnxBuilder, in_float32
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir.values import FLOAT32


def moments(graph: OnnxBuilder, x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    """The mean and the variance, in float32."""
    wide = graph.cast(x, FLOAT32)
    mean = graph.reduce("mean", wide, axes)
    deviation = graph.subtract(wide, mean)
    return mean, graph.reduce("mean", graph.multiply(deviation, deviation), axes)


@converts("BatchNormalization")
def batch_normalization(
    graph: OnnxBuilder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Value]:
    """Without `spatial` there are statistics for each position of a sample, not for each channel."""
    rows = x if spatial and x.rank > 1 else graph.reshape(x, (x.shape[0], -1))
    statistics, running = [mean, variance], []
    if training_mode:
        axes = [0, *range(2, rows.rank)]
        statistics = [graph.cast(graph.reshape(each, [-1]), mean.dtype) for each in moments(graph, rows, axes)]
        running = [
            graph.add(graph.multiply(old, momentum), graph.multiply(new, 1 - momentum))
            for old, new in zip((mean, variance), statistics, strict=True)
        ]
    y = recipes.batch_norm(graph, rows, scale, bias, statistics[0], statistics[1], epsilon)
    return [graph.reshape(y, x.shape), *running]


@converts("LayerNormalization")
def layer_normalization(
    graph: OnnxBuilder,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    output_count: int,
) -> list[Value]:
    axes = range(graph.axis(x, axis), x.rank)
    y = recipes.layer_norm(graph, x, axes, scale, bias, epsilon)
    if output_count == 1:
        return [y]
    mean, variance = moments(graph, x, axes)
    return [y, mean, recipes.reciprocal_sqrt(graph, graph.add(variance, epsilon))]


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(graph: OnnxBuilder, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5) -> Value:
    axes = range(graph.axis(x, axis), x.rank)
    return graph.cast(recipes.layer_norm(graph, x, axes, scale, None, epsilon, centered=False), scale.dtype)


@converts("InstanceNormalization")
@in_float32
def instance_normalization(graph: OnnxBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    return recipes.instance_norm(graph, x, scale, bias, epsilon)


@converts("GroupNormalization")
@in_float32
def group_normalization(
    graph: OnnxBuilder, x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5, opset: int
) -> Value:
    if opset < 21:  # one scale and bias for each group
        groups = graph.divide(graph.positions(x.shape[1]), x.shape[1] // num_groups)
        scale, bias = graph.gather(scale, groups, 0), graph.gather(bias, groups, 0)
    return recipes.group_norm(graph, x, num_groups, scale, bias, epsilon)


@converts("MeanVarianceNormalization")
@in_float32
def mean_variance_normalization(
    graph: OnnxBuilder, x: Value, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Value:
    mean, variance = moments(graph, x, axes or range(x.rank))
    return graph.divide(graph.subtract(x, mean), graph.add(graph.unary("sqrt", variance), epsilon))


@converts("LpNormalization")
@in_float32
def lp_normalization(graph: OnnxBuilder, x: Value, *, axis: int = -1, p: int = 2) -> Value:
    if p not in (1, 2):
        raise UnsupportedModelError(f"it is defined for p of 1 or 2, not {p}")
    total = graph.reduce("sum", graph.multiply(x, x) if p == 2 else graph.unary("abs", x), [axis])
    return graph.divide(x, graph.select(graph.equal(total, 0), 1, graph.unary("sqrt", total) if p == 2 else total))


@converts("LRN")
@in_float32
def local_response_normalization(
    graph: OnnxBuilder, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    return recipes.local_response_norm(graph, x, (size - 1) // 2, size // 2, alpha / size, beta, bias)
