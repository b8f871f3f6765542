"""Operators that look along whole axes. Float sums run in float64, so that their order does not matter."""

import math
from typing import Any

import numpy as np

from edgekit.ir import Array, DType, Shape
from edgekit.ir import operators as op
from edgekit.reference import functions
from edgekit.reference.definitions import defines


def far_ends(dtype: DType) -> tuple[Any, Any]:
    """The lowest and the highest value of a type."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (-np.inf, np.inf) if dtype.kind == "f" else (False, True)


def _sum_type(x: Array) -> DType:
    return np.dtype(f"{x.dtype.kind}8")


def _mean(x: Array, axes: Shape) -> Any:
    total = np.asarray(x.sum(axes, _sum_type(x), keepdims=True))
    return functions.divide(total, np.array(math.prod(x.shape[axis] for axis in axes), total.dtype)).astype(x.dtype)


@defines(op.Reduce)
def reduce(operator: op.Reduce, x: Array) -> Any:
    lowest, highest = far_ends(x.dtype)
    match operator.kind:
        case "sum":
            return x.sum(operator.axes, _sum_type(x), keepdims=True)
        case "mean":
            return _mean(x, operator.axes)
        case "product":
            return x.prod(operator.axes, keepdims=True)
        case "minimum":
            return x.min(operator.axes, keepdims=True, initial=highest)
        case "maximum":
            return x.max(operator.axes, keepdims=True, initial=lowest)


@defines(op.ArgReduce)
def arg_reduce(operator: op.ArgReduce, x: Array) -> Any:
    axis, find = operator.axis, np.argmax if operator.largest else np.argmin
    if operator.last:
        return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=True)
    return find(x, axis, keepdims=True)


@defines(op.TopK)
def top_k(operator: op.TopK, x: Array) -> tuple[Array, Array]:
    axis = operator.axis
    if operator.largest:  # negating would wrap integers and leave NaN last
        order = x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)
    else:
        order = np.argsort(x, axis, stable=True)
    positions = order.take(np.arange(operator.count), axis)
    return np.take_along_axis(x, positions, axis), positions


@defines(op.Cumulative)
def cumulative(operator: op.Cumulative, x: Array) -> Array:
    direction = -1 if operator.reverse else 1
    terms = np.moveaxis(x, operator.axis, 0)[::direction]
    if operator.exclusive:
        terms = np.concatenate([np.full_like(terms[:1], operator.kind == "product"), terms[:-1]])
    y = terms.cumsum(0, _sum_type(x)) if operator.kind == "sum" else terms.cumprod(0)
    return np.moveaxis(y[::direction], 0, operator.axis)


@defines(op.Softmax)
def softmax(operator: op.Softmax, x: Array) -> Any:
    shifted = x - x.max(operator.axis, keepdims=True, initial=-np.inf)
    powers = np.exp(shifted)
    total = powers.sum(operator.axis, np.float64, keepdims=True)
    return shifted - np.log(total) if operator.log else powers / total.astype(x.dtype)


@defines(op.Normalize)
def normalize(operator: op.Normalize, x: Array) -> Any:
    deviation = x - _mean(x, operator.axes) if operator.centered else x
    return deviation / np.sqrt(_mean(deviation * deviation, operator.axes) + operator.epsilon)


@defines(op.AllClose)
def all_close(operator: op.AllClose, actual: Array, expected: Array) -> Any:
    within = np.abs(actual - expected) <= operator.atol + operator.rtol * np.abs(expected)
    close = np.where(np.isinf(actual) | np.isinf(expected), actual == expected, within)
    return np.all(close | (np.isnan(actual) & np.isnan(expected) & operator.equal_nan))
