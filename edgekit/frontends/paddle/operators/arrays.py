"""Tensor arrays: the lists that loops append to. Loops are unrolled, so a list's members are known at conversion."""

from edgekit.frontends import recipes
from edgekit.frontends.paddle.table import Ints, TensorArray, converts
from edgekit.ir import Builder, Value
from edgekit.ir.operators.base import require
from edgekit.ir.values import INT64


@converts("create_array")
def create(graph: Builder) -> TensorArray:
    return TensorArray(())


@converts("array_write")
def write(graph: Builder, array: TensorArray, x: Value, i: int) -> TensorArray:
    require(0 <= i <= len(array.members), f"it writes place {i} of an array of {len(array.members)}")
    return TensorArray((*array.members[:i], x, *array.members[i + 1 :]))


@converts("array_read", "slice_array_dense")
def read(graph: Builder, x: TensorArray, i: int) -> Value:
    return x.members[i]


@converts("slice_array")
def part(
    graph: Builder, x: TensorArray, starts: int, ends: int, *, decrease_axis: Ints | None = None
) -> Value | TensorArray:
    return x.members[starts] if decrease_axis else TensorArray(x.members[starts:ends])


@converts("assign_array")
def copy(graph: Builder, x: TensorArray) -> TensorArray:
    return x


@converts("array_pop")
def pop(graph: Builder, x: TensorArray, *, index: int = -1) -> tuple[TensorArray, Value]:
    members = list(x.members)
    popped = members.pop(index)
    return TensorArray(tuple(members)), popped


@converts("array_length")
def length(graph: Builder, x: TensorArray) -> Value:
    return graph.constant(len(x.members), INT64)


@converts("array_to_tensor")
def join(graph: Builder, x: TensorArray, *, axis: int = 0, use_stack: bool = False) -> Value:
    require(x.members, "its array is empty")
    return recipes.stack(graph, x.members, axis) if use_stack else graph.concat(x.members, axis)
