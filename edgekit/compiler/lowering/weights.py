"""The second operand of a product: its quantisation, and how constant weights are laid out for a kernel."""

from dataclasses import replace

import numpy as np

from edgekit.compiler.context import Context
from edgekit.compiler.epilogue import Outlet
from edgekit.compiler.tensors import Dequantization, Tensor, round_up, uniform
from edgekit.ir import Array, Value
from edgekit.ir import operators as op


def read_weights(context: Context, value: Value, output_axis: int) -> tuple[Tensor, Array | None]:
    """The weights, and for those quantised by output channel, which stay in 8 bits, each channel's scale."""
    node = context.graph.producers.get(value)
    if node and isinstance(node.operator, op.Dequantize) and value.is_float and value not in context.stored:
        steps, scale, zero_point = node.inputs
        zero = uniform(zero_point.data)
        constant = steps.data is not None and steps.shape == value.shape and steps.dtype.itemsize <= 2
        if constant and scale.data is not None and zero is not None:
            scales = np.moveaxis(scale.data.reshape((1,) * (value.rank - scale.rank) + scale.shape), output_axis, 0)
            if scales.size == len(scales) > 1:
                context.draft.nodes.append(node)
                tensor = replace(context.read(steps), dequantization=Dequantization(int(zero), 1.0, integer=False))
                return tensor, scales.reshape(-1).astype(np.float32)
    return context.read_weights(value), None


def factor_out_scales(
    x: Tensor, weights: Tensor, outlet: Outlet, integer: bool = False
) -> tuple[Tensor, Tensor, Outlet]:
    """Multiplies whole steps, which is exact, and scales their sum once. `integer` keeps the steps in int32."""
    factor, unscaled = 1.0, []
    for tensor in (x, weights):
        if affine := tensor.dequantization:
            factor *= affine.scale
            tensor = replace(tensor, dequantization=Dequantization(affine.zero_point, 1.0, affine.integer or integer))
        unscaled.append(tensor)
    return (
        unscaled[0],
        unscaled[1],
        outlet if factor == 1 else outlet.scaled(Tensor.constant(np.array(factor, np.float32))),
    )


def zero_of(tensor: Tensor) -> int:
    """The stored value that reads as zero."""
    return tensor.dequantization.zero_point if tensor.dequantization else 0


def padded_contents(weights: Tensor, *multiples: int) -> Array:
    """Constant weights with their last axes extended, by zeros, to these multiples."""
    data = weights.contents()
    ends = [round_up(size, step) - size for size, step in zip(data.shape[-len(multiples) :], multiples, strict=True)]
    widths = [(0, 0)] * (data.ndim - len(ends)) + [(0, end) for end in ends]
    return np.pad(data, widths, constant_values=zero_of(weights)) if any(ends) else data


def store(context: Context, data: Array, like: Tensor) -> Tensor:
    """In an image, a row for each run along the last axis, where the target prefers that and it fits."""
    row = data.shape[-1]
    image = context.target.images and context.placer.fits_image(data.dtype, row, data.size // max(row, 1))
    return replace(Tensor.constant(np.ascontiguousarray(data), row if image else 0), dequantization=like.dequantization)


def pack_panels(context: Context, weights: Tensor, batch_rank: int, depth_step: int, columns: int) -> Tensor:
    """From (batch axes, taps, depth, columns) to the panels of `common/tile.cl`, each that many columns wide."""
    data = padded_contents(weights, depth_step, columns)
    blocks = data.shape[-1] // columns
    panels = np.moveaxis(data.reshape(*data.shape[:-1], blocks, columns), -2, batch_rank)
    return store(context, panels.reshape(*panels.shape[: batch_rank + 1], -1), weights)
