"""Random numbers."""

import numpy as np

from edgekit.compiler.context import Context
from edgekit.compiler.fusion import FusionGroup
from edgekit.compiler.kernel import Kernel
from edgekit.compiler.lowering.registry import lowers
from edgekit.compiler.tensors import Tensor, divide_up
from edgekit.ir import Value
from edgekit.ir import operators as op


@lowers(op.Random)
def random(context: Context, group: FusionGroup, operator: op.Random, draw: Value) -> None:
    (result,) = group.outputs
    y = context.layer.outputs[result] = Tensor.scratch(context.placer.stored_dtype(result), result.shape)
    kernel = Kernel("random", width=4).define(normal=operator.distribution == "normal").sizes(size=y.size)
    kernel.bind("draw", context.read(draw).arrange([None]), width=1)
    kernel.bind("y", Tensor.dense(y.storage, [y.size]), writes=True).over(divide_up(y.size, 4))
    high, low = divmod(operator.seed, 2**32)
    context.launch(kernel.scalar("seed_low", np.uint32(low)).scalar("seed_high", np.uint32(high)))
