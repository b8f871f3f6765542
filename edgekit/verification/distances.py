"""How far one array is from another, and how large its elements are."""

import math

import numpy as np

from edgekit.ir import Array

FLOAT_SMALLEST = 2.0**-126
MASKED = -1e8
"""A mask of this size stands in for minus infinity: it absorbs whatever is added to it, on every engine alike."""

NARROWEST_GAP = 3  # in powers of two
UNLIKELY = 20  # n numbers all fall g powers of two below the others by chance once in 2**(n * g) times


def same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


@np.errstate(all="ignore")
def distance(actual: Array, expected: Array) -> Array:
    """abs(actual - expected). 0 for two NaNs or the same infinity, and infinite for any other of those."""
    if expected.dtype.kind != "f":
        return np.asarray(np.maximum(np.abs(np.subtract(actual, expected, dtype=np.float64)), actual != expected))
    error = np.asarray(np.abs(np.subtract(actual, expected, dtype=np.promote_types(expected.dtype, np.float32))))
    if math.isfinite(error.max(initial=0)):
        return error
    equal = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    if actual.dtype.itemsize < expected.dtype.itemsize:  # a mask that is stored in half is the lowest half there is
        equal |= (expected <= MASKED) & (actual <= np.finfo(actual.dtype).min)
    return np.where(equal, 0, np.where(np.isnan(error), np.inf, error))


def beyond(error: Array, allowed: Array | float) -> Array:
    """Where an error is too large. An infinite one always is, and a denormal never: OpenCL may flush those."""
    return np.asarray(~(error <= allowed) & ~(error < FLOAT_SMALLEST) | np.isinf(error))


@np.errstate(over="ignore")
def magnitude(array: Array) -> Array:
    """In float32, and 0 for what is not finite."""
    sizes = np.asarray(np.abs(array.astype(np.float32, copy=False)))
    return sizes if math.isfinite(sizes.max(initial=0)) else np.where(np.isfinite(sizes), sizes, 0)


def largest(array: Array) -> float:
    """The largest magnitude among the elements that are finite and no mask."""
    with np.errstate(over="ignore"):
        wide = array.astype(np.float32, copy=False)
    high, low = float(wide.max(initial=0)), float(wide.min(initial=0))
    if math.isfinite(high) and low > MASKED:
        return max(high, -low)
    finite = wide[np.isfinite(wide)]
    huge_anyway = finite.max(initial=0) > -MASKED / 1000
    return float(np.abs(finite).max(initial=0, where=huge_anyway | (finite > MASKED)))


def unmasked_magnitude(array: Array) -> Array:
    sizes = magnitude(array)
    return sizes if sizes.max(initial=0) < -MASKED else np.where(sizes <= largest(array), sizes, 0)


def binades(sizes: Array) -> Array:
    """The exponent field of float32 magnitudes, from 0 for a zero to 254."""
    return np.asarray(np.asarray(sizes, np.float32).view(np.int32) >> 23)


def peers(array: Array) -> Array:
    """For each element, the largest magnitude among its like. It broadcasts against the array.

    That is the largest of all, unless the magnitudes fall into groups that lie further apart than chance would put
    them, as masks and scores do.
    """
    sizes = magnitude(array)
    top, exponents = sizes.max(initial=0), binades(sizes)
    counts = np.bincount(exponents.ravel("K"), minlength=255)
    occupied = np.flatnonzero(counts[1:]) + 1
    gaps = np.diff(occupied) - 1
    wide = gaps >= NARROWEST_GAP
    members = np.diff(np.cumsum(counts[occupied])[:-1][wide], prepend=0)
    ends = occupied[:-1][wide][gaps[wide] * members >= UNLIKELY]
    if not ends.size:
        return np.asarray(top)
    tops = np.array([*(sizes.max(initial=0, where=exponents <= end) for end in ends), top])
    return np.asarray(tops[np.searchsorted(ends, np.arange(255))][exponents])


def relative_error(actual: Array, expected: Array) -> float:
    """The largest error as a share of the largest expected value."""
    return float(distance(actual, expected).max(initial=0)) / (largest(expected) or 1.0)
