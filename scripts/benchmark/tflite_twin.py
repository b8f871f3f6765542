"""Writes a plain classifier as a TFLite model with fused biases and activations, so that LiteRT can race it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.compiler.fusion import fuse
from edgekit.ir import Array, Graph, Value
from edgekit.ir import operators as op
from tests.frontends.tflite import models as tflite


def _constant(data: Array | None) -> Any:
    return tflite.constant(np.ascontiguousarray(data))


def write_twin(graph: Graph) -> bytes:
    """Its input is NHWC. Takes Conv, max Pool, a spatial mean and MatMul, with Add, ReLU and ReLU6 after them."""
    (port,) = graph.inputs
    tensors = {port.value: tflite.given(np.zeros(port.value.shape, np.float32).transpose(0, 2, 3, 1))}
    operators: list[Any] = []

    def add(kind: str, *inputs: Any, shape: Sequence[int] = (), **options: Any) -> Any:
        """`shape` has its channels first, and is by default the current group's. XNNPACK takes only known shapes."""
        batch, channels, *extents = shape or group.outputs[0].shape
        result = tflite.Tensor(fields={"shape": [batch, *extents, channels]})
        operators.append(tflite.operator(kind, *inputs, out=result, **options))
        return operators[-1].outputs[0]

    def tensor(value: Value) -> Any:
        return tensors[value] if value in tensors else tensor(graph.producers[value].inputs[0])  # through a reshape

    for group in fuse(graph):
        assert group.anchor
        anchor, x, *weights = group.anchor.operator, tensor(group.anchor.inputs[0]), *group.anchor.inputs[1:]
        kinds = [node.operator.kind for node in group.epilogue if isinstance(node.operator, op.Binary)]
        bounds = sum(kind in ("maximum", "minimum") for kind in kinds)
        activation = getattr(schema.ActivationFunctionType, ("NONE", "RELU", "RELU6")[bounds])
        residuals = [tensors[value] for value in group.operands if value.data is None]
        added = [value.data.ravel() for value in group.operands if value.data is not None and value.size > 1]
        bias = _constant(sum(added, np.zeros(group.outputs[0].shape[1], np.float32)))
        options = {"fusedActivationFunction": 0 if residuals else activation}
        if isinstance(anchor, op.Conv | op.Pool):
            options |= {"strideH": anchor.strides[0], "strideW": anchor.strides[1], "padding": schema.Padding.SAME}
            if any(anchor.pads_before) and anchor.strides[0] > 1:  # "same" would put the odd pad after
                pads = np.array([(0, 0), (0, 0), *zip(anchor.pads_before, anchor.pads_after, strict=True)], np.int32)
                x = add("PAD", x, pads[[0, 2, 3, 1]], shape=(pads.sum(1) + group.anchor.inputs[0].shape).tolist())
                options["padding"] = schema.Padding.VALID
        data = [np.asarray(value.data) for value in weights]
        match anchor:
            case op.Conv(groups=1):
                y = add("CONV_2D", x, _constant(data[0].transpose(0, 2, 3, 1)), bias, **options)
            case op.Conv():
                y = add(
                    "DEPTHWISE_CONV_2D",
                    x,
                    _constant(data[0].transpose(1, 2, 3, 0)),
                    bias,
                    depthMultiplier=1,
                    **options,
                )
            case op.Pool(window=(height, width)):
                y = add("MAX_POOL_2D", x, filterHeight=height, filterWidth=width, **options)
            case op.Reduce():
                y = add("MEAN", x, [1, 2], keepDims=True)
            case _:
                y = add("FULLY_CONNECTED", x, _constant(data[0].T), bias, **options)
        tensors[group.outputs[0]] = add("ADD", y, *residuals, fusedActivationFunction=activation) if residuals else y
    return bytes(tflite.pack(tflite.build(tflite.Subgraph(operators))))
