"""Recognises spelled-out GELU, SiLU and hard-swish.

Exporters order and group the same arithmetic in many ways. So rather than match each spelling, this finds a few
elementwise nodes that depend on one tensor alone, and compares the function that they compute with the known ones.
"""

from collections.abc import Iterator

import numpy as np

from edgekit import reference
from edgekit.ir import Array, Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.patterns import scalar
from edgekit.passes.rewriter import Origin, Rewriter, origin_of, rewrite

ARITHMETIC = frozenset({"add", "subtract", "multiply", "divide", "power", "negate"})
SIGNATURES = {
    frozenset({"erf"}): "gelu",
    frozenset({"tanh"}): "gelu_tanh",
    frozenset({"sigmoid"}): "silu",
    frozenset({"exp"}): "silu",
    frozenset({"minimum", "maximum"}): "hard_swish",
}
"""The candidate, by what a spelling uses besides arithmetic."""

MAX_NODES = 12
_MAGNITUDES = np.concatenate([np.linspace(0, 8, 257), np.logspace(-6, 38, 45)])
PROBES = np.concatenate([_MAGNITUDES, -_MAGNITUDES])

Origins = dict[Value, Origin]


def recognize_activations(graph: Graph) -> Graph:
    # Values that this pass builds are missing here, and count as the oldest: no spelling reaches through them.
    positions = {node.outputs[0]: position for position, node in enumerate(graph.nodes)}

    def recognize(rewriter: Rewriter, node: Node) -> Value | None:
        y = node.outputs[0]
        if y.is_float and isinstance(node.operator, op.Binary) and node.operator.kind in ARITHMETIC:
            for x, origins in _functions_of_one_tensor(rewriter, node, positions):
                kind = SIGNATURES.get(frozenset(origin[0].kind for origin in origins.values()) - ARITHMETIC)
                if kind and x.shape == y.shape and _computes(kind, x, origins):
                    return rewriter.unary(kind, x)
        return None

    return rewrite(graph, recognize)


def _functions_of_one_tensor(
    graph: Rewriter, node: Node, positions: dict[Value, int]
) -> Iterator[tuple[Value, Origins]]:
    """Walks back, latest node first, and stops wherever several paths have met in one tensor."""
    origins: Origins = {}
    value, origin = node.output, origin_of(node)
    reads: list[Value] = []
    while len(origins) < MAX_NODES and origin and isinstance(origin[0], op.Unary | op.Binary):
        origins[value] = origin
        reads = [each for each in (*reads, *origin[1:]) if each is not value and scalar(each) is None]
        if not reads:
            return
        value = max(reads, key=lambda each: positions.get(each, -1))
        if len(reads) > 1 and len(set(reads)) == 1:
            yield value, origins
        origin = graph.origin(value)


def _computes(kind: str, x: Value, origins: Origins) -> bool:
    """In float64, and within what rounding the constants to the tensor's type explains."""
    known: dict[Value, Array] = {x: PROBES}
    for value, (operator, *inputs) in reversed(origins.items()):
        (known[value],) = reference.evaluate(operator, [known.get(each, np.array(scalar(each))) for each in inputs])
    (expected,) = reference.evaluate(op.Unary(kind), [PROBES])
    tolerance = 1e-3 if x.dtype.itemsize == 2 else 1e-6
    return bool((np.abs(known[next(iter(origins))] - expected) <= tolerance * np.abs(PROBES)).all())
