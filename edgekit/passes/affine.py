"""Folds per-channel multiplications and additions, such as batch normalisation, into the layer before them."""

import numpy as np

from edgekit.ir import Array, Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.ir.values import FLOAT32
from edgekit.passes.rewriter import Rewriter, origin_of, rewrite

Linear = op.Conv | op.ConvTranspose | op.MatMul


def fold_affine(graph: Graph) -> Graph:
    """What is left is the layer with scaled weights, and at most one addition."""
    with np.errstate(all="ignore"):
        return rewrite(graph, _fold)


def _fold(graph: Rewriter, node: Node) -> Value | None:
    if node.outputs[0].dtype != FLOAT32 or not (step := _as_affine(node)):
        return None
    if node.operator == op.Binary("divide") and graph.feeds_step(node.output):
        return None
    x, scale, shift = step
    bias: Array | None = None
    match graph.sole_origin(x):
        case op.Binary("add"), product, constant if constant.data is not None and product.shape == x.shape:
            x, bias = product, constant.data
    match graph.sole_origin(x):
        case op.Conv() | op.ConvTranspose() | op.MatMul() as layer, rows, weights:
            axis = x.rank - 1 if isinstance(layer, op.MatMul) else 1
            if not all(_is_per_channel(each, x, axis) for each in (scale, shift, bias) if each is not None):
                return None
            if scale is not None:
                scaled = None if graph.is_shared(weights) else _scaled(layer, weights, scale)
                if scaled is None:
                    return None
                x = graph.apply(layer, rows, graph.constant(scaled))
                bias = None if bias is None else bias * scale
            elif bias is None and node.operator == op.Binary("add"):
                return None
            terms = [term for term in (bias, shift) if term is not None]
            return graph.add(x, graph.constant(sum(terms))) if terms else x
    return None


def _as_affine(node: Node) -> tuple[Value, Array | None, Array | None] | None:
    """(x, scale, shift) where the node is x * scale + shift."""
    match origin_of(node):
        case op.Binary(kind), x, Value(data=np.ndarray() as constant) if x.shape == node.output.shape:
            if kind in ("multiply", "divide"):
                return x, constant if kind == "multiply" else 1 / constant, None
            if kind in ("add", "subtract"):
                return x, None, constant if kind == "add" else -constant
        case op.Binary("subtract"), Value(data=np.ndarray() as constant), x if x.shape == node.output.shape:
            return x, np.array(-1, np.float32), constant
    return None


def _is_per_channel(constant: Array, x: Value, axis: int) -> bool:
    shape = (1,) * (x.rank - constant.ndim) + constant.shape
    return constant.size == shape[axis] and bool(np.isfinite(constant).all())


def _scaled(layer: Linear, weights: Value, scale: Array) -> Array | None:
    if weights.data is None or not weights.size:
        return None
    factors = scale.reshape(-1)
    if isinstance(layer, op.Conv):
        factors = factors.reshape(-1, *[1] * (weights.rank - 1))
    elif isinstance(layer, op.ConvTranspose) and factors.size > 1:
        by_input = factors.reshape(layer.groups, -1).repeat(weights.shape[0] // layer.groups, axis=0)
        factors = by_input.reshape(*by_input.shape, *[1] * (weights.rank - 2))
    scaled: Array = weights.data * factors
    return scaled if np.isfinite(scaled).all() else None
