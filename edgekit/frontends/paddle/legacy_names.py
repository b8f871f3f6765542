"""What Paddle 3 calls the operators and parameters of a ProgramDesc.

A name that is not listed stays, in snake case and without a trailing `Tensor` or `TensorList`.
"""

EVERYWHERE = {
    "data_layout": "data_format",
    "dim": "axis",
    "input": "x",
    "keep_dim": "keepdim",
    "keepdims": "keepdim",
    "ksize": "kernel_size",
    "lambda": "threshold",
}

_ARITHMETIC = {
    "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "min": "minimum", "max": "maximum",
    "mod": "remainder", "floordiv": "floor_divide",
}  # fmt: skip
_RESIZE = {"size": "size_tensor", "Scale": "scale_tensor"}
_CONSTANTS = dict.fromkeys(("bool_values", "int32_values", "int64_values", "fp32_values", "fp64_values"), "values")

OPERATORS: dict[str, tuple[str, dict[str, str]]] = {
    **{f"elementwise_{old}": (new, {}) for old, new in _ARITHMETIC.items()},
    **{
        f"reduce_{kind}": (kind, {"out_dtype": "dtype"})
        for kind in ("sum", "mean", "prod", "min", "max", "amin", "amax", "all", "any")
    },
    **{
        f"{kind}_interp_v2": (f"{kind}_interp", _RESIZE)
        for kind in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
    },
    **{f"{kind}_interp": (f"{kind}_interp", _RESIZE) for kind in ("nearest", "bilinear")},
    "addmm": ("addmm", {"input": "input"}),
    "affine_grid": ("affine_grid", {"theta": "x"}),
    "allclose": ("allclose", {"other": "y"}),
    "arg_max": ("argmax", {}),
    "arg_min": ("argmin", {}),
    "assign_value": ("assign_value", _CONSTANTS),
    "atan2": ("atan2", {"x1": "x", "x2": "y"}),
    "brelu": ("hardtanh", {}),
    "cast": ("cast", {"out_dtype": "dtype"}),
    "conditional_block": ("if", {}),
    "dropout": ("dropout", {"dropout_prob": "p", "dropout_implementation": "mode", "Seed": "seed_tensor"}),
    "einsum": ("einsum", {"operands": "x"}),
    "expand": ("tile", {"expand_times": "repeat_times"}),
    "expand_as": ("legacy_expand_as", {}),
    "expand_as_v2": ("expand_as", {}),
    "expand_v2": ("expand", {"expand_shapes": "shape"}),
    "fill_any_like": ("full_like", {}),
    "fill_constant": ("full", {}),
    "fill_constant_batch_size_like": ("full_batch_size_like", {}),
    "flatten": ("flatten2", {}),
    "flatten_contiguous_range": ("flatten", {}),
    "gaussian_random": ("gaussian", {}),
    "grid_sampler": ("grid_sample", {}),
    "hard_shrink": ("hardshrink", {}),
    "hard_sigmoid": ("hardsigmoid", {}),
    "hard_swish": ("hardswish", {}),
    "increment": ("increment", {"step": "value"}),
    "isclose": ("isclose", {"other": "y"}),
    "isfinite": ("legacy_isfinite", {}),
    "isfinite_v2": ("isfinite", {}),
    "isinf": ("legacy_isinf", {}),
    "isinf_v2": ("isinf", {}),
    "isnan": ("legacy_isnan", {}),
    "isnan_v2": ("isnan", {}),
    "leaky_relu": ("leaky_relu", {"alpha": "negative_slope"}),
    "linspace": ("linspace", {"num": "number"}),
    "lod_array_length": ("array_length", {}),
    "lookup_table": ("lookup_table", {"ids": "x", "w": "weight"}),
    "lookup_table_v2": ("embedding", {"ids": "x", "w": "weight"}),
    "matmul": ("legacy_matmul", {}),
    "matmul_v2": ("matmul", {"trans_x": "transpose_x", "trans_y": "transpose_y"}),
    "mean": ("mean_all", {}),
    "mul": ("matmul_with_flatten", {}),
    "one_hot": ("legacy_one_hot", {}),
    "one_hot_v2": ("one_hot", {"depth": "num_classes"}),
    "pad3d": ("pad3d", {"value": "pad_value"}),
    "pow": ("pow", {"factor": "y"}),
    "put_along_axis": ("put_along_axis", {"value": "values"}),
    "range": ("arange", {}),
    "read_from_array": ("array_read", {}),
    "reshape2": ("reshape", {}),
    "roi_align": ("roi_align", {"ROIs": "boxes", "rois_num": "boxes_num"}),
    "scatter": ("scatter", {"ids": "index"}),
    "sequence_mask": ("sequence_mask", {"maxlen": "max_len"}),
    "set_value": ("set_value", _CONSTANTS),
    "size": ("numel", {}),
    "squeeze": ("squeeze", {"axes": "axis"}),
    "squeeze2": ("squeeze", {"axes": "axis"}),
    "sum": ("add_n", {}),
    "tensor_array_to_tensor": ("array_to_tensor", {}),
    "top_k": ("topk", {}),
    "top_k_v2": ("topk", {}),
    "transpose": ("transpose", {"axis": "perm"}),
    "transpose2": ("transpose", {"axis": "perm"}),
    "tril_triu": ("tril", {}),
    "uniform_random": ("uniform", {}),
    "unsqueeze": ("unsqueeze", {"axes": "axis"}),
    "unsqueeze2": ("unsqueeze", {"axes": "axis"}),
    "write_to_array": ("array_write", {}),
}
"""A `legacy_` name with no converter keeps an old operator from passing for today's, which means something else."""

ARRAY_OPERATORS: dict[str, tuple[str, dict[str, str]]] = {
    "assign": ("assign_array", {}),
    "slice": ("slice_array", {}),
}
"""Operators that are others when they are given a tensor array."""

RESULT_SLOTS = {
    "argsort": ("Out", "Indices"),
    "max_pool2d_with_index": ("Out", "Mask"),
    "multiclass_nms3": ("Out", "Index", "NmsRoisNum"),
    "prior_box": ("Boxes", "Variances"),
    "rnn": ("Out", "DropoutState", "State"),
    "topk": ("Out", "Indices"),
    "yolo_box": ("Boxes", "Scores"),
}
"""The order of the results. Any other operator's first result is the first of MAIN_SLOTS that it has."""
MAIN_SLOTS = ("Out", "Output", "Y", "Result", "out")
