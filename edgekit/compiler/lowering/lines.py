"""Reductions, softmax and normalisation: the kernels of `common/lines.cl`."""

import math
from collections.abc import Sequence

import numpy as np

from edgekit.compiler import grid
from edgekit.compiler.context import Context
from edgekit.compiler.epilogue import Epilogue, Outlet, compute_type
from edgekit.compiler.fusion import Group
from edgekit.compiler.kernel import Kernel
from edgekit.compiler.layout import Layout
from edgekit.compiler.lowering.registry import lowers
from edgekit.compiler.tensors import Tensor, divide_up, memory_order, merge_axes
from edgekit.ir import DType, Value
from edgekit.ir import operators as op
from edgekit.ir.values import BOOL, FLOAT32, INT64
from edgekit.plan import Schedule

TEAM_SIZE, LARGE_TEAM_SIZE = 32, 128
LONG_LINE_STEPS = 4096
_FUNCTIONS = {"sum": "add", "mean": "add", "product": "multiply", "minimum": "minimum", "maximum": "maximum"}


def extreme(dtype: DType, largest: bool) -> float:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if largest else np.iinfo(dtype).min
    return largest if dtype == BOOL else math.inf if largest else -math.inf


def line_kernel(
    context: Context, template: str, x: Tensor, axes: Sequence[int], outlet: Outlet, dtype: DType, team: bool = False
) -> Kernel:
    """The outlet has the shape of x, or 1 along the reduced axes."""
    order = memory_order(x)
    if outlet.output.padded_axis is not None or outlet.output.is_image:
        order = [*(axis for axis in order if axis != 1), 1]
    across = bool(order) and order[-1] in axes
    groups = [axis for axis in order if axis not in axes], [axis for axis in order if axis in axes]
    (source, *rest), (kept, reduced) = merge_axes([x, *(each.broadcast(x.shape) for each in outlet.tensors)], *groups)
    lanes, axis = context.target.lanes, -1 if across else len(kept) - 1
    width = lanes if source.shape[axis] >= lanes or rest[0].padding or rest[0].is_image else 1
    steps = (*reduced[:-1], divide_up(reduced[-1], width if across else 1))
    lines = divide_up(kept[-1], 1 if across else width), math.prod(kept[:-1])
    wanted = LARGE_TEAM_SIZE if math.prod(steps) >= LONG_LINE_STEPS else TEAM_SIZE
    members = grid.largest_group(wanted, context.description, item_bytes=8 * width) if team else 0
    kernel = Kernel(template, width, group=(members, 1, 1) if team else None).over(*([members] if team else []), *lines)
    kernel.define(kept=len(kept), reduced=len(reduced), across=across, team=members, accumulator=compute_type(dtype))
    kernel.define(ragged=across and reduced[-1] % width != 0).bind("x", source, axis).sizes(extent=kept, steps=steps)
    kernel.sizes(steps=math.prod(steps), last_extent=reduced[-1], length=math.prod(reduced))
    context.draft.operations += x.size
    return kernel.emit(outlet.over(rest), dtype, axis, 1 if across and template == "reduce" else width)


def _lower(context: Context, group: Group, template: str, x: Value, axes: Sequence[int]) -> Kernel:
    length = math.prod(x.shape[axis] for axis in axes)
    crowded = length >= 2 * TEAM_SIZE and x.size < length * context.target.busy_items
    variants = ["serial"] if context.target.serial else ["team", "serial"] if crowded else ["serial", "team"]
    variant = context.choose((), [Schedule(each) for each in variants]).variant
    context.draft.label = f"{template}_{variant}"
    source = context.read(x)
    packed = x.rank >= 3 and source.channels_last and not (template == "reduce" and 1 in axes)
    outlet = context.outlet(group, Layout.PACKED if packed else Layout.DENSE)
    return line_kernel(context, template, source, axes, outlet, x.dtype, variant == "team")


@lowers(op.Reduce)
def reduce(context: Context, group: Group, operator: op.Reduce, x: Value) -> None:
    kind = operator.kind
    wide = x.dtype if x.dtype.itemsize == 8 else INT64
    summed = wide if kind == "mean" and not x.is_float else x.dtype
    identity = extreme(x.dtype, kind == "minimum") if kind in ("minimum", "maximum") else kind == "product"
    kernel = _lower(context, group, "reduce", x, operator.axes).number("identity", identity, summed)
    context.launch(kernel.define(function=_FUNCTIONS[kind], mean=kind == "mean", accumulator=compute_type(summed)))


@lowers(op.Softmax)
def softmax(context: Context, group: Group, operator: op.Softmax, x: Value) -> None:
    context.launch(_lower(context, group, "softmax", x, [operator.axis]).define(log=operator.log))


@lowers(op.Normalize)
def normalize(context: Context, group: Group, operator: op.Normalize, x: Value) -> None:
    kernel = _lower(context, group, "normalize", x, operator.axes).define(centered=operator.centered)
    context.launch(kernel.number("epsilon", operator.epsilon))


@lowers(op.AllClose)
def all_close(context: Context, group: Group, operator: op.AllClose, actual: Value, expected: Value) -> None:
    matches = Tensor.scratch(BOOL, actual.shape)
    test = Epilogue(matches)
    operands = [test.operand(context.read(value), FLOAT32) for value in (actual, expected)]
    limits = [test.scalar(number, "float") for number in (operator.rtol, operator.atol, operator.equal_nan)]
    context.map(test.finish(test.call("is_close", *operands, *limits, returns="int")))
    verdict = Outlet((context.write(group.outputs[0], Layout.DENSE),))
    kernel = line_kernel(context, "reduce", matches, range(actual.rank), verdict, BOOL, team=not context.target.serial)
    context.launch(kernel.define(function="minimum", mean=False).number("identity", 1, BOOL))
