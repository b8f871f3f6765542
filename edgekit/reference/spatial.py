"""Sliding windows and resampling."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgekit.ir import Array, Shape, Value
from edgekit.ir import operators as op
from edgekit.ir.operators.spatial import Windowed
from edgekit.reference.definitions import defines
from edgekit.reference.linear import from_product, product_type
from edgekit.reference.movement import pad
from edgekit.reference.reduction import far_ends

PATCH_ELEMENTS = 2**20  # how much of a convolution's patch matrix exists at once


def _padded(x: Array, before: Shape, after: Shape, fill: Any) -> Array:
    """Pads the spatial axes."""
    return pad(op.Pad((0, 0, *before), (0, 0, *after)), x, np.asarray(fill, x.dtype)) if any(before + after) else x


def _windows(operator: Windowed, padded: Array, window: Shape) -> Array:
    """A view of (batch, channels, *positions, *window)."""
    spans = operator.spans(Value(padded.dtype, padded.shape), window)
    every = sliding_window_view(padded, tuple(spans), tuple(range(2, padded.ndim)))
    return every[tuple(slice(None, None, step) for step in (1, 1, *operator.strides, *operator.dilations))]


@defines(op.Conv)
def conv(operator: op.Conv, x: Array, weights: Array) -> Array:
    groups, axes, depth = operator.groups, x.ndim - 2, math.prod(weights.shape[1:])
    dtype = product_type(x, weights, depth)
    padded = _padded(x.astype(dtype, copy=False), operator.pads_before, operator.pads_after, 0)
    windows = _windows(operator, padded, weights.shape[2:])
    filters = np.ascontiguousarray(weights, dtype).reshape(groups, len(weights) // groups, depth)
    y = np.empty((len(x), len(weights), *windows.shape[2 : 2 + axes]), dtype)
    rows = max(1, PATCH_ELEMENTS // max(1, windows[:, :, 0].size))
    for top in range(0, y.shape[2], rows):
        band = y[:, :, top : top + rows]
        patches = np.moveaxis(windows[:, :, top : top + rows], range(-axes, 0), range(2, 2 + axes))
        columns = np.ascontiguousarray(patches).reshape(len(x), groups, depth, band[0, 0].size)
        band[...] = (filters @ columns).reshape(band.shape)
    return from_product(y, x.dtype)


@defines(op.ConvTranspose)
def conv_transpose(operator: op.ConvTranspose, x: Array, weights: Array) -> Array:
    groups, window, extents = operator.groups, weights.shape[2:], x.shape[2:]
    ((_, shape),) = operator.infer([Value(x.dtype, x.shape), Value(weights.dtype, weights.shape)])
    dtype = product_type(x, weights, len(weights) * math.prod(window))
    columns = np.ascontiguousarray(x, dtype).reshape(len(x), groups, len(weights) // groups, math.prod(extents))
    y = np.zeros(shape, dtype)
    for tap in np.ndindex(window):
        filters = np.ascontiguousarray(weights[(..., *tap)], dtype).reshape(groups, columns.shape[2], weights.shape[1])
        spread = (filters.swapaxes(1, 2) @ columns).reshape(*shape[:2], *extents)
        sources, targets = [slice(None)] * 2, [slice(None)] * 2
        for axis, stride in enumerate(operator.strides):
            offset = tap[axis] * operator.dilations[axis] - operator.pads_before[axis]
            first = max(0, -(offset // stride))
            count = max(0, min(extents[axis], -((offset - shape[2 + axis]) // stride)) - first)
            sources.append(slice(first, first + count))
            targets.append(slice(offset + first * stride, offset + (first + count) * stride, stride))
        y[tuple(targets)] += spread[tuple(sources)]
    return from_product(y, x.dtype)


def _taps(operator: op.Pool, x: Array, pad_fill: Any, overhang_fill: Any) -> list[Array]:
    """For each place in the window, what every window holds there."""
    padded = _padded(x, operator.pads_before, operator.pads_after, pad_fill)
    extended = _padded(padded, (0,) * len(operator.window), operator.overhang, overhang_fill)
    windows = _windows(operator, extended, operator.window)
    return [windows[(..., *tap)] for tap in np.ndindex(operator.window)]


@defines(op.Pool)
def pool(operator: op.Pool, x: Array) -> Any:
    if operator.kind == "argmax":
        return _argmax_pool(operator, x)
    counts_pads = operator.kind == "average" and operator.count_pads
    counts = np.asarray(sum(_taps(operator, np.ones((1, 1, *x.shape[2:]), np.int32), counts_pads, 0)))
    if operator.kind == "average":
        return sum(_taps(operator, x.astype(np.float64), 0, 0)) / np.maximum(counts, 1)
    lowest, _ = far_ends(x.dtype)
    largest = functools.reduce(np.maximum, _taps(operator, x, lowest, lowest))
    return np.where(counts > 0, largest, np.finfo(x.dtype).min) if x.dtype.kind == "f" else largest


def _argmax_pool(operator: op.Pool, x: Array) -> Array:
    numbering = np.arange(math.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
    best, found = np.zeros((), x.dtype), np.array(-1)
    for values, positions in zip(_taps(operator, x, 0, 0), _taps(operator, numbering, -1, -1), strict=True):
        wins = (positions >= 0) & ((found < 0) | ~((values <= best) | np.isnan(best)))
        best, found = np.where(wins, values, best), np.where(wins, positions, found)
    return found


@defines(op.Resample)
def resample(operator: op.Resample, x: Array, *tables: Array) -> Array:
    for axis, indices, weights in zip(operator.axes, tables[::2], tables[1::2], strict=True):
        y = np.zeros((*x.shape[:axis], len(indices), *x.shape[axis + 1 :]), x.dtype)
        for positions, column in zip(indices.T, weights.T, strict=True):
            factors = column.reshape(-1, *[1] * (x.ndim - axis - 1))
            np.add(y, x.take(positions, axis) * factors, out=y, where=factors != 0)
        x = y
    return x
