"""Turns pooling over the whole image into a reduction, whose kernels share the work of one window."""

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.rewriter import Rewriter, origin_of, rewrite


def reduce_global_pools(graph: Graph) -> Graph:
    return rewrite(graph, _reduce)


def _reduce(graph: Rewriter, node: Node) -> Value | None:
    match origin_of(node):
        case op.Pool(kind="average" | "max") as pool, x if pool.window == x.shape[2:]:
            if not any(pool.pads_before + pool.pads_after + pool.overhang):
                return graph.reduce("mean" if pool.kind == "average" else "maximum", x, range(2, x.rank))
    return None
