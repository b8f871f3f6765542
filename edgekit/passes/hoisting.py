"""Moves arithmetic above the views between it and a convolution or matrix product, so that it fuses into that layer."""

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.rewriter import Rewriter, rewrite
from edgekit.passes.views import merge_views

MAX_DEPTH = 8  # of views, and of arithmetic before them; the bound keeps a sweep linear


def hoist_into_layers(graph: Graph) -> Graph:
    return merge_views(rewrite(graph, _hoist))


def _hoist(graph: Rewriter, node: Node) -> Value | None:
    if not isinstance(node.operator, op.Unary | op.Binary):
        return None
    for viewed in node.inputs:
        x, views = _under_views(graph, viewed)
        if not views or viewed.shape != node.output.shape or not (layer := _layer_of(graph, x)):
            continue
        # Another whole tensor must come along, which costs nothing only between dense shapes.
        dense = isinstance(layer, op.MatMul) and all(isinstance(view, op.Reshape) for view in views)
        if all(each is viewed or each.size == 1 or (dense and each.shape == viewed.shape) for each in node.inputs):
            operands = (
                x if each is viewed else graph.reshape(each, () if each.size == 1 else x.shape) for each in node.inputs
            )
            y = graph.apply(node.operator, *operands)
            for view in reversed(views):
                y = graph.apply(view, y)
            return y
    return None


def _under_views(graph: Rewriter, value: Value) -> tuple[Value, list[op.View]]:
    """What a value is a reshape or transposition of, and those views, the last first."""
    views: list[op.View] = []
    while len(views) < MAX_DEPTH:
        match graph.sole_origin(value):
            case op.Reshape() | op.Transpose() as view, value:
                views.append(view)
            case _:
                break
    return value, views


def _layer_of(graph: Rewriter, value: Value, depth: int = 0) -> op.Operator | None:
    """The layer that writes the value for one reader, perhaps through arithmetic."""
    match graph.sole_origin(value):
        case op.Conv() | op.MatMul() as layer, *_:
            return layer
        case op.Unary() | op.Binary() | op.Cast(), *inputs if depth < MAX_DEPTH:
            layers = (_layer_of(graph, x, depth + 1) for x in inputs if x.shape == value.shape)
            return next(filter(None, layers), None)
    return None
