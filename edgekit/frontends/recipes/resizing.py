"""Every kind of resizing, as the tables of a Resample that the host computes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgekit.errors import UnsupportedModelError
from edgekit.frontends.recipes.arrangement import take
from edgekit.ir import Array, Builder, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.base import require
from edgekit.ir.values import FLOAT32, INT32

Table = tuple[Array, Array]
"""Indices and weights, both of (new extent, taps)."""

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda positions: np.ceil(positions - 0.5),
    "round_prefer_ceil": lambda positions: np.floor(positions + 0.5),
}
BYTES_PER_TAP = 64  # with the temporaries of computing it


@dataclass(frozen=True)
class Sampling:
    """How a position between elements is read. Positions outside the input read its edge."""

    mode: Literal["nearest", "linear", "cubic"]
    rounding: str = "round_prefer_floor"
    """For `nearest`: a key of ROUNDINGS."""
    cubic_coefficient: float = -0.75
    antialias: bool = False
    """Widens the filter by the factor by which an axis shrinks."""
    exclude_outside: bool = False
    """Taps outside the input are dropped and the others renormalised."""
    extrapolation: float | None = None
    """What a position outside the input gives instead."""


def source_positions(
    coordinates: str, size: int, extent: int, scale: float, region: tuple[float, float] = (0.0, 1.0)
) -> Array:
    """Where each of `extent` outputs lies among `size` inputs, for ONNX's coordinate transformations.

    The arithmetic is float32 and in ONNX Runtime's order, since that decides ties between two nearest elements.
    """
    x, factor, last = np.arange(extent, dtype=np.float32), np.float32(scale), np.float32(size - 1)
    start, end = map(np.float32, region)
    match coordinates:
        case "asymmetric":
            positions = x / factor
        case "pytorch_half_pixel" | "align_corners" if extent == 1:
            positions = x
        case "half_pixel" | "pytorch_half_pixel":
            positions = (x + 0.5) / factor - 0.5
        case "half_pixel_symmetric":
            positions = size / 2 * (1 - extent / (factor * size)) + (x + 0.5) / factor - 0.5
        case "tf_half_pixel_for_nn":
            positions = (x + 0.5) / factor
        case "align_corners":
            positions = x * last / (extent - 1)
        case "tf_crop_and_resize" if extent == 1:
            positions = x + 0.5 * (start + end) * last
        case "tf_crop_and_resize":
            positions = start * last + x * (end - start) * last / (extent - 1)
        case _:
            raise UnsupportedModelError(f"the coordinate transformation {coordinates!r} is not supported")
    return np.asarray(positions)


def _filter(distances: Array, sampling: Sampling) -> Array:
    if sampling.mode == "linear":
        return np.asarray(np.maximum(1 - distances, 0))
    a, d = sampling.cubic_coefficient, distances
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2
    return np.where(d < 1, near, np.where(d < 2, far, 0))


def _filter_table(graph: Builder, positions: Array, size: int, scale: float, sampling: Sampling) -> Table:
    shrink = min(scale, 1.0) if sampling.antialias else 1.0
    reach = math.ceil((1 if sampling.mode == "linear" else 2) / shrink)
    graph.reserve(BYTES_PER_TAP * len(positions) * 2 * reach)
    indices = np.floor(positions)[:, None] + np.arange(1 - reach, 1 + reach)
    weights = _filter(np.abs(indices - positions[:, None]) * shrink, sampling)
    if sampling.exclude_outside:
        weights = weights * ((indices >= 0) & (indices < size))
    totals = weights.sum(axis=1, keepdims=True)
    return indices.clip(0, size - 1), weights / np.where(totals == 0, 1, totals)


def _resample(graph: Builder, x: Value, tables: Mapping[int, Table]) -> Value:
    constants = [
        graph.constant(table, dtype)
        for pair in tables.values()
        for table, dtype in zip(pair, (INT32, FLOAT32), strict=True)
    ]
    return graph.apply(op.Resample(tuple(tables)), x, *constants) if tables else x


def sample(
    graph: Builder,
    x: Value,
    positions: Mapping[int, Array],
    sampling: Sampling,
    scales: Mapping[int, float] | None = None,
) -> Value:
    """Reads x at fractional `positions` along some axes, none negative. Only antialiasing needs the `scales`.

    Integers are interpolated in float and rounded toward zero.
    """
    moved = {
        axis: np.asarray(places, np.float64)
        for axis, places in sorted(positions.items())
        if not np.array_equal(places, np.arange(x.shape[axis]))
    }
    for axis, places in moved.items():
        require(x.shape[axis] and np.isfinite(places).all(), f"it has nothing to sample along axis {axis} of {x}")
    if sampling.mode == "nearest":
        require(sampling.rounding in ROUNDINGS, f"{sampling.rounding!r} is not a way of rounding")
        rounded = ROUNDINGS[sampling.rounding]
        y = take(graph, x, {axis: rounded(places).clip(0, x.shape[axis] - 1) for axis, places in moved.items()})
    else:
        tables = {
            axis: _filter_table(graph, places, x.shape[axis], (scales or {}).get(axis, 1.0), sampling)
            for axis, places in moved.items()
        }
        y = graph.cast(_resample(graph, x if x.is_float else graph.cast(x, FLOAT32), tables), x.dtype)
    for axis, places in moved.items():
        outside = (places < 0) | (places > x.shape[axis] - 1)
        if sampling.extrapolation is not None and outside.any():
            mask = graph.constant(outside.reshape(-1, *(1,) * (x.rank - 1 - axis)))
            y = graph.select(mask, graph.cast(graph.constant(sampling.extrapolation), y.dtype), y)
    return y


def resize(
    graph: Builder,
    x: Value,
    extents: Mapping[int, int],
    sampling: Sampling,
    coordinates: str = "half_pixel",
    *,
    scales: Mapping[int, float] | None = None,
    regions: Mapping[int, tuple[float, float]] | None = None,
) -> Value:
    """Gives some axes, none negative, new `extents`. An axis's scale defaults to its new extent over its old."""
    factors, positions = {}, {}
    for axis, extent in extents.items():
        size = x.shape[axis]
        factors[axis] = (scales or {}).get(axis, extent / size if size and extent else 1.0)
        require(extent >= 0 and factors[axis] > 0, f"it cannot resize axis {axis} of {x} to {extent}")
        graph.reserve(BYTES_PER_TAP * extent)
        region = (regions or {}).get(axis, (0.0, 1.0))
        if (extent, factors[axis], tuple(region)) != (size, 1, (0, 1)):
            positions[axis] = source_positions(coordinates, size, extent, factors[axis], region)
    return sample(graph, x, positions, sampling, factors)


def adaptive_average_pool(graph: Builder, x: Value, extents: Mapping[int, int]) -> Value:
    """Output i of n averages the inputs from floor(i * size / n) up to ceil((i + 1) * size / n)."""
    if set(extents.values()) == {1}:
        return graph.reduce("mean", x, list(extents))
    tables = {}
    for axis, extent in sorted(extents.items()):
        size = x.shape[axis]
        require(extent > 0 and size > 0, f"it cannot pool axis {axis} of {x} to {extent}")
        graph.reserve(BYTES_PER_TAP * (size + 2 * extent))
        steps = np.arange(extent)[:, None]
        starts, ends = steps * size // extent, -(-(steps + 1) * size // extent)
        indices = starts + np.arange((ends - starts).max())
        if extent != size:
            tables[axis] = np.minimum(indices, size - 1), (indices < ends) / (ends - starts)
    return _resample(graph, x, tables)
