"""The local scale of each element: the size of the numbers that it is one of. Tolerances are shares of it.

A sum of products sets the scale of its results, and the scale then travels with each element, through reshaping,
joining, gathering and masking. So a mask or a box coordinate lends nothing to the score beside it. The scale of an
exact element, such as a class or a flag, is 0.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edgekit.ir import Array, Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.ir.graph import kind
from edgekit.reference import evaluate
from edgekit.reference.interpreter import contents
from edgekit.verification import analysis
from edgekit.verification.distances import largest, magnitude, peers

PROBE = 0.25  # the share of its scale by which an operand moves, to show the scale of the result
DEAD = 1e-9  # trained networks have channels whose weights have decayed to 1e-40, which engines flush or not


class Scales:
    """Of one run's values, each computed when it is first asked for."""

    def __init__(
        self, graph: Graph, values: Mapping[Value, Array], exact: set[Value], probability_floor: float
    ) -> None:
        self._graph, self._values, self._exact, self._probability_floor = graph, values, exact, probability_floor
        self._scales: dict[Value, Array] = {}

    @np.errstate(all="ignore")
    def of(self, value: Value) -> Array:
        for node in analysis.segment(self._graph, [value], self._is_settled):
            first = node.outputs[0]
            self._scales[first] = np.broadcast_to(self._carried(node, self._values[first]), first.shape)
        return self._settled(value)

    def _is_settled(self, value: Value) -> bool:
        """Whether its scale needs none of its operands'."""
        node = self._graph.producers.get(value)
        return node is None or value in self._scales or value in self._exact or not _carries_scale(node)

    def _settled(self, value: Value) -> Array:
        if value not in self._scales:
            array, node = contents(value, self._values), self._graph.producers.get(value)
            if value in self._exact or (node is None and not value.is_float):
                scale: Array = np.zeros((), np.float32)
            elif node is None:
                scale = magnitude(array)
            elif analysis.is_probability(node):
                scale = np.array(max(largest(array), self._probability_floor), np.float32)
            else:
                scale = own_scale(node, array, self._values)
            self._scales[value] = np.broadcast_to(scale, value.shape)
        return self._scales[value]

    def _carried(self, node: Node, result: Array) -> Array:
        operator, arrays = node.operator, [contents(each, self._values) for each in node.inputs]
        scales = [self._settled(each) for each in node.inputs]
        if isinstance(operator, op.TopK):
            return np.take_along_axis(scales[0], self._values[node.outputs[1]], operator.axis)
        if isinstance(operator, analysis.MOVING):
            moved = evaluate(operator, _as_data(node, scales, arrays))[0]
            combines = isinstance(operator, op.Scatter) and operator.combine != "replace"
            return _bounded(moved, result) if combines else moved
        if isinstance(operator, op.Softmax):  # its logarithm, whose unit is 1 however sure the best class is
            return np.asarray(np.fmax(_bounded(scales[0], result), 1))
        if not isinstance(operator, op.Elementwise):
            loses = kind(node) in ("max", "maximum") and arrays[0] <= -0.9 * scales[0]  # as a mask does
            return _bounded(evaluate(operator, [np.where(loses, 0, scales[0]), *arrays[1:]])[0], result)
        if isinstance(operator, op.Cast):
            return scales[0]
        if isinstance(operator, op.Quantize):
            return magnitude(scales[0] / arrays[1])
        if isinstance(operator, op.Dequantize):
            return np.asarray(np.fmax(magnitude(scales[0] * arrays[1]), magnitude(result)))
        if kind(node) == "multiply":
            return magnitude(np.fmax(scales[0] * magnitude(arrays[1]), scales[1] * magnitude(arrays[0])))
        return _bounded(_response(node, arrays, scales) if node.output.is_float else _widest(scales), result)


def own_scale(node: Node, result: Array, values: Mapping[Value, Array]) -> Array:
    """The scale that a node gives its result, whatever its operands' scales. It broadcasts against the result."""
    if not isinstance(node.operator, analysis.LINEAR):
        return peers(result)
    sizes = magnitude(result)
    with np.errstate(all="ignore"):
        gains = _gains(node, [contents(each, values) for each in node.inputs])
        top = sizes.max(initial=0)
        return np.asarray(np.clip(magnitude(gains * magnitude(sizes / gains).max(initial=0)), DEAD * top, top))


def _gains(node: Node, operands: Sequence[Array]) -> Array:
    """How large a product's results can be, one against another: the norm of their weights, times that of their row."""
    x, weights = (magnitude(each) for each in operands)
    if isinstance(node.operator, op.MatMul):
        rows, columns = _norms(x, (-1,)), _norms(weights, (-2,))
        return np.asarray((rows if node.inputs[0].data is not None else peers(rows)) * columns)
    if isinstance(node.operator, op.ConvTranspose):
        weights = np.concatenate(np.split(weights, node.operator.groups), axis=1).swapaxes(0, 1)
    others = tuple(range(1, x.ndim))
    return np.asarray(peers(_norms(x, others)) * _norms(weights, others).swapaxes(0, 1))


def _norms(sizes: Array, axes: tuple[int, ...]) -> Array:
    """Up to a common factor, which keeps their squares finite."""
    return np.asarray(np.sqrt(np.square(sizes / (sizes.max(initial=0) or 1)).sum(axes, keepdims=True)))


def _carries_scale(node: Node) -> bool:
    if isinstance(node.operator, op.Softmax):
        return node.operator.log
    if isinstance(node.operator, op.Pool | op.Reduce | op.Cumulative):
        return kind(node) in ("sum", "mean", "average", "max", "maximum")
    carrying = (*analysis.MOVING, op.Elementwise, op.TopK, op.Resample)
    return isinstance(node.operator, carrying) and not analysis.is_probability(node)


def _as_data(node: Node, scales: Sequence[Array], arrays: Sequence[Array]) -> list[Array]:
    """The scales in place of the data. The condition or the indices stay."""
    steering = 0 if isinstance(node.operator, op.Select) else 1
    if isinstance(node.operator, op.View | op.Concat | op.Pad):
        return list(scales)
    return [*scales[:steering], arrays[steering], *scales[steering + 1 :]]


def _widest(scales: Iterable[Array]) -> Array:
    return np.asarray(np.maximum.reduce(np.broadcast_arrays(*scales)))


def _response(node: Node, arrays: Sequence[Array], scales: Sequence[Array]) -> Array:
    """How far the result moves with its operands, as if each had moved by its whole scale."""
    arrays = [each.astype(np.float32, copy=False) for each in arrays]
    steady, moves = evaluate(node.operator, arrays)[0], [np.zeros((), np.float32)]
    for index, value in enumerate(node.inputs):
        for step in (PROBE, -PROBE) if value.data is None else ():
            moved = np.asarray(arrays[index] + step * scales[index], np.float32)
            moves.append(magnitude(evaluate(node.operator, [*arrays[:index], moved, *arrays[index + 1 :]])[0] - steady))
    return _widest(moves) / PROBE


def _bounded(scale: Array, result: Array) -> Array:
    """No less than the element itself, and no more than the largest: terms that cancel lend nothing."""
    sizes = magnitude(result)
    return np.asarray(np.fmax(np.fmin(magnitude(scale), sizes.max(initial=0)), sizes))
