"""A Paddle program, whichever kind of file it came from. Operators and their parameters have Paddle 3's names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgekit.errors import UnsupportedModelError
from edgekit.ir import DType, Shape
from edgekit.ir.operators.base import require
from edgekit.ir.values import DTYPES

Names = tuple[str, ...]
"""An operand or a result: no tensor, one, or a list of them."""

TYPE_CODES = {
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64", 20: "uint8", 21: "int8",
    22: "bfloat16", 23: "complex64", 24: "complex128", 36: "uint16", 37: "uint32", 38: "uint64",
}  # fmt: skip
NUMPY_TYPES = {dtype.name: dtype for dtype in (*DTYPES, np.dtype("float64"))}


def numpy_type(element: int | str) -> DType:
    """From the code that protobuf messages use, or the name that JSON programs use."""
    name = TYPE_CODES.get(element, element) if isinstance(element, int) else element
    if name not in NUMPY_TYPES:
        raise UnsupportedModelError(f"tensors of {name} are not supported")
    return NUMPY_TYPES[name]


@dataclass(frozen=True)
class Declaration:
    element: int | str
    shape: Shape
    """An open dimension is negative."""

    @property
    def dtype(self) -> DType:
        return numpy_type(self.element)


@dataclass(frozen=True)
class Operation:
    kind: str
    name: str
    operands: Mapping[int | str, Names]
    """By the position or the name of the converter's parameter."""
    results: tuple[Names, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    blocks: tuple["Block", ...] = ()
    spelling: str = ""
    """The operator's name in the file, where it is not `kind`."""

    def nested(self) -> Iterator["Operation"]:
        """This operation and all those inside it."""
        yield self
        for block in self.blocks:
            for operation in block.operations:
                yield from operation.nested()

    def reads(self) -> list[str]:
        operands = [name for each in self.nested() for names in each.operands.values() for name in names]
        return operands + [name for each in self.nested() for block in each.blocks for name in block.results]

    def writes(self) -> list[str]:
        return [name for each in self.nested() for names in each.results for name in names]


@dataclass(frozen=True)
class Block:
    """The body of a branch or a loop. It sees every tensor around it, and may overwrite them."""

    operations: tuple[Operation, ...]
    arguments: Names = ()
    results: Names = ()


@dataclass(frozen=True)
class Program:
    """Tensors are variables: a later operation may write a name again."""

    operations: tuple[Operation, ...]
    inputs: Names
    outputs: Mapping[str, str]
    """The tensor behind each output's name."""
    weights: Names
    types: Mapping[str, Declaration]

    def check(self) -> None:
        require(self.outputs, "it has no outputs, so it is not an inference model. Export it with paddle.jit.save")
        require(len(set(self.inputs)) == len(self.inputs), "two of its inputs have one name")
        for name in (*self.inputs, *self.weights):
            require(name in self.types, f"{name!r} is not declared as a dense tensor")
