"""Folds a Pad into the convolution or pooling that reads it."""

import math
from dataclasses import replace
from operator import add

from edgekit.ir import Graph, Node, Value
from edgekit.ir import operators as op
from edgekit.passes.patterns import scalar
from edgekit.passes.rewriter import Rewriter, rewrite

MAX_CONVERSIONS = 3  # a quantised Pad is followed by a Quantize and a Dequantize


def fold_pads(graph: Graph) -> Graph:
    return rewrite(graph, _fold)


def _fold(graph: Rewriter, node: Node) -> Value | None:
    window = node.operator
    if not isinstance(window, op.Conv | op.Pool) or not (found := _unpadded(graph, node.inputs[0], MAX_CONVERSIONS)):
        return None
    pad, x, fill = found
    if any(pad.before[:2] + pad.after[:2]) or not x.size:
        return None
    before = tuple(map(add, window.pads_before, pad.before[2:]))
    wider = replace(window, pads_before=before, pads_after=tuple(map(add, window.pads_after, pad.after[2:])))
    match wider:
        case op.Conv() if scalar(fill) == 0:
            return graph.apply(wider, x, node.inputs[1])
        case op.Pool(kind="average") if scalar(fill) == 0:
            exact = wider.count_pads or not any(window.pads_before + window.pads_after)
            return graph.apply(replace(wider, count_pads=True), x) if exact else None
        case op.Pool(kind="max") if _never_wins(graph, scalar(fill), x) and _always_sees_input(wider):
            return graph.apply(wider, x)
    return None


def _unpadded(graph: Rewriter, value: Value, depth: int) -> tuple[op.Pad, Value, Value] | None:
    """(pad, x, fill) that give the value. Conversions after the Pad are applied to x and to the fill instead."""
    match graph.origin(value):
        case op.Pad() as pad, x, fill:
            return pad, x, fill
        case op.Quantize() | op.Dequantize() as conversion, padded, *parameters if depth:
            if all(each.size == 1 for each in parameters) and (found := _unpadded(graph, padded, depth - 1)):
                pad, x, fill = found
                scalars = [graph.reshape(each, ()) for each in parameters]
                if padded.shape == value.shape:
                    return pad, graph.apply(conversion, x, *scalars), graph.apply(conversion, fill, *scalars)
    return None


def _never_wins(graph: Rewriter, fill: float | None, x: Value) -> bool:
    """Keras pads with zeros between a ReLU and its pooling."""
    floor = -math.inf
    match graph.origin(x):
        case op.Binary("maximum"), _, bound if (number := scalar(bound)) is not None:
            floor = number
    return fill is not None and fill <= floor


def _always_sees_input(pool: op.Pool) -> bool:
    axes = zip(pool.window, pool.dilations, pool.pads_before, pool.pads_after, pool.overhang, strict=True)
    return all(dilation == 1 and max(before, after + more) < size for size, dilation, before, after, more in axes)
