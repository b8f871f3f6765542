"""The fused operators that ONNX Runtime's optimisers write."""

import math
from collections.abc import Sequence
from typing import Any

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import Item, OnnxBuilder
from edgekit.frontends.onnx.operators import attention, linear, quantized, windows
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
    total = graph.add(graph.gather(words, tokens, 0), graph.gather(places, positions or graph.positions(length), 0))
    if segments:
        total = graph.add(total, graph.gather(segment_table, segments, 0))
    lengths = graph.reduce("sum", mask, [1], keep_axes=False) if mask else graph.zeros([batch], INT32)
    return [recipes.layer_norm(graph, total, [-1], scale, shift, epsilon), lengths, total]


@converts("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_normalization(graph: OnnxBuilder, *inputs: Value, **attributes: Any) -> list[Value]:
    """The three tables, the scale and the shift are quantised. Their scales, then zero points, follow the mask."""
    triples = zip(inputs[2:7], inputs[8:13], inputs[13:], strict=True)
    tables = [table and recipes.dequantize(graph, table, scale, zero) for table, scale, zero in triples]
    return embed_layer_normalization(graph, *inputs[:2], *tables, inputs[7], **attributes)


@converts("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    graph: OnnxBuilder,
    x: Value,
    positions: Value,
    cosines: Value,
    sines: Value,
    *,
    num_heads: int = 0,
    scale: float = 1,
    **attributes: int,
) -> Value:
    if scale != 1:
        raise UnsupportedModelError("its scale is not supported")
    if positions.size == 1:  # the first position
        positions = graph.add(graph.reshape(positions, (1, 1)), graph.positions(x.shape[-2]))
    heads = num_heads or x.shape[-1] // (2 * cosines.shape[1])
    return attention.rotary_embedding(graph, x, cosines, sines, positions, num_heads=heads, **attributes)


def _allowed_keys(graph: OnnxBuilder, mask: Value, batch: int, total: int) -> Value:
    """From lengths (batch), ends and then starts (2 * batch), or flags for each key or each query and key."""
    if mask.rank in (2, 3):
        return graph.reshape(graph.less(0, mask), (mask.shape[0], 1, -1, total))
    if mask.shape not in ((batch,), (2 * batch,)):
        raise UnsupportedModelError(f"a mask of {mask} is not supported")
    before = graph.less(graph.positions(total, mask.dtype), graph.reshape(mask, (-1, batch, 1, 1, 1)))
    allowed = graph.take(before, 0, 0)
    return allowed if mask.size == batch else graph.binary("and", allowed, graph.unary("not", graph.take(before, 1, 0)))


@converts("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    graph: OnnxBuilder,
    queries: Value,
    keys: Value,
    values: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    score_bias: Value | None = None,
    past_keys: Value | None = None,
    past_values: Value | None = None,
    *,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000.0,
) -> list[Value]:
    operands = [queries, keys, values]
    if bias:  # keys and values that come split into heads have theirs already
        biases = recipes.split(graph, bias, [queries.shape[2], queries.shape[2], -1], 0)
        operands = [graph.add(x, part) if x.rank == 3 else x for x, part in zip(operands, biases, strict=True)]
    queries, keys, values = (attention.split_heads(graph, x, num_heads) for x in operands)
    if past_keys and past_values:
        keys, values = graph.concat([past_keys, keys], 2), graph.concat([past_values, values], 2)
    (batch, _, length, size), total = queries.shape, keys.shape[2]

    padding = (
        attention.mask_bias(graph, [_allowed_keys(graph, mask, batch, total)], queries, mask_filter_value)
        if mask
        else None
    )
    causal = graph.less(attention.key_distances(graph, length, total, total - length), 1) if unidirectional else None
    added = attention.mask_bias(graph, [each for each in (padding, causal, score_bias) if each], queries)
    y = attention.attend(graph, queries, keys, values, added, scale or 1 / math.sqrt(size))
    return [attention.join_heads(graph, y), keys, values]


def _attend_projected(
    graph: OnnxBuilder,
    projected: Value,
    mask: Value | None,
    past: Value | None,
    score_bias: Value | None,
    *,
    qkv_hidden_sizes: Sequence[int] = (),
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    **attributes: Any,
) -> list[Value]:
    if do_rotary or past_present_share_buffer:
        raise UnsupportedModelError("rotary embeddings and shared caches inside it are not supported")
    queries, keys, values = recipes.split(graph, projected, qkv_hidden_sizes or [projected.shape[2] // 3] * 3, 2)
    cache = [graph.take(past, at, 0) for at in (0, 1)] if past else []
    y, *present = multi_head_attention(graph, queries, keys, values, None, mask, score_bias, *cache, **attributes)
    return [y, recipes.stack(graph, present, 0)] if keys.shape == values.shape else [y]


@converts("com.microsoft.Attention")
def self_attention(
    graph: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    score_bias: Value | None = None,
    **attributes: Any,
) -> list[Value]:
    projected = recipes.scale_and_shift(graph, graph.matmul(x, weights), None, bias)
    return _attend_projected(graph, projected, mask, past, score_bias, **attributes)


@converts("com.microsoft.QAttention")
def quantized_self_attention(graph: OnnxBuilder, *inputs: Value, **attributes: Any) -> list[Value]:
    x, weights, bias, x_scale, w_scale, mask, x_zero, w_zero, past = quantized.padded(inputs, 9)
    projected = quantized.matmul_integer_to_float(graph, x, weights, x_scale, w_scale, x_zero, w_zero, bias)
    return _attend_projected(graph, projected, mask, past, None, **attributes)
