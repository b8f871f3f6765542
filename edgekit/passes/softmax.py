"""Recognises a spelled-out softmax."""

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.patterns import Product, as_product
from edgekit.passes.rewriter import Rewriter, origin_of, rewrite


def recognize_softmax(graph: Graph) -> Graph:
    return rewrite(graph, _recognize)


def _recognize(graph: Rewriter, node: Node) -> Value | None:
    product = as_product(graph, origin_of(node))
    for total in product.exponents if product else ():
        match graph.origin(total):
            case op.Reduce("sum", (axis,)), powers if product == Product(1, {powers: 1, total: -1}):
                match graph.origin(powers):
                    case op.Unary("exp"), x if x.shape == node.output.shape:
                        return graph.apply(op.Softmax(axis), _unshifted(graph, x, axis))
    return None


def _unshifted(graph: Rewriter, value: Value, axis: int) -> Value:
    """Softmax subtracts the largest element by itself."""
    match graph.origin(value):
        case op.Binary("subtract"), Value() as x, peak if graph.origin(peak) == (op.Reduce("maximum", (axis,)), x):
            return x
    return value
