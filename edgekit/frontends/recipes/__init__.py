"""Compositions of IR operators that several formats need. Each takes the `Builder` first and knows no format."""

from edgekit.frontends.recipes.activations import (
    elu,
    hard_sigmoid,
    leaky_relu,
    mish,
    reciprocal_sqrt,
    relu,
    selu,
    softsign,
    thresholded_relu,
)
from edgekit.frontends.recipes.arrangement import (
    along,
    depth_to_space,
    pad,
    range_length,
    space_to_depth,
    split,
    squeeze,
    stack,
    tile,
    unsqueeze,
)
from edgekit.frontends.recipes.contraction import einsum
from edgekit.frontends.recipes.grid import grid_sample, interpolate
from edgekit.frontends.recipes.indexing import (
    check_coordinates,
    check_indices,
    check_lengths,
    gather_nd,
    one_hot,
    scatter_nd,
)
from edgekit.frontends.recipes.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    local_response_norm,
    scale_and_shift,
)
from edgekit.frontends.recipes.quantization import dequantize, quantize
from edgekit.frontends.recipes.resizing import Sampling, adaptive_average_pool, resize, sample
from edgekit.frontends.recipes.windows import Pads, conv, conv_transpose, pool, same_pads

__all__ = [
    "Pads", "Sampling", "adaptive_average_pool", "along", "batch_norm", "check_coordinates", "check_indices",
    "check_lengths", "conv", "conv_transpose", "depth_to_space", "dequantize", "einsum", "elu", "gather_nd",
    "grid_sample", "group_norm", "hard_sigmoid", "instance_norm", "interpolate", "layer_norm", "leaky_relu",
    "local_response_norm", "mish", "one_hot", "pad", "pool", "quantize", "range_length", "reciprocal_sqrt", "relu",
    "resize", "same_pads", "sample", "scale_and_shift", "scatter_nd", "selu", "softsign", "space_to_depth", "split",
    "squeeze", "stack", "thresholded_relu", "tile", "unsqueeze",
]  # fmt: skip
