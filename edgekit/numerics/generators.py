"""Seeded test data and operator sizes."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgekit.numerics import philox
from edgekit.numerics.arguments import require

Item = TypeVar("Item")


def _as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    extents = tuple(map(int, np.atleast_1d(shape)))
    require(min(extents, default=0) >= 0, f"the shape {extents} is negative")
    return extents


def gaussian(
    shape: int | Sequence[int], mean: float = 0.0, std: float = 1.0, seed: int = 1337, dtype: DTypeLike = np.float32
) -> NDArray[Any]:
    """Normal values: those that the device's kernel draws for the same seed."""
    require(std > 0, f"std must be positive, not {std}")
    require(0 <= seed < 2**64, f"the seed must fit 64 bits, and {seed} does not")
    require(np.dtype(dtype).kind == "f", f"normal values need a float type, not {np.dtype(dtype)}")
    return np.asarray(mean + std * philox.normal(_as_shape(shape), int(seed)), dtype)


def conv_sizes(
    size: int, filter: int, stride: int = 1, dilation: int = 1, padding: Literal["same", "valid"] = "same"
) -> tuple[int, int, int] | None:
    """(output, pad before, pad after) along one axis, or None when the output is empty. An odd pad goes after."""
    require(size >= 0, f"the size {size} is negative")
    require(min(filter, stride, dilation) > 0, "filter, stride and dilation must be positive")
    require(padding in ("same", "valid"), f"padding is 'same' or 'valid', not {padding!r}")
    span = dilation * (filter - 1) + 1
    output = (size + stride - (span if padding == "valid" else 1)) // stride
    total = max(0, (output - 1) * stride + span - size)
    return (output, total // 2, total - total // 2) if output > 0 else None


def _finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    require(dtype.kind in "biuf", f"cannot draw values of {dtype}")
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


class RandomSource:
    """Owns one NumPy generator, which every draw advances. Integer bounds are inclusive."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        self._generator = np.random.default_rng(seed)

    def uniform_int(self, low: int, high: int) -> int:
        return int(self.fill((), np.int64, low, high))

    def uniform_float(self, low: float, high: float) -> float:
        return float(self.fill((), np.float64, low, high))

    def choice(self, items: Sequence[Item]) -> Item:
        require(len(items), "there is nothing to choose from")
        return items[self.uniform_int(0, len(items) - 1)]

    def exponential_float(self, percentile: float, value: float, maximum: float) -> float:
        """Exponential, with the share `percentile` below `value`, and drawn again above `maximum`."""
        require(0 < percentile < 1, f"the percentile must lie between 0 and 1, not {percentile}")
        require(value > 0 and maximum > 0, f"value and maximum must be positive, not {value} and {maximum}")
        rate = -math.log1p(-percentile) / value
        # Inverting the truncated distribution equals drawing again, and ends however unlikely the range is.
        return min(-math.log1p(self._generator.random() * math.expm1(-rate * maximum)) / rate, maximum)

    def exponential_int(self, percentile: float, value: float, maximum: int) -> int:
        """The same, rounded up into 1..maximum: mostly small sizes, with a few large ones."""
        return max(1, math.ceil(self.exponential_float(percentile, value, maximum)))

    def fill(
        self, shape: int | Sequence[int], dtype: DTypeLike, low: float | None = None, high: float | None = None
    ) -> NDArray[Any]:
        """Uniform values. A bound that is left out is that end of the type's finite range."""
        dtype, shape = np.dtype(dtype), _as_shape(shape)
        lowest, highest = _finite_range(dtype)
        low, high = lowest if low is None else low, highest if high is None else high
        require(lowest <= low <= high <= highest, f"{low}..{high} is not a range of {dtype}")
        if dtype.kind != "f":
            return np.asarray(self._generator.integers(math.ceil(low), math.floor(high), shape, dtype, endpoint=True))
        share = self._generator.random(shape)
        return np.asarray(np.clip((1 - share) * low + share * high, low, high), dtype)  # high - low may overflow

    def skyscraper(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike,
        middle_proportion: float,
        middle_min: float,
        sides_max: float,
    ) -> NDArray[Any]:
        """Two-peaked rows: the middle of each is at least `middle_min`, and its sides are at most `sides_max`."""
        shape = _as_shape(shape)
        require(shape, "a skyscraper needs at least one axis")
        require(0 <= middle_proportion <= 1, f"middle_proportion must lie in 0..1, not {middle_proportion}")
        start, stop = (math.ceil(shape[-1] * (1 + side * middle_proportion) / 2) for side in (-1, 1))
        values = self.fill(shape, dtype, high=sides_max)
        values[..., start:stop] = self.fill((*shape[:-1], stop - start), dtype, low=middle_min)
        return values
