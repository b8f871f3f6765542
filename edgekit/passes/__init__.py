"""Rewrites that keep a graph's results and make it cheaper to run."""

from collections.abc import Callable

from edgekit.ir import Graph
from edgekit.passes.dead_code import remove_dead_code

PASSES: tuple[Callable[[Graph], Graph], ...] = (remove_dead_code,)


def optimize(graph: Graph) -> Graph:
    for apply in PASSES:
        graph = apply(graph)
    return graph
