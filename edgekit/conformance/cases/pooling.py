"""Pooling and resampling."""

from typing import Any

import numpy as np

from edgekit.conformance.case import Sample, case, every
from edgekit.conformance.cases.convolution import draw_window, image
from edgekit.ir import Value
from edgekit.ir import operators as op


@case("max", "average")
def packed(sample: Sample, kind: Any) -> None:
    x = sample.computed(*image(sample, sample.edge(4, 8), batch=2))
    window = (sample.size(3, 5), sample.size(3, 5))
    strides, dilations, before, after = draw_window(sample, x.shape[2:], window, (2, 2), (1, 1))
    sample.add(sample.apply(op.Pool(strides, dilations, before, after, kind, window, (0, 0)), x), 1)


@case(
    ("max", 2, "float32"),
    ("max", 1, "int8"),
    ("argmax", 2, "float32"),
    ("average", 3, "float32"),
    ("average_with_pads", 2, "float16"),
    more=every(("max", "argmax"), (1, 3), ("float16", "uint8", "int32")) + every(("average",), (1, 2), ("float32",)),
)
def any_window(sample: Sample, name: str, axes: int, dtype: str) -> Value:
    """With dilations and an overhang, and a first window that lies wholly in the padding."""
    window, strides, dilations = (tuple(sample.size(2, 3, least=1) for _ in range(axes)) for _ in range(3))
    before = tuple(step * (size - 1) + 1 for size, step in zip(window, dilations, strict=True))
    after, overhang = (tuple(sample.random.uniform_int(0, 1) for _ in range(axes)) for _ in range(2))
    kind: Any = name.removesuffix("_with_pads")
    shape = (2, sample.edge(4), *[sample.size(12 // axes, 24 // axes, least=3) for _ in range(axes)])
    x = (sample.tensor if kind == "average" else sample.with_edges)(*shape, dtype=dtype)
    return sample.apply(op.Pool(strides, dilations, before, after, kind, window, overhang, kind != name), x)


@case(exact=True)
def means_of_whole_numbers(sample: Sample) -> list[Value]:
    """A mean that is whole must not fall short of it."""
    x = sample.given(np.broadcast_to(np.arange(1, 100).reshape(1, -1, 1), (1, 99, 97)), np.float32)
    pools = [sample.apply(op.Pool((9,), (1,), (40,), (40,), "average", (size,), (0,)), x) for size in (41, 94)]
    return [*pools, sample.reduce("mean", x, [2])]


def table(sample: Sample, extent: int, taps: int) -> list[Value]:
    shape = (sample.size(2 * extent, 3 * extent), taps)
    weights = (
        np.ones(shape) if taps == 1 else sample.data(shape) * sample.random.fill(shape, np.int8, 0, 3).astype(bool)
    )
    return [sample.constant(sample.random.fill(shape, np.int32, 0, extent - 1)), sample.constant(weights, np.float32)]


@case(1, 2, more=[4])
def resize(sample: Sample, taps: int) -> None:
    x = sample.packed(*image(sample, sample.edge(4, 8)))
    y = sample.apply(op.Resample((2, 3)), x, *table(sample, x.shape[2], taps), *table(sample, x.shape[3], taps))
    sample.add(y, sample.tensor(*y.shape))


@case(1, 3)
def resample_any_axes(sample: Sample, axes: int) -> Value:
    """A tap of weight 0 passes no NaN on."""
    data = sample.data([sample.size(4, 7) for _ in range(axes)])
    data.flat[1] = np.nan
    tables = [each for extent in data.shape for each in table(sample, extent, 3)]
    return sample.apply(op.Resample(tuple(range(axes))), sample.given(data), *tables)
