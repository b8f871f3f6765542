"""Carries the count of NonMaxSuppression's rows through the nodes after it.

Such a tensor has room for the most rows there can be, and a Trim that says how many mean anything. An operator that
treats each row by itself passes the Trim on. Any other would mix the padding rows in, and is refused.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from edgekit import reference
from edgekit.errors import UnsupportedModelError
from edgekit.frontends.onnx.builder import Item, OnnxBuilder
from edgekit.ir import Array, Node, Trim, Value, limits
from edgekit.ir import operators as op
from edgekit.ir.values import INT32, INT64

MIXES_ROWS = "it works across the rows of a NonMaxSuppression, whose number depends on the data"
TAKE_SHAPES = ("Reshape", "Expand", "ConstantOfShape")
CHECKED_INSIDE = ("If", "Loop")
FIRST_MARK = -(2**30)


class Counts:
    """Exporters also take such a tensor's Shape and reshape by it. That shape is computed on the device, and here it
    has a sketch: the same numbers, with a mark in place of each count."""

    def __init__(self, graph: OnnxBuilder) -> None:
        self._graph = graph
        self._sketches: dict[Value, Array] = {}
        self._marks: dict[int, tuple[Value, int]] = {}
        """The count and the capacity that each mark stands for."""
        # Counts are compared by identity, so the same arithmetic on them must give the same value.
        self._number = cache(partial(graph.constant, dtype=INT32))
        self._combined = cache(graph.binary)

    def at_capacity(self, operator: str, shape: Value) -> Value:
        """A constant for a shape that holds a count, where the operator can pass the count on."""
        if operator not in TAKE_SHAPES or shape not in self._sketches:
            return shape
        sizes = self._sketches[shape].ravel().tolist()
        return self._graph.constant([self._marks[size][1] if size in self._marks else size for size in sizes], INT64)

    def carry(self, operator: str, inputs: Sequence[Item], outputs: list[Item], first_node: int) -> list[Item]:
        """Takes the outputs of an ONNX node, which added the nodes from `first_node` on, and gives them their Trims."""
        trims = self._graph.trims
        if not trims:
            return outputs
        tensors = [item for item in inputs if isinstance(item, Value)]
        counted = any(value in trims for value in (tensors[:1] if operator == "CastLike" else tensors))
        if operator == "Scan" and counted:
            raise UnsupportedModelError(MIXES_ROWS)
        if operator == "Shape" and counted:
            return [self._shape(tensors[0], outputs[0])]
        if operator in TAKE_SHAPES and tensors[-1] in self._sketches:
            return [self._shaped(operator, tensors, outputs[0])]

        if operator == "Concat" and counted and (joined := self._joined_rows(self._graph.nodes[first_node:])):
            return [joined]

        # A negative end counts from the last row that means anything, not from the capacity.
        shortens = operator == "Slice" and len(tensors) > 2 and np.all(self._graph.known(tensors[2], "ends") >= 0)
        for node in self._graph.nodes[first_node:]:
            self._sketch(node)
            if any(value in trims for value in node.inputs) and node.outputs[0] not in trims:
                trims.update(dict.fromkeys(node.outputs, self._trim_after(node, bool(shortens))))
        if counted and operator not in CHECKED_INSIDE and not all(item in trims for item in outputs):
            raise UnsupportedModelError(MIXES_ROWS)
        return outputs

    def _trim_after(self, node: Node, shortens: bool) -> Trim:
        trims = {at: self._graph.trims[value] for at, value in enumerate(node.inputs) if value in self._graph.trims}
        results = {(_axis_after(node, at, trim.axis), trim.count) for at, trim in trims.items()}
        axis, count = results.pop()
        if results or axis is None or not _others_fit(node, trims, axis):
            raise UnsupportedModelError(MIXES_ROWS)
        rows = node.outputs[0].shape[axis]
        if isinstance(node.operator, op.Slice) and rows < node.inputs[0].shape[axis]:
            if not shortens:
                raise UnsupportedModelError(MIXES_ROWS)
            count = self._combined("minimum", count, self._number(rows))
        return Trim(axis, count)

    def _joined_rows(self, nodes: Sequence[Node]) -> Value | None:
        """A Concat along the counted axis, with the gaps between its parts closed. None for any other."""
        graph = self._graph
        if not nodes or not isinstance(concat := nodes[0].operator, op.Concat):
            return None
        parts, axis = nodes[0].inputs, concat.axis
        if {graph.trims[part].axis for part in parts if part in graph.trims} != {axis}:
            return None
        sources = places = graph.positions(nodes[0].output.shape[axis], INT32)
        total = self._number(0)
        for part in parts:
            count = graph.trims[part].count if part in graph.trims else self._number(part.shape[axis])
            total = self._combined("add", total, count)
            gap = graph.select(graph.less(places, total), 0, graph.subtract(part.shape[axis], count))
            sources = graph.add(sources, gap)
        joined = graph.gather(nodes[0].output, sources, axis)
        graph.trims[joined] = Trim(axis, total)
        return joined

    def _shape(self, x: Value, sizes: Item) -> Value:
        graph, trim = self._graph, self._graph.trims[x]
        assert isinstance(sizes, Value) and sizes.data is not None
        if sizes.size != x.rank:
            raise UnsupportedModelError(MIXES_ROWS)
        mark = FIRST_MARK - len(self._marks)
        self._marks[mark] = (trim.count, x.shape[trim.axis])
        is_count = np.arange(x.rank) == trim.axis
        shape = graph.select(graph.constant(is_count), graph.cast(trim.count, INT64), sizes)
        self._sketches[shape] = np.where(is_count, mark, sizes.data)
        return shape

    def _sketch(self, node: Node) -> None:
        """Follows the marks through operators that only move numbers."""
        arrays = [self._sketches.get(value, value.data) for value in node.inputs]
        known = [array for array in arrays if array is not None]
        moves = isinstance(node.operator, op.View | op.Concat) or (
            isinstance(node.operator, op.Gather | op.Cast) and node.output.dtype.name in ("int32", "int64")
        )
        if moves and len(known) == len(arrays) and node.output.size <= limits.MAX_RANK:
            (self._sketches[node.output],) = reference.evaluate(node.operator, known)

    def _shaped(self, operator: str, inputs: Sequence[Value], result: Item) -> Value:
        """The result of an operator that was given a shape with counts in it."""
        assert isinstance(result, Value)
        graph, sizes = self._graph, self._sketches[inputs[-1]].ravel().tolist()
        offset = result.rank - len(sizes)
        trims = {Trim(offset + at, self._marks[size][0]) for at, size in enumerate(sizes) if size in self._marks}
        x = inputs[0] if len(inputs) > 1 else result
        change = op.Reshape(result.shape) if operator == "Reshape" else op.Broadcast(result.shape)
        # Appended as it is: were it folded, the nodes after it would be too, unchecked.
        node = Node(change, (x,), (replace(result, data=None),), graph.nodes[-1].sources)
        graph.nodes.append(node)
        if x in graph.trims:
            trims.add(self._trim_after(node, shortens=False))
        elif len(inputs) > 1 and any(operator == "Reshape" or not _others_fit(node, {}, each.axis) for each in trims):
            raise UnsupportedModelError(MIXES_ROWS)
        if len(trims) > 1:
            raise UnsupportedModelError(MIXES_ROWS)
        graph.trims.update((node.output, trim) for trim in trims)
        return node.output


def _axis_after(node: Node, position: int, axis: int) -> int | None:
    """Where the rows along `axis` of one input are in the outputs. None when they are not kept apart."""
    x, y = node.inputs[position], node.outputs[0]
    match node.operator:
        case op.Elementwise() | op.Broadcast():
            moved = axis + y.rank - x.rank
            return moved if y.shape[moved] == x.shape[axis] else None
        case op.Reshape():
            outer = math.prod(x.shape[:axis])
            fits = [at for at, size in enumerate(y.shape) if size == x.shape[axis] and math.prod(y.shape[:at]) == outer]
            return fits[0] if len(fits) == 1 else None
        case op.Transpose(permutation):
            return permutation.index(axis)
        case op.Slice(starts, steps):
            return axis if (starts[axis], steps[axis]) == (0, 1) else None
        case op.Pad(before, after):
            return None if before[axis] or after[axis] else axis
        case op.Gather(along) if position == 1:
            return along + axis
        case op.Gather(along) if axis != along:
            return axis if axis < along else axis + y.rank - x.rank
        case op.GatherElements(along) if position == 1 or axis != along:
            return axis
        case op.Concat() | op.ArgReduce() | op.TopK() | op.Softmax() | op.Cumulative() | op.Scatter() as operator:
            return None if axis == operator.axis else axis
        case op.Reduce() | op.Normalize() | op.Resample() as operator:
            return None if axis in operator.axes else axis
        case op.MatMul() if axis != x.rank - 1 - position:
            return axis + y.rank - x.rank
        case op.Conv() | op.ConvTranspose() | op.Pool() if (position, axis) == (0, 0):
            return 0
        case op.RoiAlign() if position > 0 and axis == 0:
            return 0
    return None


def _others_fit(node: Node, trims: dict[int, Trim], axis: int) -> bool:
    """Whether the inputs without a count are the same for every row."""
    others = [value for position, value in enumerate(node.inputs) if position not in trims]
    from_end = axis - node.outputs[0].rank
    if isinstance(node.operator, op.Concat | op.Scatter):
        return not others
    if isinstance(node.operator, op.Elementwise | op.Broadcast) or (
        isinstance(node.operator, op.MatMul) and from_end < -2
    ):
        return all(value.rank < -from_end or value.shape[from_end] == 1 for value in others)
    return not isinstance(node.operator, op.GatherElements) or 1 in trims
