"""Subgraphs, which are inlined, and variables."""

from edgekit.errors import UnsupportedModelError
from edgekit.frontends.tflite.table import Item, Node, Stored, converts
from edgekit.frontends.tflite.variables import Handle
from edgekit.ir import Builder, Value, limits
from edgekit.ir.operators.base import require
from edgekit.oracles.tflite_file import text


@converts("STABLEHLO_COMPOSITE")
def composite(graph: Builder, *arguments: Item, node: Node, decomposition_subgraph_index: int) -> list[Item]:
    return node.program.call(decomposition_subgraph_index, arguments)


@converts("IF")
def branch(
    graph: Builder, condition: Value, *arguments: Item, node: Node, then_subgraph_index: int, else_subgraph_index: int
) -> list[Item]:
    """A condition that comes from the data computes both branches, and chooses between their results."""
    condition, program = graph.reshape(condition, ()), node.program
    if condition.data is not None:
        return program.call(then_subgraph_index if condition.data else else_subgraph_index, arguments)
    before = dict(program.variables.latest)
    branches = []
    for taken, index in ((True, then_subgraph_index), (False, else_subgraph_index)):
        with graph.only_if(condition, taken):
            branches.append(program.call(index, arguments))
    if program.variables.latest != before:
        raise UnsupportedModelError("its condition depends on the data, and a branch assigns a variable")
    results: list[Item] = []
    require(len(branches[0]) == len(branches[1]), "its branches give different numbers of results")
    for chosen, other in zip(*branches, strict=True):
        if not (isinstance(chosen, Value) and isinstance(other, Value) and chosen.shape == other.shape):
            raise UnsupportedModelError("its condition depends on the data, and its branches give different shapes")
        results.append(graph.select(condition, chosen, other))
    return results


@converts("WHILE")
def loop(
    graph: Builder, *arguments: Item, node: Node, cond_subgraph_index: int, body_subgraph_index: int
) -> list[Item]:
    carried = list(arguments)
    for _ in range(limits.MAX_UNROLLED_STEPS + 1):
        (proceed,) = node.program.call(cond_subgraph_index, carried)
        if not isinstance(proceed, Value) or proceed.data is None:
            raise UnsupportedModelError("its trip count depends on the data")
        if not proceed.data.item():
            return carried
        carried = node.program.call(body_subgraph_index, carried)
    raise UnsupportedModelError(f"it passes the limit of {limits.MAX_UNROLLED_STEPS} unrolled steps")


@converts("CALL_ONCE")
def initialize(graph: Builder, *, node: Node, init_subgraph_index: int) -> list[Item]:
    """What the subgraph assigns is what the variables hold after a reset."""
    variables = node.program.variables
    if init_subgraph_index in variables.initializers:
        return []
    variables.initializers.add(init_subgraph_index)
    known = set(variables.latest)
    node.program.call(init_subgraph_index, [])
    for handle in [each for each in variables.latest if each not in known]:
        variables.start(handle, variables.read(handle))
    return []


@converts("VAR_HANDLE")
def variable_handle(graph: Builder, *, container: bytes | None, shared_name: bytes | None) -> Handle:
    return Handle(text(container), text(shared_name))


@converts("READ_VARIABLE")
def read_variable(graph: Builder, handle: Handle, *, node: Node) -> Value:
    return node.program.variables.read(handle)


@converts("ASSIGN_VARIABLE")
def assign_variable(graph: Builder, handle: Handle, value: Stored, *, node: Node) -> list[Item]:
    node.program.variables.assign(handle, value)
    return []
