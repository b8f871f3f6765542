"""Turns the ranges that a source format demands of its indices into ordinary nodes and `Graph.checks`.

The operators that take indices are total, and recipes rely on that. So a check is dataflow beside them: passes keep it
because it leads to a result, and it needs no kernel and no wait of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from edgekit.ir import operators as op
from edgekit.ir.graph import Checks, Graph, Node, Trim
from edgekit.ir.values import INT32, INT64, DType, Value

if TYPE_CHECKING:
    from edgekit.ir.builder import Builder


@dataclass(frozen=True)
class Bound:
    """Every element of `values` must lie from `low` to `high`, in a prediction in which all `conditions` hold."""

    values: Value
    low: int
    high: int
    column: int | None
    """The only position along the last axis to which it applies."""
    conditions: tuple[tuple[Value, bool], ...]
    """A bool of one element, and what it must be."""
    sources: tuple[str, ...] = field(compare=False)
    noun: str = field(compare=False)
    holder: str = field(compare=False)

    @property
    def message(self) -> tuple[str, str]:
        allowed = f"{self.low} to {self.high}" if self.low <= self.high else "none"
        node = ", ".join(map(repr, self.sources))
        return f"node {node}: {self.noun} ", f" is outside {self.holder}, which allows {allowed}"


def with_checks(graph: Graph, bounds: Iterable[Bound], trims: Mapping[Value, Trim], builder: "Builder") -> Graph:
    """`builder` is an empty one. Each check's nodes come as early as they can, so that no tensor lives longer."""
    needed = [each for each in dict.fromkeys(bounds) if not _always_holds(graph, each)]
    if not needed:
        return graph
    dtype = INT32 if all(np.can_cast(each.values.dtype, INT32) for each in needed) else INT64
    made_at = {value: position for position, node in enumerate(graph.nodes) for value in node.outputs}
    after: defaultdict[int, list[Node]] = defaultdict(list)
    strays: list[Value] = []
    position = -1
    for bound in needed:
        builder.nodes = []
        with builder.source(*bound.sources):
            stray = _largest_stray(builder, bound, trims.get(bound.values), dtype)
            strays.append(builder.maximum(stray, strays[-1]) if strays else stray)
            if bound is needed[-1]:
                joined = builder.concat(strays, 0)
        position = max([position, *(made_at.get(value, -1) for node in builder.nodes for value in node.inputs)])
        after[position] += builder.nodes
    nodes = [*after[-1], *(each for position, node in enumerate(graph.nodes) for each in (node, *after[position]))]
    return replace(graph, nodes=tuple(nodes), checks=Checks(joined, tuple(each.message for each in needed)))


def _largest_stray(graph: "Builder", bound: Bound, trim: Trim | None, dtype: DType) -> Value:
    """One element: the largest value out of range, or else the least number of the type."""
    limits, values = np.iinfo(dtype), bound.values
    if bound.column is not None:
        values = graph.slice(values, {-1: slice(bound.column, bound.column + 1)})
    if not np.can_cast(values.dtype, dtype):
        values = graph.minimum(values, limits.max)
    values = graph.cast(values, dtype)
    outside = graph.binary("or", graph.less(values, bound.low), graph.less(bound.high, values))
    if trim:
        rows = np.arange(values.shape[trim.axis], dtype=INT32).reshape(-1, *[1] * (values.rank - 1 - trim.axis))
        outside = graph.binary("and", outside, graph.less(rows, trim.count))
    for condition, wanted in bound.conditions:
        flag = graph.reshape(condition, ())
        outside = graph.binary("and", outside, flag if wanted else graph.unary("not", flag))
    marked = graph.reshape(graph.select(outside, graph.maximum(values, limits.min + 1), limits.min), [-1])
    return graph.reduce("maximum", marked, [0]) if marked.size > 1 else marked


def _always_holds(graph: Graph, bound: Bound) -> bool:
    values = bound.values
    if not values.size or any(
        each.data is not None and each.data.item() != wanted for each, wanted in bound.conditions
    ):
        return True
    if values.data is not None and bound.column is not None:
        values = Value.constant(values.data[..., bound.column])
    low, high = _known_range(graph, values)
    return bound.low <= low and high <= bound.high


def _known_range(graph: Graph, value: Value) -> tuple[int, int]:
    """What an integer tensor can hold, whatever the inputs. Indices that a sort made need no check."""
    limits = np.iinfo(value.dtype)
    while node := graph.producers.get(value):
        first = node.inputs[0]
        match node.operator:
            case op.ArgReduce() | op.TopK() as operator if value is node.outputs[-1]:
                return 0, max(first.shape[operator.axis] - 1, 0)
            case op.NonMaxSuppression() if value is node.outputs[0]:
                return 0, max(node.inputs[1].shape) - 1
            case op.Cast() if first.dtype.kind in "iu" and np.can_cast(first.dtype, value.dtype):
                value, limits = first, np.iinfo(first.dtype)
            case op.View():
                value = first
            case _:
                break
    if value.data is None or not value.size:
        return int(limits.min), int(limits.max)
    distinct = value.data[(..., *(slice(None if step else 1) for step in value.data.strides))]
    return int(distinct.min()), int(distinct.max())
