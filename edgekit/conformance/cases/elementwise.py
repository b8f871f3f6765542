"""Every elementwise function on every type, at the values where arithmetic goes wrong."""

from collections.abc import Callable, Sequence

import numpy as np

from edgekit.conformance.case import ALL_TYPES, INTEGER_TYPES, Sample, case, every
from edgekit.ir import Array, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.elementwise import BINARY_KINDS, UNARY_KINDS

ROWS_PER_KERNEL = 11  # the compiler fuses only so many nodes


def by_row(sample: Sample, names: Sequence[str], data: Sequence[Array], compute: Callable[..., Value]) -> list[Value]:
    """Each row of the outputs is `compute(name, *data)` for one name. It fuses, so a kernel tests many functions."""
    outputs = []
    for first in range(0, len(names), ROWS_PER_KERNEL):
        some = names[first : first + ROWS_PER_KERNEL]
        shape = (len(some), data[0].size)
        rows = sample.given(np.indices(shape)[0], np.int32)
        operands = [sample.given(np.broadcast_to(each.ravel(), shape)) for each in data]
        y = compute(some[0], *operands)
        for row, name in enumerate(some[1:], 1):
            y = sample.select(sample.equal(rows, row), sample.cast(compute(name, *operands), y.dtype), y)
        outputs.append(y)
        sample.legends[y] = f"the rows are {', '.join(f'{row} {name}' for row, name in enumerate(some))}"
    return outputs


@case("float32", "int8", "uint32", "int64", "bool", more=ALL_TYPES)
def unary(sample: Sample, dtype: str) -> list[Value]:
    kinds = sorted(kind for kind, types in UNARY_KINDS.items() if np.dtype(dtype).kind in types)
    ordinary = sample.random.fill(200, dtype, *((-6, 6) if "float" in dtype else ()))
    return by_row(sample, kinds, [np.concatenate([sample.edges(dtype), ordinary])], sample.unary)


@case("float32", "int8", "uint16", "int32", "uint32", "int64", "uint64", "bool", more=ALL_TYPES)
def binary(sample: Sample, dtype: str) -> list[Value]:
    kinds = [kind for kind, types in BINARY_KINDS.items() if np.dtype(dtype).kind in types]
    return by_row(sample, kinds, np.meshgrid(sample.edges(dtype), sample.edges(dtype)), sample.binary)


@case("float32", "int64", "uint8", more=ALL_TYPES, exact=True)
def cast(sample: Sample, dtype: str) -> list[Value]:
    """Integers meet in int64, and floats in float32, which lose nothing of them."""

    def convert(wanted: str, x: Value) -> Value:
        return sample.cast(sample.cast(x, wanted), "float32" if "float" in wanted else "int64")

    edges = [sample.edges(dtype)]
    return [
        *by_row(sample, ("float32", "float16"), edges, convert),
        *by_row(sample, (*INTEGER_TYPES, "bool"), edges, convert),
    ]


@case("float16", "int16", "bool", more=ALL_TYPES, exact=True)
def select(sample: Sample, dtype: str) -> Value:
    rows, columns = sample.size(6, 20), sample.edge(4, 8)
    chosen, other = sample.with_edges(rows, columns, dtype=dtype), sample.with_edges(2, rows, 1, dtype=dtype)
    return sample.select(sample.tensor(columns, dtype=bool), chosen, other)


@case()
def constant_operands(sample: Sample) -> list[Value]:
    """The compiler has shorter ways to bound by a constant, and to square and cube."""

    def compute(name: str, x: Value) -> Value:
        kind, number = name.split("=")
        return sample.binary(kind, x, float(number))

    names = ["maximum=0", "minimum=6", "maximum=nan", "power=2", "power=3", "power=0.5", "power=-1", "divide=0"]
    return by_row(sample, names, [sample.edges("float32")], compute)


@case("1x1x1000x1000", "1x3x11x22", "1x32x112x112")
def sigmoid(sample: Sample, shape: str) -> Value:
    x = sample.random.fill([int(size) for size in shape.split("x")], np.float32, -12, 12)
    x.flat[::7] *= 10
    edges = sample.edges("float32")
    x.flat[: len(edges)] = edges
    return sample.unary("sigmoid", sample.given(x))


@case(
    ("even", "int8"), ("away", "uint8"), ("even", "int32"), more=every(("even", "away"), INTEGER_TYPES[:6]), exact=True
)
def quantize_ties(sample: Sample, rounding: str, dtype: str) -> Value:
    """Scales that are powers of two leave no doubt about a tie."""
    x = sample.given(np.concatenate([np.arange(-80, 80, 0.125), [-1e20, 1e20, -np.inf, np.inf, np.nan]]), np.float32)
    scale, zero_point = sample.constant([[0.25], [0.5], [2.0]]), sample.constant([[0], [3], [100]], dtype)
    return sample.apply(op.Quantize("even" if rounding == "even" else "away"), x, scale, zero_point)


@case(exact=True)
def last_bits(sample: Sample) -> list[Value]:
    """These are rounded to nearest on every device, since a floor, a cast or a comparison may follow."""

    def compute(name: str, a: Value, b: Value) -> Value:
        return sample.unary(name, sample.unary("abs", a)) if name == "sqrt" else sample.binary(name, a, b)

    divisors, quotients = sample.random.fill((2, 3000), np.int32, 1, 999).astype(np.float32)
    spread = sample.data((2, 3000)) * np.exp2(sample.random.fill((2, 3000), np.int32, -14, 14)).astype(np.float32)
    whole = [[quotients * divisors, divisors], [quotients * quotients, -quotients]]
    names = ["add", "subtract", "multiply", "divide", "floor_divide", "modulo", "remainder", "sqrt"]
    return by_row(sample, names, list(np.concatenate([*whole, spread], axis=1)), compute)


@case(("even", "int8"), ("away", "uint8"), more=[("even", "int16")], exact=True)
def quantize_near_ties(sample: Sample, rounding: str, dtype: str) -> Value:
    """Only the correctly rounded quotient tells which way these go."""
    scales = sample.random.fill((30, 1), np.float32, 0.001, 3)
    ties = scales * np.arange(-99.5, 256, dtype=np.float32)
    x = sample.given([ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, 2 * ties)])
    operator = op.Quantize("even" if rounding == "even" else "away")
    return sample.apply(operator, x, sample.constant(scales), sample.constant(3, dtype))


@case("int8", "int32", more=INTEGER_TYPES[:6])
def dequantize_by_channel(sample: Sample, dtype: str) -> Value:
    channels = sample.edge(4)
    steps = sample.tensor(2, channels, 5, dtype=dtype)
    zero_point = sample.given(sample.data((channels, 1), dtype))
    return sample.apply(op.Dequantize(), steps, sample.tensor(channels, 1), zero_point)


@case()
def scalars_and_empty_tensors(sample: Sample) -> list[Value]:
    return [sample.add(sample.tensor(), sample.tensor()), sample.multiply(sample.tensor(3, 0), sample.tensor(3, 1))]


@case()
def eight_axes(sample: Sample) -> Value:
    return sample.subtract(sample.tensor(2, 1, 3, 1, 2, 1, 2, 1), sample.tensor(1, 2, 1, 2, 1, 3, 1, 5))


@case()
def among_convolutions(sample: Sample) -> None:
    """A sigmoid is not 0 at 0, so this shows whether the padding channels are cleared."""
    shape = (2, sample.random.choice([3, 5, 7, 9, 13]), sample.size(6, 20), sample.size(6, 20))
    x = sample.packed(*shape)
    gate = sample.unary("sigmoid", sample.add(x, sample.tensor(shape[1], 1, 1)))
    sample.add(gate, sample.multiply(x, sample.tensor(*shape[2:])))
    sample.unary("exp", x)


@case("normal", "uniform")
def random(sample: Sample, distribution: str) -> Value:
    shape, seed = (3, sample.edge(4, 64)), sample.random.uniform_int(0, 2**63 - 1)
    operator = op.Random("normal" if distribution == "normal" else "uniform", shape, seed)
    return sample.apply(operator, sample.draw() if distribution == "normal" else sample.tensor(dtype=np.int32))
