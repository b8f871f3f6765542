"""The fused operators that ONNX Runtime's optimisers write, other than attention."""

from collections.abc import Sequence
from typing import Any

from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import Item, OnnxBuilder
from edgekit.frontends.onnx.operators import linear, quantized, windows
from edgekit.frontends.onnx.table import CONVERTERS, converts
from edgekit.ir import Value
from edgekit.ir.values import INT32

ACTIVATION_PARAMETERS = {"Clip": ("min", "max"), "HardSigmoid": ("alpha", "beta"), "LeakyRelu": ("alpha",)}


@converts("com.microsoft.BiasGelu", kind="gelu")
@converts("com.microsoft.FastGelu", kind="gelu_tanh")
def bias_gelu(graph: OnnxBuilder, x: Value, bias: Value | None = None, *, kind: str) -> Value:
    return graph.unary(kind, graph.add(x, bias) if bias else x)


@converts("com.microsoft.FusedConv")
def fused_conv(
    graph: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str = "Identity",
    activation_params: Sequence[float] = (),
    **window: Any,
) -> Any:
    y = windows.conv(graph, x, weights, bias, **window)
    parameters = dict(zip(ACTIVATION_PARAMETERS.get(activation, ()), activation_params, strict=True))
    return CONVERTERS[activation].function(graph, graph.add(y, residual) if residual else y, **parameters)


@converts("com.microsoft.FusedGemm")
def fused_gemm(graph: OnnxBuilder, *operands: Value, activation: str, **attributes: Any) -> Any:
    own = {name: attributes.pop(name) for name in list(attributes) if name.startswith("activation_")}
    parameters = {name.removeprefix("activation_"): value for name, value in own.items()}
    return CONVERTERS[activation].function(graph, linear.gemm(graph, *operands, **attributes), **parameters)


@converts("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    graph: OnnxBuilder,
    x: Value,
    skip: Value,
    scale: Value,
    shift: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
    centered: bool = True,
) -> list[Item]:
    """The second and third outputs are statistics for training, which ONNX Runtime leaves unwritten."""
    total = graph.add(graph.add(x, bias) if bias else x, skip)
    return [recipes.layer_norm(graph, total, [-1], scale, shift, epsilon, centered=centered), None, None, total]


@converts("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    graph: OnnxBuilder, x: Value, skip: Value, scale: Value, bias: Value | None = None, *, epsilon: float = 1e-12
) -> list[Item]:
    return skip_layer_normalization(graph, x, skip, scale, None, bias, epsilon=epsilon, centered=False)


@converts("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    graph: OnnxBuilder, *inputs: Value, epsilon: float = 1e-12, mask_index_type: int = 1
) -> list[Value]:
    tokens, segments, words, places, segment_table, scale, shift, mask, positions = quantized.padded(inputs, 9)
    batch, length = tokens.shape

    def look_up(table: Value, indices: Value) -> Value:
        recipes.check_indices(graph, indices, table, 0, negative=False)
        return graph.gather(table, indices, 0)

    total = graph.add(look_up(words, tokens), look_up(places, positions or graph.positions(length)))
    if segments:
        total = graph.add(total, look_up(segment_table, segments))
    lengths = graph.reduce("sum", mask, [1], keep_axes=False) if mask else graph.zeros([batch], INT32)
    return [recipes.layer_norm(graph, total, [-1], scale, shift, epsilon), lengths, total]


@converts("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_normalization(graph: OnnxBuilder, *inputs: Value, **attributes: Any) -> list[Value]:
    """The three tables, the scale and the shift are quantised. Their scales, then zero points, follow the mask."""
    triples = zip(inputs[2:7], inputs[8:13], inputs[13:], strict=True)
    tables = [table and recipes.dequantize(graph, table, scale, zero) for table, scale, zero in triples]
    return embed_layer_normalization(graph, *inputs[:2], *tables, inputs[7], **attributes)
