"""Operators that move elements without computing on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edgekit.ir.operators.base import Operator, broadcast_shapes, common_dtype, require, require_axes, with_extent
from edgekit.ir.values import Shape, TensorType, Value, format_shape


@dataclass(frozen=True)
class View(Operator):
    """Base of the operators that a change of strides can express."""


@dataclass(frozen=True)
class Reshape(View):
    shape: Shape

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (x,) = inputs
        require(math.prod(self.shape) == x.size, f"it cannot reshape {x} to {format_shape(self.shape)}")
        return [TensorType(x.dtype, self.shape)]


@dataclass(frozen=True)
class Transpose(View):
    permutation: Shape

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (x,) = inputs
        require(sorted(self.permutation) == list(range(x.rank)), f"{list(self.permutation)} does not permute {x}")
        return [TensorType(x.dtype, tuple(x.shape[axis] for axis in self.permutation))]


@dataclass(frozen=True)
class Slice(View):
    """y[i] = x[starts + i * steps] for every i within `shape`. Steps may be negative."""

    starts: Shape
    steps: Shape
    shape: Shape

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (x,) = inputs
        require(len(self.starts) == len(self.steps) == len(self.shape) == x.rank, f"its slice does not fit {x}")
        for size, start, step, count in zip(x.shape, self.starts, self.steps, self.shape, strict=True):
            inside = count == 0 or (0 <= start < size and 0 <= start + (count - 1) * step < size)
            require(step != 0 and inside, f"its slice reaches outside {x}")
        return [TensorType(x.dtype, self.shape)]


@dataclass(frozen=True)
class Broadcast(View):
    shape: Shape

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (x,) = inputs
        fits = broadcast_shapes(x.shape, self.shape) == self.shape
        require(fits, f"it cannot broadcast {x} to {format_shape(self.shape)}")
        return [TensorType(x.dtype, self.shape)]


@dataclass(frozen=True)
class Concat(Operator):
    axis: int

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        for x in inputs:
            require_axes(x, self.axis)
        others = {with_extent(x.shape, self.axis, 0) for x in inputs}
        require(len(others) == 1, f"it cannot join {', '.join(map(str, inputs))} along axis {self.axis}")
        extent = sum(x.shape[self.axis] for x in inputs)
        return [TensorType(common_dtype(inputs), with_extent(inputs[0].shape, self.axis, extent))]


@dataclass(frozen=True)
class Pad(Operator):
    """(x, scalar fill). Pads are not negative. Reflecting and repeating pads are a Resample or a Gather."""

    before: Shape
    after: Shape

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        x, fill = inputs
        fits = len(self.before) == len(self.after) == x.rank and min((*self.before, *self.after), default=0) >= 0
        require(fits and fill.rank == 0, f"its pads do not fit {x}")
        return [TensorType(common_dtype(inputs), tuple(map(sum, zip(x.shape, self.before, self.after, strict=True))))]


@dataclass(frozen=True)
class Indexed(Operator):
    """Base of the operators that take indices along `axis`. A negative index counts from the end.

    An index that is still out of range reads zero and writes nothing. Where that is the caller's fault, the frontend
    adds a check beside the operator.
    """

    axis: int

    def check(self, x: Value, indices: Value) -> None:
        require_axes(x, self.axis)
        require(indices.dtype.kind in "iu", f"its indices are {indices.dtype}, not integers")

    def check_elements(self, x: Value, indices: Value) -> None:
        self.check(x, indices)
        others = (axis for axis in range(x.rank) if axis != self.axis)
        fits = indices.rank == x.rank and all(indices.shape[axis] <= x.shape[axis] for axis in others)
        require(fits, f"indices of {indices} do not fit {x}")


@dataclass(frozen=True)
class Gather(Indexed):
    """(x, indices), as numpy.take."""

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        x, indices = inputs
        self.check(x, indices)
        return [TensorType(x.dtype, (*x.shape[: self.axis], *indices.shape, *x.shape[self.axis + 1 :]))]


@dataclass(frozen=True)
class GatherElements(Indexed):
    """(x, indices) -> y[i] = x[i with indices[i] on the axis]."""

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        x, indices = inputs
        self.check_elements(x, indices)
        return [TensorType(x.dtype, indices.shape)]


@dataclass(frozen=True)
class Scatter(Indexed):
    """(x, indices, updates) -> x with updates[i] put at (i with indices[i] on the axis), in order along the axis.

    Each update is rounded to the type of x.
    """

    combine: Literal["replace", "add", "multiply", "minimum", "maximum"] = "replace"

    @property
    def accumulates(self) -> bool:
        """Whether rounding adds up over the updates of one element."""
        return self.combine in ("add", "multiply")

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        x, indices, updates = inputs
        self.check_elements(x, indices)
        require(indices.shape == updates.shape, f"updates of {updates} do not fit indices of {indices}")
        return [TensorType(common_dtype([x, updates]), x.shape)]
