"""A case is a function that builds a small graph, with its inputs, from seeded draws."""

import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edgekit.ir import Array, Builder, Graph, Value
from edgekit.ir import operators as op
from edgekit.numerics import RandomSource

FLOAT_EDGES = (0, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 0.49999997, 1e-4, 1e-20, 13.24, 89, 100, 300, 65504, 3e9, 1e30, np.inf)
"""Each is used with both signs. Denormals are left out, since some devices have none."""


class Sample(Builder):
    """What a case builds with."""

    def __init__(self, random: RandomSource) -> None:
        super().__init__()
        self.random = random
        self.arguments: dict[Value, Array] = {}
        self.legends: dict[Value, str] = {}
        """What helps to read the position of a wrong element in an output."""

    def size(self, usual: int, largest: int, least: int = 2) -> int:
        """Mostly up to `usual`. An extent of 1 gives a kernel of its own, so cases ask for that by name."""
        return least - 1 + self.random.exponential_int(0.8, usual - least + 1, largest - least + 1)

    def edge(self, *tiles: int) -> int:
        """An extent on or beside a multiple of one of the tiles."""
        return max(2, self.random.choice(tiles) * self.random.uniform_int(1, 3) + self.random.uniform_int(-1, 1))

    def given(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """An input of the graph with these contents."""
        array = np.asarray(data, dtype)
        value = self.input(f"x{len(self.arguments)}", array.dtype, array.shape)
        self.arguments[value] = array
        return value

    def data(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Array:
        """Floats of both signs around 1, and integers from their whole range."""
        return self.random.fill(shape, dtype, *((-2, 2) if np.dtype(dtype).kind == "f" else ()))

    def tensor(self, *shape: int, dtype: DTypeLike = "float32") -> Value:
        return self.given(self.data(shape, dtype))

    def weights(self, *shape: int, dtype: DTypeLike = "float32") -> Value:
        return self.constant(self.data(shape, dtype))

    def edges(self, dtype: DTypeLike) -> Array:
        """The values at which arithmetic goes wrong, and a few ordinary ones."""
        kind = np.dtype(dtype).kind
        if kind == "f":
            with np.errstate(over="ignore"):
                special = np.array([*FLOAT_EDGES, *(-each for each in map(float, FLOAT_EDGES)), np.nan]).astype(dtype)
        elif kind == "b":
            special = np.array([False, True])
        else:
            limits = np.iinfo(np.dtype(dtype).name)
            near = {limits.min, limits.min + 1, limits.max - 1, limits.max, limits.bits - 1, limits.bits, -7, 7}
            special = np.array(sorted(each for each in near | set(range(-2, 4)) if each >= limits.min), dtype)
        return np.concatenate([special, self.data([6], dtype)])

    def with_edges(self, *shape: int, dtype: DTypeLike = "float32") -> Value:
        """Few distinct values, so many ties; among floats a few infinities and NaNs."""
        if np.dtype(dtype).kind != "f":
            edges = self.edges(dtype)
            return self.given(edges[self.random.fill(shape, np.intp, 0, len(edges) - 1)])
        values = np.array([np.nan, np.inf, -np.inf, *np.linspace(-2, 2, 9).repeat(5)], dtype)
        return self.given(values[self.random.fill(shape, np.intp, 0, len(values) - 1)])

    def computed(self, *shape: int) -> Value:
        """A tensor that a layer has written: half below fp32, and packed when a window reads it."""
        return self.unary("negate", self.tensor(*shape))

    def packed(self, *shape: int) -> Value:
        """A tensor as convolutions leave it, whoever reads it: in the target's storage, with padded channels."""
        ones, zeros = (1,) * (len(shape) - 2), (0,) * (len(shape) - 2)
        return self.apply(op.Pool(ones, ones, zeros, zeros, "max", ones, zeros), self.computed(*shape))

    def dequantized(self, steps: Value, scale: ArrayLike = 0.02, zero_point: int | None = None) -> Value:
        """An integer `scale` of 1 gives the operand of an integer product."""
        offset = self.data((), steps.dtype) if zero_point is None else zero_point
        factor = self.constant(scale, np.int32 if isinstance(scale, int) else np.float32)
        return self.apply(op.Dequantize(), steps, factor, self.constant(offset, steps.dtype))

    def quantized(self, x: Value, scale: float, dtype: str) -> Value:
        zero_point = self.random.fill((), dtype, np.iinfo(dtype).min + 64, np.iinfo(dtype).max - 64)
        return self.apply(op.Quantize("away"), x, self.constant(scale), self.constant(zero_point))


Outputs = Value | Sequence[Value] | None
"""What a case returns becomes the graph's outputs, dense and in full precision. Every other tensor is checked where
it lies, so a case that returns nothing has its result packed, in an image or in half, as inside a network."""


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[Sample], Outputs]
    exact: bool
    """Whether the outputs must equal the interpreter's, with no allowance for rounding."""
    thorough: bool
    """Whether only a thorough run has it."""

    def draw(self, seed: int) -> tuple[Graph, Sample]:
        sample = Sample(RandomSource([seed, zlib.crc32(self.name.encode())]))
        with sample.source(self.name):
            built = self.build(sample) or ()
        outputs = [built] if isinstance(built, Value) else built
        return sample.finish({f"y{index}": value for index, value in enumerate(outputs)}), sample


CASES: list[Case] = []
Build = TypeVar("Build", bound=Callable[..., Outputs])


def case(*usual: Any, more: Iterable[Any] = (), exact: bool = False) -> Callable[[Build], Build]:
    """Registers a function as `module.function`, or once for each argument (or tuple of them) after the sample.

    Only a thorough run takes the arguments in `more`: each distinct kernel costs a driver time to build.
    """

    def register(function: Build) -> Build:
        stem = [function.__module__.rpartition(".")[2], function.__name__]
        for each in [*(usual or [()]), *(each for each in more if each not in usual)]:
            arguments = each if isinstance(each, tuple) else (each,)
            name = ".".join([*stem, *map(str, arguments)])
            CASES.append(Case(name, partial(_call, function, arguments), exact, bool(usual) and each not in usual))
        return function

    return register


def _call(function: Callable[..., Outputs], arguments: tuple[Any, ...], sample: Sample) -> Outputs:
    return function(sample, *arguments)


def every(*choices: Iterable[Any]) -> list[tuple[Any, ...]]:
    return list(itertools.product(*choices))


INTEGER_TYPES = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u"))
NUMBER_TYPES = ("float32", "float16", *INTEGER_TYPES)
ALL_TYPES = (*NUMBER_TYPES, "bool")
