"""Operators that look along whole axes."""

from edgekit.frontends import recipes
from edgekit.frontends.tflite.table import Int, Ints, Node, Stored, converts
from edgekit.frontends.tflite.tensors import dtype_of
from edgekit.ir import Builder, Value
from edgekit.ir import operators as op

SMALLEST_NORM = 1e-6


@converts("MEAN", kind="mean")
@converts("SUM", kind="sum")
@converts("REDUCE_PROD", kind="product")
def reduce(graph: Builder, x: Value, axes: Ints, *, kind: str, keep_dims: bool = False) -> Value:
    distinct = {graph.axis(x, axis) for axis in axes} if x.rank else set()
    return graph.reduce(kind, x, list(distinct), keep_dims)


@converts("REDUCE_MAX", "REDUCE_ANY", kind="maximum")
@converts("REDUCE_MIN", "REDUCE_ALL", kind="minimum")
def reduce_to_extreme(graph: Builder, x: Stored, axes: Ints, *, kind: str, keep_dims: bool = False) -> Value:
    return reduce(graph, x, axes, kind=kind, keep_dims=keep_dims)


@converts("ARG_MAX", largest=True)
@converts("ARG_MIN", largest=False)
def position_of_extreme(graph: Builder, x: Stored, axis: Int, *, node: Node, largest: bool) -> Value:
    positions = graph.apply(op.ArgReduce(graph.axis(x, axis), largest), x)
    return graph.cast(recipes.squeeze(graph, positions, [axis]), node.output_dtype)


@converts("TOPK_V2")
def top_k(graph: Builder, x: Stored, count: Int, *, node: Node) -> list[Value]:
    values, positions = graph.apply_all(op.TopK(graph.axis(x, -1), count), x)
    return [values, graph.cast(positions, dtype_of(node.outputs[1]))]


@converts("CUMSUM")
def cumulative_sum(graph: Builder, x: Value, axis: Int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return graph.apply(op.Cumulative("sum", graph.axis(x, axis), exclusive, reverse), x)


@converts("SOFTMAX")
def softmax(graph: Builder, x: Value, *, beta: float) -> Value:
    return graph.apply(op.Softmax(graph.axis(x, -1)), x if beta == 1 else graph.multiply(x, beta))


@converts("LOG_SOFTMAX")
def log_softmax(graph: Builder, x: Value) -> Value:
    return graph.apply(op.Softmax(graph.axis(x, -1), log=True), x)


@converts("L2_NORMALIZATION")
def l2_normalize(graph: Builder, x: Value) -> Value:
    norm = graph.unary("sqrt", graph.reduce("sum", graph.multiply(x, x), [-1]))
    return graph.divide(x, graph.maximum(norm, SMALLEST_NORM))


@converts("LOCAL_RESPONSE_NORMALIZATION")
def local_response_norm(graph: Builder, x: Value, *, radius: int, bias: float, alpha: float, beta: float) -> Value:
    return recipes.local_response_norm(graph, x, radius, radius, alpha, beta, bias, axis=-1)
