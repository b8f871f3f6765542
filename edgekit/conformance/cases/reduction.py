"""Operators that look along whole axes."""

from typing import Any

import numpy as np

from edgekit.conformance.case import NUMBER_TYPES, Sample, case, every
from edgekit.conformance.cases.convolution import image
from edgekit.ir import Value
from edgekit.ir import operators as op

EXTREMES = ("minimum", "maximum")
KINDS = ("sum", "mean", "product", *EXTREMES)


@case(
    *zip(KINDS, ("int64", "int8", "float32", "float32", "bool"), strict=True),
    more=every(KINDS, NUMBER_TYPES) + every(EXTREMES, ["bool"]),
)
def reduce(sample: Sample, kind: str, dtype: str) -> Value:
    """Over axes that are not neighbours."""
    x = (sample.with_edges if kind in EXTREMES else sample.tensor)(2, sample.edge(4, 8), sample.size(4, 6), dtype=dtype)
    return sample.reduce(kind, x, [0, 2])


@case("sum", "maximum", more=KINDS[1::2])
def reduce_long_rows(sample: Sample, kind: str) -> Value:
    return sample.unary("abs", sample.reduce(kind, sample.computed(3, 1000 + sample.size(500, 3000)), [1]))


@case()
def reduce_everything(sample: Sample) -> Value:
    return sample.reduce("minimum", sample.tensor(sample.size(30, 60), 600 + sample.edge(64)), [0, 1])


@case("mean", "softmax", "normalize", more=["maximum", "log_softmax"])
def line_in_sections(sample: Sample, kind: str) -> Value:
    """Longer than a GPU gives to one work-group."""
    x = sample.tensor(2, 270_000 + sample.size(500, 3000))
    if kind == "normalize":
        return sample.apply(op.Normalize((1,), 1e-5), x)
    return sample.reduce(kind, x, [1]) if kind in KINDS else sample.apply(op.Softmax(1, kind == "log_softmax"), x)


@case(("mean", "pixels"), ("maximum", "channels"), more=every(("sum", "minimum"), ("pixels", "channels")))
def reduce_a_feature_map(sample: Sample, kind: str, along: str) -> None:
    """The padding channels must not count."""
    x = sample.packed(*image(sample, sample.random.choice([3, 5, 9, 13]), batch=2))
    sample.add(sample.reduce(kind, x, [1] if along == "channels" else [2, 3]), 1)


@case()
def mean_of_a_sum_beyond_half(sample: Sample) -> None:
    x = sample.unary("abs", sample.given(sample.random.fill((1, 5, 40, 40), np.float32, 50, 70)))
    sample.reduce("mean", x, [2, 3])


@case(("mean", "float32"), ("maximum", "int32"), more=every(KINDS, ("float32", "int8")), exact=True)
def reduce_nothing(sample: Sample, kind: str, dtype: str) -> Value:
    return sample.reduce(kind, sample.tensor(3, 0, dtype=dtype), [1])


@case(
    ("largest", "first", "float32"),
    ("smallest", "last", "float32"),
    ("largest", "last", "int64"),
    more=every(("largest", "smallest"), ("first", "last"), ("float16", "uint8", "uint64", "bool")),
    exact=True,
)
def arg_reduce(sample: Sample, end: str, tie: str, dtype: str) -> Value:
    x = sample.with_edges(7, sample.size(12, 200, least=6), 3, dtype=dtype)
    return sample.apply(op.ArgReduce(1, end == "largest", tie == "last"), x)


@case()
def arg_reduce_long_rows(sample: Sample) -> Value:
    return sample.apply(op.ArgReduce(1), sample.computed(2, 3000 + sample.size(500, 3000)))


@case(("largest", "float32"), ("smallest", "int64"), more=every(("largest", "smallest"), NUMBER_TYPES), exact=True)
def top_k(sample: Sample, end: str, dtype: str) -> list[Value]:
    x = sample.with_edges(2, sample.size(40, 300, least=5), 3, dtype=dtype)
    return [y for count in (0, 3, x.shape[1]) for y in sample.apply_all(op.TopK(1, count, end == "largest"), x)]


@case(
    ("sum", "forward", "float32"),
    ("product", "exclusive_reverse", "int8"),
    more=every(("sum", "product"), ("exclusive", "reverse"), ("float32", "int64")),
)
def cumulative(sample: Sample, kind: Any, way: str, dtype: str) -> Value:
    x = sample.tensor(2, sample.size(9, 20), sample.edge(4), dtype=dtype)
    return sample.apply(op.Cumulative(kind, 1, "exclusive" in way, "reverse" in way), x)


@case(("sum", "exclusive_reverse"), more=[("product", "forward")], exact=True)
def cumulative_of_long_rows(sample: Sample, kind: Any, way: str) -> Value:
    """Of 1 and -1, so that no order of the terms changes a result."""
    x = sample.given(sample.random.fill((2, 66_000 + sample.size(500, 3000)), np.int8, 0, 1) * 2 - 1, np.float32)
    return sample.apply(op.Cumulative(kind, 1, "exclusive" in way, "reverse" in way), x)


@case("plain", "log")
def softmax(sample: Sample, form: str) -> Value:
    """Rows that would overflow, that are partly and wholly masked, and that hold a NaN."""
    x = sample.data((6, sample.edge(4, 8, 64)))
    x[1] *= 500
    x[2] -= 1000
    x[3, :-1], x[4], x[5, 1] = -np.inf, -np.inf, np.nan
    return sample.apply(op.Softmax(1, form == "log"), sample.given(x))


@case("uint8", more=["int8"])
def quantized_softmax(sample: Sample, dtype: str) -> Value:
    low = int(np.iinfo(dtype).min)
    steps = sample.random.skyscraper((3, 1000 + sample.size(20, 99)), dtype, 0.01, low + 200, low + 150)
    y = sample.apply(op.Softmax(1), sample.dequantized(sample.given(steps), 0.1))
    return sample.apply(op.Quantize(), y, sample.constant(1 / 256), sample.constant(low, dtype))


@case(1, more=[2, 3])
def softmax_of_a_feature_map(sample: Sample, axis: int) -> None:
    sample.apply(op.Softmax(axis), sample.packed(*image(sample, sample.random.choice([3, 5, 9]))))


@case()
def softmax_of_odd_rows_in_half(sample: Sample) -> Value:
    """As in a detector's head: each line's vectors start at another distance from an aligned address."""
    return sample.apply(op.Softmax(1), sample.tensor(1, 16, 3, 35, dtype="float16"))


@case("centered", "rms")
def layer_norm(sample: Sample, form: str) -> None:
    """The mean is far from zero, and the squares pass half's range."""
    width = sample.edge(8, 64, 128)
    x = sample.add(sample.multiply(sample.tensor(2, sample.size(4, 9), width), 30), 400)
    y = sample.apply(op.Normalize((2,), 1e-5, form == "centered"), x)
    sample.add(sample.multiply(y, sample.weights(width)), sample.weights(width))


@case()
def normalize_equal_values(sample: Sample) -> Value:
    """Only epsilon, which is zero in half, keeps this from NaN."""
    return sample.apply(op.Normalize((0, 2), 1e-12), sample.given(np.zeros((2, 3, 5)), np.float32))


@case("pixels", "channels")
def normalize_a_feature_map(sample: Sample, along: str) -> None:
    x = sample.packed(*image(sample, sample.random.choice([5, 9, 13]), batch=2))
    sample.apply(op.Normalize((1,) if along == "channels" else (2, 3), 1e-3), x)


@case(exact=True)
def all_close(sample: Sample) -> list[Value]:
    """Long tensors that differ in one place at most."""
    pairs = [(1, 1.005), (1, 1.02), (np.inf, np.inf), (1, np.inf), (-np.inf, np.inf), (np.nan, np.nan), (np.nan, 0)]
    outputs = [sample.apply(op.AllClose(0.01, 1e-3), sample.tensor(0), sample.tensor(0))]
    for pair, equal_nan in every(pairs, (False, True)):
        both = np.stack([sample.data([700])] * 2)
        both[:, sample.random.uniform_int(0, 699)] = pair
        outputs.append(sample.apply(op.AllClose(0.01, 1e-3, equal_nan), *map(sample.given, both)))
    return outputs
