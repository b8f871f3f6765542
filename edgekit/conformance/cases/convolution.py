"""Convolutions of every kind, with the epilogues and quantised forms that networks give them."""

from collections.abc import Sequence

from edgekit.conformance.case import Sample, case
from edgekit.ir import Shape, Value
from edgekit.ir import operators as op
from edgekit.numerics import conv_sizes


def draw_window(sample: Sample, extents: Sequence[int], window: Shape, strides: Shape, dilations: Shape) -> list[Shape]:
    """Strides, dilations and pads. Each axis is padded as "same" or, where that leaves an output, as "valid"."""
    pads = []
    for axis in zip(extents, window, strides, dilations, strict=True):
        sizes = conv_sizes(*axis, sample.random.choice(["same", "same", "valid"])) or conv_sizes(*axis)
        assert sizes
        pads.append(sizes[1:])
    return [strides, dilations, *zip(*pads, strict=True)]


def convolve(sample: Sample, x: Value, weights: Value, stride: int = 1, dilation: int = 1) -> Value:
    axes = x.rank - 2
    strides, dilations, before, after = draw_window(
        sample, x.shape[2:], weights.shape[2:], (stride,) * axes, (dilation,) * axes
    )
    return sample.apply(op.Conv(strides, dilations, before, after, x.shape[1] // weights.shape[1]), x, weights)


def image(sample: Sample, channels: int, batch: int = 1) -> Shape:
    return batch, channels, 4 + sample.size(6, 16), 4 + sample.edge(4, 6, 7, 8)


def biased(sample: Sample, y: Value) -> Value:
    return sample.add(y, sample.weights(y.shape[1], *[1] * (y.rank - 2)))


@case()
def pointwise(sample: Sample) -> None:
    x = sample.computed(*image(sample, sample.edge(4, 8, 16), batch=2))
    y = biased(sample, convolve(sample, x, sample.weights(16 + sample.edge(8, 16), x.shape[1], 1, 1)))
    sample.add(sample.clip(y, 0, 6), sample.tensor(*y.shape))


@case()
def on_one_pixel(sample: Sample) -> None:
    x = sample.computed(1, 60 + sample.size(40, 200), 1, 1)
    sample.unary("sigmoid", biased(sample, convolve(sample, x, sample.weights(sample.edge(8), x.shape[1], 1, 1))))


@case()
def three_by_three(sample: Sample) -> None:
    """Wide enough for Winograd's algorithm and for split sums, and no larger: it runs in many variants."""
    x = sample.computed(2, 13 + sample.size(4, 7), 3 + sample.size(3, 4), 3 + sample.size(4, 7))
    y = convolve(sample, x, sample.weights(7 + sample.size(4, 7), x.shape[1], 3, 3))
    sample.maximum(biased(sample, y), 0)


@case(3, more=[1, 2, 4])
def stem(sample: Sample, channels: int) -> None:
    size = sample.random.choice([3, 5, 7])
    x = sample.tensor(*image(sample, channels))
    sample.unary("hard_swish", convolve(sample, x, sample.weights(sample.edge(8), channels, size, size), stride=2))


@case(1, 2, 3)
def any_window(sample: Sample, axes: int) -> Value:
    """Uneven windows, strides, dilations and pads, some wider than the window."""
    window, strides, dilations = (tuple(sample.size(2, 4, least=1) for _ in range(axes)) for _ in range(3))
    before, after = (tuple(sample.random.uniform_int(0, 3) for _ in range(axes)) for _ in range(2))
    extents = [
        step * (size - 1) + sample.size(12 // axes, 24 // axes) for size, step in zip(window, dilations, strict=True)
    ]
    x = sample.computed(2, sample.edge(4), *extents)
    return sample.apply(
        op.Conv(strides, dilations, before, after), x, sample.weights(sample.edge(4), x.shape[1], *window)
    )


@case((3, 1, 1), (3, 2, 1), (5, 1, 2), more=[(5, 1, 1), (5, 2, 1), (7, 1, 1), (1, 1, 1), (2, 3, 1), (9, 2, 2)])
def depthwise(sample: Sample, size: int, stride: int, dilation: int) -> None:
    x = sample.computed(*image(sample, sample.edge(4, 8), batch=stride))
    sample.clip(biased(sample, convolve(sample, x, sample.weights(x.shape[1], 1, size, size), stride, dilation)), -1, 6)


@case(1, more=[3])
def depthwise_on_other_axes(sample: Sample, axes: int) -> None:
    x = sample.computed(2, sample.edge(4), *[sample.size(15 // axes, 30 // axes, least=3) for _ in range(axes)])
    convolve(sample, x, sample.weights(x.shape[1], 1, *[3] * axes))


@case((1, 2), (3, 5), (8, 8), more=[(2, 1), (4, 4), (3, 16), (16, 3)])
def grouped(sample: Sample, inputs: int, outputs: int) -> None:
    """So many channels in each group."""
    groups = sample.size(3, 5)
    x = sample.computed(*image(sample, groups * inputs))
    biased(sample, convolve(sample, x, sample.weights(groups * outputs, inputs, 3, 2)))


@case("dense", more=["depthwise"])
def weights_as_input(sample: Sample, kind: str) -> Value:
    x = sample.tensor(*image(sample, sample.edge(4)))
    return convolve(sample, x, sample.tensor(x.shape[1], 1 if kind == "depthwise" else x.shape[1], 2, 3))


@case()
def on_views(sample: Sample) -> Value:
    """Reads a part of a packed tensor's channels, and writes straight into a channels-last output."""
    x = sample.slice(sample.packed(*image(sample, 19)), {1: slice(sample.random.choice([3, 8]), 16), 2: slice(1, None)})
    return sample.transpose(convolve(sample, x, sample.weights(sample.edge(4), x.shape[1], 1, 1)), (0, 2, 3, 1))


@case(8, 5)
def into_a_concat(sample: Sample, channels: int) -> None:
    x = sample.computed(*image(sample, 6))
    parts = [sample.unary("sigmoid", convolve(sample, x, sample.weights(channels, 6, 1, 1))) for _ in range(2)]
    convolve(sample, sample.concat(parts, 1), sample.weights(3, 2 * channels, 1, 1))


@case(("uint8", 1, "dense"), ("int8", 3, "dense"), ("int8", 3, "depthwise"), more=[("uint8", 3, "depthwise")])
def quantized(sample: Sample, dtype: str, size: int, kind: str) -> None:
    """As TFLite writes it: one scale and any zero point for uint8 weights, a scale for each channel for int8 ones."""
    channels = sample.edge(4, 8)
    x = sample.dequantized(sample.tensor(*image(sample, channels), dtype=dtype))
    steps = sample.weights(channels, 1 if kind == "depthwise" else channels, size, size, dtype=dtype)
    scales = sample.random.fill((channels, 1, 1, 1), "float32", 0.005, 0.01)
    weights = sample.dequantized(steps, scales, 0) if dtype == "int8" else sample.dequantized(steps, 0.01)
    sample.quantized(sample.minimum(biased(sample, convolve(sample, x, weights)), 20), 0.25, dtype)


@case()
def eight_bit_weights(sample: Sample) -> None:
    x = sample.computed(*image(sample, sample.edge(8)))
    steps = sample.weights(sample.edge(8), x.shape[1], 3, 3, dtype="int8")
    convolve(sample, x, sample.dequantized(steps, sample.random.fill((steps.shape[0], 1, 1, 1), "float32", 0.01, 0.02)))


@case("constant", more=["input"], exact=True)
def integer(sample: Sample, weights: str) -> Value:
    """Its sums pass 2**24, where float would round."""
    x = sample.dequantized(sample.given(sample.random.fill((1, 70, 4, 5), "uint8", 200)), 1, 3)
    steps = sample.random.fill((5, 70, 3, 3), "uint8", 200)
    return convolve(
        sample, x, sample.dequantized(sample.given(steps) if weights == "input" else sample.constant(steps), 1, 7)
    )


@case()
def upsampling(sample: Sample) -> None:
    x = sample.computed(*image(sample, sample.edge(4, 8)))
    weights = sample.weights(x.shape[1], sample.edge(4, 8), 2, 2)
    sample.maximum(biased(sample, sample.apply(op.ConvTranspose((2, 2), (1, 1), (0, 0), (0, 0)), x, weights)), 0)


@case((2, 1, "constant"), (1, 3, "input"), more=[(3, 2, "constant"), (2, 4, "constant"), (2, 1, "input")])
def transposed(sample: Sample, axes: int, groups: int, weights: str) -> None:
    """Pads crop the result, and negative ones extend it."""
    window, strides, dilations = (tuple(sample.size(3, 4, least=1) for _ in range(axes)) for _ in range(3))
    before, after = (tuple(sample.random.uniform_int(-1, 1) for _ in range(axes)) for _ in range(2))
    x = sample.computed(2, groups * sample.size(4, 9), *[sample.size(5, 7, least=4) for _ in range(axes)])
    filters = (sample.tensor if weights == "input" else sample.weights)(x.shape[1], sample.size(4, 9), *window)
    sample.apply(op.ConvTranspose(strides, dilations, before, after, groups), x, filters)


@case()
def empty(sample: Sample) -> list[Value]:
    """No batch, and no channel to sum over."""
    operator = op.Conv((1, 1), (1, 1), (0, 0), (0, 0))
    shapes = [(0, 3, 4, 4), (1, 0, 4, 4)]
    return [sample.apply(operator, sample.tensor(*shape), sample.weights(2, shape[1], 1, 1)) for shape in shapes]
