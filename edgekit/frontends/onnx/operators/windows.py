"""Convolution and pooling."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import OnnxBuilder, in_float32
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.ir.operators.base import require

Sizes = Sequence[int]


def halves(pads: Sizes) -> recipes.Pads:
    return pads[: len(pads) // 2], pads[len(pads) // 2 :]


def window_of(weights: Value, kernel_shape: Sizes) -> Sizes:
    fits = not kernel_shape or tuple(kernel_shape) == weights.shape[2:]
    require(fits, f"its kernel shape {list(kernel_shape)} contradicts its weights of {weights}")
    return weights.shape[2:]


def _geometry(
    x: Value, window: Sizes, *, auto_pad: str = "NOTSET", pads: Sizes = (), strides: Sizes = (), dilations: Sizes = ()
) -> dict[str, Any]:
    """The attributes that all windows share, as the recipes take them."""
    require(auto_pad in ("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"{auto_pad!r} is not a way of padding")
    sides = halves(() if auto_pad == "VALID" else pads)
    if auto_pad.startswith("SAME"):
        sides = recipes.same_pads(x.shape[2:], window, strides, dilations, odd_after=auto_pad == "SAME_UPPER")
    return {"strides": strides, "dilations": dilations, "pads": sides}


@converts("Conv")
def conv(
    graph: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sizes = (),
    **window: Any,
) -> Value:
    return recipes.conv(
        graph, x, weights, bias, groups=group, **_geometry(x, window_of(weights, kernel_shape), **window)
    )


@converts("ConvTranspose")
def conv_transpose(
    graph: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sizes = (),
    auto_pad: str = "NOTSET",
    pads: Sizes = (),
    strides: Sizes = (),
    dilations: Sizes = (),
    output_padding: Sizes = (),
    output_shape: Sizes = (),
) -> Value:
    axes, window = x.rank - 2, window_of(weights, kernel_shape)
    strides, dilations, extra = strides or [1] * axes, dilations or [1] * axes, output_padding or [0] * axes
    before, after = halves(pads if pads and auto_pad != "VALID" else [0] * 2 * axes)
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-axes:] or [size * stride for size, stride in zip(x.shape[2:], strides, strict=True)]
        rows = zip(x.shape[2:], strides, window, dilations, extra, wanted, strict=True)
        totals = [
            (size - 1) * stride + (taps - 1) * dilation + 1 + more - extent
            for size, stride, taps, dilation, more, extent in rows
        ]
        if not output_shape:  # as ONNX Runtime and ONNX's shape inference: SAME never extends the result
            totals = [max(total, 0) for total in totals]
        before = [max((total + (auto_pad != "SAME_UPPER")) // 2, 0) for total in totals]
        after = [total - start for total, start in zip(totals, before, strict=True)]
    after = [end - more for end, more in zip(after, extra, strict=True)]
    return recipes.conv_transpose(
        graph, x, weights, bias, strides=strides, dilations=dilations, pads=(before, after), groups=group
    )


def pool(
    graph: OnnxBuilder,
    x: Value,
    *,
    kind: Literal["max", "average", "argmax"],
    kernel_shape: Sizes,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **window: Any,
) -> Value:
    geometry = _geometry(x, kernel_shape, **window)
    return recipes.pool(
        graph, kind, x, kernel_shape, ceil_mode=bool(ceil_mode), count_pads=bool(count_include_pad), **geometry
    )


@converts("AveragePool")
def average_pool(graph: OnnxBuilder, x: Value, *, kernel_shape: Sizes, **window: Any) -> Value:
    if window.get("ceil_mode") and window.get("count_include_pad") and max(window.get("dilations", [1])) > 1:
        raise UnsupportedModelError(
            "with dilations, ceil mode and counted pads, ONNX and ONNX Runtime divide by different counts"
        )
    return pool(graph, x, kind="average", kernel_shape=kernel_shape, **window)


@converts("MaxPool")
def max_pool(
    graph: OnnxBuilder, x: Value, *, kernel_shape: Sizes, storage_order: int = 0, output_count: int, **window: Any
) -> list[Value]:
    y = pool(graph, x, kind="max", kernel_shape=kernel_shape, **window)
    if output_count == 1:
        return [y]
    places, area = pool(graph, x, kind="argmax", kernel_shape=kernel_shape, **window), math.prod(x.shape[2:])
    if storage_order:
        by_column = graph.reshape(graph.positions(area), x.shape[:1:-1])
        places = graph.gather(graph.reshape(graph.transpose(by_column, range(x.rank - 2)[::-1]), [-1]), places, 0)
    planes = graph.reshape(graph.positions(math.prod(x.shape[:2])), (*x.shape[:2], *[1] * (x.rank - 2)))
    return [y, graph.add(places, graph.multiply(planes, area))]


@converts("LpPool")
@in_float32
def lp_pool(
    graph: OnnxBuilder, x: Value, *, kernel_shape: Sizes, p: int = 2, ceil_mode: int = 0, **window: Any
) -> Value:
    if ceil_mode:
        raise UnsupportedModelError("its ceil mode is not supported")
    powers = graph.binary("power", graph.unary("abs", x), p)
    means = pool(graph, powers, kind="average", kernel_shape=kernel_shape, count_include_pad=1, **window)
    return graph.binary("power", graph.multiply(means, math.prod(kernel_shape)), 1 / p)


@converts("GlobalAveragePool", kind="mean")
@converts("GlobalMaxPool", kind="maximum")
def global_pool(graph: OnnxBuilder, x: Value, *, kind: str) -> Value:
    return graph.reduce(kind, x, range(2, x.rank))


@converts("GlobalLpPool")
@in_float32
def global_lp_pool(graph: OnnxBuilder, x: Value, *, p: int = 2) -> Value:
    return graph.binary("power", global_pool(graph, graph.binary("power", graph.unary("abs", x), p), kind="sum"), 1 / p)


@converts("MaxUnpool")
def max_unpool(
    graph: OnnxBuilder,
    x: Value,
    indices: Value,
    output_shape: list[int] | None = None,
    *,
    kernel_shape: Sizes,
    pads: Sizes = (),
    strides: Sizes = (),
) -> Value:
    axes = x.rank - 2
    rows = zip(x.shape[2:], strides or [1] * axes, kernel_shape, *halves(pads or [0] * 2 * axes), strict=True)
    extents = [(size - 1) * stride + window - before - after for size, stride, window, before, after in rows]
    shape = output_shape or [*x.shape[:2], *extents]
    flat = (graph.zeros([math.prod(shape)], x.dtype), graph.reshape(indices, [-1]), graph.reshape(x, [-1]))
    recipes.check_indices(graph, indices, flat[0], 0, negative=False)
    return graph.reshape(graph.apply(op.Scatter(0), *flat), shape)


@converts("Col2Im")
def column_to_image(
    graph: OnnxBuilder,
    x: Value,
    image_shape: list[int],
    block_shape: list[int],
    *,
    pads: Sizes = (),
    strides: Sizes = (),
    dilations: Sizes = (),
) -> Value:
    """A transposed convolution whose k-th filter is 1 at the k-th place of the block."""
    axes, taps = len(image_shape), math.prod(block_shape)
    strides, dilations = strides or [1] * axes, dilations or [1] * axes
    before, after = halves(pads or [0] * 2 * axes)
    rows = zip(image_shape, before, after, block_shape, dilations, strict=True)
    rooms = [size + start + end - (block - 1) * dilation - 1 for size, start, end, block, dilation in rows]
    blocks, unused = zip(*map(divmod, rooms, strides), strict=True)
    columns = graph.reshape(x, (x.shape[0] * x.shape[1] // taps, taps, *(count + 1 for count in blocks)))
    identity = graph.cast(graph.equal(graph.positions(taps, trailing_axes=1), graph.positions(taps)), x.dtype)
    filters = graph.reshape(identity, (taps, 1, *block_shape))
    y = conv_transpose(graph, columns, filters, pads=pads, strides=strides, dilations=dilations, output_padding=unused)
    return graph.reshape(y, (x.shape[0], x.shape[1] // taps, *image_shape))
