"""Finds the values whose last bit can become a whole step."""

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op

ROUNDINGS = frozenset({"floor", "ceil", "round_even", "round_away", "floor_divide", "modulo", "remainder"})


def _steps(node: Node) -> bool:
    match node.operator:
        case op.Binary("equal" | "less" | "less_equal"):  # a test of the sign is how activations are written
            return not any(value.data is not None and not value.data.any() for value in node.inputs)
        case op.Unary(kind) | op.Binary(kind):
            return kind in ROUNDINGS
        case op.Cast(dtype):
            return dtype.kind in "iu"
    return False


def before_steps(graph: Graph) -> set[Value]:
    """The floats that reach a rounding, a cast or a comparison through nothing but elementwise nodes and moves.

    A pass must not swap a division for a multiplication there, nor the reverse: 49 * (1 / 49) is less than 1.
    """
    found: set[Value] = set()
    for node in reversed(graph.nodes):
        passes_on = isinstance(node.operator, op.Elementwise | op.View | op.Concat | op.Gather | op.GatherElements)
        if _steps(node) or (passes_on and node.output in found):
            found.update(value for value in node.inputs if value.is_float)
    return found
