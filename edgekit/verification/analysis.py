"""What judging a graph needs to know of its structure."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from edgekit.ir import Array, Graph, Node, Port, Value
from edgekit.ir import operators as op
from edgekit.reference import evaluate, run_nodes
from edgekit.reference.interpreter import contents

LINEAR = (op.Conv, op.ConvTranspose, op.MatMul)
ORDERING = (op.ArgReduce, op.TopK, op.NonMaxSuppression)
STEP_FUNCTIONS = frozenset({"floor", "ceil", "round_even", "round_away", "sign", "floor_divide", "modulo", "remainder"})


def kind(node: Node | None) -> str:
    """Which function an elementwise node, a pool or a reduction computes. Empty for other nodes."""
    return getattr(node and node.operator, "kind", "")


def decides(node: Node) -> bool:
    """Whether the smallest change in a float input can make an output jump."""
    jumps = kind(node) in STEP_FUNCTIONS or not all(value.is_float for value in node.outputs)
    return jumps and any(value.is_float for value in node.inputs)


def mixes(node: Node) -> bool:
    """Whether an output element is a sum over many inputs, so that its rounding error depends on their order."""
    if isinstance(node.operator, op.Pool | op.Reduce):
        return kind(node) not in ("max", "argmax", "minimum", "maximum")
    others = (op.Attention, op.Recurrent, op.Softmax, op.Normalize, op.Cumulative, op.Resample, op.RoiAlign)
    return isinstance(node.operator, (*LINEAR, *others))


def weights_of(node: Node) -> list[Value]:
    """The constants that are stored in half below fp32."""
    weighted = isinstance(node.operator, (*LINEAR, op.Gather, op.Recurrent))
    return [value for value in node.inputs if weighted and value.data is not None and value.dtype == np.float32]


def downstream(graph: Graph, starts: Callable[[Node], bool]) -> set[Value]:
    """The values that depend on a node that `starts` picks, in this prediction or through state."""
    reached: set[Value] = set()
    while True:
        for node in graph.nodes:
            if starts(node) or not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
        carried = {state.current for state in graph.states if state.following in reached}
        if carried <= reached:
            return reached
        reached |= carried


def quantised_values(graph: Graph) -> set[Value]:
    return downstream(graph, lambda node: isinstance(node.operator, op.Quantize))


def random_values(graph: Graph) -> set[Value]:
    return downstream(graph, lambda node: isinstance(node.operator, op.Random))


def segment(graph: Graph, targets: Iterable[Value], is_known: Callable[[Value], bool]) -> list[Node]:
    """The nodes that compute `targets` from what is known, in an order in which they can run."""

    def producers(values: Iterable[Value]) -> list[Node]:
        return [graph.producers[value] for value in values if value in graph.producers and not is_known(value)]

    ordered: dict[Node, None] = {}
    pending = producers(targets)
    while pending:
        if missing := [node for node in producers(pending[-1].inputs) if node not in ordered]:
            pending += missing
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def boundary(nodes: Iterable[Node]) -> list[Value]:
    """What these nodes read that is neither a constant nor made by one of them."""
    made = {value for node in nodes for value in node.outputs}
    read = (value for node in nodes for value in node.inputs)
    return list(dict.fromkeys(value for value in read if value not in made and value.data is None))


def run_segment(nodes: list[Node], known: Mapping[Value, Array]) -> dict[Value, Array]:
    return run_nodes(nodes, {value: contents(value, known) for value in boundary(nodes)})


def arguments(graph: Graph, inputs: Mapping[str, Array], state: Mapping[Value, Array]) -> dict[Value, Array]:
    """What one prediction starts from: the inputs, and the state that they do not replace."""
    carried = {each.current: state.get(each.current, contents(each.initial, {})) for each in graph.states}
    given = {
        port.value: np.asarray(inputs[port.name], port.value.dtype) for port in graph.inputs if port.name in inputs
    }
    return carried | given


def following_state(graph: Graph, values: Mapping[Value, Array]) -> dict[Value, Array]:
    return {state.current: contents(state.following, values) for state in graph.states}


def port_values(port: Port) -> list[Value]:
    return [port.value, port.trim.count] if port.trim else [port.value]


def is_probability(node: Node | None) -> bool:
    return node is not None and (
        kind(node) == "sigmoid" or (isinstance(node.operator, op.Softmax) and not node.operator.log)
    )


def probabilities(graph: Graph, value: Value, depth: int = 8) -> Array:
    """Which elements of a value are those of a sigmoid or a softmax, however they were rearranged since."""
    node = graph.producers.get(value)
    if node and depth and isinstance(node.operator, op.View | op.Concat):
        return evaluate(node.operator, [probabilities(graph, each, depth - 1) for each in node.inputs])[0]
    return np.broadcast_to(is_probability(node), value.shape)
