"""Recognises softmax(scale * queries @ keys.T + mask) @ values, so that its scores need never be stored."""

import math
from dataclasses import dataclass, replace

from edgekit.ir import Graph, Node, Shape, Value
from edgekit.ir import operators as op
from edgekit.passes.patterns import as_scaled, scalar
from edgekit.passes.rewriter import Rewriter, rewrite

MAX_STEPS = 8  # between the two products
ABSORBING = -1e30  # adding a score to it changes nothing in float32, so adding it equals selecting it
NEGLIGIBLE = -1e9  # a score this low gets no weight beside a real one


@dataclass(frozen=True)
class Scores:
    queries: Value
    transposed_keys: Value
    scale: float
    mask: Value | None = None


def recognize_attention(graph: Graph) -> Graph:
    return rewrite(graph, _recognize)


def _recognize(graph: Rewriter, node: Node) -> Value | None:
    if not isinstance(node.operator, op.MatMul) or not node.output.is_float:
        return None
    shaped, values = node.inputs
    weights = shaped
    match graph.sole_origin(shaped):
        case op.Reshape(), x if x.shape[-2:] == shaped.shape[-2:]:
            weights = x
    guarded = _without_nan_guard(graph, weights)
    match graph.origin(guarded) if guarded else graph.sole_origin(weights):
        case op.Softmax(axis, False), logits if axis == logits.rank - 1 and logits.size:
            if not (scores := _scores(graph, logits, 0)):
                return None
            scores = _reshaped(graph, scores, weights.shape, shaped.shape)
            last = scores.transposed_keys.rank - 1
            keys = graph.transpose(scores.transposed_keys, (*range(last - 1), last, last - 1))
            masks = [scores.mask] if scores.mask else []
            y = graph.apply(op.Attention(scores.scale), scores.queries, keys, values, *masks)
            if guarded and scores.mask and scores.mask.rank:
                y = graph.select(graph.equal(graph.reduce("maximum", scores.mask, [-1]), -math.inf), 0, y)
            return y if y.shape == node.output.shape else None
    return None


def _without_nan_guard(graph: Rewriter, weights: Value) -> Value | None:
    """PyTorch replaces NaN weights with 0, for the rows that are masked altogether."""
    match graph.sole_origin(weights):
        case op.Select(), test, zero, Value() as raw if scalar(zero) == 0:
            return raw if graph.origin(test) == (op.Unary("is_nan"), raw) else None
    return None


def _scores(graph: Rewriter, value: Value, depth: int) -> Scores | None:
    if depth > MAX_STEPS:
        return None

    def inner(x: Value) -> Scores | None:
        return _scores(graph, x, depth + 1) if x.shape[-2:] == value.shape[-2:] and x.size == value.size else None

    unscaled, factor = as_scaled(graph, value)
    if unscaled is not value:
        if not (found := inner(unscaled)):
            return None
        return replace(found, scale=found.scale * factor, mask=found.mask and graph.multiply(found.mask, factor))
    match graph.sole_origin(value):
        case op.MatMul(), a, b:
            (queries, query_scale), (keys, key_scale) = as_scaled(graph, a), as_scaled(graph, b)
            return Scores(queries, keys, query_scale * key_scale)
        case op.Binary("add"), a, b:
            for x, mask in ((a, b), (b, a)):
                if found := inner(x):
                    return replace(found, mask=graph.add(found.mask, mask) if found.mask else mask)
        case op.Binary("subtract"), x, penalty if found := inner(x):
            return replace(found, mask=graph.subtract(found.mask or 0, penalty))
        case op.Select(), condition, a, b:
            for x, fill in ((a, b), (b, a)):
                if (low := _additive_fill(fill, outermost=depth == 0)) and (found := inner(x)):
                    kept = found.mask or graph.constant(0, x.dtype)
                    mask = graph.select(condition, kept, low) if x is a else graph.select(condition, low, kept)
                    return replace(found, mask=mask)
        case op.Reshape(shape), x if found := inner(x):
            return _reshaped(graph, found, x.shape, shape)
    return None


def _additive_fill(fill: Value, outermost: bool) -> float | None:
    """What to add to a score in place of selecting `fill`, if any number gives the same weights."""
    number = scalar(fill)
    if number is not None and number <= (NEGLIGIBLE if outermost else ABSORBING):
        return min(number, ABSORBING)
    return None


def _reshaped(graph: Rewriter, scores: Scores, old: Shape, new: Shape) -> Scores:
    """The scores with their leading axes reshaped."""

    def rebatched(x: Value) -> Value:
        matrix = x.shape[-2:]
        if x.size == math.prod(matrix):
            return graph.reshape(x, (1,) * (len(new) - len(matrix)) + matrix)
        return graph.reshape(graph.broadcast(x, (*old[:-2], *matrix)), (*new[:-2], *matrix))

    if old == new:
        return scores
    mask = scores.mask and rebatched(scores.mask)
    return Scores(rebatched(scores.queries), rebatched(scores.transposed_keys), scores.scale, mask)
