"""The table of definitions, and what they all have in common."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from edgekit.ir import Array, Value
from edgekit.ir import operators as op

Definition = TypeVar("Definition", bound=Callable[..., Any])
DEFINITIONS: dict[type[op.Operator], Callable[..., Any]] = {}

TAKING_HALF = (op.View, op.Concat, op.Pad, op.Gather, op.GatherElements, op.Scatter, op.Pool)


def defines(operator: type[op.Operator]) -> Callable[[Definition], Definition]:
    """Registers `function(operator, *arrays)`, which returns an array, or a tuple of them for several outputs.

    It gets float16 as float32, unless it is among TAKING_HALF. It may return a wider type than the output has:
    integers then wrap and floats round.
    """

    def register(function: Definition) -> Definition:
        DEFINITIONS[operator] = function
        return function

    return register


def evaluate(operator: op.Operator, arrays: Sequence[Array]) -> list[Array]:
    """The operator's outputs. They may share memory with the inputs, so neither may be written to."""
    arrays = [np.asarray(array) for array in arrays]
    types = operator.infer([Value(array.dtype, array.shape) for array in arrays])
    if all(0 in shape for _, shape in types):
        return [np.empty(shape, dtype) for dtype, shape in types]
    if not isinstance(operator, TAKING_HALF):
        arrays = [array.astype(np.float32) if array.dtype == np.float16 else array for array in arrays]
    with np.errstate(all="ignore"):
        result = DEFINITIONS[type(operator)](operator, *arrays)
        results = zip(result if isinstance(result, tuple) else [result], types, strict=True)
        return [np.asarray(array).astype(dtype, copy=False) for array, (dtype, _) in results]
