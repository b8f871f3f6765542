"""Compares a device's outputs with the reference's, and sums up over many input sets."""

import math
from dataclasses import replace

import numpy as np

from edgekit.ir import Array, Graph, Port
from edgekit.ir.values import format_shape
from edgekit.numerics import compare
from edgekit.verification.report.results import Agreement, OutputResult
from edgekit.verification.tolerance import Plain, Scaled, relative_error


def compare_output(graph: Graph, port: Port, actual: Array, expected: Array, tolerance: Scaled | Plain) -> OutputResult:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        ours, theirs = (f"{each.dtype} {format_shape(each.shape)}" for each in (actual, expected))
        return OutputResult(port.name, False, math.inf, None, actual, expected, f"it is {ours}, not {theirs}")
    if isinstance(tolerance, Plain):
        comparison = compare(actual, expected, tolerance.rtol, tolerance.atol, equal_nan=True)
        passed = not comparison.mismatches
    else:
        allowed = tolerance.allowed(graph, port.value, expected)
        wrong = tolerance.usage(graph, port.value, actual, expected) > 1
        passed = not wrong.any()
        atol = allowed.max(initial=0) if passed else allowed[wrong].min()
        comparison = compare(actual, expected, 0, float(atol), equal_nan=True)
    note = f"{comparison.mismatches} elements at edges are further off" if passed and comparison.mismatches else ""
    carried = any(state.following is port.value for state in graph.states)
    agreement = None if carried else _agreement(actual, expected)
    return OutputResult(
        port.name, passed, relative_error(actual, expected), comparison, actual, expected, note, agreement
    )


def is_excusable(port: Port, output: OutputResult) -> bool:
    """A tie can change how many rows a detector keeps. Nothing excuses another shape, a type, a NaN or an infinity."""
    if output.comparison is None:
        same_kind = (output.actual.dtype, output.actual.ndim) == (output.expected.dtype, output.expected.ndim)
        return port.trim is not None and same_kind and bool(np.isfinite(output.actual).all())
    return math.isfinite(output.relative_error)


def worse(a: OutputResult, b: OutputResult) -> OutputResult:
    """The worse of two results for one output, with the agreement of both."""
    chosen = max(a, b, key=lambda each: (not each.passed, each.relative_error, each.expected.size))
    if a.agreement is None or b.agreement is None:
        return chosen
    x, y = a.agreement, b.agreement
    return replace(chosen, agreement=Agreement(x.count + y.count, x.top1 + y.top1, x.top5 + y.top5))


def _agreement(actual: Array, expected: Array) -> Agreement | None:
    """For outputs that look like a classifier's: one axis of scores for each item of the batch."""
    classes = [size for size in expected.shape[expected.ndim > 1 :] if size != 1]
    if len(classes) != 1 or not expected.size or (expected.dtype.kind != "f" and expected.dtype.itemsize > 1):
        return None
    ours, theirs = actual.reshape(-1, *classes), expected.reshape(-1, *classes)
    best = np.take_along_axis(ours, theirs.argmax(axis=1, keepdims=True), axis=1)
    ranks = np.count_nonzero(~(ours <= best), axis=1)
    return Agreement(len(ranks), int(np.sum(ranks < 1)), int(np.sum(ranks < min(5, *classes))))
