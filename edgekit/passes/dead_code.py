"""Removes the nodes that no result depends on."""

from dataclasses import replace

from edgekit.ir import Graph


def remove_dead_code(graph: Graph) -> Graph:
    """State that no output depends on goes too, unless it is an input, or another entry may read what it is given."""
    following = {state.current: state.following for state in graph.states}
    pending = [port.value for port in (*graph.inputs, *graph.outputs)]
    pending += [port.trim.count for port in graph.outputs if port.trim]
    pending += [graph.checks.strays] if graph.checks else []
    pending += [state.current for state in graph.states if state.name and state.following is not state.current]
    live = set()
    while pending:
        value = pending.pop()
        if value not in live:
            live.add(value)
            pending += graph.producers[value].inputs if value in graph.producers else [following.get(value, value)]
    nodes = tuple(node for node in graph.nodes if not live.isdisjoint(node.outputs))
    return replace(
        graph, nodes=nodes, states=tuple(state for state in graph.states if state.current in live), tensors={}
    )
