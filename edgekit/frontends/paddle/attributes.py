"""The attributes that no converter names, and that are known to leave an inference result as it is.

Any other is refused, since it may change the result. Names are Paddle 3's.
"""

import re
from collections.abc import Collection
from typing import Any

from edgekit.errors import UnsupportedModelError

BOOKKEEPING = frozenset(
    {"op_callstack", "op_device", "op_namescope", "op_role", "op_role_var", "op_dist_attr", "with_quant_attr"}
    | {"struct_name", "name", "origin_id", "chunk_id", "stop_gradient", "persistable", "trainable"}
    | {"is_parameter", "is_distributed", "is_inplace", "need_clip", "support_inplace", "inplace"}
)
KERNEL_CHOICE = frozenset(
    {"use_cudnn", "use_gpudnn", "use_mkldnn", "use_onednn", "use_quantizer", "mkldnn_data_type", "onednn_data_type"}
    | {"exhaustive_search", "workspace_size_mb", "use_addto", "force_fp32_output", "force_cpu", "place", "place_type"}
    | {"x_data_format", "y_data_format"}
)
EVERYWHERE = BOOKKEEPING | KERNEL_CHOICE | {"is_test"}
"""A converter whose operator computes otherwise in training names `is_test` itself."""

RECORDED_RANGE = re.compile(
    r"(out|x|y|input|output|filter|w)\d*_threshold|out_scale|skip_quant|enable_int8|quantization_type|bit_length"
    r"|(weight|activation)_bits"
)
"""What PaddleSlim notes on a float layer, for engines that would quantise it. Paddle's executor reads none of it."""

_REDUCTIONS = ("all", "amax", "amin", "any", "max", "mean", "min", "prod", "sum")
_TABLES = {"sparse", "is_sparse", "remote_prefetch", "entry", "entry_config", "table_class", "table_names"}
_TABLES |= {"trainer_id", "slot", "grad_inplace", "epmap", "height_sections"}

BY_OPERATOR: dict[str, Collection[str]] = {
    # They are for training.
    **dict.fromkeys(("batch_norm", "sync_batch_norm"), ("momentum",)),
    **dict.fromkeys(("embedding", "lookup_table"), _TABLES),
    **dict.fromkeys(("fake_quantize_moving_average_abs_max", "moving_average_abs_max_scale"), ("moving_rate",)),
    **dict.fromkeys(("quantize_linear", "dequantize_linear"), ("moving_rate",)),
    "fake_quantize_dequantize_moving_average_abs_max": {"moving_rate"},
    "fake_quantize_range_abs_max": {"window_size"},
    "dropout": {"seed", "fix_seed"},
    "gather": {"overwrite"},
    "p_norm": {"epsilon"},
    # The operands say the same.
    **dict.fromkeys((*_REDUCTIONS, "cast"), ("in_dtype",)),
    **dict.fromkeys(("slice", "slice_array", "strided_slice"), ("infer_flags",)),
    "repeat_interleave": {"output_size"},
    "rnn": {"input_size", "hidden_size", "dropout_prob", "seed"},
    "set_value": {"dtype"},
    "unstack": {"num"},
    "create_array": {"dtype"},
    # They choose among ways to the same result.
    **dict.fromkeys(("softmax", "transpose"), ("data_format",)),
    "argsort": {"stable"},
    "deformable_conv": {"im2col_step"},
    "one_hot": {"allow_out_of_range"},
    "topk": {"sorted"},
    # How Paddle runs a body.
    "if": {"sub_block", "is_scalar_condition", "skip_eager_deletion_vars"},
    "while": {"sub_block", "skip_eager_deletion_vars"},
}

NEUTRAL: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("fuse_relu", "fuse_brelu", "fuse_with_relu", "fuse_relu_before_depthwise_conv"), (False,)),
    **dict.fromkeys(("fuse_residual_connection", "fuse_eltwise"), (False,)),
    **dict.fromkeys(("fuse_alpha", "fuse_beta", "shift", "shift_in"), (0,)),
    **dict.fromkeys(("scale_in", "scale_in_eltwise", "scale_out", "scale_weights", "scale_x", "scale_y"), (1, [1])),
    **{f"fused_{step}_{operand}": ([],) for step in ("reshape", "transpose") for operand in ("x", "y", "out")},
    **dict.fromkeys(("fuse_activation", "str_value"), ("",)),
    "fuse_brelu_threshold": (6,),
    "head_number": (1,),
}
"""Optimisers fuse further work into an operator through these. Exports carry them, at the values that mean none."""

NEUTRAL_BY_OPERATOR: dict[tuple[str, str], tuple[Any, ...]] = {
    **{(kind, "dtype"): (-1,) for kind in _REDUCTIONS},
    ("one_hot", "dtype"): (5,),  # float32
    ("slice_array", "axes"): ([0],),
}


def is_harmless(kind: str, name: str, value: Any) -> bool:
    """Raises for an attribute that would be at another value."""
    if name in EVERYWHERE or name in BY_OPERATOR.get(kind, ()):
        return True
    neutral = NEUTRAL_BY_OPERATOR.get((kind, name)) or NEUTRAL.get(name)
    if neutral and value not in neutral:
        raise UnsupportedModelError(f"its attribute {name!r} is supported only as {neutral[0]!r}")
    return bool(neutral or RECORDED_RANGE.fullmatch(name))
