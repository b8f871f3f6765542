"""Reorders a dense layer's weights instead of the feature map that is flattened into it."""

import math

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.permutations import inverse, moves_elements
from edgekit.passes.rewriter import Rewriter, rewrite


def fold_flatten_order(graph: Graph) -> Graph:
    return rewrite(graph, _fold)


def _fold(graph: Rewriter, node: Node) -> Value | None:
    if not isinstance(node.operator, op.MatMul) or not _is_own_matrix(graph, node.inputs[1]):
        return None
    rows, weights = node.inputs
    parameters: list[Value] = []
    match graph.sole_origin(rows):
        case op.Dequantize(), steps, scale, zero_point if not scale.rank and not zero_point.rank:
            rows, parameters = steps, [scale, zero_point]
    match graph.sole_origin(rows):
        case op.Reshape(), transposed:
            match graph.sole_origin(transposed):
                case op.Transpose((0, *order) as permutation), x if moves_elements(x.shape, permutation):
                    if math.prod(x.shape[1:]) == weights.shape[0]:
                        spread = graph.reshape(weights, (*transposed.shape[1:], weights.shape[1]))
                        reordered = graph.transpose(spread, (*inverse(order), len(order)))
                        rows = graph.reshape(x, rows.shape)
                        rows = graph.apply(op.Dequantize(), rows, *parameters) if parameters else rows
                        return graph.matmul(rows, graph.reshape(reordered, weights.shape))
    return None


def _is_own_matrix(graph: Rewriter, weights: Value) -> bool:
    match graph.origin(weights):
        case op.Dequantize(), *parts:
            constant = all(part.data is not None for part in parts)
        case _:
            constant = weights.data is not None
    return constant and weights.rank == 2 and not graph.is_shared(weights)
