"""Computes once what the graph computes several times."""

from collections.abc import Hashable, Sequence

from edgekit.ir import Graph, Node, Value
from edgekit.passes.rewriter import Rewriter, rewrite

MAX_COMPARED_BYTES = 1024  # larger constants are equal only to themselves


def share_subexpressions(graph: Graph) -> Graph:
    seen: dict[Hashable, tuple[Value, ...]] = {}

    def share(rewriter: Rewriter, node: Node) -> Sequence[Value] | None:
        earlier = seen.setdefault((node.operator, *map(_identity, node.inputs)), node.outputs)
        return None if earlier is node.outputs else earlier

    return rewrite(graph, share)


def _identity(value: Value) -> Hashable:
    if value.data is None or value.size_bytes > MAX_COMPARED_BYTES:
        return value
    return value.dtype, value.shape, value.data.tobytes()
