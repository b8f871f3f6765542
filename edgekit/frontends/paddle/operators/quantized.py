"""The operators of PaddleSlim's quantised models.

Paddle's scale is the largest magnitude, not the size of a step, and it holds whole steps in float tensors. Dequantising
looks for the integers behind those, so that the device stores 8 bits.
"""

import math

import numpy as np

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.paddle.table import Floats, Ints, Values, converts
from edgekit.ir import Builder, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.base import require
from edgekit.ir.values import FLOAT32

EVEN, AWAY = range(2)
"""The values of `round_type`. Only the first reaches the lowest integer of its type."""
SMALLEST_SCALE = 1e-30  # a pruned channel has a scale of 0


def _largest_step(bit_length: int) -> int:
    if not 2 <= bit_length <= 16:
        raise UnsupportedModelError(f"it quantises to {bit_length} bits")
    return (1 << bit_length - 1) - 1


def _quantize(graph: Builder, x: Value, scale: Value, axis: int, largest: int, round_type: int) -> Value:
    zero = graph.constant(0, np.int8 if largest <= np.iinfo(np.int8).max else np.int16)
    step_size = graph.divide(graph.maximum(graph.cast(scale, FLOAT32), SMALLEST_SCALE), largest)
    steps = recipes.quantize(graph, x, step_size, zero, axis, rounding="even" if round_type == EVEN else "away")
    if largest < np.iinfo(zero.dtype).max:
        steps = graph.minimum(steps, largest)
    lowest = -largest - (round_type == EVEN)
    return graph.cast(graph.maximum(steps, lowest) if lowest > np.iinfo(zero.dtype).min else steps, FLOAT32)


def _integers(graph: Builder, x: Value) -> Value:
    """The integer tensor behind a float one, where there is one."""
    if x.data is not None:
        fits = np.array_equal(x.data, x.data.clip(-128, 127).round())
        return graph.constant(x.data, np.int8) if fits else x
    producer = next((node for node in reversed(graph.nodes) if x in node.outputs), None)
    if producer and isinstance(producer.operator, op.Cast) and producer.inputs[0].dtype.kind == "i":
        return producer.inputs[0]
    return x


def _dequantize(graph: Builder, x: Value, scale: Value, axis: int, largest: float) -> Value:
    steps, step_size = _integers(graph, x), graph.divide(graph.cast(scale, FLOAT32), largest)
    if steps.is_float:
        return recipes.scale_and_shift(graph, steps, step_size, None, axis)
    return recipes.dequantize(graph, steps, step_size, None, axis)


@converts("quantize_linear", inverse=False)
@converts("dequantize_linear", inverse=True)
def linear(
    graph: Builder,
    x: Value,
    scale: Value,
    zero_point: Floats,
    in_accum: Value | None = None,
    in_state: Value | None = None,
    *,
    inverse: bool,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmin: int | None = None,
    qmax: int | None = None,
    round_type: int = EVEN,
    is_test: bool = True,
    only_observer: bool = False,
) -> Value:
    if only_observer:
        return x
    largest = _largest_step(bit_length)
    if any(zero_point) or qmax not in (None, largest) or qmin not in (None, -largest - 1, -largest):
        raise UnsupportedModelError("only symmetric quantisation to integers is supported")
    if inverse:
        return _dequantize(graph, x, scale, quant_axis, largest)
    require(is_test, "it is in training mode: call eval() on the model before exporting it")
    return _quantize(graph, x, scale, quant_axis, largest, round_type)


@converts("fake_quantize_moving_average_abs_max", "fake_quantize_range_abs_max", restores=False)
@converts("fake_quantize_dequantize_moving_average_abs_max", restores=True)
def at_recorded_scale(
    graph: Builder,
    x: Value,
    in_scale: Value,
    in_accum: Value | None = None,
    in_state: Value | None = None,
    *,
    restores: bool,
    iter: Value | None = None,
    bit_length: int = 8,
    round_type: int = AWAY,
    is_test: bool = False,
) -> Value:
    require(is_test, "it is in training mode: call eval() on the model before exporting it")
    largest = _largest_step(bit_length)
    steps = _quantize(graph, x, in_scale, 0, largest, round_type)
    return _dequantize(graph, steps, in_scale, 0, largest) if restores else steps


@converts("fake_quantize_dequantize_abs_max", per_channel=False)
@converts("fake_channel_wise_quantize_dequantize_abs_max", per_channel=True)
def at_own_scale(
    graph: Builder, x: Value, *, per_channel: bool, quant_axis: int = 0, bit_length: int = 8, round_type: int = AWAY
) -> Value:
    others = [axis for axis in range(x.rank) if not per_channel or axis != quant_axis]
    scale, largest = graph.reduce("maximum", graph.unary("abs", x), others), _largest_step(bit_length)
    return _dequantize(graph, _quantize(graph, x, scale, quant_axis, largest, round_type), scale, quant_axis, largest)


@converts("moving_average_abs_max_scale")
def observe(graph: Builder, x: Value, in_accum: Value | None = None, in_state: Value | None = None) -> Value:
    return x


@converts("fake_dequantize_max_abs")
def dequantize_sums(graph: Builder, x: Value, scale: Value, *, max_range: float) -> Value:
    return _dequantize(graph, x, scale, 0, max_range)


@converts("fake_channel_wise_dequantize_max_abs")
def dequantize_channels(
    graph: Builder, x: Value, scales: Values, *, quant_bits: Ints, quant_axis: int = 0, x_num_col_dims: int = 1
) -> Value:
    """With two scales, x is a layer's result: the first is for its weights' channels, the second for its input."""
    largest = math.prod(map(_largest_step, quant_bits[: len(scales)]))
    if len(scales) == 1:
        return _dequantize(graph, x, scales[0], quant_axis, largest)
    return _dequantize(graph, x, graph.multiply(*scales), x_num_col_dims, largest)
