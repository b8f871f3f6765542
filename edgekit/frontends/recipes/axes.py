"""The transposes that layers need around them."""

from edgekit.ir import Builder, Value


def channels_first(graph: Builder, x: Value) -> Value:
    return graph.transpose(x, (0, -1, *range(1, x.rank - 1)))


def channels_last(graph: Builder, x: Value) -> Value:
    return graph.transpose(x, (0, *range(2, x.rank), 1))


def transpose_matrices(graph: Builder, x: Value) -> Value:
    """Swaps the last two axes. A vector stays as it is."""
    return graph.transpose(x, (*range(x.rank - 2), -1, -2)) if x.rank > 1 else x
