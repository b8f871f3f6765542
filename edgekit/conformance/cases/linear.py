"""Matrix products, attention and recurrent layers."""

from typing import Any

import numpy as np

from edgekit.conformance.case import INTEGER_TYPES, Sample, case, every
from edgekit.ir import Shape, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.linear import GATES


@case()
def dense_layer(sample: Sample) -> None:
    x = sample.computed(2, 16 + sample.edge(4, 6, 16), 32 + sample.edge(4, 16))
    y = sample.matmul(x, sample.weights(x.shape[2], 32 + sample.edge(8, 16)))
    sample.unary("gelu", sample.add(y, sample.weights(y.shape[2])))


@case()
def one_row(sample: Sample) -> Value:
    x = sample.computed(1, 512 + sample.size(100, 600))
    return sample.matmul(x, sample.weights(x.shape[1], sample.edge(16, 32)))


@case("plain", "transposed")
def two_activations(sample: Sample, right: str) -> None:
    """The leading axes broadcast."""
    rows, depth, columns = (sample.edge(4, 8) for _ in range(3))
    a = sample.computed(2, 1, rows, depth)
    b = (
        sample.computed(3, depth, columns)
        if right == "plain"
        else sample.transpose(sample.computed(3, columns, depth), (0, 2, 1))
    )
    sample.multiply(sample.matmul(a, b), 0.5)


@case()
def from_a_feature_map(sample: Sample) -> Value:
    x = sample.transpose(sample.packed(1, sample.edge(4, 8), 3, sample.size(5, 9)), (0, 2, 3, 1))
    return sample.transpose(sample.matmul(x, sample.weights(x.shape[3], sample.edge(4))), (0, 3, 1, 2))


@case()
def from_a_flattened_map(sample: Sample) -> Value:
    """The sum runs across the rows of an image."""
    x = sample.reshape(sample.transpose(sample.packed(1, 8, 3, sample.size(3, 6)), (0, 2, 3, 1)), (1, -1))
    return sample.matmul(x, sample.weights(x.shape[1], sample.edge(4)))


@case()
def weights_on_the_left(sample: Sample) -> Value:
    x = sample.tensor(2, sample.edge(4), sample.edge(8))
    return sample.matmul(sample.weights(sample.edge(4), x.shape[1]), x)


@case("int64", "float16", more=INTEGER_TYPES)
def other_types(sample: Sample, dtype: str) -> Value:
    """Integers wrap around."""
    a = sample.tensor(sample.size(5, 9), sample.size(9, 20), dtype=dtype)
    return sample.matmul(a, sample.tensor(a.shape[1], sample.size(5, 9), dtype=dtype))


@case("int64", "int16", more=["float16", *INTEGER_TYPES])
def weights_of_other_types(sample: Sample, dtype: str) -> Value:
    """Packing moves each size of element as bits."""
    a = sample.tensor(sample.size(5, 9), sample.size(9, 20), dtype=dtype)
    return sample.matmul(a, sample.weights(a.shape[1], sample.edge(4, 8), dtype=dtype))


@case("transposed", "broadcast", "reversed")
def weights_as_a_view(sample: Sample, view: str) -> None:
    """A batch of matrices, which packing reads where the host has them."""
    depth, columns = sample.edge(4, 8), sample.edge(8, 16)
    weights = {
        "transposed": sample.constant(sample.data((columns, 3, depth, 2)).transpose(3, 1, 2, 0)),
        "broadcast": sample.constant(np.broadcast_to(sample.data((2, 3, 1, columns)), (2, 3, depth, columns))),
        "reversed": sample.slice(sample.weights(2, 3, depth + 1, columns), {2: slice(None, 0, -1)}),
    }
    sample.matmul(sample.computed(2, 3, sample.edge(4), depth), weights[view])


@case("int8", "float32", more=["uint8"])
def eight_bit_weights(sample: Sample, dtype: str) -> None:
    rows, depth, columns = sample.edge(4), 16 + sample.edge(4, 8), sample.edge(8, 16)
    x = (
        sample.computed(rows, depth)
        if dtype == "float32"
        else sample.dequantized(sample.tensor(rows, depth, dtype=dtype))
    )
    scales = sample.random.fill(columns, np.float32, 0.005, 0.01)
    y = sample.matmul(x, sample.dequantized(sample.weights(depth, columns, dtype="int8"), scales, 0))
    if dtype != "float32":
        sample.quantized(sample.add(y, sample.weights(columns)), 0.25, dtype)


@case(exact=True)
def dynamically_quantized(sample: Sample) -> Value:
    """The zero point is computed, and the sums pass 2**24, where float would round."""
    depth, one = 1000 + sample.size(20, 99), sample.constant(1, np.int32)
    steps = sample.given(sample.random.fill((sample.edge(4), depth), "uint8", 200))
    x = sample.apply(op.Dequantize(), steps, one, sample.given(5, "uint8"))
    weights = sample.constant(sample.random.fill((depth, sample.edge(8)), "int8", 100))
    return sample.matmul(x, sample.dequantized(weights, 1, -9))


@case()
def empty(sample: Sample) -> list[Value]:
    return [sample.matmul(sample.tensor(*shape), sample.tensor(shape[1], 3)) for shape in [(0, 4), (4, 0)]]


@case(32, more=[8, 64, 128])
def attention_on_heads(sample: Sample, depth: int) -> Value:
    """As a transformer has it: the heads are views, and a mask of the lowest float hides the last keys."""
    tokens = 16 + sample.edge(4, 16)
    heads = [sample.transpose(sample.computed(2, tokens, 3, depth), (0, 2, 1, 3)) for _ in range(3)]
    mask = np.where(np.arange(tokens) < [[[[tokens]]], [[[tokens - 5]]]], 0, np.finfo(np.float32).min)
    y = sample.apply(op.Attention(depth**-0.5), *heads, sample.given(mask, np.float32))
    return sample.reshape(sample.transpose(y, (0, 2, 1, 3)), (2, tokens, 3 * depth))


@case()
def attention_to_many_keys(sample: Sample) -> Value:
    """More than a GPU's work-item takes in one dispatch."""
    keys = 1100 + sample.size(20, 90)
    return sample.apply(op.Attention(0.2), sample.tensor(2, 9, 32), sample.tensor(keys, 32), sample.tensor(keys, 32))


@case()
def product_in_halves(sample: Sample) -> Value:
    """Deeper than a GPU's work-item goes in one dispatch."""
    depth = 66_000 + sample.size(20, 90)
    return sample.unary("abs", sample.matmul(sample.tensor(2, depth), sample.weights(depth, 3)))


@case("unmasked", "masked")
def attention_of_any_size(sample: Sample, masking: str) -> Value:
    """Keys are shared between heads. The mask hides the first keys of some rows, and every key of the last."""
    rows, keys, depth = sample.size(6, 20, least=3), sample.size(20, 90), sample.size(6, 19)
    operands = [sample.tensor(2, rows, depth), sample.tensor(1, keys, depth), sample.tensor(keys, sample.size(6, 19))]
    if masking == "masked":
        hidden = np.arange(keys) < np.linspace(0, keys, rows)[:, None]
        operands.append(sample.given(np.where(hidden, -np.inf, sample.data((rows, keys))), np.float32))
    return sample.apply(op.Attention(2.0), *operands)


ACTIVATIONS = {"rnn": ("relu",), "gru": ("sigmoid", "tanh"), "lstm": ("sigmoid", "tanh", "tanh")}


@case()
def recurrent_with_eight_bit_weights(sample: Sample) -> tuple[Value, ...]:
    width = sample.edge(4, 8)
    weights = sample.dequantized(sample.weights(width, width, dtype="uint8"), 0.01 / width)
    inputs = [sample.computed(3, 2, width), weights, sample.tensor(2, width), sample.given([3, 2], "int32")]
    return sample.apply_all(op.Recurrent("rnn", ("tanh",)), *inputs)


@case(
    ("rnn", "reverse"),
    ("gru", "forward"),
    ("gru", "reverse"),
    ("lstm", "forward"),
    more=every(GATES, ("forward", "reverse")),
)
def recurrent(sample: Sample, cell: Any, direction: str) -> tuple[Value, ...]:
    """Sequences of full, short and no length. In reverse it also clips, and a GRU resets after its product."""
    steps, width, reverse = sample.size(4, 6), sample.edge(4, 8), direction == "reverse"
    weights = sample.constant(sample.data((GATES[cell] * width, width)) / width)
    inputs = [
        sample.computed(steps, 3, weights.shape[0]),
        weights,
        sample.tensor(3, width),
        sample.given([steps, 1, 0], "int32"),
    ]
    rest: dict[str, list[Shape]] = {"rnn": [], "gru": [(width,)], "lstm": [(3, width), (3 * width,)]}
    operator = op.Recurrent(
        cell, ACTIVATIONS[cell], reverse, 1.5 * reverse, linear_before_reset=reverse, cell_clip=0.8 * reverse
    )
    return sample.apply_all(operator, *inputs, *(sample.tensor(*shape) for shape in rest[cell]))
