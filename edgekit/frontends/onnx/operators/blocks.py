"""ONNX Runtime's operators on weights of 2, 4 or 8 bits, which are quantised in blocks."""

import numpy as np

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import OnnxBuilder
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir import operators as op


def _unpacked(graph: OnnxBuilder, packed: Value, bits: int) -> Value:
    """A byte for each field of `bits` along the last axis, the lowest first."""
    fields = graph.binary("shift_right", graph.reshape(packed, (*packed.shape, 1)), np.arange(0, 8, bits))
    return graph.reshape(graph.binary("and", fields, 2**bits - 1), (*packed.shape[:-1], -1))


@converts("com.microsoft.MatMulNBits")
def matmul_blocks(
    graph: OnnxBuilder,
    x: Value,
    packed: Value,
    scales: Value,
    zero_points: Value | None = None,
    group_indices: Value | None = None,
    bias: Value | None = None,
    *,
    k: int,
    n: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Value:
    """The weights take a byte each on the device. The product is float whatever `accuracy_level` allows."""
    if bits not in (2, 4, 8) or group_indices or (zero_points and zero_points.is_float):
        raise UnsupportedModelError("it needs 2, 4 or 8 bits, packed zero points and no group indices")
    blocks = -(-k // block_size)

    def by_block(table: Value, depth: int) -> Value:
        columns = graph.slice(graph.reshape(table, (n, -1)), {1: slice(blocks * depth)})
        return graph.reshape(graph.transpose(columns, (1, 0)), (blocks, depth, n))

    zero = (
        by_block(_unpacked(graph, zero_points, bits), 1) if zero_points else graph.constant(2 ** (bits - 1), np.uint8)
    )
    weights = graph.apply(
        op.Dequantize(), by_block(_unpacked(graph, packed, bits), block_size), by_block(scales, 1), zero
    )
    y = graph.matmul(x, graph.slice(graph.reshape(weights, (-1, n)), {0: slice(k)}))
    return graph.add(y, bias) if bias else y


@converts("com.microsoft.GatherBlockQuantized")
def gather_blocks(
    graph: OnnxBuilder,
    table: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    gather_axis: int = 0,
    quantize_axis: int = 1,
    block_size: int = 128,
    bits: int = 4,
) -> Value:
    """A table of uint8 packs its fields along the last axis. Only the rows that are picked are unpacked."""
    if graph.axis(table, quantize_axis) != table.rank - 1 or graph.axis(table, gather_axis) == table.rank - 1:
        raise UnsupportedModelError("its blocks must lie along the last axis, and it must gather along another")
    recipes.check_indices(graph, indices, table, gather_axis)
    packed = table.dtype == np.uint8

    def picked(x: Value) -> Value:
        rows = graph.gather(graph.widened(x), indices, gather_axis)
        return _unpacked(graph, rows, bits) if packed else rows

    steps, factors = picked(table), graph.gather(scales, indices, gather_axis)
    zero = graph.constant(2 ** (bits - 1) if packed else 0, steps.dtype)
    if zero_points:
        zero = graph.slice(picked(zero_points), {-1: slice(factors.shape[-1])})
    return recipes.dequantize(graph, steps, factors, zero, -1, block_size=block_size)
