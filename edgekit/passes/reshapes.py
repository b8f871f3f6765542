"""Moves reshapes below arithmetic, so that a bias and an activation fuse into their layer and patterns join up."""

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.rewriter import Rewriter, rewrite
from edgekit.passes.views import merge_view


def sink_reshapes(graph: Graph) -> Graph:
    return rewrite(graph, lambda rewriter, node: _sink(rewriter, node) or merge_view(rewriter, node))


def _sink(graph: Rewriter, node: Node) -> Value | None:
    # A square stays, since the mean that follows it cannot come along.
    if not isinstance(node.operator, op.Unary | op.Binary) or len(set(node.inputs)) < len(node.inputs):
        return None
    shape = node.output.shape
    sources = {value: source for value in node.inputs if value.shape == shape and (source := _source(graph, value))}
    shapes = {source.shape for source in sources.values()}
    if len(shapes) != 1 or not (earlier := shapes.pop()):
        return None
    operands = []
    for value in node.inputs:
        # A scalar applies in any shape, and a row in any that keeps the last axis.
        is_row = value.shape[-1:] == (value.size,) == shape[-1:] == earlier[-1:]
        if value not in sources and not (value.data is not None and (value.size == 1 or is_row)):
            return None
        operands.append(sources.get(value) or graph.reshape(value, (value.size,)))
    return graph.reshape(graph.apply(node.operator, *operands), shape)


def _source(graph: Rewriter, value: Value) -> Value | None:
    match graph.origin(value):
        case op.Reshape(), Value() as x:
            return x
    return None
