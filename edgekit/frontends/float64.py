"""float64 constants. A graph holds them as float32, but what folds at conversion is computed from all their digits.

Otherwise an extent such as floor(size * ratio), or an integer that passes through float64, would come out wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edgekit import reference
from edgekit.ir import Array, Builder, DType, Value
from edgekit.ir import operators as op
from edgekit.ir.graph import FLOAT64_NOTICE
from edgekit.ir.values import FLOAT32

FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class Rounded(Value):
    """A float32 constant, with the numbers that it was rounded from."""

    digits: Array = field(kw_only=True, repr=False)
    is_float64: bool = field(kw_only=True)
    """Whether the source has it as float64. If not, it is a converter's own number, and takes its partner's type."""


def source_type(value: Value) -> DType:
    return FLOAT64 if isinstance(value, Rounded) and value.is_float64 else value.dtype


def source_data(value: Value) -> Array:
    """A constant's contents in its `source_type`."""
    assert value.data is not None
    return value.digits if isinstance(value, Rounded) and value.is_float64 else value.data


def float_type(x: Value) -> DType:
    """The type for float arithmetic on x whose result is rounded to x's type: a constant integer needs float64."""
    return FLOAT64 if x.data is not None and not x.is_float else FLOAT32


def source_cast(graph: Builder, x: Value, dtype: DTypeLike) -> Value:
    """A cast that the source asks for. A converter's own cast to float32 leaves a constant all its digits."""
    y = graph.cast(x, dtype)
    return Value(y.dtype, y.shape, y.data) if np.dtype(dtype) == FLOAT32 and isinstance(y, Rounded) else y


def _rounded(value: Value, digits: Array, is_float64: bool) -> Rounded:
    return Rounded(value.dtype, value.shape, value.data, digits=digits, is_float64=is_float64)


def _widened(value: Value) -> Array:
    if isinstance(value, Rounded):
        return value.digits
    return source_data(value).astype(FLOAT64) if value.dtype == FLOAT32 else source_data(value)


class SourceBuilder(Builder):
    """A constant is the source's float64 when it is made, or cast, with that type spelled out."""

    def __init__(self) -> None:
        super().__init__(reference.evaluate)

    @property
    def has_float64_data(self) -> bool:
        return FLOAT64_NOTICE in self.notices

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> Value:
        if np.dtype(dtype) == FLOAT64:
            self.notices.append(FLOAT64_NOTICE)
        return super().input(name, dtype, shape)

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        value, is_float64 = super().constant(data, dtype), dtype is not None and np.dtype(dtype) == FLOAT64
        if is_float64 or (value.dtype == FLOAT32 and isinstance(data, int | float)):
            return _rounded(value, np.asarray(data, FLOAT64), is_float64)
        return value

    def cast(self, x: Value, dtype: DTypeLike) -> Value:
        y, is_float64 = super().cast(x, dtype), np.dtype(dtype) == FLOAT64
        if is_float64 and x.data is None:
            self.notices.append(FLOAT64_NOTICE)
        if y.data is None or source_type(x) == FLOAT64:
            return y
        if is_float64 or (y.dtype == FLOAT32 and x.size == 1 and not x.is_float):
            self.reserve(FLOAT64.itemsize * x.size)
            return _rounded(y, source_data(x).astype(FLOAT64), is_float64)
        if isinstance(x, Rounded) and not y.is_float:
            return Value.constant(reference.evaluate(op.Cast(y.dtype), [x.digits])[0])
        return y

    def apply_all(self, operator: op.Operator, *inputs: Value) -> tuple[Value, ...]:
        outputs = super().apply_all(operator, *inputs)
        if FLOAT64 not in map(source_type, inputs):
            keeps_digits = isinstance(operator, op.Reshape) and isinstance(inputs[0], Rounded)
            return (
                (_rounded(outputs[0], _widened(inputs[0]).reshape(outputs[0].shape), False),)
                if keeps_digits
                else outputs
            )
        if outputs[0].data is None:
            self.notices.append(FLOAT64_NOTICE)
            return outputs
        results = reference.evaluate(operator, list(map(_widened, inputs)))
        if isinstance(operator, op.Broadcast):  # which takes no memory
            return (_rounded(outputs[0], results[0], True),)
        self.reserve(sum(each.nbytes for each in results))
        return tuple(self.constant(each, each.dtype) for each in results)
