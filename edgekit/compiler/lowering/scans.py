"""Operators that walk along one axis in order, or sort along it."""

import math

from edgekit.compiler.context import Context
from edgekit.compiler.fusion import Group
from edgekit.compiler.kernel import Kernel
from edgekit.compiler.layout import Layout, axis_last
from edgekit.compiler.lowering.registry import lowers
from edgekit.compiler.space import over_positions
from edgekit.compiler.tensors import Tensor, divide_up
from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.ir.values import INT32, INT64

FIRST_FAN, LATER_FAN = 32, 8
"""Runs that one pass of the sort merges. Those of the first pass have one entry, and need no search."""


@lowers(op.ArgReduce)
def arg_reduce(context: Context, group: Group, operator: op.ArgReduce, x: Value) -> None:
    source = axis_last(context.read(x), operator.axis)
    kernel = over_positions(Kernel("arg_reduce"), source.shape[:-1]).bind("x", source).sizes(length=source.shape[-1])
    kernel.define(largest=operator.largest, last=operator.last)
    context.launch(kernel.emit(context.outlet(group, Layout.DENSE), INT64))


@lowers(op.Cumulative)
def cumulative(context: Context, group: Group, operator: op.Cumulative, x: Value) -> None:
    source = axis_last(context.read(x), operator.axis)
    outlet = context.outlet(group, Layout.DENSE).view(lambda each: axis_last(each, operator.axis))
    kernel = over_positions(Kernel("cumulative"), source.shape[:-1]).bind("x", source).sizes(length=source.shape[-1])
    function = "add" if operator.kind == "sum" else "multiply"
    kernel.define(function=function, exclusive=operator.exclusive, reverse=operator.reverse)
    context.launch(kernel.emit(outlet, x.dtype))


@lowers(op.TopK)
def top_k(context: Context, group: Group, operator: op.TopK, x: Value) -> None:
    source = axis_last(context.read(x), operator.axis)
    values, positions = (axis_last(context.write(value, Layout.DENSE), operator.axis) for value in group.outputs)
    *extents, length = source.shape
    lines, covered = math.prod(extents), 1
    runs: Tensor | None = None
    while True:
        fan = LATER_FAN if runs else FIRST_FAN
        run_count, kept = divide_up(length, covered), min(covered, operator.count)
        kernel = Kernel("top_k").define(rank=len(extents), largest=operator.largest).bind("x", source)
        kernel.sizes(extent=extents, length=length, count=operator.count, fan=fan)
        kernel.sizes(run_count=run_count, covered=covered, kept=kept).over(run_count * kept, lines)
        if runs:
            kernel.bind("runs", runs)
        if run_count <= fan:
            context.launch(kernel.bind("values", values, writes=True).bind("positions", positions, writes=True))
            return
        covered *= fan
        runs = Tensor.scratch(INT32, (lines, divide_up(length, covered) * min(covered, operator.count)))
        context.launch(kernel.bind("merged", runs, writes=True).sizes(merged_kept=min(covered, operator.count)))
