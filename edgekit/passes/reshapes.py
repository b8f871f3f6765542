"""Moves a reshape below the bias and activation that follow it, so that they fuse into the layer above it."""

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.rewriter import Rewriter, rewrite


def sink_reshapes(graph: Graph) -> Graph:
    return rewrite(graph, _sink)


def _sink(graph: Rewriter, node: Node) -> Value | None:
    if not isinstance(node.operator, op.Unary | op.Binary):
        return None
    reshaped, *operands = node.inputs
    match graph.sole_origin(reshaped):
        case op.Reshape(shape), x if shape == node.output.shape and x.rank and graph.sole_origin(x):
            # A scalar applies in any shape, and a row in any that keeps the last axis.
            rows = shape[-1:] == x.shape[-1:]
            if all(each.size == 1 or (rows and each.shape[-1] == each.size) for each in operands):
                moved = [graph.reshape(each, (each.size,)) for each in operands]
                return graph.reshape(graph.apply(node.operator, x, *moved), shape)
    return None
