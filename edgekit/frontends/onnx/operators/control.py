"""Branches, loops and sequences. All are resolved at conversion: the graph has none of them."""

from collections.abc import Sequence

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.body import Body
from edgekit.frontends.onnx.builder import Item, OnnxBuilder
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Array, Value
from edgekit.ir.operators.base import require
from edgekit.ir.values import INT64

Tensors = tuple[Value, ...]


@converts("If")
def branch(graph: OnnxBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Item]:
    """When the data decides, both branches are computed and one's results selected."""
    if condition.data is not None:
        return (then_branch if condition.data.item() else else_branch).run()
    dependence = graph.dependence(condition, "condition")
    deciding = [port.value for port in graph.inputs_behind(condition)]
    if deciding and all(value.size == 1 and not value.is_float for value in deciding):
        raise UnsupportedModelError(dependence)  # a switch between two models, of which the user wants one
    results: list[Item] = []
    with graph.only_if(condition):
        chosen = then_branch.run()
    with graph.only_if(condition, False):
        other = else_branch.run()
    for a, b in zip(chosen, other, strict=True):
        tensors = [each for each in (a, b) if isinstance(each, Value) and each not in graph.trims]
        if len(tensors) < 2 or tensors[0].shape != tensors[1].shape:
            raise UnsupportedModelError(f"its branches do not give tensors of the same shapes, and {dependence}")
        results.append(graph.select(graph.reshape(condition, ()), *tensors))
    graph.notices.append("an If depends on the data, so both of its branches run in every prediction")
    return results


def _tensors(items: Sequence[Item]) -> list[Value]:
    tensors = [item for item in items if isinstance(item, Value)]
    require(len(tensors) == len(items), "its body must give tensors")
    return tensors


def _step_count(
    graph: OnnxBuilder, most: int | None, condition: bool | None, carried: Sequence[Item], body: Body
) -> int:
    """Runs only what the condition needs, so that an endless loop is refused at little cost."""
    if condition is None:  # then the body's is ignored
        if most is None:
            raise UnsupportedModelError("it has neither a trip count nor a condition, so it never ends")
        graph.unroll(max(most, 0))
        return most
    deciding, count = body.deciding_part(), 0
    while condition and (most is None or count < most):
        graph.unroll(1)
        again, *results = deciding.run(graph.constant(count, INT64), graph.constant(True), *carried)
        carried, count = results[: len(carried)], count + 1
        condition = count != most and graph.known(_tensors([again])[0], "trip count").item()
    return count


@converts("Loop")
def loop(
    graph: OnnxBuilder,
    trip_count: int | None = None,
    condition: bool | None = None,
    *initial: Item,
    body: Body,
    output_count: int,
) -> list[Item]:
    carried, rows = list(initial), []
    for step in graph.steps(_step_count(graph, trip_count, condition, initial, body)):
        _, *results = body.run(graph.constant(step, INT64), graph.constant(True), *carried)
        carried = results[: len(carried)]
        rows.append(_tensors(results[len(carried) :]))
    if not rows and output_count > len(carried):  # only the body can tell the types of its empty outputs
        with graph.only_if(graph.constant(False)):
            results = body.run(graph.constant(0, INT64), graph.constant(True), *carried)[1 + len(carried) :]
        return [*carried, *(graph.zeros((0, *each.shape), each.dtype) for each in _tensors(results))]
    return [*carried, *(recipes.stack(graph, parts, 0) for parts in zip(*rows, strict=True))]


@converts("Scan")
def scan(
    graph: OnnxBuilder,
    *inputs: Value,
    body: Body,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
    opset: int,
) -> list[Value]:
    if opset < 9:
        return _scan_batches(graph, inputs, body, num_scan_inputs, directions)
    carried, scanned = list(inputs[:-num_scan_inputs]), inputs[-num_scan_inputs:]
    axes, backward = scan_input_axes or [0] * len(scanned), scan_input_directions or [0] * len(scanned)
    steps, *others = {x.shape[axis] for x, axis in zip(scanned, axes, strict=True)}
    require(steps and not others, "the inputs that it scans must have one length, above zero")
    graph.unroll(steps)
    rows = []
    for step in graph.steps(steps):
        sides = zip(scanned, axes, backward, strict=True)
        parts = [graph.take(x, steps - 1 - step if back else step, axis) for x, axis, back in sides]
        results = _tensors(body.run(*carried, *parts))
        carried = results[: len(carried)]
        rows.append(results[len(carried) :])
    zeros = [0] * len(rows[0])
    columns = zip(zip(*rows, strict=True), scan_output_axes or zeros, scan_output_directions or zeros, strict=True)
    return [*carried, *(recipes.stack(graph, parts[::-1] if back else parts, axis) for parts, axis, back in columns)]


def _scan_batches(
    graph: OnnxBuilder, inputs: Tensors, body: Body, count: int, directions: Sequence[int]
) -> list[Value]:
    """In opset 8 the first input gives lengths, and every other has a batch axis."""
    lengths, *tensors = inputs
    if lengths is not None:
        raise UnsupportedModelError("its sequence lengths are not supported")
    samples = ([graph.take(x, at, 0) for x in tensors] for at in range(tensors[0].shape[0]))
    results = [
        scan(graph, *each, body=body, num_scan_inputs=count, scan_input_directions=directions, opset=9)
        for each in samples
    ]
    return [recipes.stack(graph, parts, 0) for parts in zip(*results, strict=True)]


@converts("OptionalHasElement")
def has_element(graph: OnnxBuilder, item: Item = None) -> Value:
    return graph.constant(item is not None)


@converts("SequenceConstruct", "SequenceEmpty")
def sequence(graph: OnnxBuilder, *tensors: Value, dtype: int = 0) -> Tensors:
    return tensors


@converts("SequenceLength")
def sequence_length(graph: OnnxBuilder, tensors: Tensors) -> Value:
    return graph.constant(len(tensors), INT64)


@converts("SequenceAt")
def sequence_at(graph: OnnxBuilder, tensors: Tensors, position: int) -> Value:
    return tensors[position]


@converts("SequenceInsert")
def sequence_insert(graph: OnnxBuilder, tensors: Tensors, x: Value, position: int | None = None) -> Tensors:
    return (*tensors, x) if position is None else (*tensors[:position], x, *tensors[position:])


@converts("SequenceErase")
def sequence_erase(graph: OnnxBuilder, tensors: Tensors, position: int = -1) -> Tensors:
    at = range(len(tensors))[position]
    return tensors[:at] + tensors[at + 1 :]


@converts("ConcatFromSequence")
def concat_from_sequence(graph: OnnxBuilder, tensors: Tensors, *, axis: int, new_axis: int = 0) -> Value:
    return recipes.stack(graph, tensors, axis) if new_axis else graph.concat(tensors, axis)


@converts("SplitToSequence")
def split_to_sequence(
    graph: OnnxBuilder, x: Value, split: Array | None = None, *, axis: int = 0, keepdims: int = 1
) -> Tensors:
    if split is not None and split.ndim:
        return tuple(recipes.split(graph, x, split.tolist(), axis))
    size = 1 if split is None else split.item()
    starts = range(0, x.shape[graph.axis(x, axis)], size)
    graph.unroll(len(starts))
    if split is None and not keepdims:
        return tuple(graph.take(x, start, axis) for start in starts)
    return tuple(graph.slice(x, {axis: slice(start, start + size)}) for start in starts)
