"""The converters of ONNX's operators, and which of their inputs must be constant.

A converter is `function(graph, *inputs, **attributes)`, with the attributes' names in snake case. What one opset has
as an attribute and another as an input is one parameter. A converter that names `opset` or `output_count` is given
them. Operators outside the default domain are registered as "domain.Name".
"""

from edgekit.frontends.registry import Registry

CONVERTERS = Registry()
converts = CONVERTERS.converts

NEWEST_OPSET = 29

REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")

CONSTANT_INPUTS: dict[str, tuple[str, ...]] = {
    **{f"Reduce{kind}": ("axes",) for kind in REDUCTIONS},
    "Col2Im": ("image_shape", "block_shape"),
    "Compress": ("condition",),
    "ConstantOfShape": ("shape",),
    "CumProd": ("axis",),
    "CumSum": ("axis",),
    "DFT": ("dft_length", "axis"),
    "Dropout": ("ratio", "training_mode"),
    "Expand": ("shape",),
    "Loop": ("trip_count", "condition"),
    "MaxUnpool": ("output_shape",),
    "MelWeightMatrix": ("bands", "dft_length", "sample_rate", "lowest_hertz", "highest_hertz"),
    "NonMaxSuppression": ("per_class", "iou_threshold", "score_threshold"),
    "OneHot": ("depth",),
    "Pad": ("pads", "axes"),
    "Range": ("start", "limit", "delta"),
    "Reshape": ("shape",),
    "Resize": ("roi", "scales", "sizes"),
    "STFT": ("frame_step", "frame_length"),
    "SequenceAt": ("position",),
    "SequenceErase": ("position",),
    "SequenceInsert": ("position",),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "SplitToSequence": ("split",),
    "Squeeze": ("axes",),
    "Tile": ("repeats",),
    "TopK": ("k",),
    "Unsqueeze": ("axes",),
    "Upsample": ("scales",),
}
"""These parameters arrive as their annotation says: a number, a list or an array."""

IGNORED_ATTRIBUTES = frozenset(
    {
        "consumed_inputs",  # a hint for memory reuse
        "hidden_size",  # the weights say the same
        "round_mode",  # only for 8-bit floats
        "saturate",  # likewise
        "softmax_precision",  # statistics are always float32
        "sorted",  # TopK always sorts
        "stash_type",
    }
)
"""Any other attribute that a converter does not name is refused, since it may change the result."""
