"""Operators that move elements. Views give NumPy views."""

from typing import Any

import numpy as np

from edgekit.ir import Array
from edgekit.ir import operators as op
from edgekit.reference.definitions import defines


@defines(op.Reshape)
def reshape(operator: op.Reshape, x: Array) -> Array:
    return x.reshape(operator.shape)


@defines(op.Transpose)
def transpose(operator: op.Transpose, x: Array) -> Array:
    return x.transpose(operator.permutation)


@defines(op.Slice)
def slice_(operator: op.Slice, x: Array) -> Any:
    from_starts = x[
        tuple(slice(start, None, step) for start, step in zip(operator.starts, operator.steps, strict=True))
    ]
    return from_starts[tuple(map(slice, operator.shape))]


@defines(op.Broadcast)
def broadcast(operator: op.Broadcast, x: Array) -> Array:
    return np.broadcast_to(x, operator.shape)


@defines(op.Concat)
def concat(operator: op.Concat, *parts: Array) -> Array:
    return np.concatenate(parts, operator.axis)


@defines(op.Pad)
def pad(operator: op.Pad, x: Array, fill: Array) -> Array:
    y = np.full(tuple(map(sum, zip(operator.before, x.shape, operator.after, strict=True))), fill, x.dtype)
    y[tuple(slice(start, start + size) for start, size in zip(operator.before, x.shape, strict=True))] = x
    return y


def _resolve(indices: Array, extent: int) -> tuple[Array, Array]:
    """Indices that NumPy can take, and where the given ones were in range."""
    inside = np.asarray((indices >= -extent) & (indices < extent))
    return np.where(inside, indices, 0).astype(np.intp), inside


def _element_positions(indices: Array, axis: int) -> tuple[Array, ...]:
    grids = np.indices(indices.shape, sparse=True)
    return tuple(np.broadcast_arrays(*grids[:axis], indices, *grids[axis + 1 :]))


@defines(op.Gather)
def gather(operator: op.Gather, x: Array, indices: Array) -> Any:
    axis = operator.axis
    if not x.size:
        return np.zeros((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
    positions, inside = _resolve(indices, x.shape[axis])
    key: Any = (*[slice(None)] * axis, positions)
    y = x[key]
    return y if inside.all() else np.where(inside.reshape(inside.shape + (1,) * (x.ndim - axis - 1)), y, False)


@defines(op.GatherElements)
def gather_elements(operator: op.GatherElements, x: Array, indices: Array) -> Array:
    if not x.size:
        return np.zeros(indices.shape, x.dtype)
    positions, inside = _resolve(indices, x.shape[operator.axis])
    return np.where(inside, x[_element_positions(positions, operator.axis)], False)


@defines(op.Scatter)
def scatter(operator: op.Scatter, x: Array, indices: Array, updates: Array) -> Array:
    positions, inside = _resolve(indices, x.shape[operator.axis])
    targets = tuple(each[inside] for each in _element_positions(positions, operator.axis))
    y = x.copy()
    if operator.combine == "replace":
        y[targets] = updates[inside]  # NumPy assigns repeated positions in order
    else:
        getattr(np, operator.combine).at(y, targets, updates[inside])
    return y
