"""Quantised operators: Dequantize, the float operator, Quantize. The integer ones dequantise to exact int32."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import OnnxBuilder
from edgekit.frontends.onnx.operators import elementwise, linear, reduction, windows
from edgekit.frontends.onnx.reader import element_type
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.ir.values import FLOAT32, INT32


@converts("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(
    graph: OnnxBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
) -> Value:
    if precision and element_type(precision) not in (scale.dtype, FLOAT32):
        raise UnsupportedModelError(f"dividing in {element_type(precision)} is not supported")
    zero_point = zero_point or graph.constant(0, element_type(output_dtype) if output_dtype else np.uint8)
    if zero_point.dtype.kind not in "iu":
        raise UnsupportedModelError(f"quantising to {zero_point.dtype} is not supported")
    return recipes.quantize(
        graph, x if x.is_float else graph.cast(x, FLOAT32), scale, zero_point, axis, block_size=block_size
    )


@converts("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(
    graph: OnnxBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    x, zero_point = graph.widened(x), zero_point and graph.widened(zero_point)
    if x.is_float:
        raise UnsupportedModelError("weights in floats of 8 bits or fewer are not supported")
    y = recipes.dequantize(graph, x, scale, zero_point, axis, block_size=block_size)
    return graph.cast(y, element_type(output_dtype)) if output_dtype else y


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(graph: OnnxBuilder, x: Value) -> list[Value]:
    """The parameters become scalars last, since a reshape between their steps would keep those from fusing."""
    low = graph.minimum(graph.reduce("minimum", x, range(x.rank)), 0)
    high = graph.maximum(graph.reduce("maximum", x, range(x.rank)), 0)
    scale = graph.select(graph.equal(high, low), 1, graph.divide(graph.subtract(high, low), 255))
    zero_point = graph.apply(op.Quantize(), graph.unary("negate", low), scale, graph.constant(0, np.uint8))
    return [graph.apply(op.Quantize(), x, scale, zero_point), graph.reshape(scale, ()), graph.reshape(zero_point, ())]


def padded(inputs: Sequence[Value], count: int) -> list[Any]:
    """With None for the optional inputs that are left off the end."""
    return [*inputs, *[None] * (count - len(inputs))]


def _real(graph: OnnxBuilder, x: Value, scale: Value, zero_point: Value | None, axis: int = 0) -> Value:
    """Vectors of parameters lie along `axis`; those of more axes broadcast as they are."""
    parameters = (graph.cast(scale, FLOAT32) if scale.is_float else scale, zero_point or graph.constant(0, x.dtype))
    shaped = (each if each.rank > 1 else recipes.along(graph, each, x, axis) for each in parameters)
    return graph.apply(op.Dequantize(), x, *shaped)


def _whole(graph: OnnxBuilder, x: Value, zero_point: Value | None, axis: int) -> Value:
    return _real(graph, x, graph.constant(1, INT32), zero_point, axis)


def _stored(graph: OnnxBuilder, y: Value, scale: Value, zero_point: Value | None, like: Value) -> Value:
    return recipes.quantize(graph, y, graph.cast(scale, FLOAT32), zero_point or graph.constant(0, like.dtype), -2)


def _bias(graph: OnnxBuilder, bias: Value | None, *scales: Value) -> Value | None:
    """An int32 bias counts in the product of the operands' scales."""
    return bias and graph.multiply(
        graph.cast(bias, FLOAT32), graph.multiply(*(graph.reshape(each, [-1]) for each in scales))
    )


@converts("MatMulInteger")
def matmul_integer(
    graph: OnnxBuilder, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    return graph.matmul(_whole(graph, a, a_zero, -2), _whole(graph, b, b_zero, -1))


@converts("ConvInteger")
def conv_integer(
    graph: OnnxBuilder, x: Value, w: Value, x_zero: Value | None = None, w_zero: Value | None = None, **window: Any
) -> Value:
    return windows.conv(graph, _whole(graph, x, x_zero, 1), _whole(graph, w, w_zero, 0), **window)


# In what follows a quantised tensor is three inputs: the integers, the scale and the zero point. The result's scale and
# zero point come after the operands.


@converts("QLinearMatMul")
def qlinear_matmul(graph: OnnxBuilder, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    y = graph.matmul(_real(graph, a, a_scale, a_zero, -2), _real(graph, b, b_scale, b_zero, -1))
    return _stored(graph, y, scale, zero, a)


@converts("QLinearConv")
def qlinear_conv(graph: OnnxBuilder, *inputs: Value, **window: Any) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias = padded(inputs, 9)
    offset = _bias(graph, bias, x_scale, w_scale)
    y = windows.conv(graph, _real(graph, x, x_scale, x_zero), _real(graph, w, w_scale, w_zero), offset, **window)
    return _stored(graph, y, scale, zero, x)


@converts("com.microsoft.QGemm")
def qgemm(graph: OnnxBuilder, *inputs: Value, alpha: float = 1, trans_a: int = 0, trans_b: int = 0) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = padded(inputs, 9)
    weights = _real(graph, graph.move_axis(b, 0, bool(trans_b)), b_scale, b_zero, 1)
    offset = _bias(graph, bias, a_scale, b_scale)
    y = linear.gemm(graph, _real(graph, a, a_scale, a_zero), weights, offset, alpha=alpha, beta=alpha, trans_a=trans_a)
    return _stored(graph, y, scale, zero, a) if scale else y


@converts("com.microsoft.QLinearAdd", kind="add")
@converts("com.microsoft.QLinearMul", kind="multiply")
def qlinear_binary(graph: OnnxBuilder, *inputs: Value, kind: str) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = padded(inputs, 8)
    y = graph.binary(kind, _real(graph, a, a_scale, a_zero), _real(graph, b, b_scale, b_zero))
    return _stored(graph, y, scale, zero, a)


@converts("com.microsoft.QLinearSigmoid", function=elementwise.unary, kind="sigmoid")
@converts("com.microsoft.QLinearLeakyRelu", function=elementwise.leaky_relu)
@converts("com.microsoft.QLinearSoftmax", function=reduction.softmax, axis=-1)
@converts("com.microsoft.QLinearAveragePool", function=windows.average_pool)
@converts("com.microsoft.QLinearGlobalAveragePool", function=windows.global_pool, kind="mean")
def qlinear_unary(
    graph: OnnxBuilder, *inputs: Value, function: Callable[..., Value], channels_last: int = 0, **attributes: Any
) -> Value:
    x, x_scale, x_zero, scale, zero = padded(inputs, 5)
    real = _real(graph, x, x_scale, x_zero)
    y = function(graph, graph.move_axis(real, -1, 1) if channels_last else real, **attributes)
    return _stored(graph, graph.move_axis(y, 1, -1) if channels_last else y, scale, zero, x)


@converts("com.microsoft.QLinearConcat")
def qlinear_concat(graph: OnnxBuilder, scale: Value, zero: Value, *inputs: Value, axis: int) -> Value:
    parts = [_real(graph, *triple) for triple in zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)]
    return _stored(graph, graph.concat(parts, axis), scale, zero, zero)


@converts("com.microsoft.QLinearWhere")
def qlinear_where(graph: OnnxBuilder, condition: Value, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    y = graph.select(condition, _real(graph, a, a_scale, a_zero), _real(graph, b, b_scale, b_zero))
    return _stored(graph, y, scale, zero, a)


@converts("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    graph: OnnxBuilder,
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    product = graph.cast(matmul_integer(graph, a, b, a_zero, b_zero), FLOAT32)
    return graph.cast(recipes.scale_and_shift(graph, product, graph.multiply(a_scale, b_scale), bias), a_scale.dtype)


@converts("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    graph: OnnxBuilder, x: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Value:
    a, a_scale, a_zero = dynamic_quantize_linear(graph, x)
    return matmul_integer_to_float(graph, a, b, a_scale, b_scale, a_zero, b_zero, bias)
