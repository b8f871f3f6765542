"""Scalar functions that NumPy lacks, or defines otherwise than the graph does."""

import math
from functools import cache
from typing import Any

import numpy as np

from edgekit.ir import Array, DType

ERFC_RANGE = 11.0  # beyond it erfc is zero in float32


@cache
def _erfc_coefficients() -> Array:
    """erfc(x) exp(x**2) is smooth in t = 2 / (2 + x): this polynomial in t is within 2e-10 of it."""
    scaled = np.vectorize(lambda t: math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2))
    series = np.polynomial.Chebyshev.interpolate(scaled, 12, domain=[2 / (2 + ERFC_RANGE), 1])
    return np.asarray(series.convert(kind=np.polynomial.Polynomial).coef[::-1])


def erfc(x: Array) -> Array:
    magnitude = np.abs(x, dtype=np.float64)
    t, tail = 2 / (2 + magnitude), np.zeros(x.shape)
    for coefficient in _erfc_coefficients():
        tail *= t
        tail += coefficient
    tail *= np.exp(-magnitude * magnitude)
    return np.where(x < 0, 2 - tail, tail)


def erf(x: Array) -> Array:
    """Near zero, 1 - erfc would cancel, so three terms of the power series take over."""
    square = np.square(x, dtype=np.float64)
    return np.where(square < 0.0025, (2 / math.sqrt(math.pi)) * (1 - square * (1 / 3 - square / 10)) * x, 1 - erfc(x))


def sigmoid(x: Array) -> Any:
    decay = np.exp(-np.abs(x))
    return np.where(x < 0, decay, 1) / (1 + decay)


def round_away(x: Array) -> Any:
    whole = np.trunc(x)
    return whole + np.copysign(np.abs(x - whole) >= 0.5, x)


def saturate(x: Array, dtype: DType) -> Array:
    """Floats as integers: toward zero, within the type's range, NaN giving 0."""
    limits = np.iinfo(dtype)
    wide = np.asarray(x, np.float64)
    above = wide >= float(limits.max)
    inside = np.where(above | np.isnan(wide), 0, np.maximum(wide, float(limits.min)))
    return np.where(above, dtype.type(limits.max), inside.astype(dtype))


def divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def power(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return np.float_power(a, b)  # np.power takes a square root for 0.5, which differs at -inf
    return np.where((b < 0) & (np.abs(a) != 1), 0, np.power(a, np.where(b < 0, b & 1, b)))
