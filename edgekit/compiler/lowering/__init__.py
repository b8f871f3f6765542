"""From a group of nodes to kernel launches. Importing a module here registers its operators."""

from edgekit.compiler.context import Context
from edgekit.compiler.fusion import Group
from edgekit.compiler.layout import Layout
from edgekit.compiler.lowering import (  # noqa: F401
    attention,
    convolution,
    detection,
    lines,
    matmul,
    movement,
    random,
    recurrent,
    sampling,
    scans,
)
from edgekit.compiler.lowering.registry import LOWERINGS


def lower(context: Context, group: Group) -> None:
    with context.layer(group.nodes) as draft:
        if all(value.size == 0 for value in group.outputs):
            draft.nodes.clear()
            context.stored.update({value: context.placer.place(value, Layout.DENSE) for value in group.outputs})
        elif group.anchor is None:
            context.map(context.outlet(group, context.choose_layout(group)))
        else:
            LOWERINGS[type(group.anchor.operator)](context, group, group.anchor.operator, *group.anchor.inputs)
        draft.operations += len(group.epilogue) * group.outputs[0].size
