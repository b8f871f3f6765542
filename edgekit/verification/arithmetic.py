"""What the number formats hold, and which nodes round."""

import numpy as np

from edgekit.ir import Array, Node
from edgekit.ir import operators as op
from edgekit.ir.graph import kind
from edgekit.verification.analysis import ROUNDINGS, mixes
from edgekit.verification.distances import unmasked_magnitude

FLOAT_STEP = 2.0**-23
HALF_LARGEST = 65504.0
HALF_SMALLEST = 2.0**-14  # Adreno has no denormals, so anything below this may read as zero
HALF_STEP = 2.0**-10  # a whole step, because half images may round toward zero
TINY = 16 * HALF_SMALLEST  # a tensor that stays below this loses much of itself in half

EXACT = frozenset({"minimum", "maximum", "abs", "negate", *ROUNDINGS})
SATURATING = frozenset({"erf", "tanh", "sigmoid", "softplus", "silu", "hard_swish", "gelu", "gelu_tanh", "log"})


def half_slack(array: Array, share: float) -> Array:
    """For a tensor that is read through half precision."""
    sizes = unmasked_magnitude(array)
    return np.where(sizes < HALF_SMALLEST, sizes, share * sizes)


def saturates(node: Node) -> bool:
    """Whether engines compute it through numbers near 1, so that a small result has an absolute error."""
    is_logarithm = isinstance(node.operator, op.Softmax) and node.operator.log
    return kind(node) in SATURATING or is_logarithm or isinstance(node.operator, op.Recurrent)


def rounds(node: Node) -> bool:
    if isinstance(node.operator, op.Unary | op.Binary):
        return node.output.is_float and kind(node) not in EXACT
    if isinstance(node.operator, op.Cast):
        return node.output.is_float and not node.inputs[0].is_float
    summing = isinstance(node.operator, op.Scatter) and node.operator.accumulates
    return mixes(node) or summing or isinstance(node.operator, op.Quantize | op.Dequantize | op.Random | op.AllClose)
