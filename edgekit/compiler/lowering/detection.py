"""Non-maximum suppression and RoiAlign."""

from edgekit.compiler.context import Context
from edgekit.compiler.fusion import Group
from edgekit.compiler.kernel import Kernel
from edgekit.compiler.layout import Layout, channels_last
from edgekit.compiler.lowering.registry import lowers
from edgekit.compiler.space import over_positions
from edgekit.compiler.tensors import Tensor
from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.ir.operators.detection import MAX_ROI_SAMPLES
from edgekit.ir.values import INT32


@lowers(op.NonMaxSuppression)
def suppress(context: Context, group: Group, operator: op.NonMaxSuppression, boxes: Value, scores: Value) -> None:
    batch, classes, box_count = scores.shape
    lists = Tensor.scratch(INT32, (batch * classes, box_count + 1))
    kernel = Kernel("suppress").bind("boxes", context.read(boxes)).bind("scores", context.read(scores))
    kernel.bind("list", Tensor.dense(lists.storage, (batch, classes, box_count + 1)), writes=True)
    kernel.number("iou_threshold", operator.iou_threshold).number("score_threshold", operator.score_threshold)
    context.launch(kernel.sizes(box_count=box_count, per_class=min(operator.per_class, box_count)).over(classes, batch))

    rows, count = (context.write(value, Layout.DENSE) for value in group.outputs)
    kernel = Kernel("selected_boxes").bind("list", lists).bind("rows", rows, writes=True)
    kernel.bind("count", count.arrange([None]), writes=True).over(max(rows.shape[0], 1))
    context.launch(kernel.sizes(lines=batch * classes, classes=classes, box_count=box_count, capacity=rows.shape[0]))


@lowers(op.RoiAlign)
def roi_align(context: Context, group: Group, operator: op.RoiAlign, x: Value, regions: Value, batches: Value) -> None:
    outlet = context.outlet(group, Layout.PACKED).view(channels_last)
    kernel = over_positions(Kernel("roi_align", context.target.lanes), outlet.output.shape)
    kernel.define(average=operator.kind == "average", half_pixel=operator.half_pixel)
    kernel.bind("x", channels_last(context.read(x))).number("scale", operator.spatial_scale)
    kernel.bind("regions", context.read(regions), width=1).bind("batches", context.read(batches), width=1)
    kernel.sizes(pictures=x.shape[0], size=x.shape[2:], samples=operator.samples, most_samples=MAX_ROI_SAMPLES)
    context.launch(kernel.emit(outlet, x.dtype))
