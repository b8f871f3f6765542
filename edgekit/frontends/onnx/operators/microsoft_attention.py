"""ONNX Runtime's own attention operators."""

import math
from collections.abc import Sequence
from typing import Any

from edgekit.errors import UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.frontends.onnx.builder import OnnxBuilder
from edgekit.frontends.onnx.operators import attention, quantized
from edgekit.frontends.onnx.table import converts
from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.ir.values import INT64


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


@converts("com.microsoft.GroupQueryAttention")
def group_query_attention(
    graph: OnnxBuilder,
    *inputs: Value,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    causal: int = 1,
    local_window_size: int = -1,
    softcap: float = 0.0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = 0,
) -> list[Value]:
    """The new keys end at the position `last`, which is data. So a cache of a fixed size can serve every step."""
    queries, keys, values, past_keys, past_values, last, total, *rest = inputs
    cosines, sines, positions, score_bias, *others = quantized.padded(rest, 4)
    total_length = graph.known(total, "total length").item()
    if any(others) or smooth_softmax == 1 or softcap or not causal:
        raise UnsupportedModelError("it must be causal, without a soft cap, sinks or any input after the bias")
    if not (keys and values):
        size = queries.shape[2] // (num_heads + 2 * kv_num_heads)
        queries, keys, values = recipes.split(graph, queries, [-1, kv_num_heads * size, kv_num_heads * size], 2)
    queries = attention.split_heads(graph, queries, num_heads)
    keys, values = (attention.split_heads(graph, x, kv_num_heads) for x in (keys, values))
    batch, _, length, size = queries.shape

    capacity = max(past_keys.shape[2] if past_keys else 0, total_length)
    least = 0 if length == total_length else length - 1
    graph.check_range(last, least, capacity - 1, "last position", f"a cache of size {capacity} with {length} new rows")
    last = graph.reshape(graph.cast(last, INT64), (batch, 1, 1, 1))
    # A first prompt starts at 0, and may be padded after its last position.
    starts = graph.zeros(last.shape, INT64) if length == total_length else graph.subtract(last, length - 1)
    if do_rotary:
        implied = not positions and capacity <= cosines.shape[0]  # by the check of `last`, which all layers share
        if not positions or length == total_length:
            first = graph.slice(graph.reshape(positions, [-1]), {0: slice(1)}) if positions else starts
            positions = graph.add(graph.reshape(first, (-1, 1)), graph.positions(length))
        if not implied:
            attention.check_positions(graph, positions, cosines)
        turn = {"interleaved": rotary_interleaved, "rotary_embedding_dim": 2 * cosines.shape[1]}
        queries, keys = (attention.rotate(graph, x, cosines, sines, positions, **turn) for x in (queries, keys))
    keys = _appended(graph, past_keys, keys, starts, total_length)
    values = _appended(graph, past_values, values, starts, total_length)

    distances = attention.key_distances(graph, length, capacity, starts)
    masks = [graph.less(distances, 1), graph.binary("less_equal", graph.positions(capacity), last)]
    if local_window_size >= 0:
        masks.append(graph.less(-local_window_size, distances))
    if score_bias:
        masks.append(graph.pad(score_bias, [0] * 4, [0, 0, 0, capacity - score_bias.shape[3]]))
    bias = attention.mask_bias(graph, masks, queries)
    y = attention.attend(graph, queries, keys, values, bias, scale or 1 / math.sqrt(size))
    if local_window_size >= 0:  # the window of a padding row may hold nothing else
        y = attention.zero_barred_rows(graph, y, bias)
    return [attention.join_heads(graph, y), keys, values]


def _appended(graph: OnnxBuilder, past: Value | None, new: Value, starts: Value, total_length: int) -> Value:
    """The past's first `starts` rows, then the new ones, then zeros. It is at least as long as the past."""
    past_length = past.shape[2] if past else 0
    both = graph.concat([past, new], 2) if past else new
    places = graph.positions(max(past_length, total_length), trailing_axes=1)
    sources = graph.select(graph.less(places, starts), places, graph.add(graph.subtract(places, starts), past_length))
    shape = (*new.shape[:2], places.size, new.shape[3])
    return graph.apply(op.GatherElements(2), both, graph.broadcast(sources, shape))
