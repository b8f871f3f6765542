"""Operators that move elements, which must arrive unchanged."""

from typing import Any

import numpy as np

from edgekit.conformance.case import ALL_TYPES, Sample, case, every
from edgekit.conformance.cases.convolution import image
from edgekit.ir import State, Value
from edgekit.ir import operators as op


@case("float32", "int64", more=ALL_TYPES, exact=True)
def views(sample: Sample, dtype: str) -> Value:
    """The reshape is one that strides cannot express."""
    x = sample.with_edges(sample.size(4, 9, least=3), 1, sample.size(5, 9), sample.edge(4, 8), dtype=dtype)
    y = sample.transpose(sample.slice(x, {0: slice(1, None), 3: slice(None, None, -1)}), (3, 1, 0, 2))
    return sample.slice(
        sample.reshape(sample.broadcast(y, (y.shape[0], 2, *y.shape[2:])), (-1,)), {0: slice(1, None, 2)}
    )


@case()
def views_of_a_feature_map(sample: Sample) -> list[Value]:
    x = sample.packed(*image(sample, 6, batch=2))
    shuffled = sample.transpose(sample.reshape(x, (2, 2, 3, *x.shape[2:])), (0, 2, 1, 3, 4))
    return [sample.reshape(shuffled, x.shape), sample.slice(x, {1: slice(1, 4), 3: slice(None, None, -2)})]


@case("float16", "uint8", more=ALL_TYPES, exact=True)
def odd_offsets(sample: Sample, dtype: str) -> list[Value]:
    """Vectors are read and written at every distance from an aligned address, in whole rows and in ragged ones."""
    x = sample.tensor(9, 41, dtype=dtype)
    return [sample.concat([sample.slice(x, {1: slice(1, 1 + width)}), x], 1) for width in (16, 18)]


@case(exact=True)
def outputs_that_nothing_computes(sample: Sample) -> list[Value]:
    x = sample.tensor(5)
    return [x, x, sample.weights(2, 3)]


@case()
def states_that_swap(sample: Sample) -> Value:
    first, second = (Value(np.dtype(np.float32), (7,)) for _ in range(2))
    y = sample.add(second, sample.tensor(7))
    sample.states += [State(first, y, sample.weights(7)), State(second, first, sample.weights(7))]
    return y


@case((1, "float32"), (2, "uint8"), more=every(range(3), ("float16", "int64", "bool")), exact=True)
def concat(sample: Sample, axis: int, dtype: str) -> Value:
    shapes = [[*(3, 4, 5)[:axis], extent, *(3, 4, 5)[axis + 1 :]] for extent in (sample.edge(4), 0, sample.size(4, 9))]
    parts = [sample.tensor(*shape, dtype=dtype) for shape in shapes]
    return sample.concat([*parts, parts[0]], axis)


@case(1, more=[0, 2, 3])
def concat_of_feature_maps(sample: Sample, axis: int) -> None:
    shape = image(sample, sample.random.choice([3, 5, 8]), batch=2)
    sample.unary("exp", sample.concat([sample.packed(*shape), sample.tensor(*shape), sample.packed(*shape)], axis))


@case("float32", "int8", more=ALL_TYPES, exact=True)
def pad(sample: Sample, dtype: str) -> list[Value]:
    before, after = (tuple(sample.random.uniform_int(1, 3) for _ in range(3)) for _ in range(2))
    shapes = [(2, sample.size(4, 9), sample.edge(4)), (2, 0, 3)]
    return [
        sample.pad(sample.tensor(*shape, dtype=dtype), before, after, sample.tensor(dtype=dtype)) for shape in shapes
    ]


@case("channels", "pixels")
def pad_a_feature_map(sample: Sample, along: str) -> None:
    before, after = [(0, 0, 0, 0), (0, sample.edge(4), 0, 0)] if along == "channels" else [(0, 0, 1, 2), (0, 0, 0, 1)]
    y = sample.pad(sample.packed(*image(sample, sample.edge(4), batch=2)), before, after, 0.5)
    sample.add(y, sample.tensor(*y.shape))


def indices(sample: Sample, shape: tuple[int, ...], extent: int, dtype: str) -> Value:
    """From both ends and beyond them, and one that only its high bits put out of range."""
    limits = np.iinfo(dtype)
    data = sample.random.fill(shape, dtype, max(limits.min, -extent - 2), extent + 1)
    data.flat[:2] = [limits.max, 1 << (limits.bits - 2)]
    return sample.given(data)


@case(
    (0, "float32", "int64"),
    (2, "uint8", "int32"),
    more=every([1], ("float16", "int64", "bool"), ("int8", "uint64")),
    exact=True,
)
def gather(sample: Sample, axis: int, dtype: str, index_type: str) -> Value:
    x = sample.tensor(sample.size(6, 20), 3, sample.edge(4, 8), dtype=dtype)
    return sample.gather(x, indices(sample, (3, sample.size(5, 9)), x.shape[axis], index_type), axis)


@case("float32", "int8")
def embedding(sample: Sample, dtype: str) -> None:
    rows = sample.gather(sample.weights(30, sample.edge(8), dtype=dtype), indices(sample, (2, 7), 30, "int64"), 0)
    sample.add(sample.dequantized(rows) if dtype == "int8" else rows, sample.tensor(*rows.shape))


@case(3, more=[1])
def gather_from_a_feature_map(sample: Sample, axis: int) -> None:
    x = sample.packed(*image(sample, sample.edge(4)))
    sample.gather(x, indices(sample, (sample.size(6, 12),), x.shape[axis], "int32"), axis)


@case((1, "float32"), more=every((0, 2), ("int64", "bool")), exact=True)
def gather_elements(sample: Sample, axis: int, dtype: str) -> Value:
    x = sample.tensor(3, sample.size(6, 12, least=3), 5, dtype=dtype)
    return sample.apply(op.GatherElements(axis), x, indices(sample, (2, 3, 4), x.shape[axis], "int64"))


@case(exact=True)
def gather_from_nothing(sample: Sample) -> Value:
    return sample.gather(sample.tensor(0, 4), indices(sample, (3,), 0, "int32"), 0)


COMBINES = ("replace", "add", "multiply", "minimum", "maximum")


@case(
    *zip(COMBINES, ("float32", "float32", "int8", "float32", "int64"), strict=True),
    more=every(COMBINES, ("float16", "uint32")),
)
def scatter(sample: Sample, combine: Any, dtype: str) -> Value:
    """More updates than places, so that their order matters."""
    axis, shape = sample.random.uniform_int(0, 1), (6, 6, 3)
    x = sample.tensor(*[3 if each == axis else size + 1 for each, size in enumerate(shape)], dtype=dtype)
    updates = (sample.tensor if combine in ("add", "multiply") else sample.with_edges)(*shape, dtype=dtype)
    return sample.apply(op.Scatter(axis, combine), x, indices(sample, shape, 3, "int64"), updates)


@case(exact=True)
def scatter_in_several_dispatches(sample: Sample) -> Value:
    return sample.apply(
        op.Scatter(0), sample.tensor(5000), indices(sample, (20_000,), 5000, "int64"), sample.tensor(20_000)
    )


@case(exact=True)
def scatter_to_known_places(sample: Sample) -> Value:
    """No two are the same, so all are written at once."""
    known = sample.constant(np.broadcast_to(np.array([[4], [-1], [0], [2]]), (4, 5)))
    return sample.apply(op.Scatter(0, "maximum"), sample.tensor(7, 5), known, sample.tensor(4, 5))
