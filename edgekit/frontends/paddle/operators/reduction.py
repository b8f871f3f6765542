"""Operators that look along whole axes."""

import math
from collections.abc import Sequence
from typing import Literal, cast

from edgekit.frontends import recipes
from edgekit.frontends.paddle.table import Ints, converts
from edgekit.ir import Builder, DType, Value
from edgekit.ir import operators as op
from edgekit.ir.values import BOOL, INT32, INT64


def _axes(x: Value, axis: Ints | None, reduce_all: bool) -> Sequence[int]:
    return axis if axis and x.rank and not reduce_all else range(x.rank)


@converts("mean", "mean_all", kind="mean")
@converts("prod", kind="product")
@converts("min", "amin", kind="minimum")
@converts("max", "amax", kind="maximum")
def reduce(
    graph: Builder, x: Value, axis: Ints | None = None, *, kind: str, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return graph.reduce(kind, x, _axes(x, axis, reduce_all), keepdim)


@converts("all", kind="minimum")
@converts("any", kind="maximum")
def reduce_truth(
    graph: Builder, x: Value, axis: Ints | None = None, *, kind: str, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return graph.reduce(kind, graph.cast(x, BOOL), _axes(x, axis, reduce_all), keepdim)


@converts("sum")
def total(
    graph: Builder,
    x: Value,
    axis: Ints | None = None,
    *,
    dtype: DType | None = None,
    keepdim: bool = False,
    reduce_all: bool = False,
) -> Value:
    if dtype is None:
        dtype = INT64 if x.dtype in (BOOL, INT32) else x.dtype
    return graph.reduce("sum", graph.cast(x, dtype), _axes(x, axis, reduce_all), keepdim)


@converts("logsumexp")
def logsumexp(
    graph: Builder, x: Value, *, axis: Ints | None = None, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    axes = _axes(x, axis, reduce_all)
    largest = graph.reduce("maximum", x, axes)
    summed = graph.reduce("sum", graph.unary("exp", graph.subtract(x, largest)), axes)
    y = graph.add(graph.unary("log", summed), largest)
    return y if keepdim else recipes.squeeze(graph, y, axes)


@converts("p_norm")
def p_norm(
    graph: Builder, x: Value, *, porder: float = 2.0, axis: int = -1, keepdim: bool = False, asvector: bool = False
) -> Value:
    axes = _axes(x, [axis], asvector)
    if porder == 2:
        return graph.unary("sqrt", graph.reduce("sum", graph.multiply(x, x), axes, keepdim))
    if porder == 0:
        return graph.reduce("sum", graph.cast(graph.cast(x, BOOL), x.dtype), axes, keepdim)
    size = graph.unary("abs", x)
    if math.isinf(porder):
        return graph.reduce("maximum" if porder > 0 else "minimum", size, axes, keepdim)
    return graph.binary("power", graph.reduce("sum", graph.binary("power", size, porder), axes, keepdim), 1 / porder)


@converts("argmax", largest=True)
@converts("argmin", largest=False)
def position(
    graph: Builder,
    x: Value,
    axis: int = 0,
    *,
    largest: bool,
    keepdim: bool = False,
    flatten: bool = False,
    dtype: DType | None = None,
) -> Value:
    source, axis = (graph.reshape(x, (-1,)), 0) if flatten or not x.rank else (x, graph.axis(x, axis))
    y = graph.cast(graph.apply(op.ArgReduce(axis, largest), source), INT64 if dtype is None else dtype)
    if source is not x:
        return graph.reshape(y, (1,) * x.rank if keepdim else ())
    return y if keepdim else recipes.squeeze(graph, y, [axis])


@converts("topk")
def topk(graph: Builder, x: Value, k: int = 1, *, axis: int = -1, largest: bool = True) -> tuple[Value, ...]:
    return graph.apply_all(op.TopK(graph.axis(x, axis), k, largest), x)


@converts("argsort")
def argsort(graph: Builder, x: Value, *, axis: int = -1, descending: bool = False) -> tuple[Value, ...]:
    return topk(graph, x, x.shape[graph.axis(x, axis)], axis=axis, largest=descending)


@converts("cumsum", kind="sum")
@converts("cumprod", kind="product")
def cumulative(
    graph: Builder,
    x: Value,
    axis: int = -1,
    *,
    kind: str,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    x, axis = (graph.reshape(x, (-1,)), 0) if flatten else (x, graph.axis(x, axis))
    return graph.apply(op.Cumulative(cast(Literal["sum", "product"], kind), axis, exclusive, reverse), x)
