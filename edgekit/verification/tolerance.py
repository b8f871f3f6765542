"""How far a whole model's result may be from its reference."""

import math
from dataclasses import dataclass

import numpy as np

from edgekit.ir import Array, Graph, Value
from edgekit.ir.values import FLOAT16
from edgekit.numerics.arguments import require
from edgekit.plan import Precision
from edgekit.verification.analysis import probabilities

MASKED = -1e8
"""Attention masks stand in for minus infinity with -1e9 or less. Such a number says nothing of a tensor's scale."""


@dataclass(frozen=True)
class Scaled:
    """Errors up to a share of the tensor's largest value. Integers must be equal.

    Probabilities have a scale of their own, so that boxes beside them in one tensor cannot hide their errors. It is
    never below `probability_floor`: correct engines disagree freely about how small a tiny probability is.
    """

    share: float
    probability_floor: float

    def allowed(self, graph: Graph, value: Value, expected: Array) -> Array:
        if expected.dtype.kind != "f":
            return np.zeros(expected.shape)
        scale: Array | float = largest(expected)
        if (chosen := _probabilities(graph, value, expected)).any():
            scale = np.where(chosen, max(largest(expected[chosen]), self.probability_floor), scale)
        return np.asarray(self.share * np.fmax(scale, np.nan_to_num(np.abs(expected, dtype=np.float32), posinf=0)))

    @np.errstate(all="ignore")
    def usage(self, graph: Graph, value: Value, actual: Array, expected: Array) -> Array:
        """Each element's error as a share of what it is allowed. Above 1 it fails."""
        error = distance(actual, expected)
        return np.where(error == 0, 0, error / self.allowed(graph, value, expected))

    def __str__(self) -> str:
        return f"{self.share:g} of each output's largest value"


@dataclass(frozen=True)
class Plain:
    """The rule of `allclose`, which nothing excuses."""

    rtol: float = 1e-5
    atol: float = 1e-8

    def __post_init__(self) -> None:
        require(
            0 <= self.rtol < math.inf and 0 <= self.atol < math.inf, f"tolerances must be finite and 0 or more: {self}"
        )

    def __str__(self) -> str:
        return f"rtol {self.rtol:g}, atol {self.atol:g}"


FLOAT = Scaled(1e-4, probability_floor=1e-2)
MAGNIFIED = Scaled(5e-3, probability_floor=1.0)  # correct engines differ by 3e-4 on a deep landmark model
HALF = Scaled(5e-2, probability_floor=1.0)


def default_tolerance(graph: Graph, precision: Precision = "fp32") -> Scaled:
    computes_in_half = any(value.dtype == FLOAT16 for node in graph.nodes for value in node.outputs)
    return HALF if precision != "fp32" or computes_in_half else FLOAT


def _probabilities(graph: Graph, value: Value, expected: Array) -> Array:
    """None in an output that was cut to its count."""
    return probabilities(graph, value) if value.shape == expected.shape else np.asarray(False)


def largest(array: Array) -> float:
    """The largest magnitude among the elements that are finite and no mask."""
    wide = array.astype(np.float32, copy=False)
    high, low = float(wide.max(initial=0)), float(wide.min(initial=0))
    if math.isfinite(high) and low > MASKED:
        return max(high, -low)
    finite = wide[np.isfinite(wide)]
    huge_anyway = finite.max(initial=0) > -MASKED / 1000
    return float(np.abs(finite).max(initial=0, where=huge_anyway | (finite > MASKED)))


@np.errstate(all="ignore")
def distance(actual: Array, expected: Array) -> Array:
    """abs(actual - expected). 0 for two NaNs or the same infinity, and infinite for any other of those."""
    if expected.dtype.kind != "f":
        return np.asarray(np.maximum(np.abs(np.subtract(actual, expected, dtype=np.float64)), actual != expected))
    error = np.asarray(np.abs(np.subtract(actual, expected, dtype=np.float32)))
    if math.isfinite(error.max(initial=0)):
        return error
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    if actual.dtype != expected.dtype:  # a mask that is stored in half does its job as the lowest half there is
        same |= (expected.astype(np.float32) <= MASKED) & (actual <= np.finfo(actual.dtype).min)
    return np.where(same, 0, np.where(np.isnan(error), np.inf, error))


def beyond(error: Array, allowed: Array | float) -> Array:
    """Where an error is too large. An infinite one always is, and none at all never."""
    return np.asarray(~(error <= allowed) & (error != 0) | np.isinf(error))


def agrees(tolerance: Scaled, graph: Graph, value: Value, actual: Array, expected: Array) -> bool:
    return actual.shape == expected.shape and tolerance.usage(graph, value, actual, expected).max(initial=0) <= 1


def relative_error(actual: Array, expected: Array) -> float:
    """The largest error as a share of the largest expected value."""
    return float(distance(actual, expected).max(initial=0)) / (largest(expected) or 1.0)
